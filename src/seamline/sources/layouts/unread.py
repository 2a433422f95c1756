"""Transcripts that a layout did not read: join those that another reader understands, and find the rest."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cache

from seamline.io.files import FileTree
from seamline.io.tables.reader import find_header
from seamline.io.tables.text import read_head
from seamline.sources.layouts.corpus import Corpus, Entry
from seamline.sources.layouts.ids import AudioIndex
from seamline.sources.layouts.labels import are_phones
from seamline.sources.layouts.names import FILES, IDS, TEXTS, usual
from seamline.sources.layouts.words import (
    heads_words,
    is_prose,
    mostly,
    named_as_other_text,
    named_as_transcripts,
)

_TRANSCRIPTS = (
    *(".srt", ".vtt", ".sbv", ".ass", ".ssa", ".sub", ".smi", ".lrc", ".ttml", ".dfxp", ".json3", ".srv3"),
    *(".textgrid", ".eaf", ".trs", ".cha", ".exb", ".stm", ".ctm", ".trn", ".nlp", ".wrd", ".mlf"),
)
_DOCUMENTS = (".doc", ".docx", ".odt", ".rtf", ".pdf", ".xlsx", ".xls", ".ods")
_STRUCTURED = (".json", ".jsonl", ".ndjson", ".xml")
_PLAIN = ("", ".txt", ".text", ".lab", ".tsv", ".csv", ".psv", ".list", ".lst", ".data", ".transcription")
_TEXT_KEY = re.compile(
    rf'(?i)"(\w+_)?({"|".join([*TEXTS, "words?"])})(_\w+)?"\s*:\s*["\[{{]'
    r"|<(w|word|text|transcript\w*|sentence)[ >]"
)


@cache
def _text_columns(columns: tuple[str, ...]) -> list[str]:
    return usual(TEXTS, list(columns))


def has_text(entry: Entry) -> bool:
    """Whether an entry has a text, also in a column such as `transcription`."""
    return bool(entry.row.get("text")) or any(entry.row[name] for name in _text_columns(tuple(entry.row)))


def with_transcripts(tree: FileTree, corpus: Corpus, read: Callable[[FileTree], Corpus]) -> Corpus:
    """A table of speakers and transcripts beside the audio describe the same recordings."""
    if (
        not corpus.read
        or not corpus.unread
        or any(has_text(entry) or entry.is_segment for entry in corpus.entries)
    ):
        return corpus
    rest = replace(tree.subset([*tree.audio, *corpus.unread]), chosen=None)
    if not unread_transcripts(rest, corpus.unread, (entry.span[0] for entry in corpus.entries)):
        return corpus
    other, by_file = read(rest), defaultdict(list)
    for entry in filter(has_text, other.entries):
        by_file[entry.span[0]].append(entry)
    if not by_file:
        return corpus
    entries = []
    for entry in corpus.entries:
        for part in by_file.get(tree.find(entry.span[0]), ()):
            given = {name: cell for name, cell in entry.row.items() if cell is not None}
            if part.is_segment:  # a segment has its own id, and may have its own speaker
                given = {
                    name: cell for name, cell in given.items() if name != "uid" and not part.row.get(name)
                }
            entries.append(replace(entry, row=part.row | given, place=part.place))
        if tree.find(entry.span[0]) not in by_file:
            entries.append(entry)
    notes = [note for note in corpus.notes if not note.startswith("These files were not read")]
    return replace(
        corpus,
        entries=entries,
        read=sorted({*corpus.read, *other.read}),
        unread=other.unread,
        notes=[*notes, *other.notes],
    )


def unread_transcripts(tree: FileTree, unread: Sequence[str], textless: Iterable[str]) -> list[str]:
    """The files that plainly hold the words of recordings that have no text."""
    lacking = set(textless)
    if not lacking or not unread:
        return []
    every, index = AudioIndex(tree.audio), AudioIndex(lacking)
    with_text = {every.scope(name) for name in tree.audio if name not in lacking}

    def is_transcript(name: str) -> bool:
        suffix = posixpath.splitext(name.lower().removesuffix(".gz"))[1]
        if suffix not in (*_TRANSCRIPTS, *_DOCUMENTS, *_STRUCTURED, *_PLAIN):
            return False
        if owners := every.owners(name):
            is_info = name.lower().endswith(".info.json")  # a downloader's description of a video
            return not is_info and bool(lacking.intersection(owners)) and _holds_words(tree, name, suffix)
        if named_as_other_text(name):
            return False
        scope = every.scope(name)
        declared = (
            suffix in _TRANSCRIPTS
            or named_as_transcripts(name)
            or "transcri" in name.removeprefix(scope).lower()
        )
        if declared and not any(folder.startswith(scope) for folder in with_text):
            return _holds_words(tree, name, suffix)
        if suffix in _DOCUMENTS:
            return False
        # The sentences of a table with a header may be remarks, and the header says so.
        header = find_header(tree.path(name), (*FILES, *IDS)) if suffix in _PLAIN else []
        return (not header or any(map(heads_words, header))) and _names_them(
            read_head(tree.path(name)), suffix, index
        )

    return list(filter(is_transcript, unread))


def _holds_words(tree: FileTree, name: str, suffix: str) -> bool:
    if suffix in (*_TRANSCRIPTS, *_DOCUMENTS):
        return True
    head = read_head(tree.path(name))
    if suffix in _STRUCTURED:
        return bool(_TEXT_KEY.search(head))
    if are_phones(head):
        return False
    lines = [line for line in head.split("\n", 200)[:200] if line.strip()]
    if suffix in (".txt", ".lab") and len(lines) == 1 and lines[0].strip().isalpha():
        return True
    return mostly([any(map(is_prose, re.split(r"[\t|]", line))) for line in lines])


def _names_them(head: str, suffix: str, index: AudioIndex) -> bool:
    """Whether a file has the recordings' ids, with words beside them."""
    if suffix in _STRUCTURED:
        return len(_TEXT_KEY.findall(head)) > 1 and index.is_named_in(
            " ".join(re.findall(r'"[^"]{1,300}"', head))
        )
    lines = [line for line in head.split("\n", 200)[:200] if line.strip()]
    naming = [line for line in lines if index.is_named_in(line)]
    if 2 * len(naming) < len(lines):
        return False
    return suffix in _TRANSCRIPTS or mostly(
        [any(map(is_prose, re.split(r"[\t|;,]", line))) for line in naming]
    )
