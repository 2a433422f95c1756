"""What "worst first" means for a release."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from seamline.pipeline.samples import Samples


class Key(NamedTuple):
    column: str
    sign: int  # 1 where low is bad, -1 where high is


# What listeners said comes before what a model guessed, and that before a formula.
_JOINS = (Key("score", 1), Key("p_edit", -1), Key("proxy", 1))
_CLIPS = (Key("score", 1), Key("wer", -1), Key("dnsmos", 1), Key("snr_db", 1))


def keys(samples: Samples) -> list[Key]:
    """The sort keys that have values. Each breaks the ties and orders the nulls of the one before."""
    return present(samples, _JOINS if len(samples.sample_type.parts) > 1 else _CLIPS)


def present(samples: Samples, wanted: Iterable[Key]) -> list[Key]:
    return [
        key
        for key in wanted
        if key.column in samples.fields
        and samples.fields[key.column].type in ("number", "integer")
        and samples.arrow(key.column).null_count < len(samples)
    ]


def worst(samples: Samples, most: int) -> list[np.ndarray]:
    """The positions of the worst: by all keys, then by all but the first, since few may have a score."""
    values = [key.sign * samples.numbers(key.column) for key in keys(samples)]
    orders = (np.lexsort(values[first:][::-1])[:most] for first in range(len(values)))
    return [order[~np.isnan(own[order])] for order, own in zip(orders, values, strict=True)]
