"""Split a list that has no header into cells, in whichever way finds the recordings' ids in it."""

import csv
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from statistics import mean

from seamline.io.files import is_audio
from seamline.io.tables.delimited import Rows, by_lines
from seamline.sources.layouts.words import has_letters, is_prose, mostly, starts_with_times

_SAMPLED = 200
_FESTIVAL = re.compile(r'\(\s*(?P<id>[^\s"]+)\s+"(?P<text>.*)"\s*\)')
_SPHINX = re.compile(r"(?:<s>)?(?P<text>.*?)(?:</s> *)?\((?P<id>[^\s()]+)\)")  # also NIST's .trn
_COLON = re.compile(r"(?P<id>[^:：]+)[:：](?P<text>.*)")
_DASH = re.compile(r"(?P<id>\S+) +[-–=] (?P<text>.*)")
_SPACE = re.compile(r"(?P<id>\S+)(?P<text>.*)")
_CODE_FIRST = re.compile(r"[!-~]*[0-9/\\][!-~]* +.*[^\W\d_]")
LANGUAGE = re.compile(r"(?i)(zh|en|ja|jp|ko|kr|yue|de|fr|es|it|pt|ru|nl|pl)([-_][a-z]{2})?")


@dataclass(frozen=True)
class Lines:
    """A line that does not split has one cell."""

    rows: Rows
    separator: str  # of cells. Empty for the forms that have just an id and a text
    id_at: int

    def column(self, at: int) -> list[str]:
        """The first cells of a column that hold anything."""
        return [cells[at] for _, cells in self.rows[:_SAMPLED] if at < len(cells) and cells[at]]

    @property
    def ids(self) -> list[str]:
        return [cells[self.id_at] for _, cells in self.rows if len(cells) > self.id_at]

    @cached_property
    def width(self) -> int:
        widths = [len(cells) for _, cells in self.rows if len(cells) > 1]
        return max(sorted(set(widths)), key=widths.count, default=1)

    def text_at(self, single_words: bool) -> int | None:
        """The first column of sentences. A column of names repeats, or is much shorter."""
        columns = {
            at: cells for at in range(min(self.width, 50)) if at != self.id_at and (cells := self.column(at))
        }
        if any(mostly(list(map(starts_with_times, cells))) for cells in columns.values()):
            return None
        # With spaces between all cells, `a1 spk3 Hello` does not say where its text starts.
        if not self.separator and len(texts := self.column(1)) > 1 and all(map(_CODE_FIRST.match, texts)):
            return None
        if self.separator == "|":
            columns = _after_speaker(columns)
        prose = {at: cells for at, cells in columns.items() if mostly(list(map(is_prose, cells)))}
        if not prose:
            words = [
                at
                for at, cells in columns.items()
                if at > self.id_at and mostly(list(map(has_letters, cells)))
            ]
            return max(words, key=lambda at: (len(set(columns[at])), at)) if words and single_words else None
        lengths = {
            at: mean(len(cell.encode(errors="replace")) for cell in cells) for at, cells in prose.items()
        }
        long = [at for at in prose if 4 * lengths[at] >= max(lengths.values())]
        distinct = max(len(set(prose[at])) for at in long)
        return next(at for at in long if len(set(prose[at])) >= 0.8 * distinct)


def _after_speaker(columns: dict[int, list[str]]) -> dict[int, list[str]]:
    """Drop the speaker column of `path|speaker|[language|]text`, where 派蒙 would pass for text."""
    if 3 in columns and 2 in columns and all(map(LANGUAGE.fullmatch, columns[2])):
        return {at: cells for at, cells in columns.items() if at > 2}
    if columns.keys() == {1, 2} and max(map(len, columns[1])) <= 6 < mean(map(len, columns[2])):
        return {2: columns[2]}
    return columns


def _by_pattern(pattern: re.Pattern[str], text: str) -> Rows:
    rows = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        if match := pattern.fullmatch(line):
            words = match["text"].strip()
            rows.append(
                (
                    number,
                    [match["id"].strip(), re.sub(r"\\(.)", r"\1", words) if pattern is _FESTIVAL else words],
                )
            )
        elif line:
            rows.append((number, [line]))
    return rows


def _by_commas(separator: str, text: str) -> Rows:
    """People who type a list do not quote their sentences, so the last cell takes the rest of its line."""
    rows = []
    for number, line in enumerate(text.split("\n"), 1):
        cells = line.split(separator)
        with suppress(csv.Error):
            quoted = next(csv.reader([line], delimiter=separator, strict=True), [])
            # In `a1,"Yes", I said`, the quotation marks are the text's own.
            cells = cells if any(cell.startswith(" ") for cell in quoted[2:]) else quoted
        while len(cells) > 2 and not cells[-1].strip():
            cells.pop()
        if any(map(str.strip, cells)):
            rows.append((number, cells))
    full = [cells for _, cells in rows if len(cells) > 1 and cells[1].strip()]
    width = 2
    while full and _ends_a_column(full, width - 1):
        width += 1
    return [
        (
            number,
            [cell.strip() for cell in (*cells[: width - 1], separator.join(cells[width - 1 :]))][
                : len(cells)
            ],
        )
        for number, cells in rows
    ]


def _ends_a_column(rows: list[list[str]], at: int) -> bool:
    """Whether the separator after this cell divides columns in every row, or is punctuation."""
    if any(len(cells) <= at + 1 for cells in rows):
        return False
    if not any(cells[at + 1].startswith(" ") for cells in rows):
        return True
    # In `a1, ann, Hello` each separator has a space, so only names and ids can be told from words.
    values = [cells[at].strip() for cells in rows]
    are_codes = 2 * len(set(values)) <= len(values) or all(any(map(str.isdigit, value)) for value in values)
    return all(cells[1].startswith(" ") for cells in rows) and are_codes and " " not in "".join(values)


def _ways() -> Iterator[tuple[str, Callable[[str], Rows]]]:
    yield from (("", partial(_by_pattern, pattern)) for pattern in (_FESTIVAL, _SPHINX))
    yield from ((separator, partial(by_lines, separator=separator)) for separator in "\t|")
    yield from ((separator, partial(_by_commas, separator)) for separator in ";,")
    yield from (("", partial(_by_pattern, pattern)) for pattern in (_COLON, _DASH, _SPACE))


def split_lines(text: str, knows: Callable[[str], bool]) -> Lines | None:
    """None where no line has an id. FLEURS has its ids in the second cell, so both are tried."""
    every = text.split("\n")
    sample = "\n".join(line[:2000] for line in every[:: len(every) // (10 * _SAMPLED) + 1])
    options = []
    for separator, split in _ways():
        rows = split(sample)
        # A sentence's number may also be some file's stem, so a column of file names comes first.
        files_second = mostly(
            [len(cells) > 1 and is_audio(cells[1]) and not is_audio(cells[0]) for _, cells in rows]
        )
        for at in (0,) if not separator else (1, 0) if files_second else (0, 1):
            count = sum(len(cells) > 1 and knows(cells[at]) for _, cells in rows)
            options.append((count, separator, split, at))
    most = max(count for count, *_ in options)
    if not most:
        return None
    _, separator, split, at = next(option for option in options if option[0] >= 0.6 * most)
    return Lines(split(text), separator, at)
