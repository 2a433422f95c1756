"""The cached steps that listen to a recording. None depends on the text, so a new text reuses them."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

from seamline.audio import decode, pcm
from seamline.engine.audio import load_audio
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.errors import BadAudio
from seamline.models import ctc
from seamline.models.device import on_cpu
from seamline.models.location import Located
from seamline.models.whisper.int8 import Converted
from seamline.models.whisper.timed import load_timed
from seamline.sources.align.speech import HeardWord, snapped
from seamline.sources.align.words import letters
from seamline.sources.parts import check_unchanged, source_blocks
from seamline.sources.segment.divide import resampled
from seamline.sources.segment.frames import HOP, PER_S, RATE, analyse
from seamline.sources.segment.pieces import find_pieces, sounding
from seamline.sources.segment.plan import plan
from seamline.sources.segment.step import SpanBlocks
from seamline.sources.specs import Span

_SECTION_S, _SEARCHED_S = 120, 20


class Section(NamedTuple):
    """About two minutes of a recording, in the store at 16 kHz. Its `pieces` count from its own start."""

    start: int
    audio: Ref
    pieces: Ref


def store_sections(store: Store, blocks: Iterable[decode.Block]) -> Iterator[Section]:
    """Each ends in the longest pause of its last seconds."""

    def stored(wave: np.ndarray, pieces: np.ndarray) -> Section:
        flac = pcm.encode_flac(pcm.to_int16(wave * np.float32(pcm.headroom_gain(pcm.peak(wave)))), RATE)
        return Section(start, store.put(flac), store.put_array(pieces.astype(np.int32)))

    start, held = 0, np.empty(0, np.float32)
    # Some more than a section is analysed, so that its end is judged as any other place is.
    length, limit = (_SECTION_S + 4) * RATE, _SECTION_S * PER_S
    for block in resampled(blocks):
        held = np.concatenate([held, block])
        while len(held) >= length:
            pieces = _pieces(held[:length])
            gaps = np.r_[0, pieces.ravel(), limit].reshape(-1, 2).clip(limit - _SEARCHED_S * PER_S, limit)
            end = int(gaps[np.diff(gaps).argmax()].sum()) // 2
            yield stored(held[: end * HOP], pieces[pieces[:, 0] < end].clip(max=end))
            start, held = start + end, held[end * HOP :]
    if len(held) >= HOP:
        yield stored(held, _pieces(held))


def _pieces(wave: np.ndarray) -> np.ndarray:
    frames = analyse(wave)[: len(wave) // HOP]
    return find_pieces(frames, sounding(frames))


@dataclass(frozen=True)
class FindPauses(Step[Span]):
    """Gives a recording's `sections`, which share its work among the workers; or `bad`."""

    name, title, batch = "align-pauses", "Finding pauses", 1

    channel: int | None = None

    def libraries(self) -> Sequence[str]:
        return sorted({*decode.LIBRARIES, *pcm.LIBRARIES, "scipy"})

    def settings(self) -> Any:
        return self.channel

    def inputs(self, item: Span) -> Any:
        return item.recording, item.start, item.end

    def run(self, store: Store, item: Span) -> Result:
        sound = SpanBlocks(source_blocks(item, self.channel), item)
        try:
            with threadpool_limits(1, "blas"):  # the number of threads changes the last bits
                result: Result = {"sections": list(store_sections(store, sound))}
            result |= {"frames": sound.frames, "rate": sound.rate, "gain": pcm.headroom_gain(sound.peak)}
        except BadAudio as error:
            result = {"bad": error.message}
        check_unchanged(store, item.file)
        return result


