"""Measure and prune the cache. It touches only files that it names the way the store does."""

import os
import re
import shutil
import time
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from seamline.engine.results import INDEX, LOG
from seamline.engine.store import Store, ref_sha256, refs_in

_OURS = re.compile(r"[0-9a-f]{64}(\.[a-z]+)?(\.[0-9a-f]{32}\.tmp)?")
# Only a speech server's takes have this setting. The first release kept no other copy of them.
_PAID_TAKE = b'"seed_sent":'


def _files(folder: Path) -> Iterator[tuple[Path, os.stat_result]]:
    for root, _, names in os.walk(folder):
        for name in filter(_OURS.fullmatch, names):
            try:
                yield Path(root, name), Path(root, name).lstat()
            except FileNotFoundError:  # a build renamed it just now
                continue


def _mirrors(store: Store) -> Iterator[tuple[Path, list[int]]]:
    """Each archive's or server's copies, with their sizes."""
    for home in store.mirrors.glob("*/"):
        if _OURS.fullmatch(home.name):
            yield home, [path.lstat().st_size for path in home.rglob("*") if path.is_file()]


def _total(sizes: list[int]) -> dict[str, int]:
    return {"files": len(sizes), "bytes": sum(sizes)}


def usage(store: Store) -> dict[str, Any]:
    steps = defaultdict(list)
    for path, state in _files(store.steps):
        steps[path.relative_to(store.steps).parts[0]].append(state.st_size)
    blobs = _total([state.st_size for folder in (store.blobs, store.shards) for _, state in _files(folder)])
    paid = _total([state.st_size for _, state in _files(store.paid)])
    sources = _total([size for _, sizes in _mirrors(store) for size in sizes])
    return {
        "cache": str(store.root),
        "bytes": blobs["bytes"] + sources["bytes"] + paid["bytes"] + sum(map(sum, steps.values())),
        "blobs": blobs,
        "sources": sources,
        "steps": {name: _total(sizes) for name, sizes in sorted(steps.items())},
        "paid": paid,
    }


def prune(store: Store, unused_days: float = 0, paid: bool = False) -> dict[str, int]:
    """Delete the results that no build has used for so long, and the blobs that only they held.

    A build that loses a blob to this makes it again. What was paid for goes only with `paid`.
    """
    store.migrate()
    cutoff, removed = time.time() - unused_days * 86_400, []
    needed: set[str] = set()

    def remove(path: Path, state: os.stat_result) -> None:
        path.unlink(missing_ok=True)
        removed.append(state.st_size)

    for folder in (store.steps, store.paid) if paid else (store.steps,):
        for path, state in sorted(_files(folder), reverse=True):  # a log before its index
            if path.suffix == INDEX:
                if not path.with_suffix(LOG).exists():
                    remove(path, state)
                continue
            fresh, take = state.st_mtime >= cutoff, path.is_relative_to(store.steps / "speak")
            entry = path.read_bytes() if path.suffix == LOG and (fresh or take) else b""
            if fresh or (take and not paid and _PAID_TAKE in entry):
                needed.update(map(ref_sha256, refs_in(entry)))
            else:
                remove(path, state)
    for path, state in chain(_files(store.blobs), _files(store.shards)):
        if state.st_mtime < cutoff and path.name not in needed:
            remove(path, state)
    for home, sizes in _mirrors(store):
        if home.stat().st_mtime < cutoff:
            shutil.rmtree(home, ignore_errors=True)
            removed += sizes
    return _total(removed)
