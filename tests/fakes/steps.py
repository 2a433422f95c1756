"""Steps that misbehave. They live here because a worker process cannot import a test module."""

import os
import signal
import threading
import time
from dataclasses import dataclass

from seamline.engine.step import PrefetchingStep, Step

_models, _inside = [], []


@dataclass(frozen=True)
class Crash(Step):
    name = title = "crash"

    def run(self, store, item):
        (store.root / "crashed").touch()
        os.kill(os.getpid(), signal.SIGKILL)


@dataclass(frozen=True)
class LoadLate(Step):
    name = title = "load late"
    batch = 1

    def run(self, store, item):
        if item > 3 and not _models:
            _models.append(b"x" * 400_000_000)
        time.sleep(0.4)  # loky looks at a worker's memory once a second
        return {"pid": os.getpid()}


@dataclass(frozen=True)
class WhoRuns(Step):
    name = title = "who runs"
    batch = 1

    def run(self, store, item):
        time.sleep(0.02)
        return {"worker": _worker()}


@dataclass(frozen=True)
class OnGpu(Step):
    """Only a Dask worker sees the GPU, as when a build starts on a login node."""

    name = title = "on a GPU"
    batch = 1

    def parallel(self):
        return threading.current_thread() is threading.main_thread()

    def run(self, store, item):
        _inside.append(item)
        time.sleep(0.02)
        together = len(_inside)
        _inside.remove(item)
        return {"worker": _worker(), "together": together}


def _worker():
    from distributed import get_worker

    try:
        return get_worker().address
    except ValueError:
        return None


@dataclass(frozen=True)
class Fed(PrefetchingStep):
    name = title = "fed"
    batch = 3

    def parallel(self):
        return False

    def prepare(self, store, items):
        return os.getpid(), items

    def finish(self, store, prepared):
        by, items = prepared
        return ({"prepared": by, "finished": os.getpid(), "batch": items} for _ in items)
