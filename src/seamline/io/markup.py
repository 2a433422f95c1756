"""Keep users' text as text in Markdown, CSV and the terminal."""

import re
from collections.abc import Iterable, Sequence

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
# An underscore inside a word is not emphasis, and most column names have one.
_MARKDOWN = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def terminal(value: object) -> str:
    """Show control characters instead of letting the terminal obey them."""
    return _CONTROL.sub(lambda match: ascii(match[0])[1:-1], str(value))


def markdown(value: object) -> str:
    """One line of literal text, safe inside a sentence or a table cell."""
    line = terminal(" ".join(str(value).split()))
    return _MARKDOWN.sub(r"\\\g<0>", line).translate(_ENTITIES)


def code(value: object) -> str:
    """A name as inline code, or as escaped text where code could not hold it."""
    return f"`{value}`" if re.fullmatch(r"[\w./@:+= -]+", str(value)) else markdown(value)


def plural(count: int, noun: str, verb: str = "") -> str:
    """Format a count with its noun, and any verb: "1 clip has", "2 clips have"."""
    if count == 1 and verb:
        verb = {"are": "is", "were": "was", "have": "has"}.get(verb, f"{verb}s")
    return f"{count} {noun}{'s' * (count != 1)} {verb}".rstrip()


def size(count: float) -> str:
    """Format a number of bytes as MB, GB or TB."""
    scale, unit = (1e12, "TB") if count >= 1e12 else (1e9, "GB") if count >= 1e9 else (1e6, "MB")
    return f"{count / scale:,.1f} {unit}"


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> str:
    """A Markdown table of cells that are already escaped."""
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(map(str, line)) + " |" for line in lines)


def csv_cell(value: object) -> object:
    """Quote text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")):
        return "'" + value
    return value


def from_csv_cell(cell: str) -> str:
    return cell[1:] if csv_cell(cell[1:]) == cell else cell
