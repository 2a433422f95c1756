"""Paid answers on disk, a file for each question. Pruning keeps them unless told otherwise."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from seamline.engine.store import Store, write_atomically
from seamline.errors import refuse_newer
from seamline.io.canonical import fingerprint, to_readable_json
from seamline.io.progress import log

FORMAT_VERSION = 1


@dataclass(frozen=True)
class ResponseCache:
    """One service's answers. `field` is the key that holds the answer in each file."""

    store: Store
    service: str
    field: str = "reply"

    def _path(self, key: str) -> Path:
        return self.store.paid / self.service / key[:2] / f"{key}.json"

    def load(self, key: str) -> Any:
        """None where there is no answer."""
        path = self._path(key)
        try:
            kept = json.loads(path.read_bytes())
            refuse_newer(path, kept["format_version"], FORMAT_VERSION)
            answer = kept[self.field]
            # The checksum of a chat reply may leave out its key.
            if kept["sha256"] in (fingerprint(key, answer), fingerprint(answer)):
                with suppress(OSError):  # pruning goes by last use, and a shared cache holds others' files
                    os.utime(path)
                return answer
        except FileNotFoundError:
            return None
        except (ValueError, LookupError, TypeError):
            pass
        log.warning("%s is damaged, so its question is asked again.", path)
        return None

    def save(self, key: str, answer: Any) -> None:
        kept = {"format_version": FORMAT_VERSION, self.field: answer, "sha256": fingerprint(key, answer)}
        write_atomically(self._path(key), to_readable_json(kept), durable=True)

    def once(self, key: str, ask: Callable[[], Any]) -> Any:
        """The kept answer, or else a new one, which no other thread or build pays for meanwhile."""
        with self.alone(key[:3]):
            if (answer := self.load(key)) is None:
                self.save(key, answer := ask())
            return answer

    @contextmanager
    def alone(self, name: str, waiting: str = "") -> Iterator[None]:
        from filelock import FileLock, Timeout

        lock = FileLock(self.store.root / "locks" / f"{self.service}-{name}")
        try:
            lock.acquire(timeout=0)
        except Timeout:
            if waiting:
                log.info(waiting)
            lock.acquire()
        try:
            yield
        finally:
            lock.release()
