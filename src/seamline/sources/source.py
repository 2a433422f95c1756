"""What a kind of source is, and the two kinds of component that come before ingest."""

import re
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from typing import Annotated, ClassVar

import pyarrow as pa
import pydantic

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.kinds import Kinds
from seamline.licenses import License
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.context import Context
from seamline.pipeline.samples import rows_in
from seamline.pipeline.stage import Component, Section
from seamline.release.licensing import license_columns, sample_license
from seamline.release.names import INPUTS
from seamline.services.hub.remote import is_address
from seamline.services.locations import Location, shown
from seamline.services.source_copies import NAME, PROBES, check_names, find_copy
from seamline.settings import OneOrSeveral, Settings
from seamline.sources import arms, checks
from seamline.sources.channels import with_tracks_and_channels
from seamline.sources.combine import combined, context_for
from seamline.sources.specs import LICENSE, AllWithdrawn, ListingBuilder, SourceListing
from seamline.stages.clean.filter import Filter
from seamline.versions.exclusions import Exclusions, column_name
from seamline.versions.previous import Previous, choice_key


@dataclass(frozen=True)
class Estimate:
    """The size of a source that a dry run must not make or download."""

    candidates: int
    seconds_each: float


def _checked_name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError(
            "should be up to 60 of A-Z, a-z, 0-9, `.`, `_` and `-`, and start with a letter or digit"
        )
    return name


class Source(Settings):
    name: Annotated[str, pydantic.AfterValidator(_checked_name)] | None = None
    """Required if there are several sources. It prefixes this source's file and speaker names."""
    license: License
    """The licence of the source's audio, or `unknown`. The dataset card shows it."""
    credit: str | None = None
    """Whom the dataset card credits for the audio."""
    drop: Annotated[tuple[str, ...], OneOrSeveral] = ()
    """Columns of the source to leave out of the release."""
    chooses_channels: ClassVar[bool] = False  # and tracks, in `read`

    @abstractmethod
    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        """Find or make the audio, and return `out.finish(specs)`.

        It adds to `out` its entry in `sources`, its section of the recipe, its inputs and its method.
        """

    def pins(self) -> Mapping[str, str | None] | None:
        """The hashes that the recipe records for its files. None for a source that reads no files."""
        return None

    def estimate(self, out: ListingBuilder, store: Store) -> Estimate | None:
        """Check the source without making or downloading audio. None where `read` does neither."""
        return None


SOURCES = Kinds[Source]("seamline.sources")


def _named_once(sources: tuple[Source, ...]) -> tuple[Source, ...]:
    if not sources or not all(source.name for source in sources):
        raise ValueError("should be one source, or a list in which each has a `name`")
    if twice := [name for name, n in Counter(str(s.name).lower() for s in sources).items() if n > 1]:
        raise ValueError(f"several sources are called {twice[0]}")
    return sources


_One = Annotated[Source, SOURCES.section()]
# Tags of this form are left out of the messages about a recipe.
_Section = Annotated[
    Annotated[_One, pydantic.Tag("one[source]")]
    | Annotated[tuple[_One, ...], pydantic.AfterValidator(_named_once), pydantic.Tag("list[source]")],
    pydantic.Discriminator(
        lambda value: "list[source]" if isinstance(value, list | tuple) else "one[source]"
    ),
]


@contextmanager
def naming(source: Source) -> Iterator[None]:
    """Say in a refusal which source it is about."""
    try:
        yield
    except InputError as error:
        error.message = f"In the source {source.name}: {error.message}" if source.name else error.message
        raise


