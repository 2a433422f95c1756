"""One sample of someone else's dataset, whatever held it."""

import json
from dataclasses import dataclass, field
from typing import Any

from seamline.fields import Row
from seamline.io.tables.reader import MAX_CELL

MAX_NUMBERS = 64  # a longer array of numbers is an embedding or a waveform, not a field
_MAGIC = (b"fLaC", b"OggS", b"ID3", b"\x1a\x45\xdf\xa3", b"caff", b"RF64", b"RIFX", b"FORM")


class DamagedShard(Exception):
    """The rest of a shard cannot be read. The message names no file: the caller knows which one it was."""


@dataclass(frozen=True)
class Audio:
    name: str  # inside the shard; empty for a loose file
    data: bytes


@dataclass
class Record:
    key: str
    values: Row = field(default_factory=dict)
    audio: dict[str, Audio] = field(default_factory=dict)
    left_out: set[str] = field(default_factory=set)  # columns that no field can hold
    classes: set[str] = field(default_factory=set)  # columns that the dataset declares as class labels

    def add(self, name: str, value: Any) -> None:
        """Keep a scalar as it is, and a structure as JSON text."""
        name = _text(name)
        if isinstance(value, bytes) or _count_numbers(value) > MAX_NUMBERS:
            self.left_out.add(name)
            return
        if isinstance(value, list | dict):
            value = json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
        if isinstance(value, str) and len(value) > MAX_CELL:
            self.left_out.add(name)
        else:
            self.values[name] = _text(value) if isinstance(value, str) else _plain(value)


def looks_like_audio(data: bytes) -> bool:
    mpeg = len(data) > 1 and data[0] == 0xFF and data[1] >= 0xE0
    return mpeg or data.startswith(_MAGIC) or data[8:12] == b"WAVE" or data[4:8] == b"ftyp"


def _text(value: str) -> str:
    return value.encode(errors="replace").decode().replace("\0", "\ufffd")


def _plain(value: Any) -> Any:
    if value is None or isinstance(value, int):
        return value
    if hasattr(value, "is_finite") or isinstance(value, float):
        return float(value) if abs(float(value)) < float("inf") else None
    return str(value)


def _count_numbers(value: Any) -> int:
    """Roughly, in an array: the length along the first element of each level."""
    count = 1
    while isinstance(value, list) and value:
        count, value = count * len(value), value[0]
    return count if isinstance(value, int | float) else 0
