"""Source files on disk: find them, hash them, and hold them to the hashes that a release recorded."""

import os
import posixpath
from array import array
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from seamline.engine.hashes import stamped_hashes
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io import progress
from seamline.io.canonical import to_json_lines
from seamline.io.files import FileTree
from seamline.io.markup import terminal
from seamline.io.tables.reader import read_table
from seamline.settings import RecipePath
from seamline.sources.source import Source
from seamline.sources.specs import ListingBuilder, SourceFile

HASHES = "sources.jsonl"
MISSING = "missing: no such file"


def relative_names(notes: list[str], folder: Path, typed: Iterable[str]) -> tuple[Path, dict[str, str]]:
    """The folder that names are relative to, and the name of each path in a table. None is absolute."""
    tree = FileTree.of(folder)
    names = {each: tree.find(each) for each in dict.fromkeys(typed)}
    for each, name in names.items():
        if name[1:3] == ":/" and not Path(name).is_absolute():
            raise InputError(f"{each} is a path on a Windows drive. Write paths relative to the table.")
    if not any(map(os.path.isabs, names.values())):
        return folder, names
    whole = {each: os.path.normpath(Path(folder.absolute(), name)) for each, name in names.items()}
    base = Path(os.path.normpath(folder.absolute()))
    if not all(Path(path).is_relative_to(base) for path in whole.values()):
        base = Path(os.path.commonpath([posixpath.dirname(path) for path in whole.values()]))
        notes.append(f"Source names are relative to {base}: give that folder to --sources.")
    return base, {each: Path(path).relative_to(base).as_posix() for each, path in whole.items()}


class Hashed(Mapping[str, SourceFile]):
    """The files that can be read, by name. Packed, since there may be millions."""

    def __init__(self, root: Path, names: list[str], digests: bytes, stamps: Sequence[int]) -> None:
        self._root, self._names = str(root), names  # the names are sorted
        self._digests, self._stamps = digests, stamps

    def __getitem__(self, name: str) -> SourceFile:
        at = bisect_left(self._names, name)
        if self._names[at : at + 1] != [name]:
            raise KeyError(name)
        digest = self._digests[32 * at : 32 * at + 32].hex()
        return SourceFile(name, f"{self._root}/{name}", digest, self._stamps[at])

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self._names)

    def sha256(self, name: str) -> str | None:
        return file.sha256 if (file := self.get(name)) else None


class FileSource(Source):
    """A source whose audio lies on disk. `hashes` is in a release's recipe, and pins every file."""

    path: RecipePath
    hashes: RecipePath | None = None

    def hashed(self, out: ListingBuilder, store: Store, folder: Path, names: Iterable[str]) -> Hashed:
        """Those that cannot be read go into `out.bad`."""
        ordered = sorted(set(names))
        if odd := [terminal(name) for name in ordered if terminal(name) != name or "\\" in name]:
            raise InputError(
                "These file names are not plain Unicode text, or hold a backslash. Rename them:", odd
            )
        root, readable, digests, stamps = folder.absolute(), [], bytearray(), array("q")
        with progress.bar("Hashing sources", len(ordered)) as advance:
            for name, (found, stamp) in zip(
                ordered, stamped_hashes(store, (f"{root}/{n}" for n in ordered)), strict=True
            ):
                if isinstance(found, str):
                    readable.append(name)
                    digests += bytes.fromhex(found)
                    stamps.append(stamp)
                else:
                    gone = isinstance(found, FileNotFoundError)
                    out.bad[name] = MISSING if gone else f"unreadable: {found.strerror}"
                advance(1)
        files = Hashed(root, readable, bytes(digests), stamps)
        self._check_pins(ordered, files, folder)
        out.contents.inputs[HASHES] = to_json_lines(
            {"file": name, "sha256": files.sha256(name)} for name in ordered
        )
        return files

    def _check_pins(self, names: list[str], files: Hashed, folder: Path) -> None:
        if self.hashes is None:
            return
        if not files:
            raise InputError(f"The source audio is not in {folder}. Give its folder with --sources.")
        table = read_table(self.hashes, required=("file", "sha256"), text=("file", "sha256"))
        pinned = {row["file"]: row["sha256"] for row in table.rows}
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
