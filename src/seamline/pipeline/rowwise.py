"""Python work on every row of some columns, which the local workers share where the rows are many."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat, starmap
from typing import Any

import pyarrow as pa

from seamline.engine.executors import in_order
from seamline.engine.runner import Before, Engine
from seamline.engine.step import Item, Result, Step
from seamline.fields import Row
from seamline.pipeline.samples import Column, Columns, Tabulator, rows_in, tabulate

BLOCK_ROWS = 20_000  # fewer take less time than starting a worker

ResultsToRows = Callable[[Iterator[Result], Iterator[tuple[Any, ...]]], Iterable[Row]]


def map_rows(
    engine: Engine, function: Callable[..., Row], columns: Sequence[Column], *arrays: Any
) -> Columns:
    """`function` gets a value of each array, and returns the row's `columns`. Nothing is cached."""
    if len(arrays[0]) <= BLOCK_ROWS:
        return _of_rows(function, columns, arrays)
    return _gathered(engine, _of_rows, columns, zip(repeat(function), repeat(columns), _blocks(arrays)))


def map_results(
    engine: Engine,
    step: Step[Item],
    items: Iterable[Item],
    function: ResultsToRows,
    columns: Sequence[Column],
    *arrays: Any,
    per_row: int = 1,
    before: Before | None = None,
) -> Columns:
    """Run a step, and make a table of its results. There are `per_row` items for each row of the arrays.

    `function` gets the results for some consecutive rows and the arrays' values there, and yields rows.
    """
    if len(arrays[0]) <= BLOCK_ROWS:
        return _of_results(function, columns, arrays, engine.stream(step, items, before=before))
    results = engine.blocks(step, items, per_row * BLOCK_ROWS, before)
    calls = zip(repeat(function), repeat(columns), _blocks(arrays), results)
    return _gathered(engine, _of_results, columns, calls)


def _of_rows(function: Callable[..., Row], columns: Sequence[Column], arrays: Sequence[Any]) -> Columns:
    return tabulate(columns, starmap(function, rows_in(*arrays)))


def _of_results(
    function: ResultsToRows, columns: Sequence[Column], arrays: Sequence[Any], results: Iterable[Result]
) -> Columns:
    return tabulate(columns, function(iter(results), rows_in(*arrays)))


def _blocks(arrays: Sequence[Any]) -> Iterator[list[Any]]:
    count = len(arrays[0])
    for start in range(0, count, BLOCK_ROWS):
        # Not slices, which would be pickled with all of their array.
        positions = pa.arange(start, min(start + BLOCK_ROWS, count))
        yield [array.take(positions) for array in arrays]


def _gathered(
    engine: Engine, work: Callable[..., Columns], columns: Sequence[Column], calls: Iterable[tuple[Any, ...]]
) -> Columns:
    table = Tabulator(columns)
    for block in in_order(engine.local.run(work, calls)):
        table.extend(block)
    return table.finish()
