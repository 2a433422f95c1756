"""How each clip is spoken: level, pitch, pauses and pace."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from seamline.audio import pitch
from seamline.audio.level import frame_powers, samples_in
from seamline.audio.pace import speech_runs
from seamline.engine.audio import AudioStep
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
from seamline.fields import Field, Row
from seamline.pipeline.checks import Evidence, Recompute
from seamline.pipeline.context import Context
from seamline.pipeline.rowwise import map_results
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.stages.transcribe.words import words
from seamline.versions.previous import Previous

FIELDS = [
    Field("duration_s", "number", "The length of the clip.", "s", 0),
    Field("speech_s", "number", "The time from the start of the speech to its end, pauses included.", "s", 0),
    Field("rms_db", "number", "The RMS of the speech, without silence and pauses.", "dBFS", None, 0),
    Field(
        "energy_std_db", "number", "The standard deviation of the speech's level in 10 ms frames.", "dB", 0
    ),
    Field("f0_median_hz", "number", "The median pitch. Null where nothing is voiced.", "Hz", 0),
    Field("f0_std_st", "number", "The standard deviation of the pitch.", "semitones", 0),
    Field("f0_final_slope", "number", "The slope of the pitch contour over its last 0.5 s.", "semitones/s"),
    Field("pause_count", "integer", "The number of silences of 0.2 s or more inside the speech.", None, 0),
    Field(
        "pause_mean_s",
        "number",
        "The mean length of the pauses in `pause_count`. Null if there are none.",
        "s",
        0,
    ),
    Field("pause_longest_s", "number", "The length of the longest pause. Null if there are none.", "s", 0),
    Field(
        "words_per_min",
        "number",
        "The transcript's words per minute of `speech_s`. Null with no transcript.",
        "1/min",
        0,
    ),
]
_CLICK_S = 0.05
_SOFT_DB, _SOFT_S = 25, 0.1
# Digital silence between two words would otherwise decide the deviation alone.
_DEPTH_DB = 40


def _covered(runs: Iterable[tuple[int, int]], frames: int) -> np.ndarray:
    covered = np.zeros(frames, bool)
    for start, end in runs:
        covered[start:end] = True
    return covered


def _runs(levels: np.ndarray, voiced: np.ndarray, hop_s: float) -> list[tuple[int, int]]:
    runs = speech_runs(levels, hop_s)
    runs = [(start, end) for start, end in runs if (end - start) * hop_s >= _CLICK_S] or runs
    loud = _covered(runs, len(levels))
    # In a clip with no silence, the level alone takes the softest speech for the noise floor.
    soft = voiced & ~loud & (levels >= levels[loud].max() - _SOFT_DB)
    sustained = [(start, end) for start, end in pitch.stretches(soft) if (end - start) * hop_s >= _SOFT_S]
    return speech_runs(np.where(loud | _covered(sustained, len(levels)), 0.0, -100.0), hop_s)


def prosody(samples: np.ndarray, rate: int) -> Row:
    """All of `FIELDS` that the audio alone gives. Silence around the speech changes only `duration_s`."""
    hop = samples_in(pitch.HOP_S, rate)
    hop_s = hop / rate
    # An offset from the recorder would fill every pause.
    powers = frame_powers(samples - samples.mean(), hop)
    levels = 10 * np.log10(powers + 1e-12)
    f0 = pitch.track(samples, rate)
    f0 = f0[np.minimum(np.arange(len(levels)) * hop_s / pitch.HOP_S, len(f0) - 1).round().astype(int)]
    runs = _runs(levels, f0 > 0, hop_s)
    speaking = _covered(runs, len(levels))
    pauses = [(start - end) * hop_s for (_, end), (start, _) in pairwise(runs)]
    # Hum in a pause is not the speaker's pitch.
    voice = pitch.summarise(f0 * speaking)
    figures = {
        "duration_s": len(samples) / rate,
        "speech_s": (runs[-1][1] - runs[0][0]) * hop_s,
        "rms_db": min(0.0, 10 * np.log10(powers[speaking].mean() + 1e-12)),
        "energy_std_db": np.maximum(levels[speaking], levels.max() - _DEPTH_DB).std(),
        "f0_median_hz": voice and voice.median_hz,
        "f0_std_st": voice and voice.std_st,
        "f0_final_slope": voice and voice.final_slope,
        "pause_mean_s": np.mean(pauses) if pauses else None,
        "pause_longest_s": max(pauses, default=None),
    }
    rounded = {name: None if value is None else round(float(value), 4) for name, value in figures.items()}
    return rounded | {"pause_count": len(pauses)}


@dataclass(frozen=True)
class MeasureProsody(AudioStep):
    name = "prosody"
    title = "Measuring prosody"
    version = 2  # 1 tracked the pitch with pYIN

    def libraries(self) -> Sequence[str]:
        return pitch.LIBRARIES

    def measure(self, samples: np.ndarray, rate: int) -> Result:
        return prosody(samples, rate)


MEASURED = frozenset({"separation", *(field.name for field in FIELDS)})  # the columns that rest on the step
_REMEASURED = (
    "The previous version's prosody came from another pitch tracker. Every clip is measured again, and the "
    "cues' references and any buckets of a prosody column are fitted again. Splits and the selection stay."
)


def _version(context: Context) -> int:
    return context.step_versions.get(MeasureProsody.name, MeasureProsody.version)


def is_remeasured(context: Context) -> bool:
    """Whether another version of the step measured the inherited statistics, so that they do not apply."""
    previous = context.previous
    return bool(previous and not previous.refit and previous.frozen.get("prosody", 1) != _version(context))


def _with_pace(results: Iterator[Result], texts: Iterator[tuple[str | None, ...]]) -> Iterator[Row]:
    for result, (text,) in zip(results, texts, strict=True):
        count = len(words(text or ""))
        yield result | {"words_per_min": round(60 * count / result["speech_s"], 4) if count else None}


class Prosody(Stage[None]):
    verified = Recompute(tolerance=1e-3)  # its values are rounded

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return FIELDS

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        version = _version(release.context)
        return state.freezing(prosody=version) if version > 1 and not state.refit else state

    def early_steps(self) -> list[AudioStep]:
        return [MeasureProsody()]

    def reads(self) -> Iterable[str]:
        return ("text",)

    def run(self, samples: Samples, engine: Engine) -> Output:
        clips = Repeatable(lambda: (ref for (ref,) in samples.each_refs()))
        columns = map_results(engine, MeasureProsody(), clips, _with_pace, FIELDS, samples.arrow("text"))
        out, (low, high) = self.output(columns), pitch.RANGE_HZ
        if is_remeasured(self.context):
            out.summary.notes.append(_REMEASURED)
            out.card.caveats.append(_REMEASURED)
        out.card.method.append(
            f"**Prosody.** Pitch is tracked by autocorrelation, from {low:g} to {high:g} Hz. A pause is "
            "0.2 s or more that stays well below the clip's loud frames. Level and pace leave out the "
            "silence before and after the speech."
        )
        return out
