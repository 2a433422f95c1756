"""The one reader of users' tables: CSV, TSV, workbooks, JSON Lines and Parquet give the same typed rows."""

import contextlib
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.fields import Field, Row
from seamline.io.tables import columns, delimited, workbook
from seamline.io.tables.delimited import Rows, folded
from seamline.io.tables.text import read_head, read_text

MAX_CELL = 131_072
MAX_COLUMNS = 2_000
JSON_SUFFIXES = (".jsonl", ".ndjson", ".json", ".jsonl.gz", ".json.gz")
SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *JSON_SUFFIXES, *workbook.SUFFIXES)

Cells = dict[str, list[Any]]
Renames = Mapping[str, str | None]  # our name -> theirs; None where no column is to be read as ours
Namer = Callable[[Sequence[str]], list[str]]


class NoRows(InputError):
    """A table that ends with its header."""


@dataclass(frozen=True)
class Table:
    """Every row has every column, and an empty cell is None. `notes` are for the user."""

    path: Path
    fields: list[Field]
    rows: list[Row]
    positions: list[int]
    unit: str
    notes: list[str] = field(default_factory=list)

    def place(self, index: int) -> str:
        """A row's file and line, for messages only: a release never holds a line number."""
        return f"{self.path.name} {self.unit} {self.positions[index]}"


def read_table(
    path: Path,
    *,
    required: Sequence[str] = (),
    known: Sequence[str] = (),
    text: Sequence[str] = (),
    numbers: Sequence[str] = (),
    renames: Renames | None = None,
    literal_quotes: bool = False,
) -> Table:
    """Every column named here is found in any letter case or spacing, and comes back under that name.

    `text` columns are never typed, and `numbers` may have a decimal comma whatever the separator.
    `literal_quotes` is for a format whose makers do not quote cells.
    """
    renames = renames or {}
    theirs = [renames.get(name) or name for name in required]

    def names(header: Sequence[str]) -> list[str]:
        return _names(path, renamed(header, renames, path), (*required, *known, *text, *numbers))

    suffix, separator, unit = path.suffix.lower(), None, "row"
    notes: list[str] = []
    if suffix == ".numbers":
        raise InputError(f"{path} is a Numbers file. Export it as Excel or CSV, and name that file.")
    if suffix == ".parquet":
        cells, positions = _parquet(path, names)
    elif path.name.lower().endswith(JSON_SUFFIXES):
        cells, positions, unit = _json(path, names)
    else:
        if suffix in workbook.SUFFIXES:
            separator, (lines, notes) = "", workbook.split(path, theirs)
        else:
            (separator, lines, notes), unit = (
                delimited.split(path, read_text(path), theirs, literal_quotes),
                "line",
            )
        cells, positions = _under_header(path, lines, names, separator)
        del lines  # as large as the rows that are made below
    if not positions:
        raise NoRows(f"{path} has no rows.")
    if not set(required) <= cells.keys():
        raise delimited.missing_columns(path, required, list(cells))

    as_text = {name for name in cells if name in text or columns.is_identifier(name)} - set(numbers)
    if separator is None:
        typed = {name: columns.from_values(values, name in as_text) for name, values in cells.items()}
    else:
        open_to_commas = {n for n in cells if n not in as_text and (separator != "," or n in numbers)}
        for name in (name for name in cells if name not in as_text and name not in numbers):
            comma = name in open_to_commas and columns.comma_decimals(cells[name]) is not False
            if pair := columns.merged_as_numbers(cells[name], comma):
                as_text.add(name)
                both = " and ".join(pair)
                notes.append(f"The column {name} of {path.name} stays text: as numbers, {both} would be one.")
        open_cells = {name: cells[name] for name in cells if name in open_to_commas - as_text}
        commas = _comma_columns(f"{path} {unit}", open_cells, positions)
        typed = {
            name: ("string", values) if name in as_text else columns.from_text(values, name in commas)
            for name, values in cells.items()
        }
    fields = [Field(name, kind, "From the source's table.") for name, (kind, _) in typed.items()]
    rows = [dict(zip(typed, row, strict=True)) for row in zip(*(v for _, v in typed.values()), strict=True)]
    table = Table(path, fields, rows, positions, unit, notes)
    _check_cells(table)
    return table


