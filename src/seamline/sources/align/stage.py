"""`align`: replace each recording with the clips in which it reads a known text."""

import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import TEXT, Field
from seamline.io.markup import plural
from seamline.pipeline.checks import CustomCheck, DeepEvidence, NotRepeated
from seamline.pipeline.context import Context
from seamline.pipeline.samples import REJECTION, Samples
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.sample_types import SampleType
from seamline.sources.align.passages import (
    PASSAGES,
    PLACE_COLUMNS,
    AlignedRecording,
    Header,
    by_place,
    from_lines,
    place_of,
    place_of_span,
    read_passages,
    to_lines,
)
from seamline.sources.align.settings import AlignSettings
from seamline.sources.ingest import Ingest
from seamline.sources.segment.kinds import SEGMENTERS, Segmenter
from seamline.sources.segment.stage import Segment
from seamline.sources.source import Cutter, Sources
from seamline.sources.specs import SampleSpec, SourceListing
from seamline.stages.clean.normalize import Normalize
from seamline.stages.transcribe.stage import WORDS, Transcribe

NORMALIZED = Field("normalized_text", "string", "`text`, with numbers and abbreviations as they were spoken.")
SCORE = Field(
    "align_score",
    "number",
    "1 minus the normalised edit distance, in letters, from the text to what was heard. The result "
    "is halved for each misreading.",
    minimum=0,
    maximum=1,
)
DEPARTURES = Field(
    "align_departures",
    "string",
    "JSON: the reader's misreadings, each with its time in the source file (`at_s`), `text` and `heard`.",
)
FIELDS = [NORMALIZED, WORDS, SCORE, DEPARTURES]


def _check(release: DeepEvidence) -> Iterator[str]:
    section = release.recipe["align"]
    header, recordings = from_lines(release.text(section["passages"]))
    if release.provenance["align"]["books"] != header.books:
        yield f"provenance.json: pins another book than {PASSAGES} does"
    settings, passages = AlignSettings(sources=section.get("sources", [])), by_place(recordings)
    retimed = release.recipe.get("transcribe", {}).get("words")  # and checked there
    names = (TEXT.name, NORMALIZED.name, SCORE.name, DEPARTURES.name)
    for row in release.rows(*PLACE_COLUMNS, *names, WORDS.name, "source", "text_source"):
        if row.get("text_source") == "corrected":
            continue
        if not (found := passages.get(place_of(row))):
            if row[SCORE.name] is not None or (header.books and settings.covers(row.get("source"))):
                yield f"{row['uid']}: has no passage in {PASSAGES}"
        elif wrong := [name for name in names if row[name] != found.columns.get(name)]:
            yield f"{row['uid']}: differs from its passage in {PASSAGES}, in {', '.join(wrong)}"
        elif not retimed and _spelled(row[WORDS.name]) != _spelled(found.columns.get(WORDS.name)):
            yield f"{row['uid']}: its {WORDS.name} are not those of its passage in {PASSAGES}"


def _spelled(words: Any) -> list[str]:
    return [word["text"] for word in json.loads(words or "[]")]


class Align(Cutter[AlignSettings]):
    key, section, empty_means_default = "align", AlignSettings, True
    purpose = "Cut long recordings into the sentences of a known text."
    fills = (TEXT.name, NORMALIZED.name)  # without `align`, a source's own normalized_text keeps its name
    verified = (
        CustomCheck(_check, f"Each aligned clip has the text of its passage in {PASSAGES}."),
        NotRepeated("the text was matched to the whole recordings, and the release does not hold the book"),
    )

    def __init__(self, settings: AlignSettings, context: Context) -> None:
        super().__init__(
            settings.model_copy(update={"language": settings.language or context.language}), context
        )

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return FIELDS

    def writes(self) -> list[Field]:
        transcribe = self.context.settings(Transcribe)
        return [field for field in FIELDS if not (field == WORDS and transcribe and transcribe.words)]

    def forecast(self, forecast: Forecast) -> None:
        if not self.settings.passages:
            forecast.notes.append(
                "`align` needs its model, so these counts are of clips cut in pauses alone."
            )

    def cut(self, listing: SourceListing, engine: Engine) -> SourceListing:
        settings, lengths = self.settings, self.context.settings(Segment) or Segmenter(kind="energy")
        self._check_sources()
        if self.context.dry_run and not settings.passages:
            return self._estimated(listing, lengths, engine)
        specs = list(listing.specs())
        readable = [
            spec
            for spec in specs
            if settings.covers(spec.row.get("source"))
            and not {spec.spans[0].file.name, spec.spans[0].title} & listing.bad.keys()
        ]
        out = self.output(
            resolved={"passages": PASSAGES} | settings.model_dump(include={"sources"}, exclude_defaults=True)
        )
        if settings.passages:
            header, recordings = _recorded(settings.passages, readable, lengths)
        else:
            header, recordings = self._aligned(out, readable, lengths, engine)
        engine.steps |= header.steps
        out.provenance.facts["align"] = {"books": header.books, "seconds": _seconds(recordings)}
        out.contents.files[PASSAGES] = engine.store.put(to_lines(header, recordings))
        aligned = replace(listing, record=listing.record.plus(out), fields=[*listing.fields, *FIELDS])
        aligned = aligned.with_specs(_clips(specs, recordings))
        if not aligned.samples[REJECTION.name].null_count:
            reasons = (f"{place[0]}: {passage.rejection}" for place, passage in by_place(recordings).items())
            raise InputError("`align` found no clip, so there is nothing to build.", dict.fromkeys(reasons))
        return aligned

    def _check_sources(self) -> None:
        sources = self.context.settings(Sources)
        names = [source.name for source in sources] if isinstance(sources, tuple) else []
        if unknown := [name for name in self.settings.sources if name not in names]:
            raise InputError("`align.sources` names what is not in the list of `source`:", unknown)

    def _aligned(
        self, out: Output, specs: Sequence[SampleSpec], lengths: Segmenter, engine: Engine
    ) -> tuple[Header, list[AlignedRecording]]:
        from seamline.sources.align.listing import find_passages  # which other builds need not import

        settings, audio = self.settings, self.context.settings(Ingest)
        with_text = [spec for spec in specs if (spec.row["text"] or "").strip()]
        if specs and not (settings.text or with_text):
            raise InputError("`align` has no text: no recording has its own. Name the book in `align.text`.")
        if settings.text and with_text:
            out.summary.notes.append(
                f"`align.text` takes the place of the own text of {plural(len(with_text), 'recording')}."
            )
        wanted = specs if settings.text else with_text
        return find_passages(engine, settings, lengths, wanted, audio.channel_number if audio else None)

    def _estimated(self, listing: SourceListing, lengths: Segmenter, engine: Engine) -> SourceListing:
        """A dry run downloads no model. It reads the book, and cuts as `segment` would."""
        from seamline.sources.align.book import read_book

        for path in self.settings.text:
            read_book(path)
        segmenter = SEGMENTERS.all()["energy"](
            kind="energy", min_s=lengths.min_s, max_s=lengths.max_s, with_text="cut"
        )
        cut = Segment(segmenter, self.context).cut(listing, engine)
        return replace(cut, record=listing.record)


