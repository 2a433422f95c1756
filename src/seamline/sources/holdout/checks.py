"""`verify --deep` compares the samples with the benchmarks again, through the hashes under inputs/."""

from collections.abc import Iterator
from itertools import compress

import numpy as np

from seamline.audio import landmarks, pcm
from seamline.fields import Row
from seamline.pipeline.checks import AudioCheck, CustomCheck, DeepEvidence, Evidence
from seamline.pipeline.samples import rows_in
from seamline.release import names
from seamline.sources.holdout.benchmark import Benchmark
from seamline.sources.holdout.matching import KEY, MATCHES, count_of, folder_of, keys_of
from seamline.sources.layouts.names import text_columns
from seamline.versions.identity import any_same_audio, parts_in

Indexes = tuple[Evidence, dict[str, landmarks.LandmarkIndex]]


def _stored(release: DeepEvidence) -> Iterator[tuple[str, Benchmark]]:
    entries = release.recipe.get(KEY)
    for number, entry in enumerate(entries if isinstance(entries, list) else (), 1):
        if isinstance(entry, dict) and (benchmark := Benchmark.load(release.read, folder_of(number))):
            yield str(entry.get("name")), benchmark


def _check(release: DeepEvidence) -> Iterator[str]:
    table, reasons = release.manifest, release.candidates["rejection"].to_pylist()
    uids, columns = table["uid"].to_pylist(), text_columns(table.column_names)
    parts, true = parts_in(table, release.sample_type, release.provenance), []
    keys = list(keys_of(columns, rows_in(*(table[name] for name in columns)))) if columns else []
    for name, benchmark in _stored(release):
        found = {
            "same_audio": any_same_audio(benchmark.audio, parts) >= 0,
            "same_words": np.array([not own.isdisjoint(benchmark.sentences) for own in keys]),
        }
        for how, phrase in MATCHES.items():
            yield from (f"{names.MANIFEST}: {uid}: has {phrase} {name}" for uid in compress(uids, found[how]))
        true.append(benchmark.described(name) | {how: count_of(how, name, reasons) for how in MATCHES})
        if f"`{benchmark.facts.sha256}`" not in release.text(names.CARD):
            yield f"{names.CARD}: lacks the hash of the benchmark {name}"
    if true != release.provenance.get(KEY):
        yield f"{names.PROVENANCE}: its `{KEY}` does not fit the candidates and the benchmarks in inputs/"


def _indexes(release: DeepEvidence) -> Indexes:
    return release, {
        name: landmarks.LandmarkIndex(benchmark.audio["landmarks"].to_pylist(), coarse=True)
        for name, benchmark in _stored(release)
    }


def _listen(prepared: Indexes, row: Row, audio: dict[str, np.ndarray]) -> Iterator[str]:
    release, indexes = prepared
    for member in filter(audio.__contains__, release.sample_type.parts.values()):
        words = landmarks.of_recording([(pcm.to_float(audio[member]), release.provenance["sample_rate"])])
        yield from (
            f"its {member} holds audio of {name}" for name, index in indexes.items() if index.find(words)
        )


def _applies(release: Evidence) -> bool:
    return bool(release.recipe.get(KEY) or release.provenance.get(KEY))


CHECKS = (
    CustomCheck(
        _check,
        "No sample has the words of a held-out benchmark, or comes from its recordings.",
        applies=_applies,
    ),
    AudioCheck(
        _listen,
        "Fingerprints find no audio of a held-out benchmark in any sample.",
        applies=_applies,
        prepare=_indexes,
    ),
)
