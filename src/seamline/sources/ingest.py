"""From what a source offers to the table of samples: stored parts, provenance, and every bad file by name."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from typing import Annotated, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from seamline.audio.level import samples_in
from seamline.engine.audio import Stored, packing_outlines
from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable, Result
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
    in_role,
)
from seamline.pipeline.checks import ByVerifier
from seamline.pipeline.samples import (
    REJECTION,
    SELECTED,
    Column,
    Columns,
    Samples,
    Tabulator,
    Working,
    batches,
    rows_in,
    tabulate,
)
from seamline.pipeline.stage import Output, Stage
from seamline.release.space import DiskSpace
from seamline.sample_types import CLIPS, SampleType
from seamline.settings import Settings
from seamline.sources import span_index
from seamline.sources.disk_space import require_for_parts
from seamline.sources.parts import MAX_SKEW_DB, ReadRate, StoreParts
from seamline.sources.proposal import SourceListing, derived_uid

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
_LICENSE = Field("license", "string", "The licence of the source audio.", nullable=False)

_PLACE, _STORED = Working("place", "string"), Working("stored")


class AudioSettings(Settings):
    sample_rate: Annotated[int, pydantic.Field(ge=8_000, le=192_000)] | None = None
    channel: Annotated[int, pydantic.Field(ge=0)] | None = None  # by default, their average


def _fields(sample_type: SampleType, offered: Sequence[Field] = ()) -> list[Field]:
    origin = in_role("provenance", _SAMPLE_RATE, *sample_type.sided(*_ORIGIN), _LICENSE)
    own = [replace(each, role="provenance") if each.role == "measure" else each for each in offered]
    return [UID, SPLIT, TASK, ARM, *sample_type.sided(TEXT), *own, *origin]


class Ingest(Stage[AudioSettings]):
    key, section, default, on = "audio", AudioSettings, {}, "found"
    open_ended = reserves = True
    verified = ByVerifier("cuts")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return _fields(sample_type, [] if sample_type == CLIPS else [TRUE_CONTINUOUS, TRUE_SAME_SPEAKER])

    def run(self, samples: Samples, engine: Engine) -> Output:
        offer: SourceListing = samples.record.offer
        out, sides = self.output(), len(self.sample_type.parts)
        ours = _fields(self.sample_type, offer.fields)
        theirs = _pass_through(out, samples, ours, offer.extra_fields)
        columns, spans = self._read(offer, ours, theirs)
        _note_near_twins(out, {each.name: values for each, values in columns.items()})
        files = span_index.SpanIndex(spans, sides, list(offer.bad))
        earlier = samples.record.previous
        rate = (
            self.settings.sample_rate or (earlier and earlier.sample_rate) or _commonest_rate(engine, files)
        )
        join = self.build.recipe.join
        overlap = 0 if self.sample_type == CLIPS else samples_in(join.crossfade_ms / 1000, rate)
        channel = self.settings.channel
        offsets: dict[str, float] = {}
        step = StoreParts(rate, join.loudest, overlap, channel, self.build.early_steps, offer.as_stored)
        check_room = partial(require_for_parts, DiskSpace(engine.store, self.build), step)
        results = engine.stream(step, files, before=check_room)
        reasons: dict[int, str] = {}
        parts = _parts(offer, files, results, offsets, reasons)
        parts = packing_outlines(engine.store, parts) if self.sample_type == CLIPS else parts
        rows = (each if "bad" in each else each | {_STORED.name: Stored.of(each)} for each in parts)
        cuts = tabulate([_STORED, _FILE_RATE, _END, _GAIN], rows)
        del spans[span_index.PATH], spans[span_index.STAMP]
        out.recipe["audio"] = {"sample_rate": rate} | ({} if channel is None else {"channel": channel})
        if channel is not None:
            out.facts["channel"] = channel
            out.method.append(
                f"**Channel.** Only channel {channel} of each source file is used. The first is 0."
            )
        _note_offsets(out, offsets)
        out.sample_rate = rate
        _find_places(offer, spans, columns[_PLACE], sides)
        _refuse_bad_input(out, offer, _bad_uids(columns, spans[span_index.NAME], sides), self.build.skip_bad)

        columns[_SAMPLE_RATE] = pa.repeat(rate, len(columns[UID]))
        order = np.asarray(pc.sort_indices(columns[UID])).astype(np.int64)
        found = {column.name: columns.pop(column).take(order) for column in list(columns)}
        at = [order * sides + number for number in range(sides)]
        for column, values in _sides(offer, files, cuts, reasons, at):
            if column == REJECTION:
                found[REJECTION.name] = pc.coalesce(found[REJECTION.name], *values)
                continue
            for (side, member), own in zip(self.sample_type.parts.items(), values, strict=True):
                found[Working(member).name if column == _STORED else column.name + side] = own
        every: list[Column] = [
            *ours,
            *theirs.values(),
            *map(Working, self.sample_type.parts.values()),
            REJECTION,
            SELECTED,
        ]
        out.columns = {column: found[column.name] for column in every}
        if not out.columns[REJECTION].null_count:
            raise InputError("No usable sample is left, so there is nothing to build.", _bad_files(offer))
        return out

    def _read(
        self, offer: SourceListing, ours: list[Field], theirs: dict[str, Field]
    ) -> tuple[Columns, Columns]:
        """What the source says of each sample, and of each of their spans."""
        later = {each.name for each in (_SAMPLE_RATE, *self.sample_type.sided(*_ORIGIN))}
        given = [each for each in ours if each.name not in later]
        rows, spans = (
            Tabulator([*given, *theirs.values(), REJECTION, SELECTED, _PLACE]),
            Tabulator(span_index.COLUMNS),
        )
        defaults = {"split": "train", "license": self.build.recipe.source.license}
        proposals, offer.proposals, offer.streamed = chain(offer.proposals, offer.streamed), [], ()
        for batch in batches(proposals):
            rows.add(
                [
                    defaults
                    | each.row
                    | {theirs[name].name: value for name, value in each.extra.items()}
                    | {"uid": each.row.get("uid") or derived_uid(each.spans), _PLACE.name: each.place}
                    | {"task": each.row.get("task") or DEFAULT_TASK}
                    for each in batch
                ]
            )
            spans.add([span_index.row_of(span) for each in batch for span in each.spans])
        return rows.finish(), spans.finish()


def _sides(
    offer: SourceListing,
    files: span_index.SpanIndex,
    cuts: Columns,
    reasons: dict[int, str],
    at: list[np.ndarray],
) -> Iterator[tuple[Column, list[Any]]]:
    """Each column of the parts, for each side's rows of the spans. It uses up the cuts and the spans."""
    spans, numbers = files.columns, files.numbers
    failed = (numbers < 0) | np.isin(numbers, list(reasons))
    why, bad = np.full(len(numbers), None), np.flatnonzero(failed)
    named = rows_in(spans[span_index.NAME], spans.pop(span_index.TITLE), at=bad)
    for row, (file, title) in zip(bad, named, strict=True):
        name = title if title in offer.bad else file
        why[row] = f"{offer.bad.get(name) or reasons[numbers[row]]} ({name})"
    yield REJECTION, [pa.array(why[rows], pa.string()) for rows in at]

    def taken(values: Any, places: Iterable[Any]) -> list[Any]:
        return [values.take(each) for each in places]

    yield _FILE, taken(spans.pop(span_index.NAME), at)
    yield _SHA256, taken(spans.pop(span_index.SHA256), at)
    yield _START, taken(spans.pop(span_index.START), (pa.array(rows, mask=failed[rows]) for rows in at))
    for column in list(cuts):
        yield column, taken(cuts.pop(column), (pa.array(numbers[rows], mask=failed[rows]) for rows in at))


