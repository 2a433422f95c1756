"""Select candidates evenly over tasks and over the quantiles of the proxy, or of a column."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, ClassVar, Literal, Self

import numpy as np
import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Field
from seamline.io.markup import code
from seamline.pipeline.checks import ByVerifier
from seamline.pipeline.samples import SELECTED, Samples
from seamline.pipeline.stage import Forecast, Output, Stage
from seamline.sample_types import SampleType
from seamline.settings import Settings, suggestion
from seamline.stages.select.strata import buckets_for, choose

BUCKET = Field("bucket", "integer", "The candidate's stratum for selection, from 0 (lowest).", None, 0)
MAX_BUCKETS = 101
Weight = Annotated[float, pydantic.Field(ge=-1e6, le=1e6)]


class SelectSettings(Settings):
    count: Annotated[int, pydantic.Field(ge=1)] | None = None
    buckets: Annotated[int, pydantic.Field(ge=1, le=MAX_BUCKETS)] | Literal["values"] = 5
    weights: Annotated[dict[str, Weight], pydantic.Field(min_length=1)] | None = None  # transitions
    by: str | None = None  # clips

    @pydantic.model_validator(mode="after")
    def _values_of_a_column(self) -> Self:
        if self.buckets == "values" and not self.by:
            raise ValueError("`buckets: values` needs `by`, the column whose values they are")
        return self

    def refuse_circle(self, fields: Iterable[Field]) -> None:
        outcomes = {each.name for each in fields if each.role in ("label", "truth", "derived")}
        rated = ("human_", "judge_", "label_")  # a rubric's own dimensions
        if circular := [name for name in self.weights or () if name in outcomes or name.startswith(rated)]:
            raise ValueError(
                f"select: a proxy over {', '.join(circular)} is circular: samples must not be chosen by the "
                "labels or the derived features that they will be used to test"
            )


def numeric_column(samples: Samples, name: str, setting: str) -> None:
    numeric = [each.name for each in samples.fields.values() if each.type in ("number", "integer")]
    if name not in numeric:
        raise InputError(
            f"{setting}: the candidates have no numeric column {name!r}; {suggestion(name, numeric)}"
        )


class SelectByColumn(Stage[SelectSettings]):
    """With no column, the candidates share one bucket."""

    key, section, default = "select", SelectSettings, {}
    owned_keys: ClassVar[tuple[str, ...]] = ("select.by",)
    reserves = True
    verified = ByVerifier("selection")

    @property
    def by(self) -> str | None:
        return self.settings.by

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return [BUCKET]

    def reads(self) -> Iterable[str]:
        return ("task", self.by or "task")

    def forecast(self, forecast: Forecast) -> None:
        forecast.samples = min(forecast.samples, self.settings.count or forecast.samples)

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, by = self.settings, self.by
        out = self.output(resolved=settings.model_dump(exclude_none=True))
        if by:
            numeric_column(samples, by, "select.by")
            lacking = np.flatnonzero(samples.arrow(by).is_null()).tolist()
            out.rejections = dict.fromkeys(lacking, f"no value to select by: {by} is null")
            if len(lacking) == len(samples):
                raise InputError(f"select.by: no candidate has a value in {by}.")
        places = [place for place in range(len(samples)) if place not in out.rejections]
        ranked = samples.take(places)
        uids, tasks = ranked["uid"], ranked["task"]
        previous, weights = (
            samples.record.previous,
            samples.record.recipe.get("select", {}).get("weights", {}),
        )
        count, buckets, ranking = 1, [0] * len(uids), ""
        if by:
            setting = [by, settings.buckets, weights]
            buckets, edges = buckets_for(uids, ranked[by], setting, previous)
            out.facts = {"frozen": {"buckets": {"setting": setting, "edges": edges}}} if previous else {}
            if settings.buckets != "values":
                count = settings.buckets
                ranking = f"Candidates fall into {count} quantile buckets of {code(by)}. "
            elif (count := len(edges)) <= MAX_BUCKETS:
                ranking = f"Each of the {count} values of {code(by)} is a bucket. "
            else:
                raise InputError(
                    f"select.buckets: {by} has {count} values, and the limit is {MAX_BUCKETS} buckets."
                )
        chosen = choose(uids, tasks, buckets, settings.count, self.build.seed, previous)
        if settings.count and sum(chosen) > settings.count:
            out.notes.append(
                f"select.count is {settings.count}, and {sum(chosen)} samples keep their place from the "
                "previous version. To select afresh, set `previous.refit`."
            )
        out.columns = {BUCKET: [None] * len(samples), SELECTED: [False] * len(samples)}
        for place, bucket, selected in zip(places, buckets, chosen, strict=True):
            out.columns[BUCKET][place], out.columns[SELECTED][place] = bucket, selected

        if by and not all(chosen):
            out.selected_on = {by, *(name for name, weight in weights.items() if weight)}
        sizes = Counter(zip(tasks, buckets, strict=True))
        if previous and not (previous.refit or all(chosen)):
            ranking += "The previous version's samples stay, and the emptiest cells are filled first. "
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
    out.facts["selection"] = {
        "by": by,
        "buckets": buckets,
        "share_per_cell": share,
        "short_cells": [
            dict(zip(("task", "bucket", "candidates"), cell, strict=True)) for cell in short[:1_000]
        ],
    }
    if wanted and wanted > found:
        out.notes.append(f"select.count asks for {wanted}, and there are only {found} candidates.")
    if short:
        named = ", ".join(f"{task}/{bucket} has {size}" for task, bucket, size in short[:4])
        out.notes.append(
            f"{len(short)} of {len(tasks) * buckets} task/bucket cells are short of {share} "
            f"candidates: {named}" + (", and more in provenance.json." if len(short) > 4 else ".")
        )
    if taken == found:
        out.method.append(f"**Selection.** {ranking}All {found} candidates are kept.")
        return
    out.method.append(
        f"**Selection.** {ranking}{taken} of {found} were taken from the cells of task and bucket in "
        "turn, within "
        f"a cell by seeded hash. {len(short)} of {len(tasks) * buckets} cells were short of their share."
    )
    out.caveats.append("Selection evens out tasks and buckets, so the distribution is designed, not natural.")
