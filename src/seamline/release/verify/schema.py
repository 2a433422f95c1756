"""Hold tables to the release's own schema.json.

A general validator would follow its `$ref`s and run its patterns with backtracking. So the schema is read
back into fields, which is all that a release's schema holds, and the columns are checked with Arrow.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from seamline.fields import Field, arrow_schema
from seamline.pipeline.findings import listing, show


def column_problems(found: pa.Schema, fields: Sequence[Field], further: Iterable[str] = ()) -> list[str]:
    """How a table's columns differ from `fields`, and from `further` ones whose type is checked elsewhere."""
    expected = arrow_schema(fields)
    wanted = [*expected.names, *further]
    problems = [
        f"the column {field.name} holds {field.type}, where the schema has {expected.field(field.name).type}"
        for field in found
        if field.name in expected.names and field.type != expected.field(field.name).type
    ]
    if missing := [name for name in wanted if name not in found.names]:
        problems.append(f"lacks the schema's columns {listing(missing)}")
    if extra := [name for name in found.names if name not in wanted]:
        problems.append(f"has columns that the schema lacks: {listing(extra)}")
    return problems


def conformed(table: pa.Table, fields: Iterable[Field]) -> pa.Table:
    """The columns that have their field's type or can take it, so that their values are still compared."""
    columns = {}
    for field in arrow_schema(fields):
        with suppress(KeyError, pa.ArrowException):
            column = table[field.name]
            columns[field.name] = column if column.type == field.type else column.cast(field.type)
    return pa.table(columns)


def value_problems(table: pa.Table, fields: Iterable[Field]) -> Iterator[str]:
    """Each value that its field does not allow. The table's columns have their fields' types."""
    for field in fields:
        column = table[field.name]
        try:
            broken = list(_rules(field, column))
        except pa.ArrowException as error:
            yield f"the schema's rule for {field.name} cannot be applied ({error})"
            continue
        for rule, rows in broken:
            if not pc.any(rows).as_py():
                continue
            for uid, value in zip(table["uid"].filter(rows), column.filter(rows), strict=True):
                yield f"{uid}: {field.name} is {show(value.as_py())}, but the schema says that it {rule}"


def _rules(field: Field, column: pa.ChunkedArray) -> Iterator[tuple[str, pa.ChunkedArray]]:
    """Each rule, with the rows that break it."""
    if column.null_count and not field.nullable:
        yield "is never null", column.is_null()
    if field.type == "number":
        yield "is a finite number", pc.invert(pc.is_finite(column))
    if field.type in ("number", "integer") and (field.minimum, field.maximum) != (None, None):
        numbers = column.cast(pa.float64(), safe=False)
        if field.minimum is not None:
            yield f"is at least {field.minimum:g}", pc.less(numbers, float(field.minimum))
        if field.maximum is not None:
            yield f"is at most {field.maximum:g}", pc.greater(numbers, float(field.maximum))
    if field.choices:
        allowed = pc.is_in(column, pa.array([*field.choices, None], pa.string()))
        yield f"is one of {listing(field.choices)}", pc.invert(allowed)
    if field.pattern:
        yield f"matches {field.pattern}", pc.invert(pc.match_substring_regex(column, field.pattern))
