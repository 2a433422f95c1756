"""Give each row its channel, and refuse to average channels that hold different speech."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seamline.audio import decode
from seamline.audio.channels import ChannelLevels
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import BadAudio, InputError
from seamline.fields import Row
from seamline.io.markup import plural
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.sample_types import CLIPS
from seamline.sources.ingest import AudioSettings, Ingest
from seamline.sources.layouts.corpus import some
from seamline.sources.parts import check_unchanged
from seamline.sources.specs import SampleSpec, SourceFile, SourceListing, Span, spans_in
from seamline.sources.tracks import ChosenTracks

_VOICES = ("speaker", "voice", "tier")
_WORD_S = 0.15
# The share of a segment's speech, and of a speaker's, that makes a channel theirs. A speaker needs less,
# since the other person's overlaps count against them.
_SEGMENT_SHARE, _SPEAKER_SHARE = 0.9, 0.6


@dataclass(frozen=True)
class CompareChannels(Step[Sequence[Span]]):
    """Compares a file's channels. Gives `differ`, `apart` and each span's `seconds`."""

    name, title, recorded = "channels", "Comparing channels", False

    def libraries(self) -> Sequence[str]:
        return decode.LIBRARIES

    def inputs(self, item: Sequence[Span]) -> Any:
        return item[0].file.sha256, item[0].file.track, [(span.start, span.end) for span in item]

    def run(self, store: Store, item: Sequence[Span]) -> Result:
        file = item[0].file
        try:
            levels = ChannelLevels(decode.channel_blocks(Path(file.path), file.track))
            apart, rate = levels.apart(), decode.sample_rate(Path(file.path), file.track)
            times = [(span.start / rate, span.end and span.end / rate) for span in item]
            seconds = [levels.seconds_leading(apart, *stretch) for stretch in times if apart]
            result: Result = {"differ": levels.differ(), "apart": apart, "seconds": seconds}
        except BadAudio:  # ingest names it
            result = {"differ": False, "apart": []}
        check_unchanged(store, file)
        return result


class OnChannel(NamedTuple):
    """A row's span on one channel. `changes` are for the row, where it is split between several."""

    position: int
    span: Span
    changes: Row


def may_choose(context: Context, files: ChosenTracks) -> bool:
    """False where `on_channels` leaves every span that names no channel as it is."""
    return bool(files.multichannel) or (context.settings(Ingest) or AudioSettings()).channel == "each"


def on_channels(
    out: Record,
    context: Context,
    engine: Engine,
    files: ChosenTracks,
    spans: Sequence[Span],
    rows: Sequence[Row],
    may_split: bool = True,
) -> Iterator[OnChannel]:
    """The spans in their order, each on the channels that it or `audio.channel` names."""
    setting = (context.settings(Ingest) or AudioSettings()).channel
    _check_named(files, spans if setting != "mix" else ())
    by_file = defaultdict(list)
    for position, span in enumerate(spans if setting in (None, "each") else ()):
        track = files.multichannel.get(span.file.name)
        if track and not track.surround and span.channel is None:
            by_file[span.file.name].append(position)
    items = [[spans[position] for position in positions] for positions in by_file.values()]
    found = dict(zip(by_file, engine.stream(CompareChannels(), items) if items else (), strict=True))
    channels: dict[int, list[int]] = {}
    if setting == "each" and may_split:
        for name, positions in by_file.items():
            own = [(spans[position], rows[position]) for position in positions]
            channels.update(zip(positions, _choose(found[name], own), strict=True))
        _describe(
            out, [spans[at] for at in channels if not channels[at] and found[spans[at].file.name]["apart"]]
        )
    elif differing := [name for name, result in found.items() if result["differ"]]:
        channel_advice = "`audio: {channel: each}` to take each as a recording of its own, " * may_split
        raise InputError(
            "The channels of these files hold different speech, and their average would mix it. In the "
            f"recipe, set {channel_advice}`audio: {{channel: 0}}` for one, "
            "or `audio: {channel: mix}` for the average:",
            differing,
        )
    for position, span in enumerate(spans):
        # Channel 0 of a mono file is the file, and keeps its uid.
        if span.channel is not None and (setting == "mix" or _is_mono(files, span.file)):
            span = replace(span, channel=None)
        chosen = channels.get(position, ())
        if not chosen:
            yield OnChannel(position, span, {})
        for channel in chosen:
            changes = changes_on_channel(rows[position], channel) if len(chosen) > 1 else {}
            yield OnChannel(position, replace(span, channel=channel), changes)


