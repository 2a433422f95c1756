"""The table of corrections while it is edited. Tabs, servers and an editor can share it."""

import threading
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

from filelock import FileLock

from seamline.fields import Row
from seamline.pages.review.settled import Key, Settled
from seamline.pipeline.samples import Samples
from seamline.versions.corrections.table import EDITING, Correction, pin, read_corrections, write_corrections

_PATIENCE_S = 20  # another server may have been suspended while it held the lock


def revision_of(path: Path) -> str:
    """A token that changes whenever the file is written."""
    try:
        state = path.stat()
    except FileNotFoundError:
        return "absent"
    return f"{state.st_ino}-{state.st_mtime_ns}-{state.st_size}"


class LiveTable:
    """It shows and changes only the cells that are not settled, and leaves all else as it is.

    `before_writing` is called under the lock, ahead of each write.
    """

    def __init__(self, path: Path, samples: Samples, before_writing: Callable[[], None]) -> None:
        self.path, self._samples, self._before_writing = path, samples, before_writing
        self._lock = threading.Lock()
        self._file_lock = FileLock(path.with_name(f".{path.name}.lock"), timeout=_PATIENCE_S)
        self._revision, self._rows = "", list[Correction]()
        with self._file_lock:  # which fails now, and not at the first edit, if the folder is read-only
            self._refresh()
        self.settled = Settled(samples, self._rows)

    def _refresh(self) -> None:
        if (revision := revision_of(self.path)) != self._revision:
            self._rows = read_corrections(self.path) if self.path.exists() else []
            self._revision = revision

    def _unsettled(self, key: Key, row: Correction) -> Row:
        settled = self.settled.cells.get(key, {})
        return {
            name: cell for name, cell in row.cells().items() if name in EDITING and cell != settled.get(name)
        }

    def read(self) -> dict[str, Any]:
        with self._lock:
            self._refresh()
            rows, revision = self._rows, self._revision
        found: dict[str, Row] = defaultdict(dict)
        for row in rows:
            if (key := self.settled.key_of(row)) and (cells := self._unsettled(key, row)):
                found[":".join(key)] |= cells
        return {"rows": found, "revision": revision}

    def change(self, key: Key, changes: Row) -> dict[str, Any]:
        """Set these cells. None takes back what the page set. Returns the row before and after."""
        with self._lock, self._file_lock:
            self._refresh()
            rows, revision = list(self._rows), self._revision
            places = [at for at, row in enumerate(rows) if self.settled.key_of(row) == key]
            before = {name: cell for at in places for name, cell in self._unsettled(key, rows[at]).items()}
            after = {name: cell for name, cell in (before | changes).items() if cell is not None}
            if after != before:
                if not places:
                    places, rows = [len(rows)], [*rows, Correction()]
                # The user may have typed several rows for one name. The last takes the new cells.
                emptied: Row = dict.fromkeys(changes)
                for at in places[:-1]:
                    rows[at] = replace(rows[at], **emptied)
                rows[places[-1]] = self._changed(key, rows[places[-1]], changes)
                rows = [
                    row
                    for at, row in enumerate(rows)
                    if at not in places or not row.is_empty or any(row.other.values())
                ]
                self._before_writing()
                write_corrections(self.path, rows)
                self._rows, self._revision = rows, revision_of(self.path)
            return {"before": before, "after": after, "revisions": [revision, self._revision]}

    def _changed(self, key: Key, row: Correction, changes: Row) -> Correction:
        (kind, name), settled = key, self.settled.cells.get(key, {})
        cells: Row = {
            column: settled.get(column) if cell is None else cell for column, cell in changes.items()
        }
        if kind == "speaker":
            return replace(row, speaker=name, **cells)
        position = self.settled.positions[name]
        # A row that changes counts as new, so a name in it must not be one that was since replaced.
        for side in self._samples.sample_type.parts:
            column = f"new_speaker{side}"
            if column in settled and cells.get(column, getattr(row, column)) == settled[column]:
                cells[column] = self.settled.outcome.speaker[name, side]
        row = replace(row, uid=name, audio=pin(self._samples, position), **cells)
        # `drop` and `keep` exclude each other, and a settled one is not the page's to empty.
        if row.drop and row.keep:
            return replace(row, keep=None) if changes.get("drop") else replace(row, drop=None)
        return row
