"""Write the samples as a release."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import pydantic

from seamline import progress
from seamline.canonical import file_sha256, fingerprint, sha256, to_json, to_readable_json
from seamline.engine.executors import InProcess
from seamline.engine.runner import Engine
from seamline.engine.store import Store, ref_sha256
from seamline.errors import CheckFailed, InputError
from seamline.fields import Field, arrow_schema, in_role
from seamline.labels.ratings import RATING_FIELDS
from seamline.layout import Layout
from seamline.measure.split import SPLITS
from seamline.pipeline.samples import EMBEDDINGS, REJECTION, Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.pipeline.verified import ByVerifier
from seamline.release import names, staging
from seamline.release.card import card
from seamline.release.inheritance import shard_key
from seamline.release.names import ShardName
from seamline.release.provenance import counts, provenance, rejections
from seamline.release.reuse import is_still_current, restore_bytes
from seamline.release.shards import Entry, Format, bounded, parquet_writer, table_of, write_shard
from seamline.release.vectors import write_vectors
from seamline.settings import Settings
from seamline.tables.yaml_file import to_yaml

_MB = 10**6
_ROWS_PER_GROUP = 2_000
_MAX_SHARDS = 5_000  # two files each in data/
_TAR_END = 11_264  # the most that closing a tar adds
_PER_MEMBER = 2_560  # the most that a member's headers and padding add


class Shard(NamedTuple):
    name: ShardName
    samples: Samples
    key: str  # of its content


class ReleaseSettings(Settings):
    audio: Literal["both", "tar", "parquet"] = "both"
    shard_mb: Annotated[float, pydantic.Field(gt=0, le=50_000)] = 256
    row_group_mb: Annotated[float, pydantic.Field(gt=0, le=1_000)] = 16


def _entries(samples: Samples) -> Iterator[Entry]:
    embedding = samples.record.embedding
    vectors = 4 * embedding.shape[0] * embedding.shape[1] if embedding else 0
    for sample in samples:
        audio = sample.audio.values()
        try:
            member = to_json(sample.row)
        except ValueError:
            raise CheckFailed(f"The sample {sample.uid} has a value that is not a finite number.") from None
        size = sum(each.size for each in audio) + len(member) + (len(audio) + 1) * _PER_MEMBER + vectors
        yield Entry(member, tuple(each.ref for each in audio), sample.embeddings, size)


def _divide(samples: Samples, settings: ReleaseSettings, content: Any, notes: list[str]) -> list[Shard]:
    """Divide the samples among shards, and feed all that is known of each to the hash `content`."""
    record, shards, oversized = samples.record, [], 0
    previous, columns = record.previous, [[each.name, each.type] for each in samples.fields.values()]
    earlier = previous.places(samples["uid"]) if previous else [None] * len(samples)
    places: dict[tuple[str, int | None], list[int]] = defaultdict(list)
    for place, (split, kept) in enumerate(zip(samples["split"], earlier, strict=True)):
        places[split, kept.shard if kept else None].append(place)
    # Another dataset's splits keep their names. A sample stays in its shard, and new ones come after all.
    order = {split: rank for rank, split in enumerate(SPLITS)}
    for split, number in sorted(
        places, key=lambda at: (order.get(at[0], len(order)), at[0], at[1] is None, at[1])
    ):
        held, sizes, rows = samples.take(places[split, number]), [], []
        for entry in _entries(held):
            content.update(entry.record + to_json([entry.audio, entry.embeddings]))
            sizes.append(entry.size)
            rows.append(sha256(entry.record))
        oversized += sum(size > min(settings.row_group_mb, settings.shard_mb) * _MB for size in sizes)
        runs = bounded(sizes, settings.shard_mb * _MB - _TAR_END if number is None else math.inf)
        first = (previous.next_shard.get(split, 0) if previous else 0) if number is None else number
        for index, run in enumerate(runs, first):
            name, key = (
                ShardName(record.layout.builder, split, index),
                shard_key(rows[run], columns, record.recipe),
            )
            shards.append(Shard(name, held.take(range(run.start, run.stop)), key))
    if len(shards) > _MAX_SHARDS:
        raise InputError(
            f"{len(shards)} shards are more than a folder on the Hub can hold. Raise release.shard_mb."
        )
    if oversized:
        notes.append(f"{oversized} samples are larger than a row group or a shard, so each has its own.")
    return shards


def _candidates(found: Samples) -> pa.Table:
    """Every sample, with what was known of it before the selection."""
    columns = {name: found.arrow(name) for name in found.fields if name not in found.late}
    selected = np.zeros(len(found), bool)
    selected[slice(None) if (rows := found.within("selected").rows) is None else rows] = True
    return pa.table(columns | {"selected": selected, "rejection": found.arrow(REJECTION)})


def _write_table(path: Path, table: pa.Table) -> None:
    with parquet_writer(path, table.schema) as writer:
        for start in range(0, len(table), _ROWS_PER_GROUP):
            writer.write_table(table.slice(start, _ROWS_PER_GROUP).combine_chunks())


def _write_manifest(folder: Path, form: Format, shards: Sequence[Shard]) -> None:
    schema = arrow_schema([*form.fields, *names.manifest_fields(form.layout)])
    with parquet_writer(folder / names.MANIFEST, schema) as writer:
        for name, _, _ in shards:
            with pq.ParquetFile(folder / name.scalars) as file:
                writer.write_table(file.read(use_threads=False).combine_chunks())


def _write_embeddings(path: Path, store: Store, shards: Sequence[Shard]) -> None:
    refs = (each for _, held, _ in shards for each in zip(held["uid"], held[EMBEDDINGS], strict=True))
    write_vectors(path, ((uid, store.get(ref)) for uid, ref in refs))


def _write(
    folder: Path, samples: Samples, engine: Engine, form: Format, shards: Sequence[Shard]
) -> dict[str, str]:
    """Write all that holds the selected samples, and return the hashes that are known already."""
    (folder / "data").mkdir()
    (folder / "parquet").mkdir()
    hashes = {}
    calls = ((engine.store, folder, form, name, list(_entries(held))) for name, held, _ in shards)
    with progress.bar("Writing shards", len(shards)) as advance:
        for _, written in (engine.local if len(shards) > 1 else InProcess()).run(write_shard, calls):
            hashes.update(written)
            advance(1)
    if previous := samples.record.previous:
        for shard in shards:
            hashes |= restore_bytes(
                previous, shard.key, folder, hashes, form.embedding.name if form.embedding else None
            )
    _write_manifest(folder, form, shards)
    if samples.record.labels:
        _write_table(folder / names.LABELS, table_of(samples.record.labels, RATING_FIELDS))
    if form.embedding:
        _write_embeddings(folder / f"{form.embedding.name}.npz", engine.store, shards)
    return hashes


@cache
def _writer_code() -> str:
    """So that a changed writer never passes for the one that made the release on disk."""
    here = Path(__file__).parent
    return fingerprint([file_sha256(path) for path in sorted([*here.glob("*.py"), *here.glob("*.jinja")])])


class HashAudio(Stage[None]):
    on, reserves = "selected", True
    verified = ByVerifier("hashes")

    @classmethod
    def fields(cls, layout: Layout) -> list[Field]:
        return in_role("provenance", *names.pcm_fields(layout))

    def run(self, samples: Samples, engine: Engine) -> Output:
        hashes = (pc.struct_field(samples.arrow(Working(each)), "pcm_sha256") for each in self.layout.members)
        return self.output(dict(zip(self.writes(), hashes, strict=True)))


class Write(Stage[ReleaseSettings]):
    key, section, default, on = "release", ReleaseSettings, {}, "selected"
    version, verified = 2, ByVerifier("card", earlier=(1,))  # the version is that of the card's wording

    @classmethod
    def reserved(cls, layout: Layout) -> Iterable[str]:
        """The other columns of a release's tables, and the keys that WebDataset adds."""
        located = [*names.manifest_fields(layout), *names.OUTCOME]
        return (*(each.name for each in located), *layout.members, "__key__", "__url__")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output(resolved=self.settings.model_dump())
        out.facts["stages"] = {self.called(): self.version}  # the runner would add it too late
        whole = replace(samples, record=samples.record.plus(out))
        digest, written = _release(whole, engine, self.settings, self.build.output, out.notes)
        counted = counts(samples)
        out.summary = {
            "digest": digest,
            "samples": counted["selected"],
            "output": str(self.build.output),
            "written": written,
            "found": counted["found"],
            "used": counted["candidates"],
            "rejected": rejections(samples),
            "splits": counted["splits"],
        }
        if samples.record.previous and samples.record.previous.digest == digest:  # no new version was made
            out.summary |= {"previous": samples.record.previous.release.provenance.previous, "changes": None}
        return out


