"""Align the recordings of a listing, and give their passages in the files' own samples."""

import json
from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import islice

from seamline.audio.spans import MAX_OVERSHOOT_S
from seamline.engine.runner import Engine
from seamline.engine.step import Result
from seamline.engine.store import Ref
from seamline.errors import InputError
from seamline.io.canonical import file_sha256
from seamline.models.device import choose_precision
from seamline.sources.align.book import read_book, reflow
from seamline.sources.align.cuts import Cut, TimedWord
from seamline.sources.align.departures import Departure
from seamline.sources.align.passages import AlignedRecording, Header, Passage, place_of_span
from seamline.sources.align.recognize import FindPauses, Section
from seamline.sources.align.run import Alignment, Recording, align, judged
from seamline.sources.align.settings import AlignSettings
from seamline.sources.align.words import BREAK, UNSPACED, find_words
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
) -> tuple[Header, list[AlignedRecording]]:
    """A recording that cannot be decoded is left out, for ingest to name."""
    earlier_steps, book = set(engine.steps), _stored_book(engine, settings)
    if not book:
        _checked(" ".join(spec.row["text"][:2000] for spec in specs[:100]), settings)
    decoded, recordings = [], []
    sounds = engine.stream(FindPauses(channel), [spec.spans[0] for spec in specs])
    for spec, sound in zip(specs, sounds, strict=True):
        span, frames = spec.spans[0], sound.get("frames")
        if frames and span.start + frames + MAX_OVERSHOOT_S * sound["rate"] >= (span.end or 0):
            text = book or engine.store.put(reflow(spec.row["text"]).encode())
            sections = [Section(*section) for section in sound["sections"]]
            recordings.append(Recording(sections, frames * PER_S // sound["rate"], text))
            decoded.append((spec, sound))
    alignments = align(engine, settings, recordings, lengths.min_s, lengths.max_s)
    _refuse_wrong_texts(settings, lengths, [spec for spec, _ in decoded], recordings, alignments)

    passages: list[list[Passage]] = [[] for _ in decoded]
    for at, cut, score, departures in judged(engine, settings, recordings, alignments):
        spec, sound = decoded[at]
        passage = _passage(spec.spans[0], sound, lengths, cut)
        if score is not None:
            passage.columns = _columns(cut, score, departures, spec.spans[0].start / sound["rate"])
        passages[at].append(passage)
    aligned = [
        AlignedRecording(
            place=place_of_span(span := spec.spans[0]),
            file_sha256=span.file.sha256,
            rate=sound["rate"],
            gain=min(span.gain, sound["gain"]),
            seconds=round(sound["frames"] / sound["rate"], 3),
            text_sha256=None if book else sha256(" ".join(spec.row["text"].split()).encode()).hexdigest(),
            text_words=0 if book else alignment.text_words,
            passages=own or [_passage(span, sound, lengths, Cut(0, sound["frames"], NO_SPEECH))],
        )
        for (spec, sound), alignment, own in zip(decoded, alignments, passages, strict=True)
    ]
    header = Header(
        books=[{"name": path.name, "sha256": file_sha256(path)} for path in settings.text],
        book_words=alignments[0].text_words if book and alignments else 0,
        language=settings.language or "en",
        min_s=lengths.min_s,
        max_s=lengths.max_s,
        models={"text_alignment": settings.locate().pin(), "reading_check": settings.second().pin()},
        precision="int8" if settings.is_whisper() else choose_precision(settings.precision, settings.device),
        steps={name: step for name, step in engine.steps.items() if name not in earlier_steps},
    )
    return header, sorted(aligned, key=lambda found: [part or 0 for part in found.place])


def _stored_book(engine: Engine, settings: AlignSettings) -> Ref | None:
    text = f"\n\n{BREAK}\n\n".join(_checked(read_book(path), settings) for path in settings.text)
    return engine.store.put(text.encode()) if text else None


def _checked(text: str, settings: AlignSettings) -> str:
    """English is assumed only of an English text: its aligner would half understand German."""
    words = [found[0].lower() for found in islice(find_words(text, len(text) // 10), 5000)]
    if not settings.language and sum(word in _COMMONEST_ENGLISH for word in words) < 0.05 * len(words) - 1:
        raise InputError(
            "The text does not look English. Give the recipe its `language`, such as `language: de`."
        )
    return text


def _refuse_wrong_texts(
    settings: AlignSettings,
    lengths: Segmenter,
    specs: Sequence[SampleSpec],
    recordings: Sequence[Recording],
    alignments: Sequence[Alignment],
) -> None:
    """A wrong recording no longer than a clip is only rejected, unless all are wrong."""
    wrong = [
        (spec, recording, found)
        for spec, recording, found in zip(specs, recordings, alignments, strict=True)
        if found.matched_words <= _LEAST_MATCHED * min(found.heard_words, found.text_words)
    ]
    books = " or ".join(path.name for path in settings.text)
    named = [
        f"{spec.spans[0].title or spec.spans[0].file.name}: {found.matched_words} of the "
        f"{found.heard_words} words heard are in {books or spec.place or 'its text'}"
        for spec, recording, found in wrong
        if recording.frames > lengths.max_s * PER_S or len(wrong) == len(specs)
    ]
    if named:
        others = ", or name the sources that have a text in `align.sources`" * ("source" in specs[0].row)
        raise InputError(
            f"These recordings do not say their text in the language `{settings.language or 'en'}`. "
            f"Give the right text and `language`, or leave them out with `source.ignore`{others}:",
            named,
        )


def _passage(span: Span, sound: Result, lengths: Segmenter, cut: Cut) -> Passage:
    rate = sound["rate"]
    start, end = (min(sound["frames"], frame * rate // PER_S) for frame in (cut.start, cut.end))
    # At a rate such as 22,050 Hz, rounding must not take a clip past a limit.
    end = min(end + (end - start < lengths.min_s * rate), start + int(lengths.max_s * rate), sound["frames"])
    return Passage(
        start=span.start + start, end=span.start + end, rejection=cut.reason, word_count=len(cut.words)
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
    """Regroup words by the text's spaces, so `more--than` is one. Unspaced scripts stay characters."""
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
