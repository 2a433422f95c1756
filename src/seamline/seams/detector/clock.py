"""The frame rate of a vocoder or a codec leaves a faint tone at each of its multiples.

None of them stands out alone, but their frequencies are exact, so together they show a slip of a few samples.
"""

import numpy as np
from scipy import fft

from seamline.seams.detector import cues
from seamline.seams.detector.evidence import Change
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.track import FRAME, HOP

# In frames a second: of common vocoders and neural codecs, then of MP3. Each also covers its multiples.
RATES_HZ = (22050 / 256, 22050 / 512, 22050 / 300, 24000 / 256, 62.5, 80, 75, 50, 44100 / 576, 48000 / 576)
# The frames that are read on each side, and the slips that are tried within one tick of the clock.
_SPANS, _STEPS = np.array([10, 45, 160, 400]), 1024
# In standard errors.
_PLAIN = 4


def multiples(rate_hz: float) -> np.ndarray:
    """The multiples of a frame rate that lie above the voice's lowest harmonics."""
    return np.arange(250 // rate_hz + 1, 7200 // rate_hz) * rate_hz


class Clock:
    """The likeliest of the rates, given `cells` (bins by frames) and the `powers` at each one's multiples."""

    def __init__(self, cells: np.ndarray, powers: list[np.ndarray]) -> None:
        scores = [(power - 1).sum() / np.sqrt(len(power)) for power in powers]
        best = int(np.argmax(scores))
        self.rate_hz, self._hertz = RATES_HZ[best], multiples(RATES_HZ[best])
        excess = (powers[best] - 1).clip(0) + 0.3
        self._weights = excess / (1 + excess) / np.linalg.norm(excess / (1 + excess))
        own = cells[np.rint(self._hertz * FRAME / RATE).astype(int)].T
        cycles = np.arange(len(own))[:, None] * (self._hertz * HOP / RATE) % 1
        angles = (2 * np.pi * cycles).astype(np.float32)
        self._sums, self._noise = (
            np.pad(np.cumsum(values, axis=0, dtype=kind), ((1, 0), (0, 0)))
            for values, kind in (
                (own * (np.cos(angles) - 1j * np.sin(angles)), np.complex128),
                (np.abs(own) ** 2, np.float64),
            )
        )

    def across(self, a: np.ndarray, b: np.ndarray) -> tuple[CueFeatures, list[Change]]:
        """Of the frames before `a` and after `b`, in standard errors: how plain the clock is on each side,
        how well the sides agree with no slip, and how much better they do at the best slip of all.
        """
        last = len(self._sums) - 1
        before = self._phasors((a[:, None] - _SPANS).clip(0), a[:, None])
        after = self._phasors(b[:, None] + 1, (b[:, None] + 1 + _SPANS).clip(0, last))
        plain = np.sort([(np.abs(side) ** 2 - 1) @ self._weights for side in (before, after)], axis=0)
        cross = (before.conj() * after * self._weights).astype(np.complex64)
        unslipped = cross.real.sum(axis=2)
        first = round(self._hertz[0] / self.rate_hz)
        slipped = fft.hfft(np.pad(cross, ((0, 0), (0, 0), (first, 0))), _STEPS) / 2
        anywhere = slipped.max(axis=2)
        figures = [np.arcsinh(figure) for figure in (*plain, unslipped, anywhere, anywhere - unslipped)]
        turns = slipped[:, -2].argmax(axis=1) / _STEPS
        return cues.cue([], figures), list(map(self._change, plain[0, :, -2], turns))

    def _change(self, plain: float, turn: float) -> Change:
        if plain < _PLAIN:
            return Change(0, "No vocoder or codec left a plain frame clock on both sides")
        slip_ms = 1000 * min(turn, 1 - turn) / self.rate_hz
        return Change(
            0.5, f"The {self.rate_hz:.0f} Hz frame clock of a vocoder or a codec slips by {slip_ms:.2f} ms"
        )

    def _phasors(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        noise = np.sqrt(np.abs(self._noise[ends] - self._noise[starts]) + 1e-9)
        return np.asarray((self._sums[ends] - self._sums[starts]) * (1 / noise))