class Sources(Component[Source | tuple[Source, ...]]):
    key, section, default = "source", _Section, ...
    purpose = "Where the audio comes from: one source, or a list of them."
    verified = (
        CustomCheck(checks.licenses, "Each sample has its source's licence, or a stricter one of its own."),
        CustomCheck(checks.truths, "Any `true_` column agrees with the arm, the cuts and the speakers."),
        CustomCheck(
            checks.table, "Words, speakers and the source's own columns are those of its table in inputs/."
        ),
    )

    def located(self, store: Store) -> list[tuple[Source, Context]]:
        """Each source, with the context in which it is read."""
        context, copies = self.context, self.context.audio_folders
        sources = (self.settings,) if isinstance(self.settings, Source) else self.settings
        check_names(copies, [source.name for source in sources if source.name])
        located = []
        for position, source in enumerate(sources):
            own, folder = context, copies.get(source.name or "", context.audio_folder)
            if source is not self.settings:
                own = context_for(context, str(source.name), position)
                folder = copies.get(str(source.name)) or (folder and _copy_in(folder, source, store))
            located.append((source, replace(own, audio_folder=folder)))
        return located

    def read(self, engine: Engine) -> SourceListing:
        listings, located = {}, self.located(engine.store)
        for source, context in located:
            with suppress(AllWithdrawn), naming(source):
                listings[str(source.name)] = _read(source, context, engine)
        if not listings:
            raise InputError("Every sample is excluded or filtered out, so there is nothing to build.")
        if not isinstance(self.settings, Source):
            return combined(listings, [str(source.name) for source, _ in located], self.context)
        (listing,), name = listings.values(), self.settings.name
        if name:
            listing.record.provenance.sources[0]["name"] = name
            listing.record.provenance.recipe["source"]["name"] = name
        return listing

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        prefixes = {
            choice_key("uid_prefix", source["name"]): source["uid_prefix"]
            for source in release.provenance["sources"]
            if source.get("uid_prefix")
        }
        return arms.inherit(release, state.choosing(prefixes))


def _copy_in(home: Location, source: Source, store: Store) -> Location | None:
    if (pins := source.pins()) is None:
        return None
    some = dict(islice(((name, sha256) for name, sha256 in pins.items() if sha256), PROBES))
    copy = find_copy(home, str(source.name), some, store)
    if not copy and not is_address(str(getattr(source, "path", ""))):
        raise InputError(
            f"--sources: {shown(home)} does not hold the source {source.name}. "
            f"Add --sources {source.name}=PATH."
        )
    return copy


def _read(source: Source, context: Context, engine: Engine) -> SourceListing:
    if dropped := license_columns(source.drop):
        raise InputError(f"source.drop: {dropped[0]} gives the samples their licences, so it has to stay.")
    exclusions = context.exclusions or Exclusions()
    tested = {*(context.settings(Filter) or ()), *(exclusions.rules[key].column for key in exclusions.new)}
    if needed := {*map(column_name, source.drop)} & {*map(column_name, tested)} - {"uid", "file"}:
        raise InputError(
            f"source.drop removes {min(needed)} before `filter` and `exclude` can read it. Keep that column, "
            "or name those rows by their speaker, file or uid."
        )
    listing = source.read(ListingBuilder(context, source.drop), engine)
    if not (source.chooses_channels or listing.as_stored):
        listing = with_tracks_and_channels(listing, context, engine)
    contents = listing.record.contents
    while contents.inputs:  # they grow with the samples, so they wait in the store
        name, data = contents.inputs.popitem()
        contents.files[f"{INPUTS}/{name}"] = engine.store.put(data)
    licenses = pa.repeat(source.license, len(listing.samples))
    if columns := license_columns(listing.extra.column_names):
        of_cells = cache(partial(sample_license, source.license))
        licenses = pa.array(map(of_cells, rows_in(*listing.extra.select(columns).columns)), pa.string())
        if licenses.unique().to_pylist() != [source.license]:
            listing.record.provenance.sources[0]["own_licenses"] = True
    return replace(
        listing, samples=listing.samples.drop_columns(LICENSE.name).append_column(LICENSE.name, licenses)
    )


class Cutter(Component[Section], ABC):
    """Replaces the recordings of a listing with their clips."""

    @abstractmethod
    def cut(self, listing: SourceListing, engine: Engine) -> SourceListing:
        """Return `listing.with_specs(clips)`, with its own record added."""
