"""`build --dry-run`: check a recipe and say what it needs, with no download, no call and no release."""

from dataclasses import asdict, replace
from importlib.metadata import distributions, requires
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from packaging.requirements import Requirement

from seamline.builders.build import Build
from seamline.engine.runner import Engine
from seamline.errors import install_hint
from seamline.pages.report import playable
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Forecast
from seamline.release.space import DiskSpace, audio_bytes, estimated_release, ways_to_shrink
from seamline.sources.ingest import Ingest
from seamline.sources.long_clips import LongClips
from seamline.sources.source import Estimate, Sources, naming
from seamline.sources.specs import ListingBuilder
from seamline.stages.clean.normalize import Normalize
from seamline.stages.measure.derived import ROWS
from seamline.stages.measure.embed import Embed

# Guesses, for audio that is not there yet and for a model that is not loaded.
_USUAL_RATE, _FLAC_BYTES_A_SAMPLE, _USUAL_DIMENSIONS = 24_000, 1.1, 512
_IN_CACHE = 1_200  # the results of the steps, for each audio file of a sample


def _lacks(extra: str) -> bool:
    return any(
        requirement.marker
        and requirement.marker.evaluate({"extra": extra})
        and not any(distributions(name=requirement.name))
        for requirement in map(Requirement, requires("seamline") or ())
    )


def _distinct_part_bytes(found: Samples) -> int:
    """A part that several samples share is cached once."""
    members = found.sample_type.parts.values()
    refs, sizes = (
        pa.chunked_array([chunk for member in members for chunk in found.detail(member, name).chunks])
        for name in ("ref", "size")
    )
    return int(pc.sum(sizes.take(pc.index_in(refs.unique(), refs))).as_py())


def _space(context: Context, engine: Engine, forecast: Forecast, found: Samples | None) -> dict[str, int]:
    """What the cache and the release will take in all. `found` are the candidates, if they are cached now."""
    sample_type, count, audio = context.sample_type, forecast.samples, context.settings(Ingest)
    if found is None:
        sample_bytes = (
            forecast.seconds_each * ((audio and audio.sample_rate) or _USUAL_RATE) * _FLAC_BYTES_A_SAMPLE
        )
        parts = sample_bytes * forecast.candidates
    else:
        sample_bytes, parts = (
            audio_bytes(found, sample_type.parts.values()) / len(found),
            _distinct_part_bytes(found),
        )
    joined = len(sample_type.parts) > 1
    vectors = count * (len(ROWS) if joined else 1) * 4 * _USUAL_DIMENSIONS if context.settings(Embed) else 0
    cache = parts * (2 if context.settings(Normalize) else 1) + joined * count * sample_bytes + vectors
    cache += forecast.candidates * len(sample_type.members) * _IN_CACHE
    release = estimated_release(context, count, sample_bytes) + 2 * vectors
    played = min(count, playable.MAX_SAMPLES) * sample_bytes
    release += min(playable.MAX_BYTES, min(played, parts) + joined * played)  # the report's
    if said := DiskSpace(engine.store, context).warning_for(cache - (parts if found else 0), release):
        forecast.notes.append(said)
    return {"cache_bytes": round(cache), "release_bytes": round(release)}


def _size(run: Build, engine: Engine) -> tuple[Estimate, Record, Samples | None]:
    """Estimate the sources' size. Also return the candidates, if every source's audio is on disk."""
    (sources,) = (component for component in run.components if isinstance(component, Sources))
    sizes, on_disk, record, found = [], [], Record(), None
    for source, context in sources.located(engine.store):
        with naming(source):
            size = source.estimate(estimated := ListingBuilder(context, source.drop), engine.store)
        if size:
            sizes.append(size)
            record = record.plus(estimated)
        else:
            on_disk.append(source)
    if on_disk:  # reading it finds every bad file now, and the build will reuse the work
        local = run
        if sizes:
            named = {source.name for source in on_disk}
            context = replace(
                run.context,
                sections=lambda key: tuple(on_disk) if key == Sources.key else run.context.sections(key),
                audio_folders={name: at for name, at in run.context.audio_folders.items() if name in named},
            )
            local = Build(run.builder, context, run.record)
        last = LongClips if LongClips in run.builder.measuring else Ingest
        found = local.run(engine, through=last).within("candidates")
        sizes.append(Estimate(len(found), float(found.seconds().mean())))
        record = record.plus(found.record)
    count = sum(size.candidates for size in sizes)
    seconds = sum(size.candidates * size.seconds_each for size in sizes)
    return Estimate(count, seconds / max(1, count)), record, found if len(sizes) == 1 else None


def dry_run(run: Build, engine: Engine) -> dict[str, Any]:
    run.check_order()
    context, (size, record, found) = run.context, _size(run, engine)
    forecast = Forecast(
        size.candidates, size.candidates, size.seconds_each, record.summary.notes, {"judge": None}
    )
    forecast.tasks = len(found.arrow("task").unique()) if found else None
    for stage in run.components:
        stage.forecast(forecast)
    needs = dict.fromkeys(need for stage in run.components for need in stage.needs())
    if missing := [need.what for need in needs if need.kind == "extra" and _lacks(need.what)]:
        forecast.notes.append(f"Some extras are not installed: {install_hint(*missing)}.")
    return {
        "dry_run": True,
        "name": run.record.provenance.recipe["name"],
        "candidates": forecast.candidates,
        "samples": forecast.samples,
        "seconds_each": round(forecast.seconds_each, 2),
        "space": _space(run.context, engine, forecast, found) | {"to_shrink": ways_to_shrink(context)},
        "needs": [asdict(need) for need in sorted(needs, key=lambda need: need.kind)],
        **forecast.summary,
        "skipped": record.provenance.skipped,
        "notes": forecast.notes,
    }
