"""Find the edits in finished audio of any length, a few minutes of it at a time."""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import soxr
from scipy.special import expit

from seamline.io.canonical import to_json
from seamline.seams.detector import dips, evidence, placing
from seamline.seams.detector.cues import NAMES
from seamline.seams.detector.model import Line, parse_network, plain_line, plain_network
from seamline.seams.detector.network import Cue, Network, log_odds_terms
from seamline.seams.detector.parts import compare
from seamline.seams.detector.spectra import CONTEXT_S, RATE
from seamline.seams.detector.tones import Tones
from seamline.seams.detector.track import Track

SHIPPED = Path(__file__).with_name("scanner.json")
# Before any evidence, this many edits are expected in a minute.
EDITS_PER_MINUTE = 2
# The lowest that gives under one false alarm a minute on the speakers that were set aside for tuning.
THRESHOLD = 0.26
# Of two finds closer than this, the likelier is kept: an edit also raises the cues of the dips beside it.
APART_S = 1.0
# Whole numbers of long frames, so that every piece has the frames that the whole would have.
_PIECE, _MARGIN = 120 * RATE, CONTEXT_S * RATE
# Dips this far beyond a piece still compete with those in it.
_RIVALS = placing.REACH_S * RATE
# In the placing's log-odds: from here on, the audio is parted at a dip. Of two such dips nearer than _ECHO,
# the lower may be the other's echo, and waits for the next turn.
_PLAIN, _ECHO, _TURNS = 2.0, 3 * RATE, 3
CUES = (*NAMES, "tones", "clock", "glance")


@dataclass(frozen=True)
class Find:
    time_s: float
    p_edit: float
    changes: dict[str, evidence.Change]
    weights: dict[str, float]

    @property
    def evidence(self) -> list[str]:
        return evidence.sentences(self.changes, self.weights)


class Piece:
    """Some audio, its dips, and their cues."""

    def __init__(self, track: Track, found: dips.Dips) -> None:
        self.track, self.found = track, found
        tones, every = Tones(track), list(dips.batches(np.arange(len(found.starts))))
        steady = [tones.across(found.starts[rows], found.ends[rows]) for rows in every]
        self._words = {name: [words for cues in steady for words in cues[name][1]] for name in steady[0]}
        self._at_point = {name: Cue.together([cues[name][0] for cues in steady]) for name in steady[0]}
        self._at_point["glance"] = Cue.together([dips.glance(track, found.points[rows]) for rows in every])

    def cues(self, rows: np.ndarray) -> dict[str, Cue]:
        beyond = compare(*dips.examine(self.track, self.found[rows]))
        return beyond | {name: cue[rows] for name, cue in self._at_point.items()}

    def changes(self, rows: np.ndarray) -> Iterator[dict[str, evidence.Change]]:
        for batch in dips.batches(rows):
            sides = dips.examine(self.track, self.found[batch])
            for place, row in enumerate(batch):
                steady = {name: words[row] for name, words in self._words.items()}
                yield evidence.changes(*(side.summary(place) for side in sides)) | steady


@dataclass(frozen=True)
class Scanner:
    """The `screen` picks a point in each dip, the `networks` weigh its cues, and `placing` weighs the dip
    against its neighbours. `calibration` makes that a probability.
    """

    screen: Network
    networks: dict[str, Network]
    placing: Network
    calibration: Line

    def finds(self, blocks: Iterable[tuple[np.ndarray, int]], threshold: float = 0) -> Iterator[Find]:
        """Yield the edits in time order. With no threshold there is one for every second or two."""
        for samples, offset, within in _pieces(blocks):
            track = Track(samples)
            found = dips.find(track, self.screen, slice(within.start - _RIVALS, within.stop + _RIVALS))
            if not len(found.starts):
                continue
            piece = Piece(track, found)
            terms, heights = self._weigh(piece)
            chances, points = expit(self.calibration(heights[:, None]).clip(-30, 30)), found.points
            rows = dips.peaks(found, heights, int(APART_S * RATE))
            rows = rows[
                (chances[rows] >= threshold) & (points[rows] >= within.start) & (points[rows] < within.stop)
            ]
            for row, changes in zip(rows, piece.changes(rows), strict=True):
                weights = dict(zip(CUES, terms[row].tolist(), strict=False))
                weights["seam"] += weights.pop("glance")
                yield Find((offset + int(points[row])) / RATE, float(chances[row]), changes, weights)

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
        return terms, heights

    def to_bytes(self) -> bytes:
        content = {
            "screen": plain_network(self.screen),
            "networks": {name: plain_network(network) for name, network in self.networks.items()},
            "placing": plain_network(self.placing),
            "calibration": plain_line(self.calibration),
        }
        return to_json(content) + b"\n"


@cache
def shipped() -> Scanner:
    return parse(SHIPPED.read_bytes())


def parse(data: bytes) -> Scanner:
    content = json.loads(data)
    return Scanner(
        parse_network(content["screen"]),
        {name: parse_network(content["networks"][name]) for name in CUES},
        parse_network(content["placing"]),
        Line(np.array(content["calibration"]["weights"]), content["calibration"]["bias"]),
    )


def _pieces(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[tuple[np.ndarray, int, slice]]:
    """Samples with context on both sides, where they start in the whole, and which of them to examine."""
    held: list[np.ndarray] = []
    offset = done = 0
    for block in _at_rate(blocks):
        held.append(block)
        while sum(map(len, held)) >= (end := done + _PIECE) + _MARGIN:
            samples = np.concatenate(held)
            yield samples[: end + _MARGIN], offset, slice(done, end)
            held, offset, done = [samples[end - _MARGIN :]], offset + end - _MARGIN, _MARGIN
    if len(samples := np.concatenate(held)):
        yield samples, offset, slice(done, len(samples))


def _at_rate(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    stream = None
    for samples, rate in blocks:
        if rate != RATE:
            stream = stream or soxr.ResampleStream(rate, RATE, 1)
        yield stream.resample_chunk(samples) if stream else samples
    if stream:
        yield stream.resample_chunk(np.empty(0, np.float32), last=True)
