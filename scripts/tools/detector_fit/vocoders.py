"""Ways to make a stretch of speech anew. Each keeps its length, and loses something that vocoders lose."""

from functools import cache

import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, uniform_filter1d

from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.track import FRAME, HOP, Frames


def _analyse(samples: np.ndarray, size: int) -> np.ndarray:
    padded = np.pad(samples.astype(np.float32), (size // 2, size))
    return fft.rfft(np.lib.stride_tricks.sliding_window_view(padded, size)[:: size // 4] * _window(size))


def _synthesise(spectra: np.ndarray, length: int) -> np.ndarray:
    size = 2 * spectra.shape[1] - 2
    quarters = (fft.irfft(spectra) * _window(size)).reshape(len(spectra), 4, -1)
    summed = np.zeros((len(spectra) + 3, size // 4), np.float32)
    for index in range(4):
        summed[index : index + len(spectra)] += quarters[:, index]
    return summed.ravel()[size // 2 : size // 2 + length] / np.float32(1.5)


@cache
def _window(size: int) -> np.ndarray:
    return np.hanning(size + 1)[:-1].astype(np.float32)


@cache
def _mel(size: int, bands: int) -> tuple[np.ndarray, np.ndarray]:
    """To a mel spectrum and back."""
    places = np.log1p(fft.rfftfreq(size, 1 / RATE) / 700) / np.log1p(RATE / 1400) * (bands - 1)
    triangles = np.maximum(0, 1 - np.abs(places[:, None] - np.arange(bands))).astype(np.float32)
    return triangles, np.linalg.pinv(triangles, 1e-3)


def from_mel(samples: np.ndarray, chance: np.random.Generator, blurred: slice | None = None) -> np.ndarray:
    """Griffin and Lim's method on a mel spectrum, of which the `blurred` samples' part is smoothed."""
    size = int(chance.choice([512, 768, 1024]))
    there, back = _mel(size, int(chance.choice([64, 80, 100])))
    spectra = _analyse(samples, size)
    mel = np.abs(spectra) @ there
    if blurred:
        rows = slice(4 * blurred.start // size, 4 * blurred.stop // size)
        mel[rows] = _smoothed(mel, chance, 1)[rows]
    sizes = (mel @ back).clip(0)
    # Starting from the true phase leaves the pulses in place, as a good vocoder does.
    if chance.random() < 0.5:
        spectra = chance.standard_normal((len(sizes), size + 2), np.float32).view(np.complex64)
    guess = spectra = _sized(spectra, sizes)
    for _ in range(chance.integers(3, 12)):
        last, spectra = spectra, _analyse(_synthesise(_sized(guess, sizes), len(samples)), size)
        guess = spectra + np.float32(0.8) * (spectra - last)
    return _synthesise(_sized(guess, sizes), len(samples))


def _sized(spectra: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    return spectra * (sizes / (np.abs(spectra) + np.float32(1e-9)))


def _smoothed(sizes: np.ndarray, chance: np.random.Generator, width: float) -> np.ndarray:
    logs = np.log(sizes + 1e-6)
    smooth = gaussian_filter(logs, (chance.uniform(0.6, 2), width * chance.uniform(0.6, 2)))
    # A model that predicts a spectrum gets the low harmonics right, and averages the high ones.
    share = np.linspace(chance.uniform(0, 0.7), 3, sizes.shape[1], dtype=np.float32).clip(0, 1)
    return np.exp(logs + share * (smooth - logs))


def blur(samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    spectra = _analyse(samples, 768)
    return _synthesise(_sized(spectra, _smoothed(np.abs(spectra), chance, 3)), len(samples))


def source_filter(samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """Pulses at the pitch, and noise above some frequency, through the spectrum's envelope."""
    track, times = Frames(samples), np.arange(len(samples))
    middles = np.arange(len(track.octaves)) * HOP + FRAME // 2
    octaves = np.median(np.lib.stride_tricks.sliding_window_view(np.pad(track.octaves, 1, "edge"), 3), axis=1)
    hertz = 100 * 2 ** (np.interp(times, middles, octaves) + chance.normal(0, 0.05))
    turn, harmonics = np.pi * (np.cumsum(hertz / RATE) % 1) + 1e-6, RATE // 2 // hertz
    pulses = (np.sin((2 * harmonics + 1) * turn) / np.sin(turn) - 1) * np.sqrt(hertz / RATE)
    voiced = np.interp(times, middles, track.voiced)
    hiss = _analyse(chance.standard_normal(len(samples)), 512)
    low = np.clip((chance.uniform(2500, 8000) - fft.rfftfreq(512, 1 / RATE)) / 2000, 0, 0.98).astype("f4")
    share = low * np.interp(np.arange(len(hiss)) * 128, times, voiced).astype("f4")[:, None]
    source = _analyse(pulses, 512) * np.sqrt(share) + hiss * np.sqrt(1 - share)
    power = uniform_filter1d(np.abs(_analyse(samples, 512)) ** 2, int(np.median(hertz) / 31) | 1, axis=1)
    cepstra = fft.irfft(np.log(power.clip(0) / 192 + 1e-14) / 2)
    cepstra[:, 1:] *= 2 * (np.arange(1, 512) < 64)
    return _synthesise(source * np.exp(fft.rfft(cepstra)), len(samples))


def rephase(samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """The same spectrum with other phases, which also wander."""
    spectra = _analyse(samples, 512)
    knots = np.r_[0, np.geomspace(3, 256, 14)]
    fixed = np.interp(np.arange(257), knots, np.cumsum(chance.normal(0, 1.2, len(knots))))
    wander = gaussian_filter(chance.standard_normal(spectra.shape, np.float32), (chance.uniform(1, 5), 4))
    angles = fixed + wander / wander.std() * np.linspace(0.1, chance.uniform(0, 4), 257)
    return _synthesise(spectra * np.exp(1j * angles.astype(np.float32)), len(samples))


def dry(samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """With less of the noise and of the room."""
    spectra = _analyse(samples, 512)
    power = uniform_filter1d(np.abs(spectra) ** 2, 5, axis=1).clip(0) + 1e-14
    unwanted = np.quantile(power, 0.1, axis=0) * chance.uniform(1, 4)
    unwanted = unwanted + np.roll(power, 6, axis=0) * chance.uniform(0, 0.15)
    gains = np.sqrt((1 - unwanted / power).clip(10 ** -chance.uniform(0.6, 2), 1))
    return _synthesise(spectra * uniform_filter1d(gains, 3, axis=0), len(samples))
