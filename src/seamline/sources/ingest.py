"""From a listing to the table of samples: stored parts, provenance, and every bad file by name."""

import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice, repeat
from typing import Annotated, Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from seamline.audio.level import samples_in
from seamline.engine.audio import EarlyStep, Stored, packing_outlines
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result, Step
from seamline.errors import InputError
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
    FINGERPRINT,
    MIXED,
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
from seamline.release.space import DiskSpace
from seamline.sample_types import CLIPS, SampleType
from seamline.settings import Settings
from seamline.sources import specs
from seamline.sources.disk_space import require_for_parts
from seamline.sources.fingerprints import FingerprintMixtures, FingerprintRecordings
from seamline.sources.layouts.corpus import some
from seamline.sources.parts import BRIEF_S, MAX_SKEW_DB, FileWork, MeasureLength, ReadRate, StoreParts
from seamline.sources.span_index import SpanIndex
from seamline.sources.specs import LICENSE, PLACE, SourceListing, derived_uid, spans_in
from seamline.stages.join import Join

DEFAULT_TASK = "all"
_UID = "^[A-Za-z0-9_-]{1,200}$"
_SAMPLE_RATE = Field("sample_rate", "integer", "Sample rate of the stored audio.", "Hz", 1, nullable=False)
_ORIGIN = [
    Field("file", "string", "The source file, relative to the sources' folder."),
    Field("file_sha256", "string", "SHA-256 of the source file.", pattern=SHA256_PATTERN),
    Field("file_rate", "integer", "The source file's own sample rate.", "Hz", 1),
    Field("start", "integer", "The first sample taken from the source file, at its own rate.", "samples", 0),
    Field("end", "integer", "One past the last sample taken from the source file.", "samples", 0),
    Field("file_gain", "number", "Below 1 where a source above full scale was scaled down.", None, 0, 1),
]
_FILE, _SHA256, _FILE_RATE, _START, _END, _GAIN = _ORIGIN
_CHANNEL = Field(
    "file_channel", "integer", "The source file's channel, from 0, where one was chosen.", None, 0
)
_TRACK = Field(
    "file_track", "integer", "The source file's audio track, from 0, where it has several.", None, 0
)
_CHOSEN = {_CHANNEL: specs.CHANNEL, _TRACK: specs.TRACK}  # a release has these only where some span does
_STORED = Working("stored")
_ROUNDING_S = 1e-4


class AudioSettings(Settings):
    sample_rate: Annotated[int, pydantic.Field(ge=8_000, le=192_000)] | None = None
    """The release's rate. By default, the rate of most of the source's audio."""
    channel: pydantic.NonNegativeInt | Literal["each", "mix"] | None = None
    """The channel to use, from 0. `each` makes samples of every channel, and `mix` averages them."""
    track: pydantic.NonNegativeInt | Language | None = None
    """The audio track of a video, by its number or its language."""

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


@dataclass(frozen=True)
class BadInput:
    """What ingest could not use. The builder refuses it, unless it turns out to be withdrawn."""

    uids: list[str]
    files: list[str]
    unlisted: Sequence[str]

    def refuse(self, samples: Samples) -> None:
        files = [] if samples.context.skip_bad else self.files
        if self.uids or files:
            unlisted = [
                f"{name}: unlisted: it is in the folder, and not in the table" for name in self.unlisted
            ]
            remedy = "Fix them, or leave the bad files out with --skip-bad" if files else "Fix them"
            raise InputError(f"Some inputs cannot be used. {remedy}:", self.uids + files + unlisted)
        if not len(samples.within("candidates")):
            raise InputError("No usable sample is left, so there is nothing to build.", self.files)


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
        theirs = _renamed(out, [*reserved, *(field.name for field in ours)], listing.extra_fields)
        columns = _own_columns(listing) | {new.name: listing.extra[old] for old, new in theirs.items()}
        spans = dict(zip(listing.spans.column_names, listing.spans.columns, strict=True))
        bad, places, unlisted = dict(listing.bad), dict(listing.places), listing.unlisted
        _note_similar_names(out, columns)
        index = SpanIndex(spans, sides, list(bad))
        if fingerprints := fingerprints or len(columns[SPLIT.name].unique()) > 1:
            early = [*early, FingerprintRecordings(self.settings.channel_number)]
        step = self._step(engine, index, early, listing.as_stored)
        del listing  # so that each column is freed once it is sorted

        check_space = partial(require_for_parts, DiskSpace(engine.store, self.context), step)
        reasons: dict[int, str] = {}
        parts = _parts(out, index, engine.stream(step, index, before=check_space), bad, reasons)
        parts = packing_outlines(engine.store, parts) if self.sample_type == CLIPS else parts
        rows = (part if "bad" in part else part | {_STORED.name: Stored.of(part)} for part in parts)
        cuts = tabulate([_STORED, _FILE_RATE, _END, _GAIN], rows)
        if fingerprints:
            cuts[FINGERPRINT] = _fingerprints(engine, index, FingerprintRecordings(step.channel))
        by_channel = step.channel is not None or spans[specs.CHANNEL.name].null_count < len(index.numbers)
        if by_channel and self.context.exclusions and self.context.exclusions.rules:
            cuts[MIXED] = _fingerprints(engine, index, FingerprintMixtures())
        del spans[specs.PATH.name], spans[specs.STAMP.name]
        self._describe(out, step, bad, unlisted)
        names = spans[specs.NAME.name]
        files = _bad_files(bad, places, names, columns[PLACE.name], sides)
        bad_input = BadInput(_bad_uids(columns, names, sides), files, unlisted)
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
                sided = Working(member) if column == _STORED else column.of(side)
                found[sided.name] = own
                working += [sided] if isinstance(sided, Working) else []
        every: list[Column] = [*ours, *theirs.values(), *working]
        return Samples(self.context, out).plus({column: found[column.name] for column in every}), bad_input

    def _step(
        self, engine: Engine, index: SpanIndex, early: Sequence[EarlyStep], as_stored: bool
    ) -> StoreParts:
        previous, join = self.context.previous, self.context.settings(Join)
        rate = self.settings.sample_rate or (
            previous.sample_rate if previous else _commonest_rate(engine, index)
        )
        overlap = samples_in(join.crossfade_ms / 1000, rate) if join else 0
        channel, share = self.settings.channel_number, math.ceil(index.count / engine.workers)
        return StoreParts(rate, self.context.loudest, overlap, channel, early, as_stored, share)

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


