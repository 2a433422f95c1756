"""Put a person's words, speakers and verdicts in place of the source's or a model's."""

from collections.abc import Callable, Sequence
from typing import Any, Self

import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.fields import TEXT, TRUE_SAME_SPEAKER, Field
from seamline.pipeline.context import Context
from seamline.pipeline.samples import REJECTION, Column, Samples, Working, kind_of
from seamline.pipeline.stage import Output, Stage
from seamline.sample_types import SampleType
from seamline.stages.diarize.stage import SPEAKER, SPEAKER_SOURCE
from seamline.stages.transcribe.stage import LANGUAGE, TEXT_SOURCE, WORDS, Transcribe, time_words
from seamline.versions.corrections.edits import Outcome
from seamline.versions.corrections.load import speaker_column
from seamline.versions.corrections.match import Matcher, as_columns

CORRECTED, DROPPED, MISFIT = "corrected", "dropped", "corrected speakers"
# What was said about the value that a correction replaces. It becomes null.
ABOUT_TEXT = ("text_confidence", "normalized_text", "align_score", "align_departures", WORDS.name)
ABOUT_SPEAKER = ("speaker_confidence", "speaker_certain", "voice_group", "voice_isolation")


def outcome_of(context: Context) -> Outcome:
    return Outcome.of(context.corrections.edits if context.corrections else ())


def _voided(found: Outcome) -> set[tuple[str, str]]:
    """The uid and the column of each value that described what a correction replaced."""
    about_texts = {(uid, name + side) for uid, side in found.text for name in ABOUT_TEXT}
    return about_texts | {(uid, name + side) for uid, side in found.identified for name in ABOUT_SPEAKER}


def replaced(found: Outcome) -> set[tuple[str, str]]:
    """The uid and the column of each value that corrections set or voided."""
    texts = (TEXT.name, TEXT_SOURCE.name)
    speakers = (SPEAKER.name, SPEAKER_SOURCE.name)
    return (
        {(uid, name + side) for uid, side in found.text for name in texts}
        | {(uid, name + own) for uid, side in found.speaker for name in speakers for own in ("", side)}
        | _voided(found)
    )


def overruled(found: Outcome, uids: Any) -> Callable[[int, str], bool]:
    """Whether the sample at a position passes any rule on a column: it is kept, or the column is void."""
    void = _voided(found)
    own = uids.to_pylist() if void or found.kept else None
    return lambda at, column: own is not None and (own[at] in found.kept or (own[at], column) in void)


def uncorrected(samples: Samples, column: str | Working) -> list[Any]:
    """A column's values from before the corrections."""
    before = _before(column if isinstance(column, str) else column.name, "string")
    return samples[before if before.name in samples.table.column_names else column]


def _before(name: str, kind: Any) -> Working:
    return Working(f"uncorrected {name}", kind)


class CorrectionStage(Stage[None]):
    on = "found"

    @classmethod
    def instances(cls, settings: Any, context: Context) -> Sequence[Self]:
        return [cls(None, context)] if context.corrections else []

    def reads(self) -> None:
        return None


