"""The `generate` source: check the plans against the back end, speak them, and say how it was done."""

from dataclasses import replace
from itertools import count
from statistics import fmean
from typing import Annotated, Any, Literal, Self

import pydantic

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.tables.columns import from_values
from seamline.models.tts.backend import BACKENDS, CAPABILITIES, Backend, adapter_set
from seamline.models.tts.piper import Piper
from seamline.sample_types import CLIPS
from seamline.settings import RecipePath, suggestion
from seamline.sources.generate import arms, deliveries, description, performances
from seamline.sources.generate.deliveries import Delivery
from seamline.sources.generate.plans import Names, Plan, Plans, Words, read_plans
from seamline.sources.generate.recorder import Recorder
from seamline.sources.generate.reward import REWARD, BestOf
from seamline.sources.generate.takes import MODEL_FIELDS, TAKE_FIELDS, Speak
from seamline.sources.source import SOURCES, Estimate, Source
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceListing

WORDS_PER_S = 2.7  # for a dry run's estimate


@SOURCES.register("generate")
class Generate(Source):
    kind: Literal["generate"] = "generate"
    path: RecipePath
    """The plans (scripts to speak), as a YAML file or a table."""
    tts: Annotated[Backend, BACKENDS.section("piper")] = pydantic.Field(default_factory=Piper)
    """The speech synthesiser. By default, Piper."""
    arms: Names = ()
    """For transitions: the methods of generating part B, such as `one_take` (A and B are cut from one take).
    Each time a plan is spoken, the next method in the list is used. By default, all methods that `tts`
    supports."""
    rounds: Annotated[int, pydantic.Field(ge=1, le=10_000)] = 1
    """For transitions: how many times each plan is spoken."""
    deliveries: dict[Words, Delivery] = pydantic.Field(default_factory=dict)
    """For clips: the named speaking styles in which each text is spoken."""
    best_of: BestOf | None = None
    """Speak each part several times, and keep the best take."""
    skipped_turns: tuple[pydantic.NonNegativeInt, ...] = ()
    """The positions that withdrawn plans had in the list of plans. A plan's position decides its arms, so a
    rebuild skips these positions to give the remaining plans the same arms as before. You need not set
    `skipped_turns`: a build adds it to the release's recipe.yaml."""

    @pydantic.field_validator("arms")
    @classmethod
    def _known(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        names = tuple(name.lower().replace("-", "_") for name in names)
        if unknown := [
            f"{name!r} ({suggestion(name, list(arms.ARMS))})" for name in names if name not in arms.ARMS
        ]:
            raise ValueError(f"there is no arm {', '.join(unknown)}")
        return names

    @pydantic.model_validator(mode="after")
    def _the_back_end_can(self) -> Self:
        if self.drop:
            raise ValueError(
                "the release keeps the plans whole, so take a column out of them instead of `drop`"
            )
        refused = [
            f"the arm {arm} ({why})" for arm in self.arms if (why := arms.unsupported_reason(arm, self.tts))
        ]
        remedy = f". Its arms are {', '.join(arms.possible(self.tts))}" if refused else ""
        for name, delivery in self.deliveries.items():
            if lacking := sorted(delivery.requires() - self.tts.capabilities()):
                refused.append(
                    f"the delivery {name} (it cannot {' or '.join(CAPABILITIES[c] for c in lacking)})"
                )
        if refused:
            raise ValueError(f"{self.tts.title} cannot honour {', or '.join(refused)}{remedy}")
        return self

    def dealt(self) -> list[str]:
        return list(self.arms) or arms.possible(self.tts)

    def named_deliveries(self) -> dict[str, Delivery]:
        return dict(sorted(self.deliveries.items())) or {"plain": Delivery()}

    def estimate(self, out: ListingBuilder, store: Store) -> Estimate:
        plans = self._checked(out).plans
        if out.sample_type == CLIPS:
            texts = [line.part.text for line in deliveries.lines(plans, self.tts)]
            takes = len(texts) * len(self.named_deliveries())
        else:
            texts = [
                f"{a.text} {b.text}"
                for plan in plans
                for a, b in zip(plan.parts, plan.parts[1:], strict=False)
            ]
            takes = len(texts) * self.rounds
        return Estimate(takes, fmean(len(text.split()) for text in texts) / WORDS_PER_S)

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        plans = self._checked(out)
        every, numbered = self._turns(plans.plans), out.kept(plans.plans)
        rows = {plan.run: number for number, plan in numbered.items()}
        turns = {turn: plan for turn, plan in every.items() if plan.run in rows}
        plans = replace(plans, plans=list(numbered.values()))
        synthesizer = self.tts.open(self._adapters(plans))
        recorder = Recorder(engine, Speak(synthesizer), self.best_of)
        if out.sample_type == CLIPS:
            lines = deliveries.lines(plans.plans, self.tts)
            specs = deliveries.deliver(lines, self.named_deliveries(), self.tts, recorder, out.context.seed)
            fields, section = deliveries.FIELDS, self._dumped_deliveries()
            description.describe_deliveries(out, self.tts, self.named_deliveries(), len(lines))
        else:
            dealt = performances.assign(turns, self.dealt(), self.rounds, self.tts, out.context.seed)
            specs = performances.perform(dealt, recorder)
            fields, section = performances.FIELDS, {"arms": self.dealt(), "rounds": self.rounds}
            if skipped := sorted({*self.skipped_turns, *every} - turns.keys()):
                section["skipped_turns"] = skipped
            description.describe_performances(out, self.tts, dealt)

        tts = synthesizer.resolved()
        for spec in specs:
            spec.row |= {"tts_model": tts["model"], "tts_revision": tts.get("revision")}
            spec.spans = tuple(replace(span, row=rows[spec.row["run"]]) for span in spec.spans)
        credit = " ".join(filter(None, (self.credit, synthesizer.credit())))
        out.provenance.sources.append(
            {"name": tts["model"], "kind": self.kind, "license": self.license, "credit": credit}
        )
        out.provenance.models |= synthesizer.pins()
        name, content = plans.as_file()
        out.contents.inputs[name] = content
        out.provenance.recipe["source"] = (
            {"kind": self.kind, "path": f"inputs/{name}"}
            | self.model_dump(include={"license", "credit"}, exclude_none=True)
            | {"tts": tts}
            | section
        )
        description.describe_takes(out, self.tts, plans.plans, specs)
        if self.best_of:
            out.provenance.recipe["source"]["best_of"] = self.best_of.resolved(out)
            description.describe_best_of(out, self.best_of, recorder.contests)

        of_take = [*TAKE_FIELDS, REWARD] if self.best_of else TAKE_FIELDS
        fields = [
            *fields,
            *MODEL_FIELDS,
            *(field.of(side) for field in of_take for side in out.sample_type.parts),
        ]
        out.fields, out.extra_fields = fields, _typed_columns(specs)
        out.bad, out.as_stored = dict(recorder.failed), True
        return out.finish(specs)

    def _turns(self, plans: list[Plan]) -> dict[int, Plan]:
        return dict(zip((turn for turn in count() if turn not in self.skipped_turns), plans, strict=False))

    def _dumped_deliveries(self) -> dict[str, Any]:
        dumped = {
            name: delivery.model_dump(mode="json", exclude_defaults=True)
            for name, delivery in self.named_deliveries().items()
        }
        return {"deliveries": dumped}

    def _adapters(self, plans: Plans) -> set[str]:
        if "adapters" not in self.tts.capabilities():
            return set()
        planned = {name for plan in plans.plans for part in plan.parts for name in part.adapters}
        return planned.union(*(delivery.adapters for delivery in self.deliveries.values()))

    def _checked(self, out: ListingBuilder) -> Plans:
        """Read the plans, and run every check that needs no model."""
        clips = out.sample_type == CLIPS
        if clips:
            seam = self.best_of and "seam" in self.best_of.reward
            misplaced = {"arms": self.arms, "rounds": self.rounds > 1, "best_of.reward.seam": seam}
            misplaced_keys = [key for key, given in misplaced.items() if given]
        else:
            misplaced_keys = ["deliveries"] if self.deliveries else []
        if misplaced_keys:
            raise InputError(
                f"The {out.sample_type.builder} builder cannot use these. Remove them, or change `builder`:",
                [f"source.{key}" for key in misplaced_keys],
            )

        plans, cast = read_plans(self.path, clips=clips), list(self.tts.cast())
        problems = [
            f"the adapter {name} is in no set: add `{adapter_set(name)[0]}` to `source.tts.adapters`"
            for name in sorted(self._adapters(plans))
            if adapter_set(name)[0] not in self.tts.adapter_sets()
        ]
        for plan in plans.plans:
            if plan.voice and plan.voice not in cast:
                remedy = suggestion(plan.voice, cast) if cast else "this back end has no named voices"
                problems.append(f"{plans.places[plan.run]}: no voice {plan.voice!r} in `tts`; {remedy}")
        if not clips:
            dealt = performances.assign(
                self._turns(plans.plans), self.dealt(), self.rounds, self.tts, out.context.seed
            )
            problems += dict.fromkeys(
                f"{plans.places[performance.plan.run]}: cont_hot needs an emotion in parts[{index}].adapters"
                for performance in dealt
                for index, part in enumerate(performance.plan.parts)
                if performance.arm == "cont_hot" and index and not arms.heated(part.adapters)
            )
        if problems:
            raise InputError(f"The plans in {self.path} do not fit the recipe:", problems)
        return plans


def _typed_columns(specs: list[SampleSpec]) -> list[Field]:
    """Give each of the user's own columns one type, and every sample a value in it."""
    fields = []
    for name in sorted({name for spec in specs for name in spec.extra}):
        kind, values = from_values([spec.extra.get(name) for spec in specs], False)
        fields.append(Field(name, kind, "From the plans."))
        for spec, value in zip(specs, values, strict=True):
            spec.extra[name] = value
    return fields
