"""Trim the silence at a clip's ends, and bring it to a loudness."""

import math

import numpy as np

from seamline.audio import pcm
from seamline.audio.level import decibels, samples_in
from seamline.audio.loudness import lufs
from seamline.audio.quality import (
    HOP_S,
    frame_bands,
    noise_bands,
    smoothed,
    without_digital_silence,
)

_ABOVE_NOISE = 4
_FAINTEST = 10**-4.0  # of the loud frames' power


def speech_span(samples: np.ndarray, rate: int, margin_s: float) -> tuple[int, int]:
    """The span from the first sound to the last, plus a margin. Steady noise does not count as sound."""
    bands, unpadded = frame_bands(samples, rate), frame_bands(without_digital_silence(samples, rate), rate)
    if bands is None or unpadded is None:
        return 0, len(samples)
    loud = np.quantile(unpadded[:, 1:].sum(axis=1), 0.9)
    excess = np.maximum(smoothed(bands) - _ABOVE_NOISE * noise_bands(unpadded), 0)[:, 1:].sum(axis=1)
    if not len(sounding := np.flatnonzero(excess > _FAINTEST * loud)):
        return 0, len(samples)
    hop, margin = samples_in(HOP_S, rate), samples_in(margin_s, rate)
    start, end = sounding[0] * hop - margin, (sounding[-1] + 2) * hop + margin
    return int(max(start, 0)), len(samples) if end + hop > len(samples) else int(end)


def gain_db(samples: np.ndarray, rate: int, target: float, peak: float) -> tuple[float | None, bool]:
    """The gain to a loudness, and whether `peak` held it back. None where there is no loudness to measure."""
    if (loudness := lufs(samples, rate)) is None:
        return None, False
    # Once more at the new level, where the standard's absolute gate leaves out other blocks.
    wanted = target - loudness
    wanted += target - (lufs(samples * np.float32(10 ** (wanted / 20)), rate) or target)
    most = math.floor(100 * decibels(peak / pcm.peak(samples))) / 100
    return min(round(wanted, 2), most), most < round(wanted, 2)


def scaled(samples: np.ndarray, gain_db: float) -> np.ndarray:
    """The 16-bit samples after a gain."""
    return pcm.to_int16(samples * np.float32(10 ** (gain_db / 20)))


def trimmed(samples: np.ndarray, rate: int, file_rate: int, head: int, tail: int) -> np.ndarray:
    """Cut off `head` and `tail`, which are counted in samples of the source file."""
    start, end = (samples_in(frames / file_rate, rate) for frames in (head, tail))
    return samples[start : len(samples) - end]
