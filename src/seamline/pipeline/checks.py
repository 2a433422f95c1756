"""The ways in which `verify --deep` can check a component. Each names one or several, as its `verified`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import pyarrow as pa

from seamline.engine.step import Step
from seamline.fields import Row
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples, kind_of
from seamline.sample_types import SampleType


class Table(Protocol):
    """A table that may be larger than memory: ask it only for the columns or rows that are needed."""

    schema: pa.Schema
    column_names: list[str]

    def __len__(self) -> int: ...
    def __getitem__(self, name: str) -> pa.ChunkedArray: ...
    def select(self, names: Sequence[str]) -> pa.Table: ...
    def filter(self, mask: Any) -> pa.Table: ...
    def pieces(self, names: Sequence[str] | None = None) -> Iterator[pa.Table]: ...


def rows_of(table: Table, columns: Iterable[str]) -> Iterator[Row]:
    """Iterate over a table's rows, with those of the columns that it has."""
    present = [name for name in dict.fromkeys(columns) if name in table.column_names]
    for piece in table.pieces(present):
        for batch in piece.to_batches(2_048):
            yield from batch.to_pylist()


@dataclass(frozen=True)
class Evidence:
    """A release's tables and documents. The tables obey its schema; all else is a claim, of any shape."""

    context: Context  # with what the release inherited and excluded
    provenance: dict[str, Any]
    recipe: dict[str, Any]
    manifest: Table
    candidates: Table

    @property
    def sample_type(self) -> SampleType:
        return self.context.sample_type

    @property
    def lists_sources(self) -> bool:
        return isinstance(self.recipe.get("source"), list)

    @property
    def sources(self) -> list[dict[str, Any]]:
        """The recipe's, whether it has one or a list."""
        return list(self.recipe["source"] if self.lists_sources else [self.recipe["source"]])

    def rows(self, *columns: str) -> Iterable[Row]:
        """The samples, with `uid` and those of the columns that there are."""
        return rows_of(self.manifest, ("uid", *columns))

    def reached(self, later_kinds: Iterable[str]) -> np.ndarray:
        """Which candidates were not rejected, or only with one of these kinds of rejection."""
        kinds, reasons = set(later_kinds), self.candidates["rejection"].to_pylist()
        return np.array([reason is None or kind_of(reason) in kinds for reason in reasons], bool)


@dataclass(frozen=True)
class DeepEvidence(Evidence):
    """`Evidence` plus the rest of the release, which only `verify --deep` reads."""

    labels: pa.Table | None
    lines: Callable[[str], list[Row]]  # of a JSON Lines file, by its path in the release
    text: Callable[[str], str]
    read: Callable[[str, Callable[[Path], Any]], Any]  # parses any file. None where it reports damage
    samples: Callable[[], Samples]  # in uid order, without audio or hashes
    frames: Callable[[], np.ndarray | None]  # each one's length, or None if some audio did not decode
    vectors: Callable[[Sequence[str]], dict[str, np.ndarray]]  # by uid
    later_kinds: tuple[str, ...] = ()  # of rejection, by the component under check and those after it


@dataclass(frozen=True)
class Recompute:
    """Run the stage on the release's samples. It must give the stored values, and reject none.

    With `audio`, it gets the stored audio of a few samples at a time, so each value must follow from its own
    sample. Without, it gets all samples at once. A stage that `needs` anything runs only with `--remeasure`.
    """

    audio: bool = True
    tolerance: float = 1e-6  # times 1 plus the value's size
    # From its settings, and whether models may run, to the part of them that can be repeated, or None.
    narrowed: Callable[[Any, bool], Any] | None = None
    # The samples as the stage met them, where that takes more than leaving out the columns that it adds.
    given: Callable[[Samples, Evidence], Samples] | None = None
    only: Callable[[Samples], Samples] | None = None  # those whose values no later stage has replaced


class CannotCheck(Exception):
    """Raised by a check, with the reason why this release is beyond it."""


@dataclass(frozen=True)
class CustomCheck:
    """A function that yields each problem. `shows` is what `verify` reports if there is none.

    It is left out where one of `steps` has changed since the release was made.
    """

    check: Callable[[DeepEvidence], Iterable[str]]
    shows: str
    steps: tuple[type[Step[Any]], ...] = ()
    earlier: tuple[int, ...] = ()  # the component's earlier versions that the check knows too
    applies: Callable[[Evidence], Any] = lambda release: True


@dataclass(frozen=True)
class AudioCheck:
    """A `CustomCheck` of one sample. It gets the row, and the 16-bit PCM of each member that decodes."""

    check: Callable[[Any, Row, dict[str, np.ndarray]], Iterable[str]]
    shows: str
    steps: tuple[type[Step[Any]], ...] = ()
    applies: Callable[[Evidence], Any] = lambda release: True
    prepare: Callable[[DeepEvidence], Any] = lambda release: release  # makes the check's first argument, once


@dataclass(frozen=True)
class NotRepeated:
    """Marks a stage that cannot be checked. `verify` reports the reason."""

    reason: str


Verified = Recompute | CustomCheck | AudioCheck | NotRepeated
UNDECLARED = NotRepeated("the stage does not say how it is checked")
