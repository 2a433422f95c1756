"""Speak orders, and keep the best of several takes where the recipe asks for that."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from seamline.engine.runner import Engine
from seamline.io.canonical import derive_seed
from seamline.sources.generate.reward import BestOf
from seamline.sources.generate.takes import EMPTY, Order, Speak, Spoken


@dataclass
class Recorder:
    engine: Engine
    step: Speak
    best_of: BestOf | None
    failed: dict[str, str] = field(default_factory=dict)  # an order's label -> why it has no take
    contests: dict[str, list[dict[str, Any]]] = field(default_factory=dict)  # label -> each take's scores

    def record(self, orders: Sequence[Order]) -> list[list[Spoken]]:
        """The parts of each order's take, or none where the model gave no speech."""
        draws = [(index, draw) for index, order in enumerate(orders) for draw in self._draws(order)]
        # A worker then loads each voice, and each set of adapters, once.
        draws.sort(key=lambda pair: (pair[1].request.voice or "", sorted(pair[1].request.adapters)))
        results = self.engine.map(self.step, [draw for _, draw in draws])
        takes = [
            (index, draw, parts)
            for (index, draw), result in zip(draws, results, strict=True)
            if (parts := self.step.parts(draw, result))
        ]
        kept = self._best(takes) if self.best_of else {index: parts for index, _, parts in takes}
        self.failed |= {order.label: EMPTY for index, order in enumerate(orders) if index not in kept}
        return [kept.get(index, []) for index in range(len(orders))]

    def _draws(self, order: Order) -> list[Order]:
        """The first is the take that a recipe without best of N gets."""
        count = self.best_of.takes if self.best_of else 1
        if self.best_of and set(self.best_of.reward) == {"seam"}:
            # An opening part has no seam before it, so nothing would tell its takes apart.
            count = count if order.follows or len(order.texts) > 1 else 1
        seeds = [derive_seed(order.request.seed, "take", number) for number in range(1, count)]
        return [order, *(replace(order, request=replace(order.request, seed=seed)) for seed in seeds)]

    def _best(self, takes: Sequence[tuple[int, Order, list[Spoken]]]) -> dict[int, list[Spoken]]:
        assert self.best_of
        scores = self.best_of.score(self.engine, [(draw, parts) for _, draw, parts in takes])
        rewards = [self.best_of.total(score) for score in scores]
        pools: dict[int, list[int]] = {}
        for position, (index, _, _) in enumerate(takes):
            pools.setdefault(index, []).append(position)
        kept = {}
        for index, pool in pools.items():
            best = max(pool, key=rewards.__getitem__)  # of equals, the first
            _, order, parts = takes[best]
            kept[index] = [replace(part, reward=rewards[best] if scores[best] else None) for part in parts]
            self.contests[order.label] = [
                {
                    "parts": [part.name for part in takes[index][2]],
                    "seed": takes[index][2][0].request.seed,
                    "scores": scores[index],
                    "reward": rewards[index],
                    "kept": index == best,
                }
                for index in pool
            ]
        return kept
