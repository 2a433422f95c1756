"""Read a sample's audio from its shard."""

import os
import tarfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from seamline.audio.pcm import to_float
from seamline.fields import Row
from seamline.io.canonical import sha256
from seamline.release.parsing import Damage
from seamline.release.parsing.arrays import decode_pcm
from seamline.sample_types import SampleType

if TYPE_CHECKING:
    from seamline.release.verify.opening import Opened

LOCATION = ("uid", "shard", "offset", "shard_row")  # the manifest's columns that find a sample


class ShardAudio:
    def __init__(self, sample_type: SampleType) -> None:
        self._members = sample_type.members
        self._last_group: tuple[Any, int, Any] = None, 0, ()  # so that reading in order unpacks each once

    def flac(self, path: Path, row: Row, column: str) -> bytes:
        read = self._from_parquet if row["offset"] is None else self._from_tar
        if sha256(data := read(path, row, column)) != row[f"{column}_sha256"]:
            raise ValueError("it does not have the manifest's hash")
        return data

    def _from_tar(self, path: Path, row: Row, column: str) -> bytes:
        # Tools that rewrite WebDataset shards lower-case the suffixes.
        wanted = f"{row['uid']}.{self._members[column]}".lower()
        with path.open("rb") as file:
            file.seek(row["offset"])
            with tarfile.open(fileobj=file, mode="r:") as tar:
                for member, _ in zip(tar, range(len(self._members) + 1), strict=False):
                    if member.isreg() and member.name.lower() == wanted:
                        file.seek(member.offset_data)
                        return file.read(min(member.size, os.fstat(file.fileno()).st_size))
        raise KeyError(wanted)

    def _from_parquet(self, path: Path, row: Row, column: str) -> bytes:
        where, first, audio = self._last_group
        if where == (row["shard"], column) and 0 <= row["shard_row"] - first < len(audio):
            return bytes(audio[row["shard_row"] - first]["bytes"].as_py())
        with pq.ParquetFile(path) as file:
            index = row["shard_row"]
            for group in range(file.num_row_groups):
                if index < (count := file.metadata.row_group(group).num_rows):
                    audio = file.read_row_group(group, [column])[column]
                    self._last_group = (row["shard"], column), row["shard_row"] - index, audio
                    return bytes(audio[index]["bytes"].as_py())
                index -= count
        raise IndexError(row["shard_row"])


def parts_at(
    release: "Opened", places: Sequence[tuple[int, str]]
) -> Iterator[tuple[tuple[int, str], np.ndarray]]:
    """The samples of each part, given by its position in the manifest and its side, a shard at a time.

    Damage is reported to the release's inventory.
    """
    sample_type, rate = release.provenance.sample_type, release.provenance.sample_rate
    reader, by_shard = ShardAudio(sample_type), defaultdict(list)
    columns = [*LOCATION, *(f"{member}_sha256" for member in sample_type.parts.values())]
    for position, side in sorted(places):
        row = release.manifest.table.row(position, columns)
        by_shard[row["shard"]].append(((position, side), row))

    def read(rows: list[tuple[tuple[int, str], Row]], path: Path) -> list[tuple[tuple[int, str], np.ndarray]]:
        try:
            return [
                (place, decode_pcm(reader.flac(path, row, sample_type.parts[place[1]]), rate))
                for place, row in rows
            ]
        except (LookupError, ValueError, TypeError, tarfile.TarError, pa.ArrowException) as error:
            raise Damage(f"does not hold the audio that the manifest lists ({error!r:.100})") from None

    for shard, rows in by_shard.items():
        for place, samples in release.inventory.read(shard, partial(read, rows)) or ():
            yield place, to_float(samples)
