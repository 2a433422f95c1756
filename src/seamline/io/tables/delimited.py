"""Find the header of a CSV-like file by the columns that it must have, and split its rows."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from seamline.errors import InputError

SEPARATORS = ",;\t|"
MAX_TITLE_LINES = 50

Rows = list[tuple[int, list[str]]]  # each row that holds anything, with the number of its first line


def folded(name: str) -> str:
    """`Part A`, `part_a` and `partA` are one column."""
    return re.sub(r"[\s_\-\ufeff\u200b]+", "", name).casefold()


def _reader(lines: Any, separator: str, strict: bool = True) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def possible_headers(text: str) -> Iterator[tuple[int, str, list[str]]]:
    """Each of the first lines, with each separator and the names that it gives: the most names first."""
    for number, line in enumerate(islice(io.StringIO(text), MAX_TITLE_LINES + 1)):
        options = []
        for separator in SEPARATORS:
            cells: list[str] = next(_reader([line[: csv.field_size_limit()]], separator, strict=False), [])
            if named := [cell.strip() for cell in cells if cell.strip()]:
                options.append((number, separator, named))
        yield from sorted(options, key=lambda option: -len(option[2]))


def count_found(required: Sequence[str], present: Sequence[str]) -> int:
    return len(set(map(folded, required)) & set(map(folded, present)))


def has_all(required: Sequence[str], present: Sequence[str]) -> bool:
    return set(map(folded, required)) <= set(map(folded, present))


def missing_columns(path: Path, required: Sequence[str], *headers: Sequence[str]) -> InputError:
    """Quotes the one of `headers` that comes closest."""
    present = max(headers, key=lambda names: (count_found(required, names), len(names)), default=[""])
    missing = [name for name in required if folded(name) not in map(folded, present)]
    seen = ", ".join(repr(name[:40]) for name in present[:12])
    return InputError(f"{path} has no column {' or '.join(missing)}. Its header seems to be: {seen}.")


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[int, str]:
    headers = []
    for number, separator, names in possible_headers(text[: 2**23]):
        if has_all(required, names):
            return number, separator
        headers.append(names)
    if not text.strip():
        raise InputError(f"{path} is empty.")
    raise missing_columns(path, required, *headers)


def _unquoted(cell: str, always: bool) -> str:
    """Undo CSV quoting, where doubled quotation marks show that a CSV writer made the cell."""
    by_a_writer = (always or '""' in cell[1:-1]) and re.fullmatch(r'"(?:[^"]|"")*"', cell)
    return cell[1:-1].replace('""', '"').strip() if by_a_writer else cell


def by_lines(text: str, separator: str, skipped: int = 0) -> Rows:
    """A line is a row, and a quotation mark is plain text, unless every row starts with one."""
    lines = text.split("\n")[skipped:]
    always = all(line.startswith('"') for line in lines if line.strip())
    rows = (
        (number, [_unquoted(cell.strip(), always) for cell in line.split(separator)])
        for number, line in enumerate(lines, skipped + 1)
    )
    return [(number, cells) for number, cells in rows if any(cells)]


def _by_quotes(path: Path, text: str, separator: str, skipped: int) -> Rows:
    reader, line, rows = _reader(islice(io.StringIO(text), skipped, None), separator), skipped + 1, []
    try:
        for cells in reader:
            if any(cells := [cell.strip() for cell in cells]):
                rows.append((line, cells))
            line = skipped + reader.line_num + 1
    except csv.Error as error:
        limit = csv.field_size_limit()
        cause = (
            f"a quote is not closed, or a cell is longer than the limit of {limit} characters"
            if "limit" in str(error)
            else "a quote is not closed, or text follows it. Quote the whole cell, and double its quotes"
        )
        raise InputError(f"{path} line {line}: {cause}.") from None
    return rows


def _fit(rows: Rows) -> bool:
    width = len(rows[0][1])
    return all(min(2, width) <= len(cells) and not any(cells[width:]) for _, cells in rows)


def split(
    path: Path, text: str, required: Sequence[str], literal_quotes: bool = False
) -> tuple[str, Rows, list[str]]:
    """The separator, the rows from the header on, and notes for the user."""
    skipped, separator = _find_header(path, text, required)
    # Programs that write tabs or bars seldom quote, and spreadsheets do: so the rows have to decide.
    may_be_literal = separator in "\t|" and '"' in text
    if may_be_literal and literal_quotes and _fit(lines := by_lines(text, separator, skipped)):
        return separator, lines, []
    try:
        rows = _by_quotes(path, text, separator, skipped)
    except InputError:
        if may_be_literal and _fit(lines := by_lines(text, separator, skipped)):
            return separator, lines, []
        raise
    enough = max(1, len(rows[0][1]) - 1) if separator in ",;" else 1
    swallowing = [
        line
        for line, cells in rows
        if any("\n" in cell and cell.count(separator) >= enough for cell in cells)
    ]
    if not swallowing:
        return separator, rows, []
    if may_be_literal and _fit(lines := by_lines(text, separator, skipped)):
        return separator, lines, []
    note = (
        f"{path.name} line {swallowing[0]}: a quoted cell runs over several lines, and was read as one. "
        "If those lines are rows, quote the whole cell, and double its quotes."
    )
    return separator, rows, [note]