def _own_columns(listing: SourceListing) -> dict[str, Any]:
    """The listing's columns, plus a uid, a task and a split where the source gives none."""
    columns = dict(zip(listing.samples.column_names, listing.samples.columns, strict=True))
    for field, default in ((TASK, DEFAULT_TASK), (SPLIT, "train")):
        given = columns[field.name]
        columns[field.name] = pc.if_else(pc.equal(given.fill_null(""), ""), default, given)
    if (unnamed := np.asarray(pc.equal(columns[UID.name].fill_null(""), ""))).any():
        sides = len(listing.sample_type.parts)
        # A source's name is no part of a uid, unless another source has the same names.
        plain = [
            s["prefix"] for s in listing.record.provenance.sources if "prefix" in s and "uid_prefix" not in s
        ]
        own = dict(zip(listing.spans.column_names, listing.spans.columns, strict=True))
        if plain:
            pattern = f"^({'|'.join(map(re.escape, plain))})(.*)"
            own[specs.NAME.name] = pc.replace_substring_regex(own[specs.NAME.name], pattern, r"\2")
        spans = spans_in(own, np.flatnonzero(unnamed.repeat(sides)))
        rows = ({UID.name: uid or derived_uid(islice(spans, sides))} for (uid,) in rows_in(columns[UID.name]))
        columns[UID.name] = tabulate([UID], rows)[UID]
    return columns


def _fingerprints(engine: Engine, index: SpanIndex, step: Step[FileWork]) -> Any:
    """For each span, that of its recording."""
    results = zip(index, engine.stream(step, index), strict=True)
    rows = (
        row for work, found in results for row in repeat({FINGERPRINT.name: found["words"]}, len(work.spans))
    )
    return tabulate([FINGERPRINT], rows)[FINGERPRINT]


def _sides(
    index: SpanIndex, cuts: Columns, bad: dict[str, str], reasons: dict[int, str], at: list[np.ndarray]
) -> Iterator[tuple[Column, list[Any]]]:
    """Each column of the parts, for each side's rows of the spans. It uses up the cuts and the spans."""
    spans, numbers = index.columns, index.numbers
    failed = (numbers < 0) | np.isin(numbers, list(reasons))
    why, failures = np.full(len(numbers), None), np.flatnonzero(failed)
    named = rows_in(spans[specs.NAME.name], spans.pop(specs.TITLE.name), at=failures)
    for row, (file, title) in zip(failures, named, strict=True):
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


def _note_similar_names(out: Record, found: dict[str, Any]) -> None:
    """`Ann` and `ann.` are two groups to us, and could land on two sides of a split."""
    for columns in (["task"], ["arm"], ["speaker", "speakerA", "speakerB"]):
        spellings = defaultdict(list)
        for value in {
            value for name in found.keys() & columns for value in found[name].unique().to_pylist()
        } - {None}:
            spellings[unicodedata.normalize("NFKC", str(value)).casefold().rstrip(".")].append(repr(value))
        if twins := sorted(
            " and ".join(sorted(variants)) for variants in spellings.values() if len(variants) > 1
        ):
            out.summary.notes.append(
                f"These count as different {columns[0]}s; if they are one, spell them alike: "
                f"{'; '.join(twins[:5])}"
            )


