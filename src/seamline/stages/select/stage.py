"""Select candidates evenly over tasks and over the quantiles of the proxy, or of a column."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.markup import code, plural
from seamline.pipeline.checks import CustomCheck, DeepEvidence, Evidence
from seamline.pipeline.context import Context
from seamline.pipeline.findings import is_numeric, recomputed
from seamline.pipeline.runner import with_sides
from seamline.pipeline.samples import SELECTED, Samples
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.release import names
from seamline.release.format import Select
from seamline.sample_types import CLIPS, SampleType
from seamline.settings import Settings, suggestion
from seamline.stages.measure import prosody
from seamline.stages.select.budget import COLUMNS, Budget
from seamline.stages.select.strata import buckets_for, choose, edges_of
from seamline.versions.previous import Previous

BUCKET = Field(
    "bucket", "integer", "The quantile bucket from which the sample was selected; 0 is the lowest.", None, 0
)
MAX_BUCKETS = 101
_NO_VALUE = "no value to select by"
Hours = Annotated[float, pydantic.Field(gt=0, le=1e9)]
Weight = Annotated[float, pydantic.Field(ge=-1e6, le=1e6)]


class SelectSettings(Settings):
    count: Annotated[int, pydantic.Field(ge=1)] | None = None
    """The number of samples to select, over all splits together. They are drawn evenly from `task` groups and
    `buckets`. By default, all samples are selected."""
    hours: Hours | None = None
    """The maximum duration of the selected audio, in hours, over all splits together."""
    speaker_hours: Hours | None = None
    """The maximum duration selected per speaker, in hours."""
    buckets: Annotated[int, pydantic.Field(ge=1, le=MAX_BUCKETS)] | Literal["values"] = 5
    """The number of quantile buckets to select evenly from. `buckets: values` instead makes one bucket for
    each distinct number in the column that `by` names."""
    weights: Annotated[dict[str, Weight], pydantic.Field(min_length=1)] | None = None
    """For transitions: each column's weight in `proxy`, the score that defines the buckets."""
    by: str | None = None
    """For clips: a numeric column. Samples are selected evenly across its quantiles."""

    @pydantic.model_validator(mode="after")
    def _values_of_a_column(self) -> Self:
        if self.buckets == "values" and not self.by:
            raise ValueError("`buckets: values` needs `by`, the column whose values they are")
        return self

    def refuse_circle(self, fields: Iterable[Field]) -> None:
        outcomes = {field.name for field in fields if field.role in ("label", "truth", "derived")}
        rated = ("human_", "judge_", "label_")  # a rubric's own dimensions
        if circular := [name for name in self.weights or () if name in outcomes or name.startswith(rated)]:
            raise ValueError(
                f"select: a proxy over {', '.join(circular)} is circular: samples must not be chosen by the "
                "labels or the derived features that they will be used to test"
            )


def numeric_column(samples: Samples, name: str, setting: str) -> None:
    numeric = [field.name for field in samples.fields.values() if field.type in ("number", "integer")]
    if name not in numeric:
        raise InputError(
            f"{setting}: the candidates have no numeric column {name!r}; {suggestion(name, numeric)}"
        )


def ranked_candidates(release: Evidence, *columns: str | None) -> pa.Table:
    """The candidates that the selection chose from, with those of the columns that exist."""
    wanted = dict.fromkeys(("uid", "task", "bucket", "selected", "rejection", *columns))
    table = release.candidates.select([name for name in wanted if name in release.candidates.column_names])
    return table.filter(pc.or_(table["rejection"].is_null(), table["bucket"].is_valid()))


def _inherited(context: Context, by: str | None) -> Previous | None:
    """The previous version, without its bucket edges if the column is now measured differently."""
    if context.previous and by in prosody.MEASURED and prosody.is_remeasured(context):
        return replace(context.previous, frozen={})
    return context.previous


