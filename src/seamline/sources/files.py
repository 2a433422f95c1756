"""Source files: find them, hash them, and hold them to the hashes that a release recorded."""

import os
import posixpath
import random
from abc import abstractmethod
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from seamline.engine.hashes import hashes_on_workers
from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import Row
from seamline.io import progress
from seamline.io.files import FileTree
from seamline.io.markup import terminal
from seamline.io.tables.reader import read_table
from seamline.sample_types import CLIPS
from seamline.services.locations import Location, RecipeLocation, is_packed, needs_of, open_tree, reach, shown
from seamline.settings import Need, RecipePath
from seamline.sources.source import Estimate, Source
from seamline.sources.specs import ListingBuilder, SourceFile

HASHES = "sources.jsonl"
MISSING = "missing: no such file"
_BYTES_PER_S, _USUAL_CLIP_S = 20_000, 10  # 16 kHz speech as FLAC, in clips of a usual length
_MEASURED = 50  # files, since a web server has to be asked for each size


def relative_names(notes: list[str], tree: FileTree, typed: Iterable[str]) -> tuple[FileTree, dict[str, str]]:
    """The tree that names are relative to, and the name of each path in a table. None is absolute."""
    names = {path: tree.find(path) for path in dict.fromkeys(typed)}
    for path, name in names.items():
        if name[1:3] == ":/" and not Path(name).is_absolute():
            raise InputError(f"{path} is a path on a Windows drive. Write paths relative to the table.")
    if not any(map(os.path.isabs, names.values())):
        return tree, names
    if not (base := tree.root):  # the paths are those from before it was packed or uploaded
        return tree, {path: tree.locate(name, "") if name[0] == "/" else name for path, name in names.items()}
    whole = {path: os.path.normpath(base / name) for path, name in names.items()}
    if not all(Path(file).is_relative_to(base) for file in whole.values()):
        base = Path(os.path.commonpath([posixpath.dirname(file) for file in whole.values()]))
        notes.append(f"Source names are relative to {base}: give that folder to --sources.")
        tree = FileTree.of(base)
    return tree, {path: Path(file).relative_to(base).as_posix() for path, file in whole.items()}


def read_pins(table: Path) -> dict[str, str | None]:
    rows = read_table(table, required=("file", "sha256"), text=("file", "sha256")).rows
    return {row["file"]: row["sha256"] for row in rows}


def guess_size(out: ListingBuilder, location: str, size: int, count: int = 0) -> Estimate:
    """Estimate a source from its `count` of clips and `size` in bytes, without downloading it."""
    seconds = size / _BYTES_PER_S
    count = count or max(1, round(seconds / _USUAL_CLIP_S))
    out.summary.notes.append(f"The size of {location} is a rough guess, since its audio was not downloaded.")
    return Estimate(count if out.sample_type == CLIPS else 3 * count, seconds / count)  # three arms each


class Hashed(Mapping[str, SourceFile]):
    """The files that can be read, by name. Packed, since there may be millions."""

    def __init__(self, root: Path, names: list[str], digests: bytes, stamps: Sequence[int]) -> None:
        self._root, self._names = str(root), names  # the names are sorted
        self._digests, self._stamps = digests, stamps

    def __getitem__(self, name: str) -> SourceFile:
        at = bisect_left(self._names, name)
        if self._names[at : at + 1] != [name]:
            raise KeyError(name)
        return self._file(at)

    def _file(self, at: int) -> SourceFile:
        name, digest = self._names[at], self._digests[32 * at : 32 * at + 32].hex()
        return SourceFile(name, f"{self._root}/{name}", digest, self._stamps[at])

    def values(self) -> Iterator[SourceFile]:  # type: ignore[override]
        """Without a search for each name."""
        return map(self._file, range(len(self)))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def copies(self) -> tuple[int, str]:
        """How many files have the bytes of an earlier one, and the first such two."""
        _, firsts, which = np.unique(np.frombuffer(self._digests, "V32"), True, True)
        later = np.flatnonzero(firsts[which] != np.arange(len(self)))
        return len(later), "".join(
            f"{self._names[firsts[which[at]]]} and {self._names[at]}" for at in later[:1]
        )

    def sha256(self, name: str) -> str | None:
        return file.sha256 if (file := self.get(name)) else None


