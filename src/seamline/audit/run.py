"""Assess a dataset that someone else built. Nothing that it contains is run."""

import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from seamline.audit import identity, leaks, origins, samples
from seamline.audit.coverage import check_layout
from seamline.audit.findings import Audit, Finding, verdict
from seamline.audit.sound import Inspect
from seamline.audit.transcripts import check_transcripts
from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.io.progress import log
from seamline.models.asr import AsrSettings
from seamline.services.hub.remote import WrongBytes
from seamline.services.locations import as_location, name_of, shown
from seamline.settings import validated
from seamline.sources.foreign.files import open_dataset
from seamline.sources.foreign.reading import read
from seamline.sources.foreign.survey import Survey, survey
from seamline.sources.holdout.benchmark import Benchmark
from seamline.sources.holdout.reading import read_benchmark
from seamline.sources.holdout.settings import BenchmarkSettings


def audit_dataset(
    dataset: str | os.PathLike[str],
    *,
    config: str | None = None,
    files: Sequence[str] = (),
    holdout: Sequence[str | os.PathLike[str]] = (),
    spot_check: int = 0,
    asr_model: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    workers: int | None = None,
) -> Audit:
    """Audit a folder, an archive, a shard, a URL or a Hub address. A quarantine is returned, not raised.

    `holdout` names benchmarks to look for. Whisper compares `spot_check` recordings with their text.
    """
    asr = _asr(spot_check, asr_model)
    files = [files] if isinstance(files, str) else list(files)
    holdout = [holdout] if isinstance(holdout, str | os.PathLike) else holdout
    with Engine(Path(cache) if cache else None, workers) as engine:
        benchmarks = [_benchmark(path, engine) for path in holdout]
        tree = open_dataset(location := as_location(dataset), engine.store)
        try:
            found = survey(tree, config, files)
            contents = read(found, Inspect(), engine)
            hashes = found.pins()
        except WrongBytes as error:
            summary = "The Hub serves other bytes than it lists, so nothing more was checked."
            finding = Finding("hashes", "quarantine", summary, [error.message])
            return Audit(tree.location, "quarantine", tree.commit, {}, [finding], {})
        findings = [
            identity.check_license(found, contents),
            identity.check_revision(found),
            identity.check_hashes(found, hashes),
            origins.check_synthesis(found, contents),
            origins.check_labels(found, contents),
            *check_layout(found, contents),
            samples.check_shards(found, contents),
            samples.check_audio(contents),
            samples.check_quality(contents),
            *samples.check_copies(contents, engine.store),
            samples.check_speakers(contents),
            leaks.check_sentences(contents),
            *leaks.check_holdout(found, benchmarks, engine),
        ]
        if asr:
            findings.append(check_transcripts(contents, spot_check, asr, engine))
    counts = dict(Counter(item.split for item in contents.items))
    pins = _pins(found, shown(location), config, files) | {"hashes": hashes}
    return Audit(tree.location, verdict(findings), tree.commit, counts, findings, pins)


def _benchmark(path: str | os.PathLike[str], engine: Engine) -> tuple[str, Benchmark]:
    settings = BenchmarkSettings.model_construct(name=name_of(as_location(path)), path=as_location(path))
    benchmark, notes = read_benchmark(settings, engine)
    for note in notes:
        log.warning("warning: %s", note)
    return settings.name, benchmark


def _asr(spot_check: int, model: str | None) -> AsrSettings | None:
    if spot_check < 0 or (model and not spot_check):
        raise InputError("Give --spot-check the number of recordings to transcribe, such as 20.")
    if not spot_check:
        return None
    settings = validated(AsrSettings, {"model": model} if model else {}, Path("--asr-model"))
    settings.prepare()
    return settings


def _pins(found: Survey, given: str, config: str | None, files: list[str]) -> dict[str, Any]:
    tree = found.tree
    where = {"path": tree.location, "revision": tree.commit} if tree.repo else {"path": given}
    choice = {"config": config or (None if found.release else found.config), "files": files}
    pins = {"kind": "dataset", **where, **choice, "license": found.card.license}
    return {key: value for key, value in pins.items() if value}
