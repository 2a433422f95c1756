"""Time `seamline verify` beside `sha256sum -c`, and take its peak memory.

It builds a release, which needs thrice its size in free space.
"""

import argparse
import math
from pathlib import Path

from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import beside, cpu_name, measure, print_table, spread
from scripts.harness.workload import SEAMLINE, build_command, write_corpus

MB_A_PAIR = 1.1


def main(options: argparse.Namespace, folder: Path) -> None:
    write_corpus(options.speech, folder, math.ceil(1000 * options.gigabytes / MB_A_PAIR))
    samples, release = measure(build_command(folder)).result["samples"], folder / "out"
    commands = {
        "sha256sum -c": ["sha256sum", "-c", "SHA256SUMS"],
        "verify": [*SEAMLINE, "verify", release],
        "verify --deep": [*SEAMLINE, "verify", release, "--deep"],
    }
    rounds = [[measure(command, release) for command in commands.values()] for _ in range(options.runs)]
    size = sum(path.stat().st_size for path in release.rglob("*") if path.is_file())
    print(f"{size / 1e9:.2f} GB, {samples:,} samples, {cpu_name()}\n")
    rows = (
        [
            f"`{name}`",
            spread((run.cpu_seconds for run in own), ".1f"),
            beside(own, [runs[0] for runs in rounds], ".1f"),
            round(max(run.peak_mb for run in own)),
        ]
        for name, own in zip(commands, zip(*rounds, strict=True), strict=True)
    )
    print_table(["Command", "CPU seconds", "Beside `sha256sum -c`", "Peak MB"], rows)


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--runs", type=int, default=3)
    run_in_scratch(main, parser)
