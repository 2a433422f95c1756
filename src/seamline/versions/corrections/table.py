"""The table of corrections that a maintainer types, or that `seamline review` writes."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any

import pyarrow as pa

from seamline.engine.store import write_atomically
from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.markup import from_csv_cell
from seamline.io.tables.columns import YES_NO
from seamline.io.tables.reader import NoRows, find_header, read_table
from seamline.io.tables.writer import to_csv
from seamline.pipeline.samples import Samples
from seamline.versions.identity import STRETCH, cuts_of

_PIN = re.compile(r"sha-([0-9a-f]{16}):(-1|\d{1,4}):(\d{1,7}\.\d+)-(\d{1,7}\.\d+)")


@dataclass(frozen=True)
class Correction:
    """One row. None leaves a value as it is, and False takes back an earlier version's `drop` or `keep`."""

    uid: str | None = None
    speaker: str | None = None
    text: str | None = None
    new_speaker: str | None = None
    drop: bool | None = None
    keep: bool | None = None
    textA: str | None = None
    textB: str | None = None
    new_speakerA: str | None = None
    new_speakerB: str | None = None
    audio: str | None = None  # from `pin`: the audio that `uid` meant when the row was written
    other: Row = field(default_factory=dict, compare=False)  # the user's own columns
    place: str = field(default="", compare=False)  # for messages

    def cells(self) -> Row:
        return {name: value for name in COLUMNS if (value := getattr(self, name)) is not None}

    @property
    def is_empty(self) -> bool:
        return self.cells().keys().isdisjoint(EDITING)


COLUMNS = tuple(column.name for column in fields(Correction) if column.compare)
_USUAL, EDITING = COLUMNS[:6], COLUMNS[2:-1]


def pin(samples: Samples, row: int) -> str:
    """The recording, channel and times of each part of the sample at this position."""
    cuts = (stretches.to_pylist()[0] for stretches in cuts_of(samples.take([row]).unrestricted()).values())
    return " ".join(
        f"sha-{cut['recording'] % 2**64:016x}:{cut['channel']}:{cut['start_s']:.3f}-{cut['end_s']:.3f}"
        for cut in cuts
    )


def pinned(audio: str) -> pa.Table:
    """A stretch for each part."""
    rows = [
        (int.from_bytes(bytes.fromhex(digits), signed=True), int(channel), float(start), float(end), 0)
        for digits, channel, start, end in _PIN.findall(audio.lower())
    ]
    return pa.table(list(zip(*rows, strict=True)), schema=STRETCH)


def _faults(cells: Row) -> Iterator[str]:
    if "uid" in cells and "speaker" in cells:
        yield (
            "it has both a uid and a speaker. To change this sample's speaker, use new_speaker. "
            "To correct all samples of the speaker, empty the uid"
        )
    elif "uid" not in cells and "speaker" not in cells:
        yield "it names no uid and no speaker"
    elif "speaker" in cells and (own := [name for name in cells if name not in ("speaker", *_USUAL[3:])]):
        yield f"{own[0]} belongs to one sample, so the row needs a uid in place of its speaker"
    for name in ("drop", "keep"):
        if isinstance(cells.get(name), str):
            yield f"{name} is {cells[name]!r:.40}; it must be yes, no or empty"
    if cells.get("drop") is True and cells.get("keep") is True:
        yield "it says both drop and keep"
    if not all(map(_PIN.fullmatch, cells.get("audio", "").lower().split())):
        yield "its audio is not as `seamline review` writes it. Empty that cell, or rename the column"


def _value(name: str, cell: str) -> Any:
    if name in ("drop", "keep"):
        return (YES_NO | {"x": True}).get(cell.lower().removesuffix(".0"), cell)
    return from_csv_cell(cell)


def read_corrections(path: Path) -> list[Correction]:
    """Every row, those that change nothing included. A header alone is an empty table."""
    header = find_header(path, ("uid", "speaker"))
    naming = [name for name in header if name.strip().lower() in ("uid", "speaker")] or ["uid"]
    try:
        table = read_table(path, required=[naming[0].strip().lower()], text=[*header, *COLUMNS])
    except NoRows:
        return []
    if not (header := [column.name for column in table.fields]) or set(header).isdisjoint(EDITING):
        raise InputError(
            f"{path} corrects nothing. It needs a column text, new_speaker, drop or keep, and has:", header
        )
    found, problems = [], []
    for index, row in enumerate(table.rows):
        cells = {name: _value(name, cell) for name in COLUMNS if (cell := (row.get(name) or "").strip())}
        other = {name: cell for name, cell in row.items() if name not in COLUMNS}
        found.append(Correction(**cells, other=other, place=table.place(index)))
        if not found[-1].is_empty:
            problems += [f"{table.place(index)}: {fault}" for fault in _faults(cells)]
    if problems:
        raise InputError(f"{path} has corrections that cannot be used:", problems)
    return found


def write_corrections(path: Path, corrections: Sequence[Correction]) -> None:
    if path.suffix.lower() != ".csv":
        raise InputError(f"Corrections are written as CSV. Save {path} as a .csv, and name that file.")
    words = {True: "yes", False: "no"}
    rows = [
        {name: words.get(cell, cell) for name, cell in correction.cells().items()} | correction.other
        for correction in corrections
    ]
    used = dict.fromkeys(name for row in rows for name in row)
    columns = dict.fromkeys([*_USUAL, *(name for name in COLUMNS if name in used), *used])
    write_atomically(path, to_csv(list(columns), rows), durable=True)
