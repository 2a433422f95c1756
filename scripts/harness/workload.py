"""What the build benchmarks share: a corpus of distinct files, and a measured run of the command."""

import csv
import json
import os
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import soundfile

from scripts.harness.timing import compile_seamline

RECIPE = """\
name: bench
license: cc-by-4.0
source: {kind: pairs, path: pairs.csv, license: cc-by-4.0}
"""


def write_corpus(
    speech: Path, folder: Path, pairs: int, seconds: float | None = None, distinct: int | None = None
) -> None:
    """Two files for each pair: real 16 kHz clips, each rotated by its own amount so that their bytes differ.

    Past the first `distinct`, files are hard links to those, though no two pairs sound the same.
    """
    clips = [soundfile.read(path, dtype="int16")[0] for path in sorted(speech.rglob("*.flac"))]
    loudest, distinct = [int(np.argmax(clip)) for clip in clips], distinct or 2 * pairs
    for number in range(100):
        (folder / _name(number)).parent.mkdir(parents=True, exist_ok=True)
    for number in range(2 * pairs):
        if number >= distinct:
            same = (number + number % 2 * (number // distinct)) % distinct
            (folder / _name(number)).hardlink_to(folder / _name(same))
            continue
        clip, turn = clips[which := number * 11 % len(clips)], number // len(clips)
        kept = (
            np.arange(round(seconds * 16_000)) + loudest[which] - turn
            if seconds
            else np.arange(len(clip)) + 37 * turn
        )
        soundfile.write(folder / _name(number), clip.take(kept, mode="wrap"), 16_000)
    with (folder / "pairs.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["uid", "task", "partA", "partB"])
        writer.writerows([f"p{n}", f"task{n % 9}", _name(2 * n), _name(2 * n + 1)] for n in range(pairs))
    (folder / "recipe.yaml").write_text(RECIPE)


def _name(number: int) -> str:
    return f"audio/{number % 100}/{number}.flac"


def build_command(folder: Path, *more: str) -> list[str]:
    compile_seamline()
    paths = [folder / "recipe.yaml", "-o", folder / "out", "--cache", folder / "cache"]
    return [sys.executable, "-m", "seamline", "build", *map(str, paths), "--json", *more]


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float  # of all its processes
    peak_mb: float  # of the largest single process
    result: dict[str, Any]


def _peak_mb(process: psutil.Process) -> float:
    try:
        status = Path(f"/proc/{process.pid}/status").read_text()
        return int(status.split("VmHWM:")[1].split()[0]) / 1000
    except (OSError, IndexError):  # it has just ended
        return 0


def measure(command: list[str]) -> Measured:
    """Time a whole process, and watch the kernel's high-water mark of it and its workers. Linux only."""
    with tempfile.TemporaryFile() as output, tempfile.TemporaryFile() as errors:
        start, used, peak = time.perf_counter(), sum(os.times()[2:4]), 0.0
        process = psutil.Popen(command, stdout=output, stderr=errors)
        while True:
            peak = max(peak, *map(_peak_mb, [process, *process.children(recursive=True)]))
            try:
                code = process.wait(0.2)
                break
            except psutil.TimeoutExpired:
                continue
        seconds = time.perf_counter() - start
        output.seek(0)
        errors.seek(0)
        if code:
            sys.exit(f"{command} ended with {code}:\n{errors.read().decode()}")
        return Measured(seconds, sum(os.times()[2:4]) - used, peak, json.loads(output.read() or "{}"))
