"""A cold model-free clips build, and one that cleans too, beside the codec floor on one core.

The floor is one decode, one FLAC encode and one hash of each clip. A build is a whole process.
"""

import argparse
import hashlib
import io
import os
import time
from collections import defaultdict
from pathlib import Path

import soundfile

from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import Measured, beside, cpu_name, measure, print_table, repeat, spread
from scripts.harness.workload import CLIPS_RECIPE, build_command, make_cold, write_clips

FLOOR = "The codec floor"
RECIPES = {
    "Cold build": CLIPS_RECIPE,
    "With `quality` and `normalize`": CLIPS_RECIPE + "quality: {}\nnormalize: {trim: true}\n",
}


def floor(paths: list[Path]) -> None:
    for path in paths:
        buffer = io.BytesIO()
        soundfile.write(buffer, *soundfile.read(path, dtype="int16"), format="FLAC")
        hashlib.sha256(buffer.getvalue()).digest()


def main(options: argparse.Namespace, folder: Path) -> None:
    write_clips(options.speech, folder, options.clips)
    paths = sorted((folder / "audio").rglob("*.flac"))
    seconds, runs = sum(soundfile.info(path).duration for path in paths), defaultdict(list)
    for _ in range(options.runs):
        start, (cpu_seconds,) = time.perf_counter(), repeat(lambda: floor(paths), 1)
        runs[FLOOR].append(Measured(time.perf_counter() - start, cpu_seconds, cpu_seconds, 0, ""))
        for what, recipe in list(RECIPES.items())[: 1 if options.brief else None]:
            (folder / "recipe.yaml").write_text(recipe)
            runs[what].append(measure(build_command(folder, "--workers", options.workers)))
            make_cold(folder)

    print(f"{len(paths)} clips, {seconds:.0f} s, {options.workers} workers, {cpu_name()}\n")
    rows = (
        [
            what,
            spread((run.seconds for run in own), ".1f"),
            beside(own, runs[FLOOR], elapsed=True),
            spread((run.cpu_seconds for run in own), ".1f"),
            spread((run.main_seconds for run in own), ".1f"),
        ]
        for what, own in runs.items()
    )
    print_table(["Work", "Seconds", "Beside the floor", "CPU seconds", "In the main process"], rows)


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--clips", type=int, default=1000)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--brief", action="store_true", help="leave out the build that cleans")
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    run_in_scratch(main, parser)
