"""The step that stores spans of a source file as parts."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seamline.audio import decode, flac, pcm
from seamline.audio.join import refusal
from seamline.audio.level import FLAT, is_flat, level, offset_skew_db
from seamline.audio.spans import cut_out
from seamline.audio.tracks import choose_track
from seamline.engine.audio import EarlyStep, store_audio
from seamline.engine.fused_steps import FusedSteps, Pair
from seamline.engine.hashes import is_untouched
from seamline.engine.step import Result, Step
from seamline.engine.store import DamagedCache, Store
from seamline.errors import BadAudio, InputError
from seamline.io.canonical import file_sha256
from seamline.sources.specs import SourceFile, Span

MAX_SKEW_DB = 0.5
BRIEF_S = 0.5
ON_CLOCK_SINCE = 5  # earlier versions of `StoreParts` read the first track, without its offset and gaps


def unusable(reason: str, seconds: float) -> Result:
    """Transcripts of conversations list clicks and breaths, so a `brief` segment is no sign of a fault."""
    return {"bad": reason} | ({"brief": True} if seconds < BRIEF_S else {})


def check_unchanged(store: Store, file: SourceFile) -> None:
    """A result is cached under the file's hash, so it must have come from those bytes."""
    try:
        if is_untouched(file.path, file.stamp) or file_sha256(file.path) == file.sha256:
            return
    except FileNotFoundError:
        pass
    if Path(file.path).is_relative_to(store.root):
        raise DamagedCache(f"The cache entry {file.path} is missing or damaged. Run the build again.")
    raise InputError(
        f"The source {file.name} changed during the build, or a worker cannot see {file.path}. "
        "Run the build again once it is at rest."
    )


def source_blocks(span: Span, channel: int | None) -> Iterator[decode.Block]:
    """All of the recording that a span lies in. `channel` is the recipe's, for a span that names none."""
    own = channel if span.channel is None else span.channel
    return decode.blocks(Path(span.file.path), own, span.file.track)


@dataclass(frozen=True)
class ReadRate(Step[SourceFile]):
    """Gives a file's `rate`, and its `tracks` unless it has only one, in mono."""

    name = "rates"
    title = "Reading sample rates"
    version = 3
    batch = 1_024
    recorded = False  # a release's recipe gives the rate

    def libraries(self) -> Sequence[str]:
        return decode.LIBRARIES

    def inputs(self, item: SourceFile) -> Any:
        return item.sha256, item.track

    def run(self, store: Store, item: SourceFile) -> Result:
        result: Result = {"rate": None}
        with suppress(BadAudio):  # named when it is decoded
            tracks = decode.tracks(Path(item.path))
            if len(tracks) > 1 or tracks[0].channels > 1:
                result["tracks"] = [list(track) for track in tracks]
            result["rate"] = decode.checked_rate(tracks[choose_track(tracks, item.track)].rate)
        check_unchanged(store, item)
        return result


@dataclass(frozen=True)
class MeasureLength(Step[SourceFile]):
    name, title, recorded = "lengths", "Measuring lengths", False

    def libraries(self) -> Sequence[str]:
        return decode.LIBRARIES

    def inputs(self, item: SourceFile) -> Any:
        return item.sha256, item.track

    def run(self, store: Store, item: SourceFile) -> Result:
        try:
            seconds = sum(len(block) / rate for block, rate in decode.blocks(Path(item.path), 0, item.track))
        except BadAudio:  # ingest names it
            seconds = 0
        check_unchanged(store, item)
        return {"seconds": seconds}


class FileWork(NamedTuple):
    """All the spans of one channel of a file. The rest is for the steps that are fused with this one."""

    spans: Sequence[Span]
    first: int = 0  # the number of the first span, among all of a build's
    pairs: Sequence[Pair] = ()  # those that this file makes whole


