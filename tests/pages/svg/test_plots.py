from xml.etree import ElementTree

import pytest

from seamline.pages.report.plots import draw
from seamline.pages.svg.lines import line_plot
from seamline.pages.svg.scales import Scale


def marks(svg, tag):
    return list(ElementTree.fromstring(svg).iterfind(f"{{*}}{tag}"))


def place(svg, text, axis):
    (found,) = (mark for mark in marks(svg, "text") if mark.text == text)
    return float(found.get(axis))


@pytest.mark.parametrize(
    ("scale", "whole", "ticks"),
    [
        (Scale(-0.3, 0.7, 0, 1), False, [-0.2, 0, 0.2, 0.4, 0.6]),
        (Scale(0, 1.05, 0, 1), True, [0, 1]),
        (Scale(0, 1e6, 0, 1), True, [0, 2e5, 4e5, 6e5, 8e5, 1e6]),
        (Scale(1e-3, 0.5, 0, 1, log=True), False, [1e-3, 1e-2, 1e-1]),
    ],
)
def test_ticks_are_round_and_inside(scale, whole, ticks):
    assert scale.ticks(5, whole) == pytest.approx(ticks)


def test_a_curve_passes_over_the_labels_of_its_values():
    svg = line_plot("<T>\uffff", "Step", "Share", {"a & b": [(0, 0.2), (50, float("nan")), (100, 0.8)]}, 0.4)
    dots = [(float(mark.get("cx")), float(mark.get("cy"))) for mark in marks(svg, "circle")]
    assert [x for x, _ in dots] == [place(svg, "0", "x"), place(svg, "100", "x")]
    assert [y for _, y in dots] == pytest.approx([place(svg, "0.2", "y"), place(svg, "0.8", "y")], abs=5)
    assert {"<T>\ufffd", "a & b"} <= {mark.text for mark in marks(svg, "text")}


@pytest.mark.parametrize("curve", [[], [(3, 0.5)]])
def test_a_curve_needs_no_extent(curve):
    assert len(marks(line_plot("T", "x", "y", {"a": curve}), "circle")) == len(curve)


def test_bars_have_their_counts_heights_and_one_in_a_million_shows():
    plot = {"kind": "threshold", "title": "T", "axis": "x", "counted": "Samples", "log": False}
    svg = draw(plot | {"edges": [10, 20, 30, 40], "bounds": [20], "counts": [[0, 10**6, 250_000], [1, 0, 0]]})
    failed, tall, short = (float(mark.get("height")) for mark in marks(svg, "rect")[3:])
    assert failed >= 1 and short == pytest.approx(tall / 4, abs=0.1)
    assert float(marks(svg, "line")[-1].get("x1")) == place(svg, "20", "x")


def test_a_narrow_plot_wraps_its_title():
    title = "dnsmos is at least 3.2 and at most 5: 1,204 of 10,000 fail"
    svg = draw(
        {"kind": "choices", "title": title, "counted": "Samples", "names": ["a"], "counts": [[1], [2]]}, 360
    )
    assert " ".join(line.text for line in marks(svg, "text")[:2]) == title
