"""Joins of separate parts. Every part serves in all three arms, so none gives its arm away."""

import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from scripts.tools.detector_fit.channel import change_speed, transmit
from scripts.tools.detector_fit.corpora import Recording, cast
from seamline.audio.cut import GAP_S, envelope, halves
from seamline.audio.level import level
from seamline.audio.pcm import resample, to_float, to_int16
from seamline.audio.silence import audible
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.parts import TRIM_DB, Side, compare
from seamline.seams.detector.sides import context, edge
from seamline.seams.detector.spectra import CONTEXT_S, RATE
from seamline.seams.detector.track import Track

CONTINUOUS, SAME_SPEAKER, OTHER_SPEAKER = range(3)


@dataclass(frozen=True)
class Joins:
    """Each array has a row per join. `speakers` has A's."""

    cues: dict[str, CueFeatures]
    arms: np.ndarray
    speakers: np.ndarray

    @staticmethod
    def together(pieces: Iterable["Joins"]) -> "Joins":
        # In half precision, since the tables of a whole fit take gigabytes.
        small = [
            replace(
                piece,
                cues={
                    name: replace(cue, bands=cue.bands.astype("f2", "C")) for name, cue in piece.cues.items()
                },
            )
            for piece in pieces
        ]
        cues = {name: CueFeatures.together([join.cues[name] for join in small]) for name in small[0].cues}
        return Joins(
            cues, *(np.concatenate([getattr(join, name) for join in small]) for name in ("arms", "speakers"))
        )


def paired(heads: Side, tails: Side, speakers: np.ndarray, pairs: Iterable[tuple[int, int]]) -> Joins:
    a, b = np.array(list(pairs)).T
    return Joins(compare(heads[a], tails[b]), arms_of(speakers, a, b), speakers[a])