def _recorded(
    path: Path, specs: Sequence[SampleSpec], lengths: Segmenter
) -> tuple[Header, list[AlignedRecording]]:
    """Read a release's passages, without the recordings that were withdrawn since."""
    header, recordings = read_passages(path)
    afresh = "replace `align.passages` with `align.text`, which names the book"
    if (header.min_s, header.max_s) != (lengths.min_s, lengths.max_s):
        raise InputError(
            f"The clips last {header.min_s:g} to {header.max_s:g} s. For other lengths, {afresh}."
        )
    hashes = {place_of_span(spec.spans[0]): spec.spans[0].file.sha256 for spec in specs}
    recordings = [recording for recording in recordings if recording.place in hashes]
    if changed := [
        found.place[0] for found in recordings if hashes[found.place] not in (found.file_sha256, "")
    ]:
        raise InputError(
            f"These files have changed since they were aligned. Restore them, or {afresh}:", changed
        )
    return header, recordings


def _seconds(recordings: Sequence[AlignedRecording]) -> dict[str, float]:
    spent: dict[str, float] = dict.fromkeys(("clips", "left_out"), 0)
    for recording in recordings:
        for passage in recording.passages:
            spent["left_out" if passage.rejection else "clips"] += (
                passage.end - passage.start
            ) / recording.rate
    whole = sum(recording.seconds for recording in recordings)
    spent |= {"recordings": whole, "silence": max(0, whole - sum(spent.values()))}
    return {name: round(seconds, 2) for name, seconds in spent.items()}


def _clips(specs: Sequence[SampleSpec], recordings: Sequence[AlignedRecording]) -> Iterator[SampleSpec]:
    aligned = {recording.place: recording for recording in recordings}
    for spec in specs:
        span, uid = spec.spans[0], spec.row["uid"]
        if not (recording := aligned.get(place_of_span(span))):
            yield spec
            continue
        for number, passage in enumerate(recording.passages):
            row = {"uid": uid and f"{uid}-{number:04d}", "text": None, REJECTION.name: passage.rejection}
            clip = replace(span, start=passage.start, end=passage.end, gain=recording.gain)
            yield replace(spec, spans=(clip,), row=spec.row | row | passage.columns)


class ShiftWords(Stage[None]):
    """Count the aligned words' times from the start of the clip as `normalize` trimmed it."""

    fills, verified = (WORDS.name,), ()
    open_ended = True  # `words` is declared by `align`

    @classmethod
    def instances(cls, settings: Any, context: Context) -> Sequence[Self]:
        normalize = context.settings(Normalize)
        return [cls(None, context)] if context.settings(Align) and normalize and normalize.trim else []

    def reads(self) -> Iterable[str]:
        return ("trimmed_start", "file_rate")

    def run(self, samples: Samples, engine: Engine) -> Output:
        def shifted(words: str | None, trimmed_s: float, length_s: float) -> str | None:
            def moved(time_s: float) -> float:
                return math.floor(1000 * min(max(time_s - trimmed_s, 0), length_s) + 1e-6) / 1000

            timed = [
                word | {key: moved(word[key]) for key in ("start_s", "end_s")}
                for word in json.loads(words or "[]")
            ]
            return words and json.dumps(timed, ensure_ascii=False)

        trimmed = samples.numbers("trimmed_start") / samples.numbers("file_rate")
        words = samples.unrestricted()[WORDS.name]
        return self.output(
            {samples.fields[WORDS.name]: list(map(shifted, words, trimmed, samples.seconds()))}
        )
