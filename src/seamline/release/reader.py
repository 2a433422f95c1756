"""Read a release with the base install. Reading checks hashes of audio only; `verify` checks the rest."""

import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from seamline.audio.pcm import to_float
from seamline.errors import CheckFailed, InputError, SeamlineError, refuse_newer
from seamline.fields import Field, Row
from seamline.io.canonical import file_sha256
from seamline.io.tables.yaml_file import read_yaml
from seamline.release import names
from seamline.release.format import Provenance, SampleSchema
from seamline.release.parsing.arrays import decode_pcm
from seamline.release.parsing.parquet import Parquet
from seamline.release.parsing.table import LazyTable, as_rows
from seamline.release.shard_audio import LOCATION, ShardAudio
from seamline.release.vectors import Vectors
from seamline.sample_types import SAMPLE_TYPES

_KEPT_BYTES = 1_200 << 20  # of the rows that were looked up: a million pairs' worth


class Release:
    """A release in a folder. Iterating gives each sample's fields as a dict."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        if not (folder / names.PROVENANCE).is_file() or not (folder / names.SUMS).is_file():
            raise InputError(f"{folder} is not a release: it lacks {names.PROVENANCE} or {names.SUMS}.")
        with self._reading(names.PROVENANCE):
            self.provenance: dict[str, Any] = json.loads((folder / names.PROVENANCE).read_bytes())
            refuse_newer(folder, self.provenance.get("format_version"), names.FORMAT_VERSION)
            self._sample_type = SAMPLE_TYPES[self.provenance["builder"]]
        self._audio = ShardAudio(self._sample_type)

    def __len__(self) -> int:
        return len(self._table)

    def __iter__(self) -> Iterator[Row]:
        return self._rows(self._table)

    def __contains__(self, uid: object) -> bool:
        return uid in self._index

    def __getitem__(self, uid: str) -> Row:
        return self._row(uid)

    @property
    def digest(self) -> str:
        return file_sha256(self.folder / names.SUMS)

    @cached_property
    def recipe(self) -> dict[str, Any]:
        with self._reading(names.RECIPE):
            return dict(read_yaml(self.folder / names.RECIPE))

    def table(self, name: str = "manifest") -> pa.Table:
        """`manifest`, `candidates` or `labels`."""
        if not (path := self._inside(f"{name}.parquet")).is_file():
            raise InputError(f"{self.folder} has no {name}.parquet.")
        with self._reading(path.name):
            file = Parquet(path)
            return pa.concat_tables(list(file.groups(file.names)))

    def audio(self, uid: str, column: str | None = None) -> tuple[np.ndarray, int]:
        """Float32 samples and their rate: of `partA`, `partB`, or by default the whole take."""
        data = self.flac(uid, column)
        with self._reading(f"the audio of {uid}"):
            return to_float(decode_pcm(data, self._facts.sample_rate)), self._facts.sample_rate

    def flac(self, uid: str, column: str | None = None) -> bytes:
        column = column or self._sample_type.whole
        if column not in self._sample_type.members:
            raise InputError(
                f"There is no audio called {column!r}; choose from {list(self._sample_type.members)}."
            )
        return self._flac_of(self._row(uid, (*LOCATION, f"{column}_sha256")), column)

    def _flac_of(self, row: Row, column: str) -> bytes:
        with self._reading(f"{column} of {row['uid']} in {row['shard']}"):
            return self._audio.flac(self._inside(row["shard"]), row, column)

    def embeddings(self, uid: str) -> np.ndarray:
        if not self._facts.embedding:
            raise InputError(f"{self.folder} has no embeddings: its recipe has no `embed` section.")
        position = self._position(uid)
        with self._reading(f"the embedding of {uid}"):
            return self._vectors.read(uid, position).copy()

    @cached_property
    def _facts(self) -> Provenance:
        with self._reading(names.PROVENANCE):
            return Provenance.model_validate(self.provenance)

    @cached_property
    def _fields(self) -> dict[str, Field]:
        with self._reading(names.SCHEMA):
            schema = SampleSchema.model_validate_json((self.folder / names.SCHEMA).read_bytes())
        return {field.name: field for field in schema.fields()}

    @cached_property
    def _vectors(self) -> Vectors:
        embedding = self._facts.embedding
        assert embedding
        return Vectors(self._inside(embedding.file), embedding.shape, self._uids)

    @cached_property
    def _table(self) -> LazyTable:
        if not (path := self.folder / names.MANIFEST).is_file():
            raise InputError(f"{self.folder} has no {names.MANIFEST}.")
        with self._reading(names.MANIFEST):
            file = Parquet(path)
            table = LazyTable(file, file.schema, _KEPT_BYTES)
            next(table.pieces(["uid", "shard", "offset", "shard_row"]))  # fails where one is missing
        return table

    @cached_property
    def _uids(self) -> list[str]:
        with self._reading(names.MANIFEST):
            return list(self._table["uid"].to_pylist())

    @cached_property
    def _index(self) -> dict[str, int]:
        with self._reading(names.MANIFEST):
            return {uid: position for position, uid in enumerate(self._uids)}

    def _rows(self, table: LazyTable) -> Iterator[Row]:
        with self._reading(names.MANIFEST):
            for batch in table.to_batches(1_000):
                yield from as_rows(batch)

    def _position(self, uid: str) -> int:
        if uid not in self._index:
            raise InputError(f"{self.folder} has no sample {uid!r}.")
        return self._index[uid]

    def _row(self, uid: str, columns: Sequence[str] | None = None) -> Row:
        position = self._position(uid)
        with self._reading(names.MANIFEST):
            return self._table.row(position, columns)

    def _inside(self, name: str) -> Path:
        if not names.is_inside(name):
            raise CheckFailed(f"{self.folder} names {name!r}, which lies outside it.")
        return self.folder / name

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        """Damaged files make their parsers raise errors of every type."""
        try:
            yield
        except SeamlineError:
            raise
        except Exception as error:
            message = f"{self.folder}: {what} is damaged. `seamline verify` gives the details."
            raise CheckFailed(message) from error


def open_release(folder: str | os.PathLike[str]) -> Release:
    """Open a release for reading."""
    if str(folder).startswith("hf://"):
        raise InputError(f"open_release reads a folder. Download {folder} first, as `hf download` does.")
    return Release(Path(folder))
