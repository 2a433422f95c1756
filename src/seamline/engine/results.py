"""A step's results on disk, many to a file.

Each thread of each run appends to logs of its own, and nothing is rewritten or locked. That holds on a
network file system, where a shared database would not. Beside each `.log` an `.idx` says where its entries
lie. An entry carries a checksum of its key and its body, so a torn or damaged one counts as absent.
"""

import copy
import hashlib
import os
import shutil
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np

from seamline.io.durable import flush

KEY_BYTES = 32
LOG, INDEX = ".log", ".idx"
_MOST_ENTRIES = 4_096  # a log is pruned whole
_READ_AT_ONCE = 2**24  # bytes. Each log is opened once for so many
_PLACE = np.dtype([("key", "<u8"), ("offset", "<u8"), ("size", "<u8")])  # with the key's first bytes
_open_logs: dict[tuple[Path, str, int, int], str] = {}


def _checksum(key: bytes, body: bytes) -> bytes:
    return hashlib.sha256(key.hex().encode() + body).hexdigest().encode()


def _body(key: bytes, entry: bytes) -> bytes | None:
    return entry[64:] if entry[:64] == _checksum(key, entry[64:]) else None


def _prefixes(keys: bytes) -> np.ndarray:
    """The first eight bytes of each key, as a number."""
    return np.frombuffer(keys, "<u8")[:: KEY_BYTES // 8]


def first_occurrences(keys: bytes) -> np.ndarray:
    """A mask of the keys that occur for the first time."""
    firsts = np.zeros(len(keys) // KEY_BYTES, bool)
    firsts[np.unique(_prefixes(keys), return_index=True)[1]] = True
    return firsts


def append(folder: Path, run: str, entries: Iterable[tuple[bytes, bytes]]) -> None:
    """Each key's body is on the disk before the next is asked for."""
    writer = (folder, run, os.getpid(), threading.get_ident())
    with ExitStack() as files:
        log = index = None
        for key, body in entries:
            if log is None or index is None:
                folder.mkdir(parents=True, exist_ok=True)
                # Names sort by age.
                name = _open_logs.setdefault(writer, f"{time.time_ns():016x}{run}{os.urandom(16).hex()}")
                log, index = (
                    files.enter_context(open(f"{folder}/{name}{end}", "ab")) for end in (LOG, INDEX)
                )
            entry, offset = _checksum(key, body) + body, log.tell()
            log.write(entry + b"\n")
            log.flush()
            index.write(key[:8] + offset.to_bytes(8, "little") + len(entry).to_bytes(8, "little"))
            index.flush()
            if index.tell() >= _MOST_ENTRIES * _PLACE.itemsize:
                files.close()
                del _open_logs[writer]
                log = index = None


class Results:
    """What a step's folder held when this was made. Of several results for a key, the newest counts."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._used = folder, set[int]()
        names = sorted(os.listdir(folder)) if folder.is_dir() else []
        self._logs = [name.removesuffix(INDEX) for name in names if name.endswith(INDEX)]
        indexes = [self._index(name) for name in self._logs]
        places = np.concatenate([np.empty(0, _PLACE), *indexes])
        order = np.argsort(places["key"], kind="stable")
        self._keys, self._offsets, self._sizes = (places[name][order] for name in ("key", "offset", "size"))
        self._homes = np.repeat(np.arange(len(indexes), dtype=np.int32), list(map(len, indexes)))[order]

    def _index(self, name: str) -> np.ndarray:
        try:
            data = (self._folder / f"{name}{INDEX}").read_bytes()
        except FileNotFoundError:  # pruned just now
            data = b""
        return np.frombuffer(data, _PLACE, len(data) // _PLACE.itemsize)

    def _ranges(self, keys: bytes) -> tuple[np.ndarray, np.ndarray]:
        wanted = _prefixes(keys)
        return np.searchsorted(self._keys, wanted, "left"), np.searchsorted(self._keys, wanted, "right")

    def made_by(self, run: str) -> int:
        """How many keys got a result in that run."""
        homes = [number for number, name in enumerate(self._logs) if name[16:32] == run]
        return len(np.unique(self._keys[np.isin(self._homes, homes)]))

    def listed(self, keys: bytes) -> np.ndarray:
        """Which of the keys, given end to end, seem to have a result. Only `read` checks."""
        return np.asarray(np.not_equal(*self._ranges(keys)))

    def only(self, keys: bytes) -> Self:
        """A copy that knows just these keys, and so is small enough to send to a worker."""
        distinct = first_occurrences(keys)
        firsts, ends = (bounds[distinct] for bounds in self._ranges(keys))
        counts, part = ends - firsts, copy.copy(self)
        kept = np.sort(np.repeat(ends - np.cumsum(counts), counts) + np.arange(counts.sum()))
        part._keys, part._offsets = self._keys[kept], self._offsets[kept]
        part._sizes, part._homes = self._sizes[kept], self._homes[kept]
        return part

    def read(self, keys: bytes) -> Iterator[bytes | None]:
        """Each key's body, or None."""
        firsts, ends = self._ranges(keys)
        sizes = np.zeros(len(ends), np.uint64)
        sizes[ends > firsts] = self._sizes[ends[ends > firsts] - 1]
        cuts = np.flatnonzero(np.diff(np.cumsum(sizes) // _READ_AT_ONCE)) + 1
        for start, stop in pairwise([0, *cuts.tolist(), len(ends)]):
            some = keys[start * KEY_BYTES : stop * KEY_BYTES]
            yield from self._newest(some, firsts[start:stop], ends[start:stop])

    def _newest(self, keys: bytes, firsts: np.ndarray, ends: np.ndarray) -> list[bytes | None]:
        """Try the last entry of each key's range, and the one before it wherever that is damaged."""
        bodies: list[bytes | None] = [None] * len(ends)
        waiting = np.flatnonzero(ends > firsts)
        while len(waiting):
            ends = ends - 1
            waiting = waiting[np.lexsort((self._offsets[ends[waiting]], self._homes[ends[waiting]]))]
            for own in np.split(waiting, np.flatnonzero(np.diff(self._homes[ends[waiting]])) + 1):
                for at, entry in zip(own.tolist(), self._entries(ends[own]), strict=False):
                    bodies[at] = _body(keys[at * KEY_BYTES : (at + 1) * KEY_BYTES], entry)
            waiting = waiting[[bodies[at] is None for at in waiting.tolist()] & (ends > firsts)[waiting]]
        return bodies

    def _entries(self, places: np.ndarray) -> Iterator[bytes]:
        """The bytes at these places of one log. None of them if it has just been pruned."""
        home = self._homes.item(places[0])
        path = f"{self._folder}/{self._logs[home]}{LOG}"
        if home not in self._used:
            self._used.add(home)
            with suppress(OSError):  # pruning goes by last use, and a shared cache holds others' files
                os.utime(path)
        offsets, sizes = self._offsets[places], self._sizes[places]
        damaged = np.maximum(offsets, sizes) >= 2**32
        offsets[damaged] = sizes[damaged] = 0
        with suppress(FileNotFoundError), open(path, "rb", buffering=0) as file:
            for offset, size in zip(offsets.tolist(), sizes.tolist(), strict=True):
                file.seek(offset)
                yield file.read(size)


def migrate(folder: Path) -> None:
    """Move a step's results into a log, if they lie one to a file as in the first release's cache.

    Some of them are the only copy of a paid take, so the log is flushed before they are deleted.
    """
    if not (paths := list(folder.glob(f"??/{'[0-9a-f]' * 2 * KEY_BYTES}"))):
        return
    logged, run = Results(folder), os.urandom(8).hex()

    def entries() -> Iterator[tuple[bytes, bytes]]:
        for path in paths:
            key = bytes.fromhex(path.name)
            with suppress(FileNotFoundError):  # another build has just moved it
                if not next(logged.read(key)) and (body := _body(key, path.read_bytes())):
                    yield key, body

    append(folder, run, entries())
    for path in [*folder.glob(f"*{run}*"), folder]:
        flush(path)
    for parent in {path.parent for path in paths}:
        shutil.rmtree(parent, ignore_errors=True)
