"""`align`: replace each recording with the clips in which it reads a known text."""

import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, Self

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import TEXT, Field
from seamline.pipeline.checks import CustomCheck, DeepEvidence, NotRepeated
from seamline.pipeline.context import Context
from seamline.pipeline.samples import REJECTION, Samples
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.sample_types import SampleType
from seamline.sources.align.passages import (
    CUT_COLUMNS,
    PASSAGES,
    Passage,
    from_lines,
    place_of,
    read_passages,
    to_lines,
)
from seamline.sources.align.settings import AlignSettings
from seamline.sources.ingest import Ingest
from seamline.sources.segment.kinds import SEGMENTERS, Segmenter
from seamline.sources.segment.stage import Segment
from seamline.sources.source import Cutter
from seamline.sources.specs import SampleSpec, SourceListing
from seamline.stages.clean.normalize import Normalize
from seamline.stages.transcribe.stage import WORDS, Transcribe

NORMALIZED = Field("normalized_text", "string", "`text`, with numbers and abbreviations as they were spoken.")
SCORE = Field(
    "align_score",
    "number",
    "The share of the text's letters that a recogniser heard, halved for each departure from the text.",
    minimum=0,
    maximum=1,
)
DEPARTURES = Field(
    "align_departures",
    "string",
    "JSON: where the reader departs from `text`. Each has `at_s` in the source file, `text` and `heard`.",
)
FIELDS = [NORMALIZED, WORDS, SCORE, DEPARTURES]


def _check(release: DeepEvidence) -> Iterator[str]:
    header, passages = from_lines(release.text(release.recipe["align"]["passages"]))
    if release.provenance["align"]["book"] != header.book:
        yield f"provenance.json: pins another book than {PASSAGES} does"
    by_place = {passage.place: passage for passage in passages}
    for row in release.rows(
        *CUT_COLUMNS, "text", "text_source", NORMALIZED.name, SCORE.name, DEPARTURES.name
    ):
        found = by_place.get(place_of(row))
        if row.get("text_source") == "corrected" or (
            not found and row[SCORE.name] is None and not header.book
        ):
            continue
        names = (TEXT.name, NORMALIZED.name, SCORE.name, DEPARTURES.name)
        if not found:
            yield f"{row['uid']}: has no passage in {PASSAGES}"
        elif wrong := [name for name in names if row[name] != found.columns.get(name)]:
            yield f"{row['uid']}: differs from its passage in {PASSAGES}, in {', '.join(wrong)}"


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
        from seamline.sources.align.listing import find_passages  # which other builds need not import

        settings, audio = self.settings, self.context.settings(Ingest)
        lengths = self.context.settings(Segment) or Segmenter(kind="energy")
        specs = list(listing.specs())
        if settings.passages:
            header, passages = read_passages(settings.passages)
            if (header.min_s, header.max_s) != (lengths.min_s, lengths.max_s):
                raise InputError(
                    f"`align.passages` holds clips of {header.min_s:g} to {header.max_s:g} s. "
                    "For other lengths, replace it with `text`, which names the book."
                )
        elif self.context.dry_run:
            return self._estimated(listing, lengths, engine)
        else:
            readable = [s for s in specs if not {s.spans[0].file.name, s.spans[0].title} & listing.bad.keys()]
            wanted = [spec for spec in readable if settings.text or (spec.row["text"] or "").strip()]
            if readable and not wanted:
                raise InputError(
                    "`align` has no text: no recording has its own. Name the book in `align.text`."
                )
            header, passages = find_passages(
                engine, settings, lengths, wanted, audio.channel_number if audio else None
            )
        engine.steps |= header.steps
        out = self.output(resolved={"passages": PASSAGES})
        clips_s = sum(passage.seconds for passage in passages if not passage.rejection)
        cut_s = sum(passage.seconds for passage in passages)
        seconds = {
            "recordings": header.seconds,
            "clips": clips_s,
            "left_out": cut_s - clips_s,
            "silence": header.seconds - cut_s,
        }
        out.provenance.facts["align"] = {
            "book": header.book,
            "seconds": {name: max(0, round(spent, 2)) for name, spent in seconds.items()},
        }
        out.contents.files[PASSAGES] = engine.store.put(to_lines(header, passages))
        aligned = replace(listing, record=listing.record.plus(out), fields=[*listing.fields, *FIELDS])
        aligned = aligned.with_specs(_clips(specs, passages))
        if not aligned.samples[REJECTION.name].null_count:
            reasons = dict.fromkeys(f"{passage.file}: {passage.rejection}" for passage in passages)
            raise InputError("`align` found no clip, so there is nothing to build.", reasons)
        return aligned

    def _estimated(self, listing: SourceListing, lengths: Segmenter, engine: Engine) -> SourceListing:
        """A dry run downloads no model. It reads the book, and cuts as `segment` would."""
        from seamline.sources.align.book import read_book

        if self.settings.text:
            read_book(self.settings.text)
        segmenter = SEGMENTERS.all()["energy"](
            kind="energy", min_s=lengths.min_s, max_s=lengths.max_s, with_text="cut"
        )
        cut = Segment(segmenter, self.context).cut(listing, engine)
        return replace(cut, record=listing.record)


def _clips(specs: Sequence[SampleSpec], passages: Sequence[Passage]) -> Iterator[SampleSpec]:
    by_recording: dict[Any, dict[int, Passage]] = defaultdict(dict)
    for passage in passages:
        recording = passage.file, passage.track, passage.channel, passage.recording_start
        by_recording[recording][passage.number] = passage
    for spec in specs:
        span, uid = spec.spans[0], spec.row["uid"]
        own = by_recording.get((span.file.name, span.file.track, span.channel, span.start), {})
        if not own:
            yield spec
        for passage in own.values():
            row = {
                "uid": uid and f"{uid}-{passage.number:04d}",
                "text": None,
                REJECTION.name: passage.rejection,
            }
            clip = replace(span, start=passage.start, end=passage.end, gain=passage.gain)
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
