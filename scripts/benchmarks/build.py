"""A cold model-free build beside the codec floor and other tools, then reruns after small changes."""

import argparse
import os
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import soundfile

from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import Measured, beside, cpu_name, measure, print_table, spread
from scripts.harness.workload import RECIPE, build_command, make_cold, write_corpus

RIVALS = ("datasets", "lhotse", "pydub")
PYDUB_PAIRS = 50  # it starts FFmpeg for every file, so its time is scaled up from these
MB_A_PAIR = 0.55
SHARDS = 20  # at least
FLOOR = "The codec floor"
PARQUET = "`release: {audio: parquet}`"
VARIANTS = {
    PARQUET: ("parquet", ""),
    "`split`": ("both", "split: {by: task, test: 0.2}"),
}


def rival(name: str, folder: Path, pairs: int) -> Measured:
    count = min(pairs, PYDUB_PAIRS) if name == "pydub" else pairs
    run = measure([sys.executable, "-m", "scripts.benchmarks.rivals", name, folder, count])
    shutil.rmtree(folder / name)
    times = (seconds * pairs / count for seconds in (run.seconds, run.cpu_seconds, run.main_seconds))
    return Measured(*times, run.peak_mb, "")


def one_round(options: argparse.Namespace, folder: Path) -> dict[str, Measured]:
    def build(audio: str = "both", more: str = "", source: list[str] | None = None) -> Measured:
        release = f"release: {{audio: {audio}, shard_mb: {options.pairs * MB_A_PAIR / SHARDS:g}}}"
        (folder / "recipe.yaml").write_text(f"{RECIPE}labels: [{{path: labels.csv}}]\n{release}\n{more}")
        return measure([*(source or []), *build_command(folder, "--workers", options.workers)])

    (folder / "labels.csv").write_text("uid,score\np0,3\n")
    runs = {FLOOR: rival("floor", folder, options.pairs), "Cold build": build()}
    if not options.brief:
        runs["Unchanged rerun"] = build()
        (folder / "labels.csv").write_text("uid,score\np0,4\n")
        runs["One label changed"] = build()
        samples, rate = soundfile.read(folder / "audio/0/0.flac")
        soundfile.write(folder / "audio/0/0.flac", samples[::-1], rate)
        runs["One source changed"] = build()
    make_cold(folder)
    other = ["env", f"PYTHONPATH={options.beside}"]
    for title, keys in {"": ("both", ""), **VARIANTS}.items():
        if options.brief and keys[1]:
            continue
        if title:
            runs[f"Cold, with {title}"] = build(*keys)
            make_cold(folder)
        if options.beside and keys[0] == "both":
            runs[f"The other checkout, cold {title}"] = build(*keys, other)
            make_cold(folder)
    return runs | {name: rival(name, folder, options.pairs) for name in options.rivals}


def main(options: argparse.Namespace, folder: Path) -> None:
    write_corpus(options.speech, folder, options.pairs)
    runs = defaultdict(list)
    for _ in range(options.rounds):
        for what, run in one_round(options, folder).items():
            runs[what].append(run)

    def cells(what: str, own: list[Measured]) -> list[str]:
        shards = [run.result["steps"].get("shards", {}).get("computed", 0) for run in own if run.result]
        return [
            what,
            spread((run.seconds for run in own), ".1f"),
            beside(own, runs[FLOOR], elapsed=True),
            spread((run.cpu_seconds for run in own), ".1f"),
            spread((run.main_seconds for run in own), ".1f"),
            spread(shards, "g") if shards else "",
        ]

    print(f"{options.pairs} pairs, {options.workers} workers, {options.rounds} rounds, {cpu_name()}\n")
    header = ["Work", "Seconds", "Beside the floor", "CPU seconds", "In the main process", "Shards written"]
    print_table(header, (cells(*item) for item in runs.items()))
    if "datasets" in runs:
        ratio = beside(runs[f"Cold, with {PARQUET}"], runs["datasets"], elapsed=True)
        print(f"\nParquet alone takes {ratio} times as long as datasets.")


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--pairs", type=int, default=2000, help="each takes 3 MB of disk")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--rivals", nargs="*", choices=RIVALS, default=["datasets"])
    parser.add_argument("--brief", action="store_true", help="leave out the reruns and `split`")
    parser.add_argument("--beside", type=Path, help="the src/ of another checkout, to build with too")
    run_in_scratch(main, parser)
