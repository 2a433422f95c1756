"""A plot of a few curves."""

import math
from collections.abc import Mapping, Sequence

from seamline.pages.svg.canvas import Canvas
from seamline.pages.svg.scales import Scale

_COLOURS = ("#0072b2", "#c77a00", "#117733", "#aa4499", "#8a8f98")
_MOST_DOTS = 40


def _span(values: Sequence[float], padding: float) -> tuple[float, float]:
    low, high = min(values, default=0), max(values, default=1)
    room = padding * (high - low) if high > low else 0.5
    return low - room, high + room


def line_plot(
    title: str,
    x_axis: str,
    y_axis: str,
    curves: Mapping[str, Sequence[tuple[float, float]]],
    level: float | None = None,
) -> bytes:
    """Up to five named curves of (x, y), where x counts something. `level`, such as chance, is dashed."""
    finite = [[(x, y) for x, y in curve if math.isfinite(y)] for curve in curves.values()]
    across, up = ([point[axis] for curve in finite for point in curve] for axis in (0, 1))
    canvas, colours = Canvas(), _COLOURS[: len(curves)]
    canvas.title(title)
    canvas.legend(zip(curves, colours, strict=True))
    edges, y = canvas.y_axis(y_axis, *_span(up if level is None else [*up, level], 0.06), height=220)
    x = Scale(*_span(across, 0), *edges)
    canvas.x_axis(x, x_axis, whole=True)
    if level is not None:
        canvas.dashes(edges, (y(level), y(level)))
    for curve, colour in zip(finite, colours, strict=True):
        points = " ".join(f"{x(one):.1f},{y(other):.1f}" for one, other in curve)
        canvas.add("polyline", points=points, fill="none", stroke=colour, stroke_width=2)
        for one, other in curve if len(curve) <= _MOST_DOTS else ():
            canvas.add("circle", cx=x(one), cy=y(other), r=3, fill=colour)
    return canvas.svg()
