"""Where to cut a recording: into stretches at pauses, and each stretch into a head and a tail."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from seamline.audio.level import frame_powers, samples_in
from seamline.audio.pcm import peak

HOP_S = 0.005
# Adjacent samples on both sides of a cut would give a continuous take away.
GAP_S = 0.01
MAX_STRETCH_S = 25
_QUIET_HOPS = 4
_PAUSE_HOPS = 40


@dataclass(frozen=True)
class Envelope:
    """The power of each 5 ms of a recording: all that cutting needs, at a small part of the size."""

    powers: np.ndarray
    rate: int
    frames: int
    peak: float
    extremes: np.ndarray  # the lowest and highest sample of each 5 ms

    @property
    def hop(self) -> int:
        return samples_in(HOP_S, self.rate)


def envelope(blocks: Iterable[tuple[np.ndarray, int]]) -> Envelope:
    powers, rest, frames, highest = [], np.empty(0, np.float32), 0, 0.0
    extremes = []
    for block, rate in blocks:
        hop = samples_in(HOP_S, rate)
        frames, highest = frames + len(block), max(highest, peak(block))
        rest = np.concatenate([rest, block])
        powers.append(frame_powers(rest, hop))
        hops, rest = rest[: len(rest) // hop * hop].reshape(-1, hop), rest[len(rest) // hop * hop :]
        extremes.append(np.stack([hops.min(axis=1), hops.max(axis=1)], axis=1))
    return Envelope(np.concatenate(powers), rate, frames, highest, np.concatenate(extremes))


def _quietest(sound: Envelope, first: float, last: float, width: int) -> int:
    """The sample between `first` and `last` that is the centre of the quietest `width` hops."""
    half = width // 2
    low = max(half, int(np.ceil(first / sound.hop)))
    high = min(len(sound.powers) - half, int(last // sound.hop))
    if high < low:
        return int((first + last) // 2)
    sums = np.lib.stride_tricks.sliding_window_view(sound.powers[low - half : high + half], width).sum(axis=1)
    # In digital silence many points tie; the middle one leaves silence on both sides.
    ties = np.flatnonzero(sums == sums.min())
    return (low + int(ties[len(ties) // 2])) * sound.hop


def stretches(sound: Envelope) -> Iterator[tuple[int, int]]:
    """Spans of up to 25 s that cover the recording and end in pauses."""
    longest, start = MAX_STRETCH_S * sound.rate, 0
    while sound.frames - start > longest:
        last = min(start + longest, sound.frames - longest // 5)
        end = _quietest(sound, start + longest * 0.4, last, _PAUSE_HOPS)
        yield start, end
        start = end
    yield start, sound.frames


def halves(sound: Envelope, start: int, end: int) -> tuple[int, int]:
    """Where the head of a span ends and its tail starts: 10 ms apart, at the quietest of its middle 40 %."""
    length, gap = end - start, samples_in(GAP_S, sound.rate)
    head_end = max(
        start, _quietest(sound, start + 0.3 * length, start + 0.7 * length, _QUIET_HOPS) - gap // 2
    )
    return head_end, min(end, head_end + gap)
