"""Natural order, in which part 2 comes before 2a and 10."""

import re
from collections.abc import Sequence
from itertools import groupby
from pathlib import Path

from seamline.errors import InputError

_NUMBERED_FILE = re.compile(r"(.*?)\d+[a-z]?(\D*)", re.IGNORECASE)


def natural_key(label: str) -> list[tuple[int, int | str]]:
    """Numbers compare by value, so 1.10 follows 1.9. Letter case and punctuation do not count."""
    tokens = re.findall(r"\d+|[^\W\d_]+", label.casefold())
    return [(1, int(token)) if token.isdecimal() else (0, token) for token in tokens]


def _series(label: str) -> str:
    """What stands before the first number: `scene 2` and `Scene10` are of one series."""
    number = re.search(r"\d", label)
    return label[: number.start()].casefold().strip(" _-") + "#" if number else label


def order_parts(labels: Sequence[str]) -> list[str]:
    """Sort each run of numbered labels. Named ones, such as `intro`, keep their places."""
    ordered = [label for _, run in groupby(labels, _series) for label in sorted(run, key=natural_key)]
    latest: dict[str, str] = {}
    for label in ordered:
        earlier = latest.get(_series(label), label)
        if natural_key(earlier) > natural_key(label):
            raise InputError(
                f"Part {earlier} is listed before part {label}, with parts of other names between them, "
                "so the order is unclear. List the parts in the order in which to join them."
            )
        latest[_series(label)] = label
    return ordered


def order_wildcard(paths: Sequence[Path]) -> list[Path]:
    """Put numbered files in natural order if a shell listed them, as it does `part*.wav`: 1, 10, 2.

    That is three or more files whose names differ only in a number, that are in alphabetical order, and that
    leave out no such file of their folder. Any other list is in the order that somebody chose.
    """

    def pattern(path: Path) -> tuple[object, ...] | None:
        found = _NUMBERED_FILE.fullmatch(path.stem)
        return found and (path.parent, *found.groups(), path.suffix)

    names, patterns = [path.name for path in paths], set(map(pattern, paths))
    if len(paths) < 3 or len(patterns) > 1 or None in patterns or not paths[0].parent.is_dir():
        return list(paths)
    # Some locales skip punctuation when they sort.
    alphabetical = sorted(names), sorted(names, key=lambda name: re.sub(r"[\W_]", "", name.casefold()))
    in_folder = [path.name for path in paths[0].parent.iterdir() if pattern(path) in patterns]
    if names in alphabetical and sorted(in_folder) == sorted(names):
        return sorted(paths, key=lambda path: natural_key(path.stem))
    return list(paths)
