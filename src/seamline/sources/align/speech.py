"""The words that a recogniser heard in a recording, and the pauses between them. Times are in frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from seamline.sources.align.words import letters

SHORTEST_PAUSE = 10  # the closure of a stop, inside a word, is seldom longer
_SURE_PAUSE = 16
_LIKELY_WAIT = 24  # from one word's last letter to the next one's first. Then any gap in the sound will do
_SLACK = 2  # a recogniser's times are this coarse
# Where music or noise hides a pause from the level, a wait this long between two words is one all the same.
_SURE_WAIT, _TAIL, _ONSET = 45, 20, 12
_LONGEST_TAIL = 60  # sound that goes on for longer after a word is something else


@dataclass(frozen=True, slots=True)
class Pause:
    """Between two words. A breath or a noise may lie between `after_last` and `before_next`."""

    start: int
    end: int
    after_last: int  # how far the clip that ends here may reach
    before_next: int


@dataclass(frozen=True, slots=True)
class HeardWord:
    text: str
    start: int
    end: int

    @property
    def letters(self) -> str:
        return letters(self.text)


def find_pauses(words: Sequence[HeardWord], pieces: np.ndarray, first: int, last: int) -> list[Pause | None]:
    """The pause before each word and after the last, where there is one.

    `pieces` are the recording's sounds. `first` is the end of the word before these, or 0, and `last` is the
    start of the word after them, or the recording's end.
    """
    ends, starts = [first, *(word.end for word in words)], [*(word.start for word in words), last]
    low, high = np.searchsorted(pieces[:, 0], [first, last])
    low, high = max(0, low - 1), min(len(pieces), high + 1)
    gaps = np.column_stack([pieces[low : high - 1, 1], pieces[low + 1 : high, 0]])
    gaps = gaps[gaps[:, 1] > gaps[:, 0]]
    lows = np.searchsorted(gaps[:, 1], np.array(ends) - _SLACK, side="right")
    highs = np.searchsorted(gaps[:, 0], np.array(starts) + _SLACK)
    return [
        _pause(gaps[low:high].tolist(), end, start)
        for low, high, end, start in zip(lows, highs, ends, starts, strict=True)
    ]


def _pause(gaps: list[list[int]], end: int, start: int) -> Pause | None:
    shortest = 0 if start - end >= _LIKELY_WAIT else SHORTEST_PAUSE
    longest = [
        gap for gap in sorted(gaps, key=lambda gap: gap[1] - gap[0])[-1:] if gap[1] - gap[0] >= shortest
    ]
    gaps = [gap for gap in gaps if gap[1] - gap[0] >= _SURE_PAUSE] or longest
    if not gaps and start - end < _SURE_WAIT:
        return None
    middle = (end + _TAIL + start - _ONSET) // 2
    if gaps and gaps[0][0] - end <= _LONGEST_TAIL:
        opens, after_last = gaps[0][0], sum(gaps[0]) // 2
    else:
        opens, after_last = end + _TAIL, min(middle, end + 2 * _TAIL)
    if gaps and start - gaps[-1][1] <= _LONGEST_TAIL:
        closes, before_next = gaps[-1][1], sum(gaps[-1]) // 2
    else:
        closes, before_next = start - _ONSET, max(middle, start - 2 * _ONSET)
    return Pause(opens, closes, after_last, max(after_last, before_next))


def snapped(words: Iterable[HeardWord], pieces: np.ndarray) -> list[HeardWord]:
    """Move the nearest word boundary into each pause, for a recogniser whose words follow without a gap."""
    words = list(words)
    if not words:
        return words
    starts, ends = [word.start for word in words], [word.end for word in words]
    # Distances are measured in sound alone, since a pause may be counted to the word on either side.
    lengths = np.cumsum(pieces[:, 1] - pieces[:, 0])
    sounded = np.interp(starts, pieces.ravel(), np.column_stack([np.r_[0, lengths[:-1]], lengths]).ravel())
    punctuated = np.array([False, *(not word.text[-1].isalnum() for word in words[:-1])])
    free, gaps = np.arange(len(words)) > 0, pieces[1:, 0] - pieces[:-1, 1]
    for gap in np.argsort(-gaps, kind="stable")[: (gaps >= SHORTEST_PAUSE).sum()]:
        distances = np.abs(sounded - lengths[gap]) - 15 * punctuated
        if free[nearest := int(distances.argmin())] and distances[nearest] <= 20:
            ends[nearest - 1], starts[nearest] = int(pieces[gap, 1]), int(pieces[gap + 1, 0])
            free[nearest] = False
    starts[0], ends[-1] = max(starts[0], int(pieces[0, 0])), min(ends[-1], int(pieces[-1, 1]))
    times = np.maximum.accumulate(np.column_stack([starts, ends]).ravel()).reshape(-1, 2).tolist()
    return [HeardWord(word.text, *span) for word, span in zip(words, times, strict=True)]
