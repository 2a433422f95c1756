"""Tables with a header, by any name, that give each recording's id or path and its text."""

from collections import Counter
from collections.abc import Iterator
from functools import cached_property

from seamline.errors import InputError
from seamline.io.tables.reader import SUFFIXES, find_header, is_one_object, read_table
from seamline.io.tables.text import read_head
from seamline.sources.layouts.by_id import IdReader
from seamline.sources.layouts.corpus import READERS, Entry
from seamline.sources.layouts.names import FILES, IDS, TEXTS, usual, usual_columns
from seamline.sources.layouts.splits import subset_in
from seamline.sources.layouts.words import named_as_other_text

_NO_SPEAKER = ("None", "N/A", "unknown")


@READERS.register("table")
class IdTable(IdReader):
    title = "a corpus with tables of ids and texts"
    expects = "a table with a header, a column such as `file` or `id`, and one such as `text`"
    rank = 40

    def find(self) -> list[str]:
        return list(self._tables)

    @cached_property
    def _tables(self) -> dict[str, dict[str, str]]:
        """Each table, with its names for our columns."""
        names = (n for n in self.candidates(*SUFFIXES) if self.tree.chosen or not named_as_other_text(n))
        return {name: columns for name in names if (columns := self._columns(name))}

    def _columns(self, name: str) -> dict[str, str] | None:
        path, file, text = self.tree.path(name), self.renames.get("file_name"), self.renames.get("text")
        header = find_header(path, [text] if text else TEXTS)
        keys = usual((file,) if file else (*FILES, *IDS), header)
        if not keys or (is_one_object(path) and len(self.tree.audio) > 1):
            return None
        try:
            rows = read_table(path, required=keys, text=keys).rows
        except InputError:  # it is ours to report if it names a recording
            return {"file_name": keys[0]} if self.index.is_named_in(read_head(path)) else None
        ids = {
            key: Counter(row[key] for row in rows if row[key] and self.index.knows(row[key])) for key in keys
        }
        key = max(keys, key=lambda key: ids[key].total())
        if not ids[key]:
            return None
        return usual_columns(header, segments=max(ids[key].values()) > 1) | {"file_name": key}

    def entries(self, names: list[str]) -> Iterator[Entry]:
        entries: list[Entry] = []
        for name in names:
            rows = list(self.table(name, self._tables[name]))
            for entry in rows:
                entry.subset = subset_in(name)
                if entry.row.get("speaker") in _NO_SPEAKER:
                    entry.row["speaker"] = None
            entries += self.located(rows, name)
        self.folders_may_be_speakers = not any("speaker" in entry.row for entry in entries)
        return iter(entries)
