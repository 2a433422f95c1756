"""The files under inputs/ in which a version keeps what it inherited, so that it needs no ancestor."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pydantic

from seamline.audio.landmarks import LANDMARK
from seamline.io.canonical import to_readable_json
from seamline.pipeline.samples import rows_in
from seamline.release import names
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import versioned_record
from seamline.release.parsing.parquet import Parquet
from seamline.release.verify.opening import Opened
from seamline.versions.exclusions import REUSABLE, Exclusions, ExclusionsFile
from seamline.versions.identity import KNOWN, with_label
from seamline.versions.previous import Previous, PreviousSample

PREVIOUS, SAMPLES, CHOICES, AUDIO = FILES = names.INHERITED
EXCLUDED, EXCLUDED_AUDIO = "excluded.json", "excluded-audio.parquet"
_TYPES = (pa.string(), pa.string(), pa.int64(), pa.int64(), pa.string(), pa.float64())
_SAMPLES = pa.schema(zip(("uid_hash", *PreviousSample._fields), _TYPES, strict=True))
_CHOICES = pa.schema({"subject": pa.string(), "choice": pa.string()})
_PREFIXED = ("renamed", "followed")  # the attributes of `Previous` that share the table of its choices

Read = Callable[[str, Callable[[Path], Any]], Any]  # parses a file of a release, as `Inventory.read` does


class _Document(pydantic.BaseModel, allow_inf_nan=False):
    format_version: Literal[1, 2] = 2
    digest: str
    version: int
    sample_rate: int
    split_by: str | list[str] | None
    frozen: dict[str, Any]
    shards: dict[str, dict[str, str]]
    next_shard: dict[str, int]
    refit: bool
    searched: str | None = None


def parquet_bytes(table: pa.Table) -> bytes:
    import pyarrow.parquet as pq

    buffer = pa.BufferOutputStream()
    pq.write_table(table.combine_chunks(), buffer, compression="zstd", row_group_size=20_000)
    return bytes(buffer.getvalue())


def parquet_table(data: bytes) -> pa.Table:
    import pyarrow.parquet as pq

    return pq.read_table(pa.BufferReader(data))


def _from_rows(schema: pa.Schema, rows: list[tuple[Any, ...]]) -> pa.Table:
    return pa.table([[row[at] for row in rows] for at in range(len(schema))], schema=schema)


def typed_table(schema: pa.Schema, path: Path) -> pa.Table:
    groups = list(Parquet(path, checksums=False).groups(schema.names))
    for group in groups:
        if not group.schema.equals(schema) or any(column.null_count for column in group.columns):
            raise Damage("does not hold what a version inherits")
    return pa.concat_tables([schema.empty_table(), *groups])


def known_audio(path: Path) -> pa.Table:
    table = typed_table(KNOWN, path)
    if (np.asarray(pc.binary_length(table["landmarks"])) % LANDMARK.itemsize).any():
        raise Damage("holds landmarks that are cut short")
    if not all(np.isfinite(table[name]).all() for name in ("start_s", "end_s")):
        raise Damage("holds a time that is not a number")
    return table


def previous_files(previous: Previous) -> dict[str, bytes]:
    document = _Document.model_validate(previous, from_attributes=True)
    document.format_version = 1 if previous.audio is None else 2
    samples = [(key, *sample) for key, sample in sorted(previous.samples.items())]
    more = {f"{name}:{key}": value for name in _PREFIXED for key, value in getattr(previous, name).items()}
    return {
        PREVIOUS: to_readable_json(
            document.model_dump(mode="json", exclude={"searched"} if previous.audio is None else None)
        ),
        SAMPLES: parquet_bytes(_from_rows(_SAMPLES, samples)),
        CHOICES: parquet_bytes(_from_rows(_CHOICES, sorted((previous.choices | more).items()))),
    } | ({} if previous.audio is None else {AUDIO: parquet_bytes(previous.audio)})


def read_previous(read: Read) -> Previous | None:
    """None where a file is damaged, which `read` has then reported."""
    document = read(f"{names.INPUTS}/{PREVIOUS}", partial(versioned_record, _Document))
    samples = read(f"{names.INPUTS}/{SAMPLES}", partial(typed_table, _SAMPLES))
    choices = read(f"{names.INPUTS}/{CHOICES}", partial(typed_table, _CHOICES))
    if document is None or samples is None or choices is None:
        return None
    audio = None
    if document.format_version > 1 and (audio := read(f"{names.INPUTS}/{AUDIO}", known_audio)) is None:
        return None
    kept = {key: PreviousSample(*rest) for key, *rest in rows_in(*samples.columns)}
    facts = document.model_dump(mode="json", exclude={"format_version"})
    chosen = dict(rows_in(*choices.columns))
    for name in _PREFIXED:
        own = [key for key in chosen if key.startswith(f"{name}:")]
        facts[name] = {key.partition(":")[2]: chosen.pop(key) for key in own}
    return Previous(**facts, samples=kept, choices=chosen, audio=audio)


def exclusion_files(exclusions: Exclusions) -> dict[str, bytes]:
    document = ExclusionsFile(
        rules=exclusions.rules, lifted=sorted(exclusions.lifted), filtered=dict(exclusions.filtered)
    )
    written = document.model_dump(mode="json", exclude_defaults=True) | {"format_version": 2}
    return {EXCLUDED: to_readable_json(written), EXCLUDED_AUDIO: parquet_bytes(exclusions.audio)}


def read_exclusions(read: Read) -> Exclusions | None:
    """None where a file is damaged, which `read` has then reported."""
    if (document := read(f"{names.INPUTS}/{EXCLUDED}", partial(versioned_record, ExclusionsFile))) is None:
        return None
    found = Exclusions(document.rules, frozenset(document.lifted), document.filtered)
    if document.format_version == 1:
        for key, rule in found.rules.items():
            rule.values, rule.listed = {key}, int(rule.column in REUSABLE)
            rule.recordings = int(not (rule.files or rule.stretches))  # else its files are counted later
        return found
    if (audio := read(f"{names.INPUTS}/{EXCLUDED_AUDIO}", known_audio)) is None:
        return None
    return replace(found, audio=with_label(audio, *found.rules))


def exclusions_of(release: Opened) -> Exclusions:
    stored = release.inventory.has(f"{names.INPUTS}/{EXCLUDED}")
    return (stored and read_exclusions(release.inventory.read)) or Exclusions()