def _note_near_twins(out: Output, found: dict[str, Any]) -> None:
    """`Ann` and `ann.` are two groups to us, and could land on two sides of a split."""
    for columns in (["task"], ["arm"], ["speaker", "speakerA", "speakerB"]):
        spellings = defaultdict(list)
        for value in {
            each for name in found.keys() & columns for each in found[name].unique().to_pylist()
        } - {None}:
            spellings[unicodedata.normalize("NFKC", str(value)).casefold().rstrip(".")].append(repr(value))
        if twins := sorted(" and ".join(sorted(each)) for each in spellings.values() if len(each) > 1):
            out.notes.append(
                f"These count as different {columns[0]}s; if they are one, spell them alike: "
                f"{'; '.join(twins[:5])}"
            )


def _note_offsets(out: Output, offsets: dict[str, float]) -> None:
    if offsets:
        named = ", ".join(f"{name} ({offset:+.3f})" for name, offset in sorted(offsets.items())[:5])
        out.notes.append(
            f"{len(offsets)} files have a DC offset that adds over {MAX_SKEW_DB} dB to their "
            f"level, and skews a level match: {named}{', ...' * (len(offsets) > 5)}"
        )


def _commonest_rate(engine: Engine, files: span_index.SpanIndex) -> int:
    """The highest wins a tie. With no readable file any rate will do, since the build is about to fail."""

    def count(start: int, end: int | None) -> None:
        some = Repeatable(lambda: (each.spans[0].file for each in islice(files, start, end)))
        rates.update(each["rate"] for each in engine.stream(ReadRate(), some) if each["rate"])

    rates: Counter[int] = Counter()
    count(0, half := files.count_files() // 2 + 1)
    if half not in rates.values():  # a majority settles it
        count(half, None)
    rate = max(rates, key=lambda rate: (rates[rate], rate), default=16_000)
    return int(min(max(rate, 8_000), 192_000))


def _parts(
    offer: SourceListing,
    files: span_index.SpanIndex,
    results: Iterable[Result],
    offsets: dict[str, float],
    reasons: dict[int, str],
) -> Iterator[Result]:
    """One for each span. It fills `offsets`, and `offer.bad` and `reasons` for those that are `bad`."""
    for (spans, first, _), result in zip(files, results, strict=True):
        for number, (span, part) in enumerate(
            zip(spans, result.get("parts") or [result] * len(spans), strict=True), first
        ):
            if "bad" in part:
                offer.bad.setdefault(("parts" in result and span.title) or span.file.name, part["bad"])
                reasons[number] = part["bad"]
            elif "offset" in part:
                offsets[span.file.name] = part["offset"]
            yield part


def _find_places(offer: SourceListing, spans: Columns, places: Any, sides: int) -> None:
    """A bad file is named with the first row that lists it."""
    names = list(offer.bad.keys() - offer.places.keys())
    rows = pc.index_in(pa.array(names, pa.string()), spans[span_index.NAME]).to_pylist() if names else []
    for name, row in zip(names, rows, strict=True):
        if row is not None and (place := places[row // sides].as_py()) and not name.startswith(place):
            offer.places[name] = place


def _bad_files(offer: SourceListing) -> list[str]:
    places = {name: f" ({place})" for name, place in offer.places.items() if name in offer.bad}
    return [f"{name}{places.get(name, '')}: {reason}" for name, reason in sorted(offer.bad.items())]


def _bad_uids(columns: Columns, names: Any, sides: int) -> list[str]:
    def among(mask: Any) -> Iterator[tuple[str, str]]:
        for at in np.flatnonzero(mask).tolist():
            files = " + ".join(names.slice(at * sides, sides).to_pylist())
            yield uids[at].as_py(), columns[_PLACE][at].as_py() or files

    uids, repeated = columns[UID], defaultdict(list)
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


def _refuse_bad_input(out: Output, offer: SourceListing, uids: list[str], skip_bad: bool) -> None:
    files = [] if skip_bad else _bad_files(offer)
    if uids or files:
        unlisted = [f"{name}: unlisted: it is in the folder, and not in the table" for name in offer.unlisted]
        remedy = "Fix them, or leave the bad files out with --skip-bad" if files else "Fix them"
        raise InputError(f"Some inputs cannot be used. {remedy}:", uids + files + unlisted)
    out.skipped.update(sorted(offer.bad.items()))
    if offer.unlisted:
        names = ", ".join(offer.unlisted[:5]) + (", ..." if len(offer.unlisted) > 5 else "")
        out.notes.append(f"{len(offer.unlisted)} unlisted audio files in the folder were not used: {names}")


def _pass_through(out: Output, samples: Samples, ours: list[Field], fields: list[Field]) -> dict[str, Field]:
    """The user's columns, by their own names. Those that collide with nothing choose first."""
    taken, renamed = [each.name for each in ours], {}
    for each in sorted(
        fields, key=lambda each: (samples.free_name(each.name, taken) != each.name, each.name)
    ):
        renamed[each.name] = replace(each, name=samples.free_name(each.name, taken), role="source")
        taken.append(renamed[each.name].name)
    if moved := {old: new.name for old, new in renamed.items() if old not in (new.name, "textA", "textB")}:
        names = ", ".join(f"{old} is now {new}" for old, new in moved.items())
        out.notes.append(f"These columns have names of ours, so they are kept and steer nothing: {names}.")
    return renamed
