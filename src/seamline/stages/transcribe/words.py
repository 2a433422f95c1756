"""Text as words, and the word errors between two texts."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import repeat

import numpy as np

from seamline.io.canonical import fingerprint

_DIRECTIONS = re.compile(r"\[[^\]]*\]|\([^)]*\)|<[^<>\s]*>")
# Thai, Lao, Myanmar, Khmer, kana and Han put no spaces between words. So each letter counts as one,
# together with the vowels, tone marks and stacked consonants that are written around it.
_LETTER = r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]"
_BEFORE = r"[\u0e40-\u0e44\u0ec0-\u0ec4]"
_AFTER = r"[\u0e30-\u0e3a\u0e45\u0e47-\u0e4e\u0eb0-\u0ebd\u0ec8-\u0ece\u102b-\u103e\u17b6-\u17d3]"
UNSPACED = re.compile(rf"{_BEFORE}?{_LETTER}(?:[\u1039\u17d2]{_LETTER}|{_AFTER})*")
_MISHEARD_GROWTH = 1.5
_APOSTROPHES = str.maketrans("’‘ʼ`´", "'''''")


class _InWords(dict[int, str]):
    """A table for `str.translate` that turns all but letters, digits and apostrophes into spaces."""

    def __missing__(self, code: int) -> str:
        char = chr(code)
        return self.setdefault(code, char if char == "'" or unicodedata.category(char)[0] in "LMN" else " ")


_IN_WORDS = _InWords()


def tidy(text: str) -> str:
    """One spelling for what keyboards and word processors write differently."""
    return unicodedata.normalize("NFKC", text.translate(_APOSTROPHES))


def flat_text(text: str) -> str:
    """Lower case, with no punctuation and nothing in brackets: the words, and no hint of their delivery."""
    kept = _DIRECTIONS.sub(" ", tidy(text).lower()).translate(_IN_WORDS)
    return " ".join(filter(None, map(str.strip, kept.split(), repeat("'"))))


def words(text: str) -> list[str]:
    return UNSPACED.sub(r" \g<0> ", flat_text(text).casefold()).split()


def text_group(text: str) -> str:
    """The same for texts that have the same words."""
    return fingerprint(words(text))[:12]


@dataclass(frozen=True)
class WordErrors:
    """The edits that turn the expected words into those heard."""

    words: int
    substitutions: int
    deletions: int
    insertions: int
    added: int  # the insertions that are not just one word misheard as two

    @property
    def wer(self) -> float:
        return (self.substitutions + self.deletions + self.insertions) / max(1, self.words)


def _closed_up(these: Sequence[str], those: Sequence[str]) -> list[str]:
    """Write `every one` as `everyone` where the other text does: nobody can hear a space."""
    wanted, result, index = set(those) - set(these), [], 0
    while index < len(these):
        size = next((size for size in (3, 2) if "".join(these[index : index + size]) in wanted), 1)
        result.append("".join(these[index : index + size]))
        index += size
    return result


def word_errors(expected: Sequence[str], heard: Sequence[str]) -> WordErrors:
    """Levenshtein's distance. Of the shortest alignments, the one with the fewest insertions."""
    heard = _closed_up(heard, expected)
    expected = _closed_up(expected, heard)
    # A cost is edits x `edit` + insertions, so that one minimum settles both.
    edit = len(heard) + 1
    inserting = np.arange(len(heard) + 1) * (edit + 1)
    costs, spoken = inserting, np.array(heard, dtype=object)
    for word in expected:
        best = costs + edit
        best[1:] = np.minimum(best[1:], costs[:-1] + edit * (spoken != word))
        costs = np.minimum.accumulate(best - inserting) + inserting
    edits, insertions = divmod(int(costs[-1]), edit)
    deletions = insertions + len(expected) - len(heard)
    added = min(insertions, _added(expected, heard))
    return WordErrors(len(expected), edits - insertions - deletions, deletions, insertions, added)


def _added(expected: Sequence[str], heard: Sequence[str]) -> int:
    """`tiresome` heard as `tires and` has a word more and no more sound, going by its letters."""
    count = 0
    for _, a, a_end, b, b_end in SequenceMatcher(None, expected, heard, autojunk=False).get_opcodes():
        wanted, got = expected[a:a_end], heard[b:b_end]
        if len("".join(got)) > _MISHEARD_GROWTH * len("".join(wanted)):
            count += max(0, len(got) - len(wanted))
    return count
