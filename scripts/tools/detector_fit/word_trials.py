"""What the scan of short edits is tested on: one edit of a known kind in each recording of a few seconds."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from scripts.tools.detector_fit import vocoders
from scripts.tools.detector_fit.channel import codec
from scripts.tools.detector_fit.corpora import Recording, by_speaker
from scripts.tools.detector_fit.finished import Finished
from scripts.tools.detector_fit.words import donor, matched, put, widened, word
from seamline.audio.pcm import peak, to_float, to_int16
from seamline.seams.detector.spectra import RATE

# From a recording, the span to replace and another recording: what takes its place, with its margins.
Maker = Callable[[Recording, slice, Recording, np.random.Generator], np.ndarray]


def _any_word(samples: np.ndarray, span: slice, chance: np.random.Generator) -> np.ndarray:
    return widened(samples, word(samples, chance, min(span.stop - span.start, len(samples) // 3)))


def _in_place(treatment: Callable[[np.ndarray, np.random.Generator], np.ndarray]) -> Maker:
    return lambda host, span, _, chance: treatment(widened(host.samples, span), chance)


KINDS: dict[str, Maker] = {
    "pasted": lambda host, span, other, chance: _any_word(other.samples, span, chance),
    "pasted, neural codec": lambda host, span, other, chance: _any_word(other.coded, span, chance),
    "neural codec": lambda host, span, other, chance: widened(host.coded, span),
    "mel vocoder": _in_place(vocoders.from_mel),
    "source-filter vocoder": _in_place(vocoders.source_filter),
    "deleted": lambda host, span, other, chance: host.samples[:0],
    "MP3, Vorbis or Opus": _in_place(codec),
}


def excerpts(recordings: Sequence[Recording]) -> list[Recording]:
    """Each whole 4 s of each recording."""
    return [
        replace(recording, samples=recording.samples[start : start + 4 * RATE], gaps=())
        for recording in recordings
        for start in range(0, len(recording.samples) - 4 * RATE, 4 * RATE)
    ]


def edited(
    recordings: Sequence[Recording], kind: str, donors: Sequence[Recording] = (), seed: int = 0
) -> Iterator[Finished]:
    """A new word has the level of the old. It comes from the same speaker, unless there are `donors`."""
    chance, speakers = np.random.default_rng(seed), by_speaker(recordings)
    for host in recordings:
        other = (
            donors[chance.integers(len(donors))] if donors else donor(speakers[host.speaker], host, chance)
        )
        span = word(host.samples, chance)
        piece = KINDS[kind](host, span, other, chance)
        take = put(host.samples, span, matched(piece, widened(host.samples, span)), chance)
        yield replace(take, samples=to_float(to_int16(take.samples / max(1, peak(take.samples)))))
