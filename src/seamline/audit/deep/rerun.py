"""Run a stage again on what a release stores, and compare."""

import math
import shutil
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.audio import Stored
from seamline.engine.runner import Engine
from seamline.errors import CheckFailed, InputError, ServiceError
from seamline.fields import SHA256_PATTERN, Field, Row
from seamline.pipeline.checks import CannotCheck, DeepEvidence, Recompute
from seamline.pipeline.findings import listing, same, show
from seamline.pipeline.record import ProvenanceEntries, Record
from seamline.pipeline.runner import declared_names
from seamline.pipeline.samples import EMBEDDINGS, REJECTION, SELECTED, Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.release.format import Provenance
from seamline.release.verify.manifest import Manifest

# Other processors, and above all other GPUs, round a network's sums otherwise.
MODEL_TOLERANCE = 0.02
_BATCH_SAMPLES, _BATCH_BYTES = 2_000, 256 << 20


def changed_steps(provenance: Provenance, versions: dict[str, int]) -> str | None:
    """Why these steps cannot be repeated, if so. A step that the release omits had version 1."""
    made = {name: provenance.steps[name].version if name in provenance.steps else 1 for name in versions}
    changed = [name for name in versions if made[name] != versions[name]]
    said = [
        f"version {made[name]} of the step {name} made it, and this is {versions[name]}" for name in changed
    ]
    return listing(said) or None


@dataclass
class Rerun:
    stage: Stage[Any]
    how: Recompute
    uses_model: bool
    problems: list[str] = field(default_factory=list)
    compared: dict[str, None] = field(default_factory=dict)  # the columns
    obstacle: str | None = None  # why it could not be repeated after all


