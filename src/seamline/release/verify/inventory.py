"""The files of a release against SHA256SUMS. Every other check reads its file through here."""

import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import TypeVar

from seamline.errors import InputError, NewerFormat
from seamline.io.canonical import file_sha256, sha256
from seamline.io.files import FileTree
from seamline.pipeline.findings import show
from seamline.release import names
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import small_file
from seamline.release.sums import sum_lines

T = TypeVar("T")

_PICKLE_SUFFIXES = (".pkl", ".pickle", ".joblib", ".pt", ".pth", ".ckpt")
_PICKLE_STARTS = tuple(bytes([0x80, protocol]) for protocol in range(2, 6))
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class Inventory:
    """Collects the problems. Each file is fetched once, and hashed on a second thread while it is parsed."""

    def __init__(self, tree: FileTree, title: str) -> None:
        self.tree, self.title = tree, title
        self.problems: list[str] = []
        self.listed: dict[str, str] = {}
        self.advance: Callable[[int], None] = lambda count: None
        self._hashed: set[str] = set()
        self._kept = ExitStack()
        self.close = weakref.finalize(self, self._kept.close)
        if not {names.SUMS, names.PROVENANCE, names.MANIFEST} & {*tree, *tree.passed}:
            raise InputError(
                f"{title} is not a release: it has no {names.SUMS}, {names.PROVENANCE} or {names.MANIFEST}."
            )
        for name, reason in sorted(tree.passed.items()):
            self.report(name, reason)
        self.sums = self.read(names.SUMS, small_file)
        self.digest = None if self.sums is None else sha256(self.sums)
        if self.sums is not None:
            self._list(self.sums)

    def report(self, name: str, *problems: str) -> None:
        self.problems += [f"{name}: {problem}" for problem in problems]

    def has(self, name: str) -> bool:
        """Whether the file is there or should be."""
        return name in self.tree or name in self.listed or name in self.tree.passed

    def read(self, name: str, parse: Callable[[Path], T], keep: bool = False) -> T | None:
        """Parse a file that the release must have. None, with the problem reported, where that fails.

        With `keep`, a download stays at its path until `close`, or until the inventory is dropped.
        """
        if name not in self.tree:
            if not self.has(name):
                self.report(name, "is missing")
            return None
        with ExitStack() as now, ThreadPoolExecutor(1) as thread:
            path = (self._kept if keep else now).enter_context(self.tree[name].borrow())
            position = len(self.problems)
            hashing = thread.submit(self._check_hash, name, path)
            try:
                return parse(path)
            except Damage as damage:
                self.report(name, str(damage))
            except NewerFormat:
                if not (self.problems or hashing.result()):  # otherwise the version may be part of the damage
                    raise
                self.report(name, "has a format version that this Seamline does not know")
            except OSError as error:
                self.report(name, f"cannot be read ({error.strerror or error})")
            finally:
                self.problems[position:position] = [f"{name}: {problem}" for problem in hashing.result()]
        return None

    def finish(self) -> None:
        """Hash the files that no check has read."""
        for name in sorted((self.listed.keys() - self._hashed) & self.tree.names):
            with self.tree[name].borrow() as path:
                self.report(name, *self._check_hash(name, path))

    def _check_hash(self, name: str, path: Path) -> list[str]:
        if name not in self.listed or name in self._hashed:
            return []
        self._hashed.add(name)
        try:
            with path.open("rb") as file:
                start = file.read(len(_LFS_POINTER))
            actual = file_sha256(path)
        except OSError as error:
            return [f"cannot be read ({error.strerror})"]
        self.advance(1)
        problems = []
        if actual != self.listed[name]:
            problems.append(
                "is a Git LFS pointer, not the file: run `git lfs pull`"
                if start == _LFS_POINTER
                else f"has changed: its SHA-256 is {actual}, but {names.SUMS} lists {self.listed[name]}"
            )
        if name.lower().endswith(_PICKLE_SUFFIXES) or start.startswith(_PICKLE_STARTS):
            problems.append(
                "is a pickle, which can run code and has no place in a release; it was not loaded"
            )
        return problems

    def _list(self, sums: bytes) -> None:
        if b"\r\n" in sums:
            self.report(
                names.SUMS, "has Windows line endings: check the release out with core.autocrlf=false"
            )
        malformed = []
        for number, line in enumerate(sum_lines(sums), 1):
            if not line:
                malformed.append(number)
            elif not names.is_inside(name := line[0]):
                self.report(
                    names.SUMS, f"lists {show(name)}, a path outside the release; it was not followed"
                )
            elif names.is_unhashed(name):
                self.report(names.SUMS, f"lists {name}, which is never hashed")
            elif name in self.listed:
                self.report(names.SUMS, f"lists {name} twice")
            else:
                self.listed[name] = line[1].lower()
        if malformed:
            more = f" (nor are {len(malformed) - 1} more)" if len(malformed) > 1 else ""
            self.report(names.SUMS, f"line {malformed[0]} is not a SHA-256 and a file name{more}")
        for name in sorted(self.listed.keys() - self.tree.names - self.tree.passed.keys()):
            self.report(name, "is missing")
        for name in sorted(self.tree.names - self.listed.keys()):
            if not names.is_unhashed(name):
                self.report(name, f"is an extra file: {names.SUMS} does not list it")
