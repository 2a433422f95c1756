"""Give the pause between two takes a length: cut their silence back, or lengthen it with their room tone."""

from collections.abc import Sequence

import numpy as np

from seamline.audio.level import FRAME_S, frame_powers, samples_in
from seamline.audio.silence import SILENCE_DB, sounding

# Room tone is read from the quietest stretch of this many frames.
_STRETCH = 6
# Speech stands this far above the room tone, and room tone at least this far under the loudest speech.
_ABOVE_DB, _UNDER_DB = 9, 15
_BLEND_S = 0.01


def spaced(parts: Sequence[np.ndarray], rate: int, gaps: Sequence[int]) -> list[np.ndarray]:
    """The parts with `gaps` samples between the speech of each and the next. The outer ends stay."""
    takes = [_Take(part, rate) for part in parts]
    for before, after, gap in zip(takes, takes[1:], gaps, strict=False):
        # What silence they have is used first. What is missing, each adds half of.
        kept = min(before.trailing, max(gap // 2, gap - after.leading))
        missing = max(0, gap - kept - after.leading)
        before.end = before.speech.stop + kept + missing // 2
        after.start = after.speech.start - (gap - kept - missing // 2)
    return [take.cut() for take in takes]


class _Take:
    def __init__(self, samples: np.ndarray, rate: int) -> None:
        self.samples, self.rate = samples, rate
        self.start: int | None = None
        self.end: int | None = None
        # Digital silence around a take is padding, and no part of its room.
        filled = np.flatnonzero(samples)
        self.first, self.stop = int(filled[0]), int(filled[-1]) + 1
        self.tone, under_db = _room_tone(samples[self.first : self.stop], rate)
        self.speech = sounding(samples, rate, min(SILENCE_DB, max(under_db - _ABOVE_DB, _UNDER_DB - 3)))
        self.leading, self.trailing = self.speech.start - self.first, self.stop - self.speech.stop

    def cut(self) -> np.ndarray:
        first = 0 if self.start is None else max(self.start, self.first)
        stop = len(self.samples) if self.end is None else min(self.end, self.stop)
        samples = self.samples[first:stop]
        if self.end is not None:
            samples = self._continued(samples, self.end - stop, 0)
        if self.start is not None:
            samples = self._continued(samples[::-1], first - self.start, 1)[::-1]
        return samples

    def _continued(self, samples: np.ndarray, more: int, seed: int) -> np.ndarray:
        """Noise with the room tone's spectrum goes on from the end. A loop of it would be heard."""
        if not more:
            return samples
        blend = min(samples_in(_BLEND_S, self.rate), len(samples))
        length = more + blend
        shape = np.interp(np.fft.rfftfreq(length), np.linspace(0, 0.5, len(self.tone)), self.tone)
        white = np.random.default_rng([seed, len(self.samples)]).standard_normal(length)
        noise = np.fft.irfft(np.fft.rfft(white) * np.sqrt(shape), length)
        theta = (np.arange(blend) + 0.5) / blend * np.pi / 2
        noise[:blend] = samples[-blend:] * np.cos(theta) + noise[:blend] * np.sin(theta)
        return np.concatenate([samples[:-blend], noise], dtype=samples.dtype)


def _room_tone(samples: np.ndarray, rate: int) -> tuple[np.ndarray, float]:
    """The room tone's power spectrum, and its dB under the loudest speech. It needs a pause."""
    frame = samples_in(FRAME_S, rate)
    powers = frame_powers(samples - samples.mean(), frame)
    if len(powers) < _STRETCH:
        return np.zeros(2), np.inf
    stretches = np.lib.stride_tricks.sliding_window_view(powers, _STRETCH)
    means = stretches.mean(axis=1)
    quietest = int(means.argmin())
    # Where even that stretch holds the edge of a word, its quietest frame is the better guide.
    power = min(means[quietest], 3 * stretches[quietest].min())
    sound = samples[quietest * frame : (quietest + _STRETCH) * frame]
    if power > means.max() * 10 ** (-_UNDER_DB / 10) or not np.ptp(sound) or not power:
        return np.zeros(2), np.inf
    window = np.hanning(2 * frame)
    frames = np.lib.stride_tricks.sliding_window_view(sound - samples.mean(), len(window))[:: frame // 2]
    spectra = np.abs(np.fft.rfft(frames * window)) ** 2
    spectrum = spectra[np.argsort(spectra.sum(axis=1))[: len(spectra) * 2 // 3]].mean(axis=0)
    return spectrum * power / max(spectrum.mean(), 1e-30), float(10 * np.log10(means.max() / power))
