"""From a recording of any length to its clips, and to what was left out. Memory does not grow with length."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import soxr

from seamline.sources.segment import voices
from seamline.sources.segment.frames import HOP, PER_S, RATE, Frames, analyse
from seamline.sources.segment.music import is_music, music
from seamline.sources.segment.pieces import VOICED, find_pieces, sounding
from seamline.sources.segment.plan import LONGEST_PAUSE, plan

Verdict = Literal["speech", "short", "other"]
# A voice detector: for each frame of a wave, whether it is speech.
Detect = Callable[[np.ndarray], np.ndarray]
STRETCH_S = 300
_FEWEST_VOICED = 0.03


@dataclass(frozen=True)
class Segment:
    """In frames of 10 ms. What lies between segments is pause, silence or steady noise."""

    start: int
    end: int
    verdict: Verdict
    pause: int = LONGEST_PAUSE  # the length of the pause in which it was cut from the one before


@dataclass(frozen=True)
class Divider:
    min_s: float
    max_s: float
    keep_music: bool = False
    detect: Detect | None = None
    embed: voices.Embed | None = None

    def recording(self, blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[Segment]:
        """Five minutes at a time. The last segments of each are decided again, with what follows them."""
        done, held, size = 0, [], 0
        margin = round(PER_S * (self.max_s + 10))
        for block in resampled(blocks):
            held.append(block)
            size += len(block)
            while size >= (length := STRETCH_S * RATE + 2 * margin * HOP):
                wave = np.concatenate(held)
                found, limit = self.stretch(wave[:length]), length // HOP - margin
                undecided = [each.start for each in found if each.end > limit]
                resume = min([limit, *undecided])
                yield from (_moved(each, done) for each in found if each.end <= resume)
                held, size, done = [wave[resume * HOP :]], size - resume * HOP, done + resume
        if size >= HOP:
            yield from (_moved(each, done) for each in self.stretch(np.concatenate(held)))

    def stretch(self, wave: np.ndarray) -> list[Segment]:
        """`wave` is at 16 kHz."""
        frames, count = analyse(wave), len(wave) // HOP
        pieces, other = self._speech(wave, frames[:count])
        passages = _passages(other, pieces)
        found = [Segment(*span, "other") for passage in passages for span in self._limited(*passage)]
        if not len(pieces):
            return found
        heard = [voices.from_spectra(frames, pieces)]
        if self.embed:
            heard.append(voices.from_model(wave, pieces, self.embed))
        evidence = [each for each in heard if each]
        shortest, longest = math.ceil(round(self.min_s * PER_S, 6)), int(round(self.max_s * PER_S, 6))
        # No clip reaches into a passage of music, or spans a long pause.
        pauses = np.r_[LONGEST_PAUSE, pieces[1:, 0] - pieces[:-1, 1]]
        walls = np.array([(0, 0), *passages, (count, count)])
        following = np.searchsorted(walls[:-1, 1], pieces[:, 0], side="right")
        breaks = np.flatnonzero((pauses >= LONGEST_PAUSE) | (np.diff(following, prepend=0) > 0))
        for first, last in pairwise([*breaks.tolist(), len(pieces)]):
            bounds = walls[following[first] - 1, 1], walls[following[first], 0]
            for group in plan(pieces[first:last], bounds, evidence, first, shortest, longest):
                spoken = frames[pieces[first + group.first, 0] : pieces[first + group.last - 1, 1]]
                verdict = self._verdict(spoken, group.end - group.start >= shortest)
                found.append(Segment(group.start, group.end, verdict, int(pauses[first + group.first])))
        return sorted(found, key=lambda each: each.start)

    def _speech(self, wave: np.ndarray, frames: Frames) -> tuple[np.ndarray, np.ndarray]:
        """The pieces of speech, and for each frame whether it has another sound."""
        active = sounding(frames)
        playing = np.zeros(len(frames), bool) if self.keep_music else music(frames)
        playing &= frames.low > np.quantile(frames.low, 0.99) - 40  # not the hum of a silent room
        if self.detect:
            return find_pieces(frames, active & self.detect(wave)[: len(frames)]), active | playing
        pieces = find_pieces(frames, active)
        kept = np.array([playing[start:end].mean() < 0.5 for start, end in pieces], bool)
        for start, end in pieces[~kept]:
            playing[start:end] = True
        return pieces[kept], playing

    def _verdict(self, spoken: Frames, long_enough: bool) -> Verdict:
        if not self.detect:
            if (spoken.periodic > VOICED).mean() < _FEWEST_VOICED:
                return "other"
            if long_enough and not self.keep_music and is_music(spoken):
                return "other"
        return "speech" if long_enough else "short"

    def _limited(self, start: int, end: int) -> Iterator[tuple[int, int]]:
        count = math.ceil((end - start) / (self.max_s * PER_S))
        return pairwise(np.linspace(start, end, count + 1).astype(int).tolist())


def _passages(other: np.ndarray, pieces: np.ndarray) -> list[tuple[int, int]]:
    """In each gap between pieces that has a second of other sound: from the first of it to the last."""
    edges = [0, *pieces.ravel().tolist(), len(other)]
    gaps = (
        start + np.flatnonzero(other[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
    return [(int(inside[0]), int(inside[-1]) + 1) for inside in gaps if len(inside) >= PER_S]


def _moved(segment: Segment, by: int) -> Segment:
    return replace(segment, start=segment.start + by, end=segment.end + by)


def resampled(blocks: Iterable[tuple[np.ndarray, int]]) -> Iterator[np.ndarray]:
    stream = None
    for block, rate in blocks:
        block = block.clip(-1e3, 1e3)  # a float file can hold values whose squares overflow
        if rate == RATE:
            yield block
        else:
            stream = stream or soxr.ResampleStream(rate, RATE, 1)
            yield stream.resample_chunk(block)
    if stream:
        yield stream.resample_chunk(np.empty(0, np.float32), last=True)
