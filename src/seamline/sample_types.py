"""What a builder's samples hold."""

from collections.abc import Iterable
from dataclasses import dataclass

from seamline.fields import Field


@dataclass(frozen=True)
class SampleType:
    """What a builder's samples hold.

    `members` maps each audio column to its suffix in a tar, in the order that a listener hears them.
    `parts` maps each side to the column of its source audio, and `whole` is the column of the finished take.
    """

    builder: str
    members: dict[str, str]
    parts: dict[str, str]
    whole: str

    def sided(self, *fields: Field) -> list[Field]:
        """Each field, for each part."""
        return [field.of(side) for field in fields for side in self.parts]

    def viewer_order(self, columns: Iterable[str]) -> list[str]:
        """Audio and text first, since the Hub's viewer shows only the first few columns without scrolling.

        It depends on the names alone, never on the values, so that all shards of a release agree.
        """
        texts, speakers = ([name + side for side in self.parts] for name in ("text", "speaker"))
        first = [self.whole, *self.parts.values(), *texts, *speakers, "uid"]
        return sorted(columns, key=lambda name: first.index(name) if name in first else len(first))


TRANSITIONS = SampleType(
    "transitions",
    {"partA": "partA.flac", "partB": "partB.flac", "concat": "concat.flac"},
    {"A": "partA", "B": "partB"},
    "concat",
)
CLIPS = SampleType("clips", {"audio": "flac"}, {"": "audio"}, "audio")
SAMPLE_TYPES = {sample_type.builder: sample_type for sample_type in (TRANSITIONS, CLIPS)}


@dataclass(frozen=True)
class Embedding:
    """`name` is both the Parquet column and the stem of the .npz file."""

    name: str
    shape: tuple[int, int]
    rows: tuple[str, ...]
    meaning: str
