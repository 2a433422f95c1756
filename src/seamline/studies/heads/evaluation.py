"""Out-of-fold figures by group, for a head and for the baselines that it has to beat."""

from typing import Any

import numpy as np

from seamline.io import progress
from seamline.models.heads.small import SmallHead
from seamline.stats import group_folds, mean_margin
from seamline.studies.heads.examples import Examples

_MOST_FOLDS, _MOST_VALIDATION_FOLDS = 8, 5


def fit_head(examples: Examples, rows: np.ndarray, seed: int) -> SmallHead:
    from seamline.models.heads.training import fit

    folds = group_folds(examples.groups[rows], _MOST_VALIDATION_FOLDS, seed)
    classes = len(examples.classes) if examples.classes else None
    return fit(examples.vectors[rows], examples.targets[rows], folds, classes, seed)


def _head(examples: Examples, train: np.ndarray, seed: int) -> np.ndarray:
    raw = fit_head(examples, train, seed)(examples.vectors[~train])
    return np.asarray(raw.argmax(axis=1) if examples.classes else _in_range(examples, raw[:, 0]))


def _in_range(examples: Examples, values: np.ndarray) -> np.ndarray:
    return np.asarray(np.clip(values, examples.field.minimum, examples.field.maximum))


def _constant(examples: Examples, train: np.ndarray) -> Any:
    known = examples.targets[train]
    return np.bincount(known).argmax() if examples.classes else np.median(known)


def _linear(examples: Examples, train: np.ndarray, seed: int) -> Any:
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.model_selection import GridSearchCV, PredefinedSplit
    from sklearn.preprocessing import StandardScaler

    vectors, known = examples.vectors.astype(np.float64), examples.targets[train]
    if np.ptp(known) == 0:
        return known[0]
    vectors = StandardScaler().fit(vectors[train]).transform(vectors)
    if examples.classes:
        return LogisticRegression(max_iter=5000).fit(vectors[train], known).predict(vectors[~train])
    folds = PredefinedSplit(group_folds(examples.groups[train], _MOST_VALIDATION_FOLDS, seed))
    ridge = GridSearchCV(
        Ridge(), {"alpha": np.logspace(0, 5, 6)}, scoring="neg_mean_absolute_error", cv=folds
    )
    return _in_range(examples, ridge.fit(vectors[train], known).predict(vectors[~train]))


def figures(examples: Examples, predicted: np.ndarray) -> dict[str, float | None]:
    errors = np.abs(predicted - examples.targets)
    if not examples.classes:
        pearson = float(np.corrcoef(predicted, examples.targets)[0, 1]) if np.ptp(predicted) else None
        return {"mae": float(errors.mean()), "pearson": pearson}
    near = {"within_1": float((errors <= 1).mean())} if examples.ordered else {}
    return {"accuracy": float((errors == 0).mean()), **near}


def interval(examples: Examples, predicted: np.ndarray) -> list[float]:
    """The confidence interval of `accuracy` or `mae`."""
    values = (
        1.0 * (predicted == examples.targets) if examples.classes else np.abs(predicted - examples.targets)
    )
    half = mean_margin(values, examples.groups, shares=bool(examples.classes))
    return list(np.clip(values.mean() + np.array([-half, half]), 0, 1 if examples.classes else None).tolist())


def evaluate(examples: Examples, seed: int) -> dict[str, Any]:
    folds = group_folds(examples.groups, _MOST_FOLDS, seed)
    count = int(folds.max()) + 1
    head, constant, linear = np.zeros((3, len(folds)))
    with progress.bar("Training out of fold", count) as advance:
        for fold in range(count):
            train = folds != fold
            head[~train] = _head(examples, train, seed)
            constant[~train] = _constant(examples, train)
            linear[~train] = _linear(examples, train, seed)
            advance(1)
    baselines = {"constant": figures(examples, constant), "linear": figures(examples, linear)}
    if not examples.classes:
        baselines["constant"]["pearson"] = None  # its folds differ, but that is no correlation
    return {
        "task": "classification" if examples.classes else "regression",
        "group": examples.group,
        "examples": len(folds),
        "unlabelled": examples.unlabelled,
        "groups": int(examples.groups.max()) + 1,
        "folds": count,
        "seed": seed,
        **figures(examples, head),
        "interval_95": interval(examples, head),
        "baselines": baselines,
    }


def rows_of(evaluation: dict[str, Any]) -> list[list[str]]:
    """The figures as a table, its header first."""
    models = {"head": evaluation, **{name: evaluation["baselines"][name] for name in ("linear", "constant")}}
    keys = list(evaluation["baselines"]["linear"])
    cells = [
        [name, *("-" if figures[k] is None else f"{figures[k]:.3f}" for k in keys)]
        for name, figures in models.items()
    ]
    return [["", *keys], *cells]


def remarks(evaluation: dict[str, Any]) -> list[str]:
    key, sign = ("mae", -1) if "mae" in evaluation else ("accuracy", 1)
    low, high = evaluation["interval_95"]
    lines = [f"The head's {key} is {low:.3f} to {high:.3f} at 95 %, by the spread between the groups."]
    for name in ("constant", "linear"):
        if sign * evaluation[key] <= sign * evaluation["baselines"][name][key]:
            return [*lines, f"It does not beat the {name} baseline."]
    return lines
