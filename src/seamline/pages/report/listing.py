"""Which samples the report lists, and which of them come first when its room runs out."""

from dataclasses import dataclass, replace
from hashlib import blake2b
from itertools import chain, islice, zip_longest

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.pages.report.worst import worst
from seamline.pipeline.samples import Samples

MAX_LISTED = 10_000
_SPREAD_PER_WORST = 3
_BATCH = 65_536


@dataclass(frozen=True)
class Listing:
    samples: Samples  # the most wanted first, so that any beginning of it is a fair choice too
    mixed: list[int]  # each one's place in the spread


def _shuffled(samples: Samples) -> np.ndarray:
    """Shuffle by a hash of the uid, so that a new version lists mostly the same samples."""
    uids, seed = samples.arrow("uid"), b"%d " % samples.context.seed
    batches = (uids.slice(at, _BATCH).cast(pa.binary()).to_pylist() for at in range(0, len(uids), _BATCH))
    hashes = (b"".join([blake2b(seed + uid, digest_size=8).digest() for uid in batch]) for batch in batches)
    return np.argsort(np.frombuffer(b"".join(hashes), "<u8"), kind="stable")


def _turns(cells: np.ndarray) -> np.ndarray:
    """For each sample, the number of earlier samples in its cell."""
    order = np.argsort(cells, kind="stable")
    turns, together = np.empty(len(cells), np.int64), cells[order]
    turns[order] = np.arange(len(cells)) - np.searchsorted(together, together)
    return turns


def _spread(samples: Samples) -> np.ndarray:
    """Shuffled, then one from each task before any second, and within a task likewise by arm and bucket."""
    cells = [np.zeros(len(samples), np.int64)]
    for name in ("task", "arm", "bucket"):
        column = samples.arrow(name).cast(pa.string())
        codes = np.asarray(pc.index_in(column, values := pc.unique(column)))
        cells.append(np.unique(cells[-1] * len(values) + codes, return_inverse=True)[1])
    order = _shuffled(samples)
    for cell in cells[:0:-1]:
        order = order[np.argsort(_turns(cell[order]), kind="stable")]
    return order


def _alone(samples: Samples) -> Samples:
    """The view as a table of its own. Taking rows copies a whole column first, and filtering does not."""
    mask = np.zeros(len(samples.table), bool)
    mask[samples.rows] = True
    table = samples.table.filter(mask).combine_chunks()
    return replace(samples, table=table, rows=np.argsort(np.argsort(samples.rows)))


def choose(samples: Samples) -> Listing:
    """Three from the spread, then one of the worst, and so on."""
    spread = _spread(samples)
    by_turns = chain.from_iterable(zip_longest(*(order.tolist() for order in worst(samples, MAX_LISTED))))
    bad = dict.fromkeys(place for place in by_turns if place is not None)
    mixed = [iter(spread[:MAX_LISTED].tolist())] * _SPREAD_PER_WORST
    wanted = (place for place in chain.from_iterable(zip_longest(*mixed, bad)) if place is not None)
    places = list(islice(dict.fromkeys(wanted), MAX_LISTED))
    return Listing(_alone(samples.take(places)), np.argsort(spread)[places].tolist())
