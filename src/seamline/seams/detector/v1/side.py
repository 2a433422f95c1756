"""What one part says about its take. A is read backwards, so that both parts start at the seam."""

from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import uniform_filter1d

from seamline.audio.level import FRAME_S, level, samples_in
from seamline.audio.pcm import resample
from seamline.seams.detector.spectra import CONTEXT_S, RATE, REACH_S, at_least, bank, detail, hann, resampled

HOP = 160
_FRAME = 512
# Windows at the seam, as (length, offsets) in samples: short ones follow the envelope, long ones resolve it.
_SEAM_WINDOWS = ((96, (0, 48)), (256, (0, 128, 256)), (512, (0, 384, 768, 1280)))
_DETAIL_WINDOWS = ((320, (0,)), (512, (0, 256)), (1024, (0, 512, 1280)), (2048, (0,)), (4096, (0,)))
_PITCH_RATE = 4000
# In quarters of a sample at that rate: 63 to 533 Hz.
_LAGS = slice(30, 256)
# Frames transformed at once: few enough to stay in the CPU's cache.
_BLOCK = 64


@dataclass(frozen=True)
class Side:
    """Powers are per band, and scale with the part's gain. Details are the ripple of a log spectrum."""

    level: float
    offset: float
    frames: np.ndarray
    seam: np.ndarray
    seam_details: list[np.ndarray]
    quiet_detail: np.ndarray
    hum_detail: np.ndarray
    loud_detail: np.ndarray
    room_detail: np.ndarray
    formant_detail: np.ndarray
    octaves: np.ndarray
    voicing: np.ndarray
    # For each 20 ms, whether it is digital silence.
    silent: np.ndarray


def describe(outward: np.ndarray, rate: int, narrowest: int = RATE) -> Side:
    """Summarise the samples of a part, given in order of their distance from the seam.

    What a rate of `narrowest` cannot hold is left out, so that parts of two rates meet on equal terms.
    """
    samples = _context(outward, rate)
    offset = float(samples.mean())
    through = min(rate, narrowest, RATE)
    samples = resampled(resampled(samples - np.float32(offset), rate, through), through, RATE)
    samples = at_least(samples, _FRAME)
    loudness = max(level(samples, RATE), 1e-6)
    samples /= np.float32(loudness)
    padded = at_least(samples, 4096)

    spectra = _spectra(sliding_window_view(samples, _FRAME)[::HOP])
    frames = spectra @ bank(_FRAME)
    order = np.argsort(np.log(frames[:, 3:] + 1e-9).mean(axis=1), kind="stable")
    long = _spectra(sliding_window_view(padded, 2048)[::1024])
    loud = _typical(spectra[order[len(order) // 3 :]])
    vowels = spectra[np.argsort(frames[:, 6:18].sum(axis=1), kind="stable")[len(frames) // 2 :]]
    seam = [_at_seam(padded, *window) @ bank(_FRAME) for window in _SEAM_WINDOWS]
    octaves, voicing = _pitch(padded)
    return Side(
        level=loudness,
        offset=offset,
        frames=frames * loudness**2,
        seam=np.concatenate(seam) * loudness**2,
        seam_details=[detail(_at_seam(padded, *window)) for window in _DETAIL_WINDOWS],
        quiet_detail=detail(_typical(spectra[order[: len(order) // 8 + 1]])),
        hum_detail=detail(1 / (1 / (uniform_filter1d(long, 2, axis=0) + 1e-9)).mean(axis=0, keepdims=True)),
        loud_detail=detail(loud),
        room_detail=detail(_typical(long)),
        formant_detail=detail(_typical(uniform_filter1d(vowels, 7, axis=1).clip(0)), 49),
        octaves=octaves[: len(frames)],
        voicing=voicing[: len(frames)],
        silent=np.ptp(sliding_window_view(samples, 2 * HOP)[:: 2 * HOP], axis=1) < 1e-3,
    )


def _context(outward: np.ndarray, rate: int) -> np.ndarray:
    """The seconds nearest to the seam. Of a long pause there, the two ends are enough."""
    samples = np.ascontiguousarray(outward[: REACH_S * rate], np.float32)
    frame = samples_in(FRAME_S, rate)
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    # About the mean, without a centred copy of up to 30 s.
    mean, sums = samples.mean(), np.einsum("ij->i", frames)
    powers = np.einsum("ij,ij->i", frames, frames) - mean * (2 * sums - frame * mean)
    onset = int(np.argmax(powers >= powers.max() / 300)) * frame if len(powers) else 0
    if onset > rate:
        samples = np.concatenate([samples[: rate // 2], samples[onset - rate // 2 :]])
    return samples[: CONTEXT_S * rate]


def _spectra(frames: np.ndarray, leaning: bool = False) -> np.ndarray:
    length = frames.shape[1]
    size, window = max(length, _FRAME), hann(length, leaning)
    spectra = np.empty((len(frames), size // 2 + 1), np.float32)
    for start in range(0, len(frames), _BLOCK):
        np.abs(fft.rfft(frames[start : start + _BLOCK] * window, size), out=spectra[start : start + _BLOCK])
    return np.square(spectra, out=spectra)


def _at_seam(samples: np.ndarray, length: int, offsets: tuple[int, ...]) -> np.ndarray:
    return _spectra(np.stack([samples[offset : offset + length] for offset in offsets]), leaning=True)


def _typical(spectra: np.ndarray) -> np.ndarray:
    logs = spectra + 1e-9
    return np.asarray(np.exp(np.log(logs, out=logs).mean(axis=0, keepdims=True)))


def _pitch(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Per frame, the pitch in octaves above 100 Hz, and how periodic the frame is."""
    low = np.pad(resample(samples, RATE, _PITCH_RATE), (0, 64))
    window = hann(160, False)
    frames = sliding_window_view(low, len(window))[:: HOP * _PITCH_RATE // RATE]
    hertz = fft.rfftfreq(256, 1 / _PITCH_RATE).astype(np.float32)
    weight = np.clip((hertz - 45) / 50, 0, 1) * np.clip((1800 - hertz) / 1200, 0, 1)
    taper = fft.irfft(np.abs(fft.rfft(window, 256)) ** 2, 1024)
    taper = np.sqrt(taper[_LAGS] / taper[0])
    lags, strengths = np.empty(len(frames), int), np.empty(len(frames), np.float32)
    # Both are as long as their transform, which saves it a padded copy.
    sound, magnitude = np.zeros((_BLOCK, 256), np.float32), np.zeros((_BLOCK, 513), np.complex64)
    for start in range(0, len(frames), _BLOCK):
        rows = slice(start, start + _BLOCK)
        count = len(frames[rows])
        np.multiply(frames[rows], window, out=sound[:count, : len(window)])
        # A compressed spectrum keeps one strong formant from passing as the pitch.
        magnitude.real[:count, : len(weight)] = np.abs(fft.rfft(sound[:count])) * weight
        correlation = fft.irfft(magnitude[:count])
        strength = correlation[:, _LAGS] / (correlation[:, :1] + 1e-9) / taper
        lags[rows], strengths[rows] = _LAGS.start + strength.argmax(axis=1), strength.max(axis=1)
    return np.log2(4 * _PITCH_RATE / 100 / lags), strengths
