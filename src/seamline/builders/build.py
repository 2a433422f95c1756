"""One run of a builder: context, sources, ingest, stages, write."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import takewhile
from typing import Any, TypeVar

import numpy as np

from seamline.engine.runner import Engine
from seamline.models.encoders import ENCODERS
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record, Summary
from seamline.pipeline.runner import apply, check_needs, check_order, declared_names, with_sides
from seamline.pipeline.samples import PLACEHOLDER, Samples
from seamline.pipeline.stage import Component, ComponentClass, Stage, StageClass
from seamline.release import names
from seamline.sample_types import SampleType
from seamline.sources.arms import followed_choices
from seamline.sources.holdout.stage import Holdout
from seamline.sources.ingest import Ingest
from seamline.sources.source import Cutter, Sources
from seamline.sources.specs import SourceListing
from seamline.stages.clean.filter import private_failures
from seamline.stages.correct.apply import Correct
from seamline.stages.diarize.stage import Diarize
from seamline.stages.diarize.withdrawn import with_withdrawn_voices
from seamline.stages.select.split import Split
from seamline.versions.corrections.load import LoadCorrections
from seamline.versions.exclude import Exclude
from seamline.versions.inherit import Inherit
from seamline.versions.renames import with_renames
from seamline.versions.withdrawal import withdraw

Part = TypeVar("Part", bound=Component[Any])


@dataclass(frozen=True)
class Builder:
    sample_type: SampleType
    cutting: Sequence[type[Cutter[Any]]]  # from recordings to clips
    measuring: Sequence[StageClass]  # they give the columns that a withdrawal or a filter may name
    finishing: Sequence[StageClass]  # from the filter to the written release

    @property
    def components(self) -> list[ComponentClass]:
        return [
            Inherit,
            Exclude,
            LoadCorrections,
            Sources,
            *self.cutting,
            Ingest,
            *self.measuring,
            *self.finishing,
        ]

    def reserved_names(self) -> list[str]:
        """Every column that a release may have, and the keys that WebDataset adds."""
        located = [*names.manifest_fields(self.sample_type), *names.OUTCOME]
        return [
            *declared_names(self.components, self.sample_type),
            *(field.name for field in located),
            *(encoder.column for encoder in ENCODERS.all().values() if encoder.column),
            *(*self.sample_type.members, "__key__", "__url__"),
        ]


def _running(classes: Sequence[type[Part]], context: Context) -> list[Part]:
    return [component for own in classes for component in own.instances(context.settings(own), context)]


class Build:
    def __init__(self, builder: Builder, context: Context, record: Record) -> None:
        self.builder, self.context, self.record = builder, context, record
        self.components = _running(builder.components, context)
        self._samples: Samples | None = None
        self._waiting: list[Stage[Any]] = []
        self._filter_notes: list[str] | None = None

    def prepare(self) -> None:
        check_needs(self.components)
        self.check_order()

    def check_order(self) -> None:
        check_order(self.builder.components, self.components, self.builder.reserved_names())

    def run(self, engine: Engine, through: ComponentClass | None = None) -> Samples:
        """Go on to the written release, or stop after the stage `through`."""
        every = self.builder.components
        wanted = every[: every.index(through) + 1] if through else every
        if self._samples is None:
            context, record = self._with_history()
            # Withdrawn rows must leave the source's table too, which changes how the rest is paired and
            # measured. So where a pass finds some, the next one starts without them, from the cache.
            while _rows((samples := self._measured(context, engine, wanted)).context) != _rows(context):
                context = samples.context
            notes = Record(summary=Summary(self._filter_notes or []))
            self._samples = replace(samples, record=record.plus(samples.record).plus(notes))
            self._waiting = _running(self.builder.finishing, samples.context)
        while self._waiting and type(self._waiting[0]) in wanted:
            self._samples = apply(self._waiting.pop(0), self._samples, engine)
        return self._samples

    def _with_history(self) -> tuple[Context, Record]:
        """The context, with the previous version, the exclusions and the corrections."""
        context, record = self.context, self.record
        for inherit in _running([Inherit], context):
            previous, found = inherit.load(self.builder.components)
            context, record = replace(context, previous=previous), record.plus(found)
        exclusions, found = Exclude(context.settings(Exclude), context).load()
        corrections, notes = LoadCorrections(context.settings(LoadCorrections), context).load()
        context = replace(context, exclusions=exclusions, corrections=corrections)
        return context, record.plus(found).plus(notes)

    def _measured(self, context: Context, engine: Engine, wanted: Sequence[ComponentClass]) -> Samples:
        """One pass: sources, ingest and the measuring stages. It ends early if it finds rows to omit."""
        engine.steps.clear()
        running = _running(self.builder.components, context)
        (ingest,) = _running([Ingest], context)
        early = takewhile(lambda component: not component.alters_audio, running)
        samples, bad_input = ingest.run(
            self._listing(context, engine),
            engine,
            reserved=[*self.builder.reserved_names(), *_own_names(running)],
            early=[step for component in early for step in component.early_steps()],
            fingerprints=bool(
                context.previous
                or context.corrections
                or context.settings(Split)
                or context.settings(Holdout)
                or (context.exclusions and context.exclusions.rules)
            ),
        )
        # `diarize` must hear a withdrawn speaker's clips, to recognise that voice in others.
        # And a filter on speakers must see their corrected names.
        waiting = (context.settings(Diarize) and Diarize in wanted) or (
            context.corrections and Correct in wanted
        )
        samples = self._withdrawn(samples, engine, rejected_only=bool(waiting))
        if _rows(samples.context) != _rows(context):
            return samples
        samples = samples.without(np.flatnonzero(samples.arrow(PLACEHOLDER).is_valid()))
        bad_input.refuse(samples)
        samples, earlier = with_renames(samples, engine)
        # Only now are renamed recordings recognised, and the source must pair them as it did before.
        if (
            earlier
            and (previous := samples.context.previous)
            and not previous.followed
            and (followed := followed_choices(earlier, samples, previous.refit))
        ):
            previous = replace(previous, followed=followed)
            return self._measured(replace(context, previous=previous), engine, wanted)
        for stage in _running([own for own in self.builder.measuring if own in wanted], samples.context):
            samples = apply(stage, samples, engine)
        return self._withdrawn(with_withdrawn_voices(samples, engine), engine, rejected_only=False)

    def _listing(self, context: Context, engine: Engine) -> SourceListing:
        (sources,) = _running([Sources], context)
        with _no_full_collections():
            listing = sources.read(engine)
        for cutter in _running(self.builder.cutting, context):
            listing = cutter.cut(listing, engine)
        return listing

    def _withdrawn(self, samples: Samples, engine: Engine, rejected_only: bool) -> Samples:
        private, notes = private_failures(samples, guessed_speakers=bool(samples.context.settings(Diarize)))
        if self._filter_notes is None and not rejected_only:  # only the first search sees every value
            self._filter_notes = notes
        return withdraw(samples, engine, private, rejected_only)


@contextmanager
def _no_full_collections() -> Iterator[None]:
    """A listing has objects for every row and no cycles, so searching them all again and again finds none."""
    young, middle, old = gc.get_threshold()
    gc.set_threshold(young, middle, 10**9)
    try:
        yield
    finally:
        gc.set_threshold(young, middle, old)


def _rows(context: Context) -> tuple[frozenset[int], ...]:
    return (context.exclusions.omitted_rows, context.exclusions.redacted_rows) if context.exclusions else ()


def _own_names(running: Sequence[Component[Any]]) -> list[str]:
    """The columns of this recipe's heads and steps, too."""
    return [
        field.name
        for component in running
        for field in component.writes()
        if field.name not in with_sides(component.sample_type, component.fills)
    ]