def changes_on_channel(row: Row, channel: int) -> Row:
    """A row's one speaker cannot be the person on every channel."""
    changes = {"uid": f"{row['uid']}-ch{channel}"} if row.get("uid") else {}
    return changes | ({"speaker": None} if row.get("speaker") else {})


def _is_mono(files: ChosenTracks, file: SourceFile) -> bool:
    return bool(file.sha256) and file.name not in files.multichannel and file.name not in files.unreadable


def _check_named(files: ChosenTracks, spans: Sequence[Span]) -> None:
    lacking = {}
    for span in (span for span in spans if span.channel):
        track = files.multichannel.get(span.file.name)
        count = track.channels if track else 1 if _is_mono(files, span.file) else None
        if count and (span.channel or 0) >= count:
            lacking[span.file.name] = (
                f"{span.file.name} has {plural(count, 'channel')}, and no channel {span.channel}"
            )
    if lacking:
        raise InputError(
            "Some rows name a channel that their file lacks. The first channel is 0, so correct a table that "
            "counts from 1. If each file holds only its own channel already, set `audio: {channel: mix}`:",
            list(lacking.values()),
        )


def _choose(found: Result, rows: Sequence[tuple[Span, Row]]) -> Iterator[list[int]]:
    """The channels of each row of one file. With none, it gets their average."""
    apart = found["apart"]
    if len(apart) < 2:
        yield from [apart] * len(rows)
        return
    voices = [next(filter(None, map(row.get, _VOICES)), None) if span.title else None for span, row in rows]
    totals: dict[Any, np.ndarray] = defaultdict(lambda: np.zeros(len(apart)))
    for voice, seconds in zip(voices, found["seconds"], strict=True):
        totals[voice] += seconds
    for (span, row), voice, seconds in zip(rows, voices, found["seconds"], strict=True):
        usual, most = int(totals[voice].argmax()), int(np.argmax(seconds))
        has_own = voice and len(totals) > 1 and totals[voice][usual] > _SPEAKER_SHARE * totals[voice].sum()
        elsewhere = sum(seconds) - seconds[most]
        if not voice and not row.get("text"):
            yield [channel for channel, heard in zip(apart, seconds, strict=True) if heard or not span.title]
        elif has_own and (seconds[usual] or not seconds[most]):
            yield [apart[usual]]
        elif seconds[most] > elsewhere and (
            elsewhere <= _WORD_S or (span.title and seconds[most] >= _SEGMENT_SHARE * sum(seconds))
        ):
            yield [apart[most]]
        else:
            yield []


def _describe(out: Record, averaged: Sequence[Span]) -> None:
    out.card.method.append(
        "**Channels.** Where a file's channels hold different sound, a part is taken from one of them, "
        "which `file_channel` names. The first is 0."
    )
    if averaged:
        places = some([span.title or span.file.name for span in averaged], 3)
        account = (
            f"The channels were averaged for {plural(len(averaged), 'row')} whose speech is on no one channel"
        )
        out.summary.notes.append(f"{account}: {places}. A column `channel` can name one.")
        out.card.caveats.append(f"{account}.")


def with_tracks_and_channels(listing: SourceListing, context: Context, engine: Engine) -> SourceListing:
    """Choose tracks and channels for a source whose spans are whole files."""
    every = {span.file.name: span.file for span in spans_in(listing.spans) if span.file.sha256}
    files = ChosenTracks(context, engine, every)
    if files.all_plain:
        return replace(listing, rate=files.rate)
    specs, out, sides = list(listing.specs()), Record(), len(listing.sample_type.parts)
    spans = [
        replace(span, file=files.get(span.file.name, span.file)) for spec in specs for span in spec.spans
    ]
    rows = [spec.extra | spec.row for spec in specs for _ in spec.spans]
    parts = list(
        on_channels(out, context, engine, files, spans, rows, may_split=listing.sample_type == CLIPS)
    )

    def changed(own: Sequence[OnChannel]) -> SampleSpec:
        spec, changes = specs[own[0].position // sides], own[0].changes
        row, extra = (
            {name: changes.get(name, cell) for name, cell in cells.items()}
            for cells in (spec.row, spec.extra)
        )
        return SampleSpec(tuple(part.span for part in own), row, extra, spec.place)

    chosen = (changed(parts[at : at + sides]) for at in range(0, len(parts), sides))
    return replace(listing, record=listing.record.plus(out)).with_specs(chosen)
