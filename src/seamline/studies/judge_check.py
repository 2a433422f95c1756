"""`judge check`: put a recipe's judge through its gates, on the recipe's own audio."""

from pathlib import Path
from typing import Any

from seamline.builders.dry_run import dry_run as plan_build
from seamline.builders.recipe import Recipe, load_recipe
from seamline.builders.run import PathLike
from seamline.engine.runner import Engine
from seamline.engine.store import write_atomically
from seamline.errors import InputError, ServiceError
from seamline.io import markup
from seamline.release import names
from seamline.sample_types import SAMPLE_TYPES
from seamline.services.locations import as_location
from seamline.stages.label.judge import gates
from seamline.stages.label.judge.asking import JudgeResults, ask
from seamline.stages.label.judge.hearing import NotHeard
from seamline.stages.label.judge.question import prompt_for
from seamline.stages.label.judge.result import INPUT_NAME, CheckResult
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.judge.stage import estimate, seconds_heard
from seamline.stages.label.judge.trials import Trials, most_trials, plan_trials
from seamline.stages.label.rubric import Rubric, load_rubric
from seamline.stages.label.tables import ImportLabels

_TITLE = "# Judge check"


def check_judge(
    recipe: PathLike,
    *,
    output: PathLike | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    sources: PathLike | None = None,
    skip_bad: bool = False,
    fresh: bool = False,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Run the gates, write the result as JSON and Markdown, and return what `judge check --json` prints.

    A failed gate raises nothing: read `passed`. `fresh` pays again for answers that are stored.
    """
    loaded = load_recipe(Path(recipe))
    if (settings := loaded.judge) is None:
        raise InputError(
            f"{recipe} has no judge. Add one, such as judge: {{kind: gemini, model: gemini-3.6-flash}}"
        )
    sample_type = SAMPLE_TYPES[loaded.builder]
    rubric = load_rubric(settings.rubric, sample_type)
    if not (rubric.main or rubric.pairwise):
        raise InputError(f"The gates compare numbers, and {settings.rubric} has no dimension with a scale.")
    path = _destination(Path(recipe), Path(output) if output else settings.check)
    audio_folder = as_location(sources) if sources else None
    pipeline = loaded.start(audio_folder=audio_folder, skip_bad=skip_bad)
    if not dry_run:
        pipeline.prepare()
    with Engine(Path(cache) if cache else None, workers) as engine:
        if dry_run:
            return _preview(loaded, settings, rubric, engine, audio_folder, skip_bad)
        plan = plan_trials(pipeline.run(engine, through=ImportLabels), rubric, engine, settings.address)
        asked: JudgeResults | None
        try:
            asked = ask([trial.question for trial in plan.trials], settings, engine, fresh=fresh)
        except NotHeard as deaf:
            asked, found = None, [gates.hearing(deaf.finding, False)]
        else:
            _refuse_outage(asked)
            found = gates.evaluate(plan, asked.verdicts, rubric)

    result = CheckResult(
        passed=not any(gate.binding and gate.status != "passed" for gate in found),
        judge=settings.identity(),
        rubric=rubric.name,
        prompt_sha256=prompt_for(rubric, sample_type).sha256,
        gates=found,
        trials=_trials(plan, asked) if asked else [],
    )
    about = f"{markup.code(settings.model)} with the rubric {markup.code(rubric.name)}."
    write_atomically(path.with_suffix(".md"), f"{_TITLE}\n\n{about} {result.to_markdown()}\n".encode())
    write_atomically(path, result.to_json(), durable=True)
    spending = {"calls": asked.calls, "reused": asked.reused, "spent_usd": asked.spent_usd} if asked else {}
    return result.model_dump() | spending | {"summary": result.headline(), "output": str(path)}


def _destination(recipe: Path, named: Path | None) -> Path:
    """Found before any call, and never a file that holds something else."""
    path = named or recipe.with_name(f"{recipe.stem}.{INPUT_NAME}")
    if path.is_dir() or not path.suffix:
        path /= INPUT_NAME
    if path.suffix != ".json":
        raise InputError(f"The result of a check is JSON, so {path} should end in .json or be a folder.")
    for folder in path.absolute().parents:
        if (folder / names.SUMS).is_file() and (folder / names.PROVENANCE).is_file():
            raise InputError(f"{path} lies inside the release {folder}. Choose a place outside it with -o.")
    for file, mark in ((path, '"prompt_sha256"'), (path.with_suffix(".md"), _TITLE)):
        if file.exists() and (held := file.read_bytes()) and mark.encode() not in held:
            raise InputError(f"{file} exists and is not the result of a check. Choose another name with -o.")
    return path


def _refuse_outage(asked: JudgeResults) -> None:
    """A service's errors say nothing about its judge, so they fail no gate."""
    if lost := [verdict for verdict in asked.verdicts if verdict.outcome == "service_error"]:
        raise ServiceError(
            f"The check is unfinished: {len(lost)} of {len(asked.verdicts)} questions met a service error "
            f"({lost[0].detail}). Running again asks only for those."
        )


def _trials(plan: Trials, asked: JudgeResults) -> list[dict[str, Any]]:
    return [
        {"uid": trial.uid, "condition": trial.condition, "run": trial.run}
        | {"outcome": verdict.outcome, "answers": verdict.answers}
        for trial, verdict in zip(plan.trials, asked.verdicts, strict=True)
    ]


def _preview(
    recipe: Recipe,
    settings: JudgeSettings,
    rubric: Rubric,
    engine: Engine,
    audio_folder: Path | str | None,
    skip_bad: bool,
) -> dict[str, Any]:
    unjudged = recipe.model_copy(update={"judge": None})
    size = plan_build(unjudged.start(audio_folder=audio_folder, skip_bad=skip_bad, dry_run=True), engine)
    rated = {row["uid"] for table in recipe.labels if table.by == "human" for row in table.read().rows}
    sample_type = SAMPLE_TYPES[recipe.builder]
    prompt, seconds = prompt_for(rubric, sample_type), seconds_heard(sample_type, size["seconds_each"])
    count = most_trials(rubric, size["samples"], len(rated))
    return {"dry_run": True} | estimate(settings, prompt, count, seconds * (2 if rubric.pairwise else 1))
