"""Where finished audio may have been joined: a glance at each quiet frame picks one point in every dip."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import minimum_filter1d

from seamline.audio.pitch import stretches
from seamline.seams.detector import cues
from seamline.seams.detector.network import CueFeatures, Network
from seamline.seams.detector.parts import Side
from seamline.seams.detector.sides import context, edge, ripple
from seamline.seams.detector.spectra import CONTEXT_S, RATE, bank, likeness
from seamline.seams.detector.track import DEPTH, FRAME, HOP, Frames, Track

# A side starts this many samples from the seam, whose place is known only to the frame. It also keeps a
# crossfade out of the cues.
GUARD = 160
# In frames: the least speech on each side of a seam, and the least distance between two that are examined.
_LEAST_SPEECH, _APART = 8, 10
# In the screen's log-odds. A quarter of all dips lie under this, and one edit in a hundred.
_HOPELESS = -3
_BATCH = 96


@dataclass(frozen=True)
class Dips:
    """Candidate seams, in samples. `ends` exceed `starts` only across digital silence, which is skipped."""

    starts: np.ndarray
    ends: np.ndarray
    # What the screen made of the point itself, in log-odds.
    glances: np.ndarray
    # For each, where the stretch of audio that it is judged by starts and ends.
    bounds: np.ndarray

    @property
    def points(self) -> np.ndarray:
        return np.asarray((self.starts + self.ends) // 2)

    def __getitem__(self, rows: np.ndarray | slice) -> "Dips":
        return Dips(self.starts[rows], self.ends[rows], self.glances[rows], self.bounds[rows])

    def parted(self, seams: np.ndarray) -> "Dips":
        """Shorten each dip's context so that it ends at the `seams`, as if the audio were cut there."""
        bounds = self.bounds.copy()
        for row in seams:
            np.minimum(bounds[:row, 1], self.starts[row], out=bounds[:row, 1])
            np.maximum(bounds[row + 1 :, 0], self.ends[row], out=bounds[row + 1 :, 0])
        return replace(self, bounds=bounds)

    @property
    def reaches(self) -> np.ndarray:
        """How many samples are read before and after each."""
        room = np.column_stack([self.starts - self.bounds[:, 0], self.bounds[:, 1] - self.ends])
        return np.asarray((room - 2 * GUARD).clip(0, CONTEXT_S * RATE))


def batches(rows: np.ndarray) -> Iterator[np.ndarray]:
    return (rows[start : start + _BATCH] for start in range(0, len(rows), _BATCH))


