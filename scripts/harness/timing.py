"""How every benchmark repeats a measurement and reports it."""

import compileall
import platform
import statistics
import time
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path


def repeat(
    work: Callable[[], object], runs: int, clock: Callable[[], float] = time.process_time
) -> list[float]:
    """The seconds of each run: by default this process's CPU time, which other programs disturb least."""
    seconds = []
    for _ in range(runs):
        start = clock()
        work()
        seconds.append(clock() - start)
    return seconds


def compile_seamline() -> None:
    """As pip does for the peers. In a checkout, a process might otherwise be timed compiling its imports."""
    compileall.compile_dir(Path(find_spec("seamline").origin).parent, quiet=1)


def spread(values: Sequence[float], form: str = ".2f") -> str:
    """The median, and the range where there are several."""
    median = format(statistics.median(values), form)
    return median if len(values) == 1 else f"{median} ({min(values):{form}} to {max(values):{form}})"


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()
