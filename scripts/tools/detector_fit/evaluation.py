"""How well `score` separates the arms, whether it gives probabilities, and how well `stitch` picks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.joins import CONTINUOUS, OTHER_SPEAKER, SAME_SPEAKER, Joins
from scripts.tools.detector_fit.trials import cut
from seamline.io import markup
from seamline.seams.detector.chain import READINGS, Choice
from seamline.seams.detector.model import Line, shipped
from seamline.seams.detector.network import Network, log_odds_terms
from seamline.seams.detector.parts import Side, compare, side
from seamline.seams.detector.spectra import RATE

_EDITS = (SAME_SPEAKER, OTHER_SPEAKER)


@dataclass(frozen=True)
class Scored:
    """A row per join. `speakers` has A's."""

    terms: np.ndarray
    arms: np.ndarray
    speakers: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        """Half for the continuous takes, and the other half shared by the kinds of edit: even odds."""
        counts = np.bincount(self.arms)
        return (np.r_[0.5, np.full(len(counts) - 1, 0.5 / (len(counts) - 1))] / counts)[self.arms]


def scored(networks: dict[str, Network], joins: Joins) -> Scored:
    return Scored(log_odds_terms(networks, joins.cues), joins.arms, joins.speakers)


def calibrate(results: Sequence[Scored], shares: Sequence[float]) -> Line:
    """One slope and one offset for the summed terms, with each set of results counting by its share."""
    terms, arms = (
        np.concatenate([getattr(result, name) for result in results]) for name in ("terms", "arms")
    )
    weights = np.concatenate([share * result.weights for result, share in zip(results, shares, strict=True)])
    model = LogisticRegression().fit(terms.sum(axis=1)[:, None], arms != CONTINUOUS, 1000 * weights)
    return Line(np.full(terms.shape[1], model.coef_[0, 0]), float(model.intercept_[0]))


def auc(scores: np.ndarray, arms: np.ndarray, edit: int) -> float:
    rows = np.isin(arms, (CONTINUOUS, edit))
    return float(roc_auc_score(arms[rows] == edit, scores[rows]))


def calibration_error(p: np.ndarray, edits: np.ndarray, weights: np.ndarray) -> float:
    """The mean gap between the probability and the share of edits, over ten bins."""
    return float(np.abs(np.bincount(np.minimum(p * 10, 9).astype(int), weights * (p - edits))).sum())


def table(results: dict[str, Scored], calibration: Line) -> str:
    rows = []
    for name, result in results.items():
        p, edits = expit(calibration(result.terms)), result.arms != CONTINUOUS
        areas = [f"{auc(p, result.arms, edit):.3f}{_interval(p, result, edit)}" for edit in _EDITS]
        errors = result.weights @ (p - edits) ** 2, calibration_error(p, edits, result.weights)
        rows.append([name, int((~edits).sum()), *areas, *(f"{error:.3f}" for error in errors)])
    return markup.table(["Speech", "Cuts", "AUC, same speaker", "AUC, other speaker", "Brier", "ECE"], rows)


def _interval(p: np.ndarray, result: Scored, edit: int) -> str:
    """95 %, from a bootstrap over A's speakers, where there are enough of them."""
    groups = [np.flatnonzero(result.speakers == speaker) for speaker in np.unique(result.speakers)]
    if len(groups) < 6:
        return ""
    draws = np.random.default_rng(0).integers(len(groups), size=(200, len(groups)))
    samples = [np.concatenate([groups[index] for index in draw]) for draw in draws]
    low, high = np.quantile([auc(p[rows], result.arms[rows], edit) for rows in samples], [0.025, 0.975])
    return f" ({low:.3f}–{high:.3f})"


def true_chains(recordings: Sequence[Recording], decoys: int = 2) -> Iterator[bool]:
    """For each recording in three parts, whether it beats `decoys` a part by its speaker and by others.

    No two decoys are of one recording, or they would be a true chain too.
    """
    chance, speakers = np.random.default_rng(0), np.array([recording.speaker for recording in recordings])
    thirds = [cut(recording, 3) for recording in recordings]
    chains = []
    for true, speaker in enumerate(speakers):
        pools = np.setdiff1d(np.flatnonzero(speakers == speaker), true), np.flatnonzero(speakers != speaker)
        drawn = [chance.permutation(pool)[: 3 * decoys].reshape(3, decoys) for pool in pools]
        chains.append(np.hstack([*drawn, np.full((3, 1), true)]))
    count = 2 * decoys + 1
    costs = np.zeros((len(chains), 2, count, count))
    for seam, (path, trim_db, share) in product(range(2), READINGS):
        heads = Side.together([side(parts[seam][::-1], RATE, RATE, trim_db) for parts in thirds])
        tails = Side.together([side(parts[seam + 1], RATE, RATE, trim_db) for parts in thirds])
        for takes, cost in zip(chains, costs, strict=True):
            cues = compare(heads[takes[seam].repeat(count)], tails[np.tile(takes[seam + 1], count)])
            cost[seam] += share * shipped(path).log_odds(cues).reshape(count, count)
    return (Choice(list(np.zeros((3, count))), list(cost)).best == [count - 1] * 3 for cost in costs)
