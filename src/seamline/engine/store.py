"""The cache on disk: blobs named by their hash, and step results named by their key.

Every write is a rename or an append, and every read is checked. So builds can share a cache, and be killed
at any moment.
"""

import io
import json
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from seamline.engine.results import Results, append, migrate
from seamline.errors import ServiceError
from seamline.io.canonical import file_sha256, sha256, to_json
from seamline.io.durable import flush

Ref = str  # "blob:" and the SHA-256 of the content
_REFS = re.compile(rb'"(blob:[0-9a-f]{64})"')


class DamagedCache(ServiceError):
    """A blob is gone or changed. After `Store.scrub`, the steps that made it run again."""


def default_cache() -> Path:
    base = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    return Path(os.environ.get("SEAMLINE_CACHE") or base / "seamline")


def ref_sha256(ref: Ref) -> str:
    return ref.removeprefix("blob:")


def refs_in(entry: bytes) -> list[Ref]:
    return [match.decode() for match in _REFS.findall(entry)]


def write_atomically(path: Path | str, data: bytes, *, durable: bool = False) -> None:
    """`durable` also survives a power cut; it is for what cannot be computed again."""
    temporary = f"{path}.{os.urandom(16).hex()}.tmp"
    if not os.path.isdir(folder := os.path.dirname(path) or "."):
        os.makedirs(folder, exist_ok=True)
    try:
        with open(temporary, "wb") as file:
            file.write(data)
            if durable:
                file.flush()
                os.fsync(file.fileno())
        os.replace(temporary, path)
        if durable:
            flush(Path(folder))
    except BaseException:
        Path(temporary).unlink(missing_ok=True)
        raise


@dataclass(frozen=True)
class Store:
    root: Path
    run: str = field(default_factory=lambda: os.urandom(8).hex(), compare=False)  # names this run's logs

    @property
    def blobs(self) -> Path:
        return self.root / "blobs"

    @property
    def steps(self) -> Path:
        return self.root / "steps"

    @property
    def shards(self) -> Path:
        """Shards on their way into a release."""
        return self.root / "shards"

    @property
    def mirrors(self) -> Path:
        """Source files that were unpacked or downloaded."""
        return self.root / "sources"

    @property
    def paid(self) -> Path:
        """Answers that cost money. Pruning keeps them unless told otherwise."""
        return self.root / "paid"

    @property
    def damage_mark(self) -> Path:
        """Left by a run that damage stopped, so that the next one repairs the cache."""
        return self.root / "damaged"

    def _blob(self, ref: Ref) -> str:
        return f"{self.root}/blobs/{ref[5:7]}/{ref[5:]}"

    def path(self, ref: Ref) -> Path:
        return Path(self._blob(ref))

    def open(self, ref: Ref) -> io.FileIO:
        """Unlike `get`, this checks nothing."""
        return io.FileIO(self._blob(ref))

    def put(self, data: bytes) -> Ref:
        ref = f"blob:{sha256(data)}"
        write_atomically(self._blob(ref), data)
        return ref

    def get(self, ref: Ref) -> bytes:
        try:
            with self.open(ref) as file:
                data = file.read()
        except FileNotFoundError:
            data = None
        if data is None or sha256(data) != ref_sha256(ref):
            raise DamagedCache(
                f"The cache entry {self.path(ref)} is missing or damaged. Run the build again."
            )
        return data

    def put_array(self, array: np.ndarray) -> Ref:
        buffer = io.BytesIO()
        np.save(buffer, array, allow_pickle=False)
        return self.put(buffer.getvalue())

    def get_array(self, ref: Ref) -> np.ndarray:
        return np.asarray(np.load(io.BytesIO(self.get(ref)), allow_pickle=False))

    def has_blobs(self, result: bytes) -> bool:
        return all(os.access(self._blob(ref), os.F_OK) for ref in refs_in(result))

    def migrate(self) -> None:
        for folder in self.steps.glob("*/"):
            migrate(folder)

    def results(self, step: str) -> Results:
        return Results(self.steps / step)

    def remember_all(self, step: str, results: Iterable[tuple[bytes, Any]]) -> None:
        append(self.steps / step, self.run, ((key, to_json(result)) for key, result in results))

    def remember(self, step: str, key: str, result: Any) -> None:
        self.remember_all(step, [(bytes.fromhex(key), result)])

    def recall(self, step: str, key: str) -> Any:
        """One stored result, or None where it is absent or damaged."""
        body = next(self.results(step).read(bytes.fromhex(key)))
        return body and json.loads(body)

    def scrub(self) -> int:
        """Delete the blobs whose content no longer matches their name, and count them."""
        damaged = [
            path for path in self.blobs.glob("*/*") if not path.suffix and file_sha256(path) != path.name
        ]
        for path in damaged:
            path.unlink(missing_ok=True)
        return len(damaged)
