"""A Parquet table that stays on the disk. A million rows of a manifest would take a gigabyte."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from seamline.errors import CheckFailed
from seamline.fields import Row
from seamline.release.parsing import Damage
from seamline.release.parsing.parquet import Parquet

PIECE_ROWS = 16_384
KEPT_BYTES = 64 << 20


def as_rows(table: pa.Table) -> list[Row]:
    """Twice as fast as `to_pylist`."""
    columns = table.to_pydict()
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


class LazyTable:
    """Reads like an Arrow table. Row groups are read in pieces, of which the last used are kept.

    `schema` has the columns to read and the types that they must be able to take.
    """

    def __init__(self, file: Parquet, schema: pa.Schema, kept_bytes: int = 0) -> None:
        self.schema, self.column_names = schema, schema.names
        self._file, self._room = file, kept_bytes or KEPT_BYTES
        self._kept: dict[int, tuple[pa.Table, int]] = {}
        rows, firsts = np.cumsum([0, *file.group_rows]), [0]
        for group in range(1, len(file.group_rows)):
            if rows[group + 1] - rows[firsts[-1]] > PIECE_ROWS:
                firsts.append(group)
        firsts.append(len(file.group_rows))
        self._groups, self._starts = [range(*bounds) for bounds in pairwise(firsts)], rows[firsts]

    def __len__(self) -> int:
        return int(self._starts[-1])

    def __getitem__(self, name: str) -> pa.ChunkedArray:
        return self.select([name])[name]

    def select(self, names: Sequence[str]) -> pa.Table:
        return pa.concat_tables(self.pieces(names))

    def filter(self, mask: Any) -> pa.Table:
        starts = self._starts.tolist()
        parts = zip(self.pieces(), pairwise(starts), strict=True)
        return pa.concat_tables(piece.filter(mask[start:stop]) for piece, (start, stop) in parts)

    def to_batches(self, max_chunksize: int) -> Iterator[pa.RecordBatch]:
        return (batch for piece in self.pieces() for batch in piece.to_batches(max_chunksize))

    def pieces(self, names: Sequence[str] | None = None) -> Iterator[pa.Table]:
        """Yield the table in pieces. They are not cached, unless there is only one."""
        for index in range(len(self._groups)):
            if index in self._kept or len(self._groups) == 1:
                yield self._piece(index).select(self.column_names if names is None else names)
            else:
                yield self._read(index, self.column_names if names is None else names)

    def take(self, positions: Any, names: Sequence[str] | None = None) -> pa.Table:
        """Read the rows at these positions. It is fast where they lie close together."""
        positions, names = np.asarray(positions, np.int64), self.column_names if names is None else names
        homes = np.searchsorted(self._starts, positions, "right") - 1
        parts = []
        for index in np.unique(homes).tolist():
            piece, rows = self._piece(index).select(names), positions[homes == index] - self._starts[index]
            parts.append(piece.slice(rows[0], len(rows)) if (np.diff(rows) == 1).all() else piece.take(rows))
        if not parts:
            return self.schema.empty_table().select(names)
        table = pa.concat_tables(parts)
        return table if (np.diff(homes) >= 0).all() else table.take(homes.argsort(kind="stable").argsort())

    def row(self, position: int, names: Sequence[str] | None = None) -> Row:
        index = int(self._starts.searchsorted(position, "right")) - 1
        piece, at = self._piece(index), position - int(self._starts[index])
        return {name: piece.column(name)[at].as_py() for name in names or self.column_names}

    def _piece(self, index: int) -> pa.Table:
        if not (kept := self._kept.pop(index, None)):
            piece = self._read(index, self.column_names).combine_chunks()
            kept = piece, piece.get_total_buffer_size()
            self._room -= kept[1]
            while self._room < 0 and self._kept:
                self._room += self._kept.pop(next(iter(self._kept)))[1]
        self._kept[index] = kept
        return kept[0]

    def _read(self, index: int, names: Sequence[str]) -> pa.Table:
        schema = pa.schema([self.schema.field(name) for name in names], self.schema.metadata)
        try:
            table = self._file.read(self._groups[index], names)
            if len(table) != self._starts[index + 1] - self._starts[index]:
                raise Damage("declares another number of rows than it holds")
            return table if table.schema.equals(schema) else table.cast(schema)
        except (Damage, pa.ArrowException, ValueError) as error:
            if self._file.has_changed():
                raise CheckFailed(f"{self._file.path} changed while it was being read.") from error
            if isinstance(error, Damage):
                raise
            raise Damage("was not compared with the other files, for want of its columns") from error
