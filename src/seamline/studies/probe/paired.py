"""The difference between two conditions on the same clips, with a 95 % interval."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import numpy as np

from seamline.stats import mean_margin
from seamline.studies.probe.clips import Clip

Scores = Mapping[str, float]  # uid -> the mean over seeds, which are not independent trials
FEWEST_GROUPS = 5


def paired(clips: Sequence[Clip], first: Scores, second: Scores) -> dict[str, Any]:
    """Clips that share words or a speaker are not independent, so the widest of three intervals stands."""
    both = [clip for clip in clips if clip.uid in first and clip.uid in second]
    gaps = [first[clip.uid] - second[clip.uid] for clip in both]
    mean = fmean(gaps) if gaps else None
    if mean is None or len(both) < FEWEST_GROUPS:
        return {"difference": mean, "interval": None, "clips": len(both), "grouped_by": None}
    groupings = {
        "clip": [clip.uid for clip in both],
        "text": [clip.flat for clip in both],
        "speaker": [clip.speaker or clip.uid for clip in both],
    }
    flat = len(gaps) - max(Counter(gaps).values()) < FEWEST_GROUPS
    widths = {
        name: mean_margin(np.array(gaps), np.array(groups), shares=flat)
        for name, groups in groupings.items()
        if len(set(groups)) >= FEWEST_GROUPS
    }
    widest = max(widths, key=widths.__getitem__)
    interval = [mean - widths[widest], mean + widths[widest]]
    return {"difference": mean, "interval": interval, "clips": len(both), "grouped_by": widest}


def mean_of(clips: Sequence[Clip], scores: Scores) -> float | None:
    values = [scores[clip.uid] for clip in clips if clip.uid in scores]
    return fmean(values) if values else None
