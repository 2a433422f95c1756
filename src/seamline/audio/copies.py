"""Find the same recording again, after a gain, a trim, resampling or a lossy codec.

A fingerprint has a 32-bit word for each 16 ms: the signs of how the spectrum's slopes change, after Haitsma
and Kalker. A few words that a codec is unlikely to flip are its anchors. A recording is laid over those
whose anchors it holds, and compared bit by bit, so none is compared with all the others.
"""

from collections.abc import Callable, Container, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import itemgetter
from typing import Generic, TypeVar

import numpy as np

from seamline.audio import pcm
from seamline.audio.bands import band_powers

LIBRARIES = ("numpy", "scipy", "soxr")
MIN_OVERLAP = 0.6
HOP_S = 0.016
RATE, _WINDOW, HOP, _LAG = 4000, 1024, 64, 6
_EDGES = np.rint(np.geomspace(180, 1850, 34) * _WINDOW / RATE).astype(int)
_QUIET = 10**-3.0  # of the loud frames' power
_ANCHOR_EVERY, _LEAST_ANCHORS = 6, 40
_CONTEXT = 16  # frames from an anchor to the words that are checked before any fingerprint is read
_SMOOTHING = 31
_MAX_FLIPPED = 7.5  # bits of 32, on average; unrelated sounds differ in 16
_LEAST_FRAMES = 20
_PARTNERS = 8  # the most anchors that one word is compared with, however common it is
BITS = np.uint32(1) << np.arange(32, dtype=np.uint32)

_ANCHOR = np.dtype([("word", "<u4"), ("before", "<u4"), ("after", "<u4"), ("frame", "<i4"), ("owner", "<i4")])

Key = TypeVar("Key")


@dataclass(frozen=True)
class Copy:
    """`overlap` is the share of its sound that kept recordings hold, and `of` the one that holds most."""

    of: int
    overlap: float


