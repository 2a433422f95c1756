"""Write the samples as a release."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from seamline.audio.pcm import pcm_sha256
from seamline.engine.executors import InProcess, Processes
from seamline.engine.hashes import note_hashes
from seamline.engine.runner import Engine
from seamline.engine.store import Store, ref_sha256
from seamline.fields import Field, Row, arrow_schema, in_role
from seamline.io.canonical import fingerprint, sha256, to_json_lines, to_readable_json
from seamline.io.tables.yaml_file import to_yaml
from seamline.pipeline.checks import AudioCheck, CustomCheck, Evidence
from seamline.pipeline.context import Context
from seamline.pipeline.samples import EMBEDDINGS, REJECTION, Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.release import names, staging
from seamline.release.card import card
from seamline.release.placing import Placer
from seamline.release.provenance import counts, provenance, rejections
from seamline.release.ratings import RATING_FIELDS
from seamline.release.reuse import is_still_current
from seamline.release.settings import KEY, ReleaseSettings
from seamline.release.sharding import Shard, divide, row_hashes
from seamline.release.shards import Format, WriteShard, content_hash, parquet_writer, table_of
from seamline.release.vectors import write_vectors
from seamline.release.verify.card_text import check_card
from seamline.sample_types import SampleType

_MB = 10**6
_ROWS_PER_GROUP = 2_000
_MOST_CHECKED_HERE = (
    100_000  # samples. A larger check gets a process, whose memory is not added to the table's
)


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
    schema = arrow_schema([*form.fields, *names.manifest_fields(form.sample_type)])
    with parquet_writer(folder / names.MANIFEST, schema) as writer:
        waiting: list[pa.Table] = []  # a row group for each small shard would be slow to write and to read
        for shard in shards:
            with pq.ParquetFile(folder / shard.name.scalars) as file:
                waiting.append(file.read(use_threads=False))
            if sum(map(len, waiting)) >= _ROWS_PER_GROUP or shard is shards[-1]:
                writer.write_table(pa.concat_tables(waiting).combine_chunks(), 50_000)
                waiting.clear()


def _write_embeddings(path: Path, store: Store, shards: Sequence[Shard]) -> None:
    refs = (
        pair for shard in shards for pair in zip(shard.samples["uid"], shard.samples[EMBEDDINGS], strict=True)
    )
    write_vectors(path, ((uid, store.get(ref)) for uid, ref in refs))


def _write(placer: Placer, samples: Samples, shards: Sequence[Shard], rows: Sequence[str]) -> dict[str, str]:
    """Write all that holds the selected samples, and return the hashes that are known already."""
    folder, form, hashes = placer.folder, placer.form, placer.place(shards, rows)
    _write_manifest(folder, form, shards)
    if samples.record.contents.labels:
        _write_table(folder / names.LABELS, table_of(samples.record.contents.labels, RATING_FIELDS))
    if form.embedding:
        _write_embeddings(folder / f"{form.embedding.name}.npz", placer.engine.store, shards)
    return hashes


def _check(folder: Path, samples: int) -> None:
    from seamline.release.verify.run import check_written  # which a cached build does not need

    with closing(Processes(1) if samples > _MOST_CHECKED_HERE else InProcess()) as executor:
        list(executor.run(check_written, [(folder,)]))


def _uids(shards: Sequence[Shard], tar: bool) -> Iterable[tuple[str, pa.Array]]:
    return ((shard.name.tar if tar else shard.name.parquet, shard.samples.arrow("uid")) for shard in shards)


def _check_hashes(release: Evidence, row: Row, audio: dict[str, np.ndarray]) -> Iterator[str]:
    for member, samples in audio.items():
        if pcm_sha256(samples) != row[f"{member}_pcm_sha256"]:
            yield f"its {member} decodes to other samples than the {member}_pcm_sha256 in the manifest"


class HashAudio(Stage[None]):
    on = "selected"
    verified = AudioCheck(_check_hashes, "All audio decodes to its PCM hash.")

    @classmethod
    def fields(cls, sample_type: SampleType) -> list[Field]:
        return in_role("provenance", *names.pcm_fields(sample_type))

    def run(self, samples: Samples, engine: Engine) -> Output:
        hashes = (
            pc.struct_field(samples.arrow(Working(member)), "pcm_sha256")
            for member in self.sample_type.members
        )
        return self.output(dict(zip(self.writes(), hashes, strict=True)))


class Write(Stage[ReleaseSettings]):
    key, section, default, on = KEY, ReleaseSettings, {}, "selected"
    purpose = "The format and size of the shards."
    version = 2  # of the card's wording
    verified = CustomCheck(
        check_card, "The card's duration, tables and description of the labels are correct.", earlier=(1,)
    )

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out = self.output(resolved=self.settings.model_dump())
        out.provenance.facts["stages"] = {self.called(): self.version}  # the runner would add it too late
        whole = replace(samples, record=samples.record.plus(out))
        digest, written = _release(whole, engine, self.settings, self.context, out.summary.notes)
        counted = counts(samples)
        out.summary.values = {
            "digest": digest,
            "samples": counted["selected"],
            "output": str(self.context.output),
            "written": written,
            "found": counted["found"],
            "used": counted["candidates"],
            "rejected": rejections(samples),
            "splits": counted["splits"],
        }
        previous = self.context.previous
        if previous and previous.release and previous.digest == digest:  # no new version was made
            out.summary.values |= {
                "previous": previous.release.provenance.previous,
                "changes": None,
            }
        return out


def _release(
    samples: Samples, engine: Engine, settings: ReleaseSettings, context: Context, notes: list[str]
) -> tuple[str, bool]:
    """Return the digest, and whether anything had to be written."""
    record, output = samples.record, context.output
    form = Format(
        context.sample_type,
        tuple(samples.fields.values()),
        record.provenance.embedding,
        tar=settings.audio != "parquet",
        audio_in_parquet=settings.audio != "tar",
        row_group_bytes=round(settings.row_group_mb * _MB),
    )
    store, previous = engine.store, context.previous
    shards = divide(samples, settings.shard_mb * _MB, form.row_group_bytes, notes)
    if previous and is_still_current(store, samples, (shard.key for shard in shards), output):
        return previous.digest, False
    facts = provenance(
        samples, engine.steps, [(shard.name, len(shard.samples)) for shard in shards], settings.audio
    )
    documents = {
        **{name: make(_uids(shards, form.tar)) for name, make in record.contents.shard_files.items()},
        names.CARD: card(samples, facts).encode(),
        names.SCHEMA: to_readable_json(form.schema()),
        names.RECIPE: to_yaml(record.provenance.recipe),
        names.PROVENANCE: to_readable_json(facts),
        **{f"{names.INPUTS}/{name}": data for name, data in record.contents.inputs.items()},
    }
    candidates, rows = _candidates(samples.within("found")), row_hashes(engine, shards)
    key = fingerprint(
        rows,
        content_hash(batch.filter(pc.invert(batch["selected"])) for batch in candidates.to_batches(50_000)),
        sha256(to_json_lines(record.contents.labels)),
        {name: sha256(data) for name, data in documents.items()},
        record.contents.files,
        WriteShard.version,
    )

    with staging.locked(output):
        known = store.recall("release", key)
        if known and staging.is_intact(store, output, known["digest"]):
            return known["digest"], False
        with staging.staged(output) as folder:
            placer = Placer(engine, form, folder, context)
            try:
                hashes = _write(placer, samples, shards, rows)
            except BaseException:
                engine.local.close()  # no worker may write on in a folder that is being removed
                raise
            _write_table(folder / names.CANDIDATES, candidates)
            staging.write_files(folder, documents.items())
            staging.write_files(
                folder, ((name, store.get(ref)) for name, ref in record.contents.files.items())
            )
            digest = staging.write_sums(
                folder, hashes | {name: ref_sha256(ref) for name, ref in record.contents.files.items()}
            )
            _check(folder, len(candidates))
            store.remember("release", key, {"digest": digest})
            placer.check_untouched()
        note_hashes(store, {str(output / name): hashed for name, hashed in staging.listed(output).items()})
    return digest, True
