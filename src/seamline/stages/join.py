"""Join each selected pair from its stored parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any

import numpy as np
import pydantic

from seamline.audio import pcm
from seamline.audio.join import join
from seamline.engine.audio import PairStep, Stored, packing_outlines, store_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.fields import Field, Row
from seamline.pipeline.checks import AudioCheck, Evidence
from seamline.pipeline.context import LOUDEST
from seamline.pipeline.findings import TOLERANCE, disagreements
from seamline.pipeline.rowwise import map_results
from seamline.pipeline.samples import Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.release import format
from seamline.sample_types import SampleType
from seamline.settings import Settings

FIELDS = [
    Field("durA", "number", "Length of part A.", "s", 0),
    Field("durB", "number", "Length of part B.", "s", 0),
    Field("durCat", "number", "Length of the joined audio: both parts, less one crossfade.", "s", 0),
    Field("seam_sample", "integer", "The middle of the crossfade in the joined audio.", "samples", 0),
    Field("seam_s", "number", "The time of the middle of the crossfade in the joined audio.", "s", 0),
    Field("gain_db", "number", "The gain that matched B's level to A's.", "dB"),
    Field(
        "peak_gain",
        "number",
        "The gain that kept the joined audio within the peak limit; otherwise 1.",
        None,
        0,
        1,
    ),
]
_TAKE = Working("concat")


class JoinSettings(Settings):
    crossfade_ms: Annotated[float, pydantic.Field(ge=0, le=10_000)] = 25.0
    """The length of the equal-power crossfade, in milliseconds."""
    loudest: Annotated[float, pydantic.Field(gt=0, le=1)] = LOUDEST
    """The fraction of a part's frames that is used to measure its level. At 0.6, the level is the RMS of the
    loudest 60 % of the frames."""
    max_gain_db: Annotated[float, pydantic.Field(ge=0, le=120)] = 12.0
    """The largest gain, up or down, that is applied to match part B's level to part A's."""
    peak: Annotated[float, pydantic.Field(ge=0.001, le=1)] = 0.95
    """The peak limit (full scale is 1). A join with a higher peak is scaled down."""


@dataclass(frozen=True)
class JoinParts(PairStep):
    name = "join"
    title = "Joining"
    options: dict[str, Any]

    def libraries(self) -> Sequence[str]:
        return ("numpy", "soundfile")

    def settings(self) -> Any:
        return self.options

    def combine(self, store: Store, a: np.ndarray, b: np.ndarray, rate: int) -> Result:
        take = join([a, b], rate, **self.options)
        return {
            **store_audio(store, pcm.to_int16(take.samples), rate),
            "seam_sample": take.seam_samples[0],
            "gain_db": take.gains_db[0],
            "peak_gain": take.peak_gain,
        }


def _rows(
    store: Store, rate: int, results: Iterator[Result], frames: Iterator[tuple[int, ...]]
) -> Iterator[Row]:
    for result, (a, b) in zip(packing_outlines(store, results), frames, strict=True):
        seconds = {"durA": a / rate, "durB": b / rate, "durCat": result["frames"] / rate}
        yield result | seconds | {"seam_s": result["seam_sample"] / rate, _TAKE.name: Stored.of(result)}


def _replay(release: Evidence, row: Row, audio: dict[str, np.ndarray]) -> Iterator[str]:
    if audio.keys() != release.sample_type.members.keys() or not release.recipe.get("join"):
        return  # that is reported already
    rate, settings = release.provenance["sample_rate"], format.Join.model_validate(release.recipe["join"])
    parts, stored = [pcm.to_float(audio["partA"]), pcm.to_float(audio["partB"])], audio["concat"]
    try:
        take = join(parts, rate, names=("partA", "partB"), **settings.model_dump())
    except BadAudio as error:
        yield f"its join cannot be replayed: {'; '.join(error.problems)}"
        return
    unlike = "its concat is not the join of its partA and partB"
    if len(take.samples) != len(stored):
        yield f"{unlike}: it has {len(stored):,} samples, and the replay {len(take.samples):,}"
    elif (steps := np.abs(pcm.to_int16(take.samples).astype(np.int32) - stored)).max() > 1:
        first = int(np.argmax(steps > 1))
        yield f"{unlike}: the replay differs by up to {steps.max()} 16-bit steps, from sample {first:,}"
    replayed = {
        "durA": len(parts[0]) / rate,
        "durB": len(parts[1]) / rate,
        "durCat": len(take.samples) / rate,
        "seam_sample": take.seam_samples[0],
        "seam_s": take.seam_samples[0] / rate,
        "level_db": take.levels_db[0],
        "gain_db": take.gains_db[0],
        "peak_gain": take.peak_gain,
    }
    if phrases := disagreements(row, replayed, "in the replay", TOLERANCE):
        yield "; ".join(phrases)


class Join(Stage[JoinSettings]):
    key, section, default, on = "join", JoinSettings, {}, "selected"
    purpose = "How parts A and B are matched in level and crossfaded."
    verified = AudioCheck(_replay, "Joining each pair of parts again gives the stored audio.", (JoinParts,))

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return FIELDS

    def early_steps(self) -> list[PairStep]:
        every_pair = not (self.context.max_samples or self.context.dry_run)
        return [JoinParts(self.settings.model_dump())] if every_pair else []

    def run(self, samples: Samples, engine: Engine) -> Output:
        options, pairs = self.settings.model_dump(), Repeatable(samples.each_refs)
        rows = partial(_rows, engine.store, samples.sample_rate)
        frames = (samples.detail(member, "frames") for member in ("partA", "partB"))
        columns = map_results(engine, JoinParts(options), pairs, rows, [*FIELDS, _TAKE], *frames)
        out = self.output(columns, options)
        out.card.method.append(_method(self.settings))
        return out


def _method(settings: JoinSettings) -> str:
    return (
        f"**Join.** B is matched to A's level, measured over the loudest {100 * settings.loudest:g} % "
        "of 20 ms "
        f"frames, by at most {settings.max_gain_db:g} dB. The two overlap in an equal-power crossfade of "
        f"{settings.crossfade_ms:g} ms, and a take that peaks above {settings.peak:g} is scaled down once. "
        "`partA` and `partB` are stored before matching, so each join can be replayed."
    )
