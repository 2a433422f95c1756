"""The cues of format version 1, which detectors that users fitted still read. They must not change."""

import numpy as np

from seamline.seams.detector.evidence import Summary
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.v1.cues import compare
from seamline.seams.detector.v1.profile import Profile, profiles


def read(
    a: tuple[np.ndarray, int], b: tuple[np.ndarray, int]
) -> tuple[dict[str, CueFeatures], Summary, Summary]:
    before, after = profiles(a, b)
    return compare(before, after), _summary(before), _summary(after)


def _summary(side: Profile) -> Summary:
    pitch_hz = None if side.periodicity < 0.4 else 100 * 2 ** side.pitch[2]
    return Summary(
        side.level, side.mean, side.seam[2], side.floor, side.pace[:2], pitch_hz, side.side.silent.mean()
    )
