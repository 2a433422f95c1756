"""What a source gives to ingest: a table of sample specs, each one or two spans of recordings."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from operator import attrgetter
from typing import Any, Self, TypeVar

import pyarrow as pa

from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import ARM, SPLIT, TASK, TEXT, UID, Field, Row
from seamline.io.canonical import to_json_lines
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.samples import PLACEHOLDER, REJECTION, Column, Tabulator, Working, batches, rows_in
from seamline.release.names import INPUTS
from seamline.sample_types import SampleType
from seamline.settings import suggestion

Item = TypeVar("Item")
LICENSE = Field("license", "string", "The licence of the source audio.", nullable=False)
PLACE = Working("place", "string")


class AllWithdrawn(InputError):
    """Nothing is left of a source. The recipe's other sources still build."""


# These two are never changed. They are not `frozen` because that makes millions of them four times slower.
@dataclass(slots=True, unsafe_hash=True)
class SourceFile:
    """`name` is relative and goes into the release; `path` is where the bytes lie today, and does not.

    Audio that a source made or unpacked lies in the store, at `store.path(ref)`.
    """

    name: str
    path: str
    sha256: str
    stamp: int = field(default=0, compare=False)  # of the file's size, times and inode when it was hashed
    track: int | None = None  # of a file that has several audio tracks

    @classmethod
    def absent(cls, name: str) -> Self:
        """Stands for a file that cannot be read, so that its samples are recorded as rejected."""
        return cls(name, "", "")

    def __reduce__(self) -> tuple[Any, ...]:
        return SourceFile, (self.name, self.path, self.sha256, self.stamp, self.track)


@dataclass(slots=True, unsafe_hash=True)
class Span:
    """Samples `start` to `end` of a file, at the file's own rate. With no end, to its last."""

    file: SourceFile
    start: int = 0
    end: int | None = None
    gain: float = 1.0  # shared by the spans of a file that peaks above full scale
    title: str | None = field(default=None, compare=False)  # names a listed segment in messages
    channel: int | None = None  # by default, what `audio.channel` says
    row: int | None = field(default=None, compare=False)  # its number in `ListingBuilder.kept`

    @property
    def recording(self) -> tuple[str, int | None, int | None]:
        """The audio that it is cut from, as a step's cache key needs it."""
        return self.file.sha256, self.file.track, self.channel

    def __reduce__(self) -> tuple[Any, ...]:
        return Span, (self.file, self.start, self.end, self.gain, self.title, self.channel, self.row)


# The columns of `SourceListing.spans`: the attributes of `SourceFile`, then those of `Span`, in their order.
NAME, PATH, SHA256, TITLE = (Working(name, "string") for name in ("name", "path", "sha256", "title"))
STAMP, TRACK, START, END, CHANNEL, ROW = (
    Working(name, "integer") for name in ("stamp", "track", "start", "end", "channel", "row")
)
GAIN = Working("gain", "number")
_OF_FILE = (NAME, PATH, SHA256, STAMP, TRACK)
SPAN_COLUMNS = (*_OF_FILE, START, END, GAIN, TITLE, CHANNEL, ROW)
_SPAN_NAMES = [column.name for column in SPAN_COLUMNS]


def _span_columns(spans: Sequence[Span]) -> Iterator[list[Any]]:
    files = [span.file for span in spans]
    for column in SPAN_COLUMNS:
        values = map(attrgetter(column.title), files if column in _OF_FILE else spans)
        yield [value or None for value in values] if column == SHA256 else list(values)


def spans_in(columns: Mapping[str, pa.ChunkedArray], at: object = None) -> Iterator[Span]:
    rows = rows_in(*(columns[name] for name in _SPAN_NAMES), at=at)
    for name, path, sha256, stamp, track, start, end, gain, title, channel, row in rows:
        yield Span(SourceFile(name, path, sha256 or "", stamp, track), start, end, gain, title, channel, row)


@dataclass(slots=True)
class SampleSpec:
    """One row of a listing, while it is written or read. It has a span for each part of the sample."""

    spans: tuple[Span, ...]
    row: Row  # our own fields; `uid` and `task` are optional
    extra: Row = field(default_factory=dict)  # the user's columns, under their own names
    place: str | None = None  # where the user listed it, for messages


def _table(tabulator: Tabulator) -> pa.Table:
    return pa.table({column.name: values for column, values in tabulator.finish().items()})


