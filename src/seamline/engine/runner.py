"""Run a step over many items, computing only what the cache lacks."""

import math
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import compress, islice
from pathlib import Path
from typing import Any, Self, TypeVar

import numpy as np
from pydantic_core import from_json

from seamline.engine import model_cache
from seamline.engine.cluster import Cluster
from seamline.engine.executors import Executor, InProcess, Processes, available_cores
from seamline.engine.results import KEY_BYTES, Results, first_occurrences
from seamline.engine.step import Item, PrefetchingStep, Result, Step
from seamline.engine.store import DamagedCache, Store, default_cache
from seamline.errors import InputError
from seamline.io import progress

Outcome = TypeVar("Outcome")
Batch = tuple[Sequence[bytes], Sequence[Any]]  # keys, and their items
Before = Callable[[np.ndarray], None]  # gets the positions of the items that are about to be computed


def _compute(step: Step[Item], store: Store, keys: Sequence[bytes], items: Sequence[Item]) -> None:
    if not store.root.is_dir():
        raise InputError(f"A worker cannot see the cache {store.root}. Put --cache on a shared file system.")
    with nullcontext() if step.parallel() else model_cache.turn(step.name):
        store.remember_all(step.name, zip(keys, step.run_batch(store, items), strict=True))


def _prepare(step: PrefetchingStep[Item], store: Store, keys: Sequence[bytes], items: Sequence[Item]) -> Any:
    return keys, step.prepare(store, items)


def _batches(keys: bytes, items: Iterable[Item], wanted: np.ndarray, size: int) -> Iterator[Batch]:
    places, rest = np.flatnonzero(wanted) * KEY_BYTES, compress(items, wanted)
    for start in range(0, len(places), size):
        some = [keys[at : at + KEY_BYTES] for at in places[start : start + size].tolist()]
        yield some, list(islice(rest, len(some)))


@dataclass(frozen=True)
class _Unread:
    """Cached results, which are read by the process that goes through them."""

    step: str
    results: Results
    keys: bytes

    def __iter__(self) -> Iterator[Result]:
        return (_parsed(self.step, body) for body in self.results.read(self.keys))


