"""The columns `d_<name>`, which several stages write, against the two columns that they come from."""

from collections.abc import Iterator

import pyarrow as pa
import pyarrow.compute as pc

from seamline.pipeline.findings import is_numeric, recomputed
from seamline.release.format import Provenance
from seamline.release.parsing.table import LazyTable
from seamline.release.verify.manifest import unequal


def recompute_differences(table: LazyTable, provenance: Provenance) -> Iterator[str]:
    """Each `d_<name>` is `<name>B` minus `<name>A`."""
    for name in table.column_names:
        three = (name, name[2:] + "A", name[2:] + "B")
        ours = set(three).isdisjoint(provenance.passed_through)
        if name.startswith("d_") and ours and all(is_numeric(table, column) for column in three):
            rows = table.select(["uid", *three])
            if all(rows[column].type == pa.float64() for column in three):
                rows = rows.take(unequal(rows[name], pc.subtract(rows[three[2]], rows[three[1]])))
            stored, first, second = (rows[column].to_pylist() for column in three)
            expected = [None if None in (a, b) else b - a for a, b in zip(first, second, strict=True)]
            yield from recomputed(name, rows["uid"].to_pylist(), stored, expected)
