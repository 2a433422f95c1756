"""`spk_sim`: how alike the two parts' voices are. Each module here is a kind of speaker sensor."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, ClassVar

import numpy as np

from seamline.engine.runner import Engine
from seamline.fields import Field
from seamline.kinds import Kinds
from seamline.models.encoders import Encoder
from seamline.pipeline.checks import Recompute
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Settings
from seamline.stages.diarize.clustering import Likeness
from seamline.stages.measure.derived import cosine


class SpeakerSensor(Settings):
    meaning: ClassVar[str]  # of `spk_sim`
    likeness: ClassVar[Likeness]  # for `diarize`
    kind: str

    def encoder(self) -> Encoder | None:
        return None

    @abstractmethod
    def vectors(self, samples: Samples, engine: Engine, context: Context) -> Iterator[Sequence[np.ndarray]]:
        """For each sample, a vector for each of its parts."""

    def cosines(self, samples: Samples, engine: Engine, context: Context) -> Any:
        """Of the two vectors of each pair."""
        return [cosine(a, b) for a, b in self.vectors(samples, engine, context)]

    def describe(self, record: Record) -> None:
        """Add its pins, to the recipe's `speaker` too, and its text for the card."""


SPEAKERS = Kinds[SpeakerSensor](__name__)


def _field(meaning: str) -> Field:
    return Field("spk_sim", "number", meaning, None, -1, 1, role="sensor")


class CompareSpeakers(Stage[SpeakerSensor]):
    key, section, default = "speaker", Annotated[SpeakerSensor, SPEAKERS.section("spectral")], {}
    purpose = (
        "How to measure `spk_sim`, the speaker similarity of parts A and B. The default kind, `spectral`, "
        "compares spectra; the other kinds use a speaker model."
    )
    verified = Recompute()

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [_field(SPEAKERS["spectral"].meaning)]

    def run(self, samples: Samples, engine: Engine) -> Output:
        sensor = self.settings
        cosines = sensor.cosines(samples, engine, self.context)
        out = self.output({_field(sensor.meaning): cosines}, {"kind": sensor.kind})
        sensor.describe(out)
        return out
