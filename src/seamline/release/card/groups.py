"""Samples grouped by a column. Only the few groups that a card shows ever become Python objects."""

from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.pipeline.samples import Samples


class Groups:
    """The values of a column as text, numbered in sorted order. A null is in no group."""

    def __init__(self, samples: Samples, column: str) -> None:
        text = samples.arrow(column).cast(pa.string())
        self._column = text if isinstance(text, pa.ChunkedArray) else pa.chunked_array([text])
        values = pc.unique(self._column).sort()
        self._names = values.drop_null()
        # Not `to_numpy`, which imports pandas.
        self._codes = np.from_dlpack(pc.index_in(self._column, value_set=values).combine_chunks())
        self.sizes = self.total()

    def __len__(self) -> int:
        return len(self._names)

    def name(self, group: int) -> str:
        return str(self._names[group].as_py())

    def counts(self) -> dict[str, int]:
        """The size of each group. Use it only for a column with few values."""
        return dict(zip(self._names.to_pylist(), self.sizes.tolist(), strict=True))

    def total(self, weights: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self._codes, weights, len(self) + 1)[: len(self)]

    def within(self, other: "Groups", group: int) -> np.ndarray:
        """The size of each of these groups within one group of `other`."""
        return np.bincount(self._codes[other._codes == group], minlength=len(self) + 1)[: len(self)]

    def median(self, group: int, values: Any) -> float | None:
        own = values.filter(pc.equal(self._column, self._names[group]))
        median: float | None = pc.quantile(own, q=0.5)[0].as_py()
        return median
