"""Lists of an id and a text with no header: MLS, JSUT, CMU ARCTIC, FLEURS, GPT-SoVITS and many more."""

import json
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from difflib import SequenceMatcher
from functools import cached_property

from seamline.errors import InputError
from seamline.io.files import is_audio
from seamline.io.tables import workbook
from seamline.io.tables.text import read_head, read_text
from seamline.sources.layouts.by_id import IdReader
from seamline.sources.layouts.corpus import READERS, Entry, is_documentation
from seamline.sources.layouts.id_lines import LANGUAGE, Lines, split_lines
from seamline.sources.layouts.names import FILES, IDS, usual
from seamline.sources.layouts.splits import subset_in
from seamline.sources.layouts.words import heads_words, mostly, named_as_other_text, named_as_transcripts

_SUFFIXES = (
    "",
    ".txt",
    ".text",
    ".tsv",
    ".csv",
    ".psv",
    ".list",
    ".lst",
    ".data",
    ".trn",
    ".transcription",
    ".json",
    *workbook.SUFFIXES,
)
_GENDER = re.compile(r"(?i)(fe)?male|other")
_PINYIN = re.compile(r"(?:[\u3400-\u9fff]+ [a-z]+[1-6](?: |$))+")  # AISHELL-3 spells each character


@READERS.register("list")
class IdList(IdReader):
    title = "a corpus with lists of ids and texts"
    expects = "a file of lines such as `id<tab>text`, where each id is a recording's name"
    rank = 42

    def find(self) -> list[str]:
        return self._lists

    def fits(self) -> bool:
        """LibriTTS has both: a transcript for each recording says the same, and may have times."""
        transcribed = self.count_transcribed() if self.tree.others else 0
        if transcribed == len(self.tree.audio) or not self._lists:
            return False
        return not transcribed or transcribed < sum(map(self._count_listed, self._lists))

    def _count_listed(self, name: str) -> int:
        lines = self._lines(name)
        return sum(map(self.index.knows, lines.ids)) if lines else 0

    @cached_property
    def _lists(self) -> list[str]:
        if self.tree.chosen:
            return [name for name in self.candidates() if self._is_list(name)]
        return [
            name
            for name in self.candidates("")
            if posixpath.splitext(name)[1].lower() in _SUFFIXES
            and not (is_documentation(name) or named_as_other_text(name))
            and self._is_list(name)
        ]

    def _is_list(self, name: str) -> bool:
        declared = self._is_declared(name)
        lines = self._lines(name, whole=False)
        if not lines and declared:  # the audio may be a part of the corpus that is far down the list
            with suppress(InputError):
                lines = self._lines(name)
        if not lines or self._text_at(name, lines) is None:
            return False
        known = sum(map(self.index.knows, lines.ids))
        return declared or 2 * known >= min(len(lines.rows), len(self.tree.audio))

    def _is_declared(self, name: str) -> bool:
        return bool(self.tree.chosen) or named_as_transcripts(name)

    def _text_at(self, name: str, lines: Lines) -> int | None:
        """The index of the text column. Sentences may be remarks, and single words may be labels."""
        if header := self._header(lines):
            named = (
                at
                for at, column in enumerate(header[: lines.width])
                if at != lines.id_at and heads_words(column)
            )
            return next(named, lines.text_at(single_words=True) if named_as_transcripts(name) else None)
        return lines.text_at(single_words=self._is_declared(name) or lines.separator == "|")

    def _header(self, lines: Lines) -> list[str] | None:
        for _, cells in lines.rows if lines.separator else ():
            key = cells[lines.id_at] if len(cells) >= lines.width else ""
            if self.index.knows(key) or is_audio(key):
                break
            if usual((*FILES, *IDS), [key]) or (
                key and lines.width > 2 and not any(map(str.isdigit, "".join(cells)))
            ):
                return cells
        return None

    def _lines(self, name: str, whole: bool = True) -> Lines | None:
        path = self.tree.path(name)
        if name.lower().endswith(workbook.SUFFIXES):
            with suppress(InputError, ValueError):
                (rows,) = workbook.sheets(path).values()
                return Lines(rows, "\t", 0) if any(self.index.knows(cells[0]) for _, cells in rows) else None
        elif name.lower().endswith(".json"):  # one object, of ids and their texts
            first = re.match(r'\s*\{\s*"([^"]+)"\s*:\s*"', read_head(path))
            with suppress(ValueError, RecursionError):
                texts = json.loads(read_text(path)) if first and self.index.knows(first[1]) else {}
                if texts and all(isinstance(text, str) for text in texts.values()):
                    return Lines(
                        [(at, [key, text.strip()]) for at, (key, text) in enumerate(texts.items(), 2)], "", 0
                    )
        else:
            return split_lines(read_text(path) if whole else read_head(path), self.index.knows)
        return None

    def entries(self, names: list[str]) -> Iterator[Entry]:
        by_file, self.folders_may_be_speakers = defaultdict(list), True
        for name in names:
            self.used.add(name)
            for entry in self.located(list(self._entries(name)), name):
                by_file[entry.row["file_name"]].append(entry)
        overruled = set()
        for entries in by_file.values():
            best = max(entries, key=self._priority) if len(entries) > 1 else entries[0]
            for entry in entries:
                if entry.row["text"] == best.row["text"] or self._priority(entry) == self._priority(best):
                    yield entry
                else:
                    overruled.add((str(entry.manifest), str(best.manifest)))
        self.notes += [
            f"Where {worse} and {better} differ, the second is used." for worse, better in sorted(overruled)
        ]

    def _priority(self, entry: Entry) -> tuple[int, bool, bool]:
        """Rank competing lists: the nearer one, then one named as transcripts, then the original."""
        name = str(entry.manifest)
        return len(self.index.scope(name)), named_as_transcripts(name), "original" in name.lower()

    def _entries(self, name: str) -> Iterator[Entry]:
        lines = self._lines(name)
        text_at = self._text_at(name, lines) if lines else None
        if lines is None or text_at is None:
            self.problems.append(f"{name} starts as a list of ids and texts, and does not go on as one")
            return
        columns, width, subset = _columns(name, lines, text_at), lines.width, subset_in(name)
        numbered = all(
            any(map(str.isdigit, key)) for key in lines.column(lines.id_at) if self.index.knows(key)
        )
        # A list with `|` has a cell for the speaker if there are several, so its folders are chapters.
        if "speaker" in columns.values() or (lines.separator == "|" and is_audio(lines.ids[-1])):
            self.folders_may_be_speakers = False
        header, started = self._header(lines), False
        for number, cells in lines.rows:
            place = f"{name} line {number}"
            if len(cells) == 1 and width == 2 and self.index.knows(cells[0].split()[0] if cells[0] else ""):
                cells = [*cells[0].split(maxsplit=1), ""][:2]  # typed with a space, or with no text
            key = cells[lines.id_at] if len(cells) > lines.id_at else ""
            is_id = self.index.knows(key) or is_audio(key)
            like_an_id = (
                bool(key)
                and len(cells) > 1
                and (any(map(str.isdigit, key)) if numbered else bool(lines.separator))
            )
            if not is_id and (
                cells[0].startswith(("#", ";;"))
                or cells is header
                or not (started or (like_an_id and " " not in key))
            ):
                self.notes.append(f"{place} was taken for a title, a header or a comment.")
                continue
            started = True
            if not (is_id or like_an_id):
                self.problems.append(f"{place} has no id. Each text must be on one line, with its id")
            elif len(cells) < width or any(cells[width:]):
                self.problems.append(f"{place} has {len(cells)} cells, where the other lines have {width}")
            else:
                row = {column: cells[at] or None for at, column in columns.items()}
                if _PINYIN.fullmatch(text := row["text"] or ""):
                    row |= {"text": "".join(text.split()[::2]), "pinyin": " ".join(text.split()[1::2])}
                yield Entry(row, name, place, subset)


