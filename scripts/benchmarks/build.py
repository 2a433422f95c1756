"""A cold model-free build beside the codec floor and other tools, then reruns after small changes."""

import argparse
import os
import shutil
import sys
import tempfile
from collections import defaultdict
from importlib.util import find_spec
from pathlib import Path

import soundfile

from scripts.harness.timing import cpu_name, spread
from scripts.harness.workload import RECIPE, Measured, build_command, measure, write_corpus

RIVALS = ("datasets", "lhotse", "pydub")
PYDUB_PAIRS = 50  # it starts FFmpeg for every file, so its time is scaled up from these
MB_A_PAIR = 0.55
SHARDS = 20  # at least


def rival(name: str, folder: Path, pairs: int) -> Measured:
    count = min(pairs, PYDUB_PAIRS) if name == "pydub" else pairs
    script = ["-m", "scripts.benchmarks.rivals"]
    os.sync()
    run = measure([sys.executable, *script, name, str(folder), str(count)])
    shutil.rmtree(folder / name)
    return Measured(run.seconds * pairs / count, run.cpu_seconds * pairs / count, run.peak_mb, {})


def one_round(folder: Path, pairs: int, rivals: list[str]) -> dict[str, Measured]:
    def build() -> Measured:
        os.sync()
        return measure(build_command(folder))

    (folder / "labels.csv").write_text("uid,score\np0,3\n")
    runs = {"codec floor, one core": rival("floor", folder, pairs)}
    runs["codec floor, two cores"] = rival("shared_floor", folder, pairs)
    runs["cold build"] = build()
    runs["unchanged rerun"] = build()
    (folder / "labels.csv").write_text("uid,score\np0,4\n")
    runs["one label changed"] = build()
    samples, rate = soundfile.read(folder / "audio/0/0.flac")
    soundfile.write(folder / "audio/0/0.flac", samples[::-1], rate)
    runs["one source changed"] = build()
    for name in ("out", "cache"):
        shutil.rmtree(folder / name)
    return runs | {name: rival(name, folder, pairs) for name in rivals}


def main(speech: Path, folder: Path, pairs: int, rounds: int, rivals: list[str]) -> None:
    write_corpus(speech, folder, pairs)
    settings = f"labels: [{{path: labels.csv}}]\nrelease: {{shard_mb: {pairs * MB_A_PAIR / SHARDS:g}}}\n"
    (folder / "recipe.yaml").write_text(RECIPE + settings)
    for name in [name for name in rivals if find_spec(name) is None]:
        print(f"{name} is not installed, and is left out")
        rivals.remove(name)
    runs = defaultdict(list)
    for _ in range(rounds):
        for what, run in one_round(folder, pairs, rivals).items():
            runs[what].append(run)

    print(
        f"{pairs} pairs on {os.cpu_count()} cores of {cpu_name()}: the median and range of {rounds} rounds\n"
    )
    print("| Work | Seconds | CPU seconds | Beside the floor | Beside the cold build | Shards written |")
    print("|---|---|---|---|---|---|")
    for what, own in runs.items():
        ratios = (
            spread([run.seconds / base.seconds for run, base in zip(own, runs[other], strict=True)], form)
            for other, form in (("codec floor, one core", ".2f"), ("cold build", ".1%"))
        )
        steps = [run.result["steps"].get("shards", {"computed": 0}) for run in own if run.result]
        cells = [
            what,
            spread([run.seconds for run in own], ".1f"),
            spread([run.cpu_seconds for run in own], ".1f"),
            *ratios,
            spread([step["computed"] for step in steps], "g") if steps else "",
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz FLAC clips, such as LibriSpeech's")
    parser.add_argument("--pairs", type=int, default=2000, help="each takes 3 MB of disk")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=list(RIVALS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(arguments.speech, Path(scratch), arguments.pairs, arguments.rounds, arguments.rivals)
