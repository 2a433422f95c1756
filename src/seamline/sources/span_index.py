"""The spans that a source's samples want, as columns: each is cut once, however many samples share it."""

from collections.abc import Iterator
from itertools import groupby
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.fields import Row
from seamline.pipeline.samples import Working, rows_in
from seamline.sources.parts import FileWork
from seamline.sources.proposal import SourceFile, Span

NAME, PATH, SHA256, TITLE = (Working(each, "string") for each in ("name", "path", "sha256", "title"))
STAMP, START, END = (Working(each, "integer") for each in ("stamp", "start", "end"))
GAIN = Working("gain", "number")
COLUMNS = (NAME, PATH, SHA256, STAMP, START, END, GAIN, TITLE)
_NAMES = [each.name for each in COLUMNS]


def row_of(span: Span) -> Row:
    file = span.file
    values = (
        file.name,
        file.path,
        file.sha256 or None,
        file.stamp,
        span.start,
        span.end,
        span.gain,
        span.title,
    )
    return dict(zip(_NAMES, values, strict=True))


class SpanIndex:
    """`columns` has a row for each side of each sample, in turn. Going through this gives a file at a time.

    Files come in the order of their first use, so that the two parts of a pair are mostly cut together.
    """

    def __init__(self, columns: dict[Any, Any], sides: int, bad: list[str]) -> None:
        self.columns = columns
        names = columns[NAME].combine_chunks()
        files = np.asarray(names.dictionary_encode().indices)
        keys = [np.asarray(each) for each in (columns[GAIN], columns[END].fill_null(-1), columns[START])]
        order = np.lexsort((*keys, files))
        order = order[~np.asarray(pc.is_in(names, pa.array(bad, pa.string())))[order]]
        new = np.zeros(len(order), bool)
        new[:1] = True
        for key in (*keys, files):
            new[1:] |= np.diff(key[order]) != 0
        self._rows = order[new]
        self._files = files[self._rows]
        self.numbers = np.full(
            len(files), -1
        )  # of each row's span, in the order of cutting; -1 in a bad file
        self.numbers[order] = np.cumsum(new) - 1
        self._pairs = self._near_pairs() if sides == 2 else np.empty((0, 2), int)

    def _near_pairs(self) -> np.ndarray:
        """Those whose parts lie in one file, or in two that are cut one after the other."""
        pairs = self.numbers.reshape(-1, 2)
        pairs = pairs[pairs.min(axis=1) >= 0]
        pairs = np.unique(pairs[np.ptp(self._files[pairs], axis=1) <= 1], axis=0)
        return np.asarray(pairs[np.argsort(pairs.max(axis=1), kind="stable")])

    def count_files(self) -> int:
        return len(np.unique(self._files))

    def __iter__(self) -> Iterator[FileWork]:
        rows = rows_in(*(self.columns[each] for each in COLUMNS), at=self._rows)
        pairs = (
            (a, b) for start in range(0, len(self._pairs), 999) for a, b in self._pairs[start:][:999].tolist()
        )
        first, pair = 0, next(pairs, None)
        for _, group in groupby(rows, key=lambda row: row[0]):
            own = list(group)
            file, ready = SourceFile(*own[0][:4]), []
            while pair and max(pair) < first + len(own):
                ready.append(pair)
                pair = next(pairs, None)
            yield FileWork([Span(file, *row[4:]) for row in own], first, ready)
            first += len(own)