def _check(release: DeepEvidence) -> Iterator[str]:
    """Repeat the selection from the stored values, so that rounding cannot change a rank."""
    settings = Select.model_validate(release.recipe["select"])
    by = settings.by if release.sample_type == CLIPS else "proxy"
    if by and not is_numeric(release.candidates, by):
        yield f"{names.CANDIDATES}: lacks the numeric column {by}, by which {names.RECIPE} selects"
        return
    budget = Budget(settings.count, settings.hours, settings.speaker_hours)
    ranked = ranked_candidates(release, by, *with_sides(release.sample_type, COLUMNS if budget else ()))
    previous = _inherited(release.context, by)
    uids, buckets = ranked["uid"].to_pylist(), ranked["bucket"].to_pylist()
    values = ranked[by].to_pylist() if by else []
    if None in values or None in buckets:
        yield (
            f"{names.CANDIDATES}: the selection cannot be recomputed: a candidate has no "
            f"{by or 'bucket'} or no bucket"
        )
        return
    setting = [by, settings.buckets, settings.weights]
    expected = buckets_for(uids, values, setting, previous)[0] if by else [0] * len(uids)
    yield from recomputed("bucket", uids, buckets, expected)
    chosen = (
        budget.choose(lambda name: ranked[name].to_pylist(), ranked.column_names, expected, release.context)
        if budget
        else choose(
            uids, ranked["task"].to_pylist(), expected, settings.count, release.context.seed, previous
        )
    )
    kept = [taken and why is None for taken, why in zip(chosen, ranked["rejection"].to_pylist(), strict=True)]
    yield from recomputed("selected", uids, ranked["selected"].to_pylist(), kept)


class SelectByColumn(Stage[SelectSettings]):
    """Selects evenly over a column's buckets. Without a column there is one bucket."""

    key, section, default = "select", SelectSettings, {}
    purpose = "Select a subset of the samples for the release. By default, all are kept."
    owned_keys: ClassVar[tuple[str, ...]] = ("select.by",)
    rejects = (_NO_VALUE,)
    verified: ClassVar[CustomCheck] = CustomCheck(
        _check, "The recipe's `select` gives the same selection again."
    )

    @property
    def by(self) -> str | None:
        return self.settings.by

    @property
    def budget(self) -> Budget:
        return Budget(self.settings.count, self.settings.hours, self.settings.speaker_hours)

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [BUCKET]

    def reads(self) -> Iterable[str]:
        return ("task", self.by or "task", *(COLUMNS if self.budget else ()))

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        select = release.recipe["select"]
        weights = select.get("weights") or {}
        if state.refit or release.context.previous or not (by := "proxy" if weights else select.get("by")):
            return state  # a later version stores its edges
        ranked = ranked_candidates(release, by)
        edges = edges_of(ranked[by].to_pylist(), ranked["bucket"].to_pylist(), select["buckets"])
        return state.freezing(buckets={"setting": [by, select["buckets"], weights], "edges": edges})

    def forecast(self, forecast: Forecast) -> None:
        forecast.samples = min(forecast.samples, self.settings.count or forecast.samples)
        if self.settings.hours and forecast.seconds_each:
            forecast.samples = min(forecast.samples, int(3600 * self.settings.hours / forecast.seconds_each))
        if self.settings.speaker_hours:
            forecast.notes.append("The counts are before select.speaker_hours.")

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, by = self.settings, self.by
        out = self.output(resolved=settings.model_dump(exclude_none=True))
        if by:
            numeric_column(samples, by, "select.by")
            lacking = np.flatnonzero(samples.arrow(by).is_null()).tolist()
            out.rejections = dict.fromkeys(lacking, f"{_NO_VALUE}: {by} is null")
            if len(lacking) == len(samples):
                raise InputError(f"select.by: no candidate has a value in {by}.")
        places = [place for place in range(len(samples)) if place not in out.rejections]
        ranked = samples.take(places)
        uids, tasks = ranked["uid"], ranked["task"]
        previous, weights = (
            _inherited(self.context, by),
            samples.record.provenance.recipe.get("select", {}).get("weights", {}),
        )
        count, buckets, ranking = 1, [0] * len(uids), ""
        if by:
            setting = [by, settings.buckets, weights]
            buckets, edges = buckets_for(uids, ranked[by], setting, previous)
            out.provenance.facts = (
                {"frozen": {"buckets": {"setting": setting, "edges": edges}}} if previous else {}
            )
            if settings.buckets != "values":
                count = settings.buckets
                ranking = f"Candidates fall into {count} quantile buckets of {code(by)}. "
            elif (count := len(edges)) <= MAX_BUCKETS:
                ranking = f"Each of the {count} values of {code(by)} is a bucket. "
            else:
                raise InputError(
                    f"select.buckets: {by} has {count} values, and the limit is {MAX_BUCKETS} buckets."
                )
        if self.budget:
            chosen = self.budget.choose(ranked.__getitem__, ranked.fields, buckets, self.context)
            ranking += f"The limit is {self.budget.described()}. "
        else:
            chosen = choose(uids, tasks, buckets, settings.count, self.context.seed, previous)
        if settings.count and sum(chosen) > settings.count:
            out.summary.notes.append(
                f"select.count is {settings.count}, and "
                f"{plural(sum(chosen), 'sample', 'stay')} from the "
                "previous version. To select afresh, set `previous.refit`."
            )
        out.columns = {BUCKET: [None] * len(samples), SELECTED: [False] * len(samples)}
        for place, bucket, selected in zip(places, buckets, chosen, strict=True):
            out.columns[BUCKET][place], out.columns[SELECTED][place] = bucket, selected

        if by and not all(chosen):
            out.provenance.selected_on = {by, *(name for name, weight in weights.items() if weight)}
        sizes = Counter(zip(tasks, buckets, strict=True))
        if previous and not (previous.refit or all(chosen)):
            ranking += "The previous version's samples come first, and the emptiest cells are filled first. "
        _describe(out, sizes, sum(chosen), settings.count, by, count, ranking)
        return out


