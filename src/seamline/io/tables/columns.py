"""One type for each column, from all of its values. Whatever a number would change stays text."""

import json
import math
import re
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from seamline.fields import FieldType

_WHOLE = r"-?(?:0|[1-9][0-9]{0,14})"
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,14}")
_NUMBER = re.compile(rf"{_WHOLE}(?:\.[0-9]+(?:[eE][-+]?[0-9]{{1,2}})?|[eE][-+][0-9]{{1,2}})?|-?\.[0-9]+")
_COMMA = re.compile(rf"{_WHOLE}(?:,[0-9]+)?")
_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2},[0-9]{3}")
_DOTTED_THOUSANDS = re.compile(r"-?[1-9][0-9]{0,2}\.[0-9]{3}")
_IDENTIFIER = re.compile(r"(?i:(?:.*[ _-])?(?:u?id|speaker))[AB]?|.*[a-z]I[dD][AB]?")

Column = tuple[FieldType, list[Any]]
YES_NO = dict.fromkeys(("true", "yes", "y", "1"), True) | dict.fromkeys(("false", "no", "n", "0"), False)


def is_identifier(name: str) -> bool:
    return bool(_IDENTIFIER.fullmatch(name))


def comma_decimals(cells: Sequence[str | None]) -> bool | None:
    """Whether a column holds numbers with a decimal comma. None where they could be thousands."""
    given = [cell for cell in cells if cell]
    with_comma = [cell for cell in given if "," in cell]
    if not with_comma or not all(map(_COMMA.fullmatch, given)):
        return False
    return None if all(map(_THOUSANDS.fullmatch, with_comma)) else True


def dotted_thousands(cells: Sequence[str | None]) -> str | None:
    """A cell such as `16.000`, in a column of numbers where no other point is plainly a decimal one."""
    dotted = [cell for cell in cells if cell and not _INTEGER.fullmatch(cell)]
    return dotted[0] if dotted and all(map(_DOTTED_THOUSANDS.fullmatch, dotted)) else None


def merged_as_numbers(cells: Sequence[str | None], decimal_comma: bool) -> tuple[str, str] | None:
    """Two cells, such as the sections `1.1` and `1.10`, that differ and would be one number."""
    given = sorted({cell for cell in cells if cell})
    if not all(map((_COMMA if decimal_comma else _NUMBER).fullmatch, given)):
        return None
    first: dict[float, str] = {}
    for cell in given:
        number = float(cell.replace(",", "."))
        # 2 and 2.0 are one value, whatever they count.
        if not number.is_integer() and first.setdefault(number, cell) != cell:
            return first[number], cell
    return None


def from_text(cells: list[str | None], decimal_comma: bool) -> Column:
    given = [cell for cell in cells if cell]
    if not given:
        return "string", cells
    if all(map(_INTEGER.fullmatch, given)):
        return "integer", [cell and int(cell) for cell in cells]
    if decimal_comma or all(map(_NUMBER.fullmatch, given)):
        return "number", [cell and float(cell.replace(",", ".")) for cell in cells]
    if all(cell.lower() in ("true", "false") for cell in given):
        return "boolean", [cell and cell.lower() == "true" for cell in cells]
    return "string", cells


def _scalar(value: Any) -> Any:
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float | Decimal):
        return float(value) if math.isfinite(value) else None
    if isinstance(value, list | dict):
        return json.dumps(value, sort_keys=True, ensure_ascii=False, default=str)
    return value if value is None or isinstance(value, int) else str(value)


def from_values(raw: Sequence[Any], text: bool) -> Column:
    """For JSON and Parquet, whose values come with a type. A structure becomes JSON text."""
    values = [_scalar(value) for value in raw]
    kinds = {type(value) for value in values} - {type(None)}
    largest = max((abs(value) for value in values if type(value) is int), default=0)
    if not text:
        if kinds == {bool}:
            return "boolean", values
        if kinds == {int} and largest < 2**63:
            return "integer", values
        if kinds in ({float}, {int, float}) and largest < 2**53:
            return "number", [None if value is None else float(value) for value in values]
    return "string", [cell if cell is None or isinstance(cell, str) else json.dumps(cell) for cell in values]
