"""The hashes of files, remembered by size, times and inode as git does, so that each is read once."""

import errno
import hashlib
import os
import stat
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, islice
from pathlib import Path

from seamline.engine.executors import Executor, in_order
from seamline.engine.store import Store
from seamline.io.canonical import file_sha256

_STEP = "hashes"
# The coarsest clock of a file system. A file younger than this can change again and keep its times.
_TICK_NS = 2 * 10**9
_AT_ONCE, _THREADS = 1_024, 4
_BLOCK = 10_000  # files. Fewer take less time than starting a worker

Hashed = str | OSError


def _key(path: str, state: os.stat_result) -> bytes:
    figures = f"\0{state.st_size} {state.st_mtime_ns} {state.st_ctime_ns} {state.st_ino}"
    return hashlib.sha256(os.fsencode(path + figures)).digest()


def _stamp(key: bytes) -> int:
    return int.from_bytes(key[:8], signed=True)


def file_stamp(path: str) -> int | None:
    """A number that changes with the file. None where the path is not a file's."""
    try:
        state = _state(path)
    except ValueError:  # no path can be spelt so
        return None
    return None if isinstance(state, OSError) else _stamp(_key(path, state))


def is_untouched(path: str, stamp: int) -> bool:
    """True only where the file is surely the one that was hashed. Otherwise it has to be read."""
    return file_stamp(path) == stamp


def _state(path: str) -> os.stat_result | OSError:
    try:
        state = os.stat(path)
    except OSError as error:
        return error
    return state if stat.S_ISREG(state.st_mode) else OSError(errno.EINVAL, "not a regular file")


def _read(paths: Iterable[str]) -> list[Hashed]:
    hashes: list[Hashed] = []
    for path in paths:
        try:
            hashes.append(file_sha256(path))
        except OSError as error:
            hashes.append(error)
    return hashes


def file_hashes(store: Store, paths: Iterable[str]) -> Iterator[Hashed]:
    """For each absolute path its SHA-256, or why it has none."""
    return (found for found, _ in stamped_hashes(store, paths))


def stamped_hashes(store: Store, paths: Iterable[str]) -> Iterator[tuple[Hashed, int]]:
    """Hash files, each with a stamp for `is_untouched`. A file modified just now gets 0."""
    known, rest = store.results(_STEP), iter(paths)
    with ThreadPoolExecutor(_THREADS) as pool:
        while some := list(islice(rest, _AT_ONCE)):
            settled, states = time.time_ns() - _TICK_NS, {path: _state(path) for path in some}
            found: dict[str, Hashed] = {p: state for p, state in states.items() if isinstance(state, OSError)}
            files = {path: state for path, state in states.items() if not isinstance(state, OSError)}
            keys = {path: _key(path, state) for path, state in files.items()}
            bodies = zip(keys, known.read(b"".join(keys.values())), strict=True)
            found |= {path: body[1:-1].decode() for path, body in bodies if body}
            new = [path for path in files if path not in found]
            shares = [new[start::_THREADS] for start in range(min(_THREADS, len(new)))]
            for share, hashes in zip(shares, pool.map(_read, shares), strict=True):
                found.update(zip(share, hashes, strict=True))
            old = {p for p, state in files.items() if max(state.st_mtime_ns, state.st_ctime_ns) < settled}
            store.remember_all(
                _STEP, ((keys[p], found[p]) for p in new if p in old and isinstance(found[p], str))
            )
            yield from ((found[p], _stamp(keys[p]) if p in old else 0) for p in some)


def _block(store: Store, paths: list[str]) -> list[tuple[Hashed, int]]:
    return list(stamped_hashes(store, paths))


def hashes_on_workers(
    workers: Executor, store: Store, root: Path, names: Sequence[str]
) -> Iterator[tuple[Hashed, int]]:
    """`stamped_hashes` of a folder's files, shared among the workers where there are many."""
    paths = (f"{root}/{name}" for name in names)
    if len(names) <= _BLOCK or workers.workers == 1:
        return stamped_hashes(store, paths)
    calls = ((store, list(islice(paths, _BLOCK))) for _ in range(0, len(names), _BLOCK))
    return chain.from_iterable(in_order(workers.run(_block, calls)))


def note_hashes(store: Store, hashes: Mapping[str, str]) -> None:
    """Cache the hashes of large files that we have just written. Small ones are cheap to reread."""
    states = {path: os.stat(path) for path in hashes}
    store.remember_all(
        _STEP, ((_key(p, state), hashes[p]) for p, state in states.items() if state.st_size > 2**20)
    )