def find_header(path: Path, any_of: Iterable[str]) -> list[str]:
    """The names of the columns, if one of these is among them. Of a text file, only the start is read."""
    wanted = list(any_of)
    with contextlib.suppress(InputError, OSError, ValueError):
        return next((names for names in _headers(path) if delimited.count_found(wanted, names)), [])
    return []


def is_one_object(path: Path) -> bool:
    """A .json file of one line may be a table of one row, and is more often a program's settings."""
    head = read_head(path).strip() if path.suffix.lower() == ".json" else ""
    return head.startswith("{") and "\n" not in head


def _headers(path: Path) -> Iterator[list[str]]:
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq

        with path.open("rb") as file:
            yield pq.read_schema(file).names
    elif path.suffix.lower() in workbook.SUFFIXES:
        for rows in workbook.sheets(path).values():
            yield from (cells for _, cells in rows[: delimited.MAX_TITLE_LINES + 1])
    elif path.name.lower().endswith(JSON_SUFFIXES):
        head = read_head(path)
        # One object over several lines is a document, such as a program's settings, and not a table.
        if not re.match(r"\s*\{(?:[^\n]*[^}\s])?[ \t]*\n\s*[\"}]", head):
            yield list(dict.fromkeys(re.findall(r'[{,]\s*"([^"\\]+)"\s*:', head)))
    else:
        yield from (names for _, _, names in delimited.possible_headers(read_head(path)))


def renamed(header: Sequence[str], renames: Renames, table: object) -> list[str]:
    """Each column's name in our terms. One that has our name and is not meant gets `source_` in front."""
    ours = {folded(theirs): name for name, theirs in renames.items() if theirs}
    if header and (absent := [n for n in renames.values() if n and not delimited.count_found([n], header)]):
        raise delimited.missing_columns(Path(str(table)), absent, header)
    taken = set(map(folded, renames))
    return [ours.get(folded(n)) or (f"source_{n.strip()}" if folded(n) in taken else n) for n in header]


def _names(path: Path, header: Sequence[str], ours: Sequence[str]) -> list[str]:
    if len(header) > MAX_COLUMNS:
        raise InputError(f"{path} has more than the limit of {MAX_COLUMNS} columns.")
    spelling = {folded(name): name for name in ours}
    names = [spelling.get(folded(name), name.strip()) for name in header]
    lowered = [name.casefold() for name in names]
    if twice := sorted({name for name in names if name and lowered.count(name.casefold()) > 1}):
        raise InputError(f"{path} has more than one column called {', '.join(map(repr, twice))}. Rename one.")
    return names


def _under_header(path: Path, rows: Rows, namer: Namer, separator: str) -> tuple[Cells, list[int]]:
    header = rows[0][1]
    names = namer(header)
    values: list[list[str | None]] = [[] for _ in names]
    lines, problems = [], []
    for line, row in rows[1:]:
        if row == header or (row[0].startswith("\ufeff") and row[1:] == header[1:]):  # files joined by `cat`
            continue
        if any(row[len(names) :]):
            problems.append(
                f"line {line} has {len(row)} cells under {len(names)} columns; "
                f"quote any that holds {separator!r}"
            )
        for column, cell in zip(values, row + [""] * (len(names) - len(row)), strict=False):
            column.append(cell or None)
        lines.append(line)
    if problems:
        raise InputError(f"{path} has rows that do not fit its header:", problems)
    kept = [
        (n or f"column_{i + 1}", v) for i, (n, v) in enumerate(zip(names, values, strict=True)) if n or any(v)
    ]
    _names(path, [name for name, _ in kept], ())
    return dict(kept), lines


