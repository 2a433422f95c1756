"""Find where a known stretch of audio lies in other recordings, without having that audio.

A stretch's landmarks are the anchors of its fingerprint (`copies.py`), about ten a second: each is a frame
and the hash of its word. They vote for an offset in a recording. Those that a release stores are coarse:
they keep 24 bits of each hash, so that the fingerprint cannot be read back from them.
"""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
import soxr

from seamline.audio.copies import BITS, HOP, HOP_S, RATE, anchor_frames, frame_words

LANDMARK = np.dtype([("frame", "<i4"), ("hash", "<u4")])
_COARSE = np.uint32(0xFFFFFF00)
_CHUNK, _MARGIN = 4_000, 16  # frames that are analysed at once, and that a chunk needs on either side
_EDGE = 6  # frames whose window reaches well past the end of the audio
_QUERY = 8_000  # frames that are looked up at once
_PARTNERS = 16  # the most landmarks that one word votes for, however common it is
_MIN_VOTES = 8
_MIN_SAFETY = 10  # the words of a steady tone are rounding noise, and alike for other tones
# The share of the landmarks that must be found. Unrelated real speech stays under 0.1, and a 32 kbit/s MP3
# over 0.55 where a flipped bit is forgiven. An exact search finds half as many.
_MIN_SHARE = {True: 0.5, False: 0.25}
_MIN_REACH = 0.6  # of the overlap, from the first vote to the last: a shared jingle makes no copy


class Match(NamedTuple):
    stretch: int
    offset_s: float  # where the stretch starts in the recording. It may be negative


def of_recording(blocks: Iterable[tuple[np.ndarray, int]]) -> np.ndarray:
    """Each frame's word and its safety, as two rows of uint32. Memory does not grow with the audio."""
    done, held, lead = [np.empty((2, 0), "<u4")], np.empty(0, np.float32), 0

    def analyse(samples: np.ndarray, end: int | None) -> None:
        words, safety = frame_words(samples, RATE)
        done.append(np.stack([words, np.ceil(safety * 1000)])[:, lead:end].astype("<u4"))

    for low in _resampled(blocks):
        held = np.concatenate([held, low])
        while len(held) >= (lead + _CHUNK + 2 * _MARGIN) * HOP:
            analyse(held[: (lead + _CHUNK + _MARGIN) * HOP], lead + _CHUNK)
            held, lead = held[(lead + _CHUNK - _MARGIN) * HOP :], _MARGIN
    if len(held):
        analyse(held, None)
    return np.concatenate(done, axis=1)


