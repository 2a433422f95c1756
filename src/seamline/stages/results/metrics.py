"""Figures measured within each held-out task and averaged, and their bootstrap over tasks.

Pooling the tasks would reward a feature that merely tells them apart. It would also push a useless
model below chance, because a fold with high labels is predicted from folds with low ones.
"""

from dataclasses import dataclass

import numpy as np

from seamline.stats import effective_count, margin

RESAMPLES = 1000
PLACES = 3

Figure = dict[str, float]  # value, low, high


def centred_ranks(values: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """Each value's rank in its task, less the middle rank. Ties share theirs, and NaN takes the middle."""
    present = ~np.isnan(values)
    order, own = np.unique(values[present], return_inverse=True)[1], tasks[present]
    _, tie, tied = np.unique(own * len(values) + order, return_inverse=True, return_counts=True)
    sizes = np.bincount(own)
    ranks = np.zeros(len(values))
    ranks[present] = (np.cumsum(tied) - tied / 2)[tie] - (np.cumsum(sizes) - sizes / 2)[own]
    return ranks


@dataclass(frozen=True)
class Labels:
    """`tasks` numbers each sample's task from 0, and the values vary within every task."""

    values: np.ndarray
    tasks: np.ndarray
    binary: bool

    @property
    def chance(self) -> float:
        return 0.5 if self.binary else 0.0

    @property
    def weights(self) -> np.ndarray:
        """How much each task counts: the inverse of its figure's variance under chance, near enough."""
        sizes = np.bincount(self.tasks)
        if not self.binary:
            return sizes - 1.0
        yes = np.bincount(self.tasks, self.values)
        return np.asarray(yes * (sizes - yes) / sizes)

    def effects(self, predictors: list[np.ndarray]) -> np.ndarray:
        """For each task and predictor, the AUC or Spearman's correlation, less its value at chance."""
        truth = centred_ranks(self.values, self.tasks)
        spread = np.bincount(self.tasks, truth**2)
        effects = np.zeros((len(spread), len(predictors)))
        for index, predictor in enumerate(predictors):
            ranks = centred_ranks(predictor, self.tasks)
            if self.binary:  # Mann-Whitney's U, less half of the pairs, over the pairs
                above, scale = (
                    np.bincount(self.tasks, ranks * self.values),
                    self.weights * np.bincount(self.tasks),
                )
            else:
                above = np.bincount(self.tasks, ranks * truth)
                scale = np.sqrt(spread * np.bincount(self.tasks, ranks**2))
            np.divide(above, scale, out=effects[:, index], where=scale > 0)
        return effects


def resampled(effects: np.ndarray, weights: np.ndarray, folds: np.ndarray, seed: int) -> np.ndarray:
    """Each fold's share of the weighted mean effect: (1 + RESAMPLES, folds, predictors).

    The first draw is the data as they are.
    A task keeps its fold when it is drawn, so that no copy of a held-out task is ever trained on.
    """
    random, count = np.random.default_rng(seed), len(weights)
    members = [np.flatnonzero(folds == fold) for fold in range(folds.max() + 1)]
    grouped = [(tasks, effects[tasks]) for tasks in members]
    shares = np.empty((1 + RESAMPLES, len(members), effects.shape[1]))
    for draw in range(len(shares)):
        drawn = weights * (np.bincount(random.integers(count, size=count), minlength=count) if draw else 1)
        drawn /= drawn.sum()
        shares[draw] = [drawn[tasks] @ own for tasks, own in grouped]
    return shares


def training_effects(shares: np.ndarray) -> np.ndarray:
    """What each fold may learn from: the effect in the other folds."""
    others = np.round(shares.sum(axis=1, keepdims=True) - shares, 9)
    # A draw can leave the other folds empty; the data's own then decide.
    return np.asarray(others + 1e-12 * others[0])


def directed(shares: np.ndarray) -> np.ndarray:
    """Held-out shares, with each predictor turned the way that the other folds found."""
    return np.asarray(shares * np.sign(training_effects(shares)))


def best_single(shares: np.ndarray) -> tuple[np.ndarray, list[int]]:
    """The held-out effect, in each draw, of the predictor that the other folds found best; and the picks."""
    picks = np.abs(training_effects(shares)).argmax(axis=2)
    held_out = np.take_along_axis(directed(shares), picks[..., None], axis=2)
    return held_out.sum(axis=(1, 2)), picks[0].tolist()


def fitted(shares: np.ndarray) -> np.ndarray:
    """The held-out effect, in each draw, of models that were not fitted again for it.

    Fixed fits hide that the folds share their training data, and a 95 % interval then misses one time in
    six. Nadeau and Bengio's factor for the variance, 1 + folds * test / train, makes up for that.
    """
    draws, folds = shares.sum(axis=1), shares.shape[1]
    return np.asarray(draws[0] + (draws - draws[0]) * np.sqrt(1 + folds / (folds - 1)))


def figure(draws: np.ndarray, weights: np.ndarray, limits: tuple[float, float]) -> Figure:
    """The first draw, with an interval from the spread of the others."""
    tasks = effective_count(weights)
    half = margin(draws[1:].std() * np.sqrt(tasks / (tasks - 1)), weights)
    values = np.clip(draws[0] + half * np.array([0, -1, 1]), *limits)
    # Adding 0.0 turns -0.0 into 0.0.
    return {
        key: round(float(value), PLACES) + 0.0
        for key, value in zip(("value", "low", "high"), values, strict=True)
    }
