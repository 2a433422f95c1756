"""What the page and the card's plots both show: the distribution, and the lines of the model table."""

import math
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.io.markup import terminal
from seamline.pages.report.plots import COLOURS, Plot
from seamline.pages.svg.scales import round_step
from seamline.pipeline.samples import Samples
from seamline.stages.results import Results
from seamline.stages.results.findings import METRICS, MODEL_TITLES, Outcome

_BINS = 20
_ARM_CHARACTERS = 28


def _round_bins(low: float, high: float) -> tuple[float, float, int]:
    """The start, width and number of bins with round edges."""
    width = round_step((high - low) / _BINS or 1.0)
    first = math.floor(low / width + 1e-9)
    return round(first * width, 9), width, math.floor(high / width + 1e-9) - first + 1


def distribution(samples: Samples) -> Plot:
    """A histogram of the scores, or else of the proxy, or else of the clips' lengths."""
    column: str | None
    if samples.arrow("score").null_count < len(samples):
        column, title, axis = "score", "Score distribution", "Score"
    elif len(samples.sample_type.parts) > 1 and samples.arrow("proxy").null_count < len(samples):
        column, title, axis = "proxy", "Proxy distribution", "Proxy (a formula over the sensors, not a label)"
    else:
        column, title, axis = None, "Length distribution", "Seconds"
    values = (samples.numbers(column) if column else samples.seconds()).round(6)
    if column == "score":
        start, width, bins = (-0.25, 0.5, 11) if np.any(values % 1 > 0) else (-0.5, 1.0, 6)
    else:
        start, width, bins = _round_bins(float(np.nanmin(values)), float(np.nanmax(values)))
    places = np.clip(np.floor((values - start) / width + 1e-9), 0, bins - 1)

    own = samples.arrow("arm").cast("string")
    arms = sorted(own.unique().to_pylist(), key=lambda arm: (arm is None, str(arm)))
    stacked = 1 < len(arms) <= len(COLOURS)
    codes = np.asarray(pc.index_in(own, pa.array(arms, "string")))
    groups = [codes == code for code in range(len(arms))] if stacked else [np.ones(len(own), bool)]
    return {
        "kind": "distribution",
        "title": title,
        "axis": axis,
        "column": column,
        "start": start,
        "width": width,
        "bins": bins,
        "arm_values": arms if stacked else [],
        "arms": [_legend(arm) for arm in arms] if stacked else [],
        "counts": [np.histogram(places[group], bins, (0, bins))[0].tolist() for group in groups],
    }


def _legend(arm: object) -> str:
    name = "(none)" if arm is None else terminal(" ".join(str(arm).split()))
    return name if len(name) <= _ARM_CHARACTERS else name[: _ARM_CHARACTERS - 1] + "…"


def panel(outcome: Outcome) -> dict[str, Any]:
    """One target's model table, on an axis from `lowest` to 1."""
    lines = [
        {
            "kind": "model",
            "title": MODEL_TITLES[model["name"]],
            "figure": model["figure"],
            "gain": model["gain"],
        }
        for model in reversed(outcome["models"])
    ]
    lines.append(
        {"kind": "feature", "title": "Best single feature", "figure": outcome["best_feature"]["figure"]}
    )
    if figure := outcome["hypothesis"]["figure"]:
        lines.append({"kind": "feature", "title": "Low step_concentration", "figure": figure})
    lines.append({"kind": "shortcut", "title": "Shortcuts", "figure": outcome["shortcuts"]["figure"]})
    lowest = min(outcome["chance"] - 0.1, *(line["figure"]["low"] for line in lines))
    return {
        "title": f"{outcome['title']}: {METRICS[outcome['metric']]}",
        "chance": outcome["chance"],
        "lowest": math.floor(round(lowest * 10, 6)) / 10,
        "lines": lines,
    }


def models(results: Results | None) -> Plot | None:
    panels = [panel(target) for target in (results["targets"] if results else ()) if target["status"] == "ok"]
    return {"kind": "models", "panels": panels} if panels else None
