"""What `--deep` adds: each stage's own check, the audio, and the card's figures."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from heapq import nsmallest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.canonical import fingerprint
from seamline.pipeline.checks import Evidence
from seamline.pipeline.findings import listing
from seamline.release import names
from seamline.release.format import Provenance, Recipe
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import json_lines, small_file
from seamline.release.parsing.table import LazyTable
from seamline.release.vectors import Vectors
from seamline.release.verify import candidates
from seamline.release.verify.card_text import misstatements
from seamline.release.verify.contents import unaccounted
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import Manifest
from seamline.release.verify.replay import listen
from seamline.release.verify.rerun import Batches, Runner
from seamline.release.verify.shards import Listener
from seamline.release.verify.stages import Builders, StageChecks
from seamline.sample_types import TRANSITIONS
from seamline.versions import storage

_WORTH_WORKERS = 200  # samples


@dataclass(frozen=True)
class Depth:
    builders: Builders
    remeasure: int | None = None

    def __post_init__(self) -> None:
        if self.remeasure is not None and self.remeasure < 1:
            raise InputError(f"--remeasure takes a number of samples, from 1, not {self.remeasure}.")


def _rows(path: Path) -> list[Row]:
    """The rows share their keys, which would be a third of their size."""
    return [dict(zip(map(sys.intern, row), row.values(), strict=True)) for row in json_lines(path)]


class Deep:
    def __init__(
        self,
        depth: Depth,
        inventory: Inventory,
        provenance: Provenance,
        manifest: Manifest,
        recipe: Recipe,
        found: LazyTable,
        labels: pa.Table | None,
    ) -> None:
        self._inventory, self._provenance, self._manifest, self._recipe = (
            inventory,
            provenance,
            manifest,
            recipe,
        )
        self._found = found
        previous = storage.read_previous(inventory.read) if provenance.previous else None
        exclusions = storage.read_exclusions(inventory.read) if "exclude" in recipe.written else None
        self._evidence = Evidence(
            provenance.sample_type,
            provenance.as_json(),
            recipe.written,
            manifest.table,
            found,
            labels,
            lambda name: inventory.read(name, _rows) or [],
            previous,
            exclusions,
        )
        self.stages = StageChecks(depth.builders, provenance, self._evidence, bool(depth.remeasure))
        self._drawn = set(
            nsmallest(depth.remeasure or 0, manifest.uids, partial(fingerprint, inventory.digest))
        )
        self._frames = np.zeros(len(manifest), np.int64)  # 0 until a take is heard

    def can(self, check: str) -> bool:
        return check not in self.stages.outdated

    def check_tables(self) -> None:
        inventory, provenance, recipe, found = self._inventory, self._provenance, self._recipe, self._found
        inventory.problems += self.stages.problems
        inventory.report(names.MANIFEST, *candidates.split_leaks(self._manifest, provenance))
        inventory.report(names.RECIPE, *candidates.other_split(provenance, recipe))
        inventory.report(names.CANDIDATES, *candidates.recompute_differences(found, provenance))
        if self.can("split"):
            dealt = candidates.recompute_split(found, provenance, recipe, self._evidence.previous)
            inventory.report(names.CANDIDATES, *dealt)
        if self.can("selection"):
            inventory.report(
                names.CANDIDATES,
                *candidates.recompute_selection(found, provenance, recipe, self._evidence.previous),
            )
        for name in unaccounted(inventory.listed, provenance, recipe.written):
            inventory.report(name, f"is no file of the format, and {names.RECIPE} does not name it")

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        """Give each sample's audio to the listener. All that rests on the audio is checked on leaving."""
        provenance, reruns = self._provenance, self.stages.reruns
        join = self._recipe.join if self.can("join") else None
        workers = None if len(self._manifest) > _WORTH_WORKERS else 1
        with (
            tempfile.TemporaryDirectory(prefix="seamline-") as folder,
            Engine(Path(folder), workers) as engine,
        ):
            runner = Runner(engine, self._evidence, provenance, self._manifest, self._vectors)
            batches = Batches(runner, [each for each in reruns if each.how.audio], self._drawn)

            def listener(row: Row, flacs: dict[str, bytes]) -> Iterator[str]:
                frames = yield from listen(provenance, join, self.can("cuts"), row, flacs)
                if frames.keys() == provenance.sample_type.members.keys():
                    self._frames[self._manifest.index[row["uid"]]] = frames[provenance.sample_type.whole]
                    batches.add(row, flacs, frames)

            yield listener
            batches.flush()
            for rerun in reruns:
                if not rerun.how.audio:
                    runner.run(rerun, runner.all_samples(rerun.stage.reads()))
                self._inventory.report(names.MANIFEST, *rerun.problems)
                if rerun.obstacle:
                    self.stages.not_repeated.append(f"{rerun.stage.title}: {rerun.obstacle}")
            if self.can("card"):
                self._check_card(runner)

    def _vectors(self, uids: Sequence[str]) -> dict[str, np.ndarray]:
        embedding, manifest = self._provenance.embedding, self._manifest
        assert embedding

        def read(path: Path) -> dict[str, np.ndarray]:
            found = {}
            with closing(Vectors(path, embedding.shape, manifest.uids)) as file:
                for uid in uids:
                    with suppress(Damage):  # it is reported already
                        found[uid] = file.read(uid, manifest.index[uid])
            return found

        return self._inventory.read(embedding.file, read) or {}

    def _check_card(self, runner: Runner) -> None:
        def text(name: str | None) -> str:
            data = self._inventory.read(name, small_file) if name else None
            return (data or b"").decode(errors="replace").strip()

        frames = self._frames[pc.sort_indices(self._manifest.keys)] if self._frames.all() else None
        generated = text(names.CARD).replace(f"\n\n{text(self._recipe.card)}\n\n", "\n\n", 1)
        self._inventory.report(
            names.CARD, *misstatements(generated, runner.all_samples(), self._evidence, frames)
        )

    def shown(self) -> list[str]:
        joined = self._provenance.sample_type == TRANSITIONS
        replayed = ", and each join replays from its parts" if joined and self.can("join") else ""
        shown = [f"All audio decodes to its PCM hash{replayed}.", *self.stages.shown]
        if self.can("selection"):
            shown.append("The proxy and the selection recompute." if joined else "The selection recomputes.")
        if self._recipe.split and self.can("split"):
            shown.append("The groups are dealt to the same splits again.")
        if joined and self._provenance.embedding and self.can("derived"):
            shown.append("The derived features follow from the embeddings.")
        if self.can("card"):
            shown.append("The card's length, tables and account of its labels are true.")
        for model, opening in (
            (False, "Computed again"),
            (True, f"Measured again, on {len(self._drawn)} samples"),
        ):
            done = [each for each in self.stages.reruns if each.uses_model == model and not each.obstacle]
            if columns := dict.fromkeys(name for each in done for name in each.compared):
                shown.append(f"{opening}: {listing(columns)}.")
        if self._drawn and not any(each.uses_model for each in self.stages.reruns):
            shown.append("--remeasure found no model to run.")
        return shown
