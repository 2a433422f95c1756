"""Read a Parquet file that nobody vouches for: check its pages, and believe no size that it declares."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seamline.release.parsing import Damage

# Honest tables stay far inside these, although a column of repeated text compresses very well.
_FREE_BYTES = 128 << 20
_MAX_EXPANSION = 500


@contextmanager
def _readable() -> Iterator[None]:
    try:
        yield
    except (pa.ArrowException, OSError, ValueError, OverflowError, MemoryError) as error:
        reason = str(error).strip().partition("\n")[0]
        raise Damage(f"is damaged: it cannot be read as Parquet ({reason})") from error


def _expanded_size(array: pa.Array) -> int:
    if pa.types.is_struct(array.type):
        return sum(map(_expanded_size, array.flatten()))
    if pa.types.is_dictionary(array.type):
        return int(pc.sum(pc.binary_length(array.dictionary).take(array.indices)).as_py() or 0)
    return 0


def _stamp(path: Path) -> tuple[int, ...] | None:
    with suppress(OSError):
        return (status := path.stat()).st_ino, status.st_size, status.st_mtime_ns
    return None


class Parquet:
    """A checked reader. With `checksums` off it reads damaged pages too, to name their samples."""

    def __init__(self, path: Path, *, checksums: bool = True) -> None:
        self.path, self._checksums, self._stamp = path, checksums, _stamp(path)
        self._room = _FREE_BYTES + _MAX_EXPANSION * path.stat().st_size
        self._paid: set[tuple[int, str]] = set()
        with _readable():
            self._metadata = metadata = pq.read_metadata(path)
            self.schema: pa.Schema = metadata.schema.to_arrow_schema()
            self.names: list[str] = self.schema.names
            groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
            leaves = [metadata.schema.column(index) for index in range(metadata.num_columns)]
            # Read as dictionaries first, since one long entry, repeated, could fill any memory.
            self._texts = [leaf.path for leaf in leaves if leaf.physical_type == "BYTE_ARRAY"]
        self.group_rows: list[int] = [group.num_rows for group in groups]
        if sum(self.group_rows) != metadata.num_rows or min(self.group_rows, default=0) < 0:
            raise Damage(f"declares {metadata.num_rows:,} rows, which its row groups do not hold")
        if len(set(self.names)) < len(self.names):
            raise Damage("has two columns of one name")
        for group in groups:
            self._spend(abs(group.total_byte_size) + 8 * abs(group.num_rows) * metadata.num_columns)

    def _spend(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            rows = self._metadata.num_rows
            raise Damage(
                f"declares an absurd size: {rows:,} rows that unpack to far more than the file holds"
            )

    def has_changed(self) -> bool:
        return _stamp(self.path) != self._stamp

    def groups(self, columns: Sequence[str]) -> Iterator[pa.Table]:
        """Read one row group at a time, with those of the columns that the file has."""
        return (self.read(range(index, index + 1), columns) for index in range(len(self.group_rows)))

    def read(self, groups: range, columns: Sequence[str]) -> pa.Table:
        present = set(self.names)
        schema = pa.schema([self.schema.field(name) for name in columns if name in present])
        if self.has_changed():
            raise Damage("changed while it was being read")
        with (
            _readable(),
            pq.ParquetFile(
                self.path,
                metadata=self._metadata,
                read_dictionary=self._texts,
                page_checksum_verification=self._checksums,
            ) as file,
        ):
            # A column called `partA.path` also asks for that part of `partA`, which upsets the order.
            table = file.read_row_groups(groups, schema.names, use_threads=False).select(schema.names)
            table.validate(full=True)
            for field, column in zip(schema, table.columns, strict=True):
                if not pa.types.is_primitive(field.type) and (groups.start, field.name) not in self._paid:
                    self._spend(sum(map(_expanded_size, column.chunks)))
                    self._paid.add((groups.start, field.name))
            pairs = zip(schema, table.columns, strict=True)
            arrays = [
                column if column.type == field.type else column.cast(field.type) for field, column in pairs
            ]
            return pa.Table.from_arrays(arrays, schema=schema)
