"""What `init` makes of a folder of speech: the keys of its `source`, and what to tell the user."""

import glob
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.io.files import FileTree, is_audio
from seamline.io.markup import plural
from seamline.io.tables import workbook
from seamline.io.tables.reader import SUFFIXES, find_header, is_one_object, read_table
from seamline.io.tables.text import read_head
from seamline.services.locations import Location, below
from seamline.sources.layouts import recognise
from seamline.sources.layouts.audiofolder import is_table
from seamline.sources.layouts.corpus import READERS, some
from seamline.sources.layouts.ids import AudioIndex
from seamline.sources.layouts.microphones import ALL
from seamline.sources.layouts.names import FILES, usual, usual_columns
from seamline.sources.layouts.speakers import UNKNOWN, VOICES
from seamline.sources.layouts.splits import split_name, subset_in
from seamline.sources.listening import any_too_long, listen
from seamline.sources.listing import HOW_TO_NAME_SPEAKERS, Listing, list_folder, patterns_for


@dataclass(frozen=True)
class Advice:
    keys: dict[str, Any]
    found: str
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)
    remarks: dict[str, str] = field(default_factory=dict)  # for the recipe, beside the key
    offers: dict[str, Any] = field(default_factory=dict)  # keys to write as comments, for the user to accept
    audio: dict[str, str] = field(default_factory=dict)  # the recipe's section of that name
    # `align` where a recording with a text is too long for one clip, and `segment` where one without is.
    cutters: list[str] = field(default_factory=list)
    speakers: frozenset[str] = frozenset()
    unsplit: bool = False  # whether it is known to have no splits of its own
    nameless: bool = False  # whether the person in some recording is not known


def lists_recordings(tree: FileTree) -> bool:
    """Whether the chosen file lists single recordings, as against pairs."""
    table = tree.path(str(tree.chosen))
    if find_header(table, ["partA", "partB"]):
        return False
    return bool(find_header(table, FILES)) or recognise(tree, {}) != "audiofolder"


def _table(tree: FileTree) -> str | None:
    """The table to take column names from: a metadata file, or the only one at the top that lists audio."""
    if named := tree.chosen or next(filter(is_table, sorted(tree.others, key=_plainest)), None):
        return named if find_header(tree.path(named), FILES) else None
    tables = [name for name in tree.others if "/" not in name and name.lower().endswith(SUFFIXES)]
    headers = {name: find_header(tree.path(name), FILES) for name in tables if not name.endswith(".txt")}
    lists = [name for name, header in headers.items() if header and _lists_audio(tree, name, header)]
    return lists[0] if len(lists) == 1 else None


def _plainest(name: str) -> tuple[int, bool]:
    return name.count("/"), name.lower().endswith(workbook.SUFFIXES)


def _files(tree: FileTree, name: str, header: list[str]) -> list[str]:
    column = usual(FILES, header)[0]
    return [row[column] or "" for row in read_table(tree.path(name), required=[column], text=[column]).rows]


def _lists_audio(tree: FileTree, name: str, header: list[str]) -> bool:
    """A program's settings may name a file too, or be no table at all."""
    if is_one_object(tree.path(name)) and len(tree.audio) > 1:
        return False
    try:
        return any(map(is_audio, _files(tree, name, header)))
    except InputError:
        if AudioIndex(tree.audio).is_named_in(read_head(tree.path(name))):
            raise
        return False


def _columns(tree: FileTree, name: str) -> dict[str, str]:
    header = find_header(tree.path(name), FILES)
    files = _files(tree, name, header)
    return usual_columns(header, segments=len(set(files)) < len(files))


def _is_audiofolder(tree: FileTree, layout: str, table: str) -> bool:
    """Whether the recipe can name this one table and its columns, where the user sees them."""
    if layout != "table":
        return layout in ("audiofolder", "transcripts", "folders")
    files = _files(tree, table, find_header(tree.path(table), FILES))
    return (
        READERS[layout](tree).find() == [table]
        and not subset_in(table)
        and any(tree.has(tree.find(file)) for file in files)
    )


def _found(listing: Listing) -> str:
    rows = [entry.row for entry in listing.entries]
    files = len({row["file_name"] for row in rows})
    cut = any(entry.is_segment for entry in listing.entries)
    facts = [f"speakers: {len({row.get('speaker') for row in rows} - {None}) or 'not known'}"]
    if texts := sum(bool(row.get("text")) for row in rows):
        facts.append(f"texts: {texts}")
    if listing.has_splits:
        facts.append(f"splits: {', '.join(sorted({split_name(row['split']) for row in rows}))}")
    segments = f"{plural(len(rows), 'segment')} of " if cut else ""
    what = f"{segments}{plural(files, 'recording')} ({'; '.join(facts)})"
    layout = listing.corpus.layout
    return what if layout == "folders" else f"{what}, as {READERS[layout].title}"


