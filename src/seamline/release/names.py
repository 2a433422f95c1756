"""The names of a release's files, and the columns that locate a sample among them."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from seamline.fields import SHA256_PATTERN, Field
from seamline.sample_types import SampleType

FORMAT_VERSION = 1

CARD = "README.md"
SUMS = "SHA256SUMS"
SIGNATURE = "SHA256SUMS.sig"
PROVENANCE = "provenance.json"
RECIPE = "recipe.yaml"
SCHEMA = "schema.json"
MANIFEST = "manifest.parquet"
CANDIDATES = "candidates.parquet"
LABELS = "labels.parquet"
INPUTS = "inputs"
# Under inputs/: what a version inherited, so that it builds again without its ancestors.
INHERITED = (
    "previous.json",
    "previous-samples.parquet",
    "previous-choices.parquet",
    "previous-audio.parquet",
)

# What candidates.parquet holds beyond a sample's own fields.
OUTCOME = (
    Field("selected", "boolean", "Whether the release holds the sample.", nullable=False),
    Field("rejection", "string", "Why it could not be a candidate."),
)

# What git and the Hub's client keep in a checkout.
CHECKOUT = (".gitattributes", ".git", ".cache/huggingface")


def is_unhashed(name: str) -> bool:
    return name in (SUMS, SIGNATURE, ".gitattributes") or name.startswith((".git/", ".cache/huggingface/"))


def is_inside(name: str) -> bool:
    """Whether a listed path stays inside the folder, on every system."""
    return not set(name) & set("\\:\0") and all(piece not in ("", ".", "..") for piece in name.split("/"))


def hashed_files(folder: Path, prefix: str = "") -> Iterator[str]:
    """The names of all that SHA256SUMS should list. A link to a folder is listed, not followed."""
    with os.scandir(folder / prefix) as entries:
        for entry in sorted(entries, key=lambda entry: entry.name):
            name = prefix + entry.name
            if not entry.is_dir(follow_symlinks=False):
                if not is_unhashed(name):
                    yield name
            elif not is_unhashed(name + "/"):
                yield from hashed_files(folder, name + "/")


@dataclass(frozen=True)
class ShardName:
    """The same samples, in the same order, are in a shard's `tar`, `scalars` and `parquet`."""

    builder: str
    split: str
    index: int

    @property
    def _stem(self) -> str:
        return f"data/{self.builder}{'' if self.split == 'train' else '-' + self.split}-{self.index:04d}"

    @property
    def tar(self) -> str:
        return f"{self._stem}.tar"

    @property
    def scalars(self) -> str:
        return f"{self._stem}.parquet"

    @property
    def parquet(self) -> str:
        return f"parquet/{self.split}-{self.index:04d}.parquet"


def pcm_fields(sample_type: SampleType) -> list[Field]:
    meaning = "SHA-256 of the 16-bit little-endian samples in the audio column `{}`."
    return [
        Field(
            f"{column}_pcm_sha256", "string", meaning.format(column), pattern=SHA256_PATTERN, nullable=False
        )
        for column in sample_type.members
    ]


def manifest_fields(sample_type: SampleType) -> list[Field]:
    """What the manifest holds beyond a sample's own fields."""
    hashes = [
        Field(f"{member}_sha256", "string", f"SHA-256 of the {member} file.", pattern=SHA256_PATTERN)
        for member in (*sample_type.members, "json")
    ]
    return [
        *hashes,
        Field("shard", "string", "The tar that holds the audio or, with no tars, the Parquet file."),
        Field("offset", "integer", "Where the sample's first header starts in the tar.", "bytes", 0),
        Field("shard_row", "integer", "The sample's position in its shard, from 0.", None, 0),
    ]
