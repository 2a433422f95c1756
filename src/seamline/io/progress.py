"""Progress on standard error: a bar on a terminal, one log line anywhere else."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger("seamline")


@contextmanager
def bar(title: str, total: int) -> Iterator[Callable[[int], None]]:
    """Yield a function that advances the bar."""
    if not sys.stderr.isatty():
        log.info("%s: %d", title, total)
        yield lambda count: None
        return

    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description:<24}", markup=False),
        progress.BarColumn(),
        progress.MofNCompleteColumn(),
        progress.TimeRemainingColumn(elapsed_when_finished=True),
    )
    with progress.Progress(*columns, console=Console(stderr=True), redirect_stdout=False) as display:
        task = display.add_task(title, total=total)
        yield lambda count: display.advance(task, count)