def quiet_points(track: Track) -> np.ndarray:
    """The middle of each frame that is near the bottom of a dip, with speech somewhere on both sides."""
    low = (track.dip >= 0.9) & (track.energy <= minimum_filter1d(track.energy, 5) + 0.8)
    solid = minimum_filter1d(~track.hollow, 5)
    return np.asarray(np.flatnonzero(low & solid & amid_speech(track)) * HOP + FRAME // 2)


def find(track: Track, screen: Network, within: slice = slice(0, None)) -> Dips:
    """The likeliest point of each dip that lies `within` those samples, and each run of digital silence."""
    stop = within.stop or len(track.frames) * HOP
    points = quiet_points(track)
    points = points[(points >= within.start - RATE // 2) & (points < stop + RATE // 2)]
    odds = [screen.log_odds(glance(track, batch)) for batch in batches(points)]
    inside = amid_speech(track)
    runs = np.array([run for run in stretches(track.hollow) if inside[run[0]]], int).reshape(-1, 2)
    starts, ends = np.r_[points, runs[:, 0] * HOP], np.r_[points, (runs[:, 1] - 1) * HOP + FRAME]
    bounds = np.tile([0, len(track.frames) * HOP + FRAME], (len(starts), 1))
    found = Dips(starts, ends, np.concatenate([*odds, np.zeros(len(runs))]), bounds)
    found = found[peaks(found, found.glances + (ends - starts), _APART * HOP)]
    return found[(found.points >= within.start) & (found.points < stop) & (found.glances > _HOPELESS)]


def peaks(found: Dips, heights: np.ndarray, apart: int) -> np.ndarray:
    """Non-maximum suppression: the rows, in time order, with no higher kept row within `apart` samples."""
    order = np.argsort(found.starts, kind="stable")
    starts, ends, free, kept = found.starts[order], found.ends[order], np.ones(len(order), bool), []
    for row in np.argsort(-heights[order], kind="stable"):
        if free[row]:
            kept.append(row)
            free[np.searchsorted(ends, starts[row] - apart) : np.searchsorted(starts, ends[row] + apart)] = (
                False
            )
    return np.asarray(order[np.sort(np.array(kept, int))])


def glance(track: Track, points: np.ndarray) -> CueFeatures:
    """What is cheap enough to measure at every quiet frame."""
    count = len(track.frames)
    at = (points // HOP)[:, None]
    frames = track.frames[(at + np.arange(-4, 5)).clip(0, count - 1)]
    middle = frames[:, 4:5]
    spans = np.array([5, 40])
    before = track.quiet.mean(at.clip(1, count), (at - spans).clip(0))
    after = track.quiet.mean((at + 1).clip(0, count - 1), (at + 1 + spans).clip(0, count))
    rows = [np.delete(frames, 4, axis=1) - middle, np.abs(frames[:, 5:7] - frames[:, 3:1:-1]), middle]
    rows += [np.abs(after - before), middle - np.minimum(before, after)[:, 1:], *_phases(track, points)]
    return cues.cue(rows, [track.dip[at], (frames - middle).mean(axis=2), _clicks(track, points)])


def examine(track: Track, found: Dips) -> tuple[Side, Side]:
    a, b = (
        Side(edge(track, points, direction), context(track, points, direction, reach))
        for points, direction, reach in zip(
            (found.starts - GUARD, found.ends + GUARD), (-1, 1), found.reaches.T, strict=True
        )
    )
    return a, b


def amid_speech(track: Frames) -> np.ndarray:
    spoken = track.spoken[1:]
    return np.asarray((spoken >= _LEAST_SPEECH) & (spoken[-1] - spoken >= _LEAST_SPEECH))


def _clicks(track: Track, points: np.ndarray) -> np.ndarray:
    """The sharpest click, the steepest step and the deepest notch within each frame, in bels."""
    around = track.windows(points - 256, 514)
    powers = (np.diff(around, 2) ** 2).reshape(len(points), 16, 32)
    peaks, means = (np.log10(power + DEPTH) for power in (powers.max(axis=2), powers.mean(axis=2)))
    beside = np.maximum(means[:, 1:-3], means[:, 3:-1])
    steps = np.abs(means[:, 3:-1] + means[:, 4:] - means[:, 1:-3] - means[:, :-4])
    return np.column_stack(
        [
            (peaks[:, 2:-2] - beside).max(axis=1),
            steps.max(axis=1),
            means[:, 2:-2].min(axis=1) - np.median(means, axis=1),
        ]
    )


def _phases(track: Track, points: np.ndarray) -> list[np.ndarray]:
    """Whether hum, harmonics and a room's ringing keep their phase and their size through each point."""
    frames = (points[:, None] // HOP + np.arange(-2, 3)).clip(0, len(track.spectra) - 1)
    # Neighbouring points share most of their frames, so all is computed once for each frame.
    distinct, places = np.unique(frames, return_inverse=True)
    before, at, after = places.reshape(frames.shape)[:, 1:4].T
    spectra = track.spectra[distinct]
    sizes = np.abs(spectra) + np.float32(1e-6)
    turns = spectra * (1 / sizes)
    advances = turns[1:] * turns[:-1].conj()
    early, late = (advances.take(rows, axis=0, mode="clip") for rows in (before - 1, after))
    inner, outer = advances[before], advances.take(at, axis=0, mode="clip").conj()
    # A tone advances as far in each hop. One that was spliced does so on both sides, and not in between.
    agreements = [early * late * inner.conj() * outer, early * late.conj(), inner * outer]
    weights, smooth = np.minimum(sizes[before], sizes[after]), bank(FRAME, 2)
    phases = np.stack([(agreement.real * weights) @ smooth for agreement in agreements], axis=1)
    details, bands = ripple(sizes**2), track.frames[frames[:, 1:4]]
    alike = likeness(details[before], details[after])[:, None]
    return [phases / (weights @ smooth)[:, None], alike, bands[:, 1:2] - (bands[:, :1] + bands[:, 2:]) / 2]
