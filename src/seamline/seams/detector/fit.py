"""Fit the detector's last step to a release's labels. The networks stay, so a few dozen labels are enough."""

import re
from dataclasses import replace
from difflib import get_close_matches
from itertools import compress, product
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
# More folds are tried where too few samples share nothing with one.
_FOLDS, _MIN_TRAINING = (5, 25, 125), 10
# What to hold out, in order of preference: its name, the columns that group the samples of a fold, and more
# columns in which the training samples must differ from that fold. They never share its audio.
_SPEAKERS, _AUDIO = ("speakerA", "speakerB"), ("partA_pcm_sha256", "partB_pcm_sha256")
_GROUPINGS = (
    ("task", ("task",), _SPEAKERS),
    ("speaker", _SPEAKERS, ()),
    ("task", ("task",), ()),
    ("partA", _AUDIO[:1], ()),
)
# Scaled down, a single cue's weight costs more than the sum's, so a small fit stays near the shipped ranking.
_CUE_SCALE = 0.2


def fit(folder: Path, output: Path, target: str | None) -> dict[str, Any]:
    release = Release(folder)
    _check_output(output, folder)
    target, rows = _labelled(release, target)
    values = np.array([row[target] for row in rows], float)
    binary = target in TRUTHS or isinstance(rows[0][target], bool)
    _check_values(target, values, binary)
    held_out, folds = _folds(rows, values, target)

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
    return {"model": str(output), **about, **held_out, "folds": len(folds), **figures}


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


def _folds(
    rows: list[Row], values: np.ndarray, target: str
) -> tuple[dict[str, Any], list[tuple[np.ndarray, np.ndarray]]]:
    """What is held out, and each fold's training and test samples. Every sample is tested once."""
    for (name, grouping, others), most in product(_GROUPINGS, _FOLDS):
        columns = (*grouping, *others, *_AUDIO)
        # A speaker or a part is the same on either side of a pair. Unknown speakers count as one.
        keys = [{(re.sub("[AB]", "", column), row.get(column)) for column in columns} for row in rows]
        groups = [str(sorted({str(row.get(column)) for column in grouping})) for row in rows]
        numbers, folds = group_folds(np.array(groups), most, 0), []
        for test in numbers == np.unique(numbers)[:, None]:
            tested = set().union(*compress(keys, test))
            folds.append((np.array([tested.isdisjoint(own) for own in keys]), test))
        if all(train.sum() >= _MIN_TRAINING and np.ptp(values[train]) for train, _ in folds):
            return {"grouped_by": name, "speakers_held_out": "speakerA" in columns}, folds
    raise InputError(
        f"A fit cannot be checked: once a part A is held out, fewer than {_MIN_TRAINING} samples with other "
        f"audio remain, or their {target} does not vary. Label samples from more recordings."
    )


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
