"""Divide the selected samples among shards, at boundaries that a small change leaves where they were."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.executors import InProcess, in_order
from seamline.engine.runner import Engine
from seamline.errors import CheckFailed, InputError
from seamline.fields import SPLITS
from seamline.io.canonical import fingerprint, sha256, to_json
from seamline.io.markup import plural
from seamline.pipeline import rowwise
from seamline.pipeline.samples import EMBEDDINGS, Samples, rows_in
from seamline.release.names import ShardName
from seamline.release.shards import SIZE, content_hash, ref_column

_MAX_SHARDS = 5_000  # two files each in data/
_TAR_END = 11_264  # the most that closing a tar adds
_PER_MEMBER = 2_560  # the most that a member's headers and padding add
_LONGEST_NUMBER = 24


def shard_key(rows: list[str], columns: list[Any], recipe: dict[str, Any]) -> str:
    """A shard is unchanged if its key is. `rows` are its samples' `json_sha256`.

    Versions store these keys in inputs/previous.json, so the formula must stay as it is.
    """
    form = {key: recipe.get("release", {}).get(key) for key in ("audio", "row_group_mb")}
    return fingerprint(rows, columns, form, recipe.get("embed"))


@dataclass(frozen=True)
class Shard:
    name: ShardName
    samples: Samples
    table: pa.Table  # of all the samples found: the fields, and the references to their audio
    sizes: np.ndarray

    def rows(self) -> pa.Table:
        """The fields, the references and `SIZE`."""
        return self.table.take(self.samples.rows).append_column(SIZE, pa.array(self.sizes))

    @cached_property
    def key(self) -> str:
        """Only a later version asks for it, since it spells every row as JSON."""
        fields = self.samples.fields
        batches = self.rows().select(list(fields)).to_batches(1_000)
        rows = [sha256(to_json(row)) for batch in batches for row in batch.to_pylist()]
        columns = [[field.name, field.type] for field in fields.values()]
        return shard_key(rows, columns, self.samples.record.provenance.recipe)


def row_hashes(engine: Engine, shards: Sequence[Shard]) -> list[str]:
    """For each shard, that of its rows and the references to their audio. The cache knows it by this."""
    executor = (
        engine.local if sum(len(shard.samples) for shard in shards) > rowwise.BLOCK_ROWS else InProcess()
    )
    return list(in_order(executor.run(content_hash, (([shard.rows()],) for shard in shards))))


def _sizes(samples: Samples) -> np.ndarray:
    """The most bytes that each sample can take. A changed number leaves it as it was."""
    record = samples.record
    members, shape = (
        samples.sample_type.members,
        record.provenance.embedding.shape if record.provenance.embedding else (0, 0),
    )
    sizes = np.full(len(samples), (len(members) + 1) * _PER_MEMBER + 4 * math.prod(shape))
    for member in members:
        sizes += np.asarray(samples.detail(member, "size"))
    for field in samples.fields.values():
        sizes += len(to_json(field.name)) + 2 + (4 if field.type == "string" else _LONGEST_NUMBER)
        values = samples.arrow(field.name)
        if field.type == "string" and values.null_count < len(values):
            sizes += np.asarray(pc.binary_length(values).fill_null(0))
            if not field.pattern:  # JSON spells some characters with up to six
                sizes += 5 * np.asarray(pc.count_substring_regex(values, r'[\x00-\x1f"\\]').fill_null(0))
        elif field.type == "number" and (at := pc.index(pc.is_finite(values), False).as_py()) >= 0:
            uid = samples.arrow("uid")[at]
            raise CheckFailed(f"The sample {uid} has a value that is not a finite number.")
    return sizes


def runs(sizes: np.ndarray, ranks: np.ndarray, limit: float, least: float) -> Iterator[slice]:
    """Consecutive runs of at most `limit` bytes. Only a single oversized item exceeds it.

    Of the items that could start the next run once `least` of the limit is filled, the lowest rank does. So
    after an insertion the boundaries fall where they did, or soon return there.
    """
    totals, start = np.concatenate([[0], np.cumsum(sizes)]), 0
    while start < len(sizes):
        end = max(start + 1, int(np.searchsorted(totals, totals[start] + limit, "right")) - 1)
        if end < len(sizes):
            first = min(end, max(start + 1, int(np.searchsorted(totals, totals[start] + least * limit))))
            end = first + int(np.argmin(ranks[first : end + 1]))
        yield slice(start, end)
        start = end


def _groups(samples: Samples) -> Iterator[tuple[str, int | None, np.ndarray]]:
    """A split, an earlier shard of it or None, and the positions. A sample stays in its shard."""
    previous, numbers = samples.context.previous, np.full(len(samples), np.inf)  # new ones come after all
    if previous:
        earlier = zip(previous.places(samples["uid"]), samples["split"], strict=True)
        numbers[:] = [kept.shard if kept and kept.split == split else np.inf for kept, split in earlier]
    splits = samples.arrow("split")
    # Another dataset's splits keep their names.
    for split in sorted(splits.unique().to_pylist(), key=lambda s: ((*SPLITS, s).index(s), s)):
        places = np.flatnonzero(pc.equal(splits, split))
        places = places[np.argsort(numbers[places], kind="stable")]
        distinct, starts = np.unique(numbers[places], return_index=True)
        for number, own in zip(distinct, np.split(places, starts[1:]), strict=True):
            yield split, None if np.isinf(number) else int(number), own


def divide(samples: Samples, shard_bytes: float, group_bytes: float, notes: list[str]) -> list[Shard]:
    record, found = samples.record, samples.within("found")
    columns = {name: found.arrow(name) for name in found.fields}
    columns |= {ref_column(member): found.detail(member, "ref") for member in samples.sample_type.members}
    if record.provenance.embedding:
        columns[EMBEDDINGS.name] = found.arrow(EMBEDDINGS)
    table, sizes, groups = pa.table(columns), _sizes(samples), list(_groups(samples))
    # By a hash that shares nothing with the order of the uids.
    uids = (hashlib.sha256(uid.encode()).digest()[:4] for (uid,) in rows_in(samples.arrow("uid")))
    ranks = np.fromiter(map(int.from_bytes, uids), np.uint32)
    if oversized := int((sizes > min(shard_bytes, group_bytes)).sum()):
        notes.append(
            f"{plural(oversized, 'sample', 'are')} larger than a row group or a shard, so each has its own."
        )
    for least in (0.5, 1):  # full shards, where there would be too many otherwise
        shards = []
        for split, number, places in groups:
            limit = shard_bytes - _TAR_END if number is None else math.inf
            following = samples.context.previous.next_shard.get(split, 0) if samples.context.previous else 0
            cut = runs(sizes[places], ranks[places], limit, least)
            for index, run in enumerate(cut, following if number is None else number):
                name = ShardName(samples.sample_type.builder, split, index)
                shards.append(Shard(name, samples.take(places[run]), table, sizes[places[run]]))
        if len(shards) <= _MAX_SHARDS:
            return shards
    raise InputError(
        f"{plural(len(shards), 'shard', 'are')} more than a folder on "
        "the Hub can hold. Raise release.shard_mb."
    )