def _resampled(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    stream = None
    for block, rate in blocks:
        stream = stream or soxr.ResampleStream(rate, RATE, 1, quality="LQ")
        yield stream.resample_chunk(np.clip(block, -1e3, 1e3).astype(np.float32))
    if stream:
        yield stream.resample_chunk(np.empty(0, np.float32), last=True)


def _hashed(words: np.ndarray) -> np.ndarray:
    return np.asarray(words * np.uint32(2654435761))


def laid_out(parts: Sequence[tuple[float, np.ndarray]]) -> np.ndarray:
    """A recording's fingerprint, as far as those of some of its parts give it. Each comes with its start."""
    starts = [round(start_s / HOP_S) for start_s, _ in parts]
    whole = np.zeros(
        (2, max(start + part.shape[1] for start, (_, part) in zip(starts, parts, strict=True))), "<u4"
    )
    for start, (_, part) in zip(starts, parts, strict=True):
        edge = _EDGE if part.shape[1] >= 2 * (_MIN_VOTES + _EDGE) else 0
        whole[:, start + edge : start + part.shape[1] - edge] = part[:, edge : part.shape[1] - edge]
    return whole


def of_stretch(
    recording: np.ndarray, start_s: float, end_s: float, coarse: bool, around_s: float = 0
) -> bytes:
    """A stretch's landmarks. `around_s` adds the audio beside it, to find a mostly removed stretch."""
    first = max(0, round((start_s - around_s) / HOP_S))
    words, safety = recording[:, first : round((end_s + around_s) / HOP_S)]
    # The words at a recording's ends change when it is trimmed, or lies in a longer one.
    positions = first + np.arange(len(words))
    inner = words * ((positions >= _EDGE) & (positions < recording.shape[1] - _EDGE))
    words = inner if np.count_nonzero(inner) >= 2 * _MIN_VOTES else words
    frames = np.sort(anchor_frames(words, safety.astype(np.int64) * (words > 0)))
    if not len(frames) or np.median(safety[words > 0]) < _MIN_SAFETY:
        return b""
    found = np.empty(len(frames), LANDMARK)
    found["frame"] = positions[frames] - round(start_s / HOP_S)
    found["hash"] = _hashed(words[frames]) & (_COARSE if coarse else ~np.uint32(0))
    return found.tobytes()


class LandmarkIndex:
    """A coarse index is small, so it can afford to forgive one flipped bit in each word."""

    def __init__(self, stretches: Sequence[bytes], coarse: bool) -> None:
        self._coarse = coarse
        every = np.frombuffer(b"".join(stretches), LANDMARK)
        self._starts = np.cumsum([0, *(len(stretch) // LANDMARK.itemsize for stretch in stretches)])
        self._frames, self._order = every["frame"], np.argsort(every["hash"], kind="stable")
        self._hashes = every["hash"][self._order]
        self._present = np.zeros(1 << 24, bool)
        self._present[self._hashes >> 8] = True

    def _votes(self, words: np.ndarray) -> Iterator[np.ndarray]:
        """Two rows: a landmark, and by how many frames it comes later in the recording."""
        flips = np.append(BITS, np.uint32(0)) if self._coarse else np.zeros(1, np.uint32)
        loud = np.flatnonzero(words)
        for frames in np.array_split(loud, len(loud) // _QUERY + 1):
            hashes = _hashed(words[frames, None] ^ flips).ravel()
            likely = np.flatnonzero(self._present[hashes >> 8])
            hashes = hashes[likely] & _COARSE if self._coarse else hashes[likely]
            places = np.searchsorted(self._hashes, hashes)[:, None] + np.arange(_PARTNERS)
            inside = places < len(self._hashes)
            query, partner = np.nonzero(inside & (self._hashes[places * inside] == hashes[:, None]))
            landmarks = self._order[places[query, partner]]
            yield np.stack([landmarks, frames[likely[query] // len(flips)] - self._frames[landmarks]])

    def find(self, recording: np.ndarray) -> list[Match]:
        landmarks, shifts = np.concatenate(list(self._votes(recording[0])), axis=1)
        if len(landmarks) < _MIN_VOTES:
            return []
        # An offset that lies between two frames gets the votes of both.
        stretches = np.searchsorted(self._starts, landmarks, "right") - 1
        votes = np.concatenate([np.stack([stretches, shifts - step, landmarks]) for step in (0, 1)], axis=1)
        votes = np.unique(votes, axis=1)
        bins, firsts, counts = np.unique(votes[:2], axis=1, return_index=True, return_counts=True)
        found: dict[int, list[float]] = {}
        for at in sorted(np.flatnonzero(counts >= _MIN_VOTES), key=lambda at: -counts[at]):
            stretch, shift = bins[:, at].tolist()
            voted = self._frames[votes[2, firsts[at] : firsts[at] + counts[at]]]
            if any(abs(shift - other) < _MARGIN for other in found.get(stretch, ())):
                continue
            own = self._frames[self._starts[stretch] : self._starts[stretch + 1]]
            own = np.union1d(voted, own[(own + shift >= _EDGE) & (own + shift < recording.shape[1] - _EDGE)])
            enough = len(voted) >= _MIN_SHARE[self._coarse] * len(own)
            if enough and np.ptp(voted) >= _MIN_REACH * np.ptp(own):
                near = slice(max(0, at - 3), at + 4)
                weights = counts[near] * ((bins[0, near] == stretch) & (abs(bins[1, near] - shift) <= 3))
                found.setdefault(stretch, []).append(float(np.average(bins[1, near], weights=weights)))
        return [
            Match(stretch, round((shift + 0.5) * HOP_S, 3))
            for stretch in sorted(found)
            for shift in found[stretch]
        ]