class Engine:
    def __init__(
        self, cache: Path | None = None, workers: int | None = None, scheduler: str | None = None
    ) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"--workers must be at least 1, not {workers}.")
        self.store = Store((cache or default_cache()).absolute())
        self.store.root.mkdir(parents=True, exist_ok=True)
        self.store.migrate()
        workers = workers or available_cores()
        self.local: Executor = Processes(workers) if workers > 1 else InProcess()
        self._cluster = Cluster(scheduler) if scheduler else None
        self.steps: dict[str, dict[str, Any]] = {}  # what ran, for the provenance
        self.budgets: dict[str, Any] = {}  # a service -> what this run may still spend there
        self.computed: Counter[str] = Counter()
        self.reused: Counter[str] = Counter()
        self._distrusting = False
        if self.store.damage_mark.exists():
            self._scrub_cache()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, _: object, error: BaseException | None, __: object) -> None:
        self.local.close()
        model_cache.release()
        if self._cluster:
            self._cluster.close()
        if isinstance(error, DamagedCache):
            self.store.damage_mark.touch()
        elif self._distrusting and not error:
            self.store.damage_mark.unlink(missing_ok=True)

    def _scrub_cache(self) -> None:
        """Delete damaged blobs, and from now on check that each result's blobs exist (slow)."""
        progress.log.warning("The cache is damaged. Checking all of it, then making again what was lost.")
        self.store.scrub()
        self._distrusting = True

    def repairing_cache(self, work: Callable[[], Outcome]) -> Outcome:
        """Do the work, and once more if it met a damaged blob, which only reading it can show.

        Both tries are one run, and spend from the same budgets.
        """
        self.budgets.clear()
        try:
            return work()
        except DamagedCache:
            self._scrub_cache()
        return work()

    @property
    def workers(self) -> int:
        return (self._cluster or self.local).workers

    @property
    def on_cluster(self) -> bool:
        return self._cluster is not None

    def recalled(self, step: Step[Item], items: Iterable[Item]) -> list[Result | None]:
        """What the cache has, with nothing computed."""
        bodies = self._bodies(self.store.results(step.name), step.keys(items))
        return [_parsed(step.name, body) if body else None for body in bodies]

    def map(self, step: Step[Item], items: Iterable[Item], *, afresh: bool = False) -> list[Result]:
        return list(self.stream(step, items, afresh=afresh))

    def stream(
        self, step: Step[Item], items: Iterable[Item], *, afresh: bool = False, before: Before | None = None
    ) -> Iterator[Result]:
        """Compute what is missing, or all `afresh`, then read the results from the cache in the items' order.

        The items are gone through more than once, and only their keys are held: see `Repeatable`.
        """
        if isinstance(items, Iterator):
            items = list(items)
        keys, results = self._complete(step, items, afresh, before)
        for done, body in enumerate(self._bodies(results, keys)):
            if body is None:
                lost = np.fromiter((body is None for body in self._bodies(results, keys)), bool)
                results = self._fill(step, keys, items, first_occurrences(keys) & lost) or results
                rest = self._bodies(results, keys[done * KEY_BYTES :])
                yield from (_parsed(step.name, body) for body in rest)
                return
            yield _parsed(step.name, body)

    def blocks(
        self, step: Step[Item], items: Iterable[Item], size: int, before: Before | None = None
    ) -> Iterator[Iterable[Result]]:
        """The results of `stream`, in blocks that a worker can read in this process's place.

        A damaged entry then raises `DamagedCache`, and the next try reads every block here.
        """
        if self._distrusting:
            rest = self.stream(step, items, before=before)
            yield from iter(lambda: list(islice(rest, size)), [])
            return
        keys, results = self._complete(step, items, False, before)
        for start in range(0, len(keys), size * KEY_BYTES):
            some = keys[start : start + size * KEY_BYTES]
            yield _Unread(step.name, results.only(some), some)

    def _complete(
        self, step: Step[Item], items: Iterable[Item], afresh: bool, before: Before | None
    ) -> tuple[bytes, Results]:
        """Compute the items that the cache does not list. Return all the keys, and what it lists then."""
        if step.recorded:
            self.steps[step.name] = {"version": step.version, "libraries": step.pinned_libraries()}
        keys, results = step.keys(items), self.store.results(step.name)
        firsts = first_occurrences(keys)
        # What an earlier step of this run did for this one was computed, not reused.
        ahead = min(max(0, results.made_by(self.store.run) - self.computed[step.name]), int(firsts.sum()))
        self.computed[step.name] += ahead
        self.reused[step.name] += int(firsts.sum()) - ahead
        wanted = firsts if afresh else firsts & ~results.listed(keys)
        if before and wanted.any():
            before(np.flatnonzero(wanted))
        return keys, self._fill(step, keys, items, wanted) or results

    def _bodies(self, results: Results, keys: bytes) -> Iterator[bytes | None]:
        for body in results.read(keys):
            yield None if body and self._distrusting and not self.store.has_blobs(body) else body

    def _fill(
        self, step: Step[Item], keys: bytes, items: Iterable[Item], wanted: np.ndarray
    ) -> Results | None:
        """Compute the wanted items. None where there are none."""
        if not (count := int(wanted.sum())):
            return None
        self.computed[step.name] += count
        self.reused[step.name] = max(0, self.reused[step.name] - count)
        model_cache.begin(step.name)
        own = step.executor(self)
        executor = own or self._cluster or (self.local if step.parallel() and count > 1 else InProcess())
        size = 1 if own else max(1, min(step.batch_size(), math.ceil(count / (2 * executor.workers))))
        fed = isinstance(step, PrefetchingStep) and not (own or self._cluster or step.parallel())
        size = step.batch_size() if fed else size
        calls = ((step, self.store, *batch) for batch in _batches(keys, items, wanted, size))
        if isinstance(step, PrefetchingStep) and fed:
            done = self._feed(step, (self.local if count > size else InProcess()).run(_prepare, calls))
        elif isinstance(executor, Cluster) and type(step).parallel is not Step.parallel:
            done = executor.run(_compute, calls, step.parallel)
        else:
            done = executor.run(_compute, calls)
        with progress.bar(step.title, count) as advance:
            for index, _ in done:
                advance(min(size, count - index * size))
        return self.store.results(step.name)

    def _feed(
        self, step: PrefetchingStep[Item], prepared: Iterator[tuple[int, Any]]
    ) -> Iterator[tuple[int, Any]]:
        """This process holds the model, while the workers get the next batches ready."""
        for index, (keys, batch) in prepared:
            with model_cache.turn(step.name):
                self.store.remember_all(step.name, zip(keys, step.finish(self.store, batch), strict=True))
            yield index, None


def _parsed(step: str, body: bytes | None) -> Result:
    if body is None:
        raise DamagedCache(f"A result of the step {step} left the cache while the build ran.")
    result: Result = from_json(body)  # a third of the time that `json` takes
    return result