class FileSource(Source):
    """A source of audio files. `hashes` is in a release's recipe, and pins every file."""

    path: RecipeLocation
    """The source's folder, table or annotations file. It may be a zip, a tar or a URL."""
    hashes: RecipePath | None = None
    """The path of a table with the columns `file` and `sha256`, which give each source file's expected hash.
    A changed or unlisted file stops the build. You need not set `hashes`: a build adds it to the release's
    recipe.yaml."""

    def needs(self) -> list[Need]:
        return needs_of(self.path)

    def pins(self) -> dict[str, str | None]:
        return read_pins(self.hashes) if self.hashes else {}

    def open_folder(self, location: Location, store: Store) -> FileTree:
        is_plain = isinstance(location, Path) and location.is_dir()
        pins = {} if is_plain else self.pins()
        tree = open_tree(location, store, next(filter(pins.get, pins), None))
        if tree.chosen:
            raise InputError(f"{shown(location)} is not a folder of audio, or a zip or a tar of one.")
        return tree

    def locations(self, out: ListingBuilder) -> list[Location]:
        """The locations that the build will read."""
        return [out.context.audio_folder or self.path]

    @abstractmethod
    def named_files(self, out: ListingBuilder, store: Store) -> tuple[FileTree, list[str]]:
        """The file of each recording or part, found without opening any audio."""

    def estimate(self, out: ListingBuilder, store: Store) -> Estimate | None:
        if not (urls := [location for location in self.locations(out) if isinstance(location, str)]):
            return None
        for url in urls:
            home = reach(url, store)[0]
            if is_packed(home) and (archive := home[str(home.chosen)]).needs_download:
                return guess_size(out, shown(url), archive.size)
        tree, names = self.named_files(out, store)
        if (missing := sorted(set(names) - tree.names)) and not (tree.root or out.context.skip_bad):
            raise InputError(f"These files are listed, and are not in {tree.location}:", missing)
        files = sorted(tree.names.intersection(names))
        if not any(tree[name].needs_download for name in files):
            return None
        drawn = random.Random(0).sample(files, min(_MEASURED, len(files)))
        size = sum(tree[name].size for name in drawn) * len(files) // len(drawn)
        return guess_size(out, tree.location, size, len(names))

    def hashed(self, out: ListingBuilder, engine: Engine, tree: FileTree, names: Iterable[str]) -> Hashed:
        """Hash the files. Those that cannot be read go into `out.bad`."""
        ordered = sorted(set(names))
        if odd := [terminal(name) for name in ordered if terminal(name) != name or "\\" in name]:
            raise InputError(
                "These file names are not plain Unicode text, or hold a backslash. Rename them:", odd
            )
        root, readable, digests, stamps = tree.fetch(ordered), [], bytearray(), array("q")
        # Only in a local folder may a name lead elsewhere.
        present = ordered if tree.root else [name for name in ordered if name in tree]
        out.bad |= {} if tree.root else {name: MISSING for name in ordered if name not in tree}
        with progress.bar("Hashing sources", len(present)) as advance:
            hashes = hashes_on_workers(engine.local, engine.store, root, present)
            for name, (found, stamp) in zip(present, hashes, strict=True):
                if isinstance(found, str):
                    readable.append(name)
                    digests += bytes.fromhex(found)
                    stamps.append(stamp)
                else:
                    gone = isinstance(found, FileNotFoundError)
                    out.bad[name] = MISSING if gone else f"unreadable: {found.strerror}"
                advance(1)
        files = Hashed(root, readable, bytes(digests), stamps)
        self._check_pins(ordered, files, tree.location)
        rows = chain[Row](
            ({"file": file.name, "sha256": file.sha256} for file in files.values()),
            ({"file": name, "sha256": None} for name in ordered if name in out.bad and name not in files),
        )
        out.keep_table(engine.store, HASHES, rows)
        return files

    def _check_pins(self, names: list[str], files: Hashed, location: str) -> None:
        if self.hashes is None:
            return
        if not files:
            raise InputError(f"The source audio is not in {location}. Give its folder with --sources.")
        pinned = read_pins(self.hashes)
        changed = [
            f"{name}: {'changed' if sha256 else 'missing'} (recorded: {pinned.get(name) or 'no such file'})"
            for name, sha256 in zip(names, map(files.sha256, names), strict=True)
            if pinned.get(name.strip()) != sha256
        ]
        if changed:
            raise InputError(
                "These sources differ from the ones that the recipe pins. "
                "Restore them, or remove `source.hashes` to build a new release from them:",
                changed,
            )

    def describe(self, out: ListingBuilder, kind: str, **resolved: Any) -> None:
        """Add the source to the provenance and to the resolved recipe."""
        common = {"license": self.license, "credit": self.credit}
        out.provenance.sources.append({"name": kind, "kind": kind, **common, "hashes": f"inputs/{HASHES}"})
        out.provenance.recipe["source"] = {"kind": kind, **resolved, "hashes": f"inputs/{HASHES}", **common}
