"""What differs between two releases: samples, fields, settings, pins and files."""

import math
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.errors import CheckFailed
from seamline.fields import Row
from seamline.io.progress import log
from seamline.pipeline.findings import same
from seamline.release import names
from seamline.release.parsing.documents import yaml_document
from seamline.release.parsing.table import as_rows
from seamline.release.verify.embeddings import Hashes, check_embeddings
from seamline.release.verify.manifest import places, unequal
from seamline.release.verify.opening import open_small
from seamline.release.verify.sources import read_pins
from seamline.versions.moves import Move, moves

# name -> {"old": value, "new": value}
Changes = dict[str, dict[str, Any]]

_PINS = {"format_version", "seamline", "sources", "models", "steps", "libraries", "corrections"}


@dataclass(frozen=True)
class Difference:
    """`added`, `removed` and `changed` are of samples, by uid. A value that one side lacks is None there.

    A sample has changed when a field that both releases have differs. Audio counts by its PCM hash, and
    embeddings by the hash of their values, so a sample that only moved to another shard has not changed.
    """

    old_digest: str
    new_digest: str
    added: list[str]
    removed: list[str]
    changed: dict[str, Changes]
    unchanged: int
    fields_added: list[str]
    fields_removed: list[str]
    settings: Changes
    pins: Changes
    files: dict[str, str]  # name -> added, removed or changed
    moved: list[Move] = field(default_factory=list)  # between splits
    about: dict[str, Row] = field(default_factory=dict)  # uid -> files, speakers and words of those above

    @property
    def identical(self) -> bool:
        return self.old_digest == self.new_digest and not (
            self.added or self.removed or self.changed or self.settings or self.pins
        )


class _Side:
    """One release, read with all of `verify`'s care but without its audio."""

    def __init__(self, release: str | os.PathLike[str]) -> None:
        self.opened = opened = open_small(release)
        inventory, provenance, manifest = opened.inventory, opened.provenance, opened.manifest
        if not isinstance(recipe := inventory.read(names.RECIPE, yaml_document), dict):
            problems = inventory.problems or [f"{names.RECIPE}: is not a recipe"]
            raise CheckFailed(f"{release} is too damaged to compare.", problems)
        self.digest, self.files, self.manifest = opened.digest, inventory.listed, manifest
        self.settings = dict(_flat(recipe))
        self.pins = dict(_flat(provenance.model_dump(mode="json", include=_PINS)))
        self.sources = read_pins(inventory, provenance)
        self.fields = [column.name for column in manifest.fields]
        self.embedding, self.vectors = None, Hashes(0)
        if embedding := provenance.embedding:
            self.embedding, report = embedding.name, partial(inventory.report, embedding.file)
            self.fields.append(embedding.name)
            read = partial(check_embeddings, shape=embedding.shape, manifest=manifest, report=report)
            self.vectors = inventory.read(embedding.file, read) or Hashes(len(manifest))
        for problem in inventory.problems:
            log.warning("warning: %s does not verify: %s", release, problem)

    def about(self, positions: np.ndarray) -> dict[str, Row]:
        sides = self.opened.provenance.sample_type.parts
        wanted = [name + side for name in ("file", "speaker", "text") for side in dict.fromkeys(("", *sides))]
        if not len(positions):
            return {}
        rows = as_rows(
            self.manifest.table.select([name for name in wanted if name in self.fields]).take(positions)
        )
        uids = self.manifest.uids_at(positions)
        return {uid: {name: _plain(row[name]) for name in row} for uid, row in zip(uids, rows, strict=True)}

    def values(self, positions: np.ndarray, name: str) -> pa.ChunkedArray:
        if name == self.embedding:
            batches = np.array_split(positions, len(positions) // 10_000 + 1)
            return pa.chunked_array([[self.vectors[at] for at in batch] for batch in batches], pa.string())
        return self.manifest.table[name].take(positions)

    def pins_unlike(self, other: "_Side") -> dict[str, Any]:
        """All pins, but for those of the source files that the other release has too."""
        ours, theirs = self.sources, other.sources
        rows = unequal(ours.hashes, theirs.of(ours.files)) if ours and theirs else None
        return self.pins | {f"source {name}": pin for name, pin in (ours.items(rows) if ours else ())}


def _plain(value: Any) -> Any:
    """A damaged release can hold numbers that JSON cannot."""
    if isinstance(value, list):
        return list(map(_plain, value))
    return str(value) if isinstance(value, float) and not math.isfinite(value) else value


def _flat(value: Any, name: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for key, inner in value.items():
            yield from _flat(inner, f"{name}.{key}" if name else str(key))
    elif isinstance(value, list) and any(isinstance(inner, dict | list) for inner in value):
        for index, inner in enumerate(value):
            yield from _flat(inner, f"{name}[{index}]")
    else:
        yield name, _plain(value)


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Changes:
    return {
        name: {"old": old.get(name), "new": new.get(name)}
        for name in sorted({*old, *new})
        if not same(old.get(name), new.get(name))
    }


def diff(old: str | os.PathLike[str], new: str | os.PathLike[str]) -> Difference:
    """Compare two releases, each a folder or `hf://datasets/owner/name@revision`. No audio is read."""
    before, after = _Side(old), _Side(new)
    old_keys, new_keys = before.manifest.keys, after.manifest.keys
    earlier, order = places(new_keys, old_keys), np.asarray(pc.sort_indices(new_keys))
    added, shared = order[earlier[order] < 0], order[earlier[order] >= 0]
    order = np.asarray(pc.sort_indices(old_keys))
    removed = order[places(old_keys, new_keys)[order] < 0]
    changes: dict[int, Changes] = {}  # by place among the shared
    for name in (name for name in after.fields if name in before.fields):
        was, now = before.values(earlier[shared], name), after.values(shared, name)
        rows = unequal(was, now) if was.type == now.type else np.arange(len(shared))
        values = (map(_plain, column.take(rows).to_pylist()) for column in (was, now))
        for row, one, other in zip(rows.tolist(), *values, strict=True):
            if not same(one, other):
                changes.setdefault(row, {})[name] = {"old": one, "new": other}
    changed = shared[sorted(changes)]
    files = {
        name: "added" if change["old"] is None else "removed" if change["new"] is None else "changed"
        for name, change in _changes(before.files, after.files).items()
    }
    return Difference(
        before.digest,
        after.digest,
        after.manifest.uids_at(added),
        before.manifest.uids_at(removed),
        dict(zip(after.manifest.uids_at(changed), map(changes.__getitem__, sorted(changes)), strict=True)),
        len(shared) - len(changed),
        [name for name in after.fields if name not in before.fields],
        [name for name in before.fields if name not in after.fields],
        _changes(before.settings, after.settings),
        _changes(before.pins_unlike(after), after.pins_unlike(before)),
        files,
        moves(before.opened, after.opened),
        before.about(removed) | after.about(np.concatenate([added, changed])),
    )
