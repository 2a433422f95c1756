"""The distinct spans of a listing: each is cut once, however many samples share it."""

from collections.abc import Iterator
from itertools import islice, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.sources.parts import FileWork
from seamline.sources.specs import CHANNEL, END, GAIN, NAME, SHA256, START, Span, spans_in


class SpanIndex:
    """`columns` are those of a listing's spans. Iterating gives one channel of one file at a time.

    Files come in the order of their first use, so that the two parts of a pair are mostly cut together.
    """

    def __init__(self, columns: dict[str, Any], sides: int, bad: list[str]) -> None:
        self.columns = columns
        names = columns[NAME.name].combine_chunks()
        files = np.asarray(names.dictionary_encode().indices)
        keys = [np.asarray(columns[column.name].fill_null(-1)) for column in (GAIN, END, START, CHANNEL)]
        order = np.lexsort((*keys, files))
        unusable = pc.or_(pc.is_in(names, pa.array(bad, pa.string())), columns[SHA256.name].is_null())
        order = order[~np.asarray(unusable)[order]]
        new = np.zeros(len(order), bool)
        new[:1] = True
        for key in (*keys, files):
            new[1:] |= np.diff(key[order]) != 0
        self._rows = order[new]
        self.count = len(self._rows)
        self._files, channels = files[self._rows], keys[-1][self._rows]
        # The number of each work's first span, and last of all the count.
        changes = (np.diff(self._files) != 0) | (np.diff(channels) != 0)
        self._starts = np.flatnonzero(np.r_[True, changes, True][: self.count + 1])
        # The number of each row's span, in the order of cutting, or -1 in a bad file.
        self.numbers = np.full(len(files), -1)
        self.numbers[order] = np.cumsum(new) - 1
        self._pairs = self._near_pairs() if sides == 2 else np.empty((0, 2), int)

    def _near_pairs(self) -> np.ndarray:
        """The pairs whose parts lie in one file, or in two that are cut one after the other."""
        pairs = self.numbers.reshape(-1, 2)
        pairs = pairs[pairs.min(axis=1) >= 0]
        pairs = np.unique(pairs[np.ptp(self._files[pairs], axis=1) <= 1], axis=0)
        return np.asarray(pairs[np.argsort(pairs.max(axis=1), kind="stable")])

    @property
    def sizes(self) -> np.ndarray:
        """How many spans each work has."""
        return np.diff(self._starts)

    def spans(self, numbers: Any) -> Iterator[Span]:
        return spans_in(self.columns, self._rows[numbers])

    def work(self, position: int) -> FileWork:
        """One of the works, without its pairs."""
        first, end = self._starts[position : position + 2].tolist()
        return FileWork(list(self.spans(slice(first, end))), first)

    def __iter__(self) -> Iterator[FileWork]:
        spans = spans_in(self.columns, self._rows)
        pairs = (
            (a, b) for start in range(0, len(self._pairs), 999) for a, b in self._pairs[start:][:999].tolist()
        )
        pair = next(pairs, None)
        for first, end in pairwise(map(int, self._starts)):
            ready = []
            while pair and max(pair) < end:
                ready.append(pair)
                pair = next(pairs, None)
            yield FileWork(list(islice(spans, end - first)), first, ready)
