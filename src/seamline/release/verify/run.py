"""The order of the checks, and the report of what they showed."""

import os
import re
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

import pyarrow as pa

from seamline.errors import CheckFailed, InputError
from seamline.io import progress
from seamline.pipeline.findings import disagreements
from seamline.release import names, sshsig
from seamline.release.files import locate
from seamline.release.format import Provenance, Recipe
from seamline.release.parsing.documents import record, small_file, yaml_document
from seamline.release.parsing.table import LazyTable
from seamline.release.reader import Release
from seamline.release.verify.candidates import read_candidates
from seamline.release.verify.card import card_problems
from seamline.release.verify.embeddings import check_embeddings
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.labels import check_labels
from seamline.release.verify.manifest import Manifest
from seamline.release.verify.opening import open_manifest, open_provenance
from seamline.release.verify.shards import Listener, Shards
from seamline.release.verify.sources import (
    Pins,
    SourceTrees,
    opened_sources,
    read_pins,
    source_problems,
    unpinned,
)
from seamline.sample_types import TRANSITIONS
from seamline.services.source_copies import GivenSources

PathLike = str | os.PathLike[str]

# As people paste it: alone, with Docker's prefix, or as `sha256sum SHA256SUMS` prints it.
_DIGEST = re.compile(r"(?:sha256:)?([0-9a-f]{64})(?:\s+\S*sha256sums)?")
_REPLAYED = {"quality", "normalize"}  # with these, `--sources` makes each part again even without `--deep`


@dataclass(frozen=True)
class Verification:
    """What `verify` showed of a release that passed.

    `self_consistent_only` is true where no digest and no signature tied it to anything outside itself.
    `commit` is the Hub commit that was read, and `shown` says in words what was checked.
    `not_repeated` names the stages that `deep` could not run again, and why.
    """

    digest: str
    samples: int
    files: int
    commit: str | None
    signer: str | None
    self_consistent_only: bool
    shown: list[str]
    not_repeated: list[str] = field(default_factory=list)


class DeepCheck(Protocol):
    """What `--deep` adds. It needs the builders, so it comes from `audit.verify`, as `SourceCheck` does."""

    not_repeated: list[str]

    def listening(self) -> AbstractContextManager[Listener]: ...
    def shown(self) -> list[str]: ...


class SourceCheck(Protocol):
    not_repeated: list[str]

    def problems(self, trees: SourceTrees, pins: Pins) -> Iterable[str]: ...
    def shown(self) -> list[str]: ...


Deep = Callable[[Inventory, Provenance, Manifest, Recipe, LazyTable, pa.Table | None], DeepCheck]
Replay = Callable[[Provenance, Manifest, Release | None], SourceCheck]


def verify(
    release: PathLike,
    *,
    digest: str | None = None,
    signers: PathLike | None = None,
    sources: GivenSources | None = None,
    depth: Deep | None = None,
    replayer: Replay | None = None,
) -> Verification:
    """Raises `CheckFailed` with every problem."""
    trusted = None if digest is None else _parse_digest(digest)
    allowed = None if signers is None else sshsig.read_signers(Path(signers))
    with (
        nullcontext() if sources is None else opened_sources(sources) as source_tree,
        closing(Inventory(locate(release), str(release))) as inventory,
    ):
        return _verify(inventory, trusted, allowed, source_tree, depth, replayer)


def _verify(
    inventory: Inventory,
    trusted: str | None,
    allowed: str | None,
    sources: Callable[[Pins, Provenance], SourceTrees] | None,
    depth: Deep | None,
    replayer: Replay | None,
) -> Verification:
    release = inventory.title
    if trusted and inventory.digest not in (None, trusted):
        inventory.report(names.SUMS, f"the release's digest is {inventory.digest}, not the given {trusted}")
    signer = _signer(inventory, allowed) if allowed else None
    deep = replay = None
    with progress.bar("Checking files", len(inventory.listed)) as inventory.advance:
        provenance = open_provenance(inventory)
        pins = read_pins(inventory, provenance) if provenance else None
        if sources is not None and pins is not None and not pins and not inventory.problems:
            raise InputError(f"{release} was made from no source files, so leave out --sources.")
        manifest = open_manifest(inventory, provenance.sample_type) if provenance else None
        if provenance and manifest:
            if pins is not None:
                inventory.report(names.MANIFEST, *unpinned(pins, manifest, provenance))
            pins = None if sources is None else pins  # 100 bytes a file
            deep = _check_samples(inventory, provenance, manifest, depth)
        inventory.finish()
    if sources is not None and provenance and pins:
        inventory.problems += source_problems(trees := sources(pins, provenance), pins, manifest, provenance)
        if (
            replayer
            and manifest
            and not inventory.problems
            and (depth or provenance.steps.keys() & _REPLAYED)
        ):
            folder = inventory.tree.root
            replay = replayer(provenance, manifest, Release(folder) if folder else None)
            inventory.problems += replay.problems(trees, pins)

    if inventory.problems or not (provenance and manifest and inventory.digest):
        problems = list(dict.fromkeys(inventory.problems))
        unchecked = "" if manifest else " Its samples could not be checked."
        count = "1 problem" if len(problems) == 1 else f"{len(problems)} problems"
        raise CheckFailed(f"{release} failed verification, with {count}.{unchecked}", problems)

    shown = _consistency(provenance, len(inventory.listed)) + (deep.shown() if deep else [])
    if sources is not None and pins:
        shown.append(f"All {len(pins)} source files have the hashes that the release records.")
    shown += replay.shown() if replay else []
    left_out = (deep.not_repeated if deep else []) + (replay.not_repeated if replay else [])
    if trusted:
        shown.append("The digest is the one that was given.")
    if signer:
        shown.append(f"It is signed by {signer.identity}, with the key {signer.fingerprint}.")
    return Verification(
        inventory.digest,
        len(manifest),
        len(inventory.listed),
        inventory.tree.commit,
        signer.identity if signer else None,
        not (trusted or signer),
        shown,
        list(dict.fromkeys(left_out)),
    )