class Recognize(Step[Section]):
    """Gives a section's `words`, each a text, a start and an end. The model gets a few phrases at a time."""

    title, batch = "Recognizing speech", 1
    phrases_s: ClassVar[int]  # phrases are joined up to this length

    @abstractmethod
    def words(self, store: Store, wave: np.ndarray, pieces: np.ndarray) -> list[HeardWord]: ...

    def inputs(self, item: Section) -> Any:
        return item.audio, item.pieces

    def run(self, store: Store, item: Section) -> Result:
        wave, pieces = load_audio(store, item.audio)[0], store.get_array(item.pieces)
        chunks: list[list[int]] = []
        for group in plan(pieces, (0, len(wave) // HOP), [], 0, 0, 14 * PER_S) if len(pieces) else ():
            if chunks and group.end - chunks[-1][0] <= self.phrases_s * PER_S:
                chunks[-1][1] = group.end
            else:
                chunks.append([group.start, group.end])
        words = []
        for start, end in chunks:
            inside = pieces[(pieces[:, 0] >= start) & (pieces[:, 0] < end)] - start
            heard = self.words(store, wave[start * HOP : end * HOP], inside)
            words += [(word.text, start + word.start, min(end, start + word.end)) for word in heard]
        return {"words": words}


def _in_frames(words: Iterable[tuple[str, float, float]]) -> list[HeardWord]:
    return [
        HeardWord(text, round(start * PER_S), round(end * PER_S))
        for text, start, end in words
        if letters(text)
    ]


@dataclass(frozen=True)
class RecognizeCtc(Recognize):
    name, phrases_s = "align-ctc", 6

    located: Located
    device: str
    precision: str

    def libraries(self) -> Sequence[str]:
        return ctc.LIBRARIES

    def settings(self) -> Any:
        return self.located.pin(), self.precision

    def parallel(self) -> bool:
        return on_cpu(self.device)

    def words(self, store: Store, wave: np.ndarray, pieces: np.ndarray) -> list[HeardWord]:
        # In steps of 0.2 s, since the CPU library compiles and keeps code for each length.
        padded = np.pad(wave, (0, -len(wave) % (RATE // 5)))
        return _in_frames(ctc.load_ctc(self.located, self.device, self.precision).words(padded, RATE))


@dataclass(frozen=True)
class RecognizeWhisper(Recognize):
    name, phrases_s = "align-whisper", 18

    located: Located
    language: str
    converted: Converted

    def libraries(self) -> Sequence[str]:
        return ("ctranslate2", "numpy", "scipy", "transformers")

    def settings(self) -> Any:
        return self.located.pin(), self.language

    def words(self, store: Store, wave: np.ndarray, pieces: np.ndarray) -> list[HeardWord]:
        listener = load_timed(self.located, self.converted, store.root)
        words = snapped(_in_frames(listener.words(wave, RATE, self.language)), pieces)
        # Where Whisper passes speech over, it stretches a word across it. Without that word no clip can.
        return [word for word in words if word.end - word.start <= 1.5 * PER_S + 12 * len(word.letters)]


class Excerpt(NamedTuple):
    """Frames of a recording, and the sections that hold them."""

    start: int
    end: int
    sections: Sequence[Section]


@dataclass(frozen=True)
class StoreExcerpts(Step[Excerpt]):
    """Gives the `audio`, for a second recogniser."""

    name, title = "align-excerpts", "Cutting doubtful clips"

    def libraries(self) -> Sequence[str]:
        return pcm.LIBRARIES

    def run(self, store: Store, item: Excerpt) -> Result:
        return next(self.run_batch(store, [item]))

    def run_batch(self, store: Store, items: Sequence[Excerpt]) -> Iterator[Result]:
        waves: dict[Ref, np.ndarray] = {}
        for start, end, sections in items:
            refs = [section.audio for section in sections]
            waves = {ref: waves[ref] if ref in waves else load_audio(store, ref)[0] for ref in refs}
            wave = np.concatenate([waves[ref] for ref in refs])[(start - sections[0].start) * HOP :]
            yield {"audio": store.put(pcm.encode_flac(pcm.to_int16(wave[: (end - start) * HOP]), RATE))}
