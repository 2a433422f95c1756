"""The step that finds where to cut each recording."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.audio import cut, decode
from seamline.audio.level import FLAT, SILENCE, is_flat
from seamline.audio.pcm import headroom_gain
from seamline.audio.spans import cut_out
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.sources.parts import check_unchanged, source_blocks, unusable
from seamline.sources.specs import Span

MIN_HALF_S = 0.1


def _fault(sound: cut.Envelope, start: int, end: int) -> str | None:
    if end - start < MIN_HALF_S * sound.rate:
        return f"too short: {1000 * sound.frames / sound.rate:.0f} ms cannot be cut into two parts of 100 ms"
    powers = np.sort(sound.powers[start // sound.hop : end // sound.hop])
    if powers[len(powers) * 2 // 5 :].mean() <= (2 * SILENCE) ** 2:
        return "silent: on one side of its cut or both, its level is within two 16-bit steps"
    return FLAT if is_flat(sound.extremes[-(-start // sound.hop) : end // sound.hop]) else None


def _cuts(sound: cut.Envelope, offset: int = 0) -> Result:
    cuts, faults = [], []
    for start, end in cut.stretches(sound):
        head_end, tail_start = cut.halves(sound, start, end)
        if fault := _fault(sound, start, head_end) or _fault(sound, tail_start, end):
            faults.append(fault)
        else:
            cuts.append([offset + frame for frame in (start, head_end, tail_start, end)])
    if not cuts:
        return unusable(faults[0], sound.frames / sound.rate)
    return {"cuts": cuts, "rate": sound.rate, "gain": headroom_gain(sound.peak), "silent": len(faults)}


@dataclass(frozen=True)
class FindCuts(Step[Sequence[Span]]):
    """An item is one channel of a file, or all of its segments. It gives their `spans`, or `bad`.

    A span has `cuts`, each the start of a stretch, its head's end, its tail's start and its end; or `bad`.
    """

    name = "cuts"
    title = "Finding cuts"
    version = 4
    channel: int | None = None

    def libraries(self) -> Sequence[str]:
        return decode.LIBRARIES

    def settings(self) -> Any:
        return {"channel": self.channel}

    def inputs(self, item: Sequence[Span]) -> Any:
        return item[0].recording, [(span.start, span.end) for span in item]

    def run(self, store: Store, item: Sequence[Span]) -> Result:
        try:
            result: Result = {"spans": self._spans(item)}
        except BadAudio as error:
            result = {"bad": error.message}
        check_unchanged(store, item[0].file)
        return result

    def _spans(self, item: Sequence[Span]) -> list[Result]:
        blocks = source_blocks(item[0], self.channel)
        frames = [(span.start, span.end) for span in item]
        if frames == [(0, None)]:  # of any length, since only its envelope is held
            return [_cuts(cut.envelope(blocks))]
        found = {
            index: {"bad": piece.message}
            if isinstance(piece, BadAudio)
            else _cuts(cut.envelope([piece]), item[index].start)
            for index, piece in cut_out(blocks, frames)
        }
        return [found[index] for index in range(len(item))]
