"""The `recordings` source: a corpus in any layout, as clips or cut and paired into arms of known truth."""

import re
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import count, repeat, starmap
from typing import Annotated, ClassVar, Literal

import pydantic

from seamline.engine.runner import Engine
from seamline.engine.step import Repeatable
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import Field, Row
from seamline.io.files import FileTree
from seamline.sample_types import CLIPS
from seamline.services.locations import Location, RecipeLocation, with_table
from seamline.settings import OneOrSeveral
from seamline.sources.arms import Recording, cut_and_pair, state_assumption
from seamline.sources.channels import OnChannel, may_choose, on_channels
from seamline.sources.files import FileSource, Hashed
from seamline.sources.layouts import LayoutName
from seamline.sources.layouts.corpus import TIMES, Entry
from seamline.sources.layouts.speakers import ONE, UNKNOWN, checked
from seamline.sources.layouts.splits import split_name
from seamline.sources.layouts.transcripts import LONGEST_UTTERANCE
from seamline.sources.listing import Listing, has_release_table, list_folder
from seamline.sources.segments import end_last_cues, spans_of
from seamline.sources.source import SOURCES
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceListing, Span
from seamline.sources.tracks import ChosenTracks

Column = Literal[
    "file_name", "speaker", "text", "split", "task", "arm", "uid", "start_s", "end_s", "duration_s", "channel"
]
# The names of columns that hold the words.
_WORDS = re.compile("text|transcri|sentence|word|phon[ei][mt]|translat", re.IGNORECASE)
_TRANSCRIPTS = ("transcription", "transcript", "sentence")


@SOURCES.register("recordings")
class Recordings(FileSource):
    kind: Literal["recordings"] = "recordings"
    layout: LayoutName | None = None
    """How the corpus arranges its files, such as `ljspeech`. By default, this is detected."""
    metadata: RecipeLocation | None = None
    """Read only this table or manifest. By default, all of the corpus's tables are read."""
    columns: dict[Column, str | None] = pydantic.Field(default_factory=dict)
    """Maps Seamline's column names to the table's. Map a name to null if the table's column of that name
    means something else."""
    speakers: Annotated[str, pydantic.AfterValidator(checked)] | None = None
    """How to identify speakers that the corpus does not name: a path pattern such as "{speaker}/", `one` (all
    the same person), `voices` (from generic labels in transcripts) or `unknown`. With `voices`, a label such
    as SPEAKER_00 counts as a different person in each file."""
    splits: dict[str, str | None] = pydantic.Field(default_factory=dict)
    """Maps names of folders or file lists to splits, as in `{train_dev: validation}`."""
    microphone: str | None = None
    """The microphone to use, as the file names spell it (such as `mic2`), or `all`. By default, if a take was
    recorded by more than one, Seamline prefers a mix of headsets, then a headset or close microphone, then
    the alphabetically first."""
    ignore: Annotated[list[str], OneOrSeveral] = pydantic.Field(default_factory=list)
    """Glob patterns of files or folders to leave out, matched against the whole path within the source. `*`
    also matches `/`."""
    tracks: dict[str, pydantic.NonNegativeInt] = pydantic.Field(default_factory=dict)
    """Maps file names to their audio track, counted from 0."""
    chooses_channels: ClassVar[bool] = True

    def locations(self, out: ListingBuilder) -> list[Location]:
        return [*super().locations(out), *filter(None, [self.metadata])]

    def _list(self, out: ListingBuilder, store: Store, rows: "_KeptRows") -> Listing:
        tree = self.open_folder(out.context.audio_folder or self.path, store)
        tree = with_table(tree, self.metadata, store) if self.metadata else tree
        listing = list_folder(
            tree,
            None,
            self.layout,
            {str(ours): theirs for ours, theirs in self.columns.items()},
            self.speakers,
            rows.keep,
            splits=self.splits,
            microphone=self.microphone,
            ignore=self.ignore,
            language=out.context.language,
        )
        # A release's own table stands for all the files that its first build read.
        if not has_release_table(tree):
            out.summary.notes += listing.notes
        return listing

    def named_files(self, out: ListingBuilder, store: Store) -> tuple[FileTree, list[str]]:
        listing = self._list(out, store, _KeptRows(out, self.name))
        return listing.tree, [entry.span[0] for entry in listing.entries]

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        listing = self._list(out, engine.store, rows := _KeptRows(out, self.name))
        out.unlisted, entries = listing.unlisted, listing.entries
        hashed = self.hashed(out, engine, listing.tree, (entry.row["file_name"] for entry in entries))
        languages = {entry.span[0]: entry.language for entry in entries if entry.language}
        files = ChosenTracks(out.context, engine, hashed, self.tracks, languages)
        out.rate = files.rate
        end_last_cues(engine, entries, files)
        out.keep_table(engine.store, "metadata.jsonl", (entry.row for entry in entries))
        # The release's table is an AudioFolder's, whatever the layout that it was read from.
        found = {
            "layout": listing.has_splits and "audiofolder",
            "speakers": listing.speakers,
            "tracks": files.per_file,
        }
        found = {key: value for key, value in found.items() if value}
        self.describe(out, "recordings", path=".", metadata="inputs/metadata.jsonl", **found)
        _remark(out, listing, hashed)

        spans = spans_of(out, engine, entries, rows.numbers, files)
        placed: Iterable[OnChannel] = Repeatable(lambda: map(OnChannel, count(), spans, repeat({})))
        if may_choose(out.context, files) or any(entry.channel is not None for entry in entries):
            cells = [rows.with_text(n, entry.row) for n, entry in zip(rows.numbers, entries, strict=True)]
            placed = list(on_channels(out, out.context, engine, files, list(spans), cells))

        def recording(position: int, span: Span, changes: Row) -> Recording:
            row = entries[position].row
            split = named_split(row["split"]) if listing.has_splits else "train"
            return Recording(span, row | changes if changes else row, split, entries[position].place)

        named_split, recordings = cache(split_name), Repeatable(lambda: starmap(recording, placed))
        cut = any(entry.is_segment for entry in entries) and any(span.title for span in spans)
        used = ("file_name", *(["split"] if listing.has_splits else []), *(TIMES if cut else ()))
        fields = [field for field in listing.fields if field.name not in used]
        specs: Iterable[SampleSpec]
        if out.sample_type == CLIPS:
            specs = _clips(out, fields, recordings, rows.texts)
            what = "Each row of the source is one clip: a segment of a recording, or all of it."
            if not (out.context.sections("align") or out.context.sections("segment")):
                out.card.method.append(
                    f"**Clips.** {what if cut else 'Each source recording is one clip, whole.'}"
                )
        else:
            _check_tasks(listing)
            if cut:
                out.card.method.append(
                    "**Segments.** Each segment that the source lists counts as a recording."
                )
            specs = cut_and_pair(out, engine, fields, list(recordings))
        state_assumption(out, recordings, listing.speakers not in (None, ONE, UNKNOWN))
        return out.finish(specs)


