"""How every benchmark takes a measurement and reports it."""

import compileall
import json
import os
import platform
import resource
import select
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from importlib.util import find_spec
from operator import attrgetter
from pathlib import Path
from typing import Any

import psutil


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


@dataclass(frozen=True)
class Measured:
    seconds: float
    cpu_seconds: float  # user and system, of all its processes
    main_seconds: float  # the same, of the first process alone
    peak_mb: float  # of the largest single process
    output: str

    @property
    def result(self) -> dict[str, Any]:
        return json.loads(self.output or "{}")


def _peak_mb(process: psutil.Process) -> float:
    with suppress(OSError, IndexError):  # it has just ended
        return int(Path(f"/proc/{process.pid}/status").read_text().split("VmHWM:")[1].split()[0]) / 1000
    return 0


def _children_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure(command: Sequence[object], cwd: Path | None = None) -> Measured:
    """Time a whole process, and watch the kernel's high-water mark of it and its workers. Linux only."""
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as errors:
        start, before, peak = time.perf_counter(), _children_seconds(), 0.0
        with subprocess.Popen(list(map(str, command)), cwd=cwd, stdout=output, stderr=errors) as child:
            process = psutil.Process(child.pid)
            # Until it is waited for, the kernel keeps its own time apart from its workers'.
            with open(os.pidfd_open(child.pid)) as ended:  # noqa: PTH123
                # Seldom, since looking takes a core from the workers.
                while not select.select([ended], [], [], min(0.25, 0.02 + (time.perf_counter() - start) / 5))[
                    0
                ]:
                    peak = max(peak, *map(_peak_mb, [process, *process.children(recursive=True)]))
            seconds, used = time.perf_counter() - start, process.cpu_times()
        output.seek(0)
        errors.seek(0)
        if child.returncode:
            sys.exit(f"{child.args} ended with {child.returncode}:\n{errors.read()}")
        return Measured(seconds, _children_seconds() - before, used.user + used.system, peak, output.read())


@cache
def compile_seamline() -> None:
    """As pip does for the peers. In a checkout, a process might otherwise be timed compiling its imports."""
    compileall.compile_dir(Path(find_spec("seamline").origin).parent, quiet=1)


def spread(values: Iterable[float], form: str = ".2f") -> str:
    """The median, and the range where there are several."""
    values = list(values)
    median = format(statistics.median(values), form)
    return median if len(values) == 1 else f"{median} ({min(values):{form}} to {max(values):{form}})"


def beside(
    runs: Sequence[Measured], peers: Sequence[Measured], form: str = ".2f", elapsed: bool = False
) -> str:
    """CPU time, or `elapsed` time, over that of the peer's run in the same round."""
    clock = attrgetter("seconds" if elapsed else "cpu_seconds")
    return spread((clock(run) / clock(peer) for run, peer in zip(runs, peers, strict=True)), form)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """As Markdown, each row as soon as it is there."""
    print(f"| {' | '.join(header)} |\n{'|---' * len(header)}|")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def cpu_name() -> str:
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.exists() else []
    names = [line.partition(":")[2].strip() for line in lines if line.startswith("model name")]
    return names[0] if names else platform.processor()
