"""The samples, as one Arrow table: scalars and references to stored audio, never waveforms."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.audio import Stored
from seamline.engine.store import Ref
from seamline.fields import DTYPES, Field, FieldType, Row
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.sample_types import SampleType

Scope = Literal["found", "candidates", "selected"]
_BATCH = 2_048  # the most samples that are Python objects at once
_AUDIO = pa.struct(
    zip(Stored._fields, (pa.string(), pa.int64(), pa.int64(), pa.string(), pa.string()), strict=True)
)


class Working(NamedTuple):
    """A column that stages pass on to each other, and that is not written to the release."""

    title: str
    type: FieldType | Literal["audio"] = "audio"

    @property
    def name(self) -> str:
        return f"\0{self.title}"  # which no column of a user's is called

    def of(self, side: str) -> "Working":
        return Working(self.title + side, self.type)


REJECTION = Working("rejection", "string")
SELECTED = Working("selected", "boolean")
EMBEDDINGS = Working("embeddings", "string")  # a float32 .npy of the record's `embedding.shape`
# Ingest gives these for each part: see `Working.of`.
SOURCE_ROW = Working("source row", "integer")  # the row of the source's table that the part comes from
FINGERPRINT = Working("fingerprint", "string")  # of the part's whole recording, where the build needs it
BY_CHANNEL = Working("by channel", "string")  # the same for each channel and their mix, for a withdrawal
PLACEHOLDER = Working("placeholder", "boolean")  # stands for a source's row that gave no sample

Column = Field | Working
Columns = dict[Column, Any]  # a list, a NumPy array or an Arrow array each


def kind_of(rejection: str) -> str:
    """The kind of a rejection: its text before the colon or the brackets."""
    return rejection.split(":")[0].split(" (")[0]


def _array(column: Column, values: Any) -> Any:
    kind = _AUDIO if column.type == "audio" else pa.type_for_alias(DTYPES[column.type])
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values, kind)


def _contiguous(array: Any) -> Any:
    """Combine an array's chunks, since Arrow would otherwise do that for every `take`."""
    return pa.table([array], [""]).combine_chunks().column(0)


def release_memory(rows: int) -> None:
    """Arrow would keep what was freed, which counts in a large table."""
    if rows > 50_000:
        pa.default_memory_pool().release_unused()


class Tabulator:
    """Gathers rows, by the columns' names, a few at a time. What a row lacks is null."""

    def __init__(self, columns: Iterable[Column]) -> None:
        self._chunks = {column: [_array(column, [])] for column in columns}

    def add(self, rows: Sequence[Row]) -> None:
        names = [column.name for column in self._chunks]
        self.add_columns([row.get(name) for row in rows] for name in names)

    def add_columns(self, lists: Iterable[list[Any]]) -> None:
        for (column, done), values in zip(self._chunks.items(), lists, strict=True):
            done.append(_array(column, values))

    def extend(self, columns: Columns) -> None:
        """Add what another tabulator has finished."""
        for column, done in self._chunks.items():
            done += columns[column].chunks

    def finish(self) -> Columns:
        columns = {}
        for column in list(self._chunks):
            columns[column] = _contiguous(pa.chunked_array(self._chunks.pop(column)))
            release_memory(len(columns[column]))
        return columns


def batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    rest = iter(items)
    while batch := list(islice(rest, _BATCH)):
        yield batch


def tabulate(columns: Iterable[Column], rows: Iterable[Row]) -> Columns:
    table = Tabulator(columns)
    for batch in batches(rows):
        table.add(batch)
    return table.finish()


def rows_in(*columns: Any, at: Any = None) -> Iterator[tuple[Any, ...]]:
    """Arrow arrays as tuples, made a few at a time. `at` picks positions."""
    for start in range(0, len(columns[0] if at is None else at), _BATCH):
        some = (c.slice(start, _BATCH) if at is None else c.take(at[start : start + _BATCH]) for c in columns)
        yield from zip(*(column.to_pylist() for column in some), strict=True)


class Sample(NamedTuple):
    row: Row
    audio: dict[str, Stored]
    embeddings: Ref | None = None

    @property
    def uid(self) -> str:
        return str(self.row["uid"])

    @property
    def title(self) -> str:
        """The uid and the source files, for messages."""
        files = [str(self.row[key]) for key in ("file", "fileA", "fileB") if self.row.get(key)]
        return f"{self.uid} ({', '.join(files)})" if files else self.uid


