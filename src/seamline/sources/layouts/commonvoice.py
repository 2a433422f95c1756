"""Mozilla's Common Voice: clips/, and tables of `client_id`, `path` and `sentence`, for each language."""

import posixpath
from collections.abc import Iterator

from seamline.io.tables.delimited import has_all
from seamline.io.tables.reader import find_header
from seamline.sources.layouts.corpus import READERS, Entry, Reader
from seamline.sources.layouts.splits import subset_in

# Listeners rejected the clips of invalidated.tsv, and have not yet judged those of other.tsv.
_TABLES = ("train.tsv", "dev.tsv", "test.tsv", "validated.tsv")
_COLUMNS = {"file_name": "path", "speaker": "client_id", "text": "sentence"}


@READERS.register("commonvoice")
class CommonVoice(Reader):
    title = "a Common Voice corpus"
    rank = 12
    expects = "a validated.tsv or train.tsv with the columns client_id, path and sentence"

    def find(self) -> list[str]:
        return [
            name
            for name in self.tree.candidates()
            if (self.tree.chosen or posixpath.basename(name).lower() in _TABLES)
            and has_all(list(_COLUMNS.values()), find_header(self.tree.path(name), ["client_id"]))
        ]

    def entries(self, names: list[str]) -> Iterator[Entry]:
        for name in names:
            subset = subset_in(posixpath.basename(name))
            for entry in self.table(name, _COLUMNS, literal_quotes=True):
                typed = entry.row["file_name"]
                typed += "" if posixpath.splitext(typed)[1] else ".mp3"  # the first versions name no suffix
                in_clips = typed if "/" in typed.replace("\\", "/") else f"clips/{typed}"
                entry.row["file_name"], entry.subset = self.tree.locate(in_clips, name), subset
                yield entry
