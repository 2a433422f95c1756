"""A small network that estimates overlapping speech, background sound and reverberation.

It runs on numpy, and hears only what lies below 4 kHz, so it judges a telephone call as it does a studio
recording. `scripts/tools/fit_conditions.py` fits the weights in `conditions.npz`.
New weights need a new version of each step that runs it: conditions, segments and the two that transcribe.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from seamline.audio.pcm import resample

Map = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]
RATE, HOP = 8_000, 160
FRAME_S = HOP / RATE
WEIGHTS = Path(__file__).with_name("conditions.npz")
DILATIONS = (1, 2, 4, 8, 16, 3)
# Each 3 x 3 convolution's stride along frequency, over the spectrum and over the pitch salience.
STRIDES = {"spectrum": (1, 2, 2), "salience": (1, 2)}
QUIETEST_DB = -30  # the least background and reverberation that it was taught to tell

_WINDOW, _BINS = 384, slice(3, 179)  # 48 ms, and 62 Hz to 3.7 kHz
_TAPER = np.hanning(_WINDOW + 1)[:-1].astype(np.float32)
_HZ = np.fft.rfftfreq(_WINDOW, 1 / RATE)[_BINS].astype(np.float32)
_PITCHES = np.geomspace(65, 500, 96, dtype=np.float32)
_LOW, _HIGH = np.exp(-((_HZ / 900) ** 2)), np.exp(-(((_HZ - 1600) / 1000) ** 2))
_LOW_COMB, _HIGH_COMB = (
    np.cos(2 * np.pi * _HZ[:, None] / _PITCHES) * (6 * band / band.sum())[:, None] for band in (_LOW, _HIGH)
)
_LEVEL_FRAMES = 251  # the spectrum is taken relative to the loudest of so many frames
_BLOCK, _CONTEXT = 600, sum(DILATIONS) + 3  # frames in one pass, and how far the network sees


def power_spectrum(wave: np.ndarray) -> np.ndarray:
    """(frames, bins) of audio at `RATE`. Frame k is centred on the middle of the k-th 20 ms."""
    from scipy.fft import rfft

    margin = (_WINDOW - HOP) // 2
    padded = np.pad(
        wave.astype(np.float32, copy=False), (margin, margin + (-len(wave) % HOP if len(wave) else HOP))
    )
    frames = np.lib.stride_tricks.sliding_window_view(padded, _WINDOW)[::HOP]
    return np.asarray(np.abs(rfft(frames * _TAPER)[:, _BINS]) ** 2)


def log_spectrum(power: np.ndarray) -> np.ndarray:
    """Scaled to about -1.5 to 2.5, whatever the recording's level."""
    from scipy.ndimage import maximum_filter1d

    level = maximum_filter1d(power.sum(axis=1), _LEVEL_FRAMES)[:, None] + np.float32(1e-12)
    return np.asarray(np.log10(power / level + np.float32(1e-8)) / 2 + 2.5)


