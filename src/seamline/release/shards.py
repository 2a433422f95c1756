"""Write one shard: its tar, its Parquet file for `datasets`, and its rows of the manifest."""

import hashlib
import json
import os
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq

from seamline.engine.step import Result, Step
from seamline.engine.store import Store, ref_sha256
from seamline.fields import Field, Row, arrow_schema, json_schema
from seamline.io.canonical import file_sha256, sha256, to_json
from seamline.io.durable import start_flush
from seamline.pipeline.samples import EMBEDDINGS, Working
from seamline.release.names import ShardName, manifest_fields
from seamline.sample_types import Embedding, SampleType

SIZE = Working("size").name


def ref_column(member: str) -> str:
    return Working(member).name


def content_hash(tables: Iterable[Any]) -> str:
    """Hash the values of Arrow tables as CSV, which has one spelling and tells null from empty text."""
    content = hashlib.sha256()
    for table in tables:
        pa.csv.write_csv(table, text := pa.BufferOutputStream())
        content.update(text.getvalue())
    return content.hexdigest()


class Contents(NamedTuple):
    """A shard on its way to a worker. `rows` has the fields, the references and `SIZE`.

    `sha256` covers the references too, since the same samples can be encoded or embedded as other bytes.
    """

    name: ShardName
    sha256: str  # of the rows
    rows: Any


@dataclass(frozen=True)
class Format:
    """What all shards of a release share."""

    sample_type: SampleType
    fields: tuple[Field, ...]
    embedding: Embedding | None
    tar: bool
    audio_in_parquet: bool
    row_group_bytes: int

    def schema(self) -> dict[str, Any]:
        return json_schema(f"A sample of a Seamline {self.sample_type.builder} release", self.fields)

    def home(self, name: ShardName) -> str:
        """What the manifest's `shard` says."""
        return name.tar if self.tar else name.parquet


def _bounded(sizes: Sequence[int], limit: float) -> Iterator[slice]:
    """Consecutive runs of at most `limit` bytes. Only a single oversized item exceeds it."""
    start = total = 0
    for index, size in enumerate(sizes):
        if total and total + size > limit:
            yield slice(start, index)
            start, total = index, 0
        total += size
    yield slice(start, len(sizes))


def table_of(rows: Sequence[Row], fields: Sequence[Field]) -> Any:
    return pa.Table.from_pylist(list(rows), arrow_schema(fields))


def parquet_writer(path: "Path | _HashedFile", schema: Any, **options: Any) -> Any:
    options.setdefault("compression", "zstd")
    return pq.ParquetWriter(path, schema, write_page_index=True, write_page_checksum=True, **options)


class _HashedFile:
    """A new file that is hashed as it is written, so that it need not be read again."""

    closed = False  # Arrow asks

    def __init__(self, path: Path) -> None:
        self._file, self.hash, self.size = path.open("wb", buffering=2**20), hashlib.sha256(), 0

    def write(self, data: bytes) -> None:
        self._file.write(data)
        self.hash.update(data)
        self.size += len(data)

    def close(self) -> None:
        with self._file:
            start_flush(self._file)


def _add_member(tar: _HashedFile, name: str, data: bytes) -> None:
    """Its header has no time, owner or mode of this machine."""
    info = tarfile.TarInfo(name)
    info.size = len(data)
    for piece in (info.tobuf(tarfile.PAX_FORMAT), data, bytes(-len(data) % tarfile.BLOCKSIZE)):
        tar.write(piece)


def _end_tar(tar: _HashedFile) -> None:
    tar.write(bytes(2 * tarfile.BLOCKSIZE))
    tar.write(bytes(-tar.size % tarfile.RECORDSIZE))


def _group(form: Format, store: Store, rows: Any, audio: dict[str, list[bytes]]) -> Any:
    """One row group of the default config."""
    table = rows.select([field.name for field in form.fields])
    if form.embedding:
        values = np.stack([store.get_array(ref) for ref in rows[EMBEDDINGS.name].to_pylist()]).astype(
            np.float32
        )
        vectors = pa.FixedSizeListArray.from_arrays(values.ravel(), form.embedding.shape[1])
        table = table.append_column(
            form.embedding.name, pa.FixedSizeListArray.from_arrays(vectors, form.embedding.shape[0])
        )
    if form.audio_in_parquet:
        for column, suffix in form.sample_type.members.items():
            data = pa.array(audio[column], pa.binary())
            paths = pa.array([f"{uid}.{suffix}" for uid in rows["uid"].to_pylist()], pa.string())
            table = table.append_column(column, pa.StructArray.from_arrays([data, paths], ["bytes", "path"]))
        features = {column: {"_type": "Audio"} for column in form.sample_type.members}
        table = table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})})
    return table.select(form.sample_type.viewer_order(table.column_names))


