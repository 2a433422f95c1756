"""Read a book into one string whose white space shows its structure.

Paragraphs are separated by a blank line. A single newline is a line that its author ended, as in verse, and
a line that was only wrapped becomes a space. Each heading is replaced by a `BREAK`, which no clip spans.
"""

import re
from collections.abc import Iterator
from itertools import groupby, pairwise
from pathlib import Path

import numpy as np

from seamline.errors import InputError
from seamline.io.tables.text import read_text
from seamline.sources.align.epub import is_epub, read_epub
from seamline.sources.align.words import BREAK

MAX_BYTES = 2**26  # some ten million words
_OTHER_FORMATS = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".mobi", ".azw3", ".htm", ".html", ".xhtml")
_LONGEST_HEADING = 90  # characters
_SHORTEST_VERSE = 12  # characters. A shorter line is more likely a title
_ENDS_A_PHRASE = re.compile(r"[.!?…,;:—–\-。！？，；：।؟۔][\W_]*(\[\w{1,3}\])?$")
_PARAGRAPH = re.compile(r"(?:^[^\S\n]*\S.*\n?)+", re.M)
_NUMBERED_HEADING = re.compile(r"(\w+ )?([IVXLC]+|\d+)\.$|\w+ ([IVXLC]+|\d+)\.\s[A-Z]")  # Chapter 4. Home.
_MARKDOWN_HEADING = re.compile(r"^#{1,6} .*", re.M)


def read_book(path: Path) -> str:
    """Read a book from plain text or an EPUB."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path} is neither plain text nor an EPUB. Save it as one of those.")
    text = _joined(list(read_epub(path, MAX_BYTES))) if is_epub(path) else reflow(read_text(path, MAX_BYTES))
    if not any(map(str.isalpha, text)):
        raise InputError(f"{path} holds no sentences to align.")
    return text


def reflow(text: str) -> str:
    text = text.replace(BREAK, "\n")
    lengths = [len(line[0].rstrip()) for line in re.finditer(r"^.*\S.*", text, re.M)]
    width = np.quantile(lengths or [0], 0.9)
    # Where lines are as long as paragraphs, nothing was wrapped.
    shortest_wrapped = 0.7 * width if width <= 130 else np.inf
    if width > 130 and not re.search(r"\n\s*\n", text.strip()):  # as a word processor saves it
        text = text.replace("\n", "\n\n")
    text = _MARKDOWN_HEADING.sub("\n*\n", text)
    return _joined(["".join(_unwrapped(found[0], shortest_wrapped)) for found in _PARAGRAPH.finditer(text)])


def _unwrapped(paragraph: str, shortest_wrapped: float) -> Iterator[str]:
    *lines, last = paragraph.rstrip().split("\n")
    for line in lines:
        yield " ".join(line.split()) + (" " if len(line.rstrip()) >= shortest_wrapped else "\n")
    yield " ".join(last.split())


def _mended(paragraphs: list[str]) -> list[str]:
    """A sentence that a page's end or double spacing has parted is one paragraph again."""
    if not any(paragraph.endswith((".", "!", "?")) for paragraph in paragraphs):
        return paragraphs
    groups: list[list[str]] = []
    for last, paragraph in pairwise(["", *paragraphs]):
        if paragraph[:1].islower() and re.match(r"[\w,;-]", last[-1:]):
            groups[-1].append(paragraph)
        else:
            groups.append([paragraph])
    return list(map(" ".join, groups))


def _verse(paragraphs: list[str]) -> Iterator[str]:
    """Lines of double-spaced verse: four or more short paragraphs in a row, with a sentence that runs on."""
    for short, group in groupby(paragraphs, lambda paragraph: len(paragraph) <= _LONGEST_HEADING):
        lines = list(group)
        if short and len(lines) >= 4 and any(line.endswith((",", ";", "，", "；")) for line in lines):
            yield from (line for line in lines if not line.isupper() and len(line) > _SHORTEST_VERSE)


def _joined(paragraphs: list[str]) -> str:
    """A heading is a short paragraph that is numbered, is in capitals or has no closing punctuation.

    The last two signs count only where most of the text is otherwise.
    """
    paragraphs = _mended(paragraphs)
    verse = set(_verse(paragraphs))

    def is_bare(paragraph: str) -> bool:
        return paragraph not in verse and not _ENDS_A_PHRASE.search(paragraph[-20:])

    def is_capitals(paragraph: str) -> bool:
        return paragraph[:1].isalpha() and paragraph.isupper() and paragraph.endswith(".")

    half = sum(map(len, paragraphs)) / 2
    signs = [sign for sign in (is_bare, is_capitals) if sum(map(len, filter(sign, paragraphs))) < half]

    def is_heading(paragraph: str) -> bool:
        marked = bool(_NUMBERED_HEADING.match(paragraph)) or any(sign(paragraph) for sign in signs)
        return (marked and len(paragraph) <= _LONGEST_HEADING) or not any(map(str.isalnum, paragraph))

    return "\n\n".join(BREAK if is_heading(paragraph) else paragraph for paragraph in paragraphs)
