"""The transcript gate: does the audio say its text, all of it and no more?"""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Annotated

import pydantic

from seamline.engine.runner import Engine
from seamline.engine.store import Ref
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io import markup
from seamline.io.markup import plural
from seamline.models.asr import AsrSettings, NormaliseEnglish, WhisperStage, transcribe
from seamline.pipeline.checks import Recompute
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output
from seamline.sample_types import SampleType
from seamline.stages.gates.rejection import Share, reject
from seamline.stages.transcribe.numbers import spelled_as_in
from seamline.stages.transcribe.stage import TEXT_SOURCE, Transcribe
from seamline.stages.transcribe.words import WordErrors, tidy, word_errors, words

FIELDS = [
    Field("asr_text", "string", "Whisper's transcript of the audio."),
    Field("wer", "number", "Whisper's word errors per word of the text, both normalised.", None, 0),
    Field("insertions", "integer", "The number of words that Whisper heard and the text lacks.", None, 0),
    Field(
        "added_words",
        "integer",
        "Inserted words, not counting a word that Whisper merely split in two.",
        None,
        0,
    ),
    Field("deletions", "integer", "The number of words in the text that Whisper did not hear.", None, 0),
    Field("text_match", "string", "Of the text columns compared, the one closest to what Whisper heard."),
]


class FidelitySettings(AsrSettings):
    max_wer: Annotated[float, pydantic.Field(ge=0)] = 0.25
    """The highest word error rate that passes."""
    max_added_words: Annotated[int, pydantic.Field(ge=0)] = 0
    """The maximum number of spoken words that are not in the text."""
    columns: Annotated[tuple[str, ...], pydantic.Field(min_length=1)] = ("text",)
    """The text columns to compare with the audio. The first holds the intended text. Any others hold texts
    that might be spoken by mistake, such as a style prompt. A sample is rejected if one of those matches its
    audio better."""
    max_rejected: Share = 0.25
    """The build stops if this check rejects more than this fraction of the samples."""

    def rejection_reason(self, errors: WordErrors) -> str | None:
        if errors.wer <= self.max_wer and errors.added <= self.max_added_words:
            return None
        return (
            f"word error rate {errors.wer:.2f} (limit {self.max_wer:g}) over {errors.words} words: "
            f"{errors.substitutions} changed, {errors.deletions} missing, "
            f"{errors.insertions} inserted; added words {errors.added} (limit {self.max_added_words})"
        )


@dataclass(frozen=True)
class TranscriptComparison:
    transcript: str
    language: str
    errors: WordErrors


def compare_with_text(
    engine: Engine, settings: AsrSettings, audio: Sequence[Ref], texts: Sequence[str]
) -> list[TranscriptComparison]:
    """Compare each audio file in the store with its text. Transcripts are cached by the audio alone."""
    located = settings.locate()
    results = list(transcribe(engine, settings, audio))
    pairs = [
        (tidy(text), tidy(result["text"]), result["language"])
        for text, result in zip(texts, results, strict=True)
    ]
    english = sorted({text for *both, language in pairs if language == "en" for text in both})
    normal = dict(zip(english, engine.map(NormaliseEnglish(located), english), strict=True))

    def spoken(text: str, other: str, language: str) -> list[str]:
        if language == "en":  # its normaliser leaves symbols, such as the sign of 5%, that count
            return list(normal[text]["text"].split())
        return words(spelled_as_in(text, other, language))

    return [
        TranscriptComparison(
            transcript,
            language,
            word_errors(spoken(text, transcript, language), spoken(transcript, text, language)),
        )
        for text, transcript, language in pairs
    ]


