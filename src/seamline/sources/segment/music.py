"""Tell music from speech with no model: it holds its notes, or keeps a beat."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from seamline.audio.pitch import stretches
from seamline.sources.segment.frames import PER_S, Frames

Mean = Callable[[np.ndarray], Any]
_SHORTEST_S = 2
_BEAT_LAGS = range(20, 120)  # frames
_BEAT, _BEAT_THROUGHOUT = 0.42, 0.36
_HELD, _HELD_THROUGHOUT = 0.15, 0.05
# Syllables make the level dip, and each dB of that counts against held notes: speech over music is speech.
_HELD_PER_DB, _MOST_DB = 0.07, 7


def _mean(values: np.ndarray, seconds: float) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(values, round(seconds * PER_S), axis=0))


def _held(frames: Frames, over: Mean) -> np.ndarray:
    from scipy.ndimage import grey_closing, maximum_filter1d

    loud = np.clip(frames.low - maximum_filter1d(frames.low, PER_S) + 20, 0, 1)
    level = _mean(frames.low, 0.03)
    dips = over(np.minimum(25, grey_closing(level, 40) - level))
    held = over(loud * frames.held) / (over(loud) + 1e-6)
    return np.asarray(held - _HELD_PER_DB * np.minimum(dips, _MOST_DB))


def _beat(frames: Frames, over: Mean) -> np.ndarray:
    """How well the onsets repeat, at the best period."""
    bands = frames.bands.reshape(len(frames), 8, -1).mean(axis=2)
    bands = np.maximum(bands, bands.max() - 60)
    onsets = _mean(np.maximum(0, bands - np.roll(bands, 2, axis=0)), 0.03)
    onsets -= _mean(onsets, 0.31)
    # Evened out, so that a few strong onsets cannot make a beat.
    onsets /= np.sqrt(_mean((onsets**2).sum(axis=1), 1) + 0.1)[:, None]
    best = np.zeros(len(frames), np.float32)
    for lag in _BEAT_LAGS:
        products = np.zeros_like(best)
        products[lag // 2 :][: len(onsets[lag:])] = np.einsum("ij,ij->i", onsets[lag:], onsets[:-lag])
        best = np.maximum(best, over(products))
    return best


def music(frames: Frames) -> np.ndarray:
    """True for each frame of a passage of music."""
    found = np.zeros(len(frames), bool)
    held, beat = _held(frames, partial(_mean, seconds=2)), _beat(frames, partial(_mean, seconds=5))
    for start, end in stretches((held > _HELD) | (beat > _BEAT)):
        found[start:end] = end - start >= _SHORTEST_S * PER_S
    return found


def is_music(frames: Frames) -> bool:
    """Whether a whole clip is music. This finds what `music` misses beside speech."""
    if _held(frames, np.mean) > _HELD_THROUGHOUT:
        return True
    return len(frames) >= 4 * PER_S and bool(_beat(frames, np.mean).max() > _BEAT_THROUGHOUT)