def _columns(name: str, lines: Lines, text_at: int) -> dict[int, str]:
    """A name for each cell. One that has no evident meaning is called after its place."""
    columns = {lines.id_at: "file_name", text_at: "text"}
    rows = [cells for _, cells in lines.rows[:50] if len(cells) >= lines.width]
    for at in range(lines.width):
        if at in columns or not any(cells[at] for _, cells in lines.rows if at < len(cells)):
            continue
        values = lines.column(at)
        in_front = lines.id_at < at < text_at and not any(
            re.fullmatch(r"\d+[.,]\d+", value) for value in values
        )
        meanings = {
            "language": in_front and at > 1 and all(map(LANGUAGE.fullmatch, values)),
            "gender": all(map(_GENDER.fullmatch, values)),
            # The order of GPT-SoVITS and VITS, `path|speaker|text`, and of OpenSLR's utt_spk_text.tsv.
            "speaker": in_front
            and (len(set(values)) < len(values) or all(value.count(" ") < 2 for value in values))
            and (lines.separator == "|" or bool(re.search("(?i)spk|speaker", posixpath.basename(name)))),
            "normalized_text": at == text_at + 1
            and mostly([_alike(cells[at], cells[text_at]) for cells in rows]),
        }
        free = (meaning for meaning, fits in meanings.items() if fits and meaning not in columns.values())
        columns[at] = next(free, f"column_{at + 1}")
    return columns


def _alike(one: str, other: str) -> bool:
    return SequenceMatcher(None, one.lower()[:200], other.lower()[:200]).ratio() > 0.6
