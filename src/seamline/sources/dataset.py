"""The `dataset` source: someone else's dataset, wherever it lies, pinned to its bytes."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import pydantic

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io import markup
from seamline.io.canonical import to_json_lines
from seamline.io.files import FileTree, is_release
from seamline.models.location import Revision
from seamline.release.names import INPUTS
from seamline.sample_types import CLIPS
from seamline.services.hub.remote import is_address, parse_address
from seamline.services.locations import RecipeLocation, below, name_of, needs_of, reach, shown
from seamline.settings import Need, OneOrSeveral, RecipePath
from seamline.sources.files import HASHES, guess_size, read_pins
from seamline.sources.foreign.columns import Role
from seamline.sources.foreign.files import open_dataset
from seamline.sources.foreign.labels import ImportedLabels
from seamline.sources.foreign.loose import Loose
from seamline.sources.foreign.reading import read
from seamline.sources.foreign.specs import Unpack, sample_specs
from seamline.sources.foreign.survey import Survey, kind_of, survey
from seamline.sources.layouts import LayoutName
from seamline.sources.source import SOURCES, Estimate, Source
from seamline.sources.specs import ListingBuilder, SourceListing
from seamline.versions.storage import EXCLUDED


@SOURCES.register("dataset")
class Dataset(Source):
    kind: Literal["dataset"] = "dataset"
    path: RecipeLocation
    """A dataset on the Hub as hf://datasets/owner/name, or shards in a folder, an archive or a URL."""
    revision: Revision | None = None
    config: str | None = None
    """The dataset's configuration, where it has several."""
    files: Annotated[tuple[str, ...], OneOrSeveral] = ()
    """Glob patterns of the files to read. By default, those that the dataset's card lists."""
    layout: LayoutName | None = None
    """The corpus layout, if the dataset has separate audio files rather than shards."""
    columns: dict[Role, str] = pydantic.Field(default_factory=dict)
    """Maps Seamline's column names to the dataset's, as in `{audio: wav}`."""
    labels: ImportedLabels | None = None
    """Import the dataset's `score` column as ratings, and record who gave them."""
    hashes: dict[str, str] | RecipePath | None = None
    """The expected SHA-256 of every file that is read. Give a mapping, as in `{data/train.parquet: HASH}`, or
    the path of a table with the columns `file` and `sha256`. A changed, missing or unlisted file stops the
    build."""

    @pydantic.model_validator(mode="after")
    def _one_revision(self) -> Self:
        if self.revision and not self._on_hub:
            raise ValueError("`revision` is for a path such as hf://datasets/owner/name")
        if self.revision and parse_address(str(self.path))[1] not in (None, self.revision):
            raise ValueError("`path` and `revision` name two revisions; keep one")
        return self

    @property
    def _on_hub(self) -> bool:
        return isinstance(self.path, str) and is_address(self.path)

    def needs(self) -> list[Need]:
        return needs_of(self.path)

    def estimate(self, out: ListingBuilder, store: Store) -> Estimate | None:
        if isinstance(location := out.context.audio_folder or self.path, Path):
            return None
        home = None if is_address(location) else reach(location, store)[0]
        if home and home.chosen and home[home.chosen].needs_download:
            return guess_size(out, shown(location), home[home.chosen].size)
        found = survey(self._open(out, store), self.config, self.files, self.layout, hashed=False)
        if not any(shard.file.needs_download for shard in found.shards):
            return None
        counted = sum(found.card.counts(found.config).values()) if found.whole else 0
        counted = len(found.loose.entries) if found.loose else counted
        size = guess_size(out, found.tree.location, sum(shard.file.size for shard in found.shards), counted)
        if (
            out.sample_type != CLIPS and "partA" in found.card.prose
        ):  # pairs, whose joins hold the audio again
            return Estimate(size.candidates // 3, size.seconds_each / 2)
        return replace(size, candidates=max(size.candidates, len(found.shards)))

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        found = survey(self._open(out, engine.store), self.config, self.files, self.layout)
        found = self._as_released(found, out.context.skip_bad)
        self._check_pins(found.tree, hashes := found.pins())
        if found.loose:  # a withdrawn file leaves no name in the release
            self._refuse_unread(found.loose)
            found = found.only(out.kept(found.shards))
            hashes = found.pins()
        contents = read(found, Unpack(), engine)
        specs, resolved = sample_specs(out, engine, found, contents, self.columns, self.labels)
        out.contents.inputs[HASHES] = to_json_lines({"file": name, "sha256": hashes[name]} for name in hashes)
        self._describe(out, found, resolved)
        return out.finish(specs)

    @property
    def _own_release(self) -> Path | None:
        """The release whose recipe this is."""
        home = self.hashes.parent.parent if isinstance(self.hashes, Path) else None
        return home if home and is_release(home) else None

    def _as_released(self, found: Survey, skip_bad: bool) -> Survey:
        """A release pins no file that was withdrawn from it. The file may still be there, or only its row."""
        if not (found.loose and self._own_release and (self._own_release / INPUTS / EXCLUDED).exists()):
            return found
        pinned = self.pins()
        found = replace(found, loose=found.loose if skip_bad else replace(found.loose, absent=[]))
        return found.only(dict(enumerate(shard for shard in found.shards if shard.name in pinned)))

    def _refuse_unread(self, loose: Loose) -> None:
        if loose.unread_transcripts and not self._own_release:
            raise InputError(
                "Some files seem to be transcripts, and were not read. The source kind `recordings` has "
                "more ways to read them. To build with no table or text, set `source.layout: folders`.",
                loose.unread_transcripts,
            )

    def pins(self) -> Mapping[str, str | None]:
        return read_pins(self.hashes) if isinstance(self.hashes, Path) else self.hashes or {}

    def _open(self, out: ListingBuilder, store: Store) -> FileTree:
        expected = next(iter(self.pins()), None)
        if (copy := out.context.audio_folder) is None:
            return open_dataset(self.path, store, self.revision, expected)
        if self._on_hub and not (self.revision and self.hashes):
            raise InputError("--sources can stand in for the Hub only where `revision` and `hashes` are set.")
        # The recipe names one shard, and --sources may be the folder that holds it.
        if not self._on_hub and kind_of(shard := name_of(self.path)):
            home = reach(copy, store)[0]
            copy = below(copy, shard) if not home.chosen and home.has(shard) else copy
        return open_dataset(copy, store, expected=expected)

    def _check_pins(self, tree: FileTree, now: dict[str, str]) -> None:
        if self.hashes is None:
            return
        pinned = self.pins()
        if tree.root and self._own_release and tree.root.resolve() == self._own_release.resolve():
            raise InputError("The source dataset is not in the release. Give its folder with --sources.")
        problems = [f"{name}: missing, or no longer read" for name in pinned if name not in now]
        problems += [
            f"{name}: changed (it is {digest}; pinned: {pinned[name]})"
            if name in pinned
            else f"{name}: not pinned"
            for name, digest in now.items()
            if (pinned.get(name) or "").lower() != digest
        ]
        if problems:
            raise InputError(
                f"{tree.location} differs from what the recipe pins. "
                "Restore it, or remove `source.hashes` to build a new release from it:",
                sorted(problems),
            )

    def _describe(self, out: ListingBuilder, found: Survey, resolved: dict[str, Any]) -> None:
        """Off the Hub, a dataset goes by no name, since the release must not depend on where it lies."""
        tree, declared = found.tree, found.card.license
        if self._on_hub:
            name = path = f"hf://datasets/{parse_address(str(self.path))[0]}"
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
