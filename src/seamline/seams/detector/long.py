"""Edits between long parts, which lie in dips in loudness. Each stage passes fewer dips to a dearer one."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from seamline.seams.detector import dips, evidence, placing
from seamline.seams.detector.cues import NAMES
from seamline.seams.detector.finds import APART_S, Find, chances
from seamline.seams.detector.model import Line
from seamline.seams.detector.network import CueFeatures, Network, log_odds_terms
from seamline.seams.detector.parts import compare
from seamline.seams.detector.reverb import reverb
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.tones import Tones
from seamline.seams.detector.track import HOP, Track

# In the sieve's log-odds. Half of all dips lie under this, and one edit in twenty.
SIEVED = -2.3
# Dips this far beyond a piece still compete with those in it.
_RIVALS = placing.REACH_S * RATE
# In the placing's log-odds: from here on, the audio is parted at a dip. Of two such dips nearer than _ECHO,
# the lower may be the other's echo, and waits for the next turn.
_PLAIN, _ECHO, _TURNS = 2.0, 3 * RATE, 3
CUES = (*NAMES, "tones", "clock", "glance")


class Piece:
    """Some audio, its dips, and their cues."""

    def __init__(self, track: Track, found: dips.Dips) -> None:
        self.track, self.found = track, found
        tones, every = Tones(track), list(dips.batches(np.arange(len(found.starts))))
        steady = [tones.across(found.starts[rows], found.ends[rows]) for rows in every]
        self._words = {name: [words for cues in steady for words in cues[name][1]] for name in steady[0]}
        self._at_point = {
            name: CueFeatures.together([cues[name][0] for cues in steady]) for name in steady[0]
        }
        self._at_point["glance"] = CueFeatures.together(
            [dips.glance(track, found.points[rows]) for rows in every]
        )

    def cues(self, rows: np.ndarray) -> dict[str, CueFeatures]:
        beyond = compare(*dips.examine(self.track, self.found[rows]))
        return beyond | {name: cue[rows] for name, cue in self._at_point.items()}

    def changes(self, rows: np.ndarray) -> Iterator[dict[str, evidence.Change]]:
        for batch in dips.batches(rows):
            sides = dips.examine(self.track, self.found[batch])
            for place, row in enumerate(batch):
                steady = {name: words[row] for name, words in self._words.items()}
                yield evidence.changes(*(side.summary(place) for side in sides)) | steady


@dataclass(frozen=True)
class LongEdits:
    """The `screen` picks a point in each dip, and the `sieve` keeps the likelier dips. The `networks` weigh
    their cues, `placing` weighs each against its neighbours, and `calibration` makes a probability of that
    and of the reverb.
    """

    screen: Network
    sieve: Network
    networks: dict[str, Network]
    placing: Network
    calibration: Line

    def finds(self, track: Track, within: slice, threshold: float) -> Iterator[Find]:
        """Of the samples `within`, and a few seconds around them."""
        found = dips.find(track, self.screen, slice(within.start - _RIVALS, within.stop + _RIVALS))
        if not len((found := sieved(track, found, self.sieve)).starts):
            return
        piece = Piece(track, found)
        terms, heights = self._weigh(piece)
        rows = dips.peaks(found, heights, int(APART_S * RATE))
        p_edit = chances(self.calibration, heights[rows], reverb(track, found.points[rows] // HOP))
        rows, p_edit = rows[p_edit >= threshold], p_edit[p_edit >= threshold]
        for row, chance, changes in zip(rows, p_edit.tolist(), piece.changes(rows), strict=True):
            weights = dict(zip(CUES, terms[row].tolist(), strict=False))
            weights["seam"] += weights.pop("glance")
            time_s = int(found.points[row]) / RATE
            yield Find(time_s, time_s, chance, evidence.sentences(changes, weights))

    def _weigh(self, piece: Piece) -> tuple[np.ndarray, np.ndarray]:
        """Each dip's terms and its log-odds.

        A plain edit raises the cues of every dip whose context crosses it. So the audio is parted there, and
        those dips are weighed again.
        """
        count = len(piece.found.starts)
        terms, heights = np.empty((count, len(CUES) + 1)), np.empty(count)
        stale, unsettled = np.ones(count, bool), np.ones(count, bool)
        for turn in range(_TURNS):
            found = piece.found
            for rows in dips.batches(np.flatnonzero(stale)):
                terms[rows] = log_odds_terms(self.networks, piece.cues(rows))
            neighbours = placing.among(found, terms, placing.setting(piece.track, found))
            heights[unsettled] = self.placing.log_odds(neighbours)[unsettled]
            plain = np.flatnonzero(unsettled & (heights >= _PLAIN))
            if turn == _TURNS - 1 or not len(plain):
                break
            seams = plain[dips.peaks(found[plain], heights[plain], _ECHO)]
            unsettled[seams] = False
            piece.found = found.parted(seams)
            stale = unsettled & (piece.found.reaches != found.reaches).any(axis=1)
            # Parting mostly takes evidence away, so a dip that had little needs no second look.
            stale &= terms.sum(axis=1) > 0
        return terms, heights


def sieved(track: Track, found: dips.Dips, sieve: Network) -> dips.Dips:
    return found[sieve.log_odds(placing.outline(track, found)) > SIEVED] if len(found.starts) else found
