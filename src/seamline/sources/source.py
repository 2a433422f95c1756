"""What a kind of source is, and the two kinds of component that come before ingest."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.kinds import Kinds
from seamline.licenses import License
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.stage import Component, Section
from seamline.release.names import INPUTS
from seamline.settings import OneOrSeveral, Settings
from seamline.sources import arms, checks
from seamline.sources.channels import with_tracks_and_channels
from seamline.sources.specs import LICENSE, ListingBuilder, SourceListing

if TYPE_CHECKING:
    from seamline.versions.previous import Previous


@dataclass(frozen=True)
class Estimate:
    """The size of a source that a dry run must not make or download."""

    candidates: int
    seconds_each: float


class Source(Settings):
    license: License
    credit: str | None = None
    drop: Annotated[tuple[str, ...], OneOrSeveral] = ()  # columns that stay out of the release
    chooses_channels: ClassVar[bool] = False  # and tracks, in `read`

    @abstractmethod
    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        """Find or make the audio, and return `out.finish(specs)`.

        It adds to `out` its entry in `sources`, its section of the recipe, its inputs and its method.
        """

    def estimate(self, out: ListingBuilder, store: Store) -> Estimate | None:
        """Check the source without making or downloading audio. None where `read` does neither."""
        return None


SOURCES = Kinds[Source]("seamline.sources")


class Sources(Component[Source]):
    key, section, default = "source", Annotated[Source, SOURCES.section()], ...
    verified = (
        CustomCheck(checks.licenses, "Each sample has its source's licence."),
        CustomCheck(checks.truths, "Any truth column follows from the arm, the cuts and the speakers."),
        CustomCheck(
            checks.table, "Words, speakers and the source's own columns are those of its table in inputs/."
        ),
    )

    def read(self, engine: Engine) -> SourceListing:
        listing = self.settings.read(ListingBuilder(self.context, self.settings.drop), engine)
        if not (self.settings.chooses_channels or listing.as_stored):
            listing = with_tracks_and_channels(listing, self.context, engine)
        contents = listing.record.contents
        while contents.inputs:  # they grow with the samples, so they wait in the store
            name, data = contents.inputs.popitem()
            contents.files[f"{INPUTS}/{name}"] = engine.store.put(data)
        table = listing.samples
        licenses = table[LICENSE.name].fill_null(self.settings.license)
        return replace(
            listing, samples=table.drop_columns(LICENSE.name).append_column(LICENSE.name, licenses)
        )

    @classmethod
    def inherit(cls, release: Evidence, state: "Previous") -> "Previous":
        return arms.inherit(release, state)


class Cutter(Component[Section], ABC):
    """Replaces the recordings of a listing with their clips."""

    @abstractmethod
    def cut(self, listing: SourceListing, engine: Engine) -> SourceListing:
        """Return `listing.with_specs(clips)`, with its own record added."""
