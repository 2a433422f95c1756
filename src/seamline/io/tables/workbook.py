"""A spreadsheet's rows, spelled as it would save them in a CSV."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.io.tables.delimited import MAX_TITLE_LINES, Rows, has_all, missing_columns

SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")


def _spelled(value: Any) -> str:
    if isinstance(value, float):
        # A spreadsheet shows 15 digits, and the rest is the noise of its arithmetic.
        return str(int(value)) if value.is_integer() else repr(float(f"{value:.15g}"))
    return str(value).replace("\r\n", "\n").strip()


def _rows(book: Any, name: str) -> Rows:
    from python_calamine import MergedCellsNotSupported

    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    cells = [list(map(_spelled, row)) for row in sheet.to_python(skip_empty_area=False)]
    # A cell that is merged downwards, such as a speaker's name, is stored in its first row alone.
    for (top, left), (bottom, _) in merged:
        for row in cells[top + 1 : bottom + 1]:
            row[left : left + 1] = cells[top][left : left + 1]
    return [(number, row) for number, row in enumerate(cells, 1) if any(row)]


def sheets(path: Path) -> dict[str, Rows]:
    """The rows of each sheet that is not empty."""
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            found = {name: _rows(book, name) for name in book.sheet_names}
    except (CalamineError, OSError) as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save the sheet as CSV UTF-8.") from None
    return {name: rows for name, rows in found.items() if rows}


def split(path: Path, required: Sequence[str]) -> tuple[Rows, list[str]]:
    """The rows, from the header on, of the one sheet that has the columns; and notes for the user."""
    found, tables, headers = sheets(path), {}, []
    if not found:
        raise InputError(f"{path} is empty.")
    for name, rows in found.items():
        for index, (_, cells) in enumerate(rows[: MAX_TITLE_LINES + 1]):
            headers.append([cell for cell in cells if cell])
            if has_all(required, cells):
                tables[name] = rows[index:]
                break
    if not tables:
        raise missing_columns(path, required, *headers)
    if len(tables) > 1:
        raise InputError(f"Several sheets of {path} could be the table. Save one by itself:", tables)
    others = ", ".join(name for name in found if name not in tables)
    return tables.popitem()[1], [f"These sheets of {path.name} were not read: {others}."] if others else []
