"""Open the provenance, the schema and the manifest, which every other check needs."""

import os
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from seamline.errors import CheckFailed, refuse_newer
from seamline.fields import Field
from seamline.pipeline.findings import listing
from seamline.release import names
from seamline.release.files import locate
from seamline.release.format import Provenance, SampleSchema
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import json_object, json_record, record, small_file
from seamline.release.parsing.parquet import Parquet
from seamline.release.parsing.table import LazyTable
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import Manifest, core_fields
from seamline.sample_types import SampleType


@dataclass(frozen=True)
class Opened:
    inventory: Inventory
    digest: str
    provenance: Provenance
    manifest: Manifest


def open_small(release: str | os.PathLike[str]) -> Opened:
    """Read no shard. Faults that leave these files readable are in `inventory.problems`."""
    inventory = Inventory(locate(release), str(release))
    provenance = open_provenance(inventory)
    manifest = open_manifest(inventory, provenance.sample_type) if provenance else None
    if not (provenance and manifest and inventory.digest):
        raise CheckFailed(f"{release} is too damaged to compare.", inventory.problems)
    return Opened(inventory, inventory.digest, provenance, manifest)


def open_candidates(release: Opened) -> LazyTable | None:
    """None where it is damaged, which the inventory has then reported."""

    def read(path: Path) -> LazyTable:
        file = Parquet(path)
        if lacking := {"uid", "task", "split", "bucket", "selected", "rejection"} - set(file.names):
            raise Damage(f"lacks the columns {listing(sorted(lacking))}")
        return LazyTable(file, file.schema)

    return release.inventory.read(names.CANDIDATES, read, keep=True)


def open_provenance(inventory: Inventory) -> Provenance | None:
    if (facts := inventory.read(names.PROVENANCE, lambda path: json_object(small_file(path)))) is None:
        return None
    if not inventory.problems:  # an intact release of a later format has failed no check
        refuse_newer(inventory.title, facts.get("format_version"), names.FORMAT_VERSION)
    try:
        return record(Provenance, facts)
    except Damage as damage:
        inventory.report(names.PROVENANCE, str(damage))
    return None


def open_manifest(inventory: Inventory, sample_type: SampleType) -> Manifest | None:
    if not (fields := inventory.read(names.SCHEMA, partial(_fields, sample_type=sample_type))):
        return None
    report = partial(inventory.report, names.MANIFEST)
    return inventory.read(names.MANIFEST, lambda path: Manifest(path, fields, sample_type, report), keep=True)


def _fields(path: Path, sample_type: SampleType) -> list[Field]:
    fields = json_record(SampleSchema, path).fields()
    types = {field.name: field.type for field in fields}
    if wrong := [name for name, kind in core_fields(sample_type).items() if types.get(name) != kind]:
        raise Damage(f"lacks fields that every sample has, or gives them another type: {listing(wrong)}")
    reserved = [
        *sample_type.members,
        *(field.name for field in (*names.manifest_fields(sample_type), *names.OUTCOME)),
    ]
    if taken := [name for name in reserved if name in types]:
        raise Damage(f"gives samples fields whose names the format keeps for itself: {listing(taken)}")
    return fields
