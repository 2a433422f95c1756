"""The manifest, against which every other copy of a sample is compared."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.fields import Field, Row, arrow_schema
from seamline.pipeline.findings import disagreements, listing
from seamline.release import names
from seamline.release.format import Provenance
from seamline.release.parsing import Damage
from seamline.release.parsing.parquet import Parquet
from seamline.release.parsing.table import LazyTable, as_rows
from seamline.release.verify.schema import column_problems, value_problems
from seamline.sample_types import SampleType

Report = Callable[[str], None]

IN_MANIFEST = f"in {names.MANIFEST}"
_BLOCK = 512


def core_fields(sample_type: SampleType) -> dict[str, str]:
    """The fields that the checks read, with their types. None of them is ever null."""
    cuts = {name + side: "integer" for name in ("file_rate", "start", "end") for side in sample_type.parts}
    files = {name + side: "string" for name in ("file", "file_sha256") for side in sample_type.parts}
    hashes = {field.name: "string" for field in names.pcm_fields(sample_type)}
    own = dict.fromkeys(("uid", "split", "task"), "string") | {"sample_rate": "integer", "bucket": "integer"}
    return own | cuts | files | hashes


def open_table(path: Path, fields: Sequence[Field], report: Report) -> LazyTable:
    """A table that must have exactly these columns. Its damage shows as its pieces are read."""
    file = Parquet(path)
    for problem in column_problems(file.schema, fields):
        report(problem)
    if not sum(file.group_rows):
        raise Damage("holds no rows")
    if not {field.name for field in fields} <= set(file.names):
        raise Damage("was not compared with the other files, for want of its columns")
    return LazyTable(file, arrow_schema(fields))


def places(values: pa.ChunkedArray, among: pa.ChunkedArray) -> np.ndarray:
    """Where each value first stands among the others, or -1."""
    return np.asarray(pc.index_in(values, among, skip_nulls=True).fill_null(-1), np.int64)


def tally(column: pa.ChunkedArray) -> Counter[Any]:
    counts = pc.value_counts(column)
    return Counter(dict(zip(*(column.to_pylist() for column in counts.flatten()), strict=True)))


def duplicate_keys(uids: pa.ChunkedArray) -> Iterator[str]:
    counts = pc.value_counts(uids)
    for duplicate in counts.filter(pc.greater(counts.field("counts"), 1)).to_pylist():
        yield f"{duplicate['values']}: is a duplicate key, in {duplicate['counts']} rows"


def unequal(one: pa.ChunkedArray, other: pa.ChunkedArray) -> np.ndarray:
    """The rows in which two columns of one type differ. Null equals null, and NaN nothing."""
    differs = pc.coalesce(pc.not_equal(one, other), pc.xor(one.is_null(), other.is_null()))
    return np.flatnonzero(differs) if pc.any(differs).as_py() else np.zeros(0, np.int64)


class Manifest:
    """Holds only the uids and each shard's positions. `uids` and `index` add 140 bytes a sample."""

    def __init__(self, path: Path, fields: Sequence[Field], sample_type: SampleType, report: Report) -> None:
        self.fields = list(fields)
        self.all_fields = [*fields, *names.manifest_fields(sample_type)]
        self._report = report  # and with it the inventory, which keeps the file
        self.table = open_table(path, self.all_fields, report)
        needed, empty = (*core_fields(sample_type), "shard"), set()
        problems: list[str] = []
        for piece in self.table.pieces():
            empty |= {name for name in needed if piece[name].null_count}
            problems += value_problems(piece, self.all_fields)
        if empty:
            raise Damage(f"has nulls in {listing(name for name in needed if name in empty)}")
        self.keys = self.table["uid"]
        for problem in (*problems, *duplicate_keys(self.keys)):
            report(problem)
        homes = pc.unique(shards := self.table["shard"])
        codes = places(shards, homes)
        runs = np.split(codes.argsort(kind="stable"), np.bincount(codes).cumsum()[:-1])
        self.by_shard: dict[str, np.ndarray] = dict(zip(homes.to_pylist(), runs, strict=True))
        self._block: tuple[int, list[Row]] = (-1, [])

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def uids(self) -> list[str]:
        return list(self.keys.to_pylist())

    @cached_property
    def index(self) -> dict[str, int]:
        return {uid: position for position, uid in enumerate(self.uids)}

    @cached_property
    def splits(self) -> Counter[str]:
        return tally(self.table["split"])

    def uids_at(self, positions: Any) -> list[str]:
        return list(self.keys.take(positions).to_pylist()) if len(positions) else []

    def in_shard(self, home: str) -> list[str]:
        return [self.uids[at] for at in self.by_shard[home].tolist()] if home in self.by_shard else []

    def column(self, name: str) -> list[Any]:
        return list(self.table[name].to_pylist())

    def row(self, uid: str) -> Row:
        """For reading in about the manifest's order. Rows become dicts a block at a time."""
        block, at = divmod(self.index[uid], _BLOCK)
        if block != self._block[0]:
            positions = np.arange(block * _BLOCK, min((block + 1) * _BLOCK, len(self)))
            self._block = (block, as_rows(self.table.take(positions)))
        return self._block[1][at]

    def differences(self, copy: pa.Table) -> Iterator[str]:
        """Where a few conformed rows hold other values. Rows of unknown samples are passed over."""
        uids = copy["uid"].to_pylist()
        known = [at for at, uid in enumerate(uids) if uid in self.index]
        if not known:
            return
        copy = copy if len(known) == len(uids) else copy.take(known)
        positions = np.array([self.index[uids[at]] for at in known])
        if not (ours := self.table.take(positions, copy.column_names)).equals(copy):
            yield from self.described(
                positions, ((name, copy[name], ours[name]) for name in copy.column_names)
            )

    def described(
        self, positions: np.ndarray, columns: Iterable[tuple[str, pa.ChunkedArray, pa.ChunkedArray]]
    ) -> Iterator[str]:
        """`columns` has each name, with another file's values and ours for the samples at `positions`."""
        phrases: dict[int, list[str]] = defaultdict(list)
        for name, theirs, ours in columns:
            if len(rows := unequal(theirs, ours)):
                values = (column.take(rows).to_pylist() for column in (theirs, ours))
                for row, found, expected in zip(rows.tolist(), *values, strict=True):
                    phrases[row] += disagreements({name: found}, {name: expected}, IN_MANIFEST)
        order = sorted(phrases)
        for row, uid in zip(order, self.uids_at(positions[order]), strict=True):
            yield f"{uid}: {'; '.join(phrases[row])}"

    def uid_differences(self, found: Sequence[str], expected: Sequence[str]) -> Iterator[str]:
        """How the uids in a file differ from those that belong there."""
        if found == expected and len(self.index) == len(self):
            return
        counts, belonging = Counter(found), set(expected)
        if missing := [uid for uid in expected if uid not in counts]:
            yield f"lacks {len(missing)} of its {len(expected)} samples: {listing(missing)}"
        for uid, count in counts.items():
            if uid not in self.index:
                yield f"{uid}: is not {IN_MANIFEST}"
            elif uid not in belonging:
                yield f"{uid}: is a duplicate or misplaced key: it belongs in {self.row(uid)['shard']}"
            elif count > 1:
                yield f"{uid}: is a duplicate key, stored {count} times"

    def against(self, provenance: Provenance) -> Iterator[str]:
        """How it differs from the counts, splits and shards that the provenance gives."""
        where, shards = f"in {names.PROVENANCE}", {shard.home: shard for shard in provenance.shards}
        found = {"the number of samples": len(self), "the split counts": dict(self.splits)}
        stated = (provenance.counts.selected, provenance.counts.splits)
        yield from disagreements(found, dict(zip(found, stated, strict=True)), where)
        for home, shard in shards.items():
            if (count := len(self.by_shard.get(home, ()))) != shard.samples:
                yield f"places {count} samples in {home}, but {shard.samples} {where}"
        splits = {name: code for code, name in enumerate(self.splits)}
        split_names, codes = list(splits), places(self.table["split"], pa.array(list(splits)))
        rates, rows = np.asarray(self.table["sample_rate"]), np.asarray(self.table["shard_row"].fill_null(-1))
        in_tar, moved = np.asarray(self.table["offset"].is_valid()), np.zeros(len(self), bool)
        for home, held in self.by_shard.items():
            if home not in shards:
                outside = "a shard of the release" if names.is_inside(home) else "inside the release"
                for uid in self.in_shard(home):
                    yield f"{uid}: its shard {home!r} is not {outside}, and was not followed"
                continue
            expected = {"split": shards[home].split, "sample_rate": provenance.sample_rate}
            odd = (codes[held] != splits.get(shards[home].split, -1)) | (
                rates[held] != provenance.sample_rate
            )
            for at in held[odd].tolist():
                own = {"split": split_names[codes[at]], "sample_rate": int(rates[at])}
                yield from (f"{self.uids[at]}: {phrase}" for phrase in disagreements(own, expected, where))
            moved[held] = (rows[held] != np.arange(len(held))) | (in_tar[held] != bool(shards[home].tar))
        if moved.any():
            uids = self.uids_at(np.flatnonzero(moved))
            yield f"shard_row or offset does not fit the position of {listing(uids)}"
