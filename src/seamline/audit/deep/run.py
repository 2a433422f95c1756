"""What `--deep` adds: each stage's own check, the audio, and the card's figures."""

import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import partial
from heapq import nsmallest
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audit.deep.contents import unaccounted
from seamline.audit.deep.differences import recompute_differences
from seamline.audit.deep.rerun import Batches, Runner
from seamline.audit.deep.stages import StageChecks, section_of
from seamline.builders.recipe import BUILDERS
from seamline.engine.runner import Engine
from seamline.fields import Row
from seamline.io.canonical import fingerprint
from seamline.io.markup import plural
from seamline.pipeline.checks import DeepEvidence
from seamline.pipeline.context import LOUDEST, Context
from seamline.pipeline.findings import listing
from seamline.release import names
from seamline.release.format import Provenance, Recipe
from seamline.release.parsing import Damage
from seamline.release.parsing.arrays import decode_pcm
from seamline.release.parsing.documents import json_lines, small_file
from seamline.release.parsing.table import LazyTable
from seamline.release.vectors import Vectors
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import Manifest
from seamline.release.verify.shards import Listener
from seamline.versions import storage
from seamline.versions.corrections.edits import read_stored

_WORTH_WORKERS = 200  # samples


def _rows(path: Path) -> list[Row]:
    """Parse JSON Lines. The rows share their key strings, which saves a third of the memory."""
    return [dict(zip(map(sys.intern, row), row.values(), strict=True)) for row in json_lines(path)]


class Deep:
    def __init__(
        self,
        remeasure: int | None,
        inventory: Inventory,
        provenance: Provenance,
        manifest: Manifest,
        recipe: Recipe,
        candidates: LazyTable,
        labels: pa.Table | None,
    ) -> None:
        self._inventory, self._provenance, self._manifest = inventory, provenance, manifest
        builder, written = BUILDERS[provenance.builder], recipe.written
        context = Context(
            provenance.sample_type,
            recipe.seed,
            written.get("language"),
            recipe.join.loudest if recipe.join else LOUDEST,
            previous=storage.read_previous(inventory.read) if provenance.previous else None,
            exclusions=storage.read_exclusions(inventory.read) if "exclude" in written else None,
            corrections=read_stored(inventory.read) if "corrections" in written else None,
            step_versions={name: step.version for name, step in provenance.steps.items()},
            sections=partial(section_of, written, builder),
        )
        self._evidence = DeepEvidence(
            context,
            provenance.as_json(),
            written,
            manifest.table,
            candidates,
            labels,
            lines=lambda name: inventory.read(name, _rows) or [],
            text=lambda name: (inventory.read(name, small_file) or b"").decode(errors="replace").strip(),
            read=inventory.read,
            samples=lambda: self._runner.all_samples(),
            frames=lambda: self._frames[pc.sort_indices(manifest.keys)] if self._frames.all() else None,
            vectors=self._vectors,
        )
        self._stages = StageChecks(builder, provenance, self._evidence, bool(remeasure))
        self.not_repeated = self._stages.not_repeated
        self._drawn = set(nsmallest(remeasure or 0, manifest.uids, partial(fingerprint, inventory.digest)))
        self._frames = np.zeros(len(manifest), np.int64)  # 0 until a take is heard
        inventory.problems += recompute_differences(candidates, provenance)
        for name in unaccounted(inventory.listed, provenance, written):
            inventory.report(name, f"is no file of the format, and {names.RECIPE} does not name it")

    @contextmanager
    def listening(self) -> Iterator[Listener]:
        """Give each sample's audio to the listener. The other checks run on leaving."""
        provenance, stages = self._provenance, self._stages
        workers = None if len(self._manifest) > _WORTH_WORKERS else 1
        with (
            tempfile.TemporaryDirectory(prefix="seamline-") as folder,
            Engine(Path(folder), workers) as engine,
        ):
            runner = self._runner = Runner(engine, self._evidence, provenance, self._manifest)
            batches = Batches(runner, [rerun for rerun in stages.reruns if rerun.how.audio], self._drawn)

            def listener(row: Row, flacs: dict[str, bytes]) -> Iterator[str]:
                audio = {}
                for member, data in flacs.items():
                    try:
                        audio[member] = decode_pcm(data, provenance.sample_rate)
                    except Damage as damage:
                        yield f"its {member} {damage}"
                for check in stages.audio_checks:
                    yield from check(row, audio)
                if audio.keys() == provenance.sample_type.members.keys():
                    self._frames[self._manifest.index[row["uid"]]] = len(audio[provenance.sample_type.whole])
                    batches.add(row, flacs, {member: len(samples) for member, samples in audio.items()})

            yield listener
            batches.flush()
            for rerun in stages.reruns:
                if not rerun.how.audio:
                    runner.run(rerun, runner.all_samples(rerun.stage.reads()))
                self._inventory.report(names.MANIFEST, *rerun.problems)
                if rerun.obstacle:
                    self.not_repeated.append(f"{rerun.stage.title}: {rerun.obstacle}")
            stages.run_custom()
            self._inventory.problems += stages.problems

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

    def shown(self) -> list[str]:
        shown = list(self._stages.shown)
        for model, opening in (
            (False, "Computed again"),
            (True, f"Measured again, on {plural(len(self._drawn), 'sample')}"),
        ):
            done = [
                rerun for rerun in self._stages.reruns if rerun.uses_model == model and not rerun.obstacle
            ]
            if columns := dict.fromkeys(name for rerun in done for name in rerun.compared):
                shown.append(f"{opening}: {listing(columns)}.")
        if self._drawn and not any(rerun.uses_model for rerun in self._stages.reruns):
            shown.append("--remeasure found no model to run.")
        return shown
