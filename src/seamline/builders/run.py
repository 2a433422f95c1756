"""A build from start to finish: load the recipe, check what it needs, and run its builder's stages."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from seamline.builders.build import Build
from seamline.builders.dry_run import dry_run as forecast
from seamline.builders.recipe import Recipe, load_recipe
from seamline.engine.runner import Engine
from seamline.io.files.listing import is_release
from seamline.release import staging
from seamline.services.source_copies import ALL, GivenSources, parse_copies

PathLike = str | os.PathLike[str]


def finish(run: Build, engine: Engine) -> dict[str, Any]:
    record = run.run(engine).record
    return record.summary.values | {
        "skipped": record.provenance.skipped,
        "notes": record.summary.notes,
        "steps": {
            name: {"computed": engine.computed[name], "cached": engine.reused[name]}
            for name in engine.computed + engine.reused
        },
    }


def starter(
    loaded: Recipe, *, output: PathLike | None = None, sources: GivenSources | None = None, **options: Any
) -> partial[Build]:
    """Starts a build of the recipe, with the command line's options."""
    folder = Path(output or Path("shards", loaded.name)).resolve()
    copies = parse_copies(sources or None)
    return partial(
        loaded.start, output=folder, audio_folder=copies.pop(ALL, None), audio_folders=copies, **options
    )


def build(
    recipe: PathLike,
    *,
    output: PathLike | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    sources: GivenSources | None = None,
    skip_bad: bool = False,
    dry_run: bool = False,
    trust_code: bool = False,
) -> dict[str, Any]:
    """Build a recipe into `output` (by default `shards/<name>`), and return what `build --json` prints."""
    loaded = load_recipe(Path(recipe))
    start = starter(loaded, output=output, sources=sources, skip_bad=skip_bad, trust_code=trust_code)
    folder = start.keywords["output"]
    start = partial(start, is_rebuild=is_release(Path(recipe).parent))
    staging.check_cache_outside(folder, Path(cache) if cache else None)
    staging.check_replaceable(folder)
    if not dry_run:
        staging.check_writable(folder)
        start().prepare()
    with Engine(Path(cache) if cache else None, workers, None if dry_run else scheduler) as engine:
        return (
            forecast(start(dry_run=True), engine)
            if dry_run
            else engine.repairing_cache(lambda: finish(start(), engine))
        )
