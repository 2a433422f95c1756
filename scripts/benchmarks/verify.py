"""Time `seamline verify` beside `sha256sum -c`, and take its peak memory.

    python -m scripts.benchmarks.verify [--gigabytes 1] [--release DIR]

It fails where the default check takes over 3 times as long as `sha256sum -c`, or 500 MB.
Without --release it builds a release of synthetic audio, which needs thrice its size in free space.
"""

import argparse
import csv
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import soundfile

from scripts.harness.timing import compile_seamline, cpu_name, spread

RATE = 16_000
SEAMLINE = [sys.executable, "-m", "seamline"]
RECIPE = "name: bench\nlicense: cc0-1.0\nsource: {kind: pairs, path: pairs.csv, license: cc0-1.0}\n"
MAX_RATIO, MAX_MB = 3, 500


def build(folder: Path, gigabytes: float, seconds: float) -> Path:
    rng = np.random.default_rng(0)
    syllables = np.sin(np.pi * 4 * np.arange(round(seconds * RATE)) / RATE) ** 2
    # A release holds each part four times: alone and joined, in a tar and in Parquet.
    size, rows = 0, []
    while 4 * size < gigabytes * 1e9:
        rows.append([f"{len(rows)}{side}.flac" for side in "AB"])
        for name in rows[-1]:
            noise = rng.uniform(0.02, 0.1) * rng.standard_normal(len(syllables))
            soundfile.write(folder / name, noise * syllables, RATE)
            size += (folder / name).stat().st_size
    with (folder / "pairs.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["partA", "partB"], *rows])
    (folder / "recipe.yaml").write_text(RECIPE)
    command = [*SEAMLINE, "build", "recipe.yaml", "-o", "release", "--cache", "cache"]
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)
    return folder / "release"


def measure(command: list[str], folder: Path) -> tuple[float, float, float]:
    """The whole process's seconds, its seconds of CPU, and its peak in megabytes."""
    start = time.perf_counter()
    process = subprocess.Popen(command, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"`{' '.join(command)}` failed in {folder}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, peak


def compare(release: Path, repeats: int) -> bool:
    commands = {
        "sha256sum -c": ["sha256sum", "-c", "SHA256SUMS"],
        "verify": [*SEAMLINE, "verify", "."],
        "verify --deep": [*SEAMLINE, "verify", ".", "--deep"],
    }
    measure(commands["sha256sum -c"], release)  # so that all read from the page cache
    rounds = [{name: measure(command, release) for name, command in commands.items()} for _ in range(repeats)]
    size = sum(path.stat().st_size for path in release.rglob("*") if path.is_file())
    print(f"{size / 1e9:.2f} GB, {os.cpu_count()} cores of {cpu_name()}, median and range of {repeats}\n")
    print("| Command | Seconds | CPU seconds | Times sha256sum | Peak MB |\n|---|---|---|---|---|")
    ratios, peaks = {}, {}
    for name in commands:
        seconds, cpu = ([timings[name][index] for timings in rounds] for index in (0, 1))
        ratios[name] = [timings[name][0] / timings["sha256sum -c"][0] for timings in rounds]
        peaks[name] = max(timings[name][2] for timings in rounds)
        # A child's peak starts from this process's size, which would swamp that of sha256sum.
        peak = "" if name == "sha256sum -c" else f"{peaks[name]:.0f}"
        times = f"{spread(seconds, '.1f')} | {spread(cpu, '.1f')} | {spread(ratios[name])}"
        print(f"| `{name}` | {times} | {peak} |")
    return statistics.median(ratios["verify"]) <= MAX_RATIO and peaks["verify"] < MAX_MB


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--release", type=Path, help="measure this release instead of building one")
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--seconds", type=float, default=4.0, help="the length of a part")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    compile_seamline()
    with tempfile.TemporaryDirectory() as scratch:
        release = options.release or build(Path(scratch), options.gigabytes, options.seconds)
        if not compare(release, options.repeats):
            sys.exit(f"The default check took more than {MAX_RATIO}× or {MAX_MB} MB.")


if __name__ == "__main__":
    main()