class Correct(CorrectionStage):
    """Applies corrections, after `diarize` and `transcribe` and before anything that reads their values."""

    fills = (TEXT.name, TEXT_SOURCE.name, SPEAKER.name, SPEAKER_SOURCE.name, *ABOUT_TEXT, *ABOUT_SPEAKER)
    rejects, open_ended = (DROPPED, MISFIT), True
    verified = ()  # with `RecordCorrections`

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return sample_type.sided(TEXT_SOURCE, SPEAKER, SPEAKER_SOURCE)

    def run(self, samples: Samples, engine: Engine) -> Output:
        assert self.context.corrections
        matched = Matcher(self.context.corrections, samples, engine).matched()
        found, position = Outcome.of(matched.edits), {uid: at for at, uid in enumerate(samples["uid"])}
        table = _Table(samples)
        for side in self.sample_type.parts:
            texts, speakers = (
                {position[uid]: value for (uid, own), value in values.items() if own == side}
                for values in (found.text, found.speaker)
            )
            table.correct(TEXT.of(side), TEXT_SOURCE.of(side), texts)
            table.clear([name + side for name in ABOUT_TEXT], list(texts))
            self._time_words(table, side, texts, engine)
            shared = speaker_column(samples.fields, side).removeprefix(SPEAKER.name)
            table.correct(SPEAKER.of(shared), SPEAKER_SOURCE.of(shared), speakers)
            identified = [position[uid] for uid, own in found.identified if own == side]
            table.clear([name + side for name in ABOUT_SPEAKER], identified)
        self._judge(table, sorted({position[uid] for uid, _ in (*found.text, *found.speaker)}))
        usable = table.samples.arrow(REJECTION).is_null()
        dropped = [position[uid] for uid in found.dropped if usable[position[uid]].as_py()]
        out = self.output(table.columns() | as_columns(matched, samples))
        out.rejections = dict.fromkeys(dropped, f"{DROPPED}: by a correction")
        return out

    def _time_words(self, table: "_Table", side: str, texts: dict[int, str], engine: Engine) -> None:
        if not ((settings := self.context.settings(Transcribe)) and settings.words and texts):
            return
        own = table.samples.take(list(texts))
        refs, languages = own.audio(self.sample_type.parts[side]), own[LANGUAGE.name + side]
        timed = time_words(settings, engine, refs, list(texts.values()), languages)
        table.set(WORDS.of(side), dict(zip(texts, timed, strict=True)))

    def _judge(self, table: "_Table", positions: list[int]) -> None:
        """A typed text answers `transcribe`'s doubts. A pair's truth must still fit its speakers."""
        own, sides = table.samples.take(positions), self.sample_type.parts
        texts = zip(*(own[TEXT.name + side] for side in sides), strict=True)
        columns: list[str | Working] = [REJECTION, TRUE_SAME_SPEAKER.name, "speakerA", "speakerB"]
        verdicts: dict[int, str | None] = {}
        for at, said, reason, same, a, b in zip(
            positions, texts, *map(own.__getitem__, columns), strict=True
        ):
            if reason and kind_of(reason) == Transcribe.key and all(said):
                reason = verdicts[at] = None
            if reason is None and len(sides) > 1 and None not in (same, a, b) and same != (a == b):
                verdicts[at] = f"{MISFIT}: it was paired as {'one speaker' if same else 'two speakers'}"
        table.set(REJECTION, verdicts)


class _Table:
    """The samples, changed in a few places."""

    def __init__(self, samples: Samples) -> None:
        self.samples, self._given, self._changed = samples, samples, dict[str, Column]()

    def set(self, column: Column, values: dict[int, Any]) -> None:
        if values:
            column = self._changed[column.name] = self.samples.fields.get(column.name, column)
            own = self.samples.take(list(values)).plus({column: list(values.values())})
            self.samples = own.within("found")

    def clear(self, columns: list[str], positions: list[int]) -> None:
        for name in filter(self.samples.fields.__contains__, columns):
            self.set(self.samples.fields[name], dict.fromkeys(positions))

    def correct(self, column: Field, source: Field, values: dict[int, str]) -> None:
        if values and source.name not in self.samples.fields:
            given = pc.if_else(
                self.samples.arrow(column.name).is_valid(), "given", pa.scalar(None, pa.string())
            )
            self.samples = self.samples.plus({source: given})
        self.set(column, values)
        self.set(source, dict.fromkeys(values, CORRECTED))

    def columns(self) -> dict[Column, Any]:
        """The columns that changed, and their values before the change."""
        found: dict[Column, Any] = {}
        for name, column in self._changed.items():
            key = name if isinstance(column, Field) else column
            found |= {column: self.samples.arrow(key), _before(name, column.type): self._given.arrow(key)}
        return found
