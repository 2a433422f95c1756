"""A drawing that grows downwards: a title, a legend, then a frame with its marks."""

import html
import textwrap
import unicodedata
from collections.abc import Iterable

from seamline.io.markup import terminal
from seamline.pages.svg.scales import Scale, label

WIDTH, PHONE_WIDTH, MARGIN = 680, 360, 14
INK, MUTED, GRID = "#1b2027", "#5b626d", "#e6e6e6"
_SIZE, _LINE = 13, 20
_FONTS = "system-ui, -apple-system, 'Segoe UI', Roboto, Arial, sans-serif"
_NOT_XML = {0xFFFE: 0xFFFD, 0xFFFF: 0xFFFD}


def text_width(text: str, size: float = _SIZE) -> float:
    """A generous guess, since the reader's font is unknown."""
    return size * sum(1.0 if unicodedata.east_asian_width(char) in "WF" else 0.58 for char in text)


def cut(text: str, width: float, size: float = _SIZE) -> str:
    if text_width(text, size) <= width:
        return text
    text = text[: int(width)]
    while text_width(text + "…", size) > width:
        text = text[:-1]
    return text + "…"


def _wrapped(text: str, width: float, size: float = _SIZE) -> list[str]:
    fitting = len(cut(text, width, size))
    return textwrap.wrap(text, max(1, fitting), max_lines=3, placeholder="…") if text else []


def _escaped(value: object) -> str:
    if isinstance(value, float):
        return f"{round(value, 1) + 0.0:g}"
    return html.escape(terminal(value).translate(_NOT_XML))


class Canvas:
    def __init__(self, width: int = WIDTH) -> None:
        self.width = width
        self.bottom = 0.0  # of what has been drawn
        self._marks: list[str] = []

    def add(self, tag: str, text: str = "", /, **attributes: object) -> None:
        given = "".join(f' {key.replace("_", "-")}="{_escaped(value)}"' for key, value in attributes.items())
        self._marks.append(f"<{tag}{given}>{_escaped(text)}</{tag}>" if text else f"<{tag}{given}/>")

    def text(self, text: str, x: float, y: float, anchor: str = "start", fill: str = MUTED) -> None:
        """Centred on `y`."""
        self.add("text", text, x=x, y=y + 0.35 * _SIZE, text_anchor=anchor, fill=fill)

    def line(self, x: tuple[float, float], y: tuple[float, float], colour: str, **more: object) -> None:
        self.add("line", x1=x[0], x2=x[1], y1=y[0], y2=y[1], stroke=colour, **more)

    def dashes(self, x: tuple[float, float], y: tuple[float, float]) -> None:
        self.line(x, y, INK, stroke_dasharray="5 3")

    def box(self, x: tuple[float, float], y: tuple[float, float], colour: str) -> None:
        self.add("rect", x=min(x), y=min(y), width=max(x) - min(x), height=max(y) - min(y), fill=colour)

    def title(self, title: str) -> None:
        self.bottom += MARGIN
        for line in _wrapped(title, self.width - 2 * MARGIN, _SIZE + 3):
            self.bottom += _LINE
            self.add(
                "text", line, x=MARGIN, y=self.bottom - 6, fill=INK, font_size=_SIZE + 2, font_weight=600
            )

    def legend(self, colours: Iterable[tuple[str, str]]) -> None:
        x = float(self.width)
        for name, colour in colours:
            if x + 16 + text_width(name) > self.width - MARGIN:
                x, self.bottom = MARGIN, self.bottom + _LINE
            self.box((x, x + 10), (self.bottom - 12, self.bottom - 2), colour)
            self.text(name, x + 16, self.bottom - 7)
            x += 30 + text_width(name)

    def rows(self, names: list[str], room_right: float = 0) -> tuple[tuple[float, float], list[float]]:
        """A frame of named rows: its left and right edges, and the middle of each row."""
        names = [cut(name, self.width / 3) for name in names]
        left, top = MARGIN + max(map(text_width, names), default=0) + 10, self.bottom + 8
        middles = [top + 22 * (row + 0.5) for row in range(len(names))]
        for name, middle in zip(names, middles, strict=True):
            self.text(name, left - 10, middle, "end", INK)
        self.bottom = top + 22 * len(names)
        return (left, self.width - MARGIN - 16 - room_right), middles

    def y_axis(
        self, title: str, low: float, high: float, height: float, whole: bool = False
    ) -> tuple[tuple[float, float], Scale]:
        """A frame with a grid: its left and right edges, and the scale."""
        top = self.bottom + 16
        y = Scale(low, high, top + height, top)
        ticks = y.ticks(5, whole)
        left, right = MARGIN + 28 + max(text_width(label(tick)) for tick in ticks), self.width - MARGIN - 16
        for tick in ticks:
            self.line((left, right), (y(tick), y(tick)), GRID)
            self.text(label(tick), left - 6, y(tick), "end")
        turn = f"translate({MARGIN + 10} {top + height / 2:g}) rotate(-90)"
        self.add("text", title, transform=turn, text_anchor="middle", fill=MUTED)
        self.bottom = y.start
        return (left, right), y

    def x_axis(self, x: Scale, title: str = "", whole: bool = False, grid_from: float | None = None) -> None:
        widest = max(text_width(label(tick)) for tick in x.ticks(10, whole))
        ticks = x.ticks(min(10, int((x.end - x.start) / (widest + 16))), whole)
        for tick in ticks:
            at = x(tick)
            if grid_from is not None:
                self.line((at, at), (grid_from, self.bottom), GRID)
            self.line((at, at), (self.bottom, self.bottom + 4), MUTED)
            self.text(label(tick), at, self.bottom + 14, "middle")
        self.line((x.start, x.end), (self.bottom, self.bottom), MUTED)
        self.bottom += 22
        for line in _wrapped(title, self.width - 2 * MARGIN):
            self.text(line, self.width / 2, self.bottom + 12, "middle")
            self.bottom += _LINE

    def svg(self) -> bytes:
        """Render the drawing on white, so that it can be read on a dark page too."""
        height = round(self.bottom + MARGIN)
        lines = [
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{self.width}" height="{height}" '
            f'viewBox="0 0 {self.width} {height}" font-family="{_FONTS}" font-size="{_SIZE}">',
            '<rect width="100%" height="100%" fill="#fff"/>',
            *self._marks,
            "</svg>\n",
        ]
        return "\n".join(lines).encode()