def _parse_digest(text: str) -> str:
    if not (match := _DIGEST.fullmatch(text.strip().lower())):
        raise InputError(f"--digest takes all 64 hex digits of the SHA-256 of {names.SUMS}, not {text!r}.")
    return match[1]


def _signer(inventory: Inventory, allowed: str) -> sshsig.Signer | None:
    if not inventory.has(names.SIGNATURE):
        inventory.report(names.SIGNATURE, "is missing: the release is not signed")
    elif (
        signature := inventory.read(names.SIGNATURE, small_file)
    ) is not None and inventory.sums is not None:
        try:
            return sshsig.signer_of(inventory.sums, signature, allowed)
        except CheckFailed as error:
            inventory.report(names.SIGNATURE, error.message)
    return None


def check_written(folder: Path) -> None:
    """Hold a build to all that `verify` checks outside the shards, which were hashed as they were written."""
    inventory = Inventory(locate(folder), str(folder))
    provenance = open_provenance(inventory)
    if provenance and (manifest := open_manifest(inventory, provenance.sample_type)):
        if (pins := read_pins(inventory, provenance)) is not None:
            inventory.report(names.MANIFEST, *unpinned(pins, manifest, provenance))
        del pins
        _check_samples(inventory, provenance, manifest, None, shards=False)
    if inventory.problems:
        raise CheckFailed(
            "The release would fail `seamline verify`, so it was not written:",
            dict.fromkeys(inventory.problems),
        )


def _check_samples(
    inventory: Inventory,
    provenance: Provenance,
    manifest: Manifest,
    depth: Deep | None,
    shards: bool = True,
) -> DeepCheck | None:
    inventory.report(names.MANIFEST, *manifest.against(provenance))
    recipe = _recipe(inventory, provenance)
    card = inventory.read(names.CARD, lambda path: card_problems(path, inventory, manifest, provenance))
    inventory.report(names.CARD, *card or [])
    labels = check_labels(inventory, manifest, provenance, recipe)
    report = partial(inventory.report, names.CANDIDATES)
    found = inventory.read(
        names.CANDIDATES, lambda path: read_candidates(path, manifest, provenance, report), keep=bool(depth)
    )

    deep = (
        depth(inventory, provenance, manifest, recipe, found, labels) if depth and recipe and found else None
    )

    vectors = None
    if embedding := provenance.embedding:
        report = partial(inventory.report, embedding.file)
        vectors = inventory.read(
            embedding.file, lambda path: check_embeddings(path, embedding.shape, manifest, report)
        )
    with deep.listening() if deep else nullcontext() as listener:
        checker = Shards(inventory, provenance, manifest, vectors, listener)
        for shard in provenance.shards if shards else ():
            checker.check(shard)

    for name in sorted(inventory.listed.keys() - provenance.sample_files):
        if name.startswith(("data/", "parquet/")) or name.endswith("_embeddings.npz"):
            inventory.report(name, f"is an extra file of samples: {names.PROVENANCE} does not account for it")
    return deep


def _recipe(inventory: Inventory, provenance: Provenance) -> Recipe | None:
    def read(path: Path) -> Recipe:
        written = yaml_document(path)
        return record(Recipe, written | {"written": written} if isinstance(written, dict) else written)

    if recipe := inventory.read(names.RECIPE, read):
        facts = provenance.model_dump(include={"name", "license", "builder"})
        inventory.report(names.RECIPE, *disagreements(dict(recipe), facts, f"in {names.PROVENANCE}"))
        if provenance.sample_type == TRANSITIONS and not recipe.join:
            inventory.report(names.RECIPE, "has no `join` section, so no join can be replayed")
    return recipe


def _consistency(provenance: Provenance, files: int) -> list[str]:
    copies = ["tars"] * (provenance.audio != "parquet") + ["Parquet files"]
    copies += ["embeddings"] * bool(provenance.embedding)
    return [
        f"All {files} files have the hashes in {names.SUMS}; none is missing or extra.",
        f"The {', '.join(copies)}, labels, candidates and card agree with the manifest and the schema.",
    ]
