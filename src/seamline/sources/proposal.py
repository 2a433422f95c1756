"""What a source hands to ingest: spans of audio files, and what is known about them."""

from abc import abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from seamline.engine.runner import Engine
from seamline.fields import Field, Row
from seamline.io.canonical import fingerprint
from seamline.kinds import Kinds
from seamline.licenses import License
from seamline.pipeline.checks import CustomCheck
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release.names import INPUTS
from seamline.settings import Settings
from seamline.sources import checks


@dataclass(frozen=True, slots=True)
class SourceFile:
    """`name` is relative and goes into the release; `path` is where the bytes lie today, and does not.

    Audio that a source made or unpacked lies in the store, at `store.path(ref)`.
    """

    name: str
    path: str
    sha256: str
    stamp: int = field(default=0, compare=False)  # of the file's size, times and inode when it was hashed


@dataclass(frozen=True, slots=True)
class Span:
    """Samples `start` to `end` of a file, at the file's own rate. With no end, to its last."""

    file: SourceFile
    start: int = 0
    end: int | None = None
    gain: float = 1.0  # shared by the spans of a file that peaks above full scale
    title: str | None = field(
        default=None, compare=False
    )  # of a segment that the source lists, for `Offer.bad`


@dataclass(slots=True)
class SampleSpec:
    """One would-be sample, with a span for each side of the layout ("A" and "B", or "" for a clip)."""

    spans: tuple[Span, ...]
    row: Row  # our own fields; `uid` and `task` are optional
    extra: Row = field(default_factory=dict)  # the user's columns, under their own names
    place: str | None = None  # where the user listed it, for messages


@dataclass
class SourceListing:
    """All that a source found."""

    proposals: list[SampleSpec]
    fields: list[Field] = field(default_factory=list)  # those in the rows, beyond uid, task, arm and text
    extra_fields: list[Field] = field(default_factory=list)
    bad: dict[str, str] = field(default_factory=dict)  # file name -> why it cannot be used
    places: dict[str, str] = field(default_factory=dict)  # file name -> where the user listed it
    unlisted: list[str] = field(default_factory=list)  # audio in the folder that the table does not name
    streamed: Iterable[SampleSpec] = ()  # further proposals, made only as ingest reads them
    as_stored: bool = False  # its files lie in the store, encoded as parts are

    @staticmethod
    def absent(name: str) -> SourceFile:
        """Stands for a file in `bad`, so that its samples are recorded as rejected."""
        return SourceFile(name, "", "")


@dataclass(frozen=True)
class Estimate:
    """The size of a source that a dry run must not make or download."""

    candidates: int
    seconds_each: float


class Source(Settings):
    license: License
    credit: str | None = None

    @abstractmethod
    def offer(self, record: Record, engine: Engine, audio_folder: Path | None) -> SourceListing:
        """Find or make the audio for the record's layout. `audio_folder` is `--sources`.

        Also adds to the record its entry in `sources`, its `recipe["source"]`, its inputs and its method.
        """

    def estimate(self, record: Record) -> Estimate | None:
        """Check the source without making or downloading audio. None where `offer` does neither."""
        return None


SOURCES = Kinds[Source]("seamline.sources")


class Propose(Stage[Source]):
    """A stage between this and ingest may change `record.offer`."""

    key, section, default, on = "source", Annotated[Source, SOURCES.section()], ..., "found"
    verified = (
        CustomCheck(checks.licenses, "Each sample has its source's licence."),
        CustomCheck(checks.truths, "Any truth column follows from the arm, the cuts and the speakers."),
        CustomCheck(
            checks.table, "Words, speakers and the source's own columns are those of its table in inputs/."
        ),
    )

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output()
        out.previous, out.exclusions = samples.record.previous, samples.record.exclusions
        out.channel = self.build.recipe.audio.channel
        out.segmented = bool(getattr(self.build.recipe, "segment", None))
        out.offer = self.settings.offer(out, engine, self.build.audio_folder)
        # These grow with the samples, so they wait in the store.
        while out.inputs:
            name, data = out.inputs.popitem()
            out.files[f"{INPUTS}/{name}"] = engine.store.put(data)
        return out


def derived_uid(spans: tuple[Span, ...]) -> str:
    """From names and cut positions alone, so that adding or removing other rows never moves a uid."""
    return fingerprint([(span.file.name, span.start, span.end) for span in spans])[:16]
