"""Stratified choice on plain columns: quantile buckets, and an even draw from task x bucket cells."""

import hashlib
import heapq
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from seamline.versions.previous import Previous

Cell = tuple[str, int]


def seeded_hash(seed: int, name: str) -> bytes:
    return hashlib.sha256(f"{seed}:{name}".encode()).digest()


def quantile_buckets(uids: Sequence[str], values: Sequence[float], buckets: int) -> list[int]:
    result = [0] * len(uids)
    ranked = sorted(range(len(uids)), key=uids.__getitem__)
    ranked.sort(key=lambda index: round(values[index], 9))
    for rank, index in enumerate(ranked):
        result[index] = rank * buckets // len(uids)
    return result


def value_buckets(values: Sequence[float]) -> list[int]:
    """One bucket for each distinct value, from the lowest."""
    places = {value: place for place, value in enumerate(sorted(set(values)))}
    return [places[value] for value in values]


def edges_of(values: Sequence[float], buckets: Sequence[int], setting: int | str) -> list[float]:
    """The least value at or above each bucket but the first or, with `buckets: values`, each bucket's own."""
    least: dict[int, float] = {}
    for value, bucket in zip(values, buckets, strict=True):
        least[bucket] = min(value, least.get(bucket, value))
    if setting == "values":
        return [least[bucket] for bucket in sorted(least)]
    return [round(min(least[b] for b in least if b >= start), 9) for start in range(1, max(least) + 1)]


def buckets_for(
    uids: Sequence[str], values: Sequence[float], setting: list[Any], previous: Previous | None = None
) -> tuple[list[int], list[float]]:
    """Each candidate's bucket, and the edges. `setting` is the column, `select.buckets` and the weights."""
    count, scale = setting[1], previous.frozen.get("buckets") if previous else None
    if not (previous and scale and scale["setting"] == setting):
        buckets = value_buckets(values) if count == "values" else quantile_buckets(uids, values, count)
        return buckets, edges_of(values, buckets, count)
    edges = scale["edges"]
    if count == "values":  # new ones come last, since no bucket may change its number
        edges = [*edges, *sorted(set(values) - set(edges))]
        return list(map({value: at for at, value in enumerate(edges)}.__getitem__, values)), edges
    buckets = []
    for value, kept in zip(values, previous.places(uids), strict=True):
        low, high = (find(edges, round(value, 9)) for find in (bisect_left, bisect_right))
        buckets.append(kept.bucket if kept and low <= kept.bucket <= high else high)  # a tie went by uid
    return buckets, edges


def choose(
    uids: Sequence[str],
    tasks: Sequence[str],
    buckets: Sequence[int],
    count: int | None,
    seed: int,
    previous: Previous | None = None,
) -> list[bool]:
    """Which candidates are selected. With no count, or too few candidates, all are."""
    if count is None or count >= len(uids):
        return [True] * len(uids)
    selected = list(map(bool, previous.places(uids))) if previous else [False] * len(uids)
    cells: dict[Cell, list[int]] = defaultdict(list)
    held: Counter[Cell] = Counter()
    for index, cell in enumerate(zip(tasks, buckets, strict=True)):
        if selected[index]:
            held[cell] += 1
        else:
            cells[cell].append(index)
    sizes = {cell: len(members) for cell, members in cells.items()}
    wanted = _topped_up(sizes, held, count - held.total(), seed) if held else shares(sizes, count, seed)
    for cell, share in wanted.items():
        for index in heapq.nsmallest(share, cells[cell], key=lambda index: seeded_hash(seed, uids[index])):
            selected[index] = True
    return selected


def _topped_up(sizes: Mapping[Cell, int], held: Counter[Cell], more: int, seed: int) -> dict[Cell, int]:
    """Each further sample goes to the cell that holds the fewest."""
    queue = sorted((held[cell], seeded_hash(seed, repr(cell)), cell) for cell in sizes)
    added: Counter[Cell] = Counter()
    for _ in range(more):
        size, order, cell = heapq.heappop(queue)
        added[cell] += 1
        if added[cell] < sizes[cell]:
            heapq.heappush(queue, (size + 1, order, cell))
    return added


