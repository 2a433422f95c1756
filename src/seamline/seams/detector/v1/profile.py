"""The statistics of one side that cues compare. They are worked out once, however many partners it has."""

import numpy as np

from seamline.seams.detector.spectra import BANDS, CEPSTRUM, REACH_S
from seamline.seams.detector.v1.side import Side, describe

_MATCHED_FRAMES = 160
# Differences are not measured further down than this, relative to the speech.
_DEPTH = 1e-8


class Profile:
    """A side's statistics, in bels."""

    def __init__(self, side: Side) -> None:
        self.side = side
        least = _DEPTH * side.level**2
        self.level = 2 * np.log10(side.level)
        self.seam = np.log10(side.seam + least)
        frames = np.log10(side.frames + least)
        self.energy = np.log10(side.frames[:, 3:].mean(axis=1) + least)
        count = len(frames)
        ranked = np.sort(frames, axis=0)
        self.ranks = ranked[(np.array([0.03, 0.12, 0.3, 0.6, 0.9]) * count).astype(int)]
        quiet = frames[np.argsort(frames[:, 3:].mean(axis=1), kind="stable")[: count // 10 + 1]]
        self.quietest = quiet[: len(quiet) // 4 + 1].mean(axis=0)
        self.floor, self.floor_spread = quiet.mean(axis=0), quiet.std(axis=0)
        self.nearby = np.stack([frames[:14].mean(axis=0), frames[:30].min(axis=0)])

        self.peaks = np.sort(self.energy)[int(0.9 * count)]
        self.speaking = self.energy >= self.peaks - 2.2
        self.voiced = self.speaking & (side.voicing >= min(0.4, side.voicing[self.speaking].max()))
        times = np.flatnonzero(self.speaking)
        self.times = times[:: len(times) // _MATCHED_FRAMES + 1]
        speech = frames[times] - self.level
        self.mean, self.spread = speech.mean(axis=0), speech.std(axis=0)
        self.drift = speech[: len(speech) // 2 + 1].mean(axis=0) - speech[len(speech) // 2 :].mean(axis=0)
        self.vowels = frames[self.voiced].mean(axis=0) - self.level
        centred = (speech - self.mean) @ CEPSTRUM
        self.covariance = centred.T @ centred / len(speech) + 0.01 * np.eye(BANDS - 1)
        self.speech = frames[self.times] - self.level
        self.shapes = self.speech @ CEPSTRUM[:, :20] * np.arange(1, 21, dtype=np.float32) ** 0.5 / 6
        apart = np.abs(self.times[:, None] - self.times) > 12
        own = np.where(apart, distances(self.shapes, self.shapes), 4).min(axis=1)
        self.own_match = np.sort(own)[[len(own) // 10, len(own) // 2]]

        octaves = side.octaves[self.voiced]
        self.pitch = np.sort(octaves)[(np.array([0.1, 0.25, 0.5, 0.75, 0.9]) * len(octaves)).astype(int)]
        self.near_pitch = [_median(octaves[:4]), _median(octaves[:20])]
        self.pitch_delay = np.log1p(min(self.voiced.argmax(), 30))
        self.periodicity = side.voicing[self.voiced].mean()
        self.pace = _pace(frames, self.speaking, octaves)


def profiles(a: tuple[np.ndarray, int], b: tuple[np.ndarray, int]) -> tuple[Profile, Profile]:
    """The profiles of A and B, each given as its samples and their rate."""
    narrowest = min(a[1], b[1])
    return (
        Profile(describe(unpadded(a[0][::-1][: REACH_S * a[1]]), a[1], narrowest)),
        Profile(describe(unpadded(b[0][: REACH_S * b[1]]), b[1], narrowest)),
    )


def unpadded(outward: np.ndarray) -> np.ndarray:
    """Zeros at the far end of a part are padding, and would pass for its noise floor."""
    return outward if outward[-1] else outward[: len(outward) - int((outward[::-1] != 0).argmax())]


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.asarray(np.maximum(0, (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1) - 2 * a @ b.T))


def _median(values: np.ndarray) -> float:
    return float(np.sort(values)[len(values) // 2])


def _pace(frames: np.ndarray, speaking: np.ndarray, octaves: np.ndarray) -> np.ndarray:
    """How fast the spectrum moves over 20 and 60 ms of speech, and how fast the pitch does."""
    times = np.flatnonzero(speaking)
    moves = [np.abs(frames[np.maximum(times - lag, 0), 4:24] - frames[times, 4:24]).mean() for lag in (2, 6)]
    glide = np.minimum(np.abs(np.diff(octaves, prepend=octaves[0])), 0.1).mean()
    return np.asarray(np.log(np.array([*moves, glide]) + 0.01))
