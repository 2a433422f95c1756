"""What the segmenter knows of each 10 ms of a recording."""

from dataclasses import dataclass

import numpy as np

from seamline.audio.spectrum import band_centres, mel_power

RATE = 16_000
HOP = 160
PER_S = RATE // HOP
PITCH_HZ = (60, 500)
_LONG = 1024  # 64 ms resolve the harmonics of a low voice
_BINS = 257  # up to 4 kHz
_HELD_FROM_BIN = 40  # 625 Hz: above it, the least waver of a voice moves its harmonics
_HELD_FRAMES = 8  # a voice seldom holds its harmonics still for this long, and an instrument does
_TINY = 1e-12


@dataclass(frozen=True)
class Frames:
    bands: np.ndarray  # dB in each mel band
    low: np.ndarray  # dB from 120 Hz to 2.5 kHz: vowels
    high: np.ndarray  # dB above that: fricatives, which rumble would hide in one sum
    periodic: np.ndarray  # 0 to 1
    pitch: np.ndarray  # octaves above 1 Hz; meaningless where little is periodic
    held: np.ndarray  # the correlation of the spectrum's fine structure with that of 80 ms earlier

    def __len__(self) -> int:
        return len(self.low)

    def __getitem__(self, some: slice) -> "Frames":
        return Frames(*(values[some] for values in vars(self).values()))


def _decibels(power: np.ndarray) -> np.ndarray:
    return np.asarray(10 * np.log10(power + _TINY))


def analyse(wave: np.ndarray) -> Frames:
    """`wave` is at `RATE`. Frame k is centred on the middle of the k-th 10 ms."""
    count = -(-len(wave) // HOP)
    power = mel_power(np.pad(wave, (HOP // 2, 2 * HOP)), RATE, HOP / RATE)[:count]
    power = power.reshape(count, -1, 2).sum(axis=2)
    hz = band_centres(RATE)[::2]
    low, high = power[:, (hz > 120) & (hz <= 2500)].sum(axis=1), power[:, hz > 2500].sum(axis=1)
    harmonics = (np.repeat(values, 2)[:count] for values in _harmonics(wave))
    return Frames(_decibels(power), _decibels(low), _decibels(high), *harmonics)


def _harmonics(wave: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`periodic`, `pitch` and `held`, for every second frame."""
    from scipy.fft import irfft, rfft
    from scipy.ndimage import uniform_filter1d

    padded = np.pad(wave, (_LONG // 2 - HOP, _LONG // 2 + HOP))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _LONG)[:: 2 * HOP]
    taper = np.hanning(_LONG).astype(np.float32)
    pieces = (frames[start : start + 256] * taper for start in range(0, len(frames), 256))
    size = np.concatenate([np.abs(rfft(piece)[:, :_BINS]) for piece in pieces])
    size[:, :5] = 0

    # Magnitudes, not powers, so that no one formant passes for the pitch.
    lags = irfft(size, axis=1)
    shortest, longest = (RATE // 2 // hz for hz in reversed(PITCH_HZ))
    # Only what rises again counts, since rumble is still falling at these lags.
    peaks = (lags[:, :longest] - np.minimum.accumulate(lags[:, :longest], axis=1).clip(0))[:, shortest:]
    periodic, best = peaks.max(axis=1) / (lags[:, 0] + _TINY), shortest + peaks.argmax(axis=1)

    fine = np.sqrt(size[:, _HELD_FROM_BIN:])
    fine -= uniform_filter1d(fine, 13, axis=1)
    fine /= np.linalg.norm(fine, axis=1, keepdims=True) + _TINY
    held = np.zeros(len(fine), np.float32)
    step = _HELD_FRAMES // 2
    held[step // 2 : step // 2 + len(fine[step:])] = np.einsum("ij,ij->i", fine[step:], fine[:-step])
    return periodic, np.log2(RATE / 2 / best), held
