"""Group clips by voice with average linkage, in time close to linear in their number.

The similarity of two groups is the mean cosine between their clips, weighted by length, which is the product
of their mean embeddings. Groups merge, most similar first. One block of them is compared at a time.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

BLOCK = 1000
_MOST_ROUNDS = 8
_STRAY_S = (3, 5, 7, 10)  # the smallest groups join first, so that they can add up to a voice
_SHORT_S, _USUAL_S = 2, 3
CERTAIN = 0.8  # the least confidence of a clip in a held-out split
_KNOWN_S = 10  # a voice with less speech may be anyone's, however unlike them it sounds


@dataclass(frozen=True)
class Likeness:
    """How to read a speaker model's cosines."""

    threshold: float  # groups above it are one voice
    spread: float  # about the standard deviation of the cosines between one person's clips
    related: float  # voices above it may be one person, such as on two telephone lines
    noisy_s: float = 0  # the length of speech whose embedding is half noise
    emotions: np.ndarray | None = None  # orthonormal rows, along which one person's vectors move with emotion

    def evened(self, vectors: np.ndarray, seconds: np.ndarray) -> np.ndarray:
        """Without emotion, and with the cosines of 3 s clips: longer ones are more alike, whoever speaks."""
        if self.emotions is not None:
            vectors = vectors - vectors @ self.emotions.T @ self.emotions
            vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        noise = self.noisy_s / np.maximum(seconds, _USUAL_S)
        return np.asarray(vectors * np.sqrt((1 + noise) / (1 + self.noisy_s / _USUAL_S))[:, None])


def _merge(sums: np.ndarray, seconds: np.ndarray, least: float, fewest: int) -> np.ndarray:
    """For each row of a block, the row that it ends up merged into."""
    sums, seconds, rows = sums.copy(), seconds.copy(), np.arange(len(sums))
    means, owners, alive = sums / seconds[:, None], rows.copy(), np.ones(len(sums), bool)
    alike = means @ means.T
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
        means[keep] = sums[keep] / seconds[keep]
        alike[keep] = alike[:, keep] = np.where(alive, means @ means[keep], -np.inf)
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