def arms_of(speakers: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.where(a == b, CONTINUOUS, np.where(speakers[a] == speakers[b], SAME_SPEAKER, OTHER_SPEAKER))


def pairs(
    speakers: np.ndarray,
    takes: np.ndarray,
    chance: np.random.Generator,
    partners: tuple[int, int],
    within_take: float = 0,
    reach: float = math.inf,
) -> Iterator[tuple[int, int]]:
    """Each cut's head with its own tail, and with so many `partners` by the same speaker and by others."""
    for cut in range(len(speakers)):
        yield cut, cut
        own = (speakers == speakers[cut]) & (np.abs(takes - takes[cut]) <= reach)
        # A tail from elsewhere in the same take is an edit too, and only the seam shows it.
        own &= ((takes == takes[cut]) == (chance.random() < within_take)) & (np.arange(len(takes)) != cut)
        for pool, count in zip((own, speakers != speakers[cut]), partners, strict=True):
            yield from ((cut, other) for other in chance.permutation(np.flatnonzero(pool))[:count])


def scene(recordings: Sequence[Recording], seed: int) -> tuple[Joins, Joins]:
    """Four takes by one speaker and one by another, in one channel, each cut in several places.

    The joins are read twice: trimmed as `score` trims them, and with the silence at the cut.
    """
    chance = np.random.default_rng([0, seed])
    channel = chance.integers(2**32)
    untouched, moved, anywhere, matched = chance.random(4) < (0.5, 0.04, 0.08, 0.3)
    rate = int(chance.choice([RATE, 8000, 11025], p=[0.87, 0.09, 0.04]))
    # Above a narrow file's band there is nothing at all, unless it was saved again at a higher rate.
    saved_again = chance.random() < 0.3
    gap = round(RATE * (GAP_S if chance.random() < 0.6 else chance.uniform(0, 4 * GAP_S)))
    heads, tails, speakers, takes = [], [], [], []
    for own, count in zip(cast(recordings, chance), (4, 1), strict=False):
        speed = draw_speed(own[0], chance)
        # Neighbouring files tend to be of one sitting, and are the hardest to tell apart.
        row = chance.integers(len(own)) + np.arange(count) * chance.choice([1, 1, 1, 2, 3])
        for take in np.unique(row % len(own)):
            samples = change_speed(own[take].samples, speed)
            if not untouched:
                samples = transmit(samples, channel + take * moved, chance)
            samples = resample(to_float(to_int16(resample(samples, RATE, rate))), rate, RATE)
            samples = to_float(to_int16(samples)) if saved_again else samples
            points, track = cuts(samples, np.array(own[take].gaps) / speed, anywhere, chance), Track(samples)
            heard, spoken = (
                np.flatnonzero(audible(samples, RATE, depth_db))
                for depth_db in (TRIM_DB + chance.uniform(-2, 3), 24)
            )
            points = points[(points > spoken[0] + RATE // 8) & (points < spoken[-1] - RATE // 8)]
            for sides, way in ((heads, -1), (tails, 1)) if len(points) else ():
                starts = points + way * (gap // 2)
                sides.append(_sides(samples, track, starts, way, (heard, spoken), matched, chance))
            speakers += [own[take].speaker] * len(points)
            takes += [take] * len(points)
    names, numbers = np.array(speakers), np.array(takes)
    chosen = pairs(names, numbers, chance, (2, 1), 0.06)
    kept = [(a, b) for a, b in chosen if names[a] == names[b] or a % 2]
    trimmed, untrimmed = (
        paired(Side.together(one), Side.together(other), names, kept)
        for one, other in zip(zip(*heads, strict=True), zip(*tails, strict=True), strict=True)
    )
    return trimmed, untrimmed


def draw_speed(recording: Recording, chance: np.random.Generator) -> float:
    kept = chance.random() < (0.6 if recording.gaps else 0.25)
    return 1 if kept else round(float(np.exp(chance.uniform(-0.18, 0.18))), 2)


def cuts(samples: np.ndarray, gaps: np.ndarray, anywhere: bool, chance: np.random.Generator) -> np.ndarray:
    """Between sentences, and at the quietest points of spans of many lengths."""
    sound = envelope([(samples, RATE)])
    points = [sum(halves(sound, int(start), int(end))) // 2 for start, end in gaps]
    for _ in range(5 if len(gaps) else 16):
        span = min(len(samples), int(RATE * np.exp(chance.uniform(np.log(0.8), np.log(10)))))
        start = chance.integers(len(samples) - span + 1)
        middle = start + span // 2 if anywhere else sum(halves(sound, start, start + span)) // 2
        if all(abs(middle - other) > RATE // 5 for other in points):
            points.append(middle)
    return np.array(points)


def _sides(
    samples: np.ndarray,
    track: Track,
    points: np.ndarray,
    way: int,
    sound: tuple[np.ndarray, np.ndarray],
    matched: bool,
    chance: np.random.Generator,
) -> tuple[Side, Side]:
    """The parts that start at the points: trimmed as `score` trims them or a little more, and as they are.

    `sound` has the samples that are heard, and those that are plainly speech. Each part gets a length of its
    own, so that lengths say nothing. They share one track, which is far quicker.
    """
    heard, speech = (positions[np.searchsorted(positions, points) - (way < 0)] for positions in sound)
    further = (chance.random(len(points)) < 0.12) * chance.uniform(0, 0.2 * RATE, len(points)).astype(int)
    trimmed = heard + way * np.minimum(further, (way * (speech - heard)).clip(0))
    reach = draw_reach(len(points), chance)
    left = np.abs(sound[0][-1 if way > 0 else 0] - trimmed)
    readings = ((trimmed, np.minimum(reach, left)), (points, reach + np.abs(trimmed - points)))
    one, other = (Side(edge(track, point, way), context(track, point, way, most)) for point, most in readings)
    if matched:
        parts = (samples[point::way][: most + RATE // 2] for point, most in zip(*readings[1], strict=True))
        bels = -2 * np.log10(20 * np.array([level(part, RATE) for part in parts], np.float32) + 1e-4)
        amplify(one, bels)
        amplify(other, bels)
    return one, other


def draw_reach(count: int, chance: np.random.Generator) -> np.ndarray:
    """The lengths of parts, in samples."""
    shortest = np.where(chance.random(count) < 0.06, 0.05, 0.9)
    return (RATE * np.exp(chance.uniform(np.log(shortest), np.log(14)))).astype(int).clip(0, CONTEXT_S * RATE)


def amplify(sides: Side, bels: np.ndarray) -> None:
    near, far = sides.edge, sides.context
    powers = [near.level, near.bands, near.nearby, near.floor]
    for array in (*powers, far.mean, far.vowels, far.level, far.peaks, far.floor, far.least):
        array += bels.reshape(-1, *[1] * (array.ndim - 1))
    near.offset[:] *= 10 ** (bels / 2)
