"""Short edits, anywhere in the speech: a stretch that was replaced, or a cut where one was taken out."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from seamline.seams.detector import dips
from seamline.seams.detector.finds import Find, chances
from seamline.seams.detector.listener import CUT, STEP, listen
from seamline.seams.detector.model import Line
from seamline.seams.detector.network import Layer
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.texture import texture
from seamline.seams.detector.track import FRAME, HOP, Frames

# In frames: a stretch lasts 0.16 to 1.8 s.
_SHORTEST, _LONGEST = 8, 90
# No one frame decides a stretch, however sure the network is of it.
_SUREST = 6


@dataclass(frozen=True)
class ShortEdits:
    """The listener's `layers`, and what makes a probability of a stretch's height and of a cut's."""

    layers: dict[str, Layer]
    stretch_calibration: Line
    cut_calibration: Line

    def finds(self, frames: Frames, threshold: float) -> list[Find]:
        inside, cuts = self.odds(frames)
        return [*self.stretches(frames, inside, cuts, threshold), *self.cuts(frames, cuts, threshold)]

    def odds(self, frames: Frames) -> np.ndarray:
        """The log-odds that each frame is inside a replaced stretch, and that it is at a cut."""
        count = len(frames.energy)
        rows = np.arange(-(-count // STEP) * STEP).clip(0, count - 1)
        bands, whole = texture(frames)
        odds = listen(self.layers, bands[None, rows], whole[None, rows])[0, :count]
        # The network was never asked about digital silence.
        odds[frames.hollow, CUT] = -_SUREST
        return np.asarray(odds.T)

    def stretches(
        self, frames: Frames, inside: np.ndarray, cuts: np.ndarray, threshold: float
    ) -> Iterator[Find]:
        """Each two likely cuts bound a stretch. Its height is its frames' mean, plus the mean of its ends."""
        cuts, sums = (
            cuts.clip(-_SUREST, _SUREST),
            np.r_[0, np.cumsum(inside.clip(-_SUREST, _SUREST), dtype=float)],
        )
        marks = np.flatnonzero(cuts == maximum_filter1d(cuts, 5))
        later = (np.arange(len(marks))[:, None] + np.arange(1, _LONGEST // 3)).clip(0, len(marks) - 1)
        starts, ends = marks.repeat(later.shape[1]), marks[later].ravel()
        spoken = frames.spoken[ends] - frames.spoken[starts]
        usable = (ends - starts >= _SHORTEST) & (ends - starts <= _LONGEST)
        usable &= (spoken >= _SHORTEST // 2) & (frames.spoken[-1] - spoken >= _SHORTEST)
        starts, ends = starts[usable], ends[usable]
        unlike = (sums[ends] - sums[starts]) / (ends - starts)
        p_edit = chances(self.stretch_calibration, unlike + (cuts[starts] + cuts[ends]) / 2)
        likely, taken = np.flatnonzero(p_edit >= threshold), np.zeros(len(cuts), bool)
        for row in likely[np.argsort(-p_edit[likely], kind="stable")].tolist():
            start, end = starts[row], ends[row]
            if not taken[start : end + 1].any():
                taken[start : end + 1] = True
                evidence = _evidence((end - start) * HOP / RATE, unlike[row], cuts[start], cuts[end])
                yield Find(_seconds(start), _seconds(end), float(p_edit[row]), evidence)

    def cuts(self, frames: Frames, cuts: np.ndarray, threshold: float) -> Iterator[Find]:
        p_edit = chances(self.cut_calibration, cuts)
        peaks = (cuts == maximum_filter1d(cuts, 25)) & dips.amid_speech(frames) & (p_edit >= threshold)
        for frame in np.flatnonzero(peaks).tolist():
            evidence = ["The sound does not run on from one moment to the next, as at a cut."]
            yield Find(_seconds(frame), _seconds(frame), float(p_edit[frame]), evidence)


def _seconds(frame: int) -> float:
    return (int(frame) * HOP + FRAME // 2) / RATE


def _evidence(seconds: float, unlike: float, *cuts: float) -> list[str]:
    """The weightier first."""
    degree = "clearly" if unlike > 1 else "somewhat" if unlike > -1 else "only a little"
    sentences = [f"These {seconds:.2f} s differ {degree} in texture from the sound around them."]
    if ends := [name for name, odds in zip(("start", "end"), cuts, strict=True) if odds > -1]:
        sentences.insert(
            int(unlike > np.mean(cuts)),
            f"There is a trace of a cut at the {' and the '.join(ends)} of this stretch.",
        )
    return sentences
