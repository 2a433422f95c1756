"""The model-free sensors of every candidate: pace, pauses, fillers and level."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import chain, pairwise
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from seamline.audio.level import decibels, level
from seamline.audio.pace import pace
from seamline.audio.spectrum import long_term_spectrum, mel_power
from seamline.engine.audio import AudioStep
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
from seamline.fields import Field, Row, in_role, paired
from seamline.pipeline.checks import Recompute
from seamline.pipeline.rowwise import map_rows
from seamline.pipeline.samples import Samples, Working, rows_in, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import CLIPS, SampleType

SENSORS = in_role(
    "sensor",
    Field(
        "syllable_rate",
        "number",
        "Syllable nuclei per second, from the start of the speech to its end.",
        "1/s",
        0,
    ),
    Field("run_length", "number", "Mean length of speech between pauses of 200 ms or more.", "s", 0),
    Field(
        "filler_rate", "number", "Fillers and repeated words per word; null with no transcript.", None, 0, 1
    ),
)
LEVEL_DB = Field(
    "level_db",
    "number",
    "B's level minus A's, before the levels are matched.",
    "dB",
    role="sensor",
    difference=True,
)
_FILLERS = Working("fillers", "number")
LEVELS = (Working("levelA", "number"), Working("levelB", "number"))

# Not `er` or `ah`, which are words in other languages.
_FILLER = re.compile(r"u+h+m*|u+m+|e+r+m+|h+m+|m+h*m+|ä+h+m*|e+u+h+")
_WORD = re.compile(r"[^\W_]+(?:['’][^\W_]+)*")
_STAGE_DIRECTION = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_thread_pools = cache(ThreadpoolController)


def filler_rate(text: str | None) -> float | None:
    words = _WORD.findall(_STAGE_DIRECTION.sub(" ", text).lower()) if text else []
    faults = sum(bool(_FILLER.fullmatch(word)) or word == before for before, word in pairwise(["", *words]))
    return faults / len(words) if words else None


@dataclass(frozen=True)
class MeasureParts(AudioStep):
    name, title, batch = "sensors", "Measuring parts", 64
    loudest: float

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scipy", "soundfile")

    def settings(self) -> Any:
        return self.loudest

    def measure(self, samples: np.ndarray, rate: int) -> Result:
        # The number of threads would change the last bits of a matrix product.
        with _thread_pools().limit(limits=1, user_api="blas"):
            power = mel_power(samples, rate)
        return asdict(pace(power, rate)) | {
            "level": level(samples, rate, self.loudest),
            "spectrum": long_term_spectrum(power).tobytes().hex(),
        }


def measured(samples: Samples, engine: Engine, loudest: float) -> Iterator[tuple[Result, ...]]:
    """For each sample, a result for each of its parts."""
    parts = Repeatable(lambda: chain.from_iterable(samples.each_refs()))
    results = engine.stream(MeasureParts(loudest), parts)
    return zip(*[results] * len(samples.sample_type.parts), strict=True)


def spectra(samples: Samples, engine: Engine, loudest: float) -> Iterator[list[np.ndarray]]:
    for parts in measured(samples, engine, loudest):
        yield [np.frombuffer(bytes.fromhex(part["spectrum"]), "<f4") for part in parts]


class Sensors(Stage[None]):
    verified = Recompute()

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return SENSORS if sample_type == CLIPS else [*paired(*SENSORS), LEVEL_DB]

    def early_steps(self) -> list[AudioStep]:
        return [MeasureParts(self.context.loudest)]

    def reads(self) -> Iterable[str]:
        return ("text",)

    def run(self, samples: Samples, engine: Engine) -> Output:
        texts = (samples.arrow(f"text{side}") for side in self.sample_type.parts)
        fillers = rows_in(*(map_rows(engine, _fillers, [_FILLERS], text)[_FILLERS] for text in texts))
        rows = map(_row, measured(samples, engine, self.context.loudest), fillers)
        return self.output(tabulate([*self.writes(), *(() if self.sample_type == CLIPS else LEVELS)], rows))


def _fillers(text: str | None) -> Row:
    return {_FILLERS.name: filler_rate(text)}


def _row(parts: Sequence[Result], fillers: Sequence[float | None]) -> Row:
    values = [part | {"filler_rate": rate} for part, rate in zip(parts, fillers, strict=True)]
    if len(values) == 1:
        return values[0]
    a, b = (part["level"] for part in parts)
    row = {"level_db": decibels(b / a), LEVELS[0].name: a, LEVELS[1].name: b}
    return row | by_side([sensor.name for sensor in SENSORS], *values)


def by_side(names: Iterable[str], a: Row, b: Row) -> Row:
    """The values of `fields.paired`. Text has no difference."""
    row = {}
    for name in names:
        row[f"{name}A"], row[f"{name}B"] = a[name], b[name]
        if isinstance(a[name], int | float) and b[name] is not None:
            row[f"d_{name}"] = b[name] - a[name]
    return row
