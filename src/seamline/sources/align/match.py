"""Match a text's letters to the heard letters, where either side may have passages that the other lacks.

This is an edit distance with a second state, the gap, in which text is passed over for free and speech is
left out at a low price. A gap is cheap to open and to close between sentences and in a pause, and dear
elsewhere. So a misheard word stays in its sentence, and an unread sentence or an aside drops out whole.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from seamline.sources.align.words import Boundary, Word, letters

_EDIT = 20
_LEFT_OUT = 8  # for each letter. So a passage is matched where under 40 % of its letters are wrong
_EDGE_IN_TEXT = {
    Boundary.PARAGRAPH: 3,
    Boundary.SENTENCE: 3,
    Boundary.CLAUSE: 20,
    Boundary.COMMA: 40,
    Boundary.WORD: 70,
}
_EDGE_WITHOUT_PAUSE, _EDGE_INSIDE_WORD = 30, 70
_NEVER = 10**8


@dataclass(frozen=True)
class Run:
    """Words `first` and on, read without a gap. Word `first + k` is the heard letters between two `edges`."""

    first: int
    edges: list[int]


def match(words: Sequence[Word], heard: str, pauses: np.ndarray) -> list[Run]:
    """`heard` has a space after each word. `pauses` is the length of the pause before each of its letters,
    and after the last: 0 between words with no pause, and -1 inside a word.
    """
    spelt = [f"{key} " if (key := letters(word.spoken)) else "" for word in words]
    text = np.frombuffer("".join(spelt).encode(), np.uint8)
    columns = np.cumsum([0, *map(len, spelt)])
    in_text = np.full(len(text) + 1, _NEVER, np.int32)
    np.minimum.at(in_text, columns[:-1], [_EDGE_IN_TEXT[word.before] for word in words])
    np.minimum.at(in_text, columns[1:], [_EDGE_IN_TEXT[word.after] for word in words])
    in_audio = np.select([pauses > 0, pauses == 0], [0, _EDGE_WITHOUT_PAUSE], _EDGE_INSIDE_WORD).tolist()
    paths = _paths(text, heard.encode(), in_text, in_audio)
    return [_run(path, columns, pauses) for path in paths]


# How a cell was reached. The first three are bits of the reading state, and the last two of the gap.
_INSERTED, _DELETED, _CLOSED, _OPENED, _PASSED = 1, 2, 4, 8, 16


def _paths(text: np.ndarray, heard: bytes, in_text: np.ndarray, in_audio: list[int]) -> list[np.ndarray]:
    """For each stretch of reading on the cheapest path, its cells as (heard letters, text letters)."""
    ramp = np.arange(len(text) + 1, dtype=np.int32) * _EDIT
    mismatches = {code: (text != code).astype(np.int32) * _EDIT for code in set(heard)}
    moves = np.zeros((len(heard) + 1, len(text) + 1), np.uint8)
    gap, reading = np.zeros_like(ramp), np.full_like(ramp, _NEVER)
    for row, move in enumerate(moves):
        edge = in_text + in_audio[row]
        if row:
            diagonal = reading[:-1] + mismatches[heard[row - 1]]
            reading, gap = reading + _EDIT, gap + _LEFT_OUT
            move[0], move[1:] = _INSERTED, reading[1:] < diagonal
            np.minimum(reading[1:], diagonal, out=reading[1:])
            opened = np.minimum(gap, reading + edge)
            move |= (opened < gap).view(np.uint8) * np.uint8(_OPENED)
            gap = np.minimum.accumulate(opened)
            move |= (gap < opened).view(np.uint8) * np.uint8(_PASSED)
        closed = np.minimum(reading, gap + edge)
        move |= (closed < reading).view(np.uint8) * np.uint8(_CLOSED)
        reading = np.minimum.accumulate(closed - ramp) + ramp
        move |= (reading < closed).view(np.uint8) * np.uint8(_DELETED)

    paths, row, column = [], len(heard), len(text)
    while row:
        if moves[row, column] & _PASSED:
            column -= 1
        elif not moves[row, column] & _OPENED:
            row -= 1
        else:
            cells, move = [(row, column)], moves[row, column] & _INSERTED
            while move & _DELETED or not move & _CLOSED:
                row -= not move & _DELETED
                column -= bool(move & _DELETED) or not move & _INSERTED
                cells.append((row, column))
                move = moves[row, column]
            paths.append(np.array(cells[::-1]))
    return paths[::-1]


def _run(path: np.ndarray, columns: np.ndarray, pauses: np.ndarray) -> Run:
    first, last = np.searchsorted(columns, path[0, 1]), np.searchsorted(columns, path[-1, 1], side="right")
    crossed = {
        column: [row for row, _ in cells] for column, cells in groupby(path.tolist(), lambda cell: cell[1])
    }
    edges = []
    for column in columns[first:last].tolist():
        # Letters that the text lacks go to the side from which no pause parts them.
        rows = crossed[column]
        near = range(max(0, rows[0] - 1), min(len(pauses), rows[-1] + 2))
        edges.append(max(near, key=lambda row: (pauses[row], row in rows)))
    edges[0], edges[-1] = int(path[0, 0]), int(path[-1, 0])
    return Run(int(first), np.maximum.accumulate(np.clip(edges, edges[0], edges[-1])).tolist())
