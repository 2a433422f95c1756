"""`normalize`: trim the silence at each clip's ends, and bring it to one loudness."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from seamline.audio import normalize
from seamline.audio.level import samples_in
from seamline.engine.audio import Stored, load_audio, packing_outlines, store_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.fields import Field, in_role
from seamline.io.markup import plural
from seamline.pipeline.checks import NotRepeated
from seamline.pipeline.samples import Samples, Working, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Settings

FIELDS = in_role(
    "provenance",
    Field("normalize_db", "number", "The gain that normalizing applied, after `file_gain`.", "dB"),
    Field("trimmed_start", "integer", "Silence removed before `start`, at the file's rate.", "samples", 0),
    Field("trimmed_end", "integer", "Silence removed after `end`, at the file's rate.", "samples", 0),
)
UNNORMALIZED = Working("unnormalized")


class NormalizeSettings(Settings):
    lufs: Annotated[float, pydantic.Field(ge=-60, le=-5)] | None = -23.0
    """The target loudness, in LUFS. Null leaves the level unchanged."""
    peak: Annotated[float, pydantic.Field(ge=0.01, le=0.999)] = 0.95
    """The peak limit (full scale is 1). The gain is reduced to stay within it."""
    trim: bool = False
    """Trim silence from both ends, but never make a clip shorter than `segment.min_s`."""
    margin_s: Annotated[float, pydantic.Field(ge=0, le=5)] = 0.1
    """The seconds of silence that `trim` leaves at each end."""

    @pydantic.model_validator(mode="after")
    def _does_something(self) -> Self:
        if self.lufs is None and not self.trim:
            raise ValueError("would change nothing; give `lufs`, `trim: true` or both")
        return self


@dataclass(frozen=True)
class NormalizeClips(Step[tuple[Ref, int]]):
    """An item is a clip and the rate of its source file, in whose samples the trim is counted."""

    name, title = "normalize", "Normalizing"
    options: NormalizeSettings
    shortest_s: float

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scipy", "soundfile")

    def settings(self) -> Any:
        return self.options.model_dump(), self.shortest_s

    def run(self, store: Store, item: tuple[Ref, int]) -> Result:
        (samples, rate), file_rate, options = load_audio(store, item[0]), item[1], self.options
        cuts = np.zeros(2)
        if options.trim:
            start, end = normalize.speech_span(samples, rate, options.margin_s)
            cuts += (start, len(samples) - end)
            spare = max(0, len(samples) - samples_in(self.shortest_s, rate) - 2)  # the 2 are for rounding
            cuts *= min(1, spare / max(cuts.sum(), 1))
        head, tail = (int(cut * file_rate / rate) for cut in cuts)
        samples = normalize.trimmed(samples, rate, file_rate, head, tail)
        gain, missed = 0.0, None
        if options.lufs is not None:
            found, limited = normalize.gain_db(samples, rate, options.lufs, options.peak)
            gain, missed = found or 0.0, "silent" if found is None else "peak" if limited else None
        stored = store_audio(store, normalize.scaled(samples, gain), rate)
        return stored | {"normalize_db": gain, "trimmed_start": head, "trimmed_end": tail, "missed": missed}


class Normalize(Stage[NormalizeSettings]):
    """Trims and levels clips. It runs early, so that later columns describe the released audio."""

    key, section, empty_means_default = "normalize", NormalizeSettings, True
    purpose = "Normalize each clip's loudness, and optionally trim its silence."
    alters_audio, verified = True, NotRepeated("only --sources replays it, and repeats `quality` before it")
    open_ended = True  # it moves `start` and `end`, which are ingest's

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return FIELDS

    def reads(self) -> Iterable[str]:
        return ("start", "end", "file_rate")

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, audio, missed = self.settings, Working(self.sample_type.whole), Working("missed", "string")
        step = NormalizeClips(settings, self.context.min_clip_s)
        results = engine.stream(
            step, list(zip(samples.audio(audio.title), samples["file_rate"], strict=True))
        )
        rows = (
            result | {audio.name: Stored.of(result), missed.name: result["missed"]}
            for result in packing_outlines(engine.store, results)
        )
        out = self.output(tabulate([*FIELDS, audio, missed], rows), settings.model_dump())
        misses = out.columns.pop(missed).to_pylist()
        head, tail = (out.columns[field].to_numpy() for field in FIELDS[1:])
        out.columns[samples.fields["start"]] = samples.arrow("start").to_numpy() + head
        out.columns[samples.fields["end"]] = samples.arrow("end").to_numpy() - tail
        out.columns[UNNORMALIZED] = samples.arrow(audio)

        done = []
        if settings.trim:
            done.append(f"Silence at each end is cut to about {settings.margin_s:g} s.")
        if settings.lufs is not None:
            done.append(
                f"One gain, `normalize_db`, brings each clip to {settings.lufs:g} LUFS, or as near as a peak "
                f"of {settings.peak:g} allows. Nothing is compressed or limited."
            )
            out.card.caveats.append(
                "Loudness is normalized, so `rms_db` no longer tells loud speech from soft."
            )
        out.card.method.append(f"**Normalizing.** {' '.join(done)}")
        if count := misses.count("peak"):
            out.summary.notes.append(
                f"{count} of {len(misses)} clips stay under {settings.lufs:g} LUFS, because more gain would "
                f"take their peak above {settings.peak:g}. A lower `normalize.lufs` evens them out."
            )
        if count := misses.count("silent"):
            out.summary.notes.append(
                f"{plural(count, 'clip', 'are')} under -70 LUFS, too quiet to measure, and got no gain."
            )
        return out
