"""The distinct spans of a listing: each is cut once, however many samples share it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.sources.parts import FileWork
from seamline.sources.specs import CHANNEL, END, GAIN, NAME, SHA256, START, spans_in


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
        self._files = files[self._rows]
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

    def __iter__(self) -> Iterator[FileWork]:
        spans = spans_in(self.columns, self._rows)
        pairs = (
            (a, b) for start in range(0, len(self._pairs), 999) for a, b in self._pairs[start:][:999].tolist()
        )
        first, pair = 0, next(pairs, None)
        for _, group in groupby(spans, key=lambda span: (span.file.name, span.channel)):
            own, ready = list(group), []
            while pair and max(pair) < first + len(own):
                ready.append(pair)
                pair = next(pairs, None)
            yield FileWork(own, first, ready)
            first += len(own)
