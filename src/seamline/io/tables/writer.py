"""CSV that a spreadsheet opens safely."""

import csv
import io
import re
from collections.abc import Iterable, Sequence

from seamline.fields import Row
from seamline.io.markup import csv_cell


def _cell(value: object) -> object:
    if isinstance(value, bool):
        return str(value).lower()
    # A negative number that was read back as text is no formula.
    return value if re.fullmatch(r"-\d+(\.\d+)?", str(value)) else csv_cell(value)


def to_csv(columns: Sequence[str], rows: Iterable[Row]) -> bytes:
    buffer = io.StringIO()
    writer = csv.writer(buffer)
    writer.writerow(columns)
    for row in rows:
        writer.writerow(_cell(row.get(column)) for column in columns)
    return buffer.getvalue().encode("utf-8-sig")  # without the mark, Excel garbles accents
