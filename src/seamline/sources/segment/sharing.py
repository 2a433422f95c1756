"""The workers share the networks' passes over one recording, which gives the same cuts.

They cannot each take a stretch of it, because a stretch starts at the last cut of the one before.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from seamline.engine.executors import Executor
from seamline.models.conditions import Map
from seamline.models.encoders import Encoder
from seamline.sources.segment.frames import RATE


def _map_on_one_thread(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    with threadpool_limits(1, "blas"):  # as in `FindSegments`
        return list(map(function, items))


def shared_map(executor: Executor, function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """As `map`, with one call for each worker."""
    count = min(executor.workers, len(items))
    done = dict(executor.run(_map_on_one_thread, ((function, items[n::count]) for n in range(count))))
    return [done[at % count][at // count] for at in range(len(items))]


def shared_embed(encoder: Encoder, map_: Map, clips: Sequence[np.ndarray]) -> np.ndarray:
    """Clips of one length stay together: they share a pass, and another batch could round differently."""
    by_length: dict[int, list[int]] = defaultdict(list)
    for at, clip in enumerate(clips):
        by_length[len(clip)].append(at)
    groups = [by_length[length] for length in sorted(by_length)]
    vectors = map_(partial(encoder.embed, rate=RATE), [[clips[at] for at in group] for group in groups])
    return np.concatenate(list(vectors))[np.argsort(np.concatenate(groups))]
