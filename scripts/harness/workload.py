"""What the build benchmarks share: corpora of distinct files, and the command that builds one."""

import csv
import shutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import soundfile

from scripts.harness.timing import compile_seamline

SEAMLINE = [sys.executable, "-m", "seamline"]
RECIPE = """\
name: bench
license: cc-by-4.0
source: {kind: pairs, path: pairs.csv, license: cc-by-4.0}
"""
CLIPS_RECIPE = """\
name: bench
builder: clips
license: cc-by-4.0
source: {kind: recordings, path: audio, license: cc-by-4.0}
"""
_LINE = "And these, she said, are the words of clip number {}, which is about as long as a line read aloud."


def _name(number: int) -> str:
    return f"{number % 100}/{number}.flac"


def _write_audio(speech: Path, folder: Path, files: int, seconds: float | None, distinct: int | None) -> None:
    """Real 16 kHz clips, each rotated by its own amount so that their bytes differ.

    Past the first `distinct`, files are hard links to those, though no two neighbours are the same pair.
    """
    paths, distinct = sorted(speech.rglob("*.flac")), distinct or files
    read = {which: paths[which] for which in (n * 11 % len(paths) for n in range(min(files, len(paths))))}
    clips = {which: soundfile.read(path, dtype="int16")[0] for which, path in read.items()}
    loudest = {which: int(np.argmax(clip)) for which, clip in clips.items()}
    for number in range(min(100, files)):
        (folder / _name(number)).parent.mkdir(parents=True, exist_ok=True)
    for number in range(files):
        if number >= distinct:
            same = (number + number % 2 * (number // distinct)) % distinct
            (folder / _name(number)).hardlink_to(folder / _name(same))
            continue
        clip, turn = clips[which := number * 11 % len(paths)], number // len(paths)
        kept = (
            np.arange(round(seconds * 16_000)) + loudest[which] - turn
            if seconds
            else np.arange(len(clip)) + 37 * turn
        )
        soundfile.write(folder / _name(number), clip.take(kept, mode="wrap"), 16_000)


def _write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    with path.open("w", newline="") as file:
        csv.writer(file).writerow(header)
        csv.writer(file).writerows(rows)


def write_corpus(
    speech: Path, folder: Path, pairs: int, seconds: float | None = None, distinct: int | None = None
) -> None:
    """Two files for each pair, pairs.csv and the recipe."""
    _write_audio(speech, folder / "audio", 2 * pairs, seconds, distinct)
    rows = (
        [f"p{n}", f"task{n % 9}", f"audio/{_name(2 * n)}", f"audio/{_name(2 * n + 1)}"] for n in range(pairs)
    )
    _write_table(folder / "pairs.csv", ["uid", "task", "partA", "partB"], rows)
    (folder / "recipe.yaml").write_text(RECIPE)


def write_clips(
    speech: Path, folder: Path, clips: int, seconds: float | None = None, distinct: int | None = None
) -> None:
    """A folder of recordings, a table with a text and one of 1,000 speakers for each, and the recipe."""
    _write_audio(speech, folder / "audio", clips, seconds, distinct)
    rows = ([_name(n), _LINE.format(n), f"s{n % 1_000}"] for n in range(clips))
    _write_table(folder / "audio/metadata.csv", ["file_name", "text", "speaker"], rows)
    (folder / "recipe.yaml").write_text(CLIPS_RECIPE)


def build_command(folder: Path, *more: object) -> list[str]:
    compile_seamline()
    paths = [folder / "recipe.yaml", "-o", folder / "out", "--cache", folder / "cache"]
    return [*SEAMLINE, "build", *map(str, [*paths, "--json", *more])]


def make_cold(folder: Path) -> None:
    for name in ("out", "cache"):
        shutil.rmtree(folder / name)
