"""Before any part is stored: whether those that the cache lacks can fit on its disk."""

import random
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from seamline.engine.store import Ref, Store
from seamline.io.canonical import sha256
from seamline.release.space import DiskSpace
from seamline.sources.parts import FileWork, StoreParts
from seamline.sources.span_index import SpanIndex

_FILES, _SPANS = 32, 16  # the most that are tried, and of each the most spans
_USUAL_MOST_GROWTH = 20  # from a source file to its FLAC, as from Opus at 16 kbit/s


@dataclass(frozen=True)
class _MeasuringStore(Store):
    """A store that writes nothing, and records the size of each blob that the cache lacks."""

    new: dict[Ref, int] = field(default_factory=dict)

    def put(self, data: bytes) -> Ref:
        if not self.path(ref := f"blob:{sha256(data)}").exists():
            self.new[ref] = len(data)
        return ref


def _new_bytes(store: Store, step: StoreParts, work: FileWork) -> float:
    some, scales = (
        random.Random(0).sample(work.spans, min(_SPANS, len(work.spans))),
        _MeasuringStore(store.root),
    )
    replace(step, early=()).run(scales, FileWork(some))
    return sum(scales.new.values()) * len(work.spans) / len(some)


def require_for_parts(disk_space: DiskSpace, step: StoreParts, index: SpanIndex, lacking: np.ndarray) -> None:
    """`lacking` has the positions of the works that are not in the cache."""
    count, source = len(lacking), 0
    # Drawn at random, since a stride would meet only the first parts of a folder of pairs.
    tried = [index.work(lacking[at]) for at in random.Random(0).sample(range(count), min(_FILES, count))]
    for work in tried:
        with suppress(OSError):  # named when it is decoded
            source += Path(work.spans[0].file.path).stat().st_size
    if disk_space.shortfalls(_USUAL_MOST_GROWTH * source * count / len(tried), 0):
        # No header says what audio takes as FLAC, so the files are encoded to see. However uneven
        # they are, the half of all files that are largest each take more than the lower quartile.
        sizes = sorted(_new_bytes(disk_space.store, step, work) for work in tried)
        disk_space.require(sizes[len(sizes) // 4] * count / 2, 0)
