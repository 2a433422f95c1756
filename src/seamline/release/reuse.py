"""What the writer takes over from the previous version."""

import shutil
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow.parquet as pq

from seamline.engine.store import Store, ref_sha256
from seamline.io.canonical import file_sha256, fingerprint, sha256
from seamline.pipeline.samples import Samples
from seamline.release import names, staging
from seamline.release.parsing.documents import yaml_document

if TYPE_CHECKING:
    from seamline.versions.previous import Previous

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
    before = {name: each for name, each in listed.items() if name.startswith(f"{names.INPUTS}/")}
    return (
        all(inputs.get(name) == before.get(name) for name in (inputs.keys() | before.keys()) - _LINEAGE)
        and fingerprint(recipe | {"previous": None})
        == fingerprint(record.provenance.recipe | {"previous": None})
        and set(keys) == previous.shards.keys()
        and set(names.hashed_files(output)) == listed.keys()
        and staging.is_intact(store, output, previous.digest)
    )


def restore_bytes(
    previous: "Previous", key: str, folder: Path, hashes: Mapping[str, str], embedding: str | None
) -> dict[str, str]:
    """Other library versions write the same samples as other bytes. Then the earlier files are taken instead.

    Returns the hashes of the files that were replaced.
    """
    wanted = previous.shards.get(key, {})
    if not (previous.release and wanted.keys() <= hashes.keys()) or wanted.items() <= hashes.items():
        return {}
    files = previous.release.inventory.tree
    paths = {name: files.path(name) for name in wanted if name in files and hashes[name] != wanted[name]}
    if {name: file_sha256(path) for name, path in paths.items()} != dict(wanted.items() - hashes.items()):
        return {}
    for name, path in paths.items():
        # Vectors are no part of a sample's row, and must agree with the .npz.
        if embedding and name.startswith("parquet/"):
            old, new = (pq.read_table(each, columns=[embedding]) for each in (path, folder / name))
            if not old.equals(new):
                return {}
    for name, path in paths.items():
        (folder / name).unlink()  # it may be a link into the release that is being replaced
        shutil.copyfile(path, folder / name)
    return wanted
