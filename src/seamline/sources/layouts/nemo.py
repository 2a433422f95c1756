"""NVIDIA NeMo's manifests: JSON Lines with `audio_filepath`, `duration`, and for a segment `offset`."""

import posixpath
from collections.abc import Iterator

import soundfile

from seamline.io.files import FileTree
from seamline.io.tables.reader import JSON_SUFFIXES, find_header
from seamline.io.tables.text import read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader, some
from seamline.sources.layouts.splits import subset_in

_FILE = ("audio_filepath", "audio_filename")


def json_manifests(tree: FileTree) -> list[str]:
    """JSON files, but for those named after a recording: there may be a million, and none is a manifest."""
    stems = {posixpath.splitext(name)[0] for name in tree.audio}
    return [
        name
        for name in tree.candidates()
        if name.lower().endswith(JSON_SUFFIXES) and (tree.chosen or posixpath.splitext(name)[0] not in stems)
    ]


@READERS.register("nemo")
class Nemo(Reader):
    title = "a corpus with NeMo manifests"
    rank = 22
    expects = "a .json or .jsonl file whose lines have audio_filepath"

    def find(self) -> list[str]:
        return [name for name in json_manifests(self.tree) if find_header(self.tree.path(name), _FILE)]

    def entries(self, names: list[str]) -> Iterator[Entry]:
        entries = [entry for name in names for entry in self._lines(name)]
        cut = {entry.row["file_name"] for entry in entries if entry.row.get("offset") is not None}
        if longer := sorted({entry.row["file_name"] for entry in entries if self._is_longer(entry, cut)}):
            self.notes.append(
                f"These files are longer than their duration, and are cut to it: {some(longer, 5)}."
            )
            cut.update(longer)
        for entry in entries:
            row = entry.row
            offset = row.pop("offset", None)
            if row["file_name"] in cut and "start_s" not in self.renames:
                # To NeMo, a duration of 0 is the rest of the file.
                row |= self.lasting(offset, row.get("duration") or None, entry.place)
        return iter(entries)

    def _is_longer(self, entry: Entry, cut: set[str]) -> bool:
        """NeMo reads no more than the duration. A header tells that cheaply, and a second is no rounding."""
        name, duration = entry.row["file_name"], entry.row.get("duration")
        if (
            name in cut
            or not isinstance(duration, int | float)
            or not name.lower().endswith((".wav", ".flac"))
        ):
            return False
        if not (self.tree.root or name in self.tree.names):
            return False
        try:
            seconds = soundfile.info(self.tree.path(name)).duration
        except (soundfile.LibsndfileError, UnicodeError):  # named when it is decoded
            return False
        return bool(0 < duration < seconds - 1)

    def _lines(self, name: str) -> Iterator[Entry]:
        header = find_header(self.tree.path(name), _FILE)
        column = next((key for key in _FILE if key in header), _FILE[0])
        for entry in self.table(name, {"file_name": column}, known=["offset", "duration", "text_filepath"]):
            row = entry.row
            row["file_name"] = self.tree.locate(row["file_name"], name)
            if (typed := row.pop("text_filepath", None)) and not row.get("text"):
                if (words := self.tree.locate(str(typed), name)) in self.tree.names:
                    self.used.add(words)
                    row["text"] = " ".join(read_text(self.tree.path(words)).split()) or None
                else:
                    self.problems.append(f"{entry.place}: its text, {typed}, is not in the source's folder")
            if not row.get("text") and row.get("normalized_text"):
                row["text"] = row["normalized_text"]
            entry.subset = subset_in(name)
            yield entry
