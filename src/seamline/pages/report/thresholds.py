"""What a plot of a filtered column shows: its values among the candidates, and where the rule cuts."""

from collections import Counter
from typing import Any

import numpy as np

from seamline.io.markup import terminal
from seamline.pages.report.plots import Plot
from seamline.pipeline.samples import Samples
from seamline.stages.clean.filter import BROKEN, Test
from seamline.stages.clean.rules import shown
from seamline.stages.transcribe.stage import UNTRANSCRIBED

_BINS, _BARS = 40, 12
_DECADES_BELOW = 2


def _tested(samples: Samples) -> Samples:
    """The samples that reached the filter."""
    found = samples.within("found")
    return found.take(np.flatnonzero(found.arrow(BROKEN).is_valid()))


def threshold_plot(samples: Samples, test: Test) -> Plot:
    tested = _tested(samples)
    values = [
        value
        for column in test.columns
        for value, untranscribed in zip(tested[column], tested[UNTRANSCRIBED], strict=True)
        if not (untranscribed and value is None)
    ]
    fails = np.zeros(len(values), bool)
    fails[[place for place, _ in test.rule.faults(values)]] = True
    unit, nulls = samples.fields[test.columns[0]].unit, values.count(None)
    plot = {
        "title": f"{terminal(test.title)}: {fails.sum():,} of {len(values):,} fail",
        "axis": terminal(test.name) + f" ({unit})" * bool(unit) + f"; {nulls:,} are null" * bool(nulls),
        "counted": "Parts" if len(test.columns) > 1 else "Samples",
    }
    return plot | (_histogram(values, fails, test.rule.bounds) if test.rule.bounds else _bars(values, fails))


def _histogram(values: list[Any], fails: np.ndarray, bounds: list[float]) -> Plot:
    numbers = np.array(values, dtype=np.float64)
    numbers, fails = numbers[np.isfinite(numbers)], fails[np.isfinite(numbers)]
    low, high = numbers.min(initial=min(bounds)), numbers.max(initial=max(bounds))
    # A share such as clipped_share is mostly 0, with its threshold far below its highest value.
    if log := bool(low >= 0 and 0 < 20 * min(bounds) < high):
        edges = np.geomspace(min(bounds) / 10**_DECADES_BELOW, high, _BINS + 1)
    else:
        edges = np.histogram_bin_edges([low, high], _BINS)
    counts = (np.histogram(numbers[side].clip(edges[0], edges[-1]), edges)[0] for side in (~fails, fails))
    edges_shown = [float(f"{edge:.9g}") for edge in edges]
    return {
        "kind": "threshold",
        "edges": edges_shown,
        "log": log,
        "bounds": bounds,
        "counts": [side.tolist() for side in counts],
    }


def _bars(values: list[Any], fails: np.ndarray) -> Plot:
    common = {value for value, _ in Counter(values).most_common(_BARS)}
    names = ["all others" if v not in common else "null" if v is None else terminal(shown(v)) for v in values]
    order = sorted(Counter(names).items(), key=lambda bar: (bar[0] == "all others", -bar[1], bar[0]))
    tally = Counter(zip(names, fails.tolist(), strict=True))
    return {
        "kind": "choices",
        "names": [name for name, _ in order],
        "counts": [[tally[name, side] for name, _ in order] for side in (False, True)],
    }
