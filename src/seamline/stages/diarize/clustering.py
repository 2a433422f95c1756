"""Group clips by voice, in time close to linear in their number.

Groups merge, most alike first, by the cosine of their mean embeddings. One block is compared at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

BLOCK = 1000
_MOST_ROUNDS = 8
_STRAY_S = 20


@dataclass(frozen=True)
class Likeness:
    """How to read a speaker model's cosines."""

    threshold: float  # between the means of much speech: one voice lies above it, and two below
    noisy_s: float  # the length of speech whose embedding is half noise
    slack: float  # how far below the threshold a stray clip may lie, and still join a voice

    def sharpened(self, sums: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Vectors whose products estimate the cosine that unlimited speech would give."""
        norms = np.linalg.norm(sums, axis=-1) + 1e-12
        return np.asarray(sums * (np.sqrt(1 + self.noisy_s / seconds) / norms)[..., None])


def _merge(
    sums: np.ndarray, seconds: np.ndarray, likeness: Likeness, least: float, fewest: int
) -> np.ndarray:
    """For each row of a block, the row that it ends up merged into."""
    sums, seconds, rows = sums.copy(), seconds.copy(), np.arange(len(sums))
    vectors, owners, alive = likeness.sharpened(sums, seconds), rows.copy(), np.ones(len(sums), bool)
    alike = vectors @ vectors.T
    np.fill_diagonal(alike, -np.inf)
    nearest = alike.argmax(axis=1)
    for _ in range(len(sums) - fewest):
        keep = int(alike[rows, nearest].argmax())
        gone = int(nearest[keep])
        if alike[keep, gone] < least:
            break
        sums[keep] += sums[gone]
        seconds[keep] += seconds[gone]
        owners[owners == gone], alive[gone] = keep, False
        vectors[keep] = likeness.sharpened(sums[keep], seconds[keep])
        alike[keep] = alike[:, keep] = np.where(alive, vectors @ vectors[keep], -np.inf)
        alike[gone] = alike[:, gone] = alike[keep, keep] = -np.inf
        stale = alive & ((nearest == keep) | (nearest == gone) | (rows == keep))
        nearest[stale] = alike[stale].argmax(axis=1)
    return owners


def _blocks(vectors: np.ndarray, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Halve the rows along a direction in which they vary, until each part is a block of near neighbours."""
    pending = [np.arange(len(vectors))]
    while pending:
        rows = pending.pop()
        if len(rows) <= BLOCK:
            yield rows
        else:
            first, second = vectors[rng.choice(rows, (2, 4), replace=False)].mean(axis=1)
            pending += np.array_split(rows[np.argsort(vectors[rows] @ (first - second), kind="stable")], 2)


def _totals(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    totals = np.zeros((groups.max() + 1, *values.shape[1:]), values.dtype)
    np.add.at(totals, groups, values)
    return totals


def _adopt(sums: np.ndarray, seconds: np.ndarray, likeness: Likeness, rng: np.random.Generator) -> np.ndarray:
    """A shout or a whisper lies apart from its speaker. Such small groups join the nearest large one."""
    vectors, owners = likeness.sharpened(sums, seconds), np.arange(len(sums))
    for rows in _blocks(vectors, rng):
        strays, voices = rows[seconds[rows] < _STRAY_S], rows[seconds[rows] >= _STRAY_S]
        if len(voices):
            alike = vectors[strays] @ vectors[voices].T
            near = alike.max(axis=1) >= likeness.threshold - likeness.slack
            owners[strays[near]] = voices[alike.argmax(axis=1)[near]]
    return np.unique(owners, return_inverse=True)[1]


def cluster(
    vectors: np.ndarray, seconds: np.ndarray, likeness: Likeness, count: int | None = None
) -> np.ndarray:
    """A group's number for each unit vector. `count`, where it is known, takes the threshold's place."""
    rng, groups = np.random.default_rng(0), np.arange(len(vectors))
    seconds = seconds.astype(np.float32)
    if count:  # so that stray clips, which are like nothing, are not left to the last as voices of their own
        likeness = replace(likeness, noisy_s=3 * likeness.noisy_s)
    sums, idle = vectors.astype(np.float32) * seconds[:, None], 0
    while True:
        owners, whole = np.arange(len(sums)), len(sums) <= BLOCK
        for rows in _blocks(likeness.sharpened(sums, seconds), rng):
            least, fewest = likeness.threshold, 1
            if count:
                least, fewest = (
                    -np.inf,
                    max(-(-count * len(rows) // len(sums)), 1 if whole else len(rows) // 2),
                )
            owners[rows] = rows[_merge(sums[rows], seconds[rows], likeness, least, fewest)]
        merged = np.unique(owners, return_inverse=True)[1]
        idle += merged.max() + 1 > 0.9 * len(sums)
        groups, sums, seconds = merged[groups], _totals(sums, merged), _totals(seconds, merged)
        if whole or (idle >= _MOST_ROUNDS and not count) or len(sums) == count:
            return groups if count else _adopt(sums, seconds, likeness, rng)[groups]
