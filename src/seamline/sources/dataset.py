"""The `dataset` source: someone else's dataset, on the Hub or in local shards, pinned to its bytes."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.io import markup
from seamline.io.canonical import to_json_lines
from seamline.io.files import FileTree
from seamline.io.tables.reader import read_table
from seamline.models.location import Revision
from seamline.sample_types import CLIPS
from seamline.services.hub.remote import is_address, parse_address
from seamline.settings import Need, OneOrSeveral, RecipePath, beside_recipe
from seamline.sources.files import HASHES
from seamline.sources.foreign.columns import Role
from seamline.sources.foreign.files import open_dataset
from seamline.sources.foreign.labels import ImportedLabels
from seamline.sources.foreign.proposals import Unpack, propose
from seamline.sources.foreign.reading import read
from seamline.sources.foreign.survey import Survey, kind_of, survey
from seamline.sources.layouts import LayoutName
from seamline.sources.source import SOURCES, Estimate, Source
from seamline.sources.specs import ListingBuilder, SourceListing

# For a dry run, which downloads no audio: 16 kHz speech as FLAC, in clips of a usual length.
_BYTES_PER_S, _USUAL_CLIP_S = 20_000, 10


def _location(value: str, info: pydantic.ValidationInfo) -> str:
    if not is_address(value):
        return str(beside_recipe(value, info))
    try:
        parse_address(value)
    except InputError as error:
        raise ValueError(error.message) from None
    return value.strip()


@SOURCES.register("dataset")
class Dataset(Source):
    kind: Literal["dataset"] = "dataset"
    path: Annotated[str, pydantic.AfterValidator(_location)]
    revision: Revision | None = None
    config: str | None = None
    files: Annotated[tuple[str, ...], OneOrSeveral] = ()
    layout: LayoutName | None = None
    columns: dict[Role, str] = pydantic.Field(default_factory=dict)
    labels: ImportedLabels | None = None
    hashes: dict[str, str] | RecipePath | None = None

    @pydantic.model_validator(mode="after")
    def _one_revision(self) -> Self:
        if self.revision and not is_address(self.path):
            raise ValueError("`revision` is for a path such as hf://datasets/owner/name")
        if self.revision and parse_address(self.path)[1] not in (None, self.revision):
            raise ValueError("`path` and `revision` name two revisions; keep one")
        return self

    def needs(self) -> list[Need]:
        return [Need("service", f"the Hub, for {self.path}")] if is_address(self.path) else []

    def estimate(self, out: ListingBuilder) -> Estimate | None:
        if not is_address(self.path):
            return None
        found = survey(open_dataset(self.path, self.revision, None), self.config, self.files, self.layout)
        seconds = sum(shard.file.size for shard in found.shards) / _BYTES_PER_S
        counted = sum(found.card.counts(found.config).values()) if found.whole else 0
        count = counted or max(len(found.shards), round(seconds / _USUAL_CLIP_S))
        out.summary.notes.append(
            f"The size of {found.tree.location} is a rough guess from its card and its bytes."
        )
        if out.sample_type == CLIPS:
            return Estimate(count, seconds / count)
        if "partA" in found.card.prose:  # pairs, whose joins hold the audio a second time
            return Estimate(count, seconds / count / 2)
        return Estimate(3 * count, seconds / count)  # three arms for each recording

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        found = survey(self._open(engine, out.context.audio_folder), self.config, self.files, self.layout)
        hashes = found.pins()
        self._check_pins(found.tree, hashes)
        contents = read(found, Unpack(), engine)
        specs, resolved = propose(out, engine, found, contents, self.columns, self.labels)
        out.contents.inputs[HASHES] = to_json_lines({"file": name, "sha256": hashes[name]} for name in hashes)
        self._describe(out, found, resolved)
        return out.finish(specs)

    def _open(self, engine: Engine, audio_folder: Path | None) -> FileTree:
        if audio_folder is None:
            return open_dataset(self.path, self.revision, engine.store)
        if is_address(self.path) and not (self.revision and self.hashes):
            raise InputError("--sources can stand in for the Hub only where `revision` and `hashes` are set.")
        one_shard = not is_address(self.path) and kind_of(self.path) and audio_folder.is_dir()
        return open_dataset(audio_folder / Path(self.path).name if one_shard else audio_folder)

    def _check_pins(self, tree: FileTree, now: dict[str, str]) -> None:
        if self.hashes is None:
            return
        pinned = self.hashes
        if isinstance(pinned, Path):
            table = read_table(pinned, required=("file", "sha256"), text=("file", "sha256"))
            pinned = {row["file"]: row["sha256"] or "" for row in table.rows}
            if tree.root and (tree.root / "inputs" / HASHES).resolve() == table.path.resolve():
                raise InputError("The source dataset is not in the release. Give its folder with --sources.")
        problems = [f"{name}: missing, or no longer read" for name in pinned if name not in now]
        problems += [
            f"{name}: changed (it is {digest}; pinned: {pinned[name]})"
            if name in pinned
            else f"{name}: not pinned"
            for name, digest in now.items()
            if pinned.get(name, "").lower() != digest
        ]
        if problems:
            raise InputError(
                f"{tree.location} differs from what the recipe pins. "
                "Restore it, or remove `source.hashes` to build a new release from it:",
                sorted(problems),
            )

    def _describe(self, out: ListingBuilder, found: Survey, resolved: dict[str, Any]) -> None:
        """A local dataset goes by no name, since the release must not depend on where it lies."""
        tree, declared = found.tree, found.card.license
        if is_address(self.path):
            name = path = f"hf://datasets/{parse_address(self.path)[0]}"
            revision = tree.commit if tree.repo else self.revision
            origin = f"{markup.code(name)} at commit {markup.code(revision)}"
        else:
            name, path, revision, origin = "dataset", tree.chosen or ".", None, "an existing dataset"
        pins = {"hashes": f"inputs/{HASHES}", "license": self.license, "credit": self.credit}
        choice = {
            "revision": revision,
            "config": self.config,
            "files": list(self.files),
            "layout": self.layout,
            **resolved,
        }
        choice = {key: value for key, value in choice.items() if value}
        out.provenance.recipe["source"] = {"kind": "dataset", "path": path, **choice, **pins}
        facts = {
            "revision": revision,
            "declared_license": declared,
            "synthetic": bool(found.synthetic_signs()),
        }
        out.provenance.sources.append({"name": name, "kind": "dataset", **pins, **facts})
        out.card.method.insert(
            0,
            f"**Source.** The audio comes from {origin}. `inputs/{HASHES}` has the hash of every file read.",
        )
        if facts["synthetic"]:
            out.card.caveats.append("The source dataset describes its audio as synthetic.")
        if found.card.fault:
            out.summary.notes.append(
                f"The source's {found.card.fault}, so its configs and licence were not read."
            )
        if declared not in ("unknown", self.license):
            out.summary.notes.append(
                f"The source's card declares {declared}, and the recipe says {self.license}."
            )