def _note_offsets(out: Record, offsets: dict[str, float]) -> None:
    if offsets:
        named = ", ".join(f"{name} ({offset:+.3f})" for name, offset in sorted(offsets.items())[:5])
        out.summary.notes.append(
            f"{len(offsets)} files have a DC offset that adds over {MAX_SKEW_DB} dB to their "
            f"level, and skews a level match: {named}{', ...' * (len(offsets) > 5)}"
        )


def _commonest_rate(engine: Engine, index: SpanIndex) -> int:
    """That of the most audio, by duration. With no readable file any will do: the build will fail."""
    files = Repeatable(lambda: (work.spans[0].file for work in index))
    rates = [result["rate"] for result in engine.stream(ReadRate(), files)]
    seconds: dict[int, float] = dict.fromkeys(filter(None, rates), 0.0)
    if len(seconds) > 1:
        open_ended = Repeatable(lambda: (work.spans[0].file for work in index if _is_open(work.spans)))
        lengths = iter(engine.stream(MeasureLength(), open_ended))
        for work, rate in zip(index, rates, strict=True):
            whole = next(lengths)["seconds"] if _is_open(work.spans) else 0
            for span in work.spans if rate else ():
                seconds[rate] += max(0, (whole if span.end is None else span.end / rate) - span.start / rate)
        next(lengths, None)
    rate = max(seconds, key=lambda rate: (round(seconds[rate], 3), rate), default=16_000)
    return int(min(max(rate, 8_000), 192_000))


def _is_open(spans: Iterable[specs.Span]) -> bool:
    return any(span.end is None for span in spans)


def _parts(
    out: Record, index: SpanIndex, results: Iterable[Result], bad: dict[str, str], reasons: dict[int, str]
) -> Iterator[Result]:
    """One for each span. For those that cannot be used, it fills `bad` and `reasons`."""
    offsets, brief = dict[str, float](), []
    for (spans, first, _), result in zip(index, results, strict=True):
        parts = result.get("parts") or [result] * len(spans)
        for number, (span, part) in enumerate(zip(spans, parts, strict=True), first):
            if "bad" in part:
                reasons[number] = part["bad"]
                if span.title and "brief" in part:
                    brief.append(span.title)
                else:
                    bad.setdefault(("parts" in result and span.title) or span.file.name, part["bad"])
            elif "offset" in part:
                offsets[span.file.name] = part["offset"]
            yield part
    _note_offsets(out, offsets)
    if brief:
        out.summary.notes.append(
            f"{len(brief)} segments under {BRIEF_S} s are silent or too short, and were rejected: "
            f"{some(brief, 3)}."
        )


def _bad_files(bad: dict[str, str], places: dict[str, str], names: Any, rows: Any, sides: int) -> list[str]:
    """A line for each bad file, with the first row that lists it."""
    unplaced = list(bad.keys() - places.keys())
    firsts = pc.index_in(pa.array(unplaced, pa.string()), names).to_pylist() if unplaced else []
    for name, first in zip(unplaced, firsts, strict=True):
        if first is not None and (place := rows[first // sides].as_py()) and not name.startswith(place):
            places[name] = place
    return [
        f"{name}{f' ({places[name]})' if name in places else ''}: {reason}"
        for name, reason in sorted(bad.items())
    ]


def _bad_uids(columns: dict[str, Any], names: Any, sides: int) -> list[str]:
    def among(mask: Any) -> Iterator[tuple[str, str]]:
        for at in np.flatnonzero(mask).tolist():
            files = " + ".join(names.slice(at * sides, sides).to_pylist())
            yield uids[at].as_py(), columns[PLACE.name][at].as_py() or files

    uids, repeated = columns[UID.name], defaultdict(list)
    problems = [
        f"{place}: the uid {uid[:60]!r} must be 1 to 200 of A-Z, a-z, 0-9, _ and -"
        for uid, place in among(pc.invert(pc.match_substring_regex(uids, _UID)))
    ]
    numbers = np.asarray(uids.combine_chunks().dictionary_encode().indices)
    for uid, place in among(np.bincount(numbers)[numbers] > 1):
        repeated[uid].append(place)
    return problems + [
        f"duplicate uid {uid}: {' and '.join(places)}. Remove a row, or give each its own uid"
        for uid, places in repeated.items()
    ]


def _renamed(out: Record, reserved: Iterable[str], fields: Sequence[Field]) -> dict[str, Field]:
    """The user's columns, by their own names. One whose name is taken gets `source_` in front."""
    taken, renamed = {name.lower() for name in reserved}, {}
    for field in sorted(fields, key=lambda field: (field.name.lower() in taken, field.name)):
        name = field.name
        while name.lower() in taken:
            name = f"source_{name}"
        renamed[field.name] = replace(field, name=name, role="source")
        taken.add(name.lower())
    if moved := {old: new.name for old, new in renamed.items() if old not in (new.name, "textA", "textB")}:
        names = ", ".join(f"{old} is now {new}" for old, new in moved.items())
        out.summary.notes.append(
            f"These columns have names of ours, so they are kept and steer nothing: {names}."
        )
    return renamed