class _KeptRows:
    """Leaves out the withdrawn rows, and the words of a row of which only some clips are withdrawn."""

    def __init__(self, out: ListingBuilder, source: str | None) -> None:
        align = out.context.sections("align")
        self._out, self._aligned = out, bool(align and align.covers(source))
        self.numbers: list[int] = []
        self.texts: dict[int | None, str] = {}  # those that were taken out: cutting may still need them

    def keep(self, entries: list[Entry]) -> list[Entry]:
        kept, exclusions = self._out.kept(entries), self._out.context.exclusions
        redacted = exclusions.redacted_rows & kept.keys() if exclusions else ()
        # Of a text that is aligned, the release keeps only the passages that it uses.
        for number in kept if self._aligned else redacted:
            row = kept[number].row
            self.texts[number] = row.get("text") or ""
            row |= {
                name: None
                for name, value in row.items()
                if isinstance(value, str)
                and _WORDS.search(name)
                and (number in redacted or name == "text" or len(value) > LONGEST_UTTERANCE)
            }
        self._out.drop_from([entry.row for entry in entries], needed=("file_name", *TIMES))
        self.numbers = list(kept)
        return list(kept.values())

    def with_text(self, number: int | None, row: Row) -> Row:
        """An aligned text has no say in the choice of channels, since a rebuild lacks it."""
        return row | {"text": self.texts[number]} if number in self.texts and not self._aligned else row


def _remark(out: ListingBuilder, listing: Listing, files: Hashed) -> None:
    columns = {field.name.lower(): field.name for field in listing.fields}
    if "text" not in columns and (others := [columns[name] for name in _TRANSCRIPTS if name in columns]):
        out.summary.notes.append(
            f"Only a column called text is read as the words. To use {others[0]}, rename it, "
            f"or set `source.columns: {{text: {others[0]}}}`."
        )
    copies, example = files.copies()
    if copies:
        out.summary.notes.append(f"{copies} recordings have the same bytes as another, such as {example}.")


def _clips(
    out: ListingBuilder,
    fields: list[Field],
    recordings: Iterable[Recording],
    texts: dict[int | None, str],
) -> Iterator[SampleSpec]:
    own = [field.name for field in fields if field.name in ("uid", "task", "arm", "text")]
    out.extra_fields = [field for field in fields if field.name not in own]

    def spec(recording: Recording) -> SampleSpec:
        row = {name: recording.row[name] for name in own} | {"split": recording.split}
        row["text"] = texts.get(recording.span.row) or row.get("text")
        extra = {field.name: recording.row[field.name] for field in out.extra_fields}
        return SampleSpec((recording.span,), row, extra, recording.place)

    return map(spec, recordings)


def _check_tasks(listing: Listing) -> None:
    untold = [entry.place or entry.span[0] for entry in listing.entries if not entry.row.get("task")]
    if 0 < len(untold) < len(listing.entries):
        raise InputError("Other recordings have a task, and these have none:", untold)