def _release(
    samples: Samples, engine: Engine, settings: ReleaseSettings, output: Path, notes: list[str]
) -> tuple[str, bool]:
    """Return the digest, and whether anything had to be written."""
    record = samples.record
    form = Format(
        record.layout,
        tuple(samples.fields.values()),
        record.embedding,
        tar=settings.audio != "parquet",
        audio_in_parquet=settings.audio != "tar",
        row_group_bytes=round(settings.row_group_mb * _MB),
    )
    content = hashlib.sha256(_writer_code().encode())
    shards = _divide(samples, settings, content, notes)
    if record.previous and is_still_current(record, {shard.key for shard in shards}, output):
        return record.previous.digest, False
    facts = provenance(samples, engine.steps, [(name, len(each)) for name, each, _ in shards], settings.audio)
    documents = {
        names.CARD: card(samples, facts).encode(),
        names.SCHEMA: to_readable_json(form.schema()),
        names.RECIPE: to_yaml(record.recipe),
        names.PROVENANCE: to_readable_json(facts),
        **{f"{names.INPUTS}/{name}": data for name, data in record.inputs.items()},
    }
    candidates = _candidates(samples.within("found"))
    for batch in candidates.filter(pc.invert(candidates["selected"])).to_batches(_ROWS_PER_GROUP):
        content.update(b"".join(map(to_json, batch.to_pylist())))
    content.update(b"".join(map(to_json, record.labels)))
    key = fingerprint(
        content.hexdigest(), {name: sha256(data) for name, data in documents.items()}, record.files
    )

    with staging.locked(output):
        known = engine.store.recall("release", key)
        if known and staging.is_intact(output, known["digest"], known["states"]):
            return known["digest"], False
        folder = staging.new_folder(output)
        try:
            hashes = _write(folder, samples, engine, form, shards)
        except BaseException:
            engine.local.close()  # no worker may write on in a folder that is being removed
            raise
        _write_table(folder / names.CANDIDATES, candidates)
        for name in (*documents, *record.files):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(
                documents[name] if name in documents else engine.store.get(record.files[name])
            )
        hashes |= {name: ref_sha256(ref) for name, ref in record.files.items()}
        digest = staging.write_sums(folder, hashes)
        from seamline.release.verify.run import check_written  # which a cached build does not need

        check_written(folder)
        engine.store.remember("release", key, {"digest": digest, "states": staging.states(folder)})
        staging.swap_in(folder, output)
    return digest, True
