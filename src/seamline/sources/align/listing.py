"""Align the recordings of a listing, and give their passages in the files' own samples."""

import json
from collections.abc import Iterator, Sequence
from itertools import count, islice

from seamline.audio.spans import MAX_OVERSHOOT_S
from seamline.engine.runner import Engine
from seamline.engine.step import Result
from seamline.errors import InputError
from seamline.io.canonical import file_sha256
from seamline.models.device import choose_precision
from seamline.sources.align.book import read_book, reflow
from seamline.sources.align.cuts import Cut, TimedWord
from seamline.sources.align.departures import Departure
from seamline.sources.align.passages import Header, Passage
from seamline.sources.align.recognize import FindPauses, Section
from seamline.sources.align.run import Alignment, Recording, align, judged
from seamline.sources.align.settings import AlignSettings
from seamline.sources.align.words import UNSPACED, find_words
from seamline.sources.segment.frames import PER_S
from seamline.sources.segment.kinds import Segmenter
from seamline.sources.specs import SampleSpec, Span

NO_SPEECH = "not in the text: no words were heard"
_LEAST_MATCHED = 0.2  # of the heard words or of the text's, whichever are fewer
_COMMONEST_ENGLISH = {"the", "and", "of", "to", "that", "it", "he", "she", "you", "with", "is", "was"}


