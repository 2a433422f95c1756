"""The speaker sensor that needs no model."""

from collections.abc import Iterator, Sequence
from typing import Any, Literal, Self

import numpy as np
import pyarrow as pa
from pydantic import model_validator

from seamline.engine.runner import Engine
from seamline.engine.step import Result
from seamline.fields import Row
from seamline.models.device import Device
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples, Working
from seamline.stages.diarize.clustering import Likeness
from seamline.stages.measure.derived import cosine
from seamline.stages.measure.sensors import spectra, spectrum_of, tabulated
from seamline.stages.measure.speakers import SPEAKERS, SpeakerSensor

_COSINE = Working("cosine", "number")


def _cosines(results: Iterator[Result], pairs: Iterator[Any]) -> Iterator[Row]:
    vectors = map(spectrum_of, results)
    return ({_COSINE.name: cosine(next(vectors), next(vectors))} for _ in pairs)


@SPEAKERS.register("spectral")
class Spectral(SpeakerSensor):
    meaning = "Speaker similarity without a model: the cosine of the two parts' long-term spectra."
    likeness = Likeness(threshold=0.6, spread=0.15, related=0.25)
    kind: Literal["spectral"] = "spectral"
    model: str | None = None
    """Leave this unset, because `spectral` uses no model."""
    revision: str | None = None
    """Leave this unset, because `spectral` uses no model."""
    device: Device = "auto"
    """This has no effect, because `spectral` uses no model."""

    @model_validator(mode="after")
    def _no_model(self) -> Self:
        if self.model or self.revision:
            raise ValueError("the spectral sensor has no model; for a model, set `kind: ecapa` or `ge2e`")
        return self

    def vectors(self, samples: Samples, engine: Engine, context: Context) -> Iterator[Sequence[np.ndarray]]:
        return spectra(samples, engine, context.loudest)

    def cosines(self, samples: Samples, engine: Engine, context: Context) -> Any:
        pairs = pa.nulls(len(samples))
        return tabulated(samples, engine, context.loudest, _cosines, [_COSINE], pairs)[_COSINE]

    def describe(self, record: Record) -> None:
        record.card.caveats.append(
            "`spk_sim` compares long-term spectra, with no speaker model. It follows the room and the "
            "microphone as well as the voice."
        )
