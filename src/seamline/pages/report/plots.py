"""The card's plots, each drawn from a small description."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import Any

from seamline.pages.svg.canvas import INK, WIDTH, Canvas
from seamline.pages.svg.scales import Scale
from seamline.stages.results.findings import number

Plot = dict[str, Any]

# For the arms, after Paul Tol's muted scheme. base.css has the same.
COLOURS = ("#44aa99", "#6f63c2", "#ddcc77", "#cc6677", "#88ccee", "#117733", "#aa4499", "#8a8f98")
_KINDS = {"model": "#0072b2", "feature": "#c77a00", "shortcut": "#8a8f98"}
_OUTCOMES = {"Passes": "#0072b2", "Fails": "#c77a00"}
_THINNEST = 1.5  # so that one sample among a million still shows


def _stack(counts: Sequence[int], scale: Scale) -> list[tuple[float, float]]:
    """Where each count of a stacked bar begins and ends."""
    sign = 1 if scale.end > scale.start else -1
    lengths = [sign * max(abs(scale(count) - scale.start), _THINNEST) if count else 0 for count in counts]
    return list(pairwise(accumulate(lengths, initial=scale.start)))


def _histogram(
    canvas: Canvas, plot: Plot, edges: Sequence[float], colours: Sequence[str], axis: str, height: float
) -> tuple[Scale, Scale]:
    bins = list(zip(*plot["counts"], strict=True))
    most = max(1, *map(sum, bins))
    sides, y = canvas.y_axis(plot.get("counted", "Samples"), 0, 1.05 * most, height, whole=True)
    x = Scale(edges[0], edges[-1], *sides, log=plot.get("log", False))
    for counts, (left, right) in zip(bins, pairwise(map(x, edges)), strict=True):
        gap = max(0.5, (right - left) / 20)
        for count, span, colour in zip(counts, _stack(counts, y), colours, strict=False):
            if count:
                canvas.box((left + gap, right - gap), span, colour)
    canvas.x_axis(x, axis, whole=plot.get("column") == "score")
    return x, y


def _distribution(canvas: Canvas, plot: Plot) -> None:
    canvas.title(plot["title"] + ", by arm" * bool(plot["arms"]))
    canvas.legend(zip(plot["arms"], COLOURS, strict=False))
    edges = [plot["start"] + index * plot["width"] for index in range(plot["bins"] + 1)]
    _histogram(canvas, plot, edges, COLOURS, plot["axis"], 170)


def _models(canvas: Canvas, plot: Plot) -> None:
    for panel in plot["panels"]:
        canvas.title(panel["title"])
        top = canvas.bottom + 8
        sides, middles = canvas.rows([line["title"] for line in panel["lines"]], room_right=36)
        x, bottom = Scale(panel["lowest"], 1, *sides), canvas.bottom
        canvas.x_axis(x, grid_from=top)
        canvas.dashes((x(panel["chance"]), x(panel["chance"])), (top, bottom))
        for line, y in zip(panel["lines"], middles, strict=True):
            colour, figure = _KINDS[line["kind"]], line["figure"]
            canvas.line((x(figure["low"]), x(figure["high"])), (y, y), colour, stroke_width=2.5)
            canvas.add("circle", cx=x(figure["value"]), cy=y, r=4.5, fill=colour)
            canvas.text(number(figure["value"]), x.end + 52, y, "end", INK)


def _threshold(canvas: Canvas, plot: Plot) -> None:
    canvas.title(plot["title"])
    canvas.legend(_OUTCOMES.items())
    axis = plot["axis"] + "; the first bar holds all lower values" * plot["log"]
    x, y = _histogram(canvas, plot, plot["edges"], list(_OUTCOMES.values()), axis, 120)
    for bound in plot["bounds"]:
        canvas.dashes((x(bound), x(bound)), (y.start, y.end))


def _choices(canvas: Canvas, plot: Plot) -> None:
    canvas.title(plot["title"])
    canvas.legend(_OUTCOMES.items())
    top, bars = canvas.bottom + 8, list(zip(*plot["counts"], strict=True))
    sides, middles = canvas.rows(plot["names"])
    x = Scale(0, 1.05 * max(map(sum, bars), default=1), *sides)
    canvas.x_axis(x, plot["counted"], whole=True, grid_from=top)
    for counts, y in zip(bars, middles, strict=True):
        for count, span, colour in zip(counts, _stack(counts, x), _OUTCOMES.values(), strict=True):
            if count:
                canvas.box(span, (y - 8, y + 8), colour)


_DRAWERS = {"distribution": _distribution, "models": _models, "threshold": _threshold, "choices": _choices}


def draw(plot: Plot, width: int = WIDTH) -> bytes:
    canvas = Canvas(width)
    _DRAWERS[plot["kind"]](canvas, plot)
    return canvas.svg()
