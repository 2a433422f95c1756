"""A step is a function of what it reads, so its result can be cached and resuming is rerunning."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from seamline.engine.store import Store
from seamline.io.canonical import fingerprint, to_json

if TYPE_CHECKING:
    from seamline.engine.executors import Executor
    from seamline.engine.runner import Engine

Item = TypeVar("Item")
Result = dict[str, Any]


@cache
def library_version(name: str) -> str:
    return version(name)


@dataclass(frozen=True)
class Repeatable(Generic[Item]):
    """Items that are made afresh each time they are gone through, where a list would fill the memory."""

    make: Callable[[], Iterable[Item]]

    def __iter__(self) -> Iterator[Item]:
        return iter(self.make())


class Step(ABC, Generic[Item]):
    """Subclasses are small frozen dataclasses: they and their items are pickled to the workers.

    A result is JSON. Anything large goes into the store, and the result holds its reference.
    """

    name: ClassVar[str]
    title: ClassVar[str]  # for the progress bar
    version: ClassVar[int] = 1  # raise it whenever the same inputs would give another result
    batch: ClassVar[int] = 32  # the most items that a worker takes at once
    recorded: ClassVar[bool] = True  # False where the same release can be built without this step

    def libraries(self) -> Sequence[str]:
        """The distributions that shape the result."""
        return ()

    def settings(self) -> Any:
        """All else that shapes every result, as JSON: settings, model pins, precision. Never a location."""
        return {}

    def inputs(self, item: Item) -> Any:
        """What shapes this item's result, as JSON: hashes, text, a seed. Never a location."""
        return item

    def pinned_libraries(self) -> dict[str, str]:
        return {name: library_version(name) for name in self.libraries()}

    def keys(self, items: Iterable[Item]) -> bytes:
        """A SHA-256 for each item, end to end."""
        identity = fingerprint(self.name, self.version, self.pinned_libraries(), self.settings())
        pair, keys = b'["%s",%%s]' % identity.encode(), bytearray()  # JSON, with the identity spelt once
        for inputs in map(self.inputs, items):
            keys += hashlib.sha256(pair % to_json(inputs)).digest()
        return bytes(keys)

    def batch_size(self) -> int:
        return self.batch

    def parallel(self) -> bool:
        """False where one machine should hold one copy of the model, as on a GPU."""
        return True

    def executor(self, engine: "Engine") -> "Executor | None":
        """Override this for a step that must not run on the workers, such as one that spends money."""
        return None

    @abstractmethod
    def run(self, store: Store, item: Item) -> Result: ...

    def run_batch(self, store: Store, items: Sequence[Item]) -> Iterator[Result]:
        """Override this to share work between items. Each result is cached as it is yielded."""
        return (self.run(store, item) for item in items)


class PrefetchingStep(Step[Item]):
    """Where one process holds the model, as on a GPU, the local workers prepare its batches."""

    @abstractmethod
    def prepare(self, store: Store, items: Sequence[Item]) -> Any:
        """The work that needs no model. What it gives is pickled."""

    @abstractmethod
    def finish(self, store: Store, prepared: Any) -> Iterator[Result]: ...

    def run(self, store: Store, item: Item) -> Result:
        return next(self.run_batch(store, [item]))

    def run_batch(self, store: Store, items: Sequence[Item]) -> Iterator[Result]:
        return self.finish(store, self.prepare(store, items))
