"""LibriSpeech: subset/speaker/chapter/speaker-chapter-number.flac, and a `.trans.txt` for each chapter."""

import posixpath
import re
from collections.abc import Iterator

from seamline.io.tables.text import read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader, some
from seamline.sources.layouts.splits import subset_in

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
        for name in names:
            self.used.add(name)
            for number, line in enumerate(read_text(self.tree.path(name)).split("\n"), 1):
                if words := line.split(maxsplit=1):
                    stem = posixpath.join(posixpath.dirname(name), words[0])
                    entry = _entry(audio.get(stem, f"{stem}.flac"), name, f"{name} line {number}")
                    entry.row["text"] = "".join(words[1:]).strip() or None
                    yield entry
        chapters = set(map(posixpath.dirname, names))
        untranscribed = [
            n
            for stem, n in audio.items()
            if posixpath.dirname(n) not in chapters and _entry(n).row["speaker"]
        ]
        if untranscribed and not self.tree.chosen:
            self.notes.append(
                f"These recordings have no {_SUFFIX}, and so no text: {some(untranscribed, 5)}."
            )
            yield from map(_entry, untranscribed)


def _is_flac(name: str) -> bool:
    return name.lower().endswith(".flac")


def _entry(name: str, manifest: str | None = None, place: str | None = None) -> Entry:
    *folders, file = name.split("/")
    parts = _ID.fullmatch(posixpath.splitext(file)[0])
    row = {"file_name": name, "speaker": parts[1] if parts else None, "chapter": parts[2] if parts else None}
    subset = subset_in(f"{folders[-3]}/") if len(folders) > 2 else None
    return Entry(row | ({"subset": subset} if subset else {}), manifest, place, subset)
