"""Tell spoken words from labels, numbers and paths."""

import re
from collections.abc import Sequence

# Chinese, Japanese, Thai, Lao, Myanmar, Khmer and Tibetan put no space between words, and Korean few.
_UNSPACED = re.compile("[\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]{2}")
_WORD = re.compile(r"(?<!\S)[^\W\d_]{2,}[.,?!]?(?!\S)")
_TIMES_FIRST = re.compile(r"(\w +)?[\[(]?\d+[.:][\d.:]+[-\s,>]+\d+[.:]\d")
_TRANSCRIPTS = re.compile(
    r"(?i)transcri|(?<![a-z])(trans|te?xts?|prompts?|sentences|utterances|script|content|line_index)(?![a-z])"
)
_OTHER_TEXT = re.compile(
    r"(?i)translat|licen[cs]e|phone(me|tic)|pinyin|(?<![a-z])(phones?|cleaned|info|notes?|comments?|descriptions?|captions?"
    r"|errors?|logs?|reported|rejected|invalid(ated)?|excluded?|other|hyp|hypothes[ei]s|predictions?|readme)(?![a-z])"
)
_HEADS_WORDS = re.compile(
    r"(?i)transcri|(?<![a-z])(te[xk]s?t[eos]?|txt|sentences?|utterance|said|spoken|words|phrase|satz|frase)(?![a-z])|文本|текст"
)


def heads_words(column: str) -> bool:
    """Whether a column's name says that it holds what is spoken."""
    return bool(_HEADS_WORDS.search(column)) and not _OTHER_TEXT.search(column)


def has_letters(cell: str) -> bool:
    """Mostly letters, and no path or address."""
    is_path = " " not in cell and ("/" in cell or "\\" in cell)
    return not is_path and sum(map(str.isalpha, cell)) > sum(map(str.isdigit, cell))


def is_prose(cell: str) -> bool:
    several = sum(any(map(str.isalpha, word)) for word in cell.split(maxsplit=20)) > 1
    if len(_WORD.findall(cell[:500])) > 1:
        return True
    return has_letters(cell) and (several or bool(_UNSPACED.search(cell)))


def starts_with_times(cell: str) -> bool:
    return bool(_TIMES_FIRST.match(cell))


def mostly(verdicts: Sequence[bool]) -> bool:
    return bool(verdicts) and 2 * sum(verdicts) >= len(verdicts)


def _stem(name: str) -> str:
    return re.sub(r"(?i)\.txt$", "", name.rpartition("/")[2])


def named_as_transcripts(name: str) -> bool:
    return bool(_TRANSCRIPTS.search(_stem(name))) and not named_as_other_text(name)


def named_as_other_text(name: str) -> bool:
    """Translations, phones, remarks, a recogniser's output, and clips that the makers rejected."""
    stem = re.sub(r"(?i)(train|dev|test)[-_]other", "", _stem(name))  # LibriSpeech's subsets
    return bool(_OTHER_TEXT.search(stem))
