"""Ridge regression under nested cross-validation, from one matrix of sums of squares per fold.

Scaling, tuning and fitting all need those sums alone. So the samples are read twice, a block at a time,
and hundreds of fits cost less than one would with the embeddings in memory.
"""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from seamline.stages.results.metrics import Labels

PENALTIES = (10.0, 1.0, 0.1, 0.01, 0.001, 0.0001)  # strongest first, so that it wins a tie
BLOCK = 256

Read = Callable[[np.ndarray], np.ndarray]  # sample numbers -> their inputs, one row each


@dataclass(frozen=True)
class Fitted:
    predictions: np.ndarray  # each from the fit that never saw the sample's fold
    penalties: list[float]  # by fold


def within_tasks(values: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """Less each task's mean, for rows sorted by task. What is constant in a task becomes exactly 0."""
    _, starts, sizes = np.unique(tasks, return_index=True, return_counts=True)
    shifted = values - np.repeat(values[starts], sizes, axis=0)
    return np.asarray(shifted - np.repeat(np.add.reduceat(shifted, starts) / sizes[:, None], sizes, axis=0))


def filled(values: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """A null takes the mean of its own task, so nothing crosses from one fold to another."""
    missing = np.isnan(values)
    present = np.bincount(tasks, ~missing)
    means = np.bincount(tasks, np.where(missing, 0, values)) / np.maximum(present, 1)
    return np.where(missing, means[tasks], values)


def _solve(sums: np.ndarray, family_sizes: np.ndarray) -> np.ndarray:
    """Coefficients for each penalty, in the inputs' own units. The target is the last column of `sums`."""
    squares = np.diag(sums)[:-1]
    # Every family gets the same total variance, or hundreds of embedding dimensions would drown the sensors.
    scale = np.divide(1, np.sqrt(squares * family_sizes), out=np.zeros_like(squares), where=squares > 1e-24)
    variances, axes = np.linalg.eigh(sums[:-1, :-1] * np.outer(scale, scale))
    along = axes.T @ (sums[:-1, -1] * scale)
    return np.asarray(scale[:, None] * (axes @ (along[:, None] / np.add.outer(variances, PENALTIES))))


def _error(coefficients: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """The squared error of each penalty's fit on the samples behind `sums`, less a constant."""
    return np.asarray(((sums[:-1, :-1] @ coefficients - 2 * sums[:-1, -1:]) * coefficients).sum(axis=0))


def _tuned(sums: list[np.ndarray], family_sizes: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """For each fold, a fit to the others, with the penalty that did best as each of them was left out."""

    def without(*left_out: int) -> np.ndarray:
        return _solve(
            np.sum([total for fold, total in enumerate(sums) if fold not in left_out], 0), family_sizes
        )

    errors = np.zeros((len(sums), len(PENALTIES)))
    for one, other in combinations(range(len(sums)), 2):
        coefficients = without(one, other)
        errors[one] += _error(coefficients, sums[other])
        errors[other] += _error(coefficients, sums[one])
    picks = np.round(errors, 9).argmin(axis=1)
    return np.array([without(fold)[:, pick] for fold, pick in enumerate(picks)]), [
        PENALTIES[at] for at in picks
    ]


def out_of_fold(
    read: Read,
    families: np.ndarray,
    models: dict[str, list[str]],
    labels: Labels,
    folds: np.ndarray,
    seed: int,
) -> dict[str, Fitted]:
    """`families` names the family of each input, `models` the families of each model, `folds` each task's."""
    # Shuffled, because a task that spans blocks is centred in pieces, and uids may be ordered by label.
    order = np.lexsort((np.random.default_rng(seed).permutation(len(labels.tasks)), labels.tasks))
    blocks = [
        (fold, rows[start : start + BLOCK])
        for fold in range(folds.max() + 1)
        for rows in [order[folds[labels.tasks[order]] == fold]]
        for start in range(0, len(rows), BLOCK)
    ]
    sums = np.zeros((folds.max() + 1, len(families) + 1, len(families) + 1))
    for fold, rows in blocks:
        centred = within_tasks(np.column_stack([read(rows), labels.values[rows]]), labels.tasks[rows])
        sums[fold] += centred.T @ centred

    _, family, sizes = np.unique(families, return_inverse=True, return_counts=True)
    coefficients = np.zeros((len(sums), len(families), len(models)))
    penalties = []
    for index, wanted in enumerate(models.values()):
        used = np.flatnonzero(np.isin(families, wanted))
        own = np.ix_([*used, -1], [*used, -1])
        coefficients[:, used, index], chosen = _tuned([total[own] for total in sums], sizes[family[used]])
        penalties.append(chosen)

    predictions = np.zeros((len(order), len(models)))
    for fold, rows in blocks:
        # Rounded, so that equal inputs tie wherever they lie in a block.
        predictions[rows] = np.round(read(rows) @ coefficients[fold], 9)
    return {name: Fitted(predictions[:, index], penalties[index]) for index, name in enumerate(models)}
