"""Corpora as their makers ship them: one small reader for each layout, and all give a `Corpus`."""

from typing import Annotated

import pydantic

from seamline.io.files import FileTree
from seamline.io.tables.delimited import folded
from seamline.io.tables.reader import Renames
from seamline.sources.layouts.audiofolder import is_table, names_files
from seamline.sources.layouts.corpus import READERS, Corpus


def _known(typed: str) -> str:
    name = folded(typed)  # Common Voice, LJ-Speech
    return next(layout for layout, reader in READERS.all().items() if reader is READERS[name])


LayoutName = Annotated[str, pydantic.AfterValidator(_known)]


def recognise(tree: FileTree, renames: Renames, language: str | None = None) -> str:
    """The first layout that fits. An AudioFolder table at the top wins, whatever else lies there."""
    tables = [tree.chosen] if tree.chosen else [n for n in tree.others if "/" not in n and is_table(n)]
    if any(names_files(tree, name, renames) for name in tables):
        return "audiofolder"
    ranked = sorted(READERS.all(), key=lambda layout: READERS[layout].rank)
    return next((layout for layout in ranked if READERS[layout](tree, renames, language).fits()), "folders")


def read_corpus(
    tree: FileTree, layout: str | None = None, renames: Renames | None = None, language: str | None = None
) -> Corpus:
    layout = layout or recognise(tree, renames or {}, language)
    return READERS[layout](tree, renames, language).corpus(layout)