def advise(
    tree: FileTree,
    folder: Location,
    language: str | None = None,
    clips: bool = False,
    book: Path | None = None,
    others: Sequence[str] = (),
) -> Advice:
    """`folder` is where the tree lies, for the recipe. The `book` that `align` reads is no transcript.

    `others` are folders and archives in it that are sources of their own.
    """
    inside = book and isinstance(folder, Path) and book.is_relative_to(folder)
    books = [book.relative_to(folder).as_posix()] if book and inside else []
    theirs = (name for name in tree if name in others or name.partition("/")[0] in others)
    tree, ignore, columns = tree.without([*books, *theirs]), list(map(glob.escape, [*books, *others])), {}
    layout = recognise(tree, {}, language)
    may_have_table = layout in ("audiofolder", "table", "transcripts", "folders")
    if may_have_table and (table := _table(tree)) and _is_audiofolder(tree, layout, table):
        layout, columns = "audiofolder", _columns(tree, table)
        tree = tree if is_table(table) else replace(tree, chosen=table)
    # To name the layout `folders` is to say that no transcript is wanted, and only the user can say that.
    named = None if layout == "folders" else layout
    listed = partial(list_folder, tree, None, named, columns, language=language, check=False)
    listing = listed()
    rows = [entry.row for entry in listing.entries]
    # Not for transitions, whose truth columns would then claim that two files' voices are two people.
    if clips and any(row.get("voice") and not row.get("speaker") for row in rows):
        listing = listed(VOICES)
    keys = {
        "path": folder,
        "layout": named if listing.unread_transcripts else layout,
        "metadata": tree.chosen and below(folder, tree.chosen),
        "columns": columns,
        "speakers": None if listing.speakers == UNKNOWN else listing.speakers,
        "splits": listing.guessed_splits,
        "microphone": listing.microphone,
        "ignore": ignore,
    }
    remarks = {
        "speakers": "each file's voices count as other people than the next file's"
        if listing.speakers == VOICES
        else "a guess from the paths. If it is wrong, write unknown",
        "splits": "a guess from these names"
        if all(listing.guessed_splits.values())
        else "replace each null with train, validation or test",
        "microphone": f"one of several that recorded each take. Name another, or {ALL}",
        "ignore": "transcripts that are not understood. Remove the first # to build without their texts",
    }
    unread = listing.unread_transcripts
    offers = {"ignore": [*ignore, *patterns_for(unread)]} if unread else {}
    if ignore and not unread:
        remarks["ignore"] = "the other sources" if others else "the book, which `align` reads"
    keys = {key: value for key, value in keys.items() if value}
    audio, heard = listen(tree, listing.entries, language)
    notes = [*_notes(listing), *heard]
    cutters = [
        cutter
        for cutter, has_text in (("align", True), ("segment", False))
        if clips and any_too_long(tree, [e for e in listing.entries if bool(e.row.get("text")) == has_text])
    ]
    speakers = frozenset(filter(None, (entry.row.get("speaker") for entry in listing.entries)))
    advice = Advice(
        keys, _found(listing), notes, listing.corpus.unread, remarks, offers, audio, cutters, speakers
    )
    # Labels that start again in each file do not say who returns in the next.
    nameless = listing.speakers == VOICES or not all(entry.row.get("speaker") for entry in listing.entries)
    return replace(advice, unsplit=not listing.has_splits, nameless=nameless)


def _notes(listing: Listing) -> Iterator[str]:
    yield from listing.notes
    names = dict.fromkeys(entry.row["file_name"] for entry in listing.entries)
    if missing := [name for name in names if not listing.tree.has(name)]:
        yield f"Listed files are missing, so the build will stop: {some(missing, 3)}."
    if listing.unlisted:
        yield f"These audio files are not listed, and will be left out: {some(listing.unlisted, 3)}."
    if not any(entry.row.get("speaker") for entry in listing.entries):
        if not any(HOW_TO_NAME_SPEAKERS in note for note in listing.notes):
            yield f"The speakers are not known. {HOW_TO_NAME_SPEAKERS}"
        if any(entry.row.get("tier") for entry in listing.entries):
            yield "If the tiers are named for their speakers, set `source.columns: {speaker: tier}`."
    try:
        listing.check()
    except InputError as error:
        files = f" They are: {some(error.problems, 3)}." if error.problems else ""
        yield f"The build will stop until you edit the recipe. {error.message}{files}"
