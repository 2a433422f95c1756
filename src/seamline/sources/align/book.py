"""Read a book into one string whose white space shows its structure.

Paragraphs are separated by a blank line. A single newline is a line that its author ended, as in verse, and
a line that was only wrapped becomes a space. Each heading is replaced by a `BREAK`, which no clip spans.
"""

import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from seamline.errors import InputError
from seamline.io.tables.text import read_text
from seamline.sources.align.epub import is_epub, read_epub
from seamline.sources.align.words import BREAK

MAX_BYTES = 2**26  # some ten million words
_OTHER_FORMATS = (".pdf", ".doc", ".docx", ".odt", ".rtf", ".mobi", ".azw3", ".htm", ".html", ".xhtml")
_LONGEST_HEADING = 90  # characters
_ENDS_A_PHRASE = re.compile(r"[.!?…,;:—–\-。！？，；：।؟۔][\W_]*(\[\w{1,3}\])?$")
_PARAGRAPH = re.compile(r"(?:^[^\S\n]*\S.*\n?)+", re.M)
_MARKDOWN_HEADING = re.compile(r"^#{1,6} .*", re.M)


def read_book(path: Path) -> str:
    """From plain text or an EPUB."""
    if path.suffix.lower() in _OTHER_FORMATS:
        raise InputError(f"{path} is neither plain text nor an EPUB. Save it as one of those.")
    text = _joined(list(read_epub(path, MAX_BYTES))) if is_epub(path) else reflow(read_text(path, MAX_BYTES))
    if not any(map(str.isalpha, text)):
        raise InputError(f"{path} holds no sentences to align.")
    return text


def reflow(text: str) -> str:
    text = _MARKDOWN_HEADING.sub("\n*\n", text.replace(BREAK, "\n"))
    lengths = [len(line[0].rstrip()) for line in re.finditer(r"^.*\S.*", text, re.M)]
    width = np.quantile(lengths or [0], 0.9)
    # Where lines are as long as paragraphs, nothing was wrapped.
    shortest_wrapped = 0.7 * width if width <= 130 else np.inf
    return _joined(["".join(_unwrapped(found[0], shortest_wrapped)) for found in _PARAGRAPH.finditer(text)])


def _unwrapped(paragraph: str, shortest_wrapped: float) -> Iterator[str]:
    *lines, last = paragraph.rstrip().split("\n")
    for line in lines:
        yield " ".join(line.split()) + (" " if len(line.rstrip()) >= shortest_wrapped else "\n")
    yield " ".join(last.split())


def _joined(paragraphs: list[str]) -> str:
    """A short paragraph with no closing punctuation is a heading, unless the text does without any."""
    closed = [bool(_ENDS_A_PHRASE.search(paragraph[-20:])) for paragraph in paragraphs]
    in_closed = sum(len(paragraph) for paragraph, ends in zip(paragraphs, closed, strict=True) if ends)
    punctuated = 2 * in_closed > sum(map(len, paragraphs))

    def is_heading(paragraph: str, ends: bool) -> bool:
        bare = punctuated and not ends and len(paragraph) <= _LONGEST_HEADING
        return bare or not any(map(str.isalnum, paragraph))

    return "\n\n".join(
        BREAK if is_heading(paragraph, ends) else paragraph
        for paragraph, ends in zip(paragraphs, closed, strict=True)
    )