@dataclass(frozen=True)
class StoreParts(Step[FileWork]):
    """Decodes, cuts and stores a file's `parts`, in order. The file or a part may be `bad`.

    A part has an `offset` where its mean adds more than `MAX_SKEW_DB` to its level.
    """

    name = "parts"
    title = "Storing parts"
    version = 6
    rate: int
    loudest: float
    overlap: int = 0  # the samples of a part that a crossfade will take
    channel: int | None = None
    early: Sequence[EarlyStep] = ()
    as_stored: bool = False  # a file that is used whole and unchanged is then not encoded again
    most_fused: float = math.inf  # spans of a file. With more, the later steps share them among the workers
    files_per_batch: int = 64

    def batch_size(self) -> int:
        return self.files_per_batch

    def libraries(self) -> Sequence[str]:
        return sorted({*decode.LIBRARIES, *pcm.LIBRARIES})

    def settings(self) -> Any:
        return [self.rate, self.loudest, self.overlap, self.channel, self.as_stored]

    def inputs(self, item: FileWork) -> Any:
        return item.spans[0].recording, [(span.start, span.end, span.gain) for span in item.spans]

    def run(self, store: Store, item: FileWork) -> Result:
        return [*self.run_batch(store, [item])][-1]

    def run_batch(self, store: Store, items: Sequence[FileWork]) -> Iterator[Result]:
        fused = FusedSteps(store, self.early, (pair for item in items for pair in item.pairs))
        yield from (self._file(store, item, fused) for item in items)
        fused.keep()

    def _file(self, store: Store, work: FileWork, fused: FusedSteps) -> Result:
        item, first, file, parts = work.spans, work.first, work.spans[0].file, {}
        if len(item) > self.most_fused:
            fused = FusedSteps(store, (), ())
        try:
            bare = self._bare(item[0])
            blocks = [(pcm.to_float(bare.pcm), bare.rate)] if bare else source_blocks(item[0], self.channel)
            for index, piece in cut_out(
                fused.passing(work, blocks), [(span.start, span.end) for span in item]
            ):
                parts[index] = (
                    {"bad": piece.message}
                    if isinstance(piece, BadAudio)
                    else self._part(store, item[index], *piece, bare, partial(fused.take, first + index))
                )
            result: Result = {"parts": [parts[index] for index in range(len(item))]}
        except BadAudio as error:
            result = {"bad": error.message}
        check_unchanged(store, file)
        return result

    def _bare(self, span: Span) -> flac.BareFlac | None:
        channel = self.channel if span.channel is None else span.channel
        return None if channel or span.file.track else flac.read_bare(Path(span.file.path))

    def _part(
        self,
        store: Store,
        span: Span,
        samples: np.ndarray,
        rate: int,
        bare: flac.BareFlac | None,
        tell: Callable[..., None],
    ) -> Result:
        # Scaled first, since a float file can hold values that would overflow in the resampler.
        gain = span.gain * pcm.headroom_gain(pcm.peak(samples) * span.gain)
        unchanged = (span.start, span.end, gain, rate) == (0, None, 1, self.rate)  # the whole file
        if bare and unchanged:
            integers, floats, overshoot = bare.pcm, samples, 1.0
        else:
            resampled = pcm.resample(samples if gain == 1 else samples * np.float32(gain), rate, self.rate)
            if not len(resampled):
                return unusable(f"too short: {len(samples)} samples", len(samples) / rate)
            overshoot = 1.0 if rate == self.rate else pcm.headroom_gain(pcm.peak(resampled))
            integers = pcm.to_int16(resampled if overshoot == 1 else resampled * np.float32(overshoot))
            floats = pcm.to_float(integers)
        heard = level(floats, self.rate, self.loudest)
        if reason := refusal(len(integers), heard, self.rate, self.overlap):
            return unusable(reason, len(samples) / rate)
        if is_flat(samples):
            return unusable(FLAT, len(samples) / rate)
        offset = float(integers.mean()) / pcm.FULL_SCALE
        encoded = None
        if unchanged:
            encoded = store.get(f"blob:{span.file.sha256}") if self.as_stored else bare and bare.data
        stored = store_audio(store, integers, self.rate, encoded)
        tell(stored["ref"], floats, self.rate)
        return {
            **({"offset": offset} if offset_skew_db(offset, heard) > MAX_SKEW_DB else {}),
            **stored,
            "file_rate": rate,
            "end": span.start + len(samples),
            "file_gain": gain * overshoot,
        }
