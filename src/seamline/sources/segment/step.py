"""The cached step that finds the segments of one recording, or of a span of one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from threadpoolctl import threadpool_limits

from seamline.audio import decode, pcm
from seamline.audio.spans import MAX_OVERSHOOT_S
from seamline.engine.executors import Executor, InProcess
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.models.conditions import Map
from seamline.models.device import on_cpu
from seamline.models.encoders import Encoder
from seamline.sources.parts import check_unchanged, source_blocks
from seamline.sources.segment.divide import Divider
from seamline.sources.segment.frames import PER_S
from seamline.sources.segment.kinds import Segmenter
from seamline.sources.segment.sharing import shared_embed, shared_map
from seamline.sources.specs import Span

_WORD_GAP = 10  # frames. A shorter pause may lie inside a word


class SpanBlocks:
    """The blocks of a span, and what they came to."""

    def __init__(self, blocks: Iterable[decode.Block], span: Span) -> None:
        self.blocks, self.span = blocks, span
        self.frames, self.rate, self.peak = 0, 0, 0.0

    def __iter__(self) -> Iterator[decode.Block]:
        position, start, end = 0, self.span.start, self.span.end
        for block, rate in self.blocks:
            inside = block[max(0, start - position) : None if end is None else end - position]
            position, self.rate = position + len(block), rate
            if len(inside):
                self.frames, self.peak = self.frames + len(inside), max(self.peak, pcm.peak(inside))
                yield inside, rate
            if end is not None and position >= end:
                return


@dataclass(frozen=True)
class FindSegments(Step[Span]):
    """Gives `segments`, each a start, an end and a verdict, in the file's own frames; or `bad`.

    It gives nothing for a span that the file is too short for.
    """

    name = "segments"
    title = "Finding speech"
    version, batch = 3, 1

    segmenter: Segmenter
    encoder: Encoder | None  # a speaker model, which hears changes of voice beside the spectra
    channel: int | None = None
    helpers: Executor | None = None  # idle workers. With them, the step itself runs in this process

    def libraries(self) -> Sequence[str]:
        own = {*decode.LIBRARIES, *pcm.LIBRARIES, "scipy", *self.segmenter.libraries}
        return sorted(own.union(self.encoder.libraries() if self.encoder else ()))

    def settings(self) -> Any:
        keys = self.segmenter.model_dump(exclude={"with_text", "model", "revision", "device"})
        return keys, self.segmenter.pin(), self.encoder and self.encoder.pin(), self.channel

    def inputs(self, item: Span) -> Any:
        return item.recording, item.start, item.end

    def parallel(self) -> bool:
        return self.segmenter.parallel() and (not self.encoder or on_cpu(self.encoder.device))

    def executor(self, engine: Engine) -> Executor | None:
        return InProcess() if self.helpers else None

    def run(self, store: Store, item: Span) -> Result:
        try:
            # The number of threads would change the last bits of a matrix product, and so perhaps a cut.
            with threadpool_limits(1, "blas"):
                result = self._find(item)
        except BadAudio as error:
            result = {"bad": error.message}
        check_unchanged(store, item.file)
        return result

    def _find(self, span: Span) -> Result:
        keys, encoder = self.segmenter, self.encoder
        map_: Map = partial(shared_map, self.helpers) if self.helpers else map
        embed = partial(shared_embed, encoder, map_ if on_cpu(encoder.device) else map) if encoder else None
        sound = SpanBlocks(source_blocks(span, self.channel), span)
        found = list(
            Divider(
                keys.min_s, keys.max_s, keys.keep_music, keys.detector(), embed, keys.keep_overlap, map_
            ).recording(sound)
        )
        if not sound.frames or span.start + sound.frames + MAX_OVERSHOOT_S * sound.rate < (span.end or 0):
            return {}
        segments = []
        for segment in found:
            start, end = (
                min(sound.frames, frame * sound.rate // PER_S) for frame in (segment.start, segment.end)
            )
            # At a rate such as 22,050 Hz, rounding must not take a clip past a limit.
            end = min(end, start + int(keys.max_s * sound.rate))
            short = segment.verdict == "speech" and end - start < keys.min_s * sound.rate
            if short and start and end - start + 1 >= keys.min_s * sound.rate:
                start, short = start - 1, False
            segments.append([span.start + start, span.start + end, "short" if short else segment.verdict])
        return {
            "segments": segments,
            "frames": sound.frames,
            "rate": sound.rate,
            "gain": pcm.headroom_gain(sound.peak),
            "tight_cuts": sum(segment.pause < _WORD_GAP for segment in found),
        }
