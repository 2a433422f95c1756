"""The .npz of embeddings against the manifest."""

import hashlib
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

import numpy as np

from seamline.pipeline.findings import show
from seamline.release.parsing import Damage
from seamline.release.vectors import Vectors
from seamline.release.verify.manifest import Manifest, Report

_UNIT_TOLERANCE = 1e-3


class Hashes:
    """The SHA-256 of each sample's values, by its position in the manifest."""

    def __init__(self, count: int) -> None:
        self._digests = np.zeros(count, "V32")

    def add(self, position: int, values: np.ndarray) -> None:
        self._digests[position] = hashlib.sha256(values.tobytes()).digest()

    def __getitem__(self, position: int) -> str | None:
        digest: bytes = self._digests[position].tobytes()
        return digest.hex() if digest != bytes(32) else None


def check_embeddings(path: Path, shape: tuple[int, int], manifest: Manifest, report: Report) -> Hashes:
    hashes = Hashes(len(manifest))
    with closing(Vectors(path, shape, manifest.uids)) as file:
        for uid, position in _entries(file, manifest, report):
            try:
                vectors = file.read(uid, position)
            except Damage as damage:
                report(f"{uid}: {damage}")
                continue
            if position is not None:
                hashes.add(position, vectors)
                for problem in _problems(vectors):
                    report(f"{uid}: {problem}")
    return hashes


def _entries(file: Vectors, manifest: Manifest, report: Report) -> Iterator[tuple[str, int | None]]:
    if (stored := file.names()) is None:
        yield from zip(manifest.uids, range(len(manifest)), strict=True)
        return
    found = []
    for name, count in stored:
        if (uid := name.removesuffix(".npy")) == name:
            report(f"holds {show(name)}, which is not an array; it was not loaded")
            continue
        if count > 1:
            report(f"{uid}: is stored {count} times")
        found.append(uid)
        yield uid, manifest.index.get(uid)
    for problem in manifest.uid_differences(found, manifest.uids):
        report(problem)


def _problems(vectors: np.ndarray) -> Iterator[str]:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))
    if not np.abs(lengths - 1).max() <= _UNIT_TOLERANCE:
        if not (np.isfinite(lengths).all() and lengths.all()):
            yield "holds a vector that is zero or not finite"
            return
        yield "holds a vector that is not of unit length"
