"""From a listing to the table of samples: stored parts, provenance, and every bad file by name."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from seamline.audio.level import samples_in
from seamline.engine.audio import EarlyStep
from seamline.engine.runner import Engine
from seamline.engine.step import Step
from seamline.fields import (
    ARM,
    SHA256_PATTERN,
    SPLIT,
    TASK,
    TEXT,
    TRUE_CONTINUOUS,
    TRUE_SAME_SPEAKER,
    UID,
    Field,
    Row,
    in_role,
)
from seamline.models.asr import Language
from seamline.pipeline.checks import AudioCheck, Evidence
from seamline.pipeline.findings import disagreements
from seamline.pipeline.record import Record
from seamline.pipeline.samples import (
    BY_CHANNEL,
    FINGERPRINT,
    PLACEHOLDER,
    REJECTION,
    SELECTED,
    SOURCE_ROW,
    Column,
    Columns,
    Samples,
    Working,
    rows_in,
    tabulate,
)
from seamline.pipeline.stage import Component
from seamline.sample_types import CLIPS, SampleType
from seamline.settings import Settings
from seamline.sources import specs
from seamline.sources.bad_input import BadInput, bad_files, bad_uids
from seamline.sources.columns import note_similar_names, own_columns, renamed_fields
from seamline.sources.fingerprints import FingerprintChannels, FingerprintRecordings
from seamline.sources.parts import FileWork, StoreParts
from seamline.sources.span_index import SpanIndex
from seamline.sources.specs import LICENSE, PLACE, SourceListing
from seamline.sources.storing import STORED, commonest_rate, failures, store_parts
from seamline.stages.join import Join

_SAMPLE_RATE = Field("sample_rate", "integer", "Sample rate of the stored audio.", "Hz", 1, nullable=False)
_ORIGIN = [
    Field("file", "string", "The source file, relative to the sources' folder."),
    Field("file_sha256", "string", "SHA-256 of the source file.", pattern=SHA256_PATTERN),
    Field("file_rate", "integer", "The source file's own sample rate.", "Hz", 1),
    Field(
        "start", "integer", "The start offset in the source file, at that file's sample rate.", "samples", 0
    ),
    Field("end", "integer", "The end offset in the source file (exclusive).", "samples", 0),
    Field(
        "file_gain",
        "number",
        "The gain applied to a source that exceeded full scale; otherwise 1.",
        None,
        0,
        1,
    ),
]
_FILE, _SHA256, _FILE_RATE, _START, _END, _GAIN = _ORIGIN
_CHANNEL = Field(
    "file_channel", "integer", "The source file's channel, from 0, where one was chosen.", None, 0
)
_TRACK = Field(
    "file_track", "integer", "The source file's audio track, from 0, where it has several.", None, 0
)
_CHOSEN = {_CHANNEL: specs.CHANNEL, _TRACK: specs.TRACK}  # a release has these only where some span does
_ROUNDING_S = 1e-4


class AudioSettings(Settings):
    sample_rate: Annotated[int, pydantic.Field(ge=8_000, le=192_000)] | None = None
    """The release's sample rate in Hz. By default the `previous` release's rate, or else the source's most
    common rate by duration."""
    channel: pydantic.NonNegativeInt | Literal["each", "mix"] | None = None
    """The channel to use, counted from 0. `each` uses every channel separately; `mix` averages them."""
    track: pydantic.NonNegativeInt | Language | None = None
    """The audio track of a video, by its number (from 0) or its language."""

    @pydantic.field_validator("channel", "track", mode="wrap")
    @classmethod
    def _one_message(cls, value: Any, parse: Callable[[Any], Any], info: pydantic.ValidationInfo) -> Any:
        try:
            return parse(value.lower() if isinstance(value, str) else value)
        except pydantic.ValidationError:
            words = "`each` or `mix`" if info.field_name == "channel" else "a language such as en"
            raise ValueError(f"should be a number from 0, or {words}") from None

    @property
    def channel_number(self) -> int | None:
        """The channel for a span that names none. None means the average of all."""
        return self.channel if isinstance(self.channel, int) else None


def _fields(sample_type: SampleType, offered: Sequence[Field], chosen: Iterable[Field]) -> list[Field]:
    origin = in_role("provenance", _SAMPLE_RATE, *sample_type.sided(*_ORIGIN, *chosen), LICENSE)
    own = [replace(field, role="provenance") if field.role == "measure" else field for field in offered]
    return [UID, SPLIT, TASK, ARM, *sample_type.sided(TEXT), *own, *origin]


def _chosen(spans: Any) -> list[Field]:
    return [field for field, column in _CHOSEN.items() if pc.count(spans[column.name]).as_py()]


def _check_lengths(release: Evidence, row: Row, audio: dict[str, np.ndarray]) -> Iterator[str]:
    rate = release.provenance["sample_rate"]
    for side, member in release.sample_type.parts.items():
        cut, file_rate = row[f"end{side}"] - row[f"start{side}"], row[f"file_rate{side}"]
        # A resampler may round a length either way.
        if member in audio and abs(len(audio[member]) * file_rate - cut * rate) > 2 * file_rate:
            yield f"the length of its {member} does not fit the cut from start{side} to end{side}"
    if release.sample_type == CLIPS and (clip := audio.get(CLIPS.whole)) is not None:
        yield from disagreements(row, {"duration_s": len(clip) / rate}, "by its audio", _ROUNDING_S)


class Ingest(Component[AudioSettings]):
    key, section, default = "audio", AudioSettings, {}
    purpose = "The release's sample rate, and the channel and track to read."
    verified = AudioCheck(_check_lengths, "Each part is as long as its cut.")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return _fields(
            sample_type, [] if sample_type == CLIPS else [TRUE_CONTINUOUS, TRUE_SAME_SPEAKER], _CHOSEN
        )

    def run(
        self,
        listing: SourceListing,
        engine: Engine,
        *,
        reserved: Collection[str],
        early: Sequence[EarlyStep],
        fingerprints: bool,
    ) -> tuple[Samples, BadInput]:
        """A source's column makes way for a `reserved` name.

        Recordings get `fingerprints` on request, and wherever the source has several splits.
        """
        out, sides = Record().plus(listing.record), len(self.sample_type.parts)
        ours = _fields(self.sample_type, listing.fields, _chosen(listing.spans))
        theirs = renamed_fields(out, [*reserved, *(field.name for field in ours)], listing.extra_fields)
        columns = own_columns(listing, engine) | {new.name: listing.extra[old] for old, new in theirs.items()}
        spans = dict(zip(listing.spans.column_names, listing.spans.columns, strict=True))
        bad, places, unlisted = dict(listing.bad), dict(listing.places), listing.unlisted
        note_similar_names(out, columns)
        index = SpanIndex(spans, sides, list(bad))
        if fingerprints := fingerprints or len(columns[SPLIT.name].unique()) > 1:
            early = [*early, FingerprintRecordings(self.settings.channel_number)]
        step = self._step(engine, index, early, listing)
        del listing  # so that each column is freed once it is sorted

        cuts = store_parts(engine, self.context, step, index, [_FILE_RATE, _END, _GAIN])
        reasons = failures(out, index, cuts, bad)
        if fingerprints:
            cuts[FINGERPRINT] = _fingerprints(engine, index, FingerprintRecordings(step.channel))
        by_channel = step.channel is not None or spans[specs.CHANNEL.name].null_count < len(index.numbers)
        if by_channel and self.context.exclusions and self.context.exclusions.rules:
            cuts[BY_CHANNEL] = _fingerprints(engine, index, FingerprintChannels())
        del spans[specs.PATH.name], spans[specs.STAMP.name]
        self._describe(out, step, bad, unlisted)
        names = spans[specs.NAME.name]
        files = bad_files(bad, places, names, columns[PLACE.name], sides)
        bad_input = BadInput(bad_uids(columns, names, sides), files, unlisted)
        del names, columns[PLACE.name]

        order = np.asarray(pc.sort_indices(columns[UID.name])).astype(np.int64)
        found = {name: columns.pop(name).take(order) for name in list(columns)}
        found |= {_SAMPLE_RATE.name: pa.repeat(step.rate, len(order)), SELECTED.name: [None] * len(order)}
        working = [REJECTION, SELECTED, PLACEHOLDER]
        for column, values in _sides(index, cuts, bad, reasons, [order * sides + n for n in range(sides)]):
            if column == REJECTION:
                found[REJECTION.name] = pc.coalesce(found[REJECTION.name], *values)
                continue
            for (side, member), own in zip(self.sample_type.parts.items(), values, strict=True):
                sided = Working(member) if column == STORED else column.of(side)
                found[sided.name] = own
                working += [sided] if isinstance(sided, Working) else []
        every: list[Column] = [*ours, *theirs.values(), *working]
        return Samples(self.context, out).plus({column: found[column.name] for column in every}), bad_input

    def _step(
        self, engine: Engine, index: SpanIndex, early: Sequence[EarlyStep], listing: SourceListing
    ) -> StoreParts:
        previous, join = self.context.previous, self.context.settings(Join)
        rate = self.settings.sample_rate or (
            previous.sample_rate if previous else commonest_rate(engine, index, listing.rate)
        )
        overlap = samples_in(join.crossfade_ms / 1000, rate) if join else 0
        channel, share = self.settings.channel_number, math.ceil(index.count / engine.workers)
        # Small enough that the workers end together, and even, so that no batch parts a pair.
        batch = 2 * min(max(share // 128, 8), 256)
        return StoreParts(
            rate, self.context.loudest, overlap, channel, early, listing.as_stored, share, batch
        )

    def _describe(self, out: Record, step: StoreParts, bad: dict[str, str], unlisted: Sequence[str]) -> None:
        channel = self.settings.channel_number
        out.provenance.sample_rate, out.provenance.skipped = step.rate, dict(sorted(bad.items()))
        out.provenance.recipe["audio"] = {"sample_rate": step.rate} | self.settings.model_dump(
            exclude_none=True
        )
        if channel is not None:
            out.provenance.facts["channel"] = channel
            out.card.method.append(
                f"**Channel.** Only channel {channel} of each source file is used, unless `file_channel` "
                "names another. The first is 0."
            )
        if unlisted:
            names = ", ".join(unlisted[:5]) + (", ..." if len(unlisted) > 5 else "")
            out.summary.notes.append(
                f"{len(unlisted)} unlisted audio files in the folder were not used: {names}"
            )


def _fingerprints(engine: Engine, index: SpanIndex, step: Step[FileWork]) -> Any:
    """For each span, that of its recording."""
    found = tabulate(
        [FINGERPRINT], ({FINGERPRINT.name: result["words"]} for result in engine.stream(step, index))
    )
    return found[FINGERPRINT].take(np.arange(len(index.sizes)).repeat(index.sizes))


def _sides(
    index: SpanIndex, cuts: Columns, bad: dict[str, str], reasons: dict[int, str], at: list[np.ndarray]
) -> Iterator[tuple[Column, list[Any]]]:
    """Each column of the parts, for each side's rows of the spans. It uses up the cuts and the spans."""
    spans, numbers = index.columns, index.numbers
    failed = (numbers < 0) | np.isin(numbers, list(reasons))
    why, unused = np.full(len(numbers), None), np.flatnonzero(failed)
    named = rows_in(spans[specs.NAME.name], spans.pop(specs.TITLE.name), at=unused)
    for row, (file, title) in zip(unused, named, strict=True):
        name = title if title in bad else file
        why[row] = f"{bad.get(name) or reasons.get(numbers[row], 'unused')} ({name})"
    yield REJECTION, [pa.array(why[rows], pa.string()) for rows in at]

    def taken(values: Any, places: Iterable[Any]) -> list[Any]:
        return [values.take(positions) for positions in places]

    yield _FILE, taken(spans.pop(specs.NAME.name), at)
    yield _SHA256, taken(spans.pop(specs.SHA256.name), at)
    for field in _chosen(spans):
        yield field, taken(spans.pop(_CHOSEN[field].name), at)
    yield SOURCE_ROW, taken(spans.pop(specs.ROW.name), at)
    yield _START, taken(spans.pop(specs.START.name), (pa.array(rows, mask=failed[rows]) for rows in at))
    for column in list(cuts):
        yield column, taken(cuts.pop(column), (pa.array(numbers[rows], mask=failed[rows]) for rows in at))
