"""candidates.parquet against the manifest and the counts and, when deep, the proxy and selection again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.pipeline.findings import TOLERANCE, disagreements, listing, same, show
from seamline.release import names
from seamline.release.format import Provenance, Recipe
from seamline.release.parsing import Damage
from seamline.release.parsing.parquet import Parquet
from seamline.release.parsing.table import LazyTable
from seamline.release.verify.manifest import (
    IN_MANIFEST,
    Manifest,
    Report,
    duplicate_keys,
    open_table,
    places,
    unequal,
)
from seamline.sample_types import CLIPS
from seamline.stages.select.group_split import afresh, extended
from seamline.stages.select.proxy import proxies
from seamline.stages.select.strata import buckets_for, choose
from seamline.versions.previous import Previous

_AFTER_DEALING = ("links two splits", "would change split", "no value to select by")
_NEEDED = ("uid", "task", "bucket")


def read_candidates(path: Path, manifest: Manifest, provenance: Provenance, report: Report) -> LazyTable:
    """The two tables are in different orders, so they are compared a column at a time."""
    present = Parquet(path).names
    fields = [each for each in manifest.fields if each.name in present or each.name in _NEEDED]
    table = open_table(path, [*fields, *names.OUTCOME], report)
    own = table.select(["uid", "task", "selected", "rejection"])
    if empty := [name for name in ("uid", "task", "selected") if own[name].null_count]:
        raise Damage(f"has nulls in {listing(empty)}")
    for problem in duplicate_keys(own["uid"]):
        report(problem)
    selected = np.flatnonzero(own["selected"])
    uids = own["uid"].take(selected)
    positions = places(uids, manifest.keys)
    if extra := sorted(set(uids.filter(positions < 0).to_pylist())):
        report(f"marks samples as selected that are not {IN_MANIFEST}: {listing(extra)}")
    if missing := sorted(set(manifest.uids_at(np.flatnonzero(places(manifest.keys, uids) < 0)))):
        report(f"does not mark samples as selected that are {IN_MANIFEST}: {listing(missing)}")
    if rejected := uids.filter(own["rejection"].is_valid().take(selected)).to_pylist():
        report(f"marks samples as both selected and rejected: {listing(rejected)}")
    selected, positions = selected[positions >= 0], positions[positions >= 0]
    columns = (
        (each.name, table[each.name].take(selected), manifest.table[each.name].take(positions))
        for each in fields
    )
    for problem in manifest.described(positions, columns):
        report(problem)
    usable = own["rejection"].null_count
    counted = {"found": len(table), "candidates": usable, "rejected": len(table) - usable}
    for phrase in disagreements(counted, provenance.counts.model_dump(), f"in {names.PROVENANCE}"):
        report(f"the count of {phrase}")
    return table


def _is_numeric(table: LazyTable, name: str) -> bool:
    return name in table.column_names and table.schema.field(name).type in (pa.float64(), pa.int64())


def _compare(name: str, uids: Sequence[str], found: Sequence[Any], expected: Sequence[Any]) -> Iterator[str]:
    """One wrong sensor moves every z-score, so the samples share a line, the furthest off first."""
    wrong = [each for each in zip(uids, found, expected, strict=True) if not same(*each[1:], TOLERANCE)]
    wrong.sort(key=lambda each: -abs((each[1] or 0) - (each[2] or 0)))
    if wrong:
        (uid, stored, recomputed), others = wrong[0], [each[0] for each in wrong[1:]]
        also = f"; it is also wrong for {listing(others)}" if others else ""
        yield f"{uid}: {name} is {show(stored)}, but {show(recomputed)} when recomputed{also}"


def recompute_differences(table: LazyTable, provenance: Provenance) -> Iterator[str]:
    """Each `d_<name>` is `<name>B` minus `<name>A`."""
    for name in table.column_names:
        three = (name, name[2:] + "A", name[2:] + "B")
        ours = set(three).isdisjoint(provenance.passed_through)
        if name.startswith("d_") and ours and all(_is_numeric(table, each) for each in three):
            rows = table.select(["uid", *three])
            if all(rows[each].type == pa.float64() for each in three):
                rows = rows.take(unequal(rows[name], pc.subtract(rows[three[2]], rows[three[1]])))
            stored, first, second = (rows[each].to_pylist() for each in three)
            expected = [None if None in (a, b) else b - a for a, b in zip(first, second, strict=True)]
            yield from _compare(name, rows["uid"].to_pylist(), stored, expected)


def recompute_selection(
    table: LazyTable, provenance: Provenance, recipe: Recipe, previous: Previous | None
) -> Iterator[str]:
    """Each stage starts from the stored result of the one before, so no rounding can tip a rank."""
    settings = recipe.select
    by = settings.by if provenance.sample_type == CLIPS else "proxy"
    if absent := [name for name in (*settings.weights, by) if name and not _is_numeric(table, name)]:
        yield f"lacks the numeric columns {listing(absent)}, by which {names.RECIPE} selects"
        return
    read = ("uid", "task", "bucket", "selected", "rejection", *settings.weights, by)
    ranked = table.select(list(filter(None, dict.fromkeys(read))))
    ranked = ranked.filter(pc.or_(ranked["rejection"].is_null(), ranked["bucket"].is_valid()))
    uids, buckets = ranked["uid"].to_pylist(), ranked["bucket"].to_pylist()
    values = ranked[by].to_pylist() if by else []
    if provenance.sample_type != CLIPS:
        if not settings.weights:
            yield f"its proxy cannot be recomputed: {names.RECIPE} gives no weights"
            return
        with np.errstate(all="ignore"):
            expected, _ = proxies(
                {name: ranked[name].to_numpy() for name in settings.weights}, settings.weights, previous
            )
        yield from _compare("proxy", uids, values, expected)
    if None in values or None in buckets:
        yield f"the selection cannot be recomputed: a candidate has no {by or 'bucket'} or no bucket"
        return
    setting = [by, settings.buckets, settings.weights]
    expected_buckets = buckets_for(uids, values, setting, previous)[0] if by else [0] * len(uids)
    yield from _compare("bucket", uids, buckets, expected_buckets)
    chosen = choose(uids, ranked["task"].to_pylist(), expected_buckets, settings.count, recipe.seed, previous)
    kept = [each and why is None for each, why in zip(chosen, ranked["rejection"].to_pylist(), strict=True)]
    yield from _compare("selected", uids, ranked["selected"].to_pylist(), kept)


def split_leaks(manifest: Manifest, provenance: Provenance) -> Iterator[str]:
    columns = provenance.split.columns if provenance.split else []
    sides: dict[str, dict[str, str]] = defaultdict(dict)
    for name in columns:
        if name not in manifest.table.column_names:
            yield f"lacks the column {name}, by which the release was split"
            continue
        for uid, group, split in zip(manifest.uids, *map(manifest.column, (name, "split")), strict=True):
            sides[str(group)].setdefault(split, uid)
    for group, splits in sides.items():
        if len(splits) > 1:
            where = listing(f"{split} ({uid})" for split, uid in splits.items())
            yield f"the {' or '.join(columns)} {show(group)} is in several splits: {where}"


def other_split(provenance: Provenance, recipe: Recipe) -> Iterator[str]:
    columns, by = provenance.split.columns if provenance.split else [], recipe.split and recipe.split.by
    meant = {f"{by}{side}" for side in ("", *provenance.sample_type.parts)}
    if bool(by) != bool(columns) or not meant.issuperset(columns):
        yield f"split.by is {show(by)}, but the release was split by {listing(columns) or 'no column'}"


def recompute_split(
    table: LazyTable, provenance: Provenance, recipe: Recipe, previous: Previous | None
) -> Iterator[str]:
    """Deal the groups again, among the samples that no earlier stage had rejected."""
    if not (recipe.split and provenance.split):
        return
    columns = provenance.split.columns
    if absent := [name for name in ("split", *columns) if name not in table.column_names]:
        yield f"lacks the columns {listing(absent)}, by which the release was split"
        return
    reached = [why is None or why.startswith(_AFTER_DEALING) for why in table["rejection"].to_pylist()]
    dealt = table.select(list(dict.fromkeys(("uid", "split", *columns))))
    dealt = dealt.filter(pc.or_(pa.array(reached), table["bucket"].is_valid()))
    uids, shares = dealt["uid"].to_pylist(), recipe.split.shares()
    groups = [
        list(map(str, each)) for each in zip(*(dealt[name].to_pylist() for name in columns), strict=True)
    ]
    if not (columns and uids):
        return
    if previous:
        side = extended(groups, list(map(previous.home, uids)), previous, shares, recipe.seed)
    else:
        side = afresh(groups, shares, recipe.seed)
    stored = dealt["split"].to_pylist()
    if wrong := [
        uid for uid, each, split in zip(uids, groups, stored, strict=True) if side[each[0]] != split
    ]:
        yield f"the split of {listing(wrong)} is not the one that `split` and `seed` in {names.RECIPE} give"
