"""Time, memory and disk for many short pairs: the build, a rerun, `verify` and `open_release`."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from scripts.harness.timing import cpu_name
from scripts.harness.workload import build_command, measure, write_corpus

READ = """
import json, sys, seamline
release = seamline.open_release(sys.argv[1])
print(json.dumps({"samples": len(release), "last": release[sys.argv[2]]["uid"]}))
"""


def disk(folder: Path) -> str:
    files = used = 0
    for root, _, names in os.walk(folder):
        files += len(names)
        used += sum(Path(root, name).stat().st_blocks * 512 for name in names)
    return f"{files:,} files, {used / 1e9:.2f} GB"


def main(speech: Path, folder: Path, pairs: int, distinct: int, seconds: float, deep: bool) -> None:
    write_corpus(speech, folder, pairs, seconds, distinct)
    out = str(folder / "out")
    verify = [sys.executable, "-m", "seamline", "verify", out, "--json"]
    commands = {
        "cold build": build_command(folder),
        "unchanged rerun": build_command(folder),
        "verify": verify,
        "open_release, and one sample": [sys.executable, "-c", READ, out, f"p{pairs - 1}"],
    } | ({"verify --deep": [*verify, "--deep"]} if deep else {})
    print(f"{pairs:,} pairs of {seconds:g} s parts, {distinct:,} of them distinct, on {cpu_name()}")
    print("\n| Work | Seconds | CPU seconds | Peak MB of a process |\n|---|---|---|---|")
    for what, command in commands.items():
        run = measure(command)
        print(f"| {what} | {run.seconds:.0f} | {run.cpu_seconds:.0f} | {run.peak_mb:.0f} |", flush=True)
    for name in ("out", "cache/blobs", "cache/steps"):
        print(f"{name}: {disk(folder / name)}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz FLAC clips, such as LibriSpeech's")
    parser.add_argument("--pairs", type=int, default=1_000_000)
    parser.add_argument("--distinct", type=int, help="how many of the files differ; by default all")
    parser.add_argument("--seconds", type=float, default=0.05, help="of each part")
    parser.add_argument("--deep", action="store_true", help="also time verify --deep")
    parser.add_argument("--folder", type=Path, help="work here and keep it; by default a temporary folder")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        where = given.folder or Path(scratch)
        main(given.speech, where, given.pairs, given.distinct or 2 * given.pairs, given.seconds, given.deep)
