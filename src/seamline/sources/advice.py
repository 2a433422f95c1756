"""What `init` makes of a folder of speech: the keys of its `source`, and what to tell the user."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seamline.io.files import FileTree, is_audio
from seamline.io.tables import workbook
from seamline.io.tables.delimited import has_all
from seamline.io.tables.reader import SUFFIXES, find_header, read_table
from seamline.sources.layouts import recognise
from seamline.sources.layouts.audiofolder import is_table
from seamline.sources.layouts.corpus import READERS
from seamline.sources.layouts.names import FILES, SPEAKERS, TEXTS, usual
from seamline.sources.layouts.speakers import UNKNOWN
from seamline.sources.layouts.splits import split_name
from seamline.sources.listing import HOW_TO_NAME_SPEAKERS, Listing, list_folder

_USUAL = {"file_name": FILES, "text": TEXTS, "speaker": SPEAKERS}
_TIMES = (("start", "end"), ("start_time", "end_time"), ("begin", "end"), ("onset", "offset"))


@dataclass(frozen=True)
class Advice:
    keys: dict[str, Any]
    found: str
    notes: list[str] = field(default_factory=list)
    unread: list[str] = field(default_factory=list)


def lists_recordings(table: Path) -> bool:
    """Whether a file is a table or a manifest of single recordings, as against one of pairs."""
    if find_header(table, ["partA", "partB"]):
        return False
    return bool(find_header(table, FILES)) or recognise(FileTree.of(table.parent, table), {}) != "audiofolder"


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
    return any(map(is_audio, _files(tree, name, header)))


def _columns(tree: FileTree, name: str) -> dict[str, str]:
    header = find_header(tree.path(name), FILES)
    columns = {
        ours: found[0]
        for ours, names in _USUAL.items()
        if not has_all([ours], header) and (found := usual(names, header))
    }
    times = next((usual(pair, header) for pair in _TIMES if has_all(pair, header)), None)
    # With one row to a file, they may as well say where it was cut from.
    if (
        times
        and not has_all(["start_s"], header)
        and len(set(files := _files(tree, name, header))) < len(files)
    ):
        columns |= {"start_s": times[0], "end_s": times[1]}
    return columns


def _found(listing: Listing) -> str:
    rows = [entry.row for entry in listing.entries]
    files = len({row["file_name"] for row in rows})
    cut = any(entry.is_segment for entry in listing.entries)
    facts = [f"speakers: {len({row.get('speaker') for row in rows} - {None}) or 'not known'}"]
    if texts := sum(bool(row.get("text")) for row in rows):
        facts.append(f"texts: {texts}")
    if listing.has_splits:
        facts.append(f"splits: {', '.join(sorted({split_name(row['split']) for row in rows}))}")
    what = f"{f'{len(rows)} segments of ' if cut else ''}{files} recordings ({'; '.join(facts)})"
    layout = listing.corpus.layout
    return what if layout == "folders" else f"{what}, as {READERS[layout].title}"


def advise(folder: Path, metadata: Path | None = None, language: str | None = None) -> Advice:
    tree, columns = FileTree.of(folder, metadata), {}
    layout = recognise(tree, {})
    if layout in ("audiofolder", "transcripts", "folders") and (table := _table(tree)):
        layout, columns = "audiofolder", _columns(tree, table)
        metadata = metadata or (None if is_table(table) else folder / table)
    listing = list_folder(folder, metadata, layout, columns, language=language)
    notes = list(listing.notes)
    names = dict.fromkeys(entry.row["file_name"] for entry in listing.entries)
    if missing := [name for name in names if not os.access(listing.folder / name, os.F_OK)]:
        notes.append(
            f"{len(missing)} listed files are missing, such as {missing[0]}, so the build will stop."
        )
    if listing.unlisted:
        notes.append(f"{len(listing.unlisted)} audio files are not listed, such as {listing.unlisted[0]}.")
    if not any(entry.row.get("speaker") for entry in listing.entries):
        if not any(HOW_TO_NAME_SPEAKERS in note for note in notes):
            notes.append(f"The speakers are not known. {HOW_TO_NAME_SPEAKERS}")
        if any(entry.row.get("tier") for entry in listing.entries):
            notes.append("If the tiers are named for their speakers, set `source.columns: {speaker: tier}`.")
    speakers = None if listing.speakers == UNKNOWN else listing.speakers
    keys = {"path": folder, "layout": layout, "metadata": metadata, "columns": columns, "speakers": speakers}
    return Advice(
        {key: value for key, value in keys.items() if value}, _found(listing), notes, listing.corpus.unread
    )
