"""The files under inputs/ in which a version keeps what it inherited, so that it needs no ancestor."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, Literal

import pyarrow as pa
import pydantic

from seamline.io.canonical import fingerprint, to_readable_json
from seamline.release import names
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import json_record
from seamline.release.parsing.parquet import Parquet
from seamline.versions.exclusions import Exclusions
from seamline.versions.previous import Previous, PreviousSample

PREVIOUS, SAMPLES, CHOICES = "previous.json", "previous-samples.parquet", "previous-choices.parquet"
FILES = (PREVIOUS, SAMPLES, CHOICES)
EXCLUDED = "excluded.json"
_TYPES = (pa.string(), pa.string(), pa.int64(), pa.int64(), pa.string(), pa.float64())
_SAMPLES = pa.schema(zip(("uid_hash", *PreviousSample._fields), _TYPES, strict=True))
_CHOICES = pa.schema({"subject": pa.string(), "choice": pa.string()})

Read = Callable[[str, Callable[[Path], Any]], Any]  # parses a file of a release, as `Inventory.read` does
_Moments = tuple[float, pydantic.PositiveFloat]


class _Scale(pydantic.BaseModel, allow_inf_nan=False):
    setting: list[Any]
    edges: list[int | float]


class _References(pydantic.BaseModel, allow_inf_nan=False):
    all: dict[str, _Moments]
    speakers: dict[str, dict[str, _Moments] | None]


class _Frozen(pydantic.BaseModel, allow_inf_nan=False):
    proxy: dict[str, _Moments | None] = {}
    buckets: _Scale | None = None
    cues: dict[str, _References] = {}
    # The version of that step in the previous release.
    prosody: int = pydantic.Field(1, exclude_if=lambda version: version == 1)


class _Document(pydantic.BaseModel):
    format_version: Literal[1] = 1
    digest: str
    version: int
    sample_rate: int
    split_by: str | None
    frozen: _Frozen
    shards: dict[str, dict[str, str]]
    next_shard: dict[str, int]
    refit: bool


def shard_key(rows: list[str], columns: list[Any], recipe: dict[str, Any]) -> str:
    """Equal for two shards that hold the same samples in the same form. `rows` are their `json_sha256`."""
    form = {key: recipe.get("release", {}).get(key) for key in ("audio", "row_group_mb")}
    return fingerprint(rows, columns, form, recipe.get("embed"))


def _parquet(schema: pa.Schema, rows: list[tuple[Any, ...]]) -> bytes:
    import pyarrow.parquet as pq

    buffer, columns = pa.BufferOutputStream(), [[row[at] for row in rows] for at in range(len(schema))]
    pq.write_table(pa.table(columns, schema=schema), buffer, compression="zstd", row_group_size=20_000)
    return bytes(buffer.getvalue())


def _rows(schema: pa.Schema, path: Path) -> list[tuple[Any, ...]]:
    def batches(file: Parquet) -> Iterator[tuple[Any, ...]]:
        for group in file.groups(schema.names):
            if not group.schema.equals(schema) or any(column.null_count for column in group.columns):
                raise Damage("does not hold what a version inherits")
            yield from zip(*group.to_pydict().values(), strict=True)

    return list(batches(Parquet(path, checksums=False)))


def to_files(previous: Previous) -> dict[str, bytes]:
    document = _Document.model_validate(previous, from_attributes=True)
    return {
        PREVIOUS: to_readable_json(document.model_dump(mode="json")),
        SAMPLES: _parquet(_SAMPLES, [(key, *each) for key, each in sorted(previous.samples.items())]),
        CHOICES: _parquet(_CHOICES, sorted(previous.choices.items())),
    }


def read_previous(read: Read) -> Previous | None:
    """None where a file is damaged, which `read` has then reported."""
    document = read(f"{names.INPUTS}/{PREVIOUS}", partial(json_record, _Document))
    samples = read(f"{names.INPUTS}/{SAMPLES}", partial(_rows, _SAMPLES))
    choices = read(f"{names.INPUTS}/{CHOICES}", partial(_rows, _CHOICES))
    if document is None or samples is None or choices is None:
        return None
    kept = {key: PreviousSample(*rest) for key, *rest in samples}
    facts = document.model_dump(mode="json", exclude={"format_version"})
    return Previous(**facts, samples=kept, choices=dict(choices))


def read_exclusions(read: Read) -> Exclusions | None:
    found: Exclusions | None = read(f"{names.INPUTS}/{EXCLUDED}", partial(json_record, Exclusions))
    return found
