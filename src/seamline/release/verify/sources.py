"""The source files: the samples against the release's list of them, and a folder against that list."""

import posixpath
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audio.decode import SUFFIXES
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io import progress
from seamline.io.canonical import file_sha256
from seamline.io.files import FileTree
from seamline.pipeline.findings import listing
from seamline.release import names
from seamline.release.format import Document, Provenance
from seamline.release.parsing.documents import json_object, record, utf8
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import Manifest, places, unequal
from seamline.services.locations import Location, Missing, open_tree, reach, shown
from seamline.services.source_copies import ALL, PROBES, GivenSources, check_names, find_copy, parse_copies

# Another kind's samples come from inside its files, or from no file.
_WHOLE_FILES = ("pairs", "recordings")
# A line as the writer spells it. Any other is parsed as JSON.
_PLAIN = r'^\{"file":"(?P<file>[^"\\\x00-\x1f]*)","sha256":"(?P<sha256>[0-9a-f]{64})"\}\n?$'
_BATCH_BYTES, _BATCH_FILES = 2 << 20, 4_096


class _Pin(Document):
    file: str
    sha256: str | None  # null for a file that was skipped as missing or unreadable


@dataclass(frozen=True)
class Pins:
    """Each source file's name, once, and its hash. Both are bytes."""

    files: pa.ChunkedArray
    hashes: pa.ChunkedArray

    def __len__(self) -> int:
        return len(self.files)

    def items(self, rows: np.ndarray | None = None) -> Iterator[tuple[str, str]]:
        table = pa.table([self.files, self.hashes], ["file", "sha256"])
        for batch in (table if rows is None else table.take(rows)).to_batches(_BATCH_FILES):
            for name, sha256 in zip(*batch.to_pydict().values(), strict=True):
                yield name.decode(errors="surrogatepass"), sha256.decode(errors="surrogatepass")

    def of(self, files: pa.ChunkedArray) -> pa.ChunkedArray:
        """Null for a file that has no pin."""
        return self.hashes.take(pc.index_in(files.cast(pa.binary()), self.files))


def _batches(path: Path) -> Iterator[list[pa.Array]]:
    with path.open("rb") as file:
        while lines := file.readlines(_BATCH_BYTES):
            with suppress(pa.ArrowInvalid):  # not UTF-8, which the parser below says in its words
                if not (plain := pc.extract_regex(pa.array(lines).cast(pa.string()), _PLAIN)).null_count:
                    yield [column.cast(pa.binary()) for column in plain.flatten()]
                    continue
            pins = [record(_Pin, json_object(line)) for line in lines]
            pairs = [(utf8(pin.file), utf8(pin.sha256)) for pin in pins if pin.sha256]
            yield [pa.array([pair[at] for pair in pairs], pa.binary()) for at in (0, 1)]


def read_pins(inventory: Inventory, provenance: Provenance) -> Pins | None:
    """None where a list cannot be read."""
    batches = []
    for prefix, name in sorted({(s.prefix, s.hashes) for s in provenance.sources if s.hashes}):
        if (found := inventory.read(name, lambda path: list(_batches(path)))) is None:
            return None
        for files, hashes in found:
            batches.append(
                [pc.binary_join_element_wise(utf8(prefix), files, b"") if prefix else files, hashes]
            )
    files, hashes = (pa.chunked_array([batch[at] for batch in batches], pa.binary()) for at in (0, 1))
    # The writer's list is in order, which spares a table of all the names. Of two lines, the last counts.
    if pc.any(pc.less_equal(files[1:], files[:-1])).as_py() and len(once := pc.unique(files)) < len(files):
        last = len(files) - 1 - places(once, files[::-1])
        files, hashes = files.take(last), hashes.take(last)
    return Pins(files, hashes)


def unpinned(pins: Pins, manifest: Manifest, provenance: Provenance) -> Iterator[str]:
    for side in provenance.sample_type.parts:
        files = manifest.table[f"file{side}"]
        wrong = unequal(pins.of(files), manifest.table[f"file_sha256{side}"].cast(pa.binary()))
        for source in (source for source in provenance.sources if source.kind not in _WHOLE_FILES):
            wrong = wrong[~np.asarray(pc.starts_with(files.take(wrong), source.prefix).fill_null(False))]
        for uid, name in zip(manifest.uids_at(wrong), files.take(wrong).to_pylist(), strict=True):
            yield f"{uid}: the hash of its source {name} is not the one pinned in {names.INPUTS}/"


