"""LibriSpeech: subset/speaker/chapter/speaker-chapter-number.flac, and a `.trans.txt` for each chapter."""

import posixpath
import re
from collections.abc import Iterator

from seamline.io.tables.text import read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader, manifest_split, some

_SUFFIX = ".trans.txt"
_ID = re.compile(r"([^-]+)-([^-]+)-[^-]+")


@READERS.register("librispeech")
class LibriSpeech(Reader):
    title = "a corpus in LibriSpeech's layout"
    rank = 23
    expects = f"a SPEAKER-CHAPTER{_SUFFIX} beside each chapter's audio"

    def find(self) -> list[str]:
        return [name for name in self.tree.candidates() if name.lower().endswith(_SUFFIX)]

    def entries(self, names: list[str]) -> Iterator[Entry]:
        audio = {posixpath.splitext(name)[0]: name for name in sorted(self.tree.audio, key=_is_flac)}
        listed = set()
        for name in names:
            self.used.add(name)
            for number, line in enumerate(read_text(self.tree.path(name)).split("\n"), 1):
                if words := line.split(maxsplit=1):
                    listed.add(stem := posixpath.join(posixpath.dirname(name), words[0]))
                    row = _row(audio.get(stem, f"{stem}.flac")) | {"text": "".join(words[1:]).strip() or None}
                    yield Entry(row, name, f"{name} line {number}")
        chapters = set(map(posixpath.dirname, names))
        empty_means_default = [
            n for stem, n in audio.items() if posixpath.dirname(n) not in chapters and _row(n)["speaker"]
        ]
        if empty_means_default and not self.tree.chosen:
            self.notes.append(
                f"These recordings have no {_SUFFIX}, and so no text: {some(empty_means_default, 5)}."
            )
            yield from (Entry(_row(name)) for name in empty_means_default)


def _is_flac(name: str) -> bool:
    return name.lower().endswith(".flac")


def _row(name: str) -> dict[str, str | None]:
    *folders, file = name.split("/")
    parts = _ID.fullmatch(posixpath.splitext(file)[0])
    row = {"file_name": name, "speaker": parts[1] if parts else None, "chapter": parts[2] if parts else None}
    if len(folders) > 2 and (split := manifest_split(folders[-3])):
        row |= {"subset": folders[-3], **split}
    return row
