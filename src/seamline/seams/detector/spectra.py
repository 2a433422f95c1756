"""The rate, the bands and the windows that every version of the detector analyses with."""

from functools import cache

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from seamline.audio.level import samples_in
from seamline.audio.pcm import resample

RATE = 16000
BANDS = 32
CEPSTRUM = fft.dct(np.eye(BANDS), norm="ortho", axis=1)[:, 1:].astype(np.float32)
# How much of a part is analysed, and how far from the seam its speech may start.
CONTEXT_S = 8
REACH_S = 30
# Below the roll-off of any resampler, so that the rate of a file does not show.
_TOP_HZ = 7200


@cache
def centres() -> np.ndarray:
    """The middle of each band in Hz, with its two outer edges. Finer than mel at the bottom, where hum is."""
    return np.asarray(np.geomspace(330, _TOP_HZ + 360, BANDS + 2) - 360)


@cache
def bank(size: int, width: int = 1) -> np.ndarray:
    """Triangles that average the bins of a spectrum into bands, each reaching `width` bands to a side."""
    position = np.interp(fft.rfftfreq(size, 1 / RATE), centres(), np.arange(-1, BANDS + 1))
    weights = (
        np.maximum(0, width - np.abs(position[:, None] - np.arange(BANDS))) * (position < BANDS)[:, None]
    )
    return np.asarray(weights / weights.sum(axis=0), np.float32)


def at_least(samples: np.ndarray, length: int) -> np.ndarray:
    return samples if len(samples) >= length else np.pad(samples, (0, length - len(samples)), "reflect")


def resampled(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    """A resampler takes the sound to start from nothing, and would put a click at the seam."""
    if rate == target:
        return samples
    padded = np.pad(samples, (samples_in(0.04, rate), 0), "reflect", reflect_type="odd")
    return resample(padded, rate, target)[samples_in(0.04, target) :]


@cache
def hann(length: int, leaning: bool) -> np.ndarray:
    """A Hann window of unit energy. A leaning one peaks a quarter of the way in, nearer to the seam."""
    position = (np.arange(length) + 0.5) / length
    window = np.sin(np.pi * (np.sqrt(position) if leaning else position)) ** 2
    if leaning:
        window *= np.sin(np.pi / 2 * np.minimum(1, position * 8))
    return np.asarray(window / np.linalg.norm(window), np.float32)


def detail(spectra: np.ndarray, bins: int = 13) -> np.ndarray:
    """Harmonics, hum and room modes, without the broad shape under them."""
    magnitude = np.sqrt(np.maximum(spectra, 0) + 1e-8)
    return np.asarray(magnitude / uniform_filter1d(magnitude, bins, axis=1, mode="mirror") - 1)


def likeness(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """The correlation of two ripples around each band."""
    return np.asarray(_banded(a * b) / np.sqrt(_banded(a * a) * _banded(b * b) + 1e-5))


def gap(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(_banded((a - b) ** 2)))


def _banded(spectra: np.ndarray) -> np.ndarray:
    # As one product of matrices: a stack of small ones takes several times as long.
    bins = spectra.shape[-1]
    return np.asarray(spectra.reshape(-1, bins) @ bank(2 * bins - 2, 2)).reshape(*spectra.shape[:-1], BANDS)
