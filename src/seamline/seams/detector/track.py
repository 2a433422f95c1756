"""A stretch of audio as frames, with running sums, so that the mean of any span costs one subtraction."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from seamline.audio.level import level
from seamline.seams.detector.spectra import CEPSTRUM, RATE, at_least, bank, hann

HOP = 320
FRAME = 512
# Long frames resolve hum and a room's modes. There is one for every few short ones.
LONG, LONG_EVERY = 2048, 4
SHAPE = 20
# The grain of a spectrum is so many pairs of bins, up to 7.25 kHz.
GRAIN = 116
# Powers are not measured further down than this, relative to the speech.
DEPTH = np.float32(1e-8)
_MARGIN = 4096
_PITCHES_HZ = np.geomspace(63, 533, 128)
# Frames transformed at once: few enough to stay in the CPU's cache.
_BLOCK = 128


class Sums:
    """Running sums of weighted rows. A span without weight gives its plain mean."""

    def __init__(self, weights: np.ndarray, values: np.ndarray) -> None:
        weights = weights + 1e-4
        self.weights = np.r_[0, np.cumsum(weights, dtype=np.float64)]
        self.values = np.zeros((len(values) + 1, values.shape[1]))
        np.multiply(values, weights[:, None], out=self.values[1:])
        np.cumsum(self.values, axis=0, out=self.values)

    def mean(self, near: np.ndarray, far: np.ndarray) -> np.ndarray:
        total = (self.values[far] - self.values[near]).astype(np.float32)
        return np.asarray(total / (self.weights[far] - self.weights[near])[..., None].astype(np.float32))


class Frames:
    """Of mono samples at `RATE`. Powers are in bels, relative to `level`."""

    def __init__(self, samples: np.ndarray) -> None:
        offset = samples.mean()
        samples = at_least(samples - offset, 2 * LONG)
        loudness = max(level(samples, RATE), 1e-7)
        samples = (samples / loudness).astype(np.float32)
        self.level, self.offset = 2 * np.log10(loudness), offset / loudness
        self._padded = np.pad(samples, _MARGIN, "reflect")
        self.spectra = fft.rfft(sliding_window_view(samples, FRAME)[::HOP] * hann(FRAME, False))

        self._fine = fine = np.square(np.abs(self.spectra))
        self._bands = bands = fine @ bank(FRAME) + DEPTH
        self.frames = np.log10(bands)
        self.energy = np.log10(bands[:, 3:].mean(axis=1))
        self.hollow = self.energy < -7.3
        # How far under the loudest syllable within two seconds, or under a faint one where there is none.
        self.dip = np.maximum(maximum_filter1d(uniform_filter1d(self.energy, 5), 201), -2) - self.energy
        self.speaking = self.dip <= 2.6
        self.spoken = np.r_[0, np.cumsum(self.speaking)]
        self.octaves, self.voicing = _pitch(fine)
        self.voiced = self.speaking & (self.voicing >= 0.4)


class Track(Frames):
    """The frames of mono samples at `RATE`. Powers are in bels, relative to `level`."""

    def __init__(self, samples: np.ndarray) -> None:
        super().__init__(samples)
        samples, fine, bands = self._padded[_MARGIN:-_MARGIN], self._fine, self._bands
        self.shapes = self.frames @ CEPSTRUM[:, :SHAPE]

        self.grain = Sums(self.speaking, np.log(paired(fine) + DEPTH))
        fine = np.log(fine + DEPTH, out=fine)
        self.speech = Sums(self.speaking, np.column_stack([self.frames, self.frames**2, self._moves()]))
        self.speech_fine = Sums(self.speaking, fine)
        vowel = np.log10(bands[:, 6:18].mean(axis=1))
        self.vowels = Sums(self.speaking * 10 ** (0.5 * vowel), np.column_stack([self.frames, self.energy]))
        self.melody = Sums(self.voiced, np.column_stack([self.octaves, self.octaves**2, self.voicing]))
        # The weight of a frame grows so fast with its quietness that the quietest of any span decide.
        solid = ~maximum_filter1d(self.hollow, 3)
        quiet = solid * 10 ** (-1.5 * (self.frames[:, 3:].mean(axis=1, dtype=np.float64).clip(-7, -1) + 1))
        self.quiet, self.quiet_fine = Sums(quiet, self.frames), Sums(quiet, fine)
        self.least = Sums(solid, 1 / bands)

        long = power(sliding_window_view(samples, LONG)[:: HOP * LONG_EVERY], hann(LONG, False)) + DEPTH
        middles = np.minimum(np.arange(len(long)) * LONG_EVERY + 2, len(fine) - 1)
        self.room = Sums(self.speaking[middles], np.log(long))
        self.hum = Sums(solid[middles], 1 / (long + np.r_[long[1:], long[-1:]]))

    def windows(self, starts: np.ndarray, length: int, direction: int = 1) -> np.ndarray:
        """The samples from each start, forwards or backwards. Beyond the ends they are mirrored."""
        view = sliding_window_view(self._padded, length)
        return np.asarray(
            view[starts + _MARGIN] if direction > 0 else view[starts + _MARGIN - length][..., ::-1]
        )

    def _moves(self) -> np.ndarray:
        """The energy, and how fast the spectrum moves over 20 and 60 ms, and the pitch over 20."""
        times = np.arange(len(self.frames))
        middle = self.frames[:, 4:24]
        moves = [np.abs(middle[np.maximum(times - lag, 0)] - middle).mean(axis=1) for lag in (1, 3)]
        glide = np.minimum(np.abs(np.diff(self.octaves, prepend=self.octaves[0])), 0.15)
        return np.column_stack([self.energy, *moves, glide])


def paired(spectra: np.ndarray) -> np.ndarray:
    return np.asarray(spectra[:, : 2 * GRAIN : 2] + spectra[:, 1 : 2 * GRAIN : 2])


def power(frames: np.ndarray, window: np.ndarray) -> np.ndarray:
    size = max(len(window), FRAME)
    spectra = np.empty((*frames.shape[:-1], size // 2 + 1), np.float32)
    for start in range(0, len(frames), _BLOCK):
        rows = slice(start, start + _BLOCK)
        np.abs(fft.rfft(frames[rows] * window, size), out=spectra[rows])
    return np.square(spectra, out=spectra)


@cache
def _combs() -> tuple[np.ndarray, np.ndarray]:
    """The weight of each bin up to 1.8 kHz, and the cosines that turn a spectrum into its autocorrelation."""
    hertz = fft.rfftfreq(FRAME, 1 / RATE)[:58]
    weight = np.clip((hertz - 45) / 50, 0, 1) * np.clip((1800 - hertz) / 1200, 0, 1)
    window = hann(FRAME, False)
    overlap = np.correlate(window, window, "full")[FRAME - 1 :][np.rint(RATE / _PITCHES_HZ).astype(int)]
    combs = weight[:, None] * np.cos(2 * np.pi * hertz[:, None] / _PITCHES_HZ) / overlap**0.5
    return weight.astype(np.float32), combs.astype(np.float32)


def _pitch(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per frame, the pitch in octaves above 100 Hz, and how periodic the frame is."""
    weight, combs = _combs()
    # A compressed spectrum keeps one strong formant from passing as the pitch.
    magnitude = np.sqrt(spectra[:, : len(weight)])
    strength = magnitude @ combs / (magnitude @ weight + 1e-9)[:, None]
    return np.log2(_PITCHES_HZ / 100).astype(np.float32)[strength.argmax(axis=1)], strength.max(axis=1)
