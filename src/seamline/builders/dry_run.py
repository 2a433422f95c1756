"""`build --dry-run`: check a recipe and say what it needs, with no download, no call and no release."""

from dataclasses import asdict
from importlib.metadata import distributions, requires
from typing import Any

from packaging.requirements import Requirement

from seamline.engine.runner import Engine
from seamline.errors import install_hint
from seamline.pipeline.runner import Pipeline
from seamline.pipeline.stage import Forecast
from seamline.sources.ingest import Ingest
from seamline.sources.proposal import Estimate


def _lacks(extra: str) -> bool:
    return any(
        each.marker and each.marker.evaluate({"extra": extra}) and not any(distributions(name=each.name))
        for each in map(Requirement, requires("seamline") or ())
    )


def dry_run(pipeline: Pipeline, engine: Engine) -> dict[str, Any]:
    pipeline.check_order()
    recipe, record = pipeline.build.recipe, pipeline.samples.record
    size, tasks = recipe.source.estimate(record), None
    if size is None:  # audio on disk: reading it finds every bad file now, and the build will reuse the work
        found = pipeline.run(engine, through=Ingest).within("candidates")
        size, record = Estimate(len(found), float(found.seconds().mean())), found.record
        tasks = len(found.arrow("task").unique())
    forecast = Forecast(size.candidates, size.candidates, size.seconds_each, record.notes, {"judge": None})
    forecast.tasks = tasks
    for stage in pipeline.stages:
        stage.forecast(forecast)
    needs = dict.fromkeys(need for stage in pipeline.stages for need in stage.needs())
    if missing := [need.what for need in needs if need.kind == "extra" and _lacks(need.what)]:
        forecast.notes.append(f"Some extras are not installed: {install_hint(*missing)}.")
    return {
        "dry_run": True,
        "name": recipe.name,
        "candidates": forecast.candidates,
        "samples": forecast.samples,
        "seconds_each": round(forecast.seconds_each, 2),
        "needs": [asdict(need) for need in sorted(needs, key=lambda need: need.kind)],
        **forecast.summary,
        "skipped": record.skipped,
        "notes": forecast.notes,
    }
