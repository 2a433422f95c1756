"""inputs/passages.jsonl: all that a release keeps of its book, and enough to build it again with no model.

The first line is a `Header`, and each other line is an `AlignedRecording`.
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
from seamline.sources.specs import Span

PASSAGES = f"{INPUTS}/passages.jsonl"
PLACE_COLUMNS = ("file", "file_track", "file_channel", "start", "end", "trimmed_start", "trimmed_end")
Place = tuple[str, int | None, int | None, int, int | None]  # a file, a track, a channel, a start and an end


class Header(pydantic.BaseModel):
    format_version: Literal[1] = 1
    books: list[dict[str, str]] = []  # the `name` and `sha256` of each file in `align.text`
    book_words: int = 0
    language: str
    min_s: float
    max_s: float
    models: dict[str, dict[str, Any]]
    precision: str
    steps: dict[str, dict[str, Any]] = {}  # their versions and libraries, for the provenance


class Passage(pydantic.BaseModel):
    """A clip, or speech that was left out. `start` and `end` are samples of the file."""

    start: int
    end: int
    rejection: str | None = None
    word_count: int = 0
    columns: dict[str, str | float] = {}  # empty for a clip that was withdrawn


class AlignedRecording(pydantic.BaseModel):
    place: Place
    file_sha256: str
    rate: int
    gain: float
    seconds: float
    text_sha256: str | None = None  # of its own text, with single spaces between the words
    text_words: int = 0  # of its own text
    passages: list[Passage] = []


def place_of(row: Row) -> Place:
    """Where a sample lay in its file before normalizing trimmed it, from its `CUT_COLUMNS`."""
    start, end, head, tail = (row.get(name) or 0 for name in PLACE_COLUMNS[3:])
    return row["file"], row.get("file_track"), row.get("file_channel"), start - head, end + tail


def place_of_span(span: Span) -> Place:
    return span.file.name, span.file.track, span.channel, span.start, span.end


def by_place(recordings: Iterable[AlignedRecording]) -> dict[Place, Passage]:
    return {
        (*recording.place[:3], passage.start, passage.end): passage
        for recording in recordings
        for passage in recording.passages
    }


def to_lines(header: Header, recordings: Iterable[AlignedRecording]) -> bytes:
    return b"".join(to_json(line.model_dump(mode="json")) + b"\n" for line in (header, *recordings))


def from_lines(text: str) -> tuple[Header, list[AlignedRecording]]:
    first, *others = text.rstrip("\n").split("\n")
    return Header.model_validate_json(first), list(map(AlignedRecording.model_validate_json, others))


def read_passages(path: Path) -> tuple[Header, list[AlignedRecording]]:
    try:
        return from_lines(read_text(path))
    except pydantic.ValidationError:
        raise InputError(
            f"{path} is damaged, or is from a newer Seamline. To align afresh, name the book in `align.text`."
        ) from None
