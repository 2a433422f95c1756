"""`seamline review`: run a build as far as the selection, and serve the page that corrects its samples."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from seamline.builders.recipe_file import RecipeFile
from seamline.builders.run import PathLike, starter
from seamline.engine.runner import Engine
from seamline.pages.review.audio import Audio
from seamline.pages.review.server import ReviewServer
from seamline.pages.review.table import LiveTable
from seamline.pipeline.samples import Samples
from seamline.services.source_copies import GivenSources
from seamline.sources.unstored import unstored_audio
from seamline.stages.correct.record import RecordCorrections
from seamline.versions.corrections.table import read_corrections
from seamline.versions.exclude import RecordExclusions


def review_server(
    recipe: PathLike,
    *,
    port: int | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    **options: Any,
) -> ReviewServer:
    file = RecipeFile(Path(recipe))
    start = starter(file.loaded, **options)
    start().prepare()

    def selected() -> tuple[Samples, Samples]:
        run = start()
        measured = run.run(engine, through=RecordExclusions)
        return run.run(engine, through=RecordCorrections), measured

    with Engine(Path(cache) if cache else None, workers) as engine:
        samples, measured = engine.repairing_cache(selected)
        audio = Audio(samples, engine.store, unstored_audio(samples, engine))
    table = LiveTable(file.table, samples, file.name_table)
    return ReviewServer(samples, measured, table, audio, file.outdated, port)


def review(
    recipe: PathLike,
    *,
    port: int | None = None,
    output: PathLike | None = None,
    cache: PathLike | None = None,
    workers: int | None = None,
    sources: GivenSources | None = None,
    skip_bad: bool = False,
    trust_code: bool = False,
    on_ready: Callable[[str, Path], object] | None = None,
) -> dict[str, Any]:
    """Serve a page on loopback that writes the recipe's table of corrections, until Ctrl-C.

    The options are those of `build`, but no release is written. `on_ready` is given the page's address and
    the table; without it, the address is printed.
    """
    options = {"output": output, "sources": sources, "skip_bad": skip_bad, "trust_code": trust_code}
    server = review_server(recipe, port=port, cache=cache, workers=workers, **options)
    table, announce = server.table.path, on_ready or (lambda url, _: print(url, flush=True))
    server.serve_until_interrupted(lambda: announce(server.url, table))
    return {"corrections": str(table), "rows": len(read_corrections(table)) if table.exists() else 0}
