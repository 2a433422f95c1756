"""The real audio that models are fitted to and measured on, and which part of it is held out.

DATA is a folder with `speech`, `speech-extra`, `audiobook`, `calls`, `languages` and `background`.
Nothing that is held out has shaped a weight or a threshold.
"""

import csv
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from seamline.audio.pcm import resample

RATE = 16_000
Row = dict[str, Any]
# The calls are divided so that no person is on both sides.
_HELD_OUT_CALLS = ("00d676d7058c49bb", "010eaccb7a23436f", "ff0296d00e5e4184")
_HELD_OUT_ACTORS = ("12", "16")


def read(path: Path, channel: int | None = None) -> np.ndarray:
    """At 16 kHz: one channel, or the mean of all."""
    wave, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return resample(wave.mean(axis=1) if channel is None else wave[:, channel].copy(), rate, RATE)


def _table(path: Path) -> list[Row]:
    with path.open(encoding="utf-8") as file:
        return [row | {"path": path.parent / row["file_name"]} for row in csv.DictReader(file)]


def read_speech(data: Path, held_out: bool) -> list[Row]:
    """LibriSpeech's clips. Ten speakers are held out."""
    rows = _table(data / "speech-extra/metadata.csv") + _table(data / "speech/librispeech/metadata.csv")
    return [row for row in rows if (row.get("new_speaker") == "true") == held_out]


def acted_speech(data: Path, held_out: bool) -> list[Row]:
    """EmoDB's clips. Two actors are held out."""
    rows = _table(data / "speech/emodb/metadata.csv")
    return [row for row in rows if (row["path"].parent.name in _HELD_OUT_ACTORS) == held_out]


def languages(data: Path, held_out: bool) -> list[Row]:
    """FLEURS. The last four of each language's seven clips are held out."""
    paths = [path for path in sorted(data.glob("languages/*.ogg")) if (int(path.stem[-3:]) >= 3) == held_out]
    return [
        {
            "path": path,
            "language": path.stem.split("-")[1],
            "text": path.with_suffix(".txt").read_text("utf-8"),
        }
        for path in paths
    ]


def calls(data: Path, held_out: bool) -> dict[Path, list[Row]]:
    """Each call's turns that have words."""
    turns = defaultdict(list)
    for row in _table(data / "calls/turns.csv"):
        if (row["path"].stem in _HELD_OUT_CALLS) == held_out and re.sub(r"\[\w+\]", "", row["text"]).strip():
            turns[row["path"]].append(row | {key: float(row[key]) for key in ("start_s", "end_s")})
    return turns


def noises(data: Path, held_out: bool) -> list[Path]:
    """ESC-10. Its fourth fold is held out, with any clip that is not under CC0 or CC BY."""
    credits = (data / "background/noise/CREDITS.txt").read_text("utf-8").splitlines()
    restricted = "\n".join(line for line in credits if "Sampling+" in line)
    paths = sorted(data.glob("background/noise/*/*.ogg"))
    return [path for path in paths if (path.name[0] == "4" or path.stem in restricted) == held_out]


def music(data: Path, held_out: bool) -> list[Path]:
    """The one song is held out."""
    return [
        path for path in sorted(data.glob("background/music/*.ogg")) if ("Fishin" in path.name) == held_out
    ]


def rooms(data: Path, held_out: bool) -> list[Path]:
    """Those under a share-alike licence are held out, so that it does not bind the weights."""
    paths = sorted(data.glob("background/rooms/*.flac"))
    return [
        path for path in paths if ("Share Alike" in path.with_suffix(".txt").read_text("utf-8")) == held_out
    ]
