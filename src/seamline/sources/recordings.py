"""The `recordings` source: a corpus in any layout, as clips or cut and paired into arms of known truth."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Annotated, Literal

import pydantic

from seamline.audio import decode
from seamline.audio.spans import frames_of
from seamline.engine.runner import Engine
from seamline.errors import BadAudio, InputError
from seamline.fields import Field, Row
from seamline.io.canonical import to_json_lines
from seamline.io.files import is_release
from seamline.pipeline.record import Record
from seamline.sample_types import CLIPS
from seamline.settings import OneOrSeveral, RecipePath
from seamline.sources.arms import Recording, cut_and_pair, state_assumption
from seamline.sources.files import FileSource
from seamline.sources.layouts import LayoutName
from seamline.sources.layouts.corpus import TIMES, Entry
from seamline.sources.layouts.speakers import checked
from seamline.sources.layouts.splits import split_name
from seamline.sources.listing import Listing, list_folder
from seamline.sources.proposal import SOURCES, SampleSpec, SourceFile, SourceListing, Span, derived_uid
from seamline.sources.segments import spans_of

Column = Literal[
    "file_name", "speaker", "text", "split", "task", "arm", "uid", "start_s", "end_s", "duration_s", "channel"
]
_TRANSCRIPTS = ("transcription", "transcript", "sentence")


@SOURCES.register("recordings")
class Recordings(FileSource):
    kind: Literal["recordings"] = "recordings"
    layout: LayoutName | None = None
    metadata: RecipePath | None = None
    columns: dict[Column, str | None] = pydantic.Field(default_factory=dict)
    speakers: Annotated[str, pydantic.AfterValidator(checked)] | None = None
    splits: dict[str, str | None] = pydantic.Field(default_factory=dict)
    microphone: str | None = None
    ignore: Annotated[list[str], OneOrSeveral] = pydantic.Field(default_factory=list)

    def offer(self, record: Record, engine: Engine, audio_folder: Path | None) -> SourceListing:
        renames = {str(ours): theirs for ours, theirs in self.columns.items()}
        keep = partial(_without_excluded, record) if record.exclusions else None
        folder = audio_folder or self.path
        listing = list_folder(
            folder,
            self.metadata,
            self.layout,
            renames,
            self.speakers,
            keep,
            splits=self.splits,
            microphone=self.microphone,
            ignore=self.ignore,
        )
        # A release's own table stands for all the files that its first build read.
        if not (self.metadata and is_release(self.metadata.parent.parent)):
            record.notes += listing.notes
        offer, entries = SourceListing([], unlisted=listing.unlisted), listing.entries
        files = self.hashed(
            record, engine.store, offer, listing.folder, (entry.row["file_name"] for entry in entries)
        )
        record.inputs["metadata.jsonl"] = to_json_lines(entry.row for entry in entries)
        # The release's table is an AudioFolder's, whatever the layout that it was read from.
        found = {"layout": listing.has_splits and "audiofolder", "speakers": listing.speakers}
        found = {key: value for key, value in found.items() if value}
        self.describe(record, "recordings", path=".", metadata="inputs/metadata.jsonl", **found)
        _remark(record, listing, files)

        recordings = [
            Recording(span, entry.row, split_name(entry.row["split"]) if listing.has_splits else "train")
            for entry, span in zip(entries, spans_of(record, engine, offer, entries, files), strict=True)
        ]
        cut = any(each.span.title for each in recordings)
        used = ("file_name", *(["split"] if listing.has_splits else []), *(TIMES if cut else ()))
        fields = [each for each in listing.fields if each.name not in used]
        if record.sample_type == CLIPS:
            _clips(offer, listing, fields, recordings)
            what = "Each row of the source is one clip: a segment of a recording, or all of it."
            record.method.append(f"**Clips.** {what if cut else 'Each source recording is one clip, whole.'}")
        else:
            _check_tasks(listing)
            if cut:
                record.method.append(
                    "**Segments.** Each segment that the source lists counts as a recording."
                )
            cut_and_pair(record, engine, offer, fields, recordings)
        state_assumption(record, recordings, bool(listing.speakers))
        return offer


def _without_excluded(record: Record, folder: Path, entries: list[Entry]) -> list[Entry]:
    """Before any is hashed, cut or paired, so that the release's own table gives the same samples."""
    rate_of = cache(lambda name: decode.sample_rate(folder / name))

    def row(entry: Entry) -> Row:
        if record.sample_type != CLIPS:  # a recording's own uid is no pair's
            return entry.row | {"uid": None, "uidA": entry.row.get("uid")}
        if record.segmented and not entry.row.get("text"):  # it has no uid until it is cut
            return entry.row
        (name, start, end), uid = entry.span, entry.row.get("uid")
        with suppress(BadAudio, OSError):  # a withdrawn file may be gone
            frames = frames_of(start, end, rate_of(name)) if entry.is_segment and not uid else ()
            uid = uid or derived_uid((Span(SourceListing.absent(name), *frames),))
        return entry.row | {"uid": uid}

    assert record.exclusions
    return record.exclusions.keep(entries, map(row, entries))


def _remark(record: Record, listing: Listing, files: Mapping[str, SourceFile]) -> None:
    columns = {each.name.lower(): each.name for each in listing.fields}
    if "text" not in columns and (others := [columns[name] for name in _TRANSCRIPTS if name in columns]):
        record.notes.append(
            f"Only a column called text is read as the words. To use {others[0]}, rename it, "
            f"or set `source.columns: {{text: {others[0]}}}`."
        )
    first: dict[str, str] = {}
    if copies := [
        f"{first[f.sha256]} and {n}" for n, f in files.items() if first.setdefault(f.sha256, n) != n
    ]:
        record.notes.append(f"{len(copies)} recordings have the same bytes as another, such as {copies[0]}.")


def _clips(offer: SourceListing, listing: Listing, fields: list[Field], recordings: list[Recording]) -> None:
    own = [each.name for each in fields if each.name in ("uid", "task", "arm", "text")]
    offer.extra_fields = [each for each in fields if each.name not in own]
    for each, entry in zip(recordings, listing.entries, strict=True):
        row = {name: each.row[name] for name in own} | {"split": each.split}
        extra = {field.name: each.row[field.name] for field in offer.extra_fields}
        offer.proposals.append(SampleSpec((each.span,), row, extra, entry.place))


def _check_tasks(listing: Listing) -> None:
    untold = [entry.place or entry.span[0] for entry in listing.entries if not entry.row.get("task")]
    if 0 < len(untold) < len(listing.entries):
        raise InputError("Other recordings have a task, and these have none:", untold)
