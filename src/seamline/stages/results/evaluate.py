"""Every figure for one target: each feature alone, the models, the hypothesis and the shortcut check."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.stages.results import metrics, ridge
from seamline.stages.results.metrics import Figure, Labels

MAX_FOLDS = 5
HYPOTHESIS = "step_concentration"
# The families whose inputs each model gets. `all` takes what the release has.
MODELS = {
    "sensors": ["sensors"],
    "derived": ["derived"],
    "embeddings": ["embeddings"],
    "all": ["sensors", "derived", "embeddings"],
    "shortcuts": ["shortcuts"],
}


@dataclass(frozen=True)
class Column:
    name: str
    family: str
    values: np.ndarray


def _models(
    columns: Sequence[Column], embedded: ridge.Read | None, labels: Labels, folds: np.ndarray, seed: int
) -> dict[str, ridge.Fitted]:
    inputs = [ridge.filled(column.values, labels.tasks) for column in columns]

    def read(rows: np.ndarray) -> np.ndarray:
        return np.column_stack([matrix[rows] for matrix in inputs] + ([embedded(rows)] if embedded else []))

    families = [column.family for column in columns]
    families += ["embeddings"] * (read(np.arange(1)).shape[1] - len(columns))
    models = {name: wanted for name, wanted in MODELS.items() if set(wanted) & set(families)}
    if len(set(MODELS["all"]) & set(families)) < 2:
        models.pop("all", None)
    return ridge.out_of_fold(read, np.array(families), models, labels, folds, seed)


def _singles(
    columns: Sequence[Column], shares: np.ndarray, figure: Callable[[np.ndarray], Figure]
) -> tuple[list[dict[str, Any]], dict[str, Any], np.ndarray]:
    """Each column alone, strongest first; the best of them as each fold chose it; and the draws of that."""
    held_out, signs = metrics.directed(shares).sum(axis=1), np.sign(metrics.training_effects(shares)[0])
    alone: list[dict[str, Any]] = [
        {
            "name": column.name,
            "family": column.family,
            "direction": {1: "higher", -1: "lower"}.get(int(signs[:, index].mean()), "mixed"),
            "missing": int(np.isnan(column.values).sum()),
            "figure": figure(held_out[:, index]),
        }
        for index, column in enumerate(columns)
    ]
    draws, picks = metrics.best_single(shares)
    best = {"chosen": dict(Counter(columns[pick].name for pick in picks)), "figure": figure(draws)}
    return sorted(alone, key=lambda entry: (-entry["figure"]["value"], entry["name"])), best, draws


def evaluate(
    labels: Labels, columns: Sequence[Column], embedded: ridge.Read | None, folds: np.ndarray, seed: int
) -> dict[str, Any]:
    """`embedded` reads the embedding inputs of the samples that it is asked for."""
    weights = labels.weights
    fitted = _models(columns, embedded, labels, folds, seed)
    predictors = [column.values for column in columns] + [fit.predictions for fit in fitted.values()]
    # One set of draws for everything, so that a gain compares like with like.
    shares = metrics.resampled(labels.effects(predictors), weights, folds, seed)
    draws = dict(zip(fitted, metrics.fitted(shares[:, :, len(columns) :]).T, strict=True))
    lowest = 0.0 if labels.binary else -1.0

    def figure(effect: np.ndarray) -> Figure:
        return metrics.figure(effect + labels.chance, weights, (lowest, 1))

    def singles(*, shortcuts: bool) -> tuple[list[dict[str, Any]], dict[str, Any], np.ndarray]:
        kept = [at for at, column in enumerate(columns) if (column.family == "shortcuts") == shortcuts]
        return _singles([columns[at] for at in kept], shares[:, :, kept], figure)

    features, best, best_draws = singles(shortcuts=False)
    cues, best_cue, _ = singles(shortcuts=True)
    names = [column.name for column in columns]
    return {
        "features": features,
        "best_feature": best,
        "models": [
            {
                "name": name,
                "penalties": model.penalties,
                "figure": figure(draws[name]),
                "gain": metrics.figure(draws[name] - best_draws, weights, (lowest - 1, 1 - lowest)),
            }
            for name, model in fitted.items()
            if name != "shortcuts"
        ],
        "shortcuts": {"features": cues, "best_feature": best_cue, "figure": figure(draws["shortcuts"])},
        # The hypothesis fixes its own direction, so nothing is fitted: less concentration, a better join.
        "hypothesis": {
            "figure": figure(-shares[:, :, names.index(HYPOTHESIS)].sum(axis=1))
            if HYPOTHESIS in names
            else None
        },
    }
