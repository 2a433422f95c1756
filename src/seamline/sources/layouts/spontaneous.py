"""Common Voice Spontaneous Speech: audios/, a table of the clips, and one of listeners' reports."""

import posixpath
from collections.abc import Iterator
from contextlib import suppress

from seamline.io.tables.delimited import has_all
from seamline.io.tables.reader import NoRows, find_header, read_table
from seamline.io.tables.text import read_head
from seamline.sources.layouts.corpus import READERS, Entry, Reader
from seamline.sources.layouts.splits import guess_split

_COLUMNS = {"file_name": "audio_file", "speaker": "client_id", "text": "transcription"}
_REPORTS = "ss-reported-audios"


@READERS.register("spontaneous")
class Spontaneous(Reader):
    title = "a Common Voice Spontaneous Speech corpus"
    expects = "an ss-corpus-LANGUAGE.tsv with the columns client_id, audio_file and transcription"

    def find(self) -> list[str]:
        # With a damaged table, no other layout may take over and release the clips that were reported.
        has_reports = any(posixpath.basename(name).lower().startswith(_REPORTS) for name in self.tree.others)
        return [
            name
            for name in self.tree.candidates()
            if posixpath.basename(name).lower().startswith("ss-corpus")
            and (
                (has_reports and name.lower().endswith(".tsv"))
                or has_all(list(_COLUMNS.values()), find_header(self.tree.path(name), ["audio_file"]))
            )
        ]

    def entries(self, names: list[str]) -> Iterator[Entry]:
        # A report may be of personal information, so it counts even if the clip is still in the table.
        reported = self._reported()
        for name in names:
            left_out = 0
            for entry in self.table(name, _COLUMNS, literal_quotes=True):
                file = posixpath.basename(entry.row["file_name"].replace("\\", "/"))
                if file.casefold() in reported:
                    left_out += 1
                    continue
                entry.row["file_name"] = self.tree.locate(f"audios/{file}", name)
                if split := entry.row.get("split"):
                    entry.row["split"] = guess_split(split) or split
                yield entry
            if left_out:
                self.notes.append(f"Clips of {name} that listeners reported were left out: {left_out}.")

    def _reported(self) -> set[str]:
        files = set()
        for name in self.tree.others:
            if posixpath.basename(name).lower().startswith(_REPORTS):
                self.used.add(name)
                if not read_head(self.tree.path(name)).strip():
                    continue
                with suppress(NoRows):
                    table = read_table(
                        self.tree.path(name),
                        required=["audio_file"],
                        text=["audio_file"],
                        literal_quotes=True,
                    )
                    files |= {posixpath.basename(row["audio_file"] or "").casefold() for row in table.rows}
        return files