class FidelityGate(WhisperStage[FidelitySettings]):
    """Transcribe each part that has a text, and reject the samples that say something else."""

    key, section = "gates.fidelity", FidelitySettings
    purpose = "Reject samples whose audio, as Whisper transcribes it, does not match their text."
    empty_means_default, version = True, 2
    verified = Recompute()

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return sample_type.sided(*FIELDS)

    def writes(self) -> list[Field]:
        return self.sample_type.sided(*(FIELDS if len(self.settings.columns) > 1 else FIELDS[:-1]))

    def reads(self) -> Iterable[str]:
        return ("file", *self.settings.columns)

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, out = self.settings, self.output()
        _check_columns(samples, settings)
        out.columns = {field: [None] * len(samples) for field in self.writes()}
        reasons: dict[int, str] = {}
        checked: set[int] = set()
        matches: Counter[str] = Counter()
        # A model always agrees with a text that it wrote itself.
        writer = self.context.settings(Transcribe)
        its_own = settings.columns[0] == "text" and writer and writer.locate() == settings.locate()
        echoed = 0
        for side, member in self.sample_type.parts.items():
            refs, by_column = samples.audio(member), {}
            sources = samples.unrestricted()[TEXT_SOURCE.name + side]
            echoes = {place for place, source in enumerate(sources) if its_own and source == "model"}
            echoed += len(echoes)
            for column in settings.columns:
                texts = {at: text for at, text in _texts(samples, column + side).items() if at not in echoes}
                results = compare_with_text(
                    engine, settings, [refs[place] for place in texts], list(texts.values())
                )
                by_column[column] = dict(zip(texts, results, strict=True))
            filled = [out.columns.get(field.of(side)) for field in FIELDS]
            for place, own in by_column[settings.columns[0]].items():
                heard = {name: values[place] for name, values in by_column.items() if place in values}
                match, reason = _assess(side, heard, settings)
                errors = own.errors
                values = (own.transcript, errors.wer, errors.insertions, errors.added, errors.deletions)
                for cells, value in zip(filter(None, filled), (*values, match + side), strict=False):
                    cells[place] = value
                matches[match] += 1
                checked.add(place)
                if reason and sources[place] != "corrected":  # a person has listened to it
                    earlier = f"{reasons[place]}; " if place in reasons else ""
                    reasons[place] = earlier + (f"part {side}: {reason}" if side else reason)

        unchecked = len(samples) - len(checked)
        remedy = "Check the texts and `language`, or try a larger Whisper model."
        if matches and (commonest := matches.most_common(1)[0][0]) != settings.columns[0]:
            remedy = f"Most of the audio says the column `{commonest}`, not `{settings.columns[0]}`."
        reject(out, samples, "fidelity", reasons, len(checked), settings.max_rejected, remedy)
        out.provenance.facts["gates"]["fidelity"] |= {
            "without_text": unchecked,
            "closest_column": dict(matches),
        }
        _describe(out, self.sample_type, settings, len(checked), len(reasons), unchecked, echoed)
        if echoed:
            out.summary.notes.append(
                f"The fidelity gate did not check the {plural(echoed, 'text')} "
                "that its own model wrote. For a second "
                "opinion, give `gates.fidelity` another `model` than `transcribe`."
            )
        return out


def _texts(samples: Samples, column: str) -> dict[int, str]:
    """The texts that are not empty, by position."""
    texts = ("" if value is None else str(value).strip() for value in samples[column])
    return {place: text for place, text in enumerate(texts) if text}


def _check_columns(samples: Samples, settings: FidelitySettings) -> None:
    sides = samples.sample_type.parts
    empty = [
        " or ".join(f"`{column}{side}`" for side in sides)
        for column in settings.columns
        if not any(_texts(samples, column + side) for side in sides)
    ]
    if empty:
        known = ", ".join(name for name, field in samples.fields.items() if field.type == "string")
        raise InputError(
            f"The fidelity gate has no text to check. Set `gates.fidelity.columns` (there are: {known}), "
            "or leave the gate out.",
            [f"no sample has a value in {column}" for column in empty],
        )


def _assess(
    side: str, heard: dict[str, TranscriptComparison], settings: FidelitySettings
) -> tuple[str, str | None]:
    """The closest column, and why the part fails if it does."""
    own = heard[settings.columns[0]]
    match = min(heard, key=lambda column: heard[column].errors.wer)
    reasons = [settings.rejection_reason(own.errors)]
    if match != settings.columns[0]:
        reasons.append(
            f"closer to {match}{side} (word error rate {heard[match].errors.wer:.2f}) "
            f"than to {settings.columns[0]}{side} ({own.errors.wer:.2f})"
        )
    reason = "; ".join(filter(None, reasons))
    return match, f'{reason}; heard "{own.transcript}"' if reason else None


def _describe(
    out: Output,
    sample_type: SampleType,
    settings: FidelitySettings,
    checked: int,
    rejected: int,
    unchecked: int,
    echoed: int,
) -> None:
    located = settings.locate()
    resolved = settings.model_dump(
        mode="json", exclude={"device", "model", "revision", "precision"}, exclude_none=True
    )
    out.provenance.recipe.setdefault("gates", {})["fidelity"] = resolved | settings.resolved()
    out.provenance.models["transcription"] = located.pin()
    out.provenance.selected_on |= {
        name + side for name in ("wer", "added_words") for side in sample_type.parts
    }
    first, *rivals = map(markup.code, settings.columns)
    out.card.method.append(
        f"**Transcript fidelity.** {markup.code(located.name)} transcribed {plural(checked, 'sample')} in "
        f"{settings.chosen_precision()}, with no hint of their text. It rejected {rejected}: "
        "those with a normalised word error rate above "
        f"{settings.max_wer:g} against {first}, or more than {settings.max_added_words} added words"
        + (f", or closer to {' or '.join(rivals)}." if rivals else ".")
    )
    out.card.caveats.append(
        "The fidelity gate also rejects correct speech that Whisper mishears, so the clearest takes are "
        "over-represented. It does not count fillers such as um in English."
    )
    if unchecked:
        but = " but the one that its model wrote" if echoed else ""
        out.card.caveats.append(
            f"{plural(unchecked, 'sample', 'have')} no text{but}, and went unchecked by the fidelity gate."
        )
