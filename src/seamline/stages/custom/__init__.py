"""The user's own steps. `step` and `Field` are all of the public plugin interface."""

import re
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, TypeVar

from seamline.fields import DTYPES, Field

Function = TypeVar("Function", bound=Callable[..., Any])
MARK = "seamline_fields"


def step(*, fields: Iterable[Field]) -> Callable[[Function], Function]:
    """Let a recipe's `steps` use a function: `function(sample, **settings)` returns a value for each field.

    `sample["text"]` reads a column, and `sample.audio()` gives mono float32 samples and their rate.
    """
    declared = tuple(map(_checked, [fields] if isinstance(fields, Field) else fields))
    if not declared or len({field.name.lower() for field in declared}) < len(declared):
        raise ValueError("a step needs at least one field, and each with a name of its own")

    def mark(function: Function) -> Function:
        setattr(function, MARK, declared)
        return function

    return mark


def _checked(field: Field) -> Field:
    if not isinstance(field, Field):
        raise ValueError(f"{field!r} is no seamline.Field(name, type, meaning)")
    bounds = [bound for bound in (field.minimum, field.maximum) if bound is not None]
    rules = {
        "its name must be letters, digits and _, from a letter on": re.fullmatch(
            r"[A-Za-z][A-Za-z0-9_]{0,99}", str(field.name)
        ),
        f"its type must be one of {', '.join(DTYPES)}": field.type in list(DTYPES),
        "its meaning and unit must be text": isinstance(field.meaning, str)
        and isinstance(field.unit or "", str),
        "its role must be measure or sensor": field.role in ("measure", "sensor"),
        "only a number can be a sensor, or have bounds": field.type in ("number", "integer")
        or not (bounds or field.role == "sensor"),
        "its bounds must be finite numbers": all(
            type(bound) in (int, float) and abs(bound) < 1e300 for bound in bounds
        ),
        "only a string has choices or a pattern": field.type == "string"
        or not (field.choices or field.pattern),
        "its choices must be a list of strings": not isinstance(field.choices, str)
        and all(isinstance(choice, str) for choice in field.choices),
    }
    if broken := [rule for rule, kept in rules.items() if not kept]:
        raise ValueError(f"the field {field.name!r}: {'; '.join(broken)}")
    if field.pattern:  # `verify` matches with Arrow, which takes fewer patterns than Python
        import pyarrow.compute as pc

        re.compile(field.pattern)
        pc.match_substring_regex([""], field.pattern)
    return replace(field, choices=tuple(field.choices))
