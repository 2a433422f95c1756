"""How likely it is that a run of pieces is all one voice.

Each recording is its own yardstick, so nothing here is trained. What differs between neighbouring moments is
taken for the words, and what varies more slowly than that for the voices. A run of pieces is then scored by
its marginal likelihood under one Gaussian voice, as in probabilistic LDA.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from seamline.sources.segment.frames import HOP, PER_S, Frames
from seamline.sources.segment.pieces import VOICED

Embed = Callable[[Sequence[np.ndarray]], np.ndarray]
# In frames: how far apart two means must be to differ by their words alone, and the length of a voice's mean.
_SPECTRA_SPAN, _MODEL_SPAN, _VOICE_SPAN = 45, 130, 200
_HALF_TRUSTED_STEPS = 40
_DRIFT = 0.15  # the slow variance that one voice has of its own
_LEAST_BETWEEN = 0.02
_MODEL_AXES = 24


@dataclass(frozen=True)
class Evidence:
    """Running totals over the pieces, along axes on which the mean of one second has a variance of 1."""

    seconds: np.ndarray
    sums: np.ndarray
    between: np.ndarray  # the variance of voices along each axis
    weight: float  # below 1 for a short recording, in which chance alone finds axes that vary

    def one_voice(self, firsts: np.ndarray, end: int) -> np.ndarray:
        """The log-likelihood, up to a constant, of the pieces from each of `firsts` to `end`."""
        spread = 1 + (self.seconds[end] - self.seconds[firsts])[:, None] * self.between
        sums = self.sums[end] - self.sums[firsts]
        return np.asarray(self.weight * (self.between * sums**2 / spread - np.log(spread)).sum(axis=1) / 2)


def _means(totals: np.ndarray, span: int) -> np.ndarray:
    return np.asarray((totals[span::5] - totals[:-span:5]) / span)


def _evidence(values: np.ndarray, at: np.ndarray, pieces: np.ndarray, span: int) -> Evidence | None:
    """`values` has a row for each frame in `at`. Means `span` frames apart are taken to be independent."""
    from scipy.linalg import eigh

    slow = max(_VOICE_SPAN, 2 * span)
    if len(values) < slow + span:
        return None
    totals = np.cumsum(np.vstack([np.zeros(values.shape[1]), values - values.mean(axis=0)]), axis=0)
    means = _means(totals, span)
    steps = means[span // 5 :] - means[: -span // 5]
    within = steps.T @ steps / (2 * len(steps)) * span / PER_S
    # A short recording has too few steps for a full matrix, and borrows the shape of the frames' own.
    shape = np.cov(values.T) + 1e-6 * np.eye(len(within))
    prior = shape * np.trace(np.linalg.solve(shape, within)) / len(within) + 1e-9 * np.eye(len(within))
    trust = len(values) / (len(values) + _HALF_TRUSTED_STEPS * span)
    means = _means(totals, slow)
    variances, axes = eigh(means.T @ means / len(means), trust * within + (1 - trust) * prior)
    between = np.maximum(variances - PER_S / slow - _DRIFT, _LEAST_BETWEEN)
    edges = np.searchsorted(at, np.append(pieces[:, 0], pieces[-1, 1]))
    return Evidence(edges / PER_S, totals[edges] @ axes / PER_S, between, min(1, 3 * trust))


def _inside(frames: Frames, pieces: np.ndarray) -> np.ndarray:
    inside = np.zeros(len(frames), bool)
    for start, end in pieces:
        inside[start:end] = True
    return inside


def from_spectra(frames: Frames, pieces: np.ndarray) -> Evidence | None:
    """Speaker evidence from the mel bands and the pitch. None with too little speech."""
    from scipy.ndimage import maximum_filter1d

    loud = frames.low > maximum_filter1d(frames.low, PER_S) - 35
    at = np.flatnonzero(_inside(frames, pieces) & loud)
    voiced = at[frames.periodic[at] > VOICED]
    if not len(voiced):
        return None
    pitch = np.interp(at, voiced, frames.pitch[voiced])
    bands = np.maximum(frames.bands[at], frames.low[at, None] - 70)
    return _evidence(np.column_stack([bands, pitch, frames.periodic[at]]), at, pieces, _SPECTRA_SPAN)


def from_model(wave: np.ndarray, pieces: np.ndarray, embed: Embed) -> Evidence | None:
    """Speaker evidence from a model's embedding of each piece. Short pieces join a neighbour."""
    cells = pieces[:1].tolist()
    for start, end in pieces[1:].tolist():
        first, last = cells[-1]
        if start - last < 15 and min(last - first, end - start) < 60 and end - first <= 200:
            cells[-1][1] = end
        else:
            cells.append([start, end])
    cells = [(start, end) for start, end in cells if end - start >= 30]
    if len(cells) < 8:
        return None
    # In steps of 0.1 s, since clips of one length share a pass.
    vectors = embed([wave[start * HOP :][: (end - start) // 10 * 10 * HOP] for start, end in cells])
    lengths = np.array([end - start for start, end in cells])
    vectors = vectors - np.average(vectors, axis=0, weights=lengths)
    axes = np.linalg.svd(vectors * np.sqrt(lengths)[:, None], full_matrices=False)[2]
    values = np.repeat(vectors @ axes[: min(_MODEL_AXES, len(cells) // 4)].T, lengths, axis=0)
    at = np.concatenate([np.arange(start, end) for start, end in cells])
    return _evidence(values, at, pieces, _MODEL_SPAN)
