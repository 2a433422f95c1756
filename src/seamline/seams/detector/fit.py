"""Fit the detector's last step to a release's labels. The networks stay, so a few dozen labels are enough."""

from dataclasses import replace
from difflib import get_close_matches
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, RidgeCV
from sklearn.metrics import brier_score_loss, roc_auc_score

from seamline.errors import InputError
from seamline.fields import Row
from seamline.io import progress
from seamline.release import staging
from seamline.release.reader import Release
from seamline.seams.detector import evidence
from seamline.seams.detector.model import FORMAT, Detector, Line, Prediction, shipped
from seamline.stats import group_folds, spearman

# A `pairs` table's own column of that name arrives with the prefix.
TRUTHS = ("true_continuous", "source_true_continuous")
MIN_SAMPLES = 20
MIN_PER_CLASS = 5
_FOLDS = 5
_MIN_TASKS = 3
# Scaled down, a single cue's weight costs more than the sum's, so a small fit stays near the shipped ranking.
_CUE_SCALE = 0.2


def fit(folder: Path, output: Path, target: str | None) -> dict[str, Any]:
    release = Release(folder)
    _check_output(output, folder)
    target, rows = _labelled(release, target)
    values = np.array([row[target] for row in rows], float)
    binary = target in TRUTHS or isinstance(rows[0][target], bool)
    _check_values(target, values, binary)
    grouped_by, groups = _groups(rows)
    numbers = group_folds(np.array(groups), _FOLDS, 0)
    folds = [(numbers != fold, numbers == fold) for fold in np.unique(numbers)]
    if any(np.ptp(values[train]) == 0 for train, _ in folds):
        raise InputError(
            f"{target} does not vary once a {grouped_by} is held out, so a fit cannot be checked."
        )

    base = shipped()
    terms, inputs = _measure(release, rows, base)
    before = np.array([base.p_edit(row) for row in terms])
    about = {"target": target, "samples": len(rows), "release": release.digest}
    after = np.empty(len(rows))
    if target in TRUTHS:
        edits = 1 - values
        for train, test in folds:
            after[test] = expit(_calibration(terms[train], edits[train])(terms[test]))
        detector = replace(base, fitted_on=about, calibration=_calibration(terms, edits))
        figures = {"fitted": _figures(edits, after, binary), "shipped": _figures(edits, before, binary)}
    else:
        for train, test in folds:
            after[test] = _prediction(target, inputs[train], values[train], binary)(inputs[test])
        detector = replace(base, fitted_on=about, prediction=_prediction(target, inputs, values, binary))
        # The shipped model does not predict this label: only its ranking can be compared.
        ranking = "auc" if binary else "spearman"
        unfitted = {ranking: _figures(values, 1 - before, binary)[ranking]}
        figures = {"fitted": _figures(values, after, binary), "shipped": unfitted}
    output.parent.mkdir(parents=True, exist_ok=True)
    output.write_bytes(detector.to_bytes())
    return {"model": str(output), **about, "grouped_by": grouped_by, "folds": len(folds), **figures}


def _check_output(output: Path, folder: Path) -> None:
    staging.check_outside(output, folder)
    if output.exists() and not (output.is_file() and f'"{FORMAT}"'.encode() in output.read_bytes()):
        raise InputError(f"{output} exists and is not a detector. Choose another name.")


def _labelled(release: Release, target: str | None) -> tuple[str, list[Row]]:
    if release.provenance["builder"] != "transitions":
        raise InputError(f"{release.folder} holds clips. A detector is fitted to a release of transitions.")
    rows = list(release)
    filled = {name: value for row in rows for name, value in row.items() if value is not None}
    target = target or next((name for name in (*TRUTHS, "score") if name in filled), None)
    if target is None:
        raise InputError(
            f"{release.folder} has no labels: no sample has true_continuous or a score. "
            "Add `labels` or a `judge` to its recipe, or name a column as the target."
        )
    if target not in filled:
        near = get_close_matches(target, list(filled), 1)
        hint = f" Did you mean {near[0]}?" if near else ""
        raise InputError(f"No sample of {release.folder} has a value for {target!r}.{hint}")
    if not isinstance(filled[target], int | float):
        raise InputError(f"The target {target} holds text. It has to hold numbers, or true and false.")
    rows = [row for row in rows if row[target] is not None]
    if len(rows) < MIN_SAMPLES:
        raise InputError(
            f"A fit needs {MIN_SAMPLES} samples with {target}, and {release.folder} has {len(rows)}."
        )
    return target, rows


def _check_values(target: str, values: np.ndarray, binary: bool) -> None:
    if np.ptp(values) == 0:
        raise InputError(f"Every sample has the same {target}, so there is nothing to fit.")
    if binary and not set(values) <= {0, 1}:
        raise InputError(f"{target} has to hold true and false, or 1 and 0.")
    if binary and (rarer := int(min(values.sum(), (1 - values).sum()))) < MIN_PER_CLASS:
        raise InputError(
            f"A fit needs {MIN_PER_CLASS} samples of each value of {target}, and one has {rarer}."
        )


def _groups(rows: list[Row]) -> tuple[str, list[str]]:
    """Samples of one task, or at least those with one part A, are held out together."""
    if len({row["task"] for row in rows}) >= _MIN_TASKS:
        return "task", [str(row["task"]) for row in rows]
    heads = [row["partA_pcm_sha256"] for row in rows]
    if len(set(heads)) < _MIN_TASKS:
        raise InputError(f"Checking a fit needs {_MIN_TASKS} tasks, or {_MIN_TASKS} different parts A.")
    return "partA", heads


def _measure(release: Release, rows: list[Row], detector: Detector) -> tuple[np.ndarray, np.ndarray]:
    terms, inputs = [], []
    with progress.bar("Measuring joins", len(rows)) as advance:
        for row in rows:
            reading = detector.read(release.audio(row["uid"], "partA"), release.audio(row["uid"], "partB"))
            terms.append(reading.terms)
            inputs.append(evidence.with_sizes(reading.terms, reading.changes))
            advance(1)
    return np.array(terms), np.array(inputs)


def _calibration(terms: np.ndarray, edits: np.ndarray) -> Line:
    model = LogisticRegression(max_iter=1000).fit(
        np.column_stack([terms.sum(axis=1), _CUE_SCALE * terms]), edits
    )
    return Line(model.coef_[0, 0] + _CUE_SCALE * model.coef_[0, 1:], float(model.intercept_[0]))


def _prediction(target: str, inputs: np.ndarray, values: np.ndarray, binary: bool) -> Prediction:
    centre, spread = inputs.mean(axis=0), inputs.std(axis=0) + 1e-3
    model = LogisticRegression(max_iter=1000) if binary else RidgeCV(np.geomspace(0.1, 1000, 9))
    # Lighter samples mean a stronger penalty, whose own argument differs between versions of scikit-learn.
    model.fit((inputs - centre) / spread, values, sample_weight=np.full(len(values), 0.3 if binary else 1))
    weights = model.coef_.ravel() / spread
    line = Line(weights, float(np.ravel(model.intercept_)[0] - centre @ weights))
    return Prediction(target, line, None if binary else (float(values.min()), float(values.max())))


def _figures(truth: np.ndarray, guess: np.ndarray, binary: bool) -> dict[str, float | None]:
    if binary:
        figures = {"auc": roc_auc_score(truth, guess), "brier": brier_score_loss(truth, guess)}
    else:
        ranking = spearman(truth.tolist(), guess.tolist())
        figures = {"spearman": ranking, "mean_error": np.abs(truth - guess).mean()}
    return {name: None if value is None else round(float(value), 4) for name, value in figures.items()}
