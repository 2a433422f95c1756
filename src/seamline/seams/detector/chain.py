"""Choose one take of each part, so that the takes and the seams between them cost the least in all."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from seamline.seams.detector.model import SHIPPED, shipped
from seamline.seams.detector.parts import TRIM_DB, Part, Side, compare, side


class Reading(NamedTuple):
    """A shipped detector, how far down the takes are trimmed for it, and its share in a seam's cost."""

    model: Path
    trim_db: float
    share: float


# Of the speech alone, as `score` reads it, and with the room tone at the takes' ends, which is heard in the
# join. Padding is left out of both.
READINGS = (Reading(SHIPPED, TRIM_DB, 1 / 3), Reading(SHIPPED.with_name("untrimmed.json"), 70, 2 / 3))


def seam_odds(before: Sequence[Part], after: Sequence[Part], reading: Reading = READINGS[0]) -> np.ndarray:
    """The log-odds of an edit, for each take `before` (rows) with each take `after`."""
    detector, trim_db = shipped(reading.model), reading.trim_db
    narrowest = min(rate for _, rate in (*before, *after))
    tails = Side.together([side(*part, narrowest, trim_db) for part in after])
    again = np.zeros(len(after), int)
    heads = (side(samples[::-1], rate, narrowest, trim_db)[again] for samples, rate in before)
    return np.array([detector.log_odds(compare(head, tails)) for head in heads])


class Choice:
    """The cheapest chain, by dynamic programming in both directions, and the best through any take.

    `takes` has a cost for each take of each part, and `seams` a table of costs for each two parts in a row.
    Of chains that cost the same, the one with the earlier takes wins.
    """

    def __init__(self, takes: Sequence[np.ndarray], seams: Sequence[np.ndarray]) -> None:
        self._seams = seams
        # The least cost of reaching a take from the start, and of going on to the end. Both include its own.
        self._reach, self._onward = [takes[0]], [takes[-1]]
        for costs, seam in zip(takes[1:], seams, strict=True):
            self._reach.append((self._reach[-1][:, None] + seam).min(axis=0) + costs)
        for costs, seam in zip(takes[-2::-1], seams[::-1], strict=True):
            self._onward.insert(0, (seam + self._onward[0]).min(axis=1) + costs)
        self.best = self.through(0, int(self._onward[0].argmin()))

    def through(self, part: int, take: int) -> list[int]:
        """The cheapest chain that uses this take."""
        chain = [take]
        for index in reversed(range(part)):
            chain.insert(0, int((self._reach[index] + self._seams[index][:, chain[0]]).argmin()))
        for index in range(part, len(self._seams)):
            chain.append(int((self._seams[index][chain[-1]] + self._onward[index + 1]).argmin()))
        return chain
