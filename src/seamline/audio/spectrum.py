"""A mel spectrogram, and the long-term spectrum that the model-free speaker sensor compares."""

from functools import cache

import numpy as np

from seamline.audio.level import samples_in

HOP_S = 0.016
BANDS = 80
_LOWEST_HZ, _HIGHEST_HZ = 50, 7600
_ORDERS = np.arange(1, 49)[:, None]
_LIFTERED_COSINES = _ORDERS * np.cos(np.pi / BANDS * _ORDERS * (np.arange(BANDS) + 0.5))


@cache
def band_centres(rate: int) -> np.ndarray:
    return _edges(rate)[1:-1]


def _edges(rate: int) -> np.ndarray:
    low, high = (np.log1p(hz / 700) for hz in (_LOWEST_HZ, min(_HIGHEST_HZ, 0.475 * rate)))
    return np.asarray(700 * np.expm1(np.linspace(low, high, BANDS + 2)))


@cache
def _analysis(rate: int, hop_s: float) -> tuple[np.ndarray, int, np.ndarray]:
    """The window, the length of the transform and the filters: a row for each half of a complex bin."""
    window = np.hanning(2 * samples_in(hop_s, rate)).astype(np.float32)
    length = 1 << (len(window) - 1).bit_length()
    hz, edges = np.fft.rfftfreq(length, 1 / rate), _edges(rate)
    hz = hz[hz <= edges[-1]]
    # At low rates the lowest bands would fall between two bins.
    widths = np.maximum(np.diff(edges)[1:], hz[1])
    filters = np.maximum(0, 1 - np.abs(hz[:, None] - edges[1:-1]) / widths)
    filters /= filters.sum(axis=0) * len(window) ** 2
    return window, length, filters.repeat(2, axis=0).astype(np.float32)


def mel_power(samples: np.ndarray, rate: int, hop_s: float = HOP_S) -> np.ndarray:
    """Power per frame and band. Each frame spans two hops."""
    from scipy.fft import rfft  # several times quicker than numpy's on float32

    window, length, filters = _analysis(rate, hop_s)
    samples = samples.astype(np.float32, copy=False)
    if len(samples) < len(window):
        samples = np.pad(samples, (0, len(window) - len(samples)))
    frames = np.lib.stride_tricks.sliding_window_view(samples, len(window))[:: len(window) // 2]
    pieces = []
    for start in range(0, len(frames), 256):  # small pieces stay in the processor's cache
        halves = rfft(frames[start : start + 256] * window, length).view(np.float32)
        pieces.append(np.square(halves, out=halves)[:, : len(filters)] @ filters)
    return np.concatenate(pieces)


def long_term_spectrum(power: np.ndarray) -> np.ndarray:
    """A unit vector of the mean cepstrum of the louder frames, which ignores the level.

    Higher coefficients weigh more: the lowest ones hold the tilt that all speech shares.
    """
    loudness = power.sum(axis=1)
    loud = power[loudness >= np.sort(loudness)[len(power) * 3 // 10]]
    shape = np.log(loud + np.float32(max(loud.mean() * 1e-7, 1e-30))).mean(axis=0, dtype=np.float64)
    cepstrum = (_LIFTERED_COSINES * shape).sum(axis=1)
    return np.asarray(np.round(cepstrum / max(np.linalg.norm(cepstrum), 1e-30), 5), "<f4")
