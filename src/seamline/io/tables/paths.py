"""Find the file that a table names, as Windows or macOS would: either slash, any letter case."""

import os
import posixpath
import unicodedata
from collections import defaultdict
from pathlib import Path


def loose_name(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


class Finder:
    def __init__(self, folder: Path) -> None:
        self.folder = str(folder.absolute())
        self._listings: dict[str, dict[str, list[str]]] = {}

    def name(self, typed: str) -> str:
        """The path as spelled on disk, with `/`. One that matches no file, or several, stays as typed."""
        name = posixpath.normpath(typed.replace("\\", "/"))
        name = typed if name == typed else name  # one string, not two, for each of millions
        if os.access(os.path.join(self.folder, name), os.F_OK):  # noqa: PTH118
            return name
        found = "/" if name.startswith("/") else ""
        for piece in filter(None, name.split("/")):
            matches = [piece] if piece == ".." else self._listing(found).get(loose_name(piece), [])
            if piece not in matches and len(matches) != 1:
                return name
            found = posixpath.join(found, piece if piece in matches else matches[0])
        return found

    def path(self, typed: str) -> Path:
        return Path(self.folder, self.name(typed))

    def _listing(self, name: str) -> dict[str, list[str]]:
        if name not in self._listings:
            self._listings[name] = defaultdict(list)
            try:
                for entry in Path(self.folder, name).iterdir():
                    self._listings[name][loose_name(entry.name)].append(entry.name)
            except OSError:
                pass
        return self._listings[name]