def shares(sizes: Mapping[Cell, int], count: int, seed: int) -> dict[Cell, int]:
    """Whole turns over the cells that have candidates left, then a partial one that evens the totals."""
    turns, left, remaining = 0, count, len(sizes)
    for size in sorted(sizes.values()):
        more = min(size - turns, left // remaining)
        turns, left = turns + more, left - more * remaining
        if turns < size:
            break
        remaining -= 1
    taken = {cell: min(size, turns) for cell, size in sizes.items()}
    last = _LastTurn([cell for cell, size in sizes.items() if size > turns], taken, seed)
    for _ in range(left if remaining else 0):
        last.add_one()
    return {cell: share + (cell in last.chosen) for cell, share in taken.items()}


class _LastTurn:
    """Chooses cells so that the sum of the squared totals, per task and per bucket, is the least possible.

    This is a minimum-cost flow. The cheapest task may have no open cell in the cheapest bucket, so a
    choice can push other tasks' earlier choices along a chain of buckets.
    """

    def __init__(self, cells: list[Cell], taken: Mapping[Cell, int], seed: int) -> None:
        tasks = sorted({task for task, _ in cells}, key=lambda task: seeded_hash(seed, task))
        self.order = {task: index for index, task in enumerate(tasks)}
        self.buckets = sorted(
            {bucket for _, bucket in cells}, key=lambda bucket: seeded_hash(seed, str(bucket))
        )
        self.task_total: Counter[str] = Counter()
        self.bucket_total: Counter[int] = Counter()
        for (task, bucket), share in taken.items():
            self.task_total[task] += share
            self.bucket_total[bucket] += share
        self.chosen: set[Cell] = set()
        self.open: dict[str, set[int]] = defaultdict(set)
        self.held: dict[str, set[int]] = defaultdict(set)
        # The tasks that could move from one bucket to another, and those that could enter each bucket.
        self.moves: dict[int, dict[int, dict[str, None]]] = defaultdict(lambda: defaultdict(dict))
        self.waiting: dict[int, list[tuple[int, int, str]]] = defaultdict(list)
        for task, bucket in cells:
            self.open[task].add(bucket)
        for task in tasks:
            self._offer(task)

    def _offer(self, task: str) -> None:
        for bucket in self.open[task]:
            heapq.heappush(self.waiting[bucket], (self.task_total[task], self.order[task], task))

    def _cheapest(self, bucket: int) -> tuple[int, int, str] | None:
        heap = self.waiting[bucket]
        while heap and (heap[0][0] != self.task_total[heap[0][2]] or bucket not in self.open[heap[0][2]]):
            heapq.heappop(heap)
        return heap[0] if heap else None

    def _toggle(self, task: str, bucket: int) -> None:
        for held in self.held[task]:
            for free in self.open[task]:
                del self.moves[held][free][task]
        self.chosen ^= {(task, bucket)}
        self.open[task] ^= {bucket}
        self.held[task] ^= {bucket}
        for held in self.held[task]:
            for free in self.open[task]:
                self.moves[held][free][task] = None

    def add_one(self) -> None:
        entries = [(entry, at) for at, bucket in enumerate(self.buckets) if (entry := self._cheapest(bucket))]
        reached: dict[int, tuple[int, str, int | None]] = {}  # bucket -> cost, who enters it, and from where
        for (cost, _, task), at in sorted(entries):
            queue = [] if self.buckets[at] in reached else [self.buckets[at]]
            reached.setdefault(self.buckets[at], (cost, task, None))
            for here in queue:
                for there in self.buckets:
                    if there not in reached and (movers := self.moves[here].get(there)):
                        reached[there] = (cost, next(reversed(movers)), here)
                        queue.append(there)
        bucket: int | None = min(reached, key=lambda bucket: reached[bucket][0] + self.bucket_total[bucket])
        self.bucket_total[bucket or 0] += 1
        while bucket is not None:
            _, task, origin = reached[bucket]
            self._toggle(task, bucket)
            if origin is None:
                self.task_total[task] += 1
            else:
                self._toggle(task, origin)
            self._offer(task)
            bucket = origin
