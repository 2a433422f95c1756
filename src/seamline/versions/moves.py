"""What changed split between two releases. A move can put test data into training."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import pyarrow as pa
import pyarrow.compute as pc

from seamline.release.verify.opening import Opened


@dataclass(frozen=True)
class Move:
    """`column` is `uid` for a sample. For a group it is what the release was split by, such as `speaker`."""

    column: str
    value: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{'' if self.column == 'uid' else self.column + ' '}{self.value}: {self.old} -> {self.new}"


def moves(old: Opened, new: Opened) -> list[Move]:
    """The groups that either release was split by, then the samples. A group can move with no sample."""
    groupings = [tuple(each.provenance.split.columns) for each in (new, old) if each.provenance.split]
    found = []
    for columns in dict.fromkeys([*filter(None, groupings), ("uid",)]):
        was, now = _memberships(old, columns), _memberships(new, columns)
        arrived = now["value"].filter(pc.invert(pc.is_in(now["both"], was["both"])))
        moved = arrived.filter(pc.is_in(arrived, was["value"]))
        before, after = _splits(was, moved), _splits(now, moved)
        name = columns[0].removesuffix("A") if len(columns) > 1 else columns[0]
        found += [
            Move(name, value, " and ".join(sorted(before[value])), " and ".join(sorted(after[value])))
            for value in sorted(after)
        ]
    return found


def _memberships(release: Opened, columns: Sequence[str]) -> pa.Table:
    """Each value of these columns, as text, with its sample's split."""
    table = release.manifest.table
    values: list[pa.Array | list[str]] = []
    splits: list[pa.Array] = []
    for name in sorted(set(columns) & set(table.column_names)):
        known = (column := table[name]).is_valid()
        column = column.filter(known)
        values += column.chunks if column.type == pa.string() else [list(map(str, column.to_pylist()))]
        splits += table["split"].filter(known).chunks
    value, split = (pa.chunked_array(each, pa.string()) for each in (values, splits))
    return pa.table({"value": value, "split": split, "both": pc.binary_join_element_wise(split, value, "\0")})


def _splits(memberships: pa.Table, values: pa.ChunkedArray) -> dict[str, set[str]]:
    found, rows = defaultdict(set), memberships.filter(pc.is_in(memberships["value"], values))
    for value, split in zip(rows["value"].to_pylist(), rows["split"].to_pylist(), strict=True):
        found[value].add(split)
    return found
