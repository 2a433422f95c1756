"""What a scan finds, and which of several finds in one place is listed."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from seamline.seams.detector.model import Line

# Of two finds that start closer than this, the likelier is kept: an edit also raises the cues beside it.
APART_S = 1.0
# A point this near to a stretch is one of its ends.
_END_S = 0.25


@dataclass(frozen=True)
class Find:
    """A point, where `end_s` equals `time_s`, or a stretch."""

    time_s: float
    end_s: float
    p_edit: float
    evidence: list[str]

    def touches(self, other: "Find") -> bool:
        return self.time_s - _END_S <= other.end_s and other.time_s <= self.end_s + _END_S


def chances(calibration: Line, *inputs: np.ndarray) -> np.ndarray:
    return np.asarray(expit(calibration(np.column_stack(inputs)).clip(-30, 30)))


def merged(finds: Sequence[Find]) -> list[Find]:
    """The likeliest find of each edit, in time order."""
    kept: list[Find] = []
    for find in sorted(finds, key=lambda find: -find.p_edit):
        if not any(find.touches(other) or abs(find.time_s - other.time_s) < APART_S for other in kept):
            kept.append(find)
    return sorted(kept, key=lambda find: find.time_s)
