"""Select within `select.hours` and `select.speaker_hours`."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.errors import InputError
from seamline.pipeline.context import Context
from seamline.stages.select.strata import seeded_hash
from seamline.versions.corrections.load import speaker_column

COLUMNS = ("speaker", "start", "end", "file_rate")  # that it reads of each part
_ROUNDING_S = 1e-6


@dataclass(frozen=True)
class Budget:
    count: int | None
    hours: float | None
    speaker_hours: float | None

    def __bool__(self) -> bool:
        return bool(self.hours or self.speaker_hours)

    def described(self) -> str:
        limits = ((self.hours, "in all"), (self.speaker_hours, "of each speaker"))
        return " and ".join(f"{hours:g} h {what}" for hours, what in limits if hours)

    def choose(
        self,
        read: Callable[[str], list[Any]],
        names: Collection[str],
        buckets: Sequence[int],
        context: Context,
    ) -> list[bool]:
        """Take each candidate that still fits: the previous version's first, then from the cells in turn."""
        uids, parts = read("uid"), [self._parts(read, names, side) for side in context.sample_type.parts]
        kept = context.previous.places(uids) if context.previous else [None] * len(uids)
        hashes, cells = (
            [seeded_hash(context.seed, uid) for uid in uids],
            list(zip(read("task"), buckets, strict=True)),
        )
        turns, sizes = [0] * len(uids), Counter[Any]()
        for at in sorted(range(len(uids)), key=lambda at: (not kept[at], hashes[at])):
            sizes[cells[at]] += 1
            turns[at] = sizes[cells[at]]
        most_s, each_s = (
            3600 * (hours or np.inf) + _ROUNDING_S for hours in (self.hours, self.speaker_hours)
        )
        chosen, taken, total_s, spoken_s = [False] * len(uids), 0, 0.0, defaultdict[Any, float](float)
        for at in sorted(range(len(uids)), key=lambda at: (not kept[at], turns[at], hashes[at])):
            own = defaultdict[Any, float](float)
            for speakers, seconds in parts:
                own[speakers[at]] += seconds[at]
            fits = all(spoken_s[speaker] + length_s <= each_s for speaker, length_s in own.items())
            if fits and total_s + sum(own.values()) <= most_s and taken != self.count:
                chosen[at], taken, total_s = True, taken + 1, total_s + sum(own.values())
                for speaker, length_s in own.items():
                    spoken_s[speaker] += length_s
        if not taken:
            raise InputError(f"select: every candidate is longer than {self.described()}. The unit is hours.")
        return chosen

    def _parts(
        self, read: Callable[[str], list[Any]], names: Collection[str], side: str
    ) -> tuple[list[Any], list[float]]:
        start, end, rate = (np.array(read(name + side), float) for name in COLUMNS[1:])
        column = speaker_column(names, side)
        speakers = read(column) if column in names else [None] * len(rate)
        if self.speaker_hours and None in speakers:
            raise InputError(
                "select.speaker_hours: these samples have no speaker. Give them one, or add `diarize`:",
                [uid for uid, speaker in zip(read("uid"), speakers, strict=True) if speaker is None],
            )
        return speakers, ((end - start) / rate).tolist()
