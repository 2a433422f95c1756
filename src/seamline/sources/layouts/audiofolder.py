"""Hugging Face's AudioFolder: a metadata table with `file_name`, for the whole folder or in each split's."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from seamline.errors import InputError
from seamline.io.files import FileTree, is_audio
from seamline.io.tables import workbook
from seamline.io.tables.delimited import has_all
from seamline.io.tables.reader import Renames, find_header
from seamline.io.tables.text import read_head
from seamline.sources.layouts.corpus import READERS, Entry, Reader, some
from seamline.sources.layouts.ids import AudioIndex

_PLAIN = [f"metadata.{suffix}" for suffix in ("csv", "tsv", "jsonl", "parquet")]
_WORKBOOKS = [f"metadata{suffix}" for suffix in workbook.SUFFIXES]


def is_table(name: str) -> bool:
    return posixpath.basename(name).lower() in (*_PLAIN, *_WORKBOOKS)


def names_files(tree: FileTree, name: str, renames: Renames) -> bool:
    return bool(find_header(tree.path(name), [renames.get("file_name") or "file_name"]))


@READERS.register("audiofolder")
class AudioFolder(Reader):
    title = "an AudioFolder"
    rank = 30
    expects = "a metadata.csv, .tsv, .jsonl, .parquet or .xlsx, or a table named with `source.metadata`"

    def fits(self) -> bool:
        """A table without `file_name` is left to any reader that understands it."""
        names = self.find()
        if not names or any(names_files(self.tree, name, self.renames) for name in names):
            return bool(names)
        later = (
            reader for reader in READERS.all().values() if reader.rank > self.rank and reader.lists_by_id
        )
        return not any(names[0] in reader(self.tree, self.renames, self.language).find() for reader in later)

    def find(self) -> list[str]:
        if self.tree.chosen:
            return [self.tree.chosen]
        by_folder = defaultdict(list)
        for name in filter(is_table, self.tree.others):
            if "/" not in name or names_files(self.tree, name, self.renames):
                by_folder[posixpath.dirname(name)].append(name)
        found = []
        for folder, names in sorted(by_folder.items()):
            # A workbook beside a CSV is what the CSV was saved from.
            names = [name for name in names if posixpath.basename(name).lower() in _PLAIN] or names
            if len(names) > 1:
                both = " and ".join(names)
                raise InputError(
                    f"The source has both {both}. Choose one with `source.metadata` in the recipe."
                )
            if not folder:
                return names
            found += names
        return found

    def entries(self, names: list[str]) -> Iterator[Entry]:
        homes = {name: "" if self.tree.chosen else posixpath.dirname(name) for name in names}
        entries = [entry for name, home in homes.items() for entry in self._rows(name, home)]
        self._look_up(entries, names[0])
        if all(homes.values()):
            self.folders_may_be_speakers = not any("speaker" in entry.row for entry in entries)
            covered = tuple(f"{home}/" for home in homes.values())
            listed = {entry.row["file_name"] for entry in entries}
            if unlisted := [n for n in self.tree.audio if not n.startswith(covered) and n not in listed]:
                self.notes.append(f"No table is in the folder of these recordings: {some(unlisted, 5)}.")
                entries += [Entry({"file_name": name}) for name in unlisted]
        return iter(entries)

    def _look_up(self, entries: list[Entry], table: str) -> None:
        """Where no name is a path to a file, they may be ids: with no suffix, or no folder."""
        typed = {entry.row["file_name"] for entry in entries}
        if posixpath.isabs(table) or any(self.tree.has(self.tree.find(name)) for name in typed):
            return
        files = AudioIndex(self.tree.audio).resolve(typed, table)
        for entry in entries:
            if len(found := files.get(entry.row["file_name"], [])) == 1:
                entry.row["file_name"] = found[0]

    def _starts_with_a_row(self, name: str) -> bool:
        first = re.split(r"[,;\t\n]", read_head(self.tree.path(name)), maxsplit=1)[0].strip('" ')
        return is_audio(first) or any(PurePosixPath(file).stem == first for file in self.tree.audio)

    def _rows(self, name: str, home: str) -> Iterator[Entry]:
        header = find_header(self.tree.path(name), [self.renames.get("file_name") or "file_name"])
        if not header and self._starts_with_a_row(name):
            raise InputError(
                f"{name} has no header. Add one with file_name, or put | between its cells, as LJSpeech does."
            )
        timed = "start_s" in self.renames or has_all(["start_s"], header)
        # NeMo's names for a segment, which tables converted from its manifests keep.
        by_offset = not timed and has_all(["offset", "duration"], header)
        start, duration = ("offset", "duration") if by_offset else ("start_s", "duration_s")
        open_ended = []
        for entry in self.table(name, numbers=[start, duration] if timed or by_offset else []):
            row = entry.row
            typed = row["file_name"].replace("\\", "/")
            row["file_name"] = posixpath.normpath(
                typed if typed[1:3] == ":/" else posixpath.join(home, typed)
            )
            if row.get(start) is not None and "end_s" not in row and duration in row:
                row |= self.lasting(row[start], row[duration], entry.place)
            if "start_s" in row and row["start_s"] is None and row.get("end_s") is not None:
                self.problems.append(f"{entry.place} has an end and no start. For the file's start, write 0")
            elif row.get("start_s") is not None and row.get("end_s") is None:
                open_ended.append(str(entry.place))
            yield entry
        if open_ended:
            self.notes.append(f"These segments have no end, and run to their file's: {some(open_ended, 5)}.")
