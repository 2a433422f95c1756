"""Corpora as their makers ship them: one small reader for each layout, and all give a `Corpus`."""

from typing import Annotated

import pydantic

from seamline.io.tables.delimited import folded
from seamline.io.tables.reader import Renames
from seamline.sources.layouts.audiofolder import is_table, names_files
from seamline.sources.layouts.corpus import READERS, Corpus
from seamline.sources.layouts.tree import Tree

# The order in which they are tried, the most particular first.
_ORDER = ("piper", "ljspeech", "commonvoice", "lhotse", "kaldi", "nemo", "librispeech", "audiofolder")


def _known(typed: str) -> str:
    name = folded(typed)  # Common Voice, LJ-Speech
    return next(each for each, reader in READERS.all().items() if reader is READERS[name])


LayoutName = Annotated[str, pydantic.AfterValidator(_known)]


def recognise(tree: Tree, renames: Renames) -> str:
    """A table of our own at the top settles it, whatever else lies there."""
    tables = [tree.chosen] if tree.chosen else [n for n in tree.others if "/" not in n and is_table(n)]
    if any(names_files(tree, name, renames) for name in tables):
        return "audiofolder"
    return next((each for each in (*_ORDER, "transcripts") if READERS[each](tree, renames).fits()), "folders")


def read_corpus(tree: Tree, layout: str | None = None, renames: Renames | None = None) -> Corpus:
    layout = layout or recognise(tree, renames or {})
    return READERS[layout](tree, renames).corpus(layout)
