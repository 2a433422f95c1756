"""inputs/passages.jsonl: all that a release keeps of its book, and enough to build it again with no model.

The first line is a `Header`, and each other line is a `Passage`.
"""

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Literal

import pydantic

from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.canonical import to_json
from seamline.io.tables.text import read_text
from seamline.release.names import INPUTS

PASSAGES = f"{INPUTS}/passages.jsonl"
CUT_COLUMNS = ("file", "file_track", "file_channel", "start", "end", "trimmed_start", "trimmed_end")
Place = tuple[str, int | None, int | None, int, int]  # a file, a track, a channel, a start and an end


class Header(pydantic.BaseModel):
    format_version: Literal[1] = 1
    book: dict[str, str] | None = None  # its `name` and `sha256`, where one text served all recordings
    language: str
    min_s: float
    max_s: float
    models: dict[str, dict[str, Any]]
    precision: str
    steps: dict[str, dict[str, Any]] = {}  # their versions and libraries, for the provenance
    recordings: int = 0
    seconds: float = 0
    text_words: int = 0


class Passage(pydantic.BaseModel):
    """A clip, or speech that was left out. `start` and `end` are samples of the file."""

    file: str
    track: int | None
    channel: int | None
    recording_start: int  # not 0 where the source lists a segment of the file
    number: int
    start: int
    end: int
    rate: int
    gain: float
    rejection: str | None = None
    offset: int | None = None  # in the text
    word_count: int = 0
    columns: dict[str, str | float] = {}  # empty for a clip that was withdrawn

    @property
    def seconds(self) -> float:
        return (self.end - self.start) / self.rate

    @property
    def place(self) -> Place:
        return self.file, self.track, self.channel, self.start, self.end


def place_of(row: Row) -> Place:
    """Of a sample with the `CUT_COLUMNS`, before normalizing trimmed it."""
    start, end, head, tail = (row.get(name) or 0 for name in CUT_COLUMNS[3:])
    return row["file"], row.get("file_track"), row.get("file_channel"), start - head, end + tail


def to_lines(header: Header, passages: Iterable[Passage]) -> bytes:
    return b"".join(to_json(line.model_dump()) + b"\n" for line in (header, *passages))


def from_lines(text: str) -> tuple[Header, list[Passage]]:
    first, *others = text.rstrip("\n").split("\n")
    return Header.model_validate_json(first), list(map(Passage.model_validate_json, others))


def read_passages(path: Path) -> tuple[Header, list[Passage]]:
    try:
        return from_lines(read_text(path))
    except pydantic.ValidationError:
        raise InputError(
            f"{path} is damaged, or is from a newer Seamline. To align afresh, name the book in `align.text`."
        ) from None
