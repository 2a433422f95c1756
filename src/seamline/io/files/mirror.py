"""Copies in the cache of files that lie in an archive or on a server, under their own names."""

import hashlib
import json
import os
from abc import abstractmethod
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.io.files.file import File, LocalFile
from seamline.io.files.listing import loose_name

_TAG = "Signature: 8a477f597d28d172789f06886806bc55\n"  # which tells backup programs that this is a cache


def digest(*values: Any) -> str:
    """Hash JSON values. Unlike `fingerprint`, this accepts file names that are not valid Unicode."""
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()


class Mirror:
    """The copies from one place. A copy's time stands for the version that it was made from.

    So a copy is made again when its original changes, and when someone edits the copy.
    """

    def __init__(self, cache: Path, key: str, name: str = "") -> None:
        self.home = cache.absolute() / digest(key)
        self.folder = self.home / "files" / name
        self.scratch = self.home / "partial"
        self.scratch.mkdir(parents=True, exist_ok=True)
        self.home.touch()  # for pruning
        if not (cache / "CACHEDIR.TAG").exists():
            (cache / "CACHEDIR.TAG").write_text(_TAG)

    @staticmethod
    def _time(version: str) -> int:
        return 10**9 + 2 * int(digest(version)[:7], 16)  # in the past, and even, as FAT needs

    def holds(self, name: str, version: str, size: int | None) -> bool:
        try:
            state = (self.folder / name).stat()
        except OSError:
            return False
        return state.st_mtime == self._time(version) and size in (None, state.st_size)

    def commit(self, partial: Path, name: str, version: str) -> None:
        os.utime(partial, (self._time(version),) * 2)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        partial.replace(self.folder / name)

    def write(self, name: str, version: str, chunks: Iterable[bytes]) -> None:
        partial = self.scratch / os.urandom(16).hex()
        try:
            with partial.open("wb") as file:
                file.writelines(chunks)
            self.commit(partial, name, version)
        finally:
            partial.unlink(missing_ok=True)

    def recall(self, note: str, version: str) -> Any:
        with suppress(OSError, ValueError, KeyError):
            return json.loads((self.home / note).read_bytes())[version]

    def remember(self, note: str, version: str, value: Any) -> None:
        (partial := self.scratch / os.urandom(16).hex()).write_text(json.dumps({version: value}))
        partial.replace(self.home / note)

    def keep_only(self, names: Collection[str], location: str) -> None:
        """Delete the copies whose originals are gone."""
        if self.recall("names.json", version := digest(sorted(names))):
            return
        if (self.home / "PARTIAL").exists() and len(set(map(loose_name, names))) < len(names):
            raise InputError(
                f"{location} has names that differ only in letter case, which the cache's disk cannot tell "
                "apart. Rename them, or put --cache on another disk."
            )
        for root, _, files in os.walk(self.folder, topdown=False):
            for path in (Path(root, file) for file in files):
                if path.relative_to(self.folder).as_posix() not in names:
                    path.unlink(missing_ok=True)
            with suppress(OSError):
                Path(root).rmdir()
        self.remember("names.json", version, True)


class Copy(File):
    """A file that is copied into a mirror when it is first needed."""

    def __init__(self, mirror: Mirror, name: str) -> None:
        self.mirror, self.name = mirror, name

    @abstractmethod
    def state(self) -> tuple[str, int | None]:
        """The version of the original, and its size if that is known."""

    @abstractmethod
    def copy(self) -> None: ...

    @property
    def is_copied(self) -> bool:
        return self.mirror.holds(self.name, *self.state())

    @property
    def size(self) -> int:
        return self.state()[1] or 0

    def fetch(self) -> Path:
        if not self.is_copied:
            self.copy()
        return self.mirror.folder / self.name

    def __reduce__(self) -> tuple[type[LocalFile], tuple[Path]]:
        """A worker gets the copy, and so needs no credential."""
        return LocalFile, (self.fetch(),)