def _default_config_writer(file: _HashedFile, form: Format, schema: Any) -> Any:
    # FLAC does not compress. Content-defined pages let the viewer seek, and the Hub share unchanged bytes.
    scalars = [field.name for field in form.fields]
    return parquet_writer(
        file,
        schema,
        compression=dict.fromkeys(scalars, "zstd"),
        use_dictionary=scalars,
        write_statistics=scalars,
        use_content_defined_chunking=True,
    )


def _write_scalars(path: Path, table: Any) -> None:
    with parquet_writer(path, table.schema) as writer:
        writer.write_table(table.combine_chunks())


def rename_scalars(source: Path, target: Path, home: str) -> None:
    """Copy a shard's scalars under a new shard name. Its other files do not hold the name."""
    with pq.ParquetFile(source) as file:
        table = file.read(use_threads=False)
    _write_scalars(
        target, table.set_column(table.column_names.index("shard"), "shard", pa.repeat(home, len(table)))
    )


@dataclass(frozen=True)
class WriteShard(Step[Contents]):
    """Write `<stem>.tar`, `.parquet` and `.scalars` into `folder`, and return their `hashes`.

    The cache keeps no copy of the files. A later build finds them by those hashes.
    """

    name, title, batch = "shards", "Writing shards", 1
    version = 2  # raise it whenever the same samples would give other shards, tables or arrays
    recorded = False  # the provenance names the writer's libraries itself
    form: Format
    folder: Path

    def libraries(self) -> Sequence[str]:
        return ("numpy", "pyarrow")

    def settings(self) -> Any:
        form = self.form
        columns = [[field.name, field.type] for field in form.fields]
        order = form.sample_type.viewer_order(
            [*(field.name for field in form.fields), *form.sample_type.members]
        )
        vectors = form.embedding and [form.embedding.name, form.embedding.shape]
        return [columns, order, vectors, form.tar, form.audio_in_parquet, form.row_group_bytes]

    def inputs(self, item: Contents) -> Any:
        return item.sha256

    def stem(self, item: Contents) -> str:
        """The name depends on the settings too, since a killed build's workers may still be writing."""
        return self.keys([item]).hex()

    def run(self, store: Store, item: Contents) -> Result:
        # A worker that was given up for lost may still be writing the same shard.
        own, kinds = f"{os.urandom(16).hex()}.tmp", ["tar"] * self.form.tar + ["parquet", "scalars"]
        stem = self.stem(item)
        paths = {kind: self.folder / f"{stem}.{kind}.{own}" for kind in kinds}
        try:
            hashes = self._write(store, item, paths)
            for kind, path in paths.items():
                hashes[kind] = hashes.get(kind) or file_sha256(path)
                path.replace(self.folder / f"{stem}.{kind}")
        finally:
            for path in paths.values():
                path.unlink(missing_ok=True)
        return {"hashes": hashes, "home": self.form.home(item.name)}

    def _write(self, store: Store, item: Contents, paths: dict[str, Path]) -> dict[str, str]:
        """Write the files, with at most two row groups' audio in memory.

        A second thread writes the Parquet file, since a release often has fewer shards than there are cores.
        """
        form, members = self.form, self.form.sample_type.members
        names, located = [field.name for field in form.fields], list[Row]()
        with ExitStack() as stack:
            kinds = (kind for kind in paths if kind != "scalars")
            files = {kind: stack.enter_context(closing(_HashedFile(paths[kind]))) for kind in kinds}
            tar, parquet, written = files.get("tar"), None, None
            for group in _bounded(item.rows[SIZE].to_pylist(), form.row_group_bytes):
                rows = item.rows[group]
                refs = {member: rows[ref_column(member)].to_pylist() for member in members}
                audio = {member: [store.get(ref) for ref in refs[member]] for member in members}
                for at, row in enumerate(rows.select(names).to_pylist()):
                    record = to_json(row)
                    located.append(
                        {f"{member}_sha256": ref_sha256(refs[member][at]) for member in members}
                        | {"json_sha256": sha256(record), "shard_row": len(located)}
                        | {"shard": form.home(item.name), "offset": tar.size if tar else None}
                    )
                    if tar:
                        for member, suffix in members.items():
                            _add_member(tar, f"{row['uid']}.{suffix}", audio[member][at])
                        _add_member(tar, f"{row['uid']}.json", record)
                table = _group(form, store, rows, audio)
                if parquet is None:
                    parquet = stack.enter_context(
                        _default_config_writer(files["parquet"], form, table.schema)
                    )
                    thread = stack.enter_context(ThreadPoolExecutor(1))
                if written:
                    written.result()
                written = thread.submit(parquet.write_table, table)
            if tar:
                _end_tar(tar)
            if written:
                written.result()
        places = table_of(located, manifest_fields(form.sample_type))
        columns = [*item.rows.select(names).columns, *places.columns]
        _write_scalars(paths["scalars"], pa.table(columns, [*names, *places.column_names]))
        return {kind: file.hash.hexdigest() for kind, file in files.items()}