@dataclass(frozen=True)
class SourceTrees:
    """Each source's files, by the prefix that the release puts before their names."""

    trees: dict[str, FileTree]

    def of(self, name: str) -> tuple[FileTree, str]:
        """The tree, and the name in that tree."""
        prefix = max(filter(name.startswith, self.trees), key=len)
        return self.trees[prefix], name.removeprefix(prefix)

    def path(self, name: str) -> Path:
        tree, name = self.of(name)
        return tree.path(tree.find(name))


@contextmanager
def opened_sources(sources: GivenSources) -> Iterator[Callable[[Pins, Provenance], SourceTrees]]:
    """Fails now if they are not there. Archives and downloads go into a folder that no build has used."""
    with tempfile.TemporaryDirectory(prefix="seamline-") as scratch:
        copies, store = parse_copies(sources), Store(Path(scratch))
        for location in copies.values():
            try:
                reach(location, store)
            except Missing:
                raise InputError(f"--sources: {location} is not a folder, an archive or a URL.") from None
        yield partial(_trees, copies, store)


def _trees(copies: dict[str, Location], store: Store, pins: Pins, provenance: Provenance) -> SourceTrees:
    names = [str(source.model_dump().get("name")) for source in provenance.sources]
    check_names(copies, names)
    trees = {}
    for name, prefix in zip(names, (source.prefix for source in provenance.sources), strict=True):
        rows = np.flatnonzero(pc.starts_with(pins.files, prefix))[:PROBES]
        if not (some := {file.removeprefix(prefix): sha256 for file, sha256 in pins.items(rows)}):
            continue
        if not (location := copies.get(name) or copies.get(ALL)):
            raise InputError(f"--sources does not say where {name} lies. Add --sources {name}=PATH.")
        if prefix and name not in copies and not (location := find_copy(location, name, some, store)):
            trees[prefix] = FileTree.listed(shown(copies[ALL]), {})
            continue
        tree = open_tree(location, store, first := next(iter(some)))
        if tree.chosen not in (None, first):
            raise InputError(f"--sources: {shown(location)} is not a folder or an archive.")
        # A remote tree is listed now, not by several threads at once.
        trees[prefix] = tree.subset([first]) if tree.chosen else tree if tree.root else tree.subset(tree)
    return SourceTrees(trees)


def source_problems(
    trees: SourceTrees, pins: Pins, manifest: Manifest | None, provenance: Provenance
) -> Iterator[str]:
    faults, rest, fault_of = {}, pins.items(), partial(_fault, trees)
    with progress.bar("Hashing sources", len(pins)) as advance, ThreadPoolExecutor(4) as pool:
        while batch := dict(islice(rest, _BATCH_FILES)):
            for name, fault in zip(batch, pool.map(fault_of, batch, batch.values()), strict=True):
                advance(1)
                if fault:
                    faults[name] = fault
    for prefix, tree in trees.trees.items():
        missing = [
            name for name, fault in faults.items() if fault == "is missing" and name.startswith(prefix)
        ]
        if len(missing) > 1 and len(missing) == pc.sum(pc.starts_with(pins.files, prefix)).as_py():
            yield f"{tree.location}: holds none of the {len(missing)} source files, such as {min(missing)}"
            faults = {name: fault for name, fault in faults.items() if not name.startswith(prefix)}
    users: dict[str, dict[str, None]] = defaultdict(dict)
    for side in provenance.sample_type.parts if manifest and faults else ():
        assert manifest
        for uid, name in zip(manifest.uids, manifest.column(f"file{side}"), strict=True):
            if name in faults:
                users[name][uid] = None
    for name, fault in faults.items():
        yield f"source {name}: {fault}" + (f" (used by {listing(users[name])})" if users[name] else "")


def _fault(trees: SourceTrees, name: str, sha256: str) -> str | None:
    tree, name = trees.of(name)
    # A table may name audio beside its folder, as `../audio/a.wav`. Nothing else out there is opened.
    climbed = posixpath.normpath(name)
    while climbed.startswith("../") and posixpath.splitext(name)[1].lower() in SUFFIXES:
        climbed = climbed[3:]
    if not names.is_inside(climbed.replace(":", "")) or name[1:2] == ":":
        return "is a path outside the sources, and was not followed"
    try:
        found = tree.find(name)
        if not (tree.root or found in tree) or not (path := tree.path(found)).is_file():
            return "is missing"
        return None if file_sha256(path) == sha256 else f"has changed: its SHA-256 is no longer {sha256}"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    except ValueError:
        return "is not a possible file name"
