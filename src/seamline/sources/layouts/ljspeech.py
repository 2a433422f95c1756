"""LJSpeech (`id|text|normalized text`) and Piper's variant (`id|speaker|text`). Neither has a header."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher
from functools import cached_property

from seamline.io.files import is_audio
from seamline.io.tables.delimited import Rows, by_lines
from seamline.io.tables.text import read_head, read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader, with_ids
from seamline.sources.layouts.names import SPEAKERS, TEXTS, usual
from seamline.sources.layouts.splits import subset_in

_NAME = re.compile(r"(?i)(metadata|piper)([-_.].+)?\.(csv|txt)")
_AUDIO_FOLDERS = ("wavs", "wav", "", "audio", "clips")
_HEADER = re.compile(r"(?i)(utt\w*[-_ ]?)?id|(wav|audio)?[-_ ]?(file|path)[-_ ]?(name|path)?|wav|audio")


def _names_speakers(rows: Rows) -> bool:
    """Whether the middle cells are names, and not another spelling of the last ones."""
    pairs = [(cells[1], cells[2]) for _, cells in rows[:200] if len(cells) > 2 and all(cells[1:3])]
    alike = sum(SequenceMatcher(None, a.lower()[:200], b.lower()[:200]).ratio() > 0.6 for a, b in pairs)
    middles = [middle for middle, _ in pairs]
    like_names = len(set(middles)) < len(set(pairs)) or not any(" " in middle for middle in middles)
    return 2 * alike < len(pairs) and like_names


def _named(header: list[str]) -> tuple[str, ...]:
    """Some tools add a header, and then put the columns in an order of their own."""
    found = {"text": usual(TEXTS, header), "speaker": usual(SPEAKERS, header)}
    ours = {names[0]: name for name, names in found.items() if names}
    return tuple(ours.get(name) or name or f"column_{at}" for at, name in enumerate(header, 2))


@READERS.register("ljspeech")
class LJSpeech(Reader):
    title = "a corpus in LJSpeech's layout"
    rank = 11
    expects = "a metadata.csv of lines such as `id|text`, and the audio in wavs/ beside it"
    columns: tuple[str, ...] = ("text", "normalized_text")

    def find(self) -> list[str]:
        fitting, others = self._tables
        return fitting or others

    def fits(self) -> bool:
        """Four cells and no header are another tool's list, such as GPT-SoVITS's."""
        heads = map(self._head, self._tables[0])
        return any(
            _HEADER.fullmatch(rows[0][1][0]) or not all(any(cells[3:]) for _, cells in rows) for rows in heads
        )

    @cached_property
    def _tables(self) -> tuple[list[str], list[str]]:
        """The tables that look like this variant, and those that look like the other."""
        named = [
            n for n in self.tree.candidates() if self.tree.chosen or _NAME.fullmatch(posixpath.basename(n))
        ]
        heads = {name: self._head(name) for name in named}
        found = [
            name for name, rows in heads.items() if any(self._audio(cells[0], name) for _, cells in rows)
        ]
        fitting = [name for name in found if _names_speakers(heads[name]) == ("speaker" in self.columns)]
        return fitting, [name for name in found if name not in fitting]

    def _head(self, name: str) -> Rows:
        return [row for row in by_lines(read_head(self.tree.path(name)), "|")[:200] if len(row[1]) > 1]

    @cached_property
    def _by_stem(self) -> dict[str, str]:
        """Where an id has several files, the WAV is meant."""
        names = sorted(self.tree.audio, key=lambda name: name.lower().endswith(".wav"))
        return {posixpath.splitext(name)[0]: name for name in names}

    def _audio(self, key: str, manifest: str) -> str | None:
        home = "" if posixpath.isabs(manifest) else posixpath.dirname(manifest)
        for folder in _AUDIO_FOLDERS:
            name = posixpath.normpath(posixpath.join(home, folder, key.replace("\\", "/")))
            if found := name if is_audio(name) and name in self.tree.names else self._by_stem.get(name):
                return found
        return (
            name if is_audio(key) and (name := self.tree.locate(key, manifest)) in self.tree.names else None
        )

    def entries(self, names: list[str]) -> Iterator[Entry]:
        return with_ids(entry for name in names for entry in self._lines(name))

    def _lines(self, name: str) -> Iterator[Entry]:
        self.used.add(name)
        rows = by_lines(read_text(self.tree.path(name)), "|")
        header: list[str] = []
        while rows and not self._audio((first := rows[0][1])[0], name):
            if any(first[1:]) and not _HEADER.fullmatch(first[0]):
                break
            header = first[1:] if any(first[1:]) else header
            self.notes.append(f"{name} line {rows.pop(0)[0]} was taken for a title or a header.")
        widths = Counter(len(cells) for _, cells in rows)
        usual_width = max(widths, key=lambda width: (widths[width], -width), default=2)
        columns = _named(header) if header else self.columns if usual_width > 2 else ("text",)
        width = len(columns) + 1
        for line, cells in rows:
            place, key = f"{name} line {line}", cells[0]
            if any(cells[width:]) or len(cells) < (width if "speaker" in columns else 2):
                self.problems.append(f"{place} has {len(cells)} cells, not {width}. A text cannot hold a |")
                continue
            wanted = posixpath.join(posixpath.dirname(name), "wavs", key if is_audio(key) else f"{key}.wav")
            row = {column: cell or None for column, cell in zip(columns, cells[1:], strict=False)}
            uid = posixpath.basename(posixpath.splitext(key)[0] if is_audio(key) else key)
            row |= {"file_name": self._audio(key, name) or wanted, "uid": uid}
            yield Entry(row, name, place, subset_in(name))


@READERS.register("piper")
class Piper(LJSpeech):
    title = "a corpus in Piper's layout"
    rank = 10
    expects = "a metadata.csv of lines such as `id|speaker|text`, and the audio in wav/ or wavs/ beside it"
    columns = ("speaker", "text")