@dataclass(frozen=True)
class SourceListing:
    """Everything that the sources found, as immutable Arrow tables."""

    sample_type: SampleType
    record: Record
    fields: Sequence[Field] = ()  # our own in `samples`, beyond uid, split, task, arm, text and license
    extra_fields: Sequence[Field] = ()
    bad: Mapping[str, str] = field(default_factory=dict)  # a file's name or span's title -> what is wrong
    places: Mapping[str, str] = field(default_factory=dict)  # the same -> where the user listed it
    unlisted: Sequence[str] = ()  # audio in the folder that the table does not name
    as_stored: bool = False  # its files lie in the store, encoded as parts are
    rate: int | None = None  # where the source has seen that all its files have the same
    samples: pa.Table = None
    extra: pa.Table = None  # the user's columns of each sample
    spans: pa.Table = None  # a row for each part of each sample, in turn

    def columns(self) -> list[Column]:
        own = [UID, SPLIT, TASK, ARM, *self.sample_type.sided(TEXT), *self.fields, LICENSE]
        return [*own, REJECTION, PLACE, PLACEHOLDER]

    def with_specs(self, specs: Iterable[SampleSpec]) -> Self:
        """A copy with these samples in place of its own. They are read a batch at a time."""
        own, extra, spans = map(Tabulator, (self.columns(), self.extra_fields, SPAN_COLUMNS))
        place = PLACE.name
        for batch in batches(specs):
            own.add([{**spec.row, place: spec.place} for spec in batch])
            extra.add([spec.extra for spec in batch])
            spans.add_columns(_span_columns([span for spec in batch for span in spec.spans]))
        return replace(self, samples=_table(own), extra=_table(extra), spans=_table(spans))

    def specs(self) -> Iterator[SampleSpec]:
        names, theirs = self.samples.column_names, self.extra.column_names
        spans = spans_in(self.spans)
        for values in rows_in(*self.samples.columns, *self.extra.columns):
            row = dict(zip(names, values, strict=False))
            extra = dict(zip(theirs, values[len(names) :], strict=True))
            yield SampleSpec(tuple(islice(spans, len(self.sample_type.parts))), row, extra, row[PLACE.name])


@dataclass
class ListingBuilder(Record):
    """What a source gathers while it reads: its record, and the attributes of its `SourceListing`."""

    context: Context
    drop: Sequence[str] = ()
    fields: list[Field] = field(default_factory=list)
    extra_fields: list[Field] = field(default_factory=list)
    bad: dict[str, str] = field(default_factory=dict)
    places: dict[str, str] = field(default_factory=dict)
    unlisted: list[str] = field(default_factory=list)
    as_stored: bool = False
    rate: int | None = None

    @property
    def sample_type(self) -> SampleType:
        return self.context.sample_type

    def kept(self, rows: Sequence[Item]) -> dict[int, Item]:
        """A table's rows by number, without those that an earlier pass found to be withdrawn or private.

        A source calls this before it hashes, cuts or pairs, so that the release's own table builds the same.
        """
        omitted = self.context.exclusions.omitted_rows if self.context.exclusions else ()
        if rows and len(omitted) == len(rows):
            raise AllWithdrawn("Every row of the source is excluded or filtered out.")
        return {number: row for number, row in enumerate(rows) if number not in omitted}

    def dropped(self, columns: Iterable[str]) -> set[str]:
        """The columns that `source.drop` names, in any letter case. A misspelt name is refused."""
        spellings = {name.strip().casefold(): name for name in columns}
        if unknown := [name for name in self.drop if name.strip().casefold() not in spellings]:
            advice = suggestion(unknown[0], list(spellings.values()))
            raise InputError(
                f"source.drop: the source has no column {unknown[0]!r} that can be left out; {advice}"
            )
        return {spellings[name.strip().casefold()] for name in self.drop}

    def drop_from(self, rows: Collection[Row], needed: Collection[str] = ()) -> set[str]:
        """Take those columns out of a table's rows, and return their names."""
        names = self.dropped({name for row in rows for name in row} - set(needed)) if self.drop else set()
        for row in rows if names else ():
            for name in names & row.keys():
                del row[name]
        return names

    def keep_table(self, store: Store, name: str, rows: Iterable[Row]) -> None:
        """Add a table to the release's inputs/. It grows with the samples, so it waits in the store."""
        self.contents.files[f"{INPUTS}/{name}"] = store.put(to_json_lines(rows))

    def finish(self, specs: Iterable[SampleSpec]) -> SourceListing:
        given = {name: getattr(self, name) for name in _GATHERED}
        return SourceListing(self.sample_type, Record().plus(self), **given).with_specs(specs)


_GATHERED = ("fields", "extra_fields", "bad", "places", "unlisted", "as_stored", "rate")