def frame_words(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """Each frame's word, which is 0 in a pause, and how far its weakest bits are from flipping."""
    low = np.pad(pcm.resample(samples.astype(np.float32, copy=False), rate, RATE), _WINDOW // 2)
    bands = band_powers(low, _WINDOW, HOP, _EDGES)
    power = bands.sum(axis=1)
    loud = power > _QUIET * np.quantile(power, 0.95)
    # The floor keeps a codec's noise, in the valleys of the spectrum, from deciding a bit.
    slopes = np.diff(np.log(bands + 1e-4 * power[:, None] + 1e-20), axis=1)
    change = slopes[_LAG:] - slopes[:-_LAG]
    words = np.packbits(change > 0, axis=1).view("<u4")[:, 0] * (loud[_LAG:] & loud[:-_LAG])
    return words, np.sort(np.abs(change), axis=1)[:, :3].sum(axis=1) * (words > 0)


def anchor_frames(words: np.ndarray, safety: np.ndarray) -> np.ndarray:
    count = min(np.count_nonzero(words), max(_LEAST_ANCHORS, np.count_nonzero(words) // _ANCHOR_EVERY))
    return np.argsort(-safety, kind="stable")[:count]


def fingerprint(samples: np.ndarray, rate: int) -> np.ndarray:
    """Two rows of uint32: each frame's word, and 1 where the frame is an anchor."""
    return with_anchors(*frame_words(samples, rate))


def with_anchors(words: np.ndarray, safety: np.ndarray) -> np.ndarray:
    anchors = np.zeros(len(words), "<u4")
    anchors[anchor_frames(words, safety)] = 1
    return np.stack([words, anchors])


def sound_s(marks: np.ndarray) -> float:
    """How long a fingerprinted recording is, without its pauses."""
    return np.count_nonzero(marks[0]) * HOP_S


class Index(Generic[Key]):
    """The anchors of many recordings. Give those that you would rather keep first.

    Only the anchors are held in memory, and `load` is called whenever a key's fingerprint is needed.
    """

    def __init__(self, keys: Sequence[Key], load: Callable[[Key], np.ndarray]) -> None:
        self._keys, self._load = keys, load
        anchors_by_clip = (_anchors(load(key), owner) for owner, key in enumerate(keys))
        anchors = np.concatenate([np.empty(0, _ANCHOR), *anchors_by_clip])
        self._anchors = anchors[np.argsort(anchors["word"], kind="stable")]
        self._words = np.ascontiguousarray(self._anchors["word"])

    def shifts(self, marks: np.ndarray) -> list[list[int]]:
        """The recordings that have one of these words as an anchor, and by how many frames it comes later."""
        loud, anchored = np.flatnonzero(marks[0]), np.flatnonzero(marks[1])
        # Its own anchors are looked up with each bit flipped too, which finds harshly coded copies.
        words = np.concatenate([marks[0][loud], (marks[0][anchored, None] ^ BITS).ravel()])
        frames = np.concatenate([loud, anchored.repeat(len(BITS))])
        first = np.searchsorted(self._words, words)
        places = np.minimum(first[:, None] + np.arange(_PARTNERS), len(self._words) - 1)
        hits = np.nonzero(self._words[places] == words[:, None])
        theirs, frames, padded = self._anchors[places[hits]], frames[hits[0]], np.pad(marks[0], _CONTEXT)
        before, after = theirs["before"] ^ padded[frames], theirs["after"] ^ padded[frames + 2 * _CONTEXT]
        likely = np.minimum(np.bitwise_count(before), np.bitwise_count(after)) <= _MAX_FLIPPED
        found = np.stack([theirs["owner"], theirs["frame"] - frames], axis=1)[likely]
        return list(np.unique(found, axis=0).tolist())

    def copy(self, index: int, kept: Container[int], min_overlap: float = MIN_OVERLAP) -> Copy | None:
        """Whether the recordings in `kept` hold enough of this one, between them, to make it a copy."""
        marks = self._load(self._keys[index])
        words, shared = marks[0], dict[int, np.ndarray]()
        for other, shifts in groupby(self.shifts(marks) if words.any() else [], itemgetter(0)):
            if other in kept:
                theirs = self._load(self._keys[other])[0]
                overlays = (_shared(words, theirs, shift) for _, shift in shifts)
                shared[other] = max(overlays, key=np.count_nonzero)
        if not shared:
            return None
        held = np.count_nonzero(np.any(list(shared.values()), axis=0))
        overlap = held / np.count_nonzero(words)
        if held < _LEAST_FRAMES or overlap < min_overlap:
            return None
        return Copy(max(shared, key=lambda other: np.count_nonzero(shared[other])), float(overlap))


def find_copies(
    keys: Sequence[Key], load: Callable[[Key], np.ndarray], min_overlap: float = MIN_OVERLAP
) -> dict[int, Copy]:
    """The positions of the recordings that repeat earlier ones. No copy is a copy of a copy."""
    index, kept, copies = Index(keys, load), set[int](), {}
    for position in range(len(keys)):
        if copy := index.copy(position, kept, min_overlap):
            copies[position] = copy
        else:
            kept.add(position)
    return copies


def stretch(marks: np.ndarray, theirs: np.ndarray) -> tuple[float, float] | None:
    """The seconds of another recording that this one lies over, if it repeats any."""
    shifts = [shift for _, shift in Index([0], lambda _: theirs).shifts(marks)] if theirs[1].any() else []
    held = {shift: np.count_nonzero(_shared(marks[0], theirs[0], shift)) for shift in shifts}
    if not any(held.values()):
        return None
    shift = max(held, key=held.__getitem__)
    return max(0, shift) * HOP_S, (min(shift + marks.shape[1], theirs.shape[1]) + _LAG) * HOP_S


def _anchors(marks: np.ndarray, owner: int) -> np.ndarray:
    frames, words = np.flatnonzero(marks[1]), np.pad(marks[0], _CONTEXT)
    anchors = np.empty(len(frames), _ANCHOR)
    anchors["word"], anchors["frame"], anchors["owner"] = marks[0][frames], frames, owner
    anchors["before"], anchors["after"] = words[frames], words[frames + 2 * _CONTEXT]
    return anchors


def _shared(words: np.ndarray, theirs: np.ndarray, shift: int) -> np.ndarray:
    """Which of our frames they hold, `shift` frames later."""
    start, end = max(0, -shift), min(len(words), len(theirs) - shift)
    ours, aligned = words[start:end], theirs[start + shift : end + shift]
    both = np.flatnonzero((ours > 0) & (aligned > 0))
    flipped = np.pad(np.bitwise_count(ours[both] ^ aligned[both]), _SMOOTHING // 2, mode="symmetric")
    shared = np.zeros(len(words), bool)
    shared[start + both] = np.convolve(flipped, np.ones(_SMOOTHING), "valid") <= _MAX_FLIPPED * _SMOOTHING
    return shared
