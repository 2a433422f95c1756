"""From a recording of any length to its clips, and to what was left out. Memory does not grow with length."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Literal

import numpy as np
import soxr

from seamline.audio.pitch import stretches
from seamline.models import conditions
from seamline.sources.segment import voices
from seamline.sources.segment.frames import HOP, PER_S, RATE, Frames, analyse
from seamline.sources.segment.music import is_music, music
from seamline.sources.segment.pieces import VOICED, find_pieces, sounding
from seamline.sources.segment.plan import LONGEST_PAUSE, pause_costs, plan

Verdict = Literal["speech", "short", "other", "overlap"]
STRETCH_S = 300
_FEWEST_VOICED = 0.03
# The odds of overlap, and how many frames of a piece must lie above them. The second serves beside the first.
_CLEAR_OVERLAP, _FAINT_OVERLAP = (0.5, 12), (0.3, 4)


@dataclass(frozen=True)
class Activity:
    """What a model hears in each frame of a wave."""

    speech: np.ndarray
    overlap: np.ndarray | None = None  # its probability, or None where the model cannot tell
    changes: Sequence[int] = ()  # the frames at which another person takes over


Detect = Callable[[np.ndarray], Activity]


@dataclass(frozen=True)
class Segment:
    """A span in frames of 10 ms. Between segments there is only pause, silence or steady noise."""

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
    keep_overlap: bool = False
    map_: conditions.Map = map  # runs the passes of the network that hears overlap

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
                undecided = [segment.start for segment in found if segment.end > limit]
                resume = min([limit, *undecided])
                yield from (_moved(segment, done) for segment in found if segment.end <= resume)
                held, size, done = [wave[resume * HOP :]], size - resume * HOP, done + resume
        if size >= HOP:
            yield from (_moved(segment, done) for segment in self.stretch(np.concatenate(held)))

    def stretch(self, wave: np.ndarray) -> list[Segment]:
        """`wave` is at 16 kHz."""
        frames, count = analyse(wave), len(wave) // HOP
        activity = self.detect(wave) if self.detect else None
        pieces, other = self._speech(frames[:count], activity)
        passages = _passages(other, pieces)
        found = [Segment(*span, "other") for passage in passages for span in self._limited(*passage)]
        overlapped = self._overlapped(wave, pieces, activity)
        overlaps = [span for run in stretches(overlapped) for span in _spans(pieces[slice(*run)], passages)]
        found += [Segment(*span, "overlap") for overlap in overlaps for span in self._limited(*overlap)]
        if not len(pieces := pieces[~overlapped]):
            return sorted(found, key=lambda segment: segment.start)
        by_model = voices.from_model(wave, pieces, self.embed) if self.embed else None
        evidence = list(filter(None, (voices.from_spectra(frames, pieces), by_model)))
        shortest, longest = math.ceil(round(self.min_s * PER_S, 6)), int(round(self.max_s * PER_S, 6))
        # No clip reaches into music or overlap, or spans a change of speaker or a long pause.
        left_out = passages + overlaps
        changes = [
            (at, at)
            for at in (activity.changes if activity else ())
            if not any(start <= at <= end for start, end in left_out)
        ]
        pauses = np.r_[LONGEST_PAUSE, pieces[1:, 0] - pieces[:-1, 1]]
        walls = np.array([(0, 0), *sorted(left_out + changes), (count, count)])
        following = np.searchsorted(walls[:-1, 1], pieces[:, 0], side="right")
        breaks = np.flatnonzero((pauses >= LONGEST_PAUSE) | (np.diff(following, prepend=0) > 0))
        for first, last in pairwise([*breaks.tolist(), len(pieces)]):
            bounds = walls[following[first] - 1, 1], walls[following[first], 0]
            costs = pause_costs(pieces[first:last], by_speaker=bool(self.embed))
            for group in plan(pieces[first:last], bounds, evidence, first, shortest, longest, costs):
                spoken = frames[pieces[first + group.first, 0] : pieces[first + group.last - 1, 1]]
                verdict = self._verdict(spoken, group.end - group.start >= shortest)
                found.append(Segment(group.start, group.end, verdict, int(pauses[first + group.first])))
        return sorted(found, key=lambda segment: segment.start)

    def _speech(self, frames: Frames, activity: Activity | None) -> tuple[np.ndarray, np.ndarray]:
        """The pieces of speech, and for each frame whether it has another sound."""
        active = sounding(frames)
        playing = np.zeros(len(frames), bool) if self.keep_music else music(frames)
        playing &= frames.low > np.quantile(frames.low, 0.99) - 40  # not the hum of a silent room
        if activity:
            speech = active & activity.speech[: len(frames)]
            for change in activity.changes:  # a pause just long enough to end a piece
                speech[max(0, change - 3) : change + 3] = False
            return find_pieces(frames, speech), active | playing
        pieces = find_pieces(frames, active)
        kept = np.array([playing[start:end].mean() < 0.5 for start, end in pieces], bool)
        for start, end in pieces[~kept]:
            playing[start:end] = True
        return pieces[kept], playing

    def _overlapped(self, wave: np.ndarray, pieces: np.ndarray, activity: Activity | None) -> np.ndarray:
        """For each piece, whether two people speak in it. Whole pieces go, so that no word is cut."""
        if self.keep_overlap or not len(pieces):
            return np.zeros(len(pieces), bool)
        if not activity or (overlap := activity.overlap) is None:
            overlap = conditions.estimate(wave, RATE, self.map_).overlap.repeat(2)
        clear, faint = (
            np.array([(overlap[start:end] > odds).sum() >= fewest for start, end in pieces])
            for odds, fewest in (_CLEAR_OVERLAP, _FAINT_OVERLAP)
        )
        for first, last in stretches(faint):
            faint[first:last] = clear[first:last].any()
        return faint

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
    """The spans of other sound, where a gap between pieces has a second of it or more."""
    edges = [0, *pieces.ravel().tolist(), len(other)]
    gaps = (
        start + np.flatnonzero(other[start:end]) for start, end in zip(edges[::2], edges[1::2], strict=True)
    )
    return [(int(inside[0]), int(inside[-1]) + 1) for inside in gaps if len(inside) >= PER_S]


def _spans(pieces: np.ndarray, passages: list[tuple[int, int]]) -> Iterator[tuple[int, int]]:
    """Neighbouring pieces as one span, unless a long pause or a passage lies between them."""
    following = np.searchsorted([start for start, _ in passages], pieces[:, 0])
    breaks = np.flatnonzero((pieces[1:, 0] - pieces[:-1, 1] >= LONGEST_PAUSE) | (np.diff(following) > 0))
    return ((int(run[0, 0]), int(run[-1, 1])) for run in np.split(pieces, breaks + 1))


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
