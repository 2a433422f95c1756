"""How a check words what it finds."""

import math
import reprlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

# How far a recomputed value may lie from the stored one: other processors round otherwise.
TOLERANCE = 1e-6

_SHORT = reprlib.Repr()
_SHORT.maxstring = _SHORT.maxother = 80


def show(value: object) -> str:
    return "null" if value is None else _SHORT.repr(value)


def listing(names: Iterable[object]) -> str:
    return ", ".join(map(str, names))


def same(one: Any, other: Any, tolerance: float = 0) -> bool:
    """Equal as JSON values: 1 is 1.0, but true is not 1."""
    if type(one) in (int, float) and type(other) in (int, float):
        try:
            return bool(one == other) or math.isclose(one, other, rel_tol=0, abs_tol=tolerance)
        except OverflowError:
            return False
    return type(one) is type(other) and bool(one == other)


def disagreements(
    found: Mapping[str, Any], expected: Mapping[str, Any], where: str, tolerance: float = 0
) -> list[str]:
    """One phrase for each expected field that `found` holds otherwise."""
    return [
        f"{name} is {show(found[name])}, but {show(value)} {where}"
        for name, value in expected.items()
        if name in found and not same(found[name], value, tolerance)
    ]


def recomputed(
    name: str, uids: Sequence[str], found: Sequence[Any], expected: Sequence[Any]
) -> Iterator[str]:
    """Report a candidates' column that differs when recomputed, in one line for all samples."""
    wrong = [row for row in zip(uids, found, expected, strict=True) if not same(*row[1:], TOLERANCE)]
    wrong.sort(key=lambda row: -abs((row[1] or 0) - (row[2] or 0)))
    if wrong:
        (uid, stored, again), others = wrong[0], [row[0] for row in wrong[1:]]
        also = f"; it is also wrong for {listing(others)}" if others else ""
        yield f"candidates.parquet: {uid}: {name} is {show(stored)}, but {show(again)} when recomputed{also}"


def is_numeric(table: Any, name: str) -> bool:
    return name in table.column_names and str(table.schema.field(name).type) in ("double", "int64")
