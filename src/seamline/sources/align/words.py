"""Divide a text into words, and tell what kind of boundary lies between them."""

import re
import unicodedata
from dataclasses import dataclass
from enum import IntEnum
from functools import lru_cache

from anyascii import anyascii

BREAK = "\f"
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words, so each character counts as one.
_UNSPACED = r"\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
UNSPACED = re.compile(f"[{_UNSPACED}]")
_SUPERSCRIPTS = "¹²³⁰⁴-⁹"
_LETTER = rf"(?:[^\W_{_UNSPACED}{_SUPERSCRIPTS}]|[\u0300-\u036f\u064b-\u065f\u0900-\u0963\u0966-\u0dff])"
NOTE_MARK = re.compile(rf"\[(?:\d{{1,3}}|[A-Z*†])\]|[{_SUPERSCRIPTS}]+")
WRAPPED_HYPHEN = re.compile(r"(?<=[^\W\d_])[\-\xad] (?=[a-zß-ÿа-я])")  # where a line ended inside a word
# As in don't, 12:30 and 12 000.
_JOINER = rf"{WRAPPED_HYPHEN.pattern}|['’.\-\xad&/]|(?<=\d)[,:](?=\d)|(?<=\d) (?=\d{{3}}\b)"
_WORD = re.compile(
    rf"{NOTE_MARK.pattern}|(?P<word>[{_UNSPACED}]|&(?!\w)"
    rf"|[$£€&]?{_LETTER}+(?:(?:{_JOINER}){_LETTER}+)*(?: ?[%$£€](?!\d))?)"
)
_OPENING = re.compile(r"[“‘«‹„(\[¿¡「『（《]")
_CLOSES_A_SENTENCE = re.compile(r"[.!?…。！？।؟۔]")
_CLOSES_A_CLAUSE = re.compile(r"[;:—–()\[\]；：؛\n]|--| - ")
# A full stop after these ends no sentence.
_TITLES = re.compile(
    r"mrs?|ms|messrs|dr|st|prof|rev|capt|col|gen|lt|sgt|hon|mt|mme|mlle|sr|srt?a|hr|fr|nr|vol|vs"
)


class Boundary(IntEnum):
    WORD = 0
    COMMA = 1
    CLAUSE = 2
    SENTENCE = 3
    PARAGRAPH = 4


@dataclass(slots=True)
class Word:
    """`start` and `end` take in the punctuation that belongs to the word, and `core` is without it."""

    start: int
    end: int
    core: tuple[int, int]
    before: Boundary
    spoken: str
    after: Boundary = Boundary.PARAGRAPH
    follows: bool = True  # whether a clip may hold both the word before and this one


@lru_cache(maxsize=2**14)
def letters(word: str) -> str:
    """Lower-case ASCII, so that case, accents and scripts with two spellings make no difference."""
    parts = re.split(r"[\s\-/]+", word)
    kept = ("".join(char for char in part if unicodedata.category(char)[0] in "LMN") for part in parts)
    return " ".join(filter(None, (re.sub(r"[^a-z0-9]", "", anyascii(part).lower()) for part in kept)))


def find_words(text: str, start: int = 0) -> "filter[re.Match[str]]":
    return filter(lambda found: found["word"], _WORD.finditer(text, start))


def split_words(text: str, start: int = 0, end: int | None = None) -> list[Word]:
    """The words from `start`, which is the text's own start or a word's, up to `end`."""
    words: list[Word] = []
    for found in find_words(text, start):
        word = Word(found.start(), found.end(), found.span(), Boundary.PARAGRAPH, found[0])
        if words:
            last = words[-1]
            gap = text[last.end : word.start]
            closing, opening = _share(gap)
            last.after = word.before = _boundary(last.spoken, gap, word.spoken)
            last.end, word.start = last.end + closing, word.start - opening
            word.follows = BREAK not in gap
        else:
            word.before = Boundary.WORD if start else Boundary.PARAGRAPH
            word.start -= _share("\n" + text[start : word.start])[1]
            word.follows = False
        if end is not None and found.start() >= end:
            return words
        words.append(word)
    if words:
        words[-1].end += _share(text[words[-1].end :] + "\n")[0]
    return words


def _share(gap: str) -> tuple[int, int]:
    """How many characters of a gap close the word before it, and how many open the word after it."""
    if "\n" in gap:
        closing, opening = gap.partition("\n")[0], gap.rpartition("\n")[2]
    else:
        # French sets its quotation marks off with spaces, and a dash needs no space on either side.
        found = re.search(r"\s[«‹¿¡]\s|\s\S*$", gap) or _OPENING.search(NOTE_MARK.sub(_blank, gap))
        closing, opening = (gap[: found.start()], gap[found.start() :]) if found else (gap, "")
    return len(NOTE_MARK.sub(_blank, closing).rstrip()), len(NOTE_MARK.sub(_blank, opening).lstrip())


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


def _boundary(before: str, gap: str, after: str) -> Boundary:
    if "\n\n" in gap:
        return Boundary.PARAGRAPH
    gap = NOTE_MARK.sub("", gap)
    initial = (len(before) == 1 and before.isupper() and before != "I") or re.fullmatch(r"(\w\.)+\w", before)
    if gap.strip() == "." and (initial or _TITLES.fullmatch(before.lower())):
        return Boundary.WORD
    if _CLOSES_A_SENTENCE.search(gap):
        # As in: ‘Who is there?’ asked the king.
        return Boundary.CLAUSE if after[0].islower() else Boundary.SENTENCE
    if _CLOSES_A_CLAUSE.search(gap):
        return Boundary.CLAUSE
    return Boundary.COMMA if re.search("[,，、،]", gap) else Boundary.WORD
