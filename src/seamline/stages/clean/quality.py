"""`quality`: how noisy, clipped, loud, wide and reverberant each part is, and whether voices overlap."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Any

import numpy as np
import pydantic

from seamline.audio import quality
from seamline.engine.audio import AudioStep, load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step, library_version
from seamline.engine.store import Ref, Store
from seamline.errors import require
from seamline.fields import Field
from seamline.models import conditions
from seamline.models.mos import PREDICTORS
from seamline.pipeline.checks import Recompute
from seamline.pipeline.samples import Samples, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Need, Settings

_SIGNAL = [
    Field(
        "snr_db",
        "number",
        "The signal-to-noise ratio, with the noise estimated from the pauses.",
        "dB",
        *quality.SNR_RANGE_DB,
    ),
    Field("clipped_share", "number", "The fraction of audio samples that are clipped.", None, 0, 1),
    Field(
        "lufs", "number", "Loudness by ITU-R BS.1770, before any normalizing. Null below -70 LUFS.", "LUFS"
    ),
    Field(
        "bandwidth_hz",
        "number",
        "The highest frequency whose level is within 50 dB of the mean level from 100 to 4,000 Hz.",
        "Hz",
        0,
    ),
]
_RANGE_DB = (conditions.QUIETEST_DB, -conditions.QUIETEST_DB)
_CONDITIONS = [
    Field("overlap_s", "number", "The duration of overlapping speech, as a model estimates it.", "s", 0),
    Field(
        "background_db",
        "number",
        "The level of noise, music and other sounds relative to the speech, as a model estimates it.",
        "dB",
        *_RANGE_DB,
    ),
    Field(
        "reverb_db",
        "number",
        "Reverberation after 50 ms relative to earlier sound (C50, negated), as a model estimates it.",
        "dB",
        *_RANGE_DB,
    ),
]
FIELDS = [*_SIGNAL, *_CONDITIONS]


def _known(kind: str) -> str:
    PREDICTORS[kind]
    return kind.lower()


class QualitySettings(Settings):
    mos: Annotated[str, pydantic.AfterValidator(_known)] | None = None
    """A model that predicts mean opinion scores, such as `dnsmos`."""

    def needs(self) -> list[Need]:
        return [Need("extra", PREDICTORS[self.mos].extra)] if self.mos else []

    def prepare(self) -> None:
        if self.mos:
            require(
                PREDICTORS[self.mos].package, PREDICTORS[self.mos].extra, f"`quality: {{mos: {self.mos}}}`"
            )


@dataclass(frozen=True)
class MeasureQuality(AudioStep):
    name, title = "quality", "Measuring quality"

    def libraries(self) -> Sequence[str]:
        return quality.LIBRARIES

    def measure(self, samples: np.ndarray, rate: int) -> Result:
        return quality.measure(samples, rate)


@dataclass(frozen=True)
class EstimateConditions(AudioStep):
    name, title, version = "conditions", "Estimating overlap, background and reverberation", 2

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scipy", "soxr")

    def measure(self, samples: np.ndarray, rate: int) -> Result:
        return conditions.measure(samples, rate)


@dataclass(frozen=True)
class PredictMos(Step[Ref]):
    name, title, batch = "mos", "Predicting opinion scores", 4
    kind: str

    def libraries(self) -> Sequence[str]:
        return (PREDICTORS[self.kind].package, *PREDICTORS[self.kind].libraries)

    def settings(self) -> Any:
        return self.kind

    def parallel(self) -> bool:
        return False  # its runtime takes every core by itself

    def run(self, store: Store, item: Ref) -> Result:
        return PREDICTORS[self.kind]().score(*load_audio(store, item))


def _sided(fields: Sequence[Field], sample_type: SampleType) -> list[Field]:
    return [field.of(side) for field in fields for side in sample_type.parts]


class Quality(Stage[QualitySettings]):
    key, section, empty_means_default = "quality", QualitySettings, True
    purpose = "Measure noise, clipping, loudness, bandwidth, overlap, background and reverberation."
    verified = Recompute(
        tolerance=1e-3, narrowed=lambda settings, models: settings if models else QualitySettings()
    )

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return _sided(FIELDS, sample_type)

    def writes(self) -> list[Field]:
        learned = PREDICTORS[self.settings.mos].fields if self.settings.mos else []
        return _sided([*FIELDS, *learned], self.sample_type)

    def early_steps(self) -> list[AudioStep]:
        return [MeasureQuality(), EstimateConditions()]

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output(resolved=self.settings.model_dump(exclude_none=True))
        out.columns = self._measured(samples, engine, MeasureQuality(), _SIGNAL)
        out.columns |= self._measured(samples, engine, EstimateConditions(), _CONDITIONS)
        method = (
            "**Quality.** It is measured on the audio as stored, before any normalizing. `snr_db` takes the "
            "noise from the pauses, so it does not hear reverberation or brief sounds. `overlap_s`, "
            "`background_db` and `reverb_db` are the estimates of a small network that ships with Seamline, "
            "and hears only what lies below 4 kHz."
        )
        if kind := self.settings.mos:
            predictor = PREDICTORS[kind]
            out.columns |= self._measured(samples, engine, PredictMos(kind), predictor.fields)
            out.provenance.models["mos"] = {
                "model": f"{kind} of {predictor.package} {library_version(predictor.package)}"
            }
            method += f" {predictor.method}"
        out.card.method.append(method)
        return out

    def _measured(self, samples: Samples, engine: Engine, step: Step[Ref], fields: list[Field]) -> Any:
        sides = self.sample_type.parts
        results = engine.stream(step, [ref for refs in samples.refs() for ref in refs])
        rows = (
            {
                name + side: value
                for side, part in zip(sides, parts, strict=True)
                for name, value in part.items()
            }
            for parts in zip(*[results] * len(sides), strict=True)
        )
        return tabulate(_sided(fields, self.sample_type), rows)
