"""Finished takes as the scanner sees them, and how many edits it then finds at how many false alarms."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import logit
from sklearn.linear_model import LogisticRegression

from scripts.tools.detector_fit.finished import TOLERANCE_S, Finished
from scripts.tools.detector_fit.joins import CONTINUOUS, OTHER_SPEAKER, SAME_SPEAKER, Joins
from seamline.seams.detector import dips, placing
from seamline.seams.detector.finds import Find
from seamline.seams.detector.long import Piece, sieved
from seamline.seams.detector.model import Line
from seamline.seams.detector.network import CueFeatures, Network, log_odds_terms
from seamline.seams.detector.scanner import EDITS_PER_MINUTE
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.track import Track


@dataclass(frozen=True)
class Examined:
    """A take as the scanner sees it before its networks, so that several can be tried on it."""

    found: dips.Dips
    cues: dict[str, CueFeatures]
    settings: np.ndarray
    seams: np.ndarray
    arms: np.ndarray

    def among(self, networks: dict[str, Network]) -> CueFeatures:
        return placing.among(self.found, log_odds_terms(networks, self.cues), self.settings)

    def near(self, points: np.ndarray) -> np.ndarray:
        return np.abs(points[:, None] - self.seams) <= TOLERANCE_S * RATE

    def truth(self) -> np.ndarray:
        """For each dip, the arm of the seam that a find there would count for."""
        return np.asarray((self.near(self.found.points) * self.arms).max(axis=1, initial=CONTINUOUS))

    def joins(self) -> Joins:
        """For the cues: the dip nearest to each edit, and every dip that is not near one."""
        arms = self.truth()
        rows = arms == CONTINUOUS
        rows[np.abs(self.found.points[:, None] - self.seams).argmin(axis=0)] = True
        return Joins(
            {name: cue[rows] for name, cue in self.cues.items()}, arms[rows], np.full(rows.sum(), "")
        )

    def places(self, networks: dict[str, Network]) -> Joins:
        return Joins({"placing": self.among(networks)}, self.truth(), np.full(len(self.settings), ""))


@dataclass(frozen=True)
class Scanned:
    """`p_edit` of the find at each seam (0 where there is none), and of all other finds."""

    at_seams: np.ndarray
    arms: np.ndarray
    elsewhere: np.ndarray
    minutes: float

    def row(self, threshold: float) -> list[str]:
        """The share found of each kind of edit, and the false alarms in a minute."""
        found = [self.share(threshold, arm) for arm in (SAME_SPEAKER, OTHER_SPEAKER)]
        return [
            *(f"{100 * share:.0f} %" for share in found),
            f"{(self.elsewhere >= threshold).sum() / self.minutes:.2f}",
        ]

    def share(self, threshold: float, arm: int) -> float:
        return float((self.at_seams[self.arms == arm] >= threshold).mean())

    def weighted(self, per_minute: float = EDITS_PER_MINUTE) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each find's `p_edit`, its truth, and a weight that makes edits as rare as `scan` expects."""
        edits = self.at_seams[self.arms != CONTINUOUS]
        p = np.r_[edits[edits > 0], self.elsewhere]
        truth = np.arange(len(p)) < (edits > 0).sum()
        return p, truth, np.where(truth, per_minute * self.minutes / len(edits), 1)

    def reliability(self) -> list[list[str]]:
        """For ranges of `p_edit`: how many finds, their mean, and the share of them that are edits."""
        p, truth, weights = self.weighted()
        return [
            [
                f"{low:g} to {high:g}",
                str(inside.sum()),
                *(f"{np.average(values[inside], weights=weights[inside]):.2f}" for values in (p, truth)),
            ]
            for low, high in ((0, 0.05), (0.05, 0.2), (0.2, 0.5), (0.5, 0.8), (0.8, 1))
            if (inside := (p > low) & (p <= high)).any()
        ]


def outlines(take: Finished, screen: Network) -> Iterator[Joins]:
    """For the sieve: the dip nearest to each edit, and every dip that is not near one."""
    track = Track(take.samples)
    if len((found := dips.find(track, screen)).starts):
        cues = {"sieve": placing.outline(track, found)}
        yield Examined(found, cues, placing.setting(track, found), take.seams, take.arms).joins()


def examine(takes: Iterable[Finished], screen: Network, sieve: Network) -> Iterator[Examined]:
    for take in takes:
        track = Track(take.samples)
        if count := len((found := sieved(track, dips.find(track, screen), sieve)).starts):
            cues = Piece(track, found).cues(np.arange(count))
            cues = {name: replace(cue, bands=cue.bands.astype("f2", "C")) for name, cue in cues.items()}
            yield Examined(found, cues, placing.setting(track, found), take.seams, take.arms)


def scan(finder: Callable[[np.ndarray], Iterable[Find]], takes: Iterable[Finished]) -> Scanned:
    """A find counts for an edit if its start or its end lies in the edit or within the tolerance of it."""
    at_seams, arms, elsewhere, samples = [], [], [], 0
    for take in takes:
        finds = np.array([(find.time_s, find.end_s, find.p_edit) for find in finder(take.samples)])
        times, p = finds.reshape(-1, 3)[:, :2, None] * RATE, finds.reshape(-1, 3)[:, 2]
        reach = TOLERANCE_S * RATE
        near = ((times >= take.seams - reach) & (times <= take.seams + take.length + reach)).any(axis=1)
        at_seams += [p[column].max(initial=0) for column in near.T]
        arms += list(take.arms)
        elsewhere += list(p[~near.any(axis=1)])
        samples += len(take.samples)
    return Scanned(np.array(at_seams), np.array(arms, int), np.array(elsewhere), samples / RATE / 60)


def calibration(result: Scanned, per_minute: float = EDITS_PER_MINUTE) -> Line:
    """From what a scanner that has none made of takes by speakers whom its networks never met."""
    p, truth, weights = result.weighted(per_minute)
    model = LogisticRegression().fit(logit(p)[:, None], truth, weights)
    return Line(model.coef_[0], float(model.intercept_[0]))


def reverb_weight(calibrated: Scanned, reverbs: Scanned) -> float:
    """Of the same finds, with `p_edit` from the calibration, and from the reverb alone as a log-odds.

    The calibration is held fixed, so that the scores of dry audio stay as they are.
    """
    p, truth, weights = calibrated.weighted()
    odds, reverb, signs = logit(p), logit(reverbs.weighted()[0]), np.where(truth, -1, 1)
    return float(
        minimize_scalar(lambda weight: weights @ np.logaddexp(0, signs * (odds + weight * reverb))).x
    )