@dataclass(frozen=True, eq=False)
class Samples:
    """A view of the table, whose rows are in uid order, rejected ones included. Methods return new views."""

    context: Context
    record: Record = field(default_factory=Record)  # of the stages so far
    table: pa.Table = field(default_factory=lambda: pa.table({}))
    fields: dict[str, Field] = field(default_factory=dict)
    late: frozenset[str] = frozenset()  # the fields that only the selected have
    rows: Any = None  # the positions in view, or None for all
    readable: frozenset[str] | None = None  # the fields that the stage declared, or None for all

    def __len__(self) -> int:
        return len(self.table if self.rows is None else self.rows)

    @property
    def sample_type(self) -> SampleType:
        return self.context.sample_type

    @property
    def sample_rate(self) -> int:
        return self.record.provenance.sample_rate

    def within(self, scope: Scope) -> Self:
        if scope == "found":
            return replace(self, rows=None)
        mask = self.table[REJECTION.name].is_null()
        if scope == "selected":
            mask = pc.and_(mask, self.table[SELECTED.name].fill_null(False))
        rows = np.flatnonzero(mask)
        return replace(self, rows=None if len(rows) == len(self.table) else rows)

    def unrestricted(self) -> Self:
        """A view that may read undeclared columns, for those that a stage uses only if they exist."""
        return replace(self, readable=None)

    def take(self, positions: Any) -> Self:
        """A view of the samples at these positions."""
        positions = np.asarray(positions, dtype=np.int64)
        return replace(self, rows=positions if self.rows is None else self.rows[positions])

    def arrow(self, column: str | Working) -> Any:
        """A column as an Arrow array. A column that does not exist is all null."""
        if isinstance(column, str) and self.readable is not None and column not in self.readable:
            raise KeyError(f"the stage does not declare that it reads {column}")
        name = column if isinstance(column, str) else column.name
        if name not in self.table.column_names:
            return pa.nulls(len(self))
        return self.table[name] if self.rows is None else self.table[name].take(self.rows)

    def __getitem__(self, column: str | Working) -> list[Any]:
        return list(self.arrow(column).to_pylist())

    def numbers(self, column: str | Working) -> np.ndarray:
        """A column as float64, with NaN for null."""
        return np.array(self.arrow(column).cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False))

    def detail(self, member: str, detail: str) -> Any:
        """One attribute of `Stored`, for each sample's audio of that name."""
        values = pc.struct_field(self.table[Working(member).name], detail)
        return values if self.rows is None else values.take(self.rows)

    def audio(self, member: str, detail: str = "ref") -> list[Any]:
        return list(self.detail(member, detail).to_pylist())

    def seconds(self) -> np.ndarray:
        """The length of each sample's take or, before that is made, of its parts together."""
        sample_type = self.sample_type
        members = (
            [sample_type.whole]
            if Working(sample_type.whole).name in self.table.column_names
            else sample_type.parts.values()
        )
        frames = sum(np.asarray(self.detail(member, "frames"), dtype=np.float64) for member in members)
        return np.asarray(frames / self.sample_rate)

    def each_refs(self) -> Iterator[tuple[Ref, ...]]:
        """For each sample, the references of its parts' audio."""
        found = replace(self, rows=None)
        return rows_in(*(found.detail(part, "ref") for part in self.sample_type.parts.values()), at=self.rows)

    def refs(self) -> list[tuple[Ref, ...]]:
        return list(self.each_refs())

    def __iter__(self) -> Iterator[Sample]:
        names = [name for name in self.fields if self.readable is None or name in self.readable]
        members = self.sample_type.members
        for start in range(0, len(self), _BATCH):
            some = self.take(range(start, min(start + _BATCH, len(self))))
            audio = [[cell and Stored(**cell) for cell in some[Working(member)]] for member in members]
            for values, stored, embeddings in zip(
                zip(*map(some.__getitem__, names), strict=True),
                zip(*audio, strict=True),
                some[EMBEDDINGS],
                strict=True,
            ):
                held = {member: audio for member, audio in zip(members, stored, strict=True) if audio}
                yield Sample(dict(zip(names, values, strict=True)), held, embeddings)

    def having(self, *roles: str) -> list[Field]:
        return [field for field in self.fields.values() if field.role in roles]

    def plus(self, columns: Columns) -> Self:
        """Set columns for the samples in view. The others keep their values, or get null."""
        arrays = dict(zip(self.table.column_names, self.table.columns, strict=True))
        if self.rows is not None:
            places = np.full(len(self.table), -1)
            places[self.rows] = np.arange(len(self.rows))
        for column, values in columns.items():
            array = _array(column, values)
            if self.table.num_columns and len(array) != len(self):
                raise ValueError(f"{column.name} has {len(array)} values for {len(self)} samples")
            if self.rows is not None:
                array = array.take(pa.array(places, mask=places < 0))
                if column.name in arrays:
                    array = pc.if_else(places >= 0, array, arrays[column.name])
            arrays[column.name] = _contiguous(array)
        fields = self.fields | {column.name: column for column in columns if isinstance(column, Field)}
        return replace(self, table=pa.table(arrays), fields=fields)

    def rejecting(self, reasons: Mapping[int, str]) -> Self:
        """Reject samples. `reasons` maps positions in the view to reasons."""
        positions: Sequence[int] = sorted(reasons)
        rejected = self.take(positions).plus({REJECTION: [reasons[position] for position in positions]})
        return replace(self, table=rejected.table)

    def without(self, positions: Any) -> Self:
        """All the samples but those at these positions of the view."""
        if not len(positions):
            return replace(self, rows=None)
        kept = np.ones(len(self.table), bool)
        kept[self.take(positions).rows] = False
        return replace(self, table=self.table.filter(kept), rows=None)
