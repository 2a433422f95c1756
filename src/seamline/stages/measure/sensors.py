"""The model-free sensors of every candidate: pace, pauses, fillers and level."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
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
from seamline.pipeline.rowwise import ResultsToRows, map_results
from seamline.pipeline.samples import Column, Columns, Samples, Working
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
        return vars(pace(power, rate)) | {
            "level": level(samples, rate, self.loudest),
            "spectrum": long_term_spectrum(power).tobytes().hex(),
        }


def _parts(samples: Samples) -> Iterable[str]:
    return Repeatable(lambda: chain.from_iterable(samples.each_refs()))


def tabulated(
    samples: Samples,
    engine: Engine,
    loudest: float,
    function: ResultsToRows,
    columns: Sequence[Column],
    *arrays: Any,
) -> Columns:
    """`function` gets a result for each part of each sample: see `map_results`."""
    step, sides = MeasureParts(loudest), len(samples.sample_type.parts)
    return map_results(engine, step, _parts(samples), function, columns, *arrays, per_row=sides)


def spectrum_of(result: Result) -> np.ndarray:
    return np.frombuffer(bytes.fromhex(result["spectrum"]), "<f4")


def spectra(samples: Samples, engine: Engine, loudest: float) -> Iterator[list[np.ndarray]]:
    """For each sample, that of each of its parts."""
    vectors = map(spectrum_of, engine.stream(MeasureParts(loudest), _parts(samples)))
    return map(list, zip(*[vectors] * len(samples.sample_type.parts), strict=True))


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
        columns = [*self.writes(), *(() if self.sample_type == CLIPS else LEVELS)]
        return self.output(tabulated(samples, engine, self.context.loudest, _rows, columns, *texts))


def _rows(results: Iterator[Result], texts: Iterator[tuple[str | None, ...]]) -> Iterator[Row]:
    for own in texts:
        yield _row([next(results) | {"filler_rate": filler_rate(text)} for text in own])


def _row(values: Sequence[Row]) -> Row:
    if len(values) == 1:
        return values[0]
    a, b = (part["level"] for part in values)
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
