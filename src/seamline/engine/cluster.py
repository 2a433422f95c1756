"""Run work on a Dask cluster, with one copy of a large model on each machine, or on each declared GPU."""

import logging
import math
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass, replace
from itertools import islice
from queue import Empty, SimpleQueue
from typing import Any

from seamline.engine import model_cache
from seamline.engine.executors import Call
from seamline.errors import ServiceError, require

GPU = "GPU"  # the Dask resource by which a worker says that it has a GPU to itself
MOST_MOVES = 3
_MEMORY = "Give each worker more memory, and run the build again to resume."


def _no_traceback(record: logging.LogRecord) -> bool:
    """A client that has lost its scheduler says so, and then logs its own cancellation as a crash."""
    return not record.exc_info


@dataclass(frozen=True, eq=False, repr=False)
class _Task:
    """Opaque to Dask, which would look inside lists and tuples for its own keys."""

    function: Callable[..., Any]
    call: Call = ()
    index: int = 0
    worker: str | None = None
    moves: int = 0

    def __call__(self) -> Any:
        return self.function(*self.call)


class Cluster:
    CONNECT_S = 10
    LOOK_S = 1.0
    PATIENCE_S = 600  # with no worker at all: a batch system may be slow to start them
    PAUSED_S = 60

    def __init__(self, address: str) -> None:
        require("distributed", "dask", "--scheduler")
        from distributed import Client

        try:
            self._client = Client(address, timeout=self.CONNECT_S, set_as_default=False)
        except (OSError, ValueError) as error:
            raise ServiceError(f"Cannot reach a Dask scheduler at {address}: {error}") from error
        logging.getLogger("distributed.client").addFilter(_no_traceback)
        self._holders: dict[str, str] = {}  # a machine -> its worker that loads the large models
        self._holding: set[str] = set()
        self._refresh_workers()

    def _refresh_workers(self) -> None:
        self._all: dict[str, Any] = self._client.sync(self._client.scheduler.identity)["workers"]
        self._awake = {name: worker for name, worker in self._all.items() if worker["status"] == "running"}
        self.workers = max(1, sum(worker["nthreads"] for worker in self._awake.values()))

    def _model_worker(self, host: str) -> str:
        if self._holders.get(host) not in self._all:
            here = (name for name, worker in self._all.items() if worker["host"] == host)
            self._holders[host] = min(here, key=lambda name: (name not in self._awake, name))
        return self._holders[host]

    def _task_limits(self, parallel: Callable[[], bool], answers: dict[str, bool]) -> dict[str, int]:
        """Worker -> how many tasks it may have. Workers answer `parallel`: this machine may lack a GPU."""
        declared = {name for name, worker in self._all.items() if worker["resources"].get(GPU)}
        holders = declared or {self._model_worker(worker["host"]) for worker in self._all.values()}
        if unasked := list((holders & self._awake.keys()) - answers.keys()):
            for name, answer in self._client.run(parallel, workers=unasked, on_error="return").items():
                if isinstance(answer, bool):
                    answers[name] = answer
                elif not isinstance(answer, OSError):  # as from a worker that has just gone
                    raise answer
        said = {name: answers[name] for name in holders & answers.keys()}
        alone = {name for name, answer in said.items() if not answer}
        self._holding |= alone
        # A holder answers for its machine, and declared GPUs for the whole cluster.
        free = {self._all[name]["host"] for name in said.keys() - alone}
        shared = {
            name: 2 * worker["nthreads"]
            for name, worker in self._awake.items()
            if (free and not alone if declared else worker["host"] in free)
        }
        return shared | dict.fromkeys(alone & self._awake.keys(), 2)

    def run(
        self, function: Callable[..., Any], calls: Iterable[Call], parallel: Callable[[], bool] | None = None
    ) -> Iterator[tuple[int, Any]]:
        """Run the calls. Without `parallel`, Dask places the tasks and reassigns those of a lost worker.

        No result comes back: it lies in the cache, and fetching one would hang if its worker died just then.
        """
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            yield from self._run((_Task(function, call, index) for index, call in enumerate(calls)), parallel)
        except (KilledWorker, CancelledError, CommClosedError, ConnectionError, TimeoutError) as error:
            raise ServiceError(
                f"The Dask cluster stopped the run ({type(error).__name__}). Run the build again to resume."
            ) from error

    def _run(self, tasks: Iterator[_Task], parallel: Callable[[], bool] | None) -> Iterator[tuple[int, Any]]:
        finished: SimpleQueue[Any] = SimpleQueue()
        running: dict[Any, _Task] = {}
        answers: dict[str, bool] = {}
        waiting = deque(islice(tasks, 1))
        looked, alive = -math.inf, time.monotonic()
        places: dict[Any, int] = {}
        while waiting or running:
            if time.monotonic() - looked >= self.LOOK_S:
                self._refresh_workers()
                looked = time.monotonic()
                anywhere = {None: 4 * self.workers} if self._awake else {}
                places = self._task_limits(parallel, answers) if parallel else anywhere
                if places:
                    alive = looked
                    waiting.extendleft(self._stuck_tasks(running))
                else:
                    self._check_timeout(looked - alive)
            load = Counter(task.worker for task in running.values())
            while waiting and (free := [name for name, most in places.items() if load[name] < most]):
                task = replace(waiting.popleft(), worker=min(free, key=load.__getitem__))
                future = self._client.submit(task, workers=task.worker and [task.worker], pure=False)
                running[future] = task
                load[task.worker] += 1
                future.add_done_callback(finished.put)
                if not waiting:
                    waiting.extend(islice(tasks, 1))
            try:
                future = finished.get(timeout=self.LOOK_S)
            except Empty:
                continue
            if future in running:
                if future.status in ("error", "cancelled"):
                    future.result()
                yield running.pop(future).index, None
                alive = time.monotonic()

    def _stuck_tasks(self, running: dict[Any, _Task]) -> list[_Task]:
        """Take back the tasks that would wait for ever on a paused or lost worker."""
        paused = list(self._all.keys() - self._awake.keys())
        stuck = {key for keys in self._client.processing(paused).values() for key in keys} if paused else ()
        tasks = []
        for future, task in list(running.items()):
            if not future.done() and (future.key in stuck or task.worker not in (None, *self._awake)):
                if task.moves == MOST_MOVES:
                    raise ServiceError(f"Dask workers keep dying or pausing on one task. {_MEMORY}")
                del running[future]
                future.cancel()
                tasks.append(replace(task, moves=task.moves + 1))
        return tasks

    def _check_timeout(self, idle_s: float) -> None:
        patience = min(self.PAUSED_S, self.PATIENCE_S) if self._all else self.PATIENCE_S
        if idle_s <= patience:
            return
        if self._all:
            raise ServiceError(
                f"The Dask workers that could do this step have been paused for {patience} s. Dask pauses "
                f"one that is near its memory limit. {_MEMORY}"
            )
        raise ServiceError(f"The cluster has had no worker for {patience} s. Start some and run again.")

    def close(self) -> None:
        from distributed import fire_and_forget

        if self._client.status == "running":
            for name in self._holding & self._all.keys():  # the workers outlive the build
                where = {"workers": [name], "allow_other_workers": True}
                fire_and_forget(self._client.submit(_Task(model_cache.release), pure=False, **where))
        self._client.close()
        logging.getLogger("distributed.client").removeFilter(_no_traceback)
