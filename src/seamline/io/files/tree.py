"""The files of a folder, an archive or a URL, by name."""

import errno
import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from seamline.io import progress
from seamline.io.files.file import File, LocalFile
from seamline.io.files.listing import (
    RELEASE_SIGNS,
    Listing,
    filter_names,
    is_audio,
    is_hidden,
    is_inside,
    is_release,
    loose_name,
    walk,
)

_THREADS, _AT_ONCE = 8, 1_024


def absolute(path: str | Path) -> Path:
    """A link keeps the name that the user gave it, unless a `..` follows it."""
    plain, real = os.path.abspath(path), os.path.realpath(path)  # noqa: PTH100
    return Path(plain if os.path.realpath(plain) == real else real)


@dataclass(eq=False)
class FileTree:
    """Names are relative, with `/`. Only a tree with a `root` may name a file that lies outside it."""

    location: str  # for messages, so it holds no credential
    file: Callable[[str], File]
    listing: Callable[[], Listing]  # called when first needed: a table of pairs needs none
    root: Path | None = None  # of a folder on this machine
    chosen: str | None = None  # the one table or shard that the user named. A table may lie anywhere
    is_remote: bool = False  # each file is a download from a URL
    repo: str | None = None  # on the Hub
    revision: str | None = None  # as asked for
    commit: str | None = None
    moved: set[str] = field(default_factory=set)  # folders that paths name, whose files were found here

    @classmethod
    def of(cls, folder: Path, table: Path | None = None) -> "FileTree":
        """A folder on this machine. `services.locations.open_tree` opens any other."""
        root, chosen = absolute(folder), table and absolute(table)
        if chosen and chosen.is_relative_to(root):
            chosen = chosen.relative_to(root)
        return cls(
            str(folder),
            lambda name: LocalFile(root / name),
            lambda: ([], {}) if is_release(root) else walk(root),
            root,
            chosen.as_posix() if chosen else None,
        )

    @classmethod
    def listed(cls, location: str, files: Mapping[str, File], passed: Mapping[str, str] = {}) -> "FileTree":
        """A tree of remote or archived files, with the names that a local folder would give them."""

        def file(name: str) -> File:
            if name not in files or not is_inside(name):
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), f"{location}/{name}")
            return files[name]

        names, sifted = filter_names(files)
        sifted |= {name: reason for name, reason in passed.items() if not is_hidden(name)}
        return cls(location, file, lambda: (names, sifted))

    def without(self, names: Iterable[str]) -> "FileTree":
        gone = set(names)
        return replace(self, listing=lambda: ([name for name in self if name not in gone], self.passed))

    def subset(self, names: Iterable[str]) -> "FileTree":
        """A tree of just these files, from which no path leads out."""
        listing: Listing = sorted(names), {}
        return replace(self, listing=lambda: listing, root=None, moved=set())

    @cached_property
    def _listed(self) -> Listing:
        return self.listing()

    @cached_property
    def names(self) -> frozenset[str]:
        return frozenset(self)

    @cached_property
    def audio(self) -> list[str]:
        return list(filter(is_audio, self))

    @cached_property
    def others(self) -> list[str]:
        return sorted(self.names.difference(self.audio))

    @property
    def is_release(self) -> bool:
        return is_release(self.root) if self.root else self.names >= RELEASE_SIGNS

    @property
    def passed(self) -> dict[str, str]:
        """What is there and is not to be opened, with the reason."""
        return self._listed[1]

    def __iter__(self) -> Iterator[str]:
        return iter(self._listed[0])

    def __contains__(self, name: str) -> bool:
        return name in self.names

    def __getitem__(self, name: str) -> File:
        return self.file(name)

    def path(self, name: str) -> Path:
        """A local path with the file's bytes. It is fetched if need be."""
        return self.file(name).fetch()

    def fetch(self, names: Iterable[str]) -> Path:
        """A local folder that holds, by name, those of these files that the tree has."""
        if self.root:
            return self.root
        wanted, folder = [name for name in names if name in self], Path(os.devnull)
        with progress.bar("Fetching files", len(wanted)) as advance, ThreadPoolExecutor(_THREADS) as pool:
            for start in range(0, len(wanted), _AT_ONCE):
                batch = wanted[start : start + _AT_ONCE]
                for name, path in zip(batch, pool.map(self.path, batch), strict=True):
                    folder = path.parents[name.count("/")]
                    advance(1)
        return folder

    def has(self, name: str) -> bool:
        """Whether a table may name it: unlike `in`, this sees what lies around a local folder."""
        return name in self.names or bool(self.root and os.path.isfile(self.root / name))  # noqa: PTH113

    def find(self, typed: str) -> str:
        """The name that Windows or macOS would take a path for: with either slash, in any letter case.

        A path that matches no file, or several, stays as typed.
        """
        name = posixpath.normpath(typed.replace("\\", "/"))
        name = typed if name == typed else name  # one string, not two, for each of millions
        # A local folder is not listed just for this, and a path may lead out of it.
        if (not self.root or "names" in vars(self)) and name in self.names:
            return name
        if self.root and os.access(os.path.join(self.root, name), os.F_OK):  # noqa: PTH118
            return name
        found = "/" if name.startswith("/") else ""
        for piece in filter(None, name.split("/")):
            matches = [piece] if piece == ".." else self._spellings(found).get(loose_name(piece), ())
            if piece not in matches and len(matches) != 1:
                return name
            found = posixpath.join(found, piece if piece in matches else min(matches))
        return found

    @cached_property
    def _folders(self) -> dict[str, dict[str, set[str]]]:
        folders: dict[str, dict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
        for name in () if self.root else self:
            while name:
                name, _, child = name.rpartition("/")
                folders[name][loose_name(child)].add(child)
        return folders

    def _spellings(self, folder: str) -> dict[str, set[str]]:
        """What a folder holds, by loose name. A local one is read when it is first asked for."""
        if self.root and folder not in self._folders:
            spellings = self._folders[folder]
            with suppress(OSError):
                for child in (self.root / folder).iterdir():
                    spellings[loose_name(child.name)].add(child.name)
        return self._folders[folder]

    def candidates(self) -> list[str]:
        """The files that may describe the audio."""
        return [self.chosen] if self.chosen else self.others

    def locate(self, typed: str, manifest: str) -> str:
        """The audio that a manifest means. Its paths may start where its maker ran, on any machine."""
        path = posixpath.normpath(typed.strip().replace("\\", "/"))
        home = "" if posixpath.isabs(manifest) and not self.root else posixpath.dirname(manifest)
        first = posixpath.normpath(posixpath.join(home, path))
        if first in self.names:
            return first
        for name in self._as_written(path, home):
            if self.has(name):
                return self._inside(name)
        pieces = path.split("/")
        for cut in range(1, len(pieces)):
            for name in (posixpath.join(base, *pieces[cut:]) for base in (home, "")):
                if name in self.names:
                    self.moved.add("/".join(pieces[:cut]))
                    return name
        # A missing file elsewhere must not decide which folder all the names are relative to.
        return path if path[1:3] == ":/" else self._inside(first).lstrip("/")

    def _as_written(self, path: str, home: str) -> Iterator[str]:
        """Resolve a path against the manifest's folder, then against each folder above it."""
        above = len(self.root.parts) - 1 if self.root else 0
        for climb in range(home.count("/") + bool(home) + above + 1):
            yield posixpath.normpath(posixpath.join(home, *[".."] * climb, path))

    def _inside(self, name: str) -> str:
        """The name without any detour through the folders above."""
        if self.root and (whole := Path(os.path.normpath(self.root / name))).is_relative_to(self.root):
            return whole.relative_to(self.root).as_posix()
        return name
