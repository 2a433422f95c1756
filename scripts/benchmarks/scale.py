"""Time, memory and disk for many short samples: the build, a rerun, `verify` and `open_release`."""

import argparse
import os
import sys
from collections import defaultdict
from operator import attrgetter
from pathlib import Path

from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import cpu_name, measure, print_table, spread
from scripts.harness.workload import SEAMLINE, build_command, make_cold, write_clips, write_corpus

WORKS = ("build", "rerun", "verify", "open", "deep")
FIGURES = [attrgetter(name) for name in ("cpu_seconds", "main_seconds", "seconds", "peak_mb")]
WRITERS = {"clips": write_clips, "pairs": write_corpus}
READ = (
    "import sys, seamline; release = seamline.open_release(sys.argv[1]); release[next(iter(release))['uid']]"
)


def disk(folder: Path) -> str:
    files = used = 0
    for root, _, names in os.walk(folder):
        files += len(names)
        used += sum(Path(root, name).stat().st_blocks * 512 for name in names)
    return f"{files:,} files, {used / 1e9:.2f} GB"


def main(options: argparse.Namespace, folder: Path) -> None:
    WRITERS[options.kind](options.speech, folder, options.samples, options.seconds, options.distinct)
    build, verify = build_command(folder, "--workers", options.workers), [*SEAMLINE, "verify", folder / "out"]
    commands = (build, build, verify, [sys.executable, "-c", READ, folder / "out"], [*verify, "--deep"])
    runs = defaultdict(list)
    for number in range(options.runs):
        if number:
            make_cold(folder)
        for what, command in zip(WORKS, commands, strict=True):
            if what in options.only:
                runs[what].append(run := measure(command))
                print(
                    f"{what}: {run.main_seconds:.0f} s in the main process, {run.peak_mb:.0f} MB",
                    file=sys.stderr,
                )
    distinct = f"{options.distinct:,} distinct files" if options.distinct else "every file distinct"
    print(f"{options.samples:,} {options.kind}, files of {options.seconds:g} s, {distinct}, {cpu_name()}\n")
    print_table(
        ["Work", "CPU seconds", "In the main process", "Seconds", "Peak MB of a process"],
        ([what, *(spread(map(figure, own), ",.0f") for figure in FIGURES)] for what, own in runs.items()),
    )
    for name in ("out", "cache/blobs", "cache/steps"):
        print(f"{name}: {disk(folder / name)}")


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--kind", choices=WRITERS, default="clips")
    parser.add_argument("--samples", type=int, default=1_000_000)
    parser.add_argument("--distinct", type=int, help="how many of the files differ; by default all")
    parser.add_argument("--seconds", type=float, default=0.05, help="of each file")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=os.cpu_count())
    parser.add_argument("--only", nargs="+", choices=WORKS, default=WORKS[:4])
    run_in_scratch(main, parser)
