"""Find where in a book some heard words are, by chaining the runs of three words that both share."""

import zlib
from array import array
from collections.abc import Iterable, Sequence

import numpy as np

from seamline.sources.align.words import find_words, letters

_MOST_PLACES = 32  # of one trigram
_JUMP = 6  # in shared trigrams: what it takes to believe that the reader went elsewhere
_DRIFT = 0.03  # for each word that only one side has, between two trigrams
_MARGIN = 40  # words


def _hashes(words: Iterable[str]) -> "array[int]":
    return array("I", (zlib.crc32(letters(word).encode()) for word in words))


def _trigrams(hashes: "array[int]") -> np.ndarray:
    values = np.frombuffer(hashes, np.uint32)
    return np.asarray((values[:-2] * np.uint32(1_000_003) ^ values[1:-1]) * np.uint32(999_983) ^ values[2:])


class Index:
    """Twelve bytes for each word of the text."""

    def __init__(self, text: str) -> None:
        self.text, offsets, hashes = text, array("I"), array("I")
        for found in find_words(text):
            offsets.append(found.start())
            hashes.append(zlib.crc32(letters(found[0]).encode()))
        self.offsets = np.frombuffer(offsets, np.uint32)
        trigrams = _trigrams(hashes)
        self._places = np.argsort(trigrams, kind="stable").astype(np.int32)
        self._trigrams = trigrams[self._places]

    def __len__(self) -> int:
        return len(self.offsets)

    def passages(self, heard: Sequence[str], resume: int = 0) -> list[tuple[int, int]]:
        """The stretches of the text that `heard` may be from, as offsets, in the order of the reading.

        `resume` is the offset at which the reader is expected to go on.
        """
        if len(self) <= 2 * len(heard) + _MARGIN:
            return [(0, len(self.text))]
        chain = self._chain(heard, int(np.searchsorted(self.offsets, resume)))
        # Each trigram may reach as far as its neighbours in the audio, since what lies between is unknown.
        reach = np.diff([0, *(index for index, _ in chain), len(heard)]) + _MARGIN
        found: list[list[int]] = []
        for (_, place), before, after in zip(chain, reach, reach[1:], strict=False):
            first, last = max(0, place - before), place + after
            if touching := [span for span in found if first <= span[1] and span[0] <= last]:
                spans = [*touching, [first, last]]
                touching[0][:] = min(span[0] for span in spans), max(span[1] for span in spans)
                found = [span for span in found if span is touching[0] or span not in touching]
            else:
                found.append([first, last])
        return [(self._offset(first) if first else 0, self._offset(last)) for first, last in found]

    def _offset(self, place: int) -> int:
        return int(self.offsets[place]) if place < len(self) else len(self.text)

    def _chain(self, heard: Sequence[str], expected: int) -> list[tuple[int, int]]:
        """The best run of shared trigrams: for each, its index in `heard` and its place in the text."""
        trigrams = _trigrams(_hashes(heard))
        lows, highs = (np.searchsorted(self._trigrams, trigrams, side) for side in ("left", "right"))
        # Going on from where the reader stopped is worth one trigram, which decides between equal passages.
        indices, places = np.array([-1]), np.array([expected - 1])
        scores, previous = np.array([1.0]), np.array([-1])
        for index in np.flatnonzero(highs > lows):
            new = self._places[lows[index] : highs[index]]
            if len(new) > _MOST_PLACES:
                new = new[np.argsort(np.abs(new - places[scores.argmax()]), kind="stable")[:_MOST_PLACES]]
            ahead = new[:, None] - places
            drift = np.abs(ahead - (index - indices))
            totals = scores - np.where(ahead > 0, np.minimum(_DRIFT * drift + (drift > 0), _JUMP), _JUMP)
            best = totals.max(axis=1)
            previous = np.r_[previous, np.where(best > 0, totals.argmax(axis=1), -1)]
            scores, places = np.r_[scores, best.clip(0) + 1], np.r_[places, new]
            indices = np.r_[indices, np.full(len(new), index)]
        chain, link = [], int(scores.argmax())
        while link > 0:
            chain.append((int(indices[link]), int(places[link])))
            link = int(previous[link])
        return chain[::-1]
