"""Distil a judge into heads. For each dimension of its rubric: spread, label, release, train."""

import tempfile
from pathlib import Path
from typing import Any

from seamline.builders.dry_run import dry_run as plan
from seamline.builders.recipe import Recipe, load_recipe
from seamline.builders.run import PathLike, finish
from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.io.progress import log
from seamline.release import staging
from seamline.sample_types import CLIPS
from seamline.settings import suggestion
from seamline.stages.heads.settings import HeadSettings
from seamline.stages.label.rubric import Dimension, load_rubric
from seamline.stages.label.tables import ImportLabels
from seamline.stages.select.stage import SelectSettings
from seamline.studies.heads import folder
from seamline.studies.heads.examples import check_groups
from seamline.studies.heads.train import train_heads


def distil_heads(
    recipe: PathLike,
    *,
    group: str = "speaker",
    output: PathLike | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """Write `<dimension>/release` and `<dimension>/head` under `output`, by default `heads/<name>`.

    Returns what `heads distil --json` prints.
    """
    loaded = load_recipe(Path(recipe))
    if loaded.builder != "clips" or not loaded.embed or not loaded.judge:
        raise InputError(f"To distil, {recipe} needs `builder: clips`, an `embed` section and a `judge`.")
    if loaded.embed.padding != "full":
        raise InputError(f"A head reads exact embeddings. To distil, take `embed.padding` out of {recipe}.")
    rubric = load_rubric(loaded.judge.rubric, CLIPS)
    dimensions = [dimension for dimension in rubric.dimensions if dimension.kind != "text"]
    if not dimensions:
        raise InputError(f"The rubric {rubric.name} is pairwise, and a head needs a rating of each clip.")
    root = Path(output or Path("heads", loaded.name)).resolve()
    for dimension in dimensions:
        staging.check_replaceable(root / dimension.name / "release")
        staging.check_replaceable(root / dimension.name / "head", folder.HEAD)
        staging.check_cache_outside(root / dimension.name / "release", Path(cache) if cache else None)
    if not dry_run:
        staging.check_writable(root)
        loaded.start().prepare()

    # The recipe's budget is for the whole command.
    budget = None if loaded.judge.cap_usd is None else loaded.judge.cap_usd / len(dimensions)
    calls = loaded.judge.cap_calls and loaded.judge.cap_calls // len(dimensions)
    results = {}
    with Engine(Path(cache) if cache else None, workers) as engine, tempfile.TemporaryDirectory() as scratch:
        for dimension in dimensions:
            question = Path(scratch, f"{dimension.name}.yaml")
            question.write_bytes(rubric.only(dimension.name).to_yaml())
            judge = loaded.judge.model_copy(
                update={"rubric": question, "budget_usd": budget, "max_calls": calls}
            )
            alone = _spread(loaded, dimension).model_copy(update={"judge": judge})
            if dry_run:
                results[dimension.name] = plan(alone.start(dry_run=True), engine)
                continue
            log.info("Dimension %s", dimension.name)
            results[dimension.name] = _distil(alone, dimension, group, engine, root / dimension.name)
    return {"dry_run": dry_run, "output": str(root), "dimensions": results}


def _descriptions(dimension: Dimension) -> dict[int, str]:
    return dimension.scale or dict(enumerate(dimension.choices or ()))


def _spread(recipe: Recipe, dimension: Dimension) -> Recipe:
    """The ordinary recipe that selects evenly over one dimension's levels, so that `build` can repeat it."""
    assert recipe.embed
    levels = _descriptions(dimension)
    if not recipe.embed.family.reads_text or not levels or recipe.select.by:
        return recipe
    guess = HeadSettings.model_validate(
        {
            "kind": "zero_shot",
            "name": dimension.name,
            "levels": levels,
            "encoder": recipe.embed.model_dump(exclude={"padding"}),
        }
    )
    select = SelectSettings(count=recipe.select.count, by=f"zero_shot_{dimension.name}", buckets="values")
    name = f"{recipe.name}-{dimension.name}"
    return recipe.model_copy(update={"name": name, "heads": (*recipe.heads, guess), "select": select})


def _distil(recipe: Recipe, dimension: Dimension, group: str, engine: Engine, output: Path) -> dict[str, Any]:
    built = engine.repairing_cache(lambda: _release(recipe, group, engine, output / "release"))
    spread = recipe.select.by == f"zero_shot_{dimension.name}"
    if not spread:
        built["notes"].append(
            "The candidates were not spread by zero-shot similarity. That needs an encoder with a text tower "
            "(clap or voiceclap), a scale or choices, and no `select.by`."
        )
    unprefixed = dimension.name in ("same_speaker", "discontinuity")
    target = dimension.name if unprefixed else f"judge_{dimension.name}"
    levels = (0, 1) if dimension.kind == "boolean" and not unprefixed else None
    try:
        head = train_heads(
            output / "release", target=target, group=group, output=output / "head", levels=levels,
            seed=recipe.seed % 2**31,
        )  # fmt: skip
    except InputError as error:  # such as a judge that gave one answer throughout; the others may still work
        return {"spread": spread, "release": built, "head": None, "problem": str(error)}
    return {"spread": spread, "release": built, "head": head, "problem": None}


def _release(recipe: Recipe, group: str, engine: Engine, output: Path) -> dict[str, Any]:
    pipeline = recipe.start(output=output)
    samples = pipeline.run(engine, through=ImportLabels).within("selected")
    # Before the judge is paid.
    if group not in samples.fields:
        raise InputError(
            f"--group: the clips have no column {group!r}; {suggestion(group, list(samples.fields))}"
        )
    check_groups(len(set(samples[group]) - {None}), group)
    return finish(pipeline, engine)
