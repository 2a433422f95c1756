"""What the readers share whose lists name a recording by its id, and not by its path."""

import posixpath
from collections.abc import Iterator
from dataclasses import replace
from functools import cached_property

from seamline.io.files import is_audio
from seamline.sources.layouts.corpus import Entry, Reader, some
from seamline.sources.layouts.ids import AudioIndex
from seamline.sources.layouts.microphones import take_of
from seamline.sources.layouts.sidecars import find_sidecars


class IdReader(Reader):
    lists_by_id = True

    @cached_property
    def index(self) -> AudioIndex:
        return AudioIndex(self.tree.audio)

    def candidates(self, *suffixes: str) -> list[str]:
        """Files of these kinds, apart from those named after one recording: there may be a million."""
        if self.tree.chosen:
            return [self.tree.chosen]
        names = (name for name in self.tree.others if name.lower().endswith(suffixes))
        return [name for name in names if not self.index.owners(name)]

    def count_transcribed(self) -> int:
        """The recordings that the layout `transcripts` has a file for. A .lab is as often one of phones."""
        sidecars = find_sidecars(self.tree.audio, self.tree.others).values()
        return sum(any(not file.name.lower().endswith(".lab") for file in files) for files in sidecars)

    def located(self, entries: list[Entry], manifest: str) -> Iterator[Entry]:
        """The entries, with the id in `file_name` replaced by the recording's name."""
        files, absent = self.index.resolve({entry.row["file_name"] for entry in entries}, manifest), []
        for entry in entries:
            typed = entry.row["file_name"]
            names = files.get(typed, [])
            if len(set(map(take_of, names))) > 1:
                self.problems.append(
                    f"{entry.place}: {typed} could be {some(names, 3)}. "
                    "Put the folder in front of the id, or name the others in `source.ignore`"
                )
            elif not names and is_audio(typed):  # a file, which may lie outside, or else is missing
                names = [self.tree.locate(typed, manifest)]
            elif not names:
                absent.append(typed)
            for name in names:
                yield replace(entry, row=entry.row | {"file_name": name})
        if absent:
            ids, shown = (
                some(list(dict.fromkeys(absent)), 5),
                posixpath.basename(manifest) if posixpath.isabs(manifest) else manifest,
            )
            self.notes.append(f"These ids of {shown} have no audio, and were left out: {ids}.")
