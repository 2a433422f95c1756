"""The cached step that evaluates one target. Its columns travel through the store, one blob each."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from typing import Any

import numpy as np

from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.stages.results.evaluate import MAX_FOLDS, Column, evaluate
from seamline.stages.results.metrics import Labels
from seamline.stats import group_folds


@dataclass(frozen=True)
class Question:
    """One target, as a column that is NaN for the samples that take no part."""

    values: Ref
    binary: bool


def movement(nine: np.ndarray) -> np.ndarray:
    """How far each dimension moves across the seam: between the outer windows, and between the parts."""
    w0, *_, w5, e_a, e_b, _ = nine.astype(np.float64)
    return np.asarray((np.abs(w5 - w0) + np.abs(e_b - e_a)) / 2)


@dataclass(frozen=True)
class Evaluate(Step[Question]):
    name = "results"
    title = "Analysing"
    batch = 1

    tasks: Ref
    columns: tuple[tuple[str, str, Ref], ...]  # name, family, values
    embeddings: Ref | None  # each sample's reference, as bytes
    seed: int

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scipy")

    def settings(self) -> Any:
        return astuple(self)

    def inputs(self, item: Question) -> Any:
        return astuple(item)

    def run(self, store: Store, item: Question) -> Result:
        from threadpoolctl import threadpool_limits

        values = store.get_array(item.values)
        kept = np.flatnonzero(~np.isnan(values))
        numbers, tasks = np.unique(store.get_array(self.tasks)[kept], return_inverse=True)
        columns = [Column(name, family, store.get_array(ref)[kept]) for name, family, ref in self.columns]
        refs = store.get_array(self.embeddings)[kept] if self.embeddings else None

        def embedded(rows: np.ndarray) -> np.ndarray:
            assert refs is not None
            return np.array([movement(store.get_array(ref.decode())) for ref in refs[rows]])

        folds = group_folds(numbers, MAX_FOLDS, self.seed)
        with threadpool_limits(1):  # sums come out differently when threads share them
            result = evaluate(
                Labels(values[kept], tasks, item.binary),
                [column for column in columns if not np.isnan(column.values).all()],
                None if refs is None else embedded,
                folds,
                self.seed,
            )
        return result | {"folds": [numbers[folds == fold].tolist() for fold in range(folds.max() + 1)]}