def features(spectrum: np.ndarray) -> dict[str, np.ndarray]:
    """The network's two inputs, each (frames, rows, 8), from a `log_spectrum`.

    A second voice shows as harmonics that the strongest pitch does not explain, so both inputs mark those.
    """
    from scipy.ndimage import uniform_filter1d

    fine = spectrum - uniform_filter1d(spectrum, 15, axis=1)
    magnitude = np.exp(2 * (spectrum - spectrum.max(axis=1, keepdims=True)))
    peaks = magnitude - uniform_filter1d(magnitude, 15, axis=1)
    low, strong = fine @ _LOW_COMB, 2 * peaks @ _LOW_COMB
    # A soft choice of the strongest pitch, so that rounding cannot flip it.
    score = 160 * (low + strong)
    choice = np.exp(np.maximum(score - score.max(axis=1, keepdims=True), -30))
    pitch = choice @ _PITCHES / choice.sum(axis=1)
    harmonic = np.cos(2 * np.pi * _HZ / pitch[:, None])
    unexplained = (fine - harmonic * uniform_filter1d(2 * fine * harmonic, 25, axis=1)) @ _LOW_COMB
    layers = {
        "spectrum": (spectrum, 3 * fine * harmonic),
        "salience": (low, strong, fine @ _HIGH_COMB, 2 * unexplained),
    }
    return {
        name: np.concatenate([layer.reshape(len(layer), -1, 8 // len(group)) for layer in group], axis=2)
        for name, group in layers.items()
    }


@cache
def _weights() -> dict[str, np.ndarray]:
    with np.load(WEIGHTS) as stored:
        return {name: np.ascontiguousarray(values.T, np.float32) for name, values in stored.items()}


def _linear(name: str, values: np.ndarray) -> np.ndarray:
    return np.asarray(values @ _weights()[f"{name}.weight"] + _weights()[f"{name}.bias"])


def _convolved(name: str, values: np.ndarray) -> np.ndarray:
    for depth, stride in enumerate(STRIDES[name]):
        padded = np.pad(values, ((1, 1), (1, 1), (0, 0)))
        patches = np.lib.stride_tricks.sliding_window_view(padded, (3, 3, values.shape[2]))[:, ::stride]
        flat = _linear(f"{name}{depth}", patches.reshape(-1, 9 * values.shape[2]))
        values = np.maximum(flat, 0).reshape(*patches.shape[:2], -1)
    return values


def outputs(inputs: dict[str, np.ndarray]) -> np.ndarray:
    """For each frame: the log-odds of overlap and of background, the reverberation, and its log-weight."""
    spectrum, salience = (_convolved(name, inputs[name]) for name in STRIDES)
    joined = np.hstack([spectrum.reshape(len(spectrum), -1), salience.max(axis=1), salience.mean(axis=1)])
    state = _linear("join", joined)
    for depth, step in enumerate(DILATIONS):
        padded = np.pad(state, ((step, step), (0, 0)))
        around = np.hstack([padded[: -2 * step], state, padded[2 * step :]])
        state = state + np.maximum(_linear(f"time{depth}", around), 0)
    return _linear("out", state)


@dataclass(frozen=True)
class Conditions:
    """A value for each 20 ms of a recording."""

    power: np.ndarray
    overlap: np.ndarray  # the probability that two people speak
    background: np.ndarray  # the share of the power that is not speech
    reverb: np.ndarray  # dB
    reverb_weight: np.ndarray  # how much the frame says of the room. They sum to 1

    def overlap_s(self) -> float:
        # A steep ramp and not a threshold, so that another machine's rounding cannot add a frame.
        return float(np.clip((self.overlap - 0.45) * 10, 0, 1).sum() * FRAME_S)

    def background_db(self) -> float:
        ratio = (self.power @ self.background) / (self.power @ (1 - self.background) + 1e-12)
        return float(np.clip(10 * np.log10(ratio + 1e-12), QUIETEST_DB, -QUIETEST_DB))

    def reverb_db(self) -> float:
        return float(np.clip(self.reverb @ self.reverb_weight, QUIETEST_DB, -QUIETEST_DB))


def measure(samples: np.ndarray, rate: int) -> dict[str, float]:
    """Each measure by the name of its column."""
    found = estimate(samples, rate)
    return {
        "overlap_s": round(found.overlap_s(), 3),
        "background_db": round(found.background_db(), 3),
        "reverb_db": round(found.reverb_db(), 3),
    }


def _one_pass(spectrum: np.ndarray) -> np.ndarray:
    return outputs(features(spectrum))


def estimate(samples: np.ndarray, rate: int, map_: Map = map) -> Conditions:
    from scipy.special import expit, softmax

    power = power_spectrum(resample(samples, rate, RATE))
    spectrum, starts = log_spectrum(power), range(0, len(power), _BLOCK)
    passes = map_(_one_pass, [spectrum[max(0, at - _CONTEXT) : at + _BLOCK + _CONTEXT] for at in starts])
    blocks = [found[min(at, _CONTEXT) :][:_BLOCK] for at, found in zip(starts, passes, strict=True)]
    overlap, background, reverb, weight = np.concatenate(blocks).astype(np.float64).T
    return Conditions(power.sum(axis=1), expit(overlap), expit(background), 10 * reverb - 15, softmax(weight))
