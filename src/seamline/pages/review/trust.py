"""Which clips deserve a listener first."""

import numpy as np

from seamline.pages.report import worst
from seamline.pages.report.worst import Key
from seamline.pipeline.samples import Samples

_DOUBTS = {"text_confidence": 1, "align_score": 1, "speaker_confidence": 1, "overlap_s": -1}
_SURE = 0.9  # no column above this is pointed out


def by_trust(samples: Samples) -> tuple[list[Key], np.ndarray, np.ndarray]:
    """The columns that decide, each sample's rank from the worst, and the number of its weakest column or -1.

    Trust is the product of the confidences, and falls by a factor of e with each second of overlap. A null
    is no doubt. With none of these columns, the order is the report's "worst first".
    """
    sided = (Key(name + side, sign) for name, sign in _DOUBTS.items() for side in samples.sample_type.parts)
    if keys := worst.present(samples, sided):
        values = [
            samples.numbers(name) if sign > 0 else np.exp(-samples.numbers(name)) for name, sign in keys
        ]
        factors = np.nan_to_num(values, nan=1)
        scores = factors.prod(axis=0)[:, None]
        weakest = np.where(factors.min(axis=0) < _SURE, factors.argmin(axis=0), -1)
    else:
        keys, weakest = worst.keys(samples), np.full(len(samples), -1)
        signed = [np.nan_to_num(sign * samples.numbers(name), nan=np.inf) for name, sign in keys]
        scores = np.column_stack([*signed, weakest])
    return keys, np.unique(scores, axis=0, return_inverse=True)[1].ravel(), weakest
