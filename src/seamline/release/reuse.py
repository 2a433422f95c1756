"""Tell when a build changes nothing, so that it makes no new version."""

from collections.abc import Iterable
from pathlib import Path

from seamline.engine.store import Store, ref_sha256
from seamline.io.canonical import fingerprint, sha256
from seamline.pipeline.samples import Samples
from seamline.release import names, staging
from seamline.release.parsing.documents import yaml_document

_LINEAGE = {f"{names.INPUTS}/{name}" for name in names.INHERITED}


def is_still_current(store: Store, samples: Samples, keys: Iterable[str], output: Path) -> bool:
    """Whether the output folder is the previous version, intact, and a new one would differ in nothing."""
    previous, record = samples.context.previous, samples.record
    if not (previous and previous.release and previous.release.inventory.tree.root == output):
        return False
    listed, recipe = previous.release.inventory.listed, yaml_document(output / names.RECIPE)
    inputs = {f"{names.INPUTS}/{name}": sha256(data) for name, data in record.contents.inputs.items()}
    inputs |= {
        name: ref_sha256(ref)
        for name, ref in record.contents.files.items()
        if name.startswith(f"{names.INPUTS}/")
    }
    before = {name: hashed for name, hashed in listed.items() if name.startswith(f"{names.INPUTS}/")}
    return (
        all(inputs.get(name) == before.get(name) for name in (inputs.keys() | before.keys()) - _LINEAGE)
        and fingerprint(recipe | {"previous": None})
        == fingerprint(record.provenance.recipe | {"previous": None})
        and set(keys) == previous.shards.keys()
        and set(names.hashed_files(output)) == listed.keys()
        and staging.is_intact(store, output, previous.digest)
    )
