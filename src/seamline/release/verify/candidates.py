"""candidates.parquet against the manifest and the counts."""

from pathlib import Path

import numpy as np

from seamline.pipeline.findings import disagreements, listing
from seamline.release import names
from seamline.release.format import Provenance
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
)

_NEEDED = ("uid", "task", "bucket")


def read_candidates(path: Path, manifest: Manifest, provenance: Provenance, report: Report) -> LazyTable:
    """The two tables are in different orders, so they are compared a column at a time."""
    present = Parquet(path).names
    fields = [field for field in manifest.fields if field.name in present or field.name in _NEEDED]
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
        (field.name, table[field.name].take(selected), manifest.table[field.name].take(positions))
        for field in fields
    )
    for problem in manifest.described(positions, columns):
        report(problem)
    usable = own["rejection"].null_count
    counted = {"found": len(table), "candidates": usable, "rejected": len(table) - usable}
    for phrase in disagreements(counted, provenance.counts.model_dump(), f"in {names.PROVENANCE}"):
        report(f"the count of {phrase}")
    return table