@dataclass
class Runner:
    """Runs stages with a temporary store, so that nothing comes from the user's cache."""

    engine: Engine
    evidence: DeepEvidence
    provenance: Provenance
    manifest: Manifest

    def samples(self, uids: Sequence[str]) -> Samples:
        positions = [self.manifest.index[uid] for uid in uids]
        return self._of(self.manifest.table.take(positions, [field.name for field in self.manifest.fields]))

    def all_samples(self, reads: Iterable[str] | None = None) -> Samples:
        """All samples in uid order. The hash columns are large, so they are read only if named."""
        order, wanted = pc.sort_indices(self.manifest.keys), set(reads or ())
        fields = [
            field for field in self.manifest.fields if field.pattern != SHA256_PATTERN or field.name in wanted
        ]
        return self._of(
            pa.table({field.name: self.manifest.table[field.name].take(order) for field in fields})
        )

    def _of(self, table: pa.Table) -> Samples:
        theirs, present = set(self.provenance.passed_through), set(table.column_names)
        fields = [
            replace(field, role="source") if field.name in theirs else field
            for field in self.manifest.fields
            if field.name in present
        ]
        record = Record(provenance=ProvenanceEntries(sample_rate=self.provenance.sample_rate))
        samples = Samples(self.evidence.context, record, table, {field.name: field for field in fields})
        return samples.plus({REJECTION: [None] * len(table), SELECTED: [True] * len(table)})

    def run(self, rerun: Rerun, stored: Samples) -> None:
        stored = rerun.how.only(stored) if rerun.how.only else stored
        if rerun.obstacle or not len(stored):
            return
        stage, found = rerun.stage, []
        self.engine.steps.clear()
        try:
            filled = {name + side for name in stage.fills for side in ("", *stage.sample_type.parts)}
            own = {field.name for field in stage.writes()} - filled
            fields = {name: field for name, field in stored.fields.items() if name not in own}
            given = replace(
                stored, table=stored.table.drop_columns(list(own & stored.fields.keys())), fields=fields
            )
            out = stage.run(rerun.how.given(given, self.evidence) if rerun.how.given else given, self.engine)
            found = list(self._differences(rerun, stored, out))
        except (ServiceError, OSError):
            raise
        except CannotCheck as reason:
            rerun.obstacle = str(reason)
        except CheckFailed as failure:
            found = [
                f"{stage.title} fails when it runs again: {problem}"
                for problem in failure.problems or [str(failure)]
            ]
        except Exception as error:  # a stage trusts its samples, so forged ones make it fail in any way
            if rerun.uses_model and isinstance(error, InputError):
                rerun.obstacle = error.message
            else:
                found = [f"{stage.title} cannot be computed from these values ({error!r:.200})"]
        ran = self.engine.steps
        rerun.obstacle = rerun.obstacle or changed_steps(self.provenance, {n: ran[n]["version"] for n in ran})
        if not rerun.obstacle:
            rerun.problems += [problem + self._other_libraries() for problem in found]

    def _other_libraries(self) -> str:
        now = {
            name: version
            for step in self.engine.steps.values()
            for name, version in step["libraries"].items()
        }
        made = self.provenance.libraries
        other = [
            f"{name} {version}, not {made[name]}"
            for name, version in now.items()
            if made.get(name, version) != version
        ]
        return f" (with {'; '.join(other)})" if other else ""

    def _differences(self, rerun: Rerun, stored: Samples, out: Output) -> Iterator[str]:
        uids, title = stored["uid"], rerun.stage.title
        tolerance = max(rerun.how.tolerance, MODEL_TOLERANCE * rerun.uses_model)
        for role, pin in out.provenance.models.items():
            if pin != self.provenance.models.get(role):
                raise CannotCheck(f"the model found for {role} is not the one that provenance.json pins")
        for place, reason in out.rejections.items():
            yield f"{uids[place]}: {title} rejects it when it runs again ({reason})"
        phrases: dict[str, list[str]] = {}
        # A source's column may be older than the measure that has since taken its name.
        older = (
            declared_names([type(rerun.stage)], stored.sample_type).keys() & self.provenance.passed_through
        )
        for column, values in out.columns.items():
            again = values.to_pylist() if isinstance(values, pa.Array | pa.ChunkedArray) else list(values)
            if column == EMBEDDINGS and self.provenance.embedding:
                rerun.compared[self.provenance.embedding.name] = None
                yield from self._other_vectors(uids, again)
            elif isinstance(column, Field) and column.name in stored.fields and column.name not in older:
                rerun.compared[column.name] = None
                for uid, was, now in zip(uids, stored[column.name], again, strict=True):
                    now = now.item() if isinstance(now, np.generic) else now
                    slack = tolerance * (1 + abs(now)) if isinstance(now, float) and math.isfinite(now) else 0
                    if not same(was, now, slack):
                        phrases.setdefault(uid, []).append(f"{column.name} is {show(was)}, but {show(now)}")
        for uid, differences in phrases.items():
            yield f"{uid}: {'; '.join(differences)} when recomputed"

    def _other_vectors(self, uids: Sequence[str], refs: Sequence[str]) -> Iterator[str]:
        stored = self.evidence.vectors(uids)
        for uid, ref in zip(uids, refs, strict=True):
            if uid in stored:
                distance = np.linalg.norm(stored[uid] - self.engine.store.get_array(ref), axis=1).max()
                if not distance <= MODEL_TOLERANCE:
                    yield f"{uid}: its embeddings lie {distance:.3f} from those that the model gives"


class Batches:
    """Takes each sample's audio as the shards are read, and keeps only a batch of it on the disk."""

    def __init__(self, runner: Runner, reruns: Sequence[Rerun], drawn: set[str]) -> None:
        self._runner, self._reruns, self._drawn = runner, reruns, drawn
        self._audio: dict[str, dict[str, Stored]] = {}
        self._bytes = 0

    def add(self, row: Row, flacs: dict[str, bytes], frames: dict[str, int]) -> None:
        if all(rerun.uses_model and row["uid"] not in self._drawn for rerun in self._reruns):
            return
        self._audio[row["uid"]] = {
            name: Stored(
                self._runner.engine.store.put(data), len(data), frames[name], row[f"{name}_pcm_sha256"]
            )
            for name, data in flacs.items()
        }
        self._bytes += sum(map(len, flacs.values()))
        if len(self._audio) >= _BATCH_SAMPLES or self._bytes >= _BATCH_BYTES:
            self.flush()

    def flush(self) -> None:
        runner, audio = self._runner, self._audio
        for rerun in self._reruns:
            if uids := sorted(audio.keys() & self._drawn if rerun.uses_model else audio):
                members = runner.provenance.sample_type.members
                columns = {Working(name): [audio[uid][name] for uid in uids] for name in members}
                runner.run(rerun, runner.samples(uids).plus(dict(columns.items())))
        self._audio, self._bytes = {}, 0
        for folder in (runner.engine.store.blobs, runner.engine.store.steps):
            shutil.rmtree(folder, ignore_errors=True)
