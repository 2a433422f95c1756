"""`transcribe`: give a text to each part that has none, and on request the time of each word."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import TEXT, Field
from seamline.io import markup
from seamline.io.markup import plural
from seamline.models import asr
from seamline.models.aligner import LONGEST_S, Align
from seamline.models.location import Located, ModelName, Revision, locate_transformers, public_name
from seamline.models.whisper.choice import time_needed
from seamline.pipeline.checks import CustomCheck, Evidence, Recompute
from seamline.pipeline.samples import Samples, Working
from seamline.pipeline.stage import Forecast, Output
from seamline.sample_types import SampleType
from seamline.settings import Need
from seamline.stages.transcribe.hallucinations import rejection_reason, wrong_language
from seamline.versions.previous import Previous

ENGLISH_ALIGNER = "facebook/wav2vec2-base-960h"
TEXT_SOURCE = Field(
    "text_source",
    "string",
    "Whether the source gave `text`, a model wrote it, or the maintainer corrected it.",
    choices=("given", "model", "corrected"),
    role="provenance",
)
LANGUAGE = Field(
    "text_language", "string", "The language in which the model wrote `text`.", role="provenance"
)
CONFIDENCE = Field(
    "text_confidence",
    "number",
    "Whisper's mean token probability in the least likely phrase of `text`. Null if `text` was given.",
    minimum=0,
    maximum=1,
)
WORDS = Field(
    "words",
    "string",
    "JSON: a list of each word's `text`, `start_s` and `end_s`, in seconds from the clip's or part's start.",
)
UNTRANSCRIBED = Working("untranscribed", "boolean")  # it has no text, and the filter is sure to reject it


class TranscribeSettings(asr.AsrSettings):
    precision: asr.Precision = "auto"
    """The model's number format. `auto` keeps the format that the `previous` release used. Without a previous
    release, or with `previous.refit`, `auto` is `int8` on a CPU and `float32` on a GPU."""
    words: bool = False
    """Add word timestamps, also for transcripts that came with the source."""
    aligner: ModelName = ENGLISH_ALIGNER
    """The CTC model that gives word timestamps. The default model supports only English."""
    aligner_revision: Revision | None = None
    """The revision of `aligner`."""

    def needs(self) -> list[Need]:
        aligner = [Need("model", f"{public_name(self.aligner)} (word times)")] if self.words else []
        return [*super().needs(), *aligner]

    def prepare(self) -> None:
        if self.words and not self.aligns(self.language):
            raise InputError(
                f"{ENGLISH_ALIGNER} times English words only. For the language {self.language}, set "
                "`transcribe.aligner` to a wav2vec 2.0 model of it, or leave out `words`."
            )
        super().prepare()
        if self.words:
            self.locate_aligner()

    def aligns(self, language: str | None) -> bool:
        return self.aligner != ENGLISH_ALIGNER or language in (None, "en")

    def locate_aligner(self) -> Located:
        alternatives = "Without `words: true` it is not needed."
        return locate_transformers(self.aligner, self.aligner_revision, alternatives=alternatives)


def _before_transcription(samples: Samples, release: Evidence) -> Samples:
    """The samples as the stage got them, without the texts that it wrote."""
    rows = {
        row["uid"]: row
        for row in release.rows(*(TEXT_SOURCE.name + side for side in release.sample_type.parts))
    }
    for side in release.sample_type.parts:
        given = [rows[uid][TEXT_SOURCE.name + side] == "given" for uid in samples["uid"]]
        texts = [text if keep else None for text, keep in zip(samples[f"text{side}"], given, strict=True)]
        samples = samples.plus({TEXT.of(side): texts})
    return samples


def time_words(
    settings: TranscribeSettings, engine: Engine, refs: list[Any], texts: list[Any], languages: list[Any]
) -> list[str | None]:
    """The `words` of each text, or None where the aligner cannot time it."""
    places = [at for at, text in enumerate(texts) if text and refs[at] and settings.aligns(languages[at])]
    results = engine.stream(
        Align(settings.locate_aligner(), settings.device), [(refs[at], texts[at]) for at in places]
    )
    found = {at: result["words"] for at, result in zip(places, results, strict=True) if result["words"]}
    return [json.dumps(found[at], ensure_ascii=False) if at in found else None for at in range(len(texts))]


def _uncorrected(samples: Samples) -> Samples:
    sources = zip(*(samples[TEXT_SOURCE.name + side] for side in samples.sample_type.parts), strict=True)
    return samples.take([position for position, own in enumerate(sources) if "corrected" not in own])


def _faults(release: Evidence) -> Iterator[str]:
    for side in release.sample_type.parts:
        text, source, timed = (field.name + side for field in (TEXT, TEXT_SOURCE, WORDS))
        ours = release.recipe["transcribe"].get("words")
        for row in release.rows(text, source, timed):
            if not (row[text] and row[source]):
                yield f"{row['uid']}: has no {text} or no {source}, though `transcribe` ran"
            elif ours and row[timed]:
                words, spoken = json.loads(row[timed]), iter(row[text].split())
                times = [time for word in words for time in (word["start_s"], word["end_s"])]
                if times != sorted(times) or not all(word["text"] in spoken for word in words):
                    yield f"{row['uid']}: its {timed} are not those of its {text}, in order"


class Transcribe(asr.WhisperStage[TranscribeSettings]):
    key, section, empty_means_default, fills = "transcribe", TranscribeSettings, True, ("text",)
    purpose = "Transcribe audio that has no transcript, with Whisper."
    verified = (
        CustomCheck(_faults, "Each text has its `text_source`, and any word times match its words."),
        Recompute(given=_before_transcription, only=_uncorrected),
    )

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return sample_type.sided(TEXT, TEXT_SOURCE, LANGUAGE, CONFIDENCE, WORDS)

    def writes(self) -> list[Field]:
        timed = [WORDS] if self.settings.words else []
        return self.sample_type.sided(TEXT, TEXT_SOURCE, LANGUAGE, CONFIDENCE, *timed)

    def reads(self) -> Iterable[str]:
        return ("text",)

    def forecast(self, forecast: Forecast) -> None:
        settings, parts = self.settings, forecast.candidates * len(self.sample_type.parts)
        seconds = forecast.candidates * forecast.seconds_each
        took = time_needed(settings.model, settings.chosen_precision(), settings.device, parts, seconds)
        forecast.notes.append(f"transcribe hears up to {plural(parts, 'part')}, those with no text. {took}")

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, out = self._continuing(samples.context.previous), self.output()
        contexts: Counter[str | None] = Counter()
        written, given, untimed = 0, 0, Counter[str]()
        skipped = samples[UNTRANSCRIBED]
        for side, member in self.sample_type.parts.items():
            texts, refs = samples[f"text{side}"], samples.audio(member)
            frames = samples.audio(member, "frames")
            lacking = [at for at, text in enumerate(texts) if not ((text or "").strip() or skipped[at])]
            sources = [None if skip else "given" for skip in skipped]
            languages: list[str | None] = [None] * len(texts)
            confidences: list[float | None] = [None] * len(texts)
            results = asr.transcribe(engine, settings, [refs[at] for at in lacking])
            for place, heard in zip(lacking, results, strict=True):
                contexts[heard.get("context")] += 1
                reason = rejection_reason(heard, frames[place] / samples.sample_rate)
                if reason := reason or wrong_language(heard, given=bool(settings.language)):
                    part = f"part {side}: " if side else ""
                    out.rejections.setdefault(
                        place, f'transcribe: {part}{reason}; heard "{heard["text"][:200]}"'
                    )
                    texts[place] = sources[place] = None
                else:
                    texts[place], sources[place], languages[place] = heard["text"], "model", heard["language"]
                    confidences[place] = heard["confidence"]
            written, given = written + sources.count("model"), given + sources.count("given")
            out.columns |= {TEXT.of(side): texts, TEXT_SOURCE.of(side): sources, LANGUAGE.of(side): languages}
            out.columns[CONFIDENCE.of(side)] = confidences
            if settings.words:
                timed = time_words(self.settings, engine, refs, texts, languages)
                out.columns[WORDS.of(side)] = timed
                untimed.update(
                    self._why_untimed(languages[at], frames[at] / samples.sample_rate)
                    for at, words in enumerate(timed)
                    if texts[at] and not words
                )
        self._describe(out, settings, written, given, skipped.count(True), contexts)
        if settings.words:
            self._describe_words(out, untimed, given)
        return out

    def _continuing(self, previous: Previous | None) -> TranscribeSettings:
        """`auto` is the previous version's precision, so that its texts stay as they are."""
        if self.settings.precision != "auto" or not (previous and previous.release) or previous.refit:
            return self.settings
        facts = previous.release.provenance.as_json().get("transcribe", {})
        if not facts.get("written"):
            return self.settings
        return self.settings.model_copy(update={"precision": "int8" if "contexts" in facts else "float32"})

    def _why_untimed(self, language: str | None, seconds: float) -> str:
        if not self.settings.aligns(language):
            return f"the aligner is English, and the language is {language}. Set `transcribe.aligner`"
        if seconds > LONGEST_S:
            return f"the audio lasts over {LONGEST_S} s. Cut it with `align` or `segment`"
        return "the aligner could not fit the text to the audio. Check the text, and its script"

    def _describe(
        self,
        out: Output,
        settings: TranscribeSettings,
        written: int,
        given: int,
        skipped: int,
        contexts: Counter[Any],
    ) -> None:
        located, language, rejected = settings.locate(), settings.language, len(out.rejections)
        out.provenance.recipe["transcribe"] = settings.resolved()
        out.provenance.facts["transcribe"] = {"given": given, "written": written, "rejected": rejected}
        if skipped:
            out.provenance.facts["transcribe"]["skipped"] = skipped
            out.summary.notes.append(
                f"transcribe skipped {plural(skipped, 'clip')} that the filter rejects whatever the words."
            )
        if not (written or rejected):
            if not skipped:
                out.summary.notes.append("The source gives every text, so `transcribe` wrote none.")
            return
        out.provenance.models["text"] = located.pin()
        spoken = (
            f"in the language {markup.code(language)}"
            if language
            else "in the language that it detected in each"
        )
        how = "It ran in float32."
        if settings.chosen_precision() == "int8":
            out.provenance.facts["transcribe"]["contexts"] = dict(sorted(contexts.items()))
            how = (
                f"It ran in int8, on {plural(contexts['short'], 'part')} in a shortened context and on "
                f"{contexts['window']} in its whole 30 s window."
            )
            how += (
                f" {plural(contexts['divided'], 'longer part', 'were')} halved in a pause."
                if contexts["divided"]
                else ""
            )
        out.card.method.append(
            f"**Transcription.** Whisper ({located.described()}) wrote "
            f"{plural(written, 'text')} that the source "
            f"did not give, by greedy decoding, {spoken}. {how} "
            f"{plural(given, 'given text', 'are')} unchanged. "
            f"{plural(rejected, 'sample', 'were')} rejected, because it heard "
            "no speech or another language in them, "
            "left words out, or fell into a loop."
            + f" It did not hear {plural(skipped, 'clip')} that the filter rejects anyway."
            * bool(skipped)
        )
        out.card.caveats.append(
            f"Where `text_source` is `model`, {markup.code(located.name)} wrote the text and no person "
            "checked it. It mishears words, most of all names, writes numbers as digits, and "
            "leaves out many hesitations."
        )
        if rejected:
            out.summary.notes.append(
                f"transcribe rejected {plural(rejected, 'doubtful text')}: see candidates.parquet."
            )

    def _describe_words(self, out: Output, untimed: Counter[str], given: int) -> None:
        located = self.settings.locate_aligner()
        pins = located.resolved()
        out.provenance.recipe["transcribe"] |= {"words": True, "aligner": pins["model"]}
        out.provenance.recipe["transcribe"] |= (
            {"aligner_revision": pins["revision"]} if "revision" in pins else {}
        )
        out.provenance.models["alignment"] = located.pin()
        out.card.method.append(
            f"**Word times.** `words` is the text's forced alignment by {located.described()}."
        )
        if given and not self.settings.language and self.settings.aligner == ENGLISH_ALIGNER:
            out.summary.notes.append("The recipe has no `language`, so given texts were timed as English.")
        for reason, count in sorted(untimed.items()):
            remark = f"{plural(count, 'text', 'have')} no `words`: {reason}."
            out.summary.notes.append(remark)
            out.card.caveats.append(remark.rpartition(". ")[0] + ".")  # the remedy is for the maintainer
