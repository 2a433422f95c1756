"""A release's samples as every trainer sees them: one recording, its words and its speaker."""

import io
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import soundfile

from seamline.audio import pcm
from seamline.errors import CheckFailed, InputError
from seamline.fields import UID_PATTERN, Row
from seamline.io.canonical import file_sha256
from seamline.release import names
from seamline.release.reader import Release
from seamline.release.sums import parse_sums
from seamline.sample_types import SAMPLE_TYPES

# Hashes, and positions in other audio: untrue of an exported file, and easily taken for a segment.
_NOT_CARRIED = re.compile(
    r"uid|split|sample_rate|shard|offset|shard_row|seam_sample|window_samples|.*_sha256"
    r"|(file|file_sha256|file_rate|file_gain|file_channel|file_track|start|end|start_s|end_s)[AB]?"
)


@dataclass(frozen=True)
class Utterance:
    """`uid` and `split` are safe as file names. `columns` are the sample's other fields."""

    uid: str
    split: str
    text: str | None
    speaker: str | None
    columns: Row


class Utterances:
    """One audio column of a release, in one split or all. Iterating reads no audio."""

    def __init__(self, release: Release, split: str | None, column: str | None) -> None:
        self.release, self._split = release, split
        self._check_documents()
        sample_type = SAMPLE_TYPES[release.provenance["builder"]]
        self.column = column or sample_type.whole
        if self.column not in sample_type.members:
            raise InputError(
                f"There is no audio called {column!r}; choose from {', '.join(sample_type.members)}."
            )
        self._sides = [
            side for side, part in sample_type.parts.items() if self.column in (part, sample_type.whole)
        ]
        self.rate: int = release.provenance["sample_rate"]
        splits = release.provenance["counts"]["splits"]
        if split is not None and split not in splits:
            raise InputError(f"{release.folder} has no split {split!r}; choose from {', '.join(splits)}.")

    def _check_documents(self) -> None:
        """The digest vouches for the manifest, and the manifest for each sample's audio as it is read."""
        folder = self.release.folder
        listed = parse_sums((folder / names.SUMS).read_bytes())
        for name in (names.MANIFEST, names.PROVENANCE, names.RECIPE):
            if not (folder / name).is_file() or file_sha256(folder / name) != listed.get(name):
                raise CheckFailed(
                    f"{folder}: {name} is missing or changed. `seamline verify` gives the details."
                )

    @cached_property
    def schema(self) -> pa.Schema:
        """The Arrow schema of an utterance's `columns`."""
        manifest = pq.read_schema(self.release.folder / names.MANIFEST)
        own = ("text", "speaker") if self._sides == [""] else ()
        return pa.schema([f for f in manifest if f.name not in own and not _NOT_CARRIED.fullmatch(f.name)])

    def __iter__(self) -> Iterator[tuple[Utterance, Row]]:
        carried = self.schema.names
        for row in self.release:
            uid, split = row["uid"], row["split"]
            if not re.fullmatch(UID_PATTERN, uid) or "/" in split or not names.is_inside(split):
                raise CheckFailed(f"The uid {uid!r} or its split {split!r} cannot be a file's name.")
            if self._split in (None, split):
                columns = {name: row[name] for name in carried}
                yield Utterance(uid, split, self._text(row), self._speaker(row), columns), row

    def _text(self, row: Row) -> str | None:
        """A take's words are known only where those of each part are."""
        texts = [row.get(f"text{side}") or "" for side in self._sides]
        return " ".join(texts) if all(text.strip() for text in texts) else None

    def _speaker(self, row: Row) -> str | None:
        first, *others = {row.get(f"speaker{side}") for side in self._sides}
        return None if others or first in (None, "") else str(first)

    def audio(self, row: Row, suffix: str, rate: int) -> tuple[bytes, int, float]:
        """A FLAC or WAV file at `rate`, its frames, and the gain that kept the resampler from clipping."""
        flac = self.release._flac_of(row, self.column)
        if suffix == "flac" and rate == self.rate:
            return flac, soundfile.info(io.BytesIO(flac)).frames, 1.0
        samples = pcm.resample(pcm.decode_flac(flac)[0], self.rate, rate)
        gain = pcm.headroom_gain(pcm.peak(samples))
        integers = pcm.to_int16(samples * np.float32(gain))
        encode = pcm.encode_flac if suffix == "flac" else pcm.encode_wav
        return encode(integers, rate), len(integers), gain