def find_passages(
    engine: Engine,
    settings: AlignSettings,
    lengths: Segmenter,
    specs: Sequence[SampleSpec],
    channel: int | None,
) -> tuple[Header, list[Passage]]:
    """A recording that cannot be decoded gets none, and is left for ingest to name."""
    earlier_steps = set(engine.steps)
    book = engine.store.put(_checked(read_book(settings.text), settings).encode()) if settings.text else None
    if not book:
        _checked(" ".join(spec.row["text"][:2000] for spec in specs[:100]), settings)
    spans, sounds, recordings = [], [], []
    for spec, sound in zip(
        specs, engine.stream(FindPauses(channel), [s.spans[0] for s in specs]), strict=True
    ):
        span = spec.spans[0]
        if sound.get("frames") and span.start + sound["frames"] + MAX_OVERSHOOT_S * sound["rate"] >= (
            span.end or 0
        ):
            text = book or engine.store.put(reflow(spec.row["text"]).encode())
            sections = [Section(*section) for section in sound["sections"]]
            recordings.append(Recording(sections, sound["frames"] * PER_S // sound["rate"], text))
            spans.append(span)
            sounds.append(sound)
    alignments = align(engine, settings, recordings, lengths.min_s, lengths.max_s)
    _refuse_strangers(settings, lengths, spans, recordings, alignments)

    passages, numbers = [], [count() for _ in spans]
    for at, cut, score, departures in judged(engine, settings, recordings, alignments):
        passage = _passage(spans[at], sounds[at], lengths, next(numbers[at]), cut)
        if score is not None:
            passage.columns = _columns(cut, score, departures, spans[at].start / passage.rate)
        passages.append(passage)
    for span, sound, recording, number in zip(spans, sounds, recordings, numbers, strict=True):
        if not next(number):
            passages.append(_passage(span, sound, lengths, 0, Cut(0, recording.frames + 1, NO_SPEECH)))
    header = Header(
        book={"name": settings.text.name, "sha256": file_sha256(settings.text)} if settings.text else None,
        language=settings.language or "en",
        min_s=lengths.min_s,
        max_s=lengths.max_s,
        models={"text_alignment": settings.locate().pin(), "reading_check": settings.second().pin()},
        precision="int8" if settings.is_whisper() else choose_precision(settings.precision, settings.device),
        steps={name: step for name, step in engine.steps.items() if name not in earlier_steps},
        recordings=len(spans),
        seconds=round(sum(sound["frames"] / sound["rate"] for sound in sounds), 2),
        text_words=sum(alignment.text_words for alignment in alignments[: 1 if book else None]),
    )
    return header, sorted(passages, key=lambda p: (p.file, p.channel or 0, p.recording_start, p.number))


def _checked(text: str, settings: AlignSettings) -> str:
    """English is assumed only of an English text: its aligner would half understand German."""
    words = [found[0].lower() for found in islice(find_words(text, len(text) // 10), 5000)]
    if not settings.language and sum(word in _COMMONEST_ENGLISH for word in words) < 0.05 * len(words) - 1:
        raise InputError(
            "The text does not look English. Give the recipe its `language`, such as `language: de`."
        )
    return text


def _refuse_strangers(
    settings: AlignSettings,
    lengths: Segmenter,
    spans: Sequence[Span],
    recordings: Sequence[Recording],
    alignments: Sequence[Alignment],
) -> None:
    """A wrong recording no longer than a clip is only rejected, unless all are wrong."""
    wrong = [
        (span, recording, found)
        for span, recording, found in zip(spans, recordings, alignments, strict=True)
        if found.matched_words <= _LEAST_MATCHED * min(found.heard_words, found.text_words)
    ]
    named = [
        f"{span.title or span.file.name}: "
        f"{found.matched_words} of the {found.heard_words} words heard are in the text"
        for span, recording, found in wrong
        if recording.frames > lengths.max_s * PER_S or len(wrong) == len(spans)
    ]
    if named:
        text = settings.text.name if settings.text else "Their own text"
        raise InputError(
            f"{text} is not what these recordings say in the language `{settings.language or 'en'}`. "
            "Give the right text and `language`, or leave the recordings out with `source.ignore`:",
            named,
        )


def _passage(span: Span, sound: Result, lengths: Segmenter, number: int, cut: Cut) -> Passage:
    rate = sound["rate"]
    start, end = (min(sound["frames"], frame * rate // PER_S) for frame in (cut.start, cut.end))
    # At a rate such as 22,050 Hz, rounding must not take a clip past a limit.
    end = min(end + (end - start < lengths.min_s * rate), start + int(lengths.max_s * rate), sound["frames"])
    return Passage(
        file=span.file.name,
        track=span.file.track,
        channel=span.channel,
        recording_start=span.start,
        number=number,
        start=span.start + start,
        end=span.start + end,
        rate=rate,
        gain=min(span.gain, sound["gain"]),
        rejection=cut.reason,
        offset=None if cut.reason else cut.offsets[0],
        word_count=len(cut.words),
    )


def _columns(
    cut: Cut, score: float, departures: Sequence[Departure], offset_s: float
) -> dict[str, str | float]:
    assert cut.text and cut.normalized_text is not None
    places = [
        {
            "at_s": round(offset_s + _start(cut.words, found.first) / PER_S, 2),
            "text": " ".join(word.text for word in cut.words[found.first : found.last]),
            "heard": found.heard,
        }
        for found in departures
    ]
    words = [
        {"text": text, "start_s": (start - cut.start) / PER_S, "end_s": (end - cut.start) / PER_S}
        for text, start, end in _spaced(cut.text, cut.words)
    ]
    return {
        "text": cut.text,
        "normalized_text": cut.normalized_text,
        "words": json.dumps(words, ensure_ascii=False),
        "align_score": score,
        "align_departures": json.dumps(places, ensure_ascii=False),
    }


def _start(words: Sequence[TimedWord], at: int) -> int:
    return words[at].start if at < len(words) else words[-1].end


def _spaced(text: str, words: Sequence[TimedWord]) -> Iterator[tuple[str, int, int]]:
    """As the text's spaces part them, so `more--than` is one. A script without spaces stays in characters."""
    position, held = 0, None
    for word in words:
        written = " ".join(word.text.split())
        found = text.index(written, position)
        if held and " " not in text[position:found] and not UNSPACED.search(written):
            held = held[0] + text[position:found] + written, held[1], word.end
        else:
            yield from [held] if held else []
            held = written, word.start, word.end
        position = found + len(written)
    yield from [held] if held else []
