"""Align recordings with their texts: recognise the speech, cut it along the text, and score each clip."""

import json
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from functools import lru_cache
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.io.canonical import to_json
from seamline.models import asr
from seamline.models.device import choose_precision
from seamline.models.whisper.int8 import Convert, Converted
from seamline.sources.align.cuts import Cut, Cutter, TimedWord
from seamline.sources.align.departures import Comparison, Departure
from seamline.sources.align.recognize import (
    Excerpt,
    Recognize,
    RecognizeCtc,
    RecognizeWhisper,
    Section,
    StoreExcerpts,
)
from seamline.sources.align.search import Index
from seamline.sources.align.settings import AlignSettings
from seamline.sources.align.speech import HeardWord


class Recording(NamedTuple):
    """`frames` are of 10 ms, and `text` is as `read_book` gives it, in the store."""

    sections: Sequence[Section]
    frames: int
    text: Ref


class Alignment(NamedTuple):
    """A recording's cuts, in the store: a line of JSON for each."""

    cuts: Ref
    heard_words: int
    text_words: int
    matched_words: int

    def read(self, store: Store) -> Iterator[Cut]:
        for line in store.get(self.cuts).splitlines():
            cut = json.loads(line)
            yield Cut(**cut | {"words": [TimedWord(**word) for word in cut["words"]]})


@lru_cache(maxsize=1)
def _index(store: Store, text: Ref) -> Index:
    return Index(store.get(text).decode())


@dataclass(frozen=True)
class CutAlongText(Step[tuple[Recording, Ref]]):
    """An item is a recording and the words that were heard in it. Gives the fields of an `Alignment`."""

    name, title, batch = "align-cuts", "Aligning the text", 4

    language: str
    min_s: float
    max_s: float

    def libraries(self) -> Sequence[str]:
        return ("anyascii", "numpy", "rapidfuzz", "unicode-rbnf")

    def settings(self) -> Any:
        return asdict(self)

    def run(self, store: Store, item: tuple[Recording, Ref]) -> Result:
        recording, heard = item[0], [HeardWord(*json.loads(line)) for line in store.get(item[1]).splitlines()]
        pieces = [store.get_array(section.pieces) + section.start for section in recording.sections]
        cutter = Cutter(_index(store, recording.text), self.language, self.min_s, self.max_s)
        lines, matched = bytearray(), 0
        for cut in cutter.recording(heard, np.vstack([np.empty((0, 2), int), *pieces]), recording.frames):
            lines += to_json(asdict(cut)) + b"\n"
            matched += cut.matched
        return Alignment(store.put(bytes(lines)), len(heard), len(cutter.index), matched)._asdict()


def recognizer(engine: Engine, settings: AlignSettings) -> Recognize:
    located = settings.locate()
    if settings.is_whisper():
        converted = Converted.of(engine.map(Convert(), [located])[0])
        return RecognizeWhisper(located, settings.language or "en", converted)
    return RecognizeCtc(located, settings.device, choose_precision(settings.precision, settings.device))


def align(
    engine: Engine, settings: AlignSettings, recordings: Sequence[Recording], min_s: float, max_s: float
) -> list[Alignment]:
    sections = [section for recording in recordings for section in recording.sections]
    results, heard = engine.stream(recognizer(engine, settings), sections), []
    for recording in recordings:
        lines = bytearray()
        for section, result in zip(recording.sections, islice(results, len(recording.sections)), strict=True):
            for text, start, end in result["words"]:
                lines += to_json([text, section.start + start, section.start + end]) + b"\n"
        heard.append(engine.store.put(bytes(lines)))
    step = CutAlongText(settings.language or "en", min_s, max_s)
    return [Alignment(**result) for result in engine.stream(step, list(zip(recordings, heard, strict=True)))]


def judged(
    engine: Engine, settings: AlignSettings, recordings: Sequence[Recording], alignments: Sequence[Alignment]
) -> Iterator[tuple[int, Cut, float | None, list[Departure]]]:
    """Each cut with its recording's position and, for a clip, its score and departures.

    The second recogniser hears only the clips in doubt. After Whisper it hears all, since Whisper's times
    are rough enough to put a word on the wrong side of a cut.
    """
    language, independent = settings.language or "en", not settings.is_whisper()

    def compared() -> Iterator[tuple[int, Cut, Comparison, bool]]:
        for position, alignment in enumerate(alignments):
            for cut in alignment.read(engine.store):
                comparison = Comparison(cut.words, language)
                yield position, cut, comparison, not cut.reason and (not independent or comparison.in_doubt())

    doubtful = [_excerpt(recordings[position], cut) for position, cut, _, doubt in compared() if doubt]
    audio = [result["audio"] for result in engine.stream(StoreExcerpts(), doubtful)]
    transcripts = asr.transcribe(engine, settings.second(), audio)
    for position, cut, comparison, doubt in compared():
        if cut.reason:
            yield position, cut, None, []
        else:
            transcript = next(transcripts)["text"] if doubt else None
            yield position, cut, *comparison.judge(transcript, independent=independent)


def _excerpt(recording: Recording, cut: Cut) -> Excerpt:
    first = bisect_right(recording.sections, cut.start, key=lambda section: section.start) - 1
    last = bisect_left(recording.sections, cut.end, key=lambda section: section.start)
    return Excerpt(cut.start, cut.end, recording.sections[first:last])
