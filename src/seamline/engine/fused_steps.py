"""Later steps' work, done while their audio is in memory anyway, so that it is not decoded again."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from seamline.audio.decode import Block
from seamline.engine.audio import AudioStep, EarlyStep, PairStep, RecordingStep
from seamline.engine.results import KEY_BYTES
from seamline.engine.step import Result
from seamline.engine.store import Ref, Store

_MOST_HELD = 2**24  # samples. A longer recording, or a pair whose part was let go, is left to its own step

Pair = tuple[int, int]  # the numbers of two parts


class FusedSteps:
    def __init__(self, store: Store, steps: Sequence[EarlyStep], pairs: Iterable[Pair]) -> None:
        self._store = store
        self._done: list[tuple[EarlyStep, list[tuple[Any, Result]]]] = [(step, []) for step in steps]
        self._pairs: dict[int, list[Pair]] = defaultdict(list)
        for pair in pairs:
            for number in set(pair):
                self._pairs[number].append(pair)
        self._held: dict[int, tuple[Ref, np.ndarray]] = {}

    def passing(self, item: Any, blocks: Iterable[Block]) -> Iterator[Block]:
        """A recording's blocks, on their way to being cut. `item` is what its steps know it by."""
        steps = [(step, done) for step, done in self._done if isinstance(step, RecordingStep)]
        held, size = [], 0
        for block in blocks:
            if steps and (size := size + len(block[0])) <= _MOST_HELD:
                held.append(block)
            yield block
        for step, done in steps if size <= _MOST_HELD else ():
            done.append((item, step.listen(self._store, held)))

    def take(self, number: int, ref: Ref, samples: np.ndarray, rate: int) -> None:
        """A part that has just been stored."""
        held = self._held
        held[number] = ref, samples
        whole = [pair for pair in self._pairs[number] if held.keys() >= set(pair)]
        for step, done in self._done:
            if isinstance(step, AudioStep):
                done.append((ref, step.measure(samples, rate)))
            if isinstance(step, PairStep):
                for (first, a), (second, b) in (map(held.__getitem__, pair) for pair in whole):
                    done.append(((first, second), step.combine(self._store, a, b, rate)))
        for pair in whole:
            for member in set(pair):
                self._pairs[member].remove(pair)
        self._held = held = {index: part for index, part in held.items() if self._pairs[index]}
        while sum(len(part) for _, part in held.values()) > _MOST_HELD:
            del held[next(iter(held))]

    def keep(self) -> None:
        """Put the results where their steps will look for them."""
        for step, done in self._done:
            keys = step.keys(item for item, _ in done)
            split_keys = (keys[at : at + KEY_BYTES] for at in range(0, len(keys), KEY_BYTES))
            self._store.remember_all(step.name, zip(split_keys, (result for _, result in done), strict=True))
