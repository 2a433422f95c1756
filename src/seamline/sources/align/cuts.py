"""From what was heard in a recording and its text, to clips. Memory does not grow with either's length."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, pairwise

import numpy as np
from rapidfuzz.distance import Levenshtein

from seamline.sources.align.match import Run, match
from seamline.sources.align.readings import choose_readings, normalized
from seamline.sources.align.search import Index
from seamline.sources.align.speech import HeardWord, Pause, find_pauses
from seamline.sources.align.words import Boundary, Word, letters, split_words
from seamline.sources.segment.frames import PER_S
from seamline.sources.segment.plan import LONGEST_PAUSE, plan

NOT_IN_TEXT = "not in the text: an announcement, a heading, an aside or a false start"
NO_CUT = "no clean cut: no pause at punctuation parts it from speech or text that was left out"
TOO_SHORT = "too short: under segment.min_s, with no neighbour to join"
TOO_LONG = "too long: over segment.max_s, with no pause"

_WINDOW = 300  # heard words that are decided at a time
# On the scale of `plan`. A sentence's end repays a cut, though not the loss of a clip that is too short.
_CUT_COSTS = {
    Boundary.PARAGRAPH: -7,
    Boundary.SENTENCE: -6,
    Boundary.CLAUSE: 6,
    Boundary.COMMA: 9,
    Boundary.WORD: 24,
}
_FARTHEST_PUNCTUATION = 30  # words. A text that has none for longer is cut in any pause
_LEAST_AGREEMENT = 0.5  # of a sentence that counts as read
_LONGEST_NOISE = PER_S  # between two words of a clip


@dataclass(frozen=True, slots=True)
class TimedWord:
    """A word of the text: as written, as it is said, and the letters that were heard in its place."""

    text: str
    spoken: str
    heard: str
    start: int
    end: int


@dataclass(frozen=True)
class Cut:
    """Frames of the recording: a clip with its text, or speech that was left out, with the reason."""

    start: int
    end: int
    reason: str | None = None
    matched: int = 0  # how many of its heard words were found in the text
    offsets: tuple[int, int] = (0, 0)  # in the text
    text: str | None = None
    normalized_text: str | None = None
    words: list[TimedWord] = field(default_factory=list)


@dataclass(frozen=True)
class Cutter:
    index: Index
    language: str
    min_s: float
    max_s: float

    def recording(self, heard: Sequence[HeardWord], pieces: np.ndarray, frames: int) -> Iterator[Cut]:
        """A few minutes at a time. The last clips of each are decided again, with what follows them."""
        # The recording's ends count as pauses.
        pieces = np.vstack([[-1000, -999], pieces, [frames + 999, frames + 1000]])
        margin, done, resume, reached = 40 + round(4 * self.max_s), 0, 0, 0
        while done < len(heard):
            stop = min(len(heard), done + _WINDOW + margin)
            words = heard[done:stop]
            around = (
                heard[done - 1].end if done else -999,
                heard[stop].start if stop < len(heard) else frames + 999,
            )
            window = _Window(self, words, find_pauses(words, pieces, *around), frames, resume)
            for count, cut in window.cuts(len(words) if stop == len(heard) else _WINDOW):
                resume = cut.offsets[1] or resume
                done += count
                if cut.end > (start := max(cut.start, reached)):
                    yield replace(cut, start=start)
                    reached = cut.end


class _Window:
    """Some heard words, and the passages of the text that they may be from."""

    def __init__(
        self, cutter: Cutter, heard: Sequence[HeardWord], pauses: list[Pause | None], frames: int, resume: int
    ) -> None:
        self.cutter, self.heard, self.pauses, self.frames = cutter, heard, pauses, frames
        self.letters = "".join(f"{word.letters} " for word in heard)
        self.starts = np.cumsum([0, *(len(word.letters) + 1 for word in heard)])
        self.pause_at = {int(row): pause for row, pause in zip(self.starts, pauses, strict=True) if pause}
        passages = cutter.index.passages([word.text for word in heard], resume)
        self.words = [word for passage in passages for word in split_words(cutter.index.text, *passage)]
        for last, word in pairwise(self.words):
            if last.end == resume:  # the last clip ended here, so the next may start here
                last.after = word.before = max(word.before, Boundary.SENTENCE)
        choose_readings(self.words, self.letters, cutter.language)

    def cuts(self, limit: int) -> Iterator[tuple[int, Cut]]:
        """The cuts that cover at least the first `limit` heard words, each with its number of them."""
        lengths = np.full(len(self.letters) + 1, -1)
        lengths[self.starts] = [pause.end - pause.start if pause else 0 for pause in self.pauses]
        runs = [part for run in match(self.words, self.letters, lengths) for part in self._unbroken(run)]
        matched = np.zeros(len(self.heard), bool)
        for run in runs:
            matched[slice(*np.searchsorted(self.starts, [run.edges[0], run.edges[-1]]))] = True
        done = 0
        for run in runs:
            for rows, cut in self._clips(run):
                first, last = np.searchsorted(self.starts, rows).tolist()
                if first >= limit:
                    break
                yield from self._left_out(done, first, matched)
                yield last - first, replace(cut, matched=last - first)
                done = last
        yield from self._left_out(done, limit, matched)

    def _unbroken(self, run: Run) -> Iterator[Run]:
        """Split a run at headings, long pauses and noises, and drop sentences that were not read."""
        words, edges = self.words[run.first :][: len(run.edges) - 1], run.edges
        starts = [at for at, word in enumerate(words) if not at or word.before >= Boundary.SENTENCE]
        read = []
        for first, last in pairwise([*starts, len(words)]):
            expected = "".join(f"{letters(word.spoken)} " for word in words[first:last])
            agreement = Levenshtein.normalized_similarity(expected, self.letters[edges[first] : edges[last]])
            read += [agreement >= _LEAST_AGREEMENT] * (last - first)
        first = 0
        for at in range(1, len(words) + 1):
            pause = self.pause_at.get(edges[at])
            apart = pause and (
                (pause.end - pause.start >= LONGEST_PAUSE and words[at - 1].after > Boundary.WORD)
                or pause.before_next - pause.after_last
                >= _LONGEST_NOISE + LONGEST_PAUSE * (words[at - 1].after == Boundary.WORD)
            )
            if at == len(words) or apart or not words[at].follows or read[at] != read[first]:
                if read[first]:
                    yield Run(run.first + first, edges[first : at + 1])
                first = at

    def _clips(self, run: Run) -> Iterator[tuple[tuple[int, int], Cut]]:
        """Yield a run's clips, each with the range of heard letters that it spans."""
        words, edges = self.words[run.first :][: len(run.edges) - 1], run.edges
        kinds = [words[0].before, *(word.after for word in words)]
        if words[0].spoken[:1].isupper():  # as after a heading, in a text that has lost its lines
            kinds[0] = max(kinds[0], Boundary.COMMA)
        places = []
        for row, boundaries in groupby(range(len(edges)), edges.__getitem__):
            # Several boundaries share a place where a word was not heard. It may be a sound in the pause.
            sharing, pause = list(boundaries), self.pause_at.get(row)
            if pause and (len(sharing) == 1 or pause.after_last == pause.before_next):
                places.append(max(sharing, key=kinds.__getitem__))
        marked = [at for at in places if kinds[at] > Boundary.WORD]
        if marked and marked[0] <= _FARTHEST_PUNCTUATION:
            places = [at for at in places if at >= marked[0]]
        if len(words) - (marked or [0])[-1] <= _FARTHEST_PUNCTUATION:
            places = [at for at in places if at <= (marked or [0])[-1]]
        if len(places) < 2:
            return
        pauses = [self.pause_at[edges[at]] for at in places]
        pieces = np.array([(before.end, after.start) for before, after in pairwise(pauses)])
        costs = [
            _CUT_COSTS[kinds[at]] - (kinds[at] < Boundary.SENTENCE) * min(pause.end - pause.start, 50) / 15
            for at, pause in zip(places[1:-1], pauses[1:-1], strict=True)
        ]
        shortest = math.ceil(round(self.cutter.min_s * PER_S, 6))
        longest = int(round(self.cutter.max_s * PER_S, 6))
        bounds = max(0, pauses[0].before_next), min(self.frames, pauses[-1].after_last)
        for group in plan(pieces, bounds, [], 0, shortest, longest, np.array(costs)):
            first, last = places[group.first], places[group.last]
            start, end = group.start, group.end
            if end - start > shortest:  # keep clear of breaths, where the clip can spare the time
                start = min(max(start, pauses[group.first].before_next), end - shortest)
                end = max(min(end, pauses[group.last].after_last), start + shortest)
            reason = TOO_SHORT if end - start < shortest else TOO_LONG if end - start > longest else None
            cut = (
                Cut(start, end, reason)
                if reason
                else self._clip(words[first:last], edges[first:], start, end)
            )
            yield (edges[first], edges[last]), cut

    def _clip(self, words: list[Word], edges: list[int], start: int, end: int) -> Cut:
        text, timed, reached = self.cutter.index.text, [], start
        for word, (low, high) in zip(words, pairwise(edges), strict=False):
            opening, closing = self.pause_at.get(low), self.pause_at.get(high)
            begins = min(end, max(reached, opening.end if opening else self._time(low, False)))
            reached = min(end, max(begins, closing.start if closing else self._time(high, True)))
            written = text[word.start : word.end]
            timed.append(TimedWord(written, word.spoken, self.letters[low:high], begins, reached))
        offsets = words[0].start, words[-1].end
        passage = re.sub(r"\s+", " ", text[slice(*offsets)])
        return Cut(start, end, None, 0, offsets, passage, normalized(text, words), timed)

    def _time(self, row: int, closing: bool) -> int:
        """When a heard letter starts, or the one before it ends. Within a word they are evenly spread."""
        index = int(np.searchsorted(self.starts, row, side="left" if closing else "right")) - 1
        word = self.heard[index := min(max(index, 0), len(self.heard) - 1)]
        share = min(1, (row - int(self.starts[index])) / len(word.letters))
        return word.start + round(share * (word.end - word.start))

    def _left_out(self, first: int, last: int, matched: np.ndarray) -> Iterator[tuple[int, Cut]]:
        while first < last:
            before, stop = self.pauses[first], first + 1
            start = before.end if before else self.heard[first].start
            limit = start + int(self.cutter.max_s * PER_S)
            while stop < last and matched[stop] == matched[first] and self.heard[stop].end <= limit:
                stop += 1
            end = after.start if (after := self.pauses[stop]) else self.heard[stop - 1].end
            reason = NO_CUT if matched[first] else NOT_IN_TEXT
            yield stop - first, Cut(start, min(end, limit), reason, int(matched[first:stop].sum()))
            first = stop