def _comma_columns(where: str, cells: Cells, lines: list[int]) -> set[str]:
    verdicts = {name: columns.comma_decimals(values) for name, values in cells.items()}
    if True in verdicts.values():
        doubts = {name: columns.dotted_thousands(values) for name, values in cells.items()}
        mark, remedy = (
            "point",
            "Write all of the table's decimals in one way, and thousands with no separator",
        )
    else:
        doubts = {n: next(c for c in cells[n] if c and "," in c) for n, v in verdicts.items() if v is None}
        mark, remedy = "comma", "Write it with a decimal point, or with no separator"
    for name, cell in doubts.items():
        if cell:
            raise InputError(
                f"{where} {lines[cells[name].index(cell)]}: {cell!r} in the column {name} could have a "
                f"decimal {mark} or a thousands separator. {remedy}."
            )
    return {name for name, verdict in verdicts.items() if verdict is not False}


def json_objects(path: Path) -> tuple[list[tuple[int, Row]], str]:
    """The objects of JSON Lines or of one JSON list, each with its number; and what the numbers count."""
    text, number = read_text(path), 0
    is_list = text.lstrip().startswith("[")
    records: list[tuple[int, Any]] = []
    try:
        if is_list:
            records = list(enumerate(json.loads(text), 1))
        for number, line in enumerate([] if is_list else text.split("\n"), 1):
            if line.strip():
                records.append((number, json.loads(line)))
    except (ValueError, RecursionError) as error:
        line_number, cause = number or getattr(error, "lineno", 1), getattr(error, "msg", "too large a value")
        raise InputError(f"{path} line {line_number} is not one whole JSON value: {cause}.") from None
    unit = "item" if is_list else "line"
    if odd := [f"{unit} {number}" for number, record in records if not isinstance(record, dict)]:
        raise InputError(f"Every row of {path} must be a JSON object, and these are not:", odd)
    return [(number, record) for number, record in records if record], unit


def _json(path: Path, namer: Namer) -> tuple[Cells, list[int], str]:
    records, unit = json_objects(path)
    keys = list(dict.fromkeys(key for _, record in records for key in record))
    names = namer([key.strip() or "column" for key in keys])
    cells = {name: [record.get(key) for _, record in records] for name, key in zip(names, keys, strict=True)}
    return cells, [number for number, _ in records], unit


def _parquet(path: Path, namer: Namer) -> tuple[Cells, list[int]]:
    import pyarrow as pa
    import pyarrow.parquet as pq

    try:
        with path.open("rb") as raw, pq.ParquetFile(raw) as file:
            if binary := [column.name for column in file.schema_arrow if "binary" in str(column.type)]:
                raise InputError(
                    f"{path} holds bytes in {', '.join(binary)}. For embedded audio, "
                    "use the source kind `dataset`."
                )
            table = file.read(
                [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
            )
        names = namer(table.column_names)
        cells = {name: column.to_pylist() for name, column in zip(names, table.columns, strict=True)}
    except (pa.ArrowException, OSError, ValueError) as error:
        raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    return cells, list(range(1, table.num_rows + 1))


def cell_fault(cell: str) -> str | None:
    if len(cell) > MAX_CELL:
        return f"is longer than the limit of {MAX_CELL} characters"
    try:
        cell.encode()
    except UnicodeEncodeError:
        return "holds half of a Unicode character"
    return "holds a NUL character" if "\0" in cell else None


def _check_cells(table: Table) -> None:
    problems = [
        f"the column name {column.name[:40]!a} {fault}"
        for column in table.fields
        if (fault := cell_fault(column.name))
    ]
    problems += [
        f"{table.place(index)}: {column.name} {fault}"
        for column in table.fields
        if column.type == "string"
        for index, row in enumerate(table.rows)
        if row[column.name] and (fault := cell_fault(row[column.name]))
    ]
    if problems:
        raise InputError(f"{table.path} has cells that cannot be used:", problems)
