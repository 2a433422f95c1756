"""Large models in a process: one thread at a time uses them, and they go when their step is over."""

import gc
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, TypeVar, cast

Loader = TypeVar("Loader", bound=Callable[..., Any])

# A model's adapters and torch's seed belong to the whole process, where Dask may run several threads.
lock = threading.RLock()
_models: dict[Hashable, Any] = {}
_step: str | None = None


def for_one_step(load: Loader) -> Loader:
    """Keep what `load` returns until another step starts or another model is loaded this way."""

    @wraps(load)
    def kept(*arguments: Hashable) -> Any:
        with lock:
            if (load, arguments) not in _models:
                release()
                _models[load, arguments] = load(*arguments)
            return _models[load, arguments]

    return cast(Loader, kept)


def release() -> None:
    with lock:
        if not _models:
            return
        _models.clear()
        gc.collect()  # a network's hooks hold it in cycles
        if torch := sys.modules.get("torch"):
            torch.cuda.empty_cache()


def begin(step: str) -> None:
    global _step
    with lock:
        if step != _step:
            release()
        _step = step


@contextmanager
def turn(step: str) -> Iterator[None]:
    with lock:
        begin(step)
        yield
