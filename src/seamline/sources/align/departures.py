"""Where a reader departs from the text, as opposed to where a recogniser mishears.

A recogniser's own confidence does not tell the two apart. But two recognisers of different kinds seldom make
the same mistake, so a difference from the text that both heard is taken to be the reader's. So is a word of
the text that neither heard.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from rapidfuzz.distance import LCSseq, Levenshtein

from seamline.sources.align.cuts import TimedWord
from seamline.sources.align.readings import choose_readings
from seamline.sources.align.words import letters, split_words

_CONFIRMED = 0.75  # the share of a difference that the other recogniser must have heard too
# No mishearing adds or loses this many letters. A CTC model seldom writes a letter with no sound behind it.
_MANY_LETTERS, _MANY_FOR_CTC_TO_ADD = 7, 4
# Spellings of one sound, and sounds that accents confuse. They are English, and do no harm elsewhere.
_SOUNDS = [
    (re.compile(spelling), sound)
    for spelling, sound in (
        (r"\bkn", "n"),
        (r"\bwr", "r"),
        (r"wh", "w"),
        (r"ph", "f"),
        (r"\Bgh", ""),
        (r"c(?=[eiy])|z", "s"),
        (r"c(?!h)|[qg]", "k"),
        (r"b", "p"),
        (r"d", "t"),
        (r"v", "f"),
        (r"(?<=[aeiouy][^aeiouy ])e(?=[ds]?\b)", ""),
        (r"[aeiouy]+(w(?![aeiouy]))?", "a"),
        (r" ", ""),
        (r"(.)\1+", r"\1"),
    )
]


@dataclass(frozen=True)
class Departure:
    """Words `first` up to `last` of a clip, and what was heard instead. Either side may be empty."""

    first: int
    last: int
    heard: str


def _sound(words: Sequence[str]) -> str:
    text = " ".join(words)
    for spelling, sound in _SOUNDS:
        text = spelling.sub(sound, text)
    return text


def _differences(expected: list[str], heard: list[str]) -> Iterator[tuple[int, int, list[str]]]:
    """Each stretch of words that differ, and then its parts, of which one may be a mere mishearing."""
    for equal, group in groupby(Levenshtein.opcodes(expected, heard), lambda block: block.tag == "equal"):
        if not equal:
            blocks = list(group)
            for first, last in [(blocks[0], blocks[-1]), *zip(blocks, blocks, strict=True)]:
                yield first.src_start, last.src_end, heard[first.dest_start : last.dest_end]


class Comparison:
    """A clip's text beside what the aligner heard."""

    def __init__(self, words: Sequence[TimedWord], language: str) -> None:
        self._language = language
        parts = [(at, part) for at, word in enumerate(words) for part in letters(word.spoken).split()]
        self._owners, self._expected = [at for at, _ in parts] + [len(words)], [part for _, part in parts]
        self._is_name = [
            at and word.spoken[1:].islower() and word.spoken[0].isupper() for at, word in enumerate(words)
        ]
        self._heard = "".join(word.heard for word in words).split()

    def in_doubt(self) -> bool:
        """Whether a second recogniser could find a departure."""
        return _sound(self._expected) != _sound(self._heard)

    def judge(self, transcript: str | None, *, independent: bool) -> tuple[float, list[Departure]]:
        """The score and the departures, given a second recogniser's transcript of the clip, if there is one.

        Where the aligner is a Whisper model too, the two are not `independent` and share their mistakes.
        Only a long addition or omission counts then.
        """
        second = self._heard if transcript is None else self._spoken(transcript)
        found = list(
            self._long(self._heard, _MANY_FOR_CTC_TO_ADD)
            if independent
            else self._long(second, _MANY_LETTERS)
        )
        if independent and transcript is not None:
            found += [*self._confirmed(self._heard, second), *self._confirmed(second, self._heard)]
            missed = self._missed(second)
            found += [(at, at + 1, words) for at, words in self._missed(self._heard).items() if at in missed]
        departures: list[Departure] = []
        for first, last, heard in found:
            start = self._owners[first]
            end = self._owners[last - 1] + 1 if last > first else start
            if not any(start <= other.last and other.first <= end for other in departures):
                departures.append(Departure(start, end, " ".join(heard)))
        agreement = max(
            Levenshtein.normalized_similarity("".join(self._expected), "".join(heard))
            for heard in ((self._heard, second) if independent else (second,))
        )
        return round(agreement / 2 ** len(departures), 3), sorted(departures, key=lambda found: found.first)

    def _spoken(self, transcript: str) -> list[str]:
        words = split_words(transcript)
        choose_readings(words, " ".join(self._expected), self._language)
        return [part for word in words for part in letters(word.spoken).split()]

    def _long(self, heard: list[str], many_added: int) -> Iterator[tuple[int, int, list[str]]]:
        """These need no second witness, which matters since Whisper tidies false starts away."""
        parted = -1
        for first, last, words in _differences(self._expected, heard):
            if first > parted:  # a whole stretch, not a part of one
                parted = last
                added = len("".join(words)) - len("".join(self._expected[first:last]))
                if added >= many_added or -added >= _MANY_LETTERS:
                    yield first, last, words

    def _missed(self, heard: list[str]) -> dict[int, list[str]]:
        """The words that nothing heard resembles, each with what was heard in its place. Names are spared."""
        missed, parted = {}, -1
        for first, last, words in _differences(self._expected, heard):
            for at in range(first, last) if first > parted else ():
                sound = _sound([self._expected[at]])
                unlike = len(sound) >= 3 and 2 * LCSseq.similarity(sound, _sound(words)) <= len(sound)
                if unlike and not self._is_name[self._owners[at]]:
                    missed[at] = words
            parted = max(parted, last)
        return missed

    def _confirmed(self, heard: list[str], other: list[str]) -> Iterator[tuple[int, int, list[str]]]:
        """The differences in `heard` that bring the text closer to `other` by most of their size."""
        expected, witness = _sound(self._expected), _sound(other)
        distance = Levenshtein.distance(expected, witness)
        for first, last, words in _differences(self._expected, heard):
            changed = _sound([*self._expected[:first], *words, *self._expected[last:]])
            size = Levenshtein.distance(expected, changed)
            # Both recognisers spell an unfamiliar name by ear, and both may miss one sound of a long word.
            written = _sound(self._expected[first:last])
            named = any(self._is_name[at] for at in self._owners[first:last])
            excused = len(written) // 2 if named else last - first == len(words) and len(written) >= 5
            if size > excused and distance - Levenshtein.distance(changed, witness) >= _CONFIRMED * size:
                yield first, last, words
