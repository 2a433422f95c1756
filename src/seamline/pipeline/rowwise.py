"""Python work on every row of some columns, which the local workers share where the rows are many."""

from collections.abc import Callable, Sequence
from itertools import starmap
from typing import Any

import pyarrow as pa

from seamline.engine.executors import in_order
from seamline.engine.runner import Engine
from seamline.fields import Row
from seamline.pipeline.samples import Column, Columns, rows_in, tabulate

BLOCK_ROWS = 20_000  # fewer take less time than starting a worker


def _block(function: Callable[..., Row], columns: Sequence[Column], arrays: Sequence[Any]) -> Columns:
    return tabulate(columns, starmap(function, rows_in(*arrays)))


def map_rows(
    engine: Engine, function: Callable[..., Row], columns: Sequence[Column], *arrays: Any
) -> Columns:
    """`function` gets a value of each array, and returns the row's `columns`. Nothing is cached."""
    if (count := len(arrays[0])) <= BLOCK_ROWS:
        return _block(function, columns, arrays)
    # Not slices, which would be pickled with all of their array.
    blocks = (pa.arange(start, min(start + BLOCK_ROWS, count)) for start in range(0, count, BLOCK_ROWS))
    calls = ((function, columns, [array.take(block) for array in arrays]) for block in blocks)
    done = list(in_order(engine.local.run(_block, calls)))
    return {
        column: pa.chunked_array(chunk for block in done for chunk in block[column].chunks)
        for column in columns
    }
