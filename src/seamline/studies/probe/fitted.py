"""Logistic regressions, fitted on the training speakers alone: on the cues' words, and on the embeddings."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from seamline.release.reader import Release
from seamline.stages.measure.cues import grades
from seamline.stats import group_folds
from seamline.studies.probe.clips import Clip
from seamline.studies.probe.paired import Scores

Ranking = list[tuple[str, float]]  # labels and their probabilities, from the likeliest
_MOST_FOLDS = 8
_LABELS_SHOWN = 2


def _rank(known: np.ndarray, labels: np.ndarray, asked: np.ndarray) -> list[Ranking]:
    from sklearn.linear_model import LogisticRegression

    if len(set(labels)) == 1:
        return [[(str(labels[0]), 1.0)]] * len(asked)
    model = LogisticRegression(max_iter=5000).fit(known, labels)
    return [
        sorted(zip(model.classes_.tolist(), odds.tolist(), strict=True), key=lambda pair: -pair[1])
        for odds in model.predict_proba(asked)
    ]


def cue_word_scores(training: Sequence[Clip], held_out: Sequence[Clip]) -> Scores:
    """Each phrase, such as "pitch very high", is one feature. The figures in brackets are left out."""
    phrases = sorted({item for clip in training for item in grades(clip.cues).items()})

    def features(clips: Sequence[Clip]) -> np.ndarray:
        graded = (grades(clip.cues).items() for clip in clips)
        return np.array([[phrase in cues for phrase in phrases] for cues in graded], float)

    ranked = _rank(features(training), np.array([clip.label for clip in training]), features(held_out))
    return {
        clip.uid: float(ranking[0][0] == clip.label) for clip, ranking in zip(held_out, ranked, strict=True)
    }


def with_head(
    release: Release, training: Sequence[Clip], held_out: Sequence[Clip]
) -> tuple[list[Clip], list[Clip], Scores]:
    """Fill in `heard`, always from a head that never met the clip's speaker.

    On its own training clips a head is nearly always right, and a model taught on those would only copy it.
    """
    from sklearn.preprocessing import StandardScaler

    clips = [*training, *held_out]
    vectors = np.array([release.embeddings(clip.uid)[0] for clip in clips], np.float64)
    labels = np.array([clip.label for clip in clips])
    folds = np.full(len(clips), -1)
    folds[: len(training)] = group_folds(np.array([clip.speaker for clip in training]), _MOST_FOLDS, 0)
    scores = {}
    for fold in np.unique(folds):
        known, asked = (folds != fold) & (folds >= 0), np.flatnonzero(folds == fold)
        scaled = StandardScaler().fit(vectors[known]).transform(vectors)
        for at, ranking in zip(asked, _rank(scaled[known], labels[known], scaled[asked]), strict=True):
            heard = ", ".join(f"{label} {odds:.0%}" for label, odds in ranking[:_LABELS_SHOWN])
            clips[at] = replace(clips[at], heard=heard)
            scores[clips[at].uid] = float(ranking[0][0] == clips[at].label)
    return clips[: len(training)], clips[len(training) :], scores
