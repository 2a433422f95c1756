"""Where work runs: in this process, or in local worker processes."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Future, wait
from itertools import islice
from typing import Any, Protocol

from seamline.errors import ServiceError

Call = tuple[Any, ...]
_THREAD_VARIABLES = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS")
# Otherwise glibc returns each waveform's pages to the kernel, and faults them in again for the next.
_KEEP_FREED_MEMORY = {
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
    "MALLOC_TRIM_THRESHOLD_": str(2**26),
    "ARROW_DEFAULT_MEMORY_POOL": "system",  # its own pool does the same with each row group
}
# loky takes a loaded model for a leak, and would restart its worker.
_KEEP_MODELS = {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e15"}


class Executor(Protocol):
    workers: int

    def run(self, function: Callable[..., Any], calls: Iterable[Call]) -> Iterator[tuple[int, Any]]:
        """Yield each call's position and result as it finishes."""

    def close(self) -> None: ...


def in_order(results: Iterable[tuple[int, Any]]) -> Iterator[Any]:
    """The results of `Executor.run`, in the order of the calls."""
    early, due = {}, 0
    for index, result in results:
        early[index] = result
        while due in early:
            yield early.pop(due)
            due += 1


def available_cores() -> int:
    from loky import cpu_count

    return int(cpu_count())


class InProcess:
    workers = 1

    def run(self, function: Callable[..., Any], calls: Iterable[Call]) -> Iterator[tuple[int, Any]]:
        return ((index, function(*call)) for index, call in enumerate(calls))

    def close(self) -> None:
        pass


def _follow_parent(parent: int) -> None:
    """Leave Ctrl-C to the parent, and never outlive it, even when it is killed."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


class Processes:
    """Started on first use, so that a build with nothing to do starts none."""

    def __init__(self, workers: int) -> None:
        self.workers = workers
        self._pool: Any = None

    def run(self, function: Callable[..., Any], calls: Iterable[Call]) -> Iterator[tuple[int, Any]]:
        if self._pool is None:
            # Unlike multiprocessing, loky does not import the caller's script again in each worker.
            from loky import ProcessPoolExecutor

            threads = str(max(1, available_cores() // self.workers))
            self._pool = ProcessPoolExecutor(
                self.workers,
                initializer=_follow_parent,
                initargs=(os.getpid(),),
                env=dict.fromkeys(_THREAD_VARIABLES, threads) | _KEEP_FREED_MEMORY | _KEEP_MODELS,
            )
        waiting = enumerate(calls)
        running: dict[Future[Any], int] = {}
        try:
            while True:
                for index, call in islice(waiting, 2 * self.workers - len(running)):
                    running[self._pool.submit(function, *call)] = index
                if not running:
                    return
                for future in wait(running, return_when=FIRST_COMPLETED).done:
                    yield running.pop(future), future.result()
        except BrokenExecutor as error:
            raise ServiceError(
                "A worker process died, perhaps for lack of memory. Finished work is cached: "
                "run the build again, with fewer --workers if it recurs."
            ) from error
        finally:
            if running:
                self.close()

    def close(self) -> None:
        if self._pool is not None:
            self._pool.shutdown(kill_workers=True)
            self._pool = None
