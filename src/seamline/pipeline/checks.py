"""The ways in which `verify --deep` can check a stage. Each stage names one or several, as its `verified`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

import pyarrow as pa

from seamline.engine.step import Step
from seamline.fields import Row
from seamline.pipeline.samples import Samples
from seamline.sample_types import SampleType
from seamline.versions.exclusions import Exclusions, rows_of
from seamline.versions.previous import Previous


class Table(Protocol):
    """A table that may be larger than memory: ask it only for the columns or rows that are needed."""

    schema: pa.Schema
    column_names: list[str]

    def __len__(self) -> int: ...
    def __getitem__(self, name: str) -> pa.ChunkedArray: ...
    def select(self, names: Sequence[str]) -> pa.Table: ...
    def filter(self, mask: Any) -> pa.Table: ...
    def pieces(self, names: Sequence[str] | None = None) -> Iterator[pa.Table]: ...


@dataclass(frozen=True)
class Evidence:
    """What a release holds. The tables obey its schema; all else is a claim, of any shape."""

    sample_type: SampleType
    provenance: dict[str, Any]
    recipe: dict[str, Any]
    manifest: Table
    candidates: Table
    labels: pa.Table | None
    lines: Callable[[str], list[Row]]  # of a JSON Lines file, by its path in the release
    previous: Previous | None = None  # what it inherited
    exclusions: Exclusions | None = None

    def rows(self, *columns: str) -> Iterable[Row]:
        """The samples, with `uid` and those of the columns that there are."""
        present = [name for name in dict.fromkeys(("uid", *columns)) if name in self.manifest.column_names]
        return (row for piece in self.manifest.pieces(present) for row in rows_of(piece))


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


class CannotCheck(Exception):
    """Raised by `Own.check` or `Again.given`, with the reason why this release is beyond it."""


@dataclass(frozen=True)
class CustomCheck:
    """A check of the stage's own, which yields each problem. `shows` is a sentence for when there is none."""

    check: Callable[[Evidence], Iterable[str]]
    shows: str


@dataclass(frozen=True)
class ByVerifier:
    """The verifier has a check of this name itself. It is left out where one of `steps` has changed since."""

    name: str
    steps: tuple[type[Step[Any]], ...] = ()
    earlier: tuple[int, ...] = ()  # the stage's earlier versions that the check knows too


@dataclass(frozen=True)
class NotRepeated:
    """`verify` says so, and why."""

    reason: str


Verified = Recompute | CustomCheck | ByVerifier | NotRepeated
UNDECLARED = NotRepeated("the stage does not say how it is checked")