def _means(vectors: np.ndarray, seconds: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each group's mean vector, and its seconds."""
    total = _totals(seconds, groups)
    return _totals(vectors * seconds[:, None], groups) / total[:, None], total


def _numbered(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels, return_inverse=True)[1]


def _linked(means: np.ndarray, seconds: np.ndarray, least: float, count: int | None = None) -> np.ndarray:
    """Merge until no two groups are more similar than `least`, or `count` are left."""
    rng, groups, idle = np.random.default_rng(0), np.arange(len(means)), 0
    while True:
        owners, whole = np.arange(len(means)), len(means) <= BLOCK
        for rows in _blocks(means, rng):
            fewest = max(-(-count * len(rows) // len(means)), 1 if whole else len(rows) // 2) if count else 1
            owners[rows] = rows[_merge(means[rows] * seconds[rows, None], seconds[rows], least, fewest)]
        merged = _numbered(owners)
        idle += merged.max() + 1 > 0.9 * len(means)
        groups, (means, seconds) = merged[groups], _means(means, seconds, merged)
        if whole or (idle >= _MOST_ROUNDS and not count) or len(means) == count:
            return groups


def _nearest(
    queries: np.ndarray, means: np.ndarray, own: np.ndarray, labels: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each query, the most similar of the means whose label is not its `own`, and that similarity."""
    found = []
    for start in range(0, len(queries), BLOCK):
        rows = slice(start, start + BLOCK)
        alike = np.where(own[rows, None] == labels, -np.inf, queries[rows] @ means.T)
        found.append((alike.argmax(axis=1), alike.max(axis=1)))
    indices, similarities = map(np.concatenate, zip(*found, strict=True))
    return indices, similarities


def _adopted(means: np.ndarray, strays: np.ndarray, least: float) -> np.ndarray:
    """A shout or a few short words lie apart from their speaker. Each stray joins the nearest other group."""
    owners = np.arange(len(means))
    if strays.any() and not strays.all():
        nearest, similarity = _nearest(means[strays], means, strays[strays], strays)
        owners[strays] = np.where(similarity >= least, nearest, owners[strays])
    return _numbered(owners)


def cluster(
    vectors: np.ndarray, seconds: np.ndarray, likeness: Likeness, count: int | None = None
) -> np.ndarray:
    """A voice's number for each unit vector. `count`, where it is known, takes the threshold's place."""
    vectors, seconds = likeness.evened(vectors, seconds).astype(np.float32), seconds.astype(np.float32)
    groups = _linked(vectors, seconds, likeness.threshold)
    if count and groups.max() < count:
        return _linked(vectors, seconds, -np.inf, count)
    for stray_s in _STRAY_S:
        means, totals = _means(vectors, seconds, groups)
        # Strays are like nothing, so with a count they would be left to the last as voices of their own.
        strays = totals < (min(stray_s, np.sort(totals)[-count]) if count else stray_s)
        least = -np.inf if count and stray_s == _STRAY_S[-1] else likeness.threshold - 0.8 * likeness.spread
        groups = _adopted(means, strays, least)[groups]
    return _linked(*_means(vectors, seconds, groups), -np.inf, count)[groups] if count else groups


@dataclass(frozen=True)
class Assessment:
    """A value for each clip."""

    confidence: np.ndarray  # from 0 to 1, that it belongs to its voice
    certain: np.ndarray  # whether it is confident, and its voice has enough speech to be known by
    kin: np.ndarray  # of voices, each linked to its nearest
    group: np.ndarray  # of kin so alike that they may be one person
    isolation: np.ndarray  # 1 minus the greatest similarity of a voice in its group to one outside


def _grouped(means: np.ndarray, seconds: np.ndarray, least: float) -> tuple[np.ndarray, ...]:
    """Each voice's kin, group and isolation.

    A person's second voice is usually nearest to their first. Average linkage alone can part the two, by
    merging one of them with strangers first.
    """
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    voices = np.arange(len(means))
    nearest, similarity = _nearest(means, means, voices, voices)
    linked = np.where((similarity >= least) | (seconds < _KNOWN_S), nearest, voices)
    kin = connected_components(coo_array((np.ones(len(means)), (voices, linked)), (len(means),) * 2))[1]
    groups = _linked(*_means(means, seconds, kin), least)[kin]
    outsider = np.zeros(len(means))
    np.maximum.at(outsider, groups, _nearest(means, means, groups, groups)[1])
    return kin, groups, np.maximum(0, 1 - outsider[groups])


def assess(vectors: np.ndarray, seconds: np.ndarray, voices: np.ndarray, likeness: Likeness) -> Assessment:
    """The confidence is a softmax over the clip's voice, the nearest other voice, and someone unknown."""
    from scipy.special import softmax

    vectors, voices = likeness.evened(vectors, seconds).astype(np.float64), _numbered(voices)
    means, totals = _means(vectors, seconds, voices)
    others_s = totals[voices] - seconds
    rest = means[voices] * totals[voices, None] - vectors * seconds[:, None]
    with_others = np.einsum("ij,ij->i", vectors, rest)
    # The only clip of a voice is right if it is no one else's, and a short one may be however unlike them.
    alone = others_s < 1e-6
    apart = likeness.threshold - 2 * likeness.spread * np.minimum(1, _SHORT_S / seconds)
    own = np.divide(with_others, others_s, out=apart, where=~alone)
    stranger = np.where(alone, -1, likeness.threshold - 2 * likeness.spread)
    rival = _nearest(vectors, means, voices, np.arange(len(means)))[1]
    confidence = softmax(np.stack([own, rival, stranger]) * 3 / likeness.spread, axis=0)[0]
    certain = (confidence >= CERTAIN) & (totals[voices] >= _KNOWN_S)
    grouped = _grouped(means, totals, likeness.related)
    return Assessment(confidence, certain, *(values[voices] for values in grouped))
