"""The sounds between pauses. A cut can fall only between two of these pieces."""

from collections.abc import Iterator

import numpy as np

from seamline.audio.pitch import stretches
from seamline.sources.segment.frames import PER_S, Frames

VOICED = 0.3
_ABOVE_NOISE_DB = 7
_BELOW_SPEECH_DB = 30
_FRICATIVE_BELOW_SPEECH_DB = 36
_NOTHING_DB = -95  # in the units of `Frames`: two steps of 16 bits
_SHORTEST_PAUSE = 5  # frames
_LONGEST_PIECE = 160
_APART = 15


def _smooth(level: np.ndarray, frames: int) -> np.ndarray:
    from scipy.ndimage import uniform_filter1d

    return np.asarray(uniform_filter1d(level, frames))


def sounding(frames: Frames) -> np.ndarray:
    """True where a frame stands out from the noise around it, and is not far below the speech around it."""
    from scipy.ndimage import grey_closing, grey_opening

    def noise(level: np.ndarray) -> np.ndarray:
        return np.asarray(np.maximum(grey_opening(_smooth(level, 7), 4 * PER_S), _NOTHING_DB))

    low, high = _smooth(frames.low, 3), _smooth(frames.high, 3)
    # A closing follows a quiet speaker down, where a moving maximum would hold her neighbour's level.
    speech = grey_closing(np.maximum(low, high), 2 * PER_S)
    floor = noise(frames.low)
    margin = np.clip((speech - floor) / 3, 4, _ABOVE_NOISE_DB)
    vowel = low > np.maximum(floor + margin, speech - _BELOW_SPEECH_DB)
    fricative = high > np.maximum(noise(frames.high) + _ABOVE_NOISE_DB, speech - _FRICATIVE_BELOW_SPEECH_DB)
    return np.asarray(vowel | fricative)


def _joined(runs: list[tuple[int, int]], pause: int) -> list[tuple[int, int]]:
    joined = runs[:1]
    for start, end in runs[1:]:
        if start - joined[-1][1] < pause:
            joined[-1] = (joined[-1][0], end)
        else:
            joined.append((start, end))
    return joined


def _at_dips(level: np.ndarray, start: int, end: int) -> Iterator[tuple[int, int]]:
    """Speech with no pause is divided at its quietest points, for when a cut cannot be avoided."""
    pending = [(start, end)]
    while pending:
        start, end = pending.pop()
        if end - start <= _LONGEST_PIECE:
            yield start, end
        else:
            dip = start + 20 + int(level[start + 20 : end - 20].argmin())
            pending += [(dip, end), (start, dip)]


def find_pieces(frames: Frames, active: np.ndarray) -> np.ndarray:
    """The first frame and the end of each piece. Faint breaths and clicks count as part of their pause."""
    from scipy.ndimage import maximum_filter1d

    level, active = np.maximum(frames.low, frames.high), active.copy()
    nearby = maximum_filter1d(level, 6 * PER_S)
    for start, end in _joined(stretches(active), _APART):
        faint = level[start:end].max() < nearby[start:end].max() - 18
        if end - start < 6 or (faint and (frames.periodic[start:end] > VOICED).sum() < 6):
            active[start:end] = False
    level = _smooth(level, 7)
    runs = _joined(stretches(active), _SHORTEST_PAUSE)
    return np.array([piece for run in runs for piece in _at_dips(level, *run)], int).reshape(-1, 2)