class SelectByProxy(SelectByColumn):
    owned_keys, by = (), "proxy"


def _describe(
    out: Output,
    sizes: Counter[tuple[str, int]],
    taken: int,
    wanted: int | None,
    by: str | None,
    buckets: int,
    ranking: str,
) -> None:
    found = sizes.total()
    tasks = sorted({task for task, _ in sizes})
    # A cell is short when it cannot give its even share, or any sample at all.
    share = max(1, wanted // (len(tasks) * buckets)) if wanted else 0
    short = [[task, b, sizes[task, b]] for task in tasks for b in range(buckets) if sizes[task, b] < share]
    out.provenance.facts["selection"] = {
        "by": by,
        "buckets": buckets,
        "share_per_cell": share,
        "short_cells": [
            dict(zip(("task", "bucket", "candidates"), cell, strict=True)) for cell in short[:1_000]
        ],
    }
    if wanted and wanted > found:
        out.summary.notes.append(
            f"select.count asks for {wanted}, and the build has only {plural(found, 'candidate')}."
        )
    if short:
        named = "; ".join(f"{task}, bucket {bucket}, has {size}" for task, bucket, size in short[:4])
        out.summary.notes.append(
            f"The selection is uneven. It wants {plural(share, 'sample')} of each task in each bucket, and "
            f"lacks candidates in {len(short)} of the {len(tasks) * buckets} combinations: {named}"
            + ("; and more in provenance.json" if len(short) > 4 else "")
            + ". Add candidates, or lower select.buckets."
        )
    if taken == found:
        out.card.method.append(f"**Selection.** {ranking}All {found} candidates are kept.")
        return
    out.card.method.append(
        f"**Selection.** {ranking}{taken} of {found} were taken from the cells of task and bucket in "
        "turn, within "
        f"a cell by seeded hash. {len(short)} of {len(tasks) * buckets} cells were short of their share."
    )
    out.card.caveats.append(
        "Selection evens out tasks and buckets, so the distribution is designed, not natural."
    )
