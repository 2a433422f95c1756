"""Make each part again from its source file: cut, resample, trim and scale it as its row says."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa

from seamline.audio import decode, normalize, pcm
from seamline.audio.spans import cut_out
from seamline.audit.deep.rerun import changed_steps
from seamline.engine.audio import AudioStep
from seamline.errors import BadAudio
from seamline.fields import Row
from seamline.io import progress
from seamline.io.markup import plural
from seamline.pipeline.findings import disagreements
from seamline.release.format import Provenance
from seamline.release.parsing.table import as_rows
from seamline.release.reader import Release
from seamline.release.verify.manifest import Manifest
from seamline.release.verify.sources import Pins, SourceTrees
from seamline.sources.parts import ON_CLOCK_SINCE, StoreParts
from seamline.stages.clean.quality import EstimateConditions, MeasureQuality

_CUT = ("start", "end", "file_rate", "file_gain")
_NORMALIZED = ("trimmed_start", "trimmed_end", "normalize_db")
_MAX_GAIN_DB = 200
_QUALITY = (MeasureQuality(), EstimateConditions())


@dataclass
class Replay:
    """Rebuilds the parts of a release that passed every other check. `release` is None on the Hub."""

    provenance: Provenance
    manifest: Manifest
    release: Release | None
    replayed: int = 0
    not_repeated: list[str] = field(default_factory=list)

    def problems(self, trees: SourceTrees, pins: Pins) -> Iterator[str]:
        uses, pinned = defaultdict(list), {name for name, _ in pins.items()}
        for side in self.provenance.sample_type.parts:
            for uid, name in zip(self.manifest.uids, self.manifest.column(f"file{side}"), strict=True):
                uses[name].append((uid, side))
        if inside := sum(len(parts) for name, parts in uses.items() if name not in pinned):
            self.not_repeated.append(f"sources: {plural(inside, 'part', 'have')} no separate audio file")
        used = {step.name: step.version for step in _QUALITY if step.name in self.provenance.steps}
        if changed := changed_steps(self.provenance, used):
            self.not_repeated.append(f"sources: some `quality` measures, since {changed}")
        files = sorted(uses.keys() & pinned)
        with progress.bar("Replaying sources", len(files)) as advance:
            for name in files:
                try:
                    yield from self._file(trees.path(name), uses[name])
                except BadAudio as error:
                    yield f"source {name}: {error.message}"
                advance(1)

    def shown(self) -> list[str]:
        also = ", and their `quality` measures recompute" if self._remeasured else ""
        return [f"{plural(self.replayed, 'part', 'replay')} from the source files{also}."] * bool(
            self.replayed
        )

    @cached_property
    def _table(self) -> pa.Table:
        """Held whole, since the files' order is not the manifest's."""
        hashes = [f"{member}_pcm_sha256" for member in self.provenance.sample_type.parts.values()]
        numbers = [field.name for field in self.manifest.fields if field.type != "string"]
        return self.manifest.table.select([*hashes, *numbers])

    def _row(self, uid: str) -> Row:
        return as_rows(self._table.slice(self.manifest.index[uid], 1))[0]

    @cached_property
    def _remeasured(self) -> list[AudioStep]:
        """The steps of `quality` that made the release, and have not changed since."""
        made = {name: pin.version for name, pin in self.provenance.steps.items()}
        return [step for step in _QUALITY if made.get(step.name) == step.version]

    def _edit(self, uid: str, side: str) -> Row:
        row, ours = self._row(uid), "normalize" in self.provenance.steps
        return {name: row.get(name + side) or 0 for name in _CUT} | {
            name: (row.get(name) or 0) if ours else 0 for name in _NORMALIZED
        }

    def _file(self, path: Path, uses: list[tuple[str, str]]) -> Iterator[str]:
        recordings = defaultdict(list)
        for uid, side in uses:
            recordings[self._recording(uid, side)].append((uid, side))
        for (channel, track, on_clock), parts in recordings.items():
            yield from self._cuts(decode.blocks(path, channel, track, on_clock), parts)

    def _recording(self, uid: str, side: str) -> tuple[int | None, int | None, bool]:
        """A part's channel and track, and whether it was cut on the container's clock."""
        pin = self.provenance.steps.get(StoreParts.name)
        if pin and pin.version < ON_CLOCK_SINCE:
            return self.provenance.channel, 0, False
        row = self._row(uid)
        channel = row.get(f"file_channel{side}")
        return self.provenance.channel if channel is None else channel, row.get(f"file_track{side}"), True

    def _cuts(self, blocks: Iterator[decode.Block], uses: list[tuple[str, str]]) -> Iterator[str]:
        edits = [self._edit(uid, side) for uid, side in uses]
        spans = [(edit["start"] - edit["trimmed_start"], edit["end"] + edit["trimmed_end"]) for edit in edits]
        for index, piece in cut_out(blocks, spans):
            (uid, side), edit = uses[index], edits[index]
            if isinstance(piece, BadAudio):
                yield f"{uid}: cannot be cut from its source ({piece.message})"
            elif (
                piece[1] != edit["file_rate"]
                or spans[index][0] < 0
                or abs(edit["normalize_db"]) > _MAX_GAIN_DB
            ):
                yield f"{uid}: its file_rate{side}, its cut or its gain does not fit its source"
            else:
                yield from (f"{uid}: {problem}" for problem in self._part(uid, side, edit, piece[0]))

    def _part(self, uid: str, side: str, edit: Row, samples: np.ndarray) -> Iterator[str]:
        row, rate, member = (
            self._row(uid),
            self.provenance.sample_rate,
            self.provenance.sample_type.parts[side],
        )
        # As in the build, a float file is scaled before the resampler, and its overshoot after.
        gain = np.float32(edit["file_gain"])
        first, second = (gain, 1) if pcm.peak(samples) > 1 else (1, gain)
        stored = pcm.to_float(pcm.to_int16(pcm.resample(samples * first, edit["file_rate"], rate) * second))
        for step in self._remeasured if len(stored) else ():
            measured = {name + side: value for name, value in step.measure(stored, rate).items()}
            yield from disagreements(row, measured, "when measured on the source", 1e-3)
        kept = normalize.trimmed(stored, rate, edit["file_rate"], edit["trimmed_start"], edit["trimmed_end"])
        made = normalize.scaled(kept, edit["normalize_db"])
        if pcm.pcm_sha256(made) != row[f"{member}_pcm_sha256"]:
            if not self.release:
                self.not_repeated.append("sources: some parts replay to another hash; download the release")
                return
            # Another decoder or resampler may round another way, and the gain enlarges that.
            theirs, slack = (
                pcm.to_int16(self.release.audio(uid, member)[0]),
                1 + 10 ** (edit["normalize_db"] / 20),
            )
            if len(theirs) != len(made) or np.abs(theirs.astype(np.int32) - made).max() > slack:
                yield f"its {member} is not what its source, cut and gain give"
                return
        self.replayed += 1
