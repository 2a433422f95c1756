"""`--sources`: where the audio of a recipe's sources lies today."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.io.files.archives import SUFFIX, is_archive
from seamline.io.files.listing import is_inside
from seamline.services.locations import Location, as_location, below, open_tree

PathLike = str | os.PathLike[str]
GivenSources = PathLike | Sequence[PathLike] | Mapping[str, PathLike]
NAME = r"[A-Za-z0-9][A-Za-z0-9._-]{0,59}"
ALL = ""  # in place of a name, for the location that holds every source
PROBES = 8  # the pinned files by which a source is recognised


def source_name(file_name: str) -> str:
    """The name that `init` gives the source in a folder or an archive."""
    return re.sub(r"[^a-z0-9]+", "-", SUFFIX.sub("", file_name).lower()).strip("-")[:50]


def parse_copies(given: GivenSources | None) -> dict[str, Location]:
    """Map sources to the locations of their copies. Each of `given` is a path, or `NAME=PATH`."""
    if isinstance(given, Mapping):
        return {name: as_location(path) for name, path in given.items()}
    copies: dict[str, Location] = {}
    for typed in [given] if isinstance(given, str | os.PathLike) else given or ():
        named = isinstance(typed, str) and not os.path.exists(typed) and re.fullmatch(f"({NAME})=(.+)", typed)  # noqa: PTH110
        name, path = (named[1], os.path.expanduser(named[2])) if named else (ALL, typed)  # noqa: PTH111
        if name in copies:
            raise InputError(
                "--sources takes one folder that holds every source, or NAME=PATH once for each."
            )
        copies[name] = as_location(path)
    return copies


def check_names(copies: Iterable[str], names: Sequence[str]) -> None:
    if unknown := sorted(set(copies) - {ALL, *names}):
        known = f"They are called {', '.join(names)}" if names else "Give the path alone"
        raise InputError(f"--sources: no source is called {unknown[0]}. {known}.")


def find_copy(home: Location, name: str, pins: Mapping[str, str], store: Store) -> Location | None:
    """The folder or archive, in or below `home`, of the source `name`. `pins` are some of its files.

    The first that has them all unchanged wins. Failing that, the one with most of them, so that the caller
    can say what changed, and then the one of that name.
    """
    pins = {file: sha256 for file, sha256 in pins.items() if is_inside(file)}  # a release may name anything
    best: tuple[tuple[int, int, bool], Location | None] = (0, 0, False), None
    for location, is_named in _candidates(home, name, pins, store):
        if is_named and not pins:
            return location
        with suppress(InputError):  # another archive may be damaged, and is not our concern
            tree = open_tree(location, store, next(iter(pins), None))
            present = [file for file in pins if tree.has(tree.find(file))]
            unchanged = sum(tree[tree.find(file)].sha256() == pins[file] for file in present)
            if pins and unchanged == len(pins):
                return location
            if (score := (unchanged, len(present) * is_named, is_named)) > best[0]:
                best = score, location
        if is_named and best[1] is None:
            best = best[0], location
    return best[1]


def _candidates(
    home: Location, name: str, pins: Mapping[str, str], store: Store
) -> Iterator[tuple[Location, bool]]:
    """Yield places to look, likely and cheap ones first, and whether each is named like the source."""
    if isinstance(home, Path) and re.fullmatch(NAME, name) and (home / name).is_dir():
        yield home / name, True
    tree: FileTree = open_tree(home, store)
    for child in sorted({file.partition("/")[0] for file in tree if "/" in file or is_archive(file)}):
        if source_name(child) == source_name(name):
            yield below(home, child), True
    if not pins:
        return
    ends = tuple(f"/{file}" for file in pins)
    found = (f"/{file}" for file in tree if f"/{file}".endswith(ends))
    for folder in sorted(
        {path.removesuffix(end)[1:] for path in found for end in ends if path.endswith(end)}
    ):
        yield below(home, folder) if folder else home, False
    for archive in filter(is_archive, tree):
        yield below(home, archive), False
