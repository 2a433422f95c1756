"""Agreement between raters (None where undefined), and folds and intervals for grouped examples."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

CONFIDENCE = 0.95


def spearman(first: Sequence[float], second: Sequence[float]) -> float | None:
    from scipy.stats import spearmanr

    defined = len(first) > 2 and len(set(first)) > 1 and len(set(second)) > 1
    return round(float(spearmanr(first, second).statistic), 9) if defined else None


def kappa(first: Sequence[str], second: Sequence[str]) -> float | None:
    from sklearn.metrics import cohen_kappa_score

    return (
        round(float(cohen_kappa_score(list(first), list(second))), 9) if len({*first, *second}) > 1 else None
    )


def alpha(units: Iterable[Sequence[Any]], *, numeric: bool) -> float | None:
    """Krippendorff's alpha, interval or nominal. A unit is the answers that one sample got, however many."""

    def disagreement(values: Sequence[Any]) -> float:
        """Summed over all pairs of the values, and divided by one less than their number."""
        count = len(values)
        if numeric:
            return 2 * count**2 * float(np.var(values)) / (count - 1)
        return (count**2 - sum(count**2 for count in Counter(values).values())) / (count - 1)

    paired = [unit for unit in units if len(unit) > 1]
    pooled = [value for unit in paired for value in unit]
    if len(set(pooled)) < 2:
        return None
    return round(1 - sum(map(disagreement, paired)) / disagreement(pooled), 9)


def group_folds(groups: np.ndarray, most: int, seed: int) -> np.ndarray:
    """Each example's fold, as scikit-learn's shuffled GroupKFold deals them, without its slow import."""
    distinct, members = np.unique(groups, return_inverse=True)
    shuffled = np.random.RandomState(seed % 2**32).permutation(len(distinct))
    sizes = [len(fold) for fold in np.array_split(shuffled, min(most, len(distinct)))]
    return np.asarray(np.repeat(range(len(sizes)), sizes)[np.argsort(shuffled)][members])


def margin(error: float, weights: np.ndarray) -> float:
    """Half an interval: Student's t times a standard error. Percentiles are too narrow with few groups."""
    from scipy.special import stdtrit

    return float(stdtrit(effective_count(weights) - 1, (1 + CONFIDENCE) / 2) * error)


def effective_count(weights: np.ndarray) -> float:
    """Kish's: a few large groups among many small ones count as few."""
    return max(2.0, float(weights.sum() ** 2 / (weights**2).sum()))


def mean_margin(values: np.ndarray, groups: np.ndarray, *, shares: bool) -> float:
    """A mean's margin, by jackknife over groups. `shares` says that the values span a range of 1."""
    _, members, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    without = (values.sum() - np.bincount(members, values)) / (len(values) - sizes)
    found = margin(without.std() * np.sqrt(len(sizes) - 1), sizes)
    # With next to no spread, t would claim certainty. This share of examples could differ, and go unseen.
    return max(found, 1 - (1 - CONFIDENCE) ** (1 / len(values))) if shares else found
