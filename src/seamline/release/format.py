"""The documents of a release, as the writer makes them and the reader and verifier take them.

`names.py` has its file names and located columns. These types are not a recipe's settings: those may grow
stricter, and an old release must still verify. So a limit here is never tighter than a recipe's.
"""

from typing import Annotated, Any, Literal, Self

import pydantic

from seamline.audio.decode import MAX_PART_S
from seamline.fields import Field, FieldType
from seamline.release import names
from seamline.sample_types import SAMPLE_TYPES, SampleType

MAX_TEXT_BYTES = 64 << 20  # of a file that is parsed whole
MAX_AUDIO_S = 2 * MAX_PART_S + 1


class Document(
    pydantic.BaseModel, frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True, defer_build=True
):
    pass


class Shard(Document):
    split: str
    samples: int
    tar: str | None
    scalars: str
    parquet: str

    @property
    def home(self) -> str:
        """What the manifest's `shard` says."""
        return self.tar or self.parquet


class Counts(Document):
    found: int
    rejected: int
    candidates: int
    selected: int
    splits: dict[str, int]


class Embedding(Document, extra="allow"):
    name: str
    shape: tuple[Annotated[int, pydantic.Field(ge=1, le=64)], Annotated[int, pydantic.Field(ge=1, le=65_536)]]

    @property
    def file(self) -> str:
        return f"{self.name}.npz"


class Source(Document, extra="allow"):
    kind: str
    hashes: str | None = None
    prefix: str = ""  # before the names of its files and speakers, where the recipe lists several


class Split(Document, extra="allow"):
    columns: list[str]


class StepPin(Document, extra="allow"):
    version: int
    libraries: dict[str, str]


class Provenance(Document, extra="allow"):
    """provenance.json. Its further keys are the facts that single stages record."""

    format_version: Literal[1]
    seamline: str
    builder: Literal["transitions", "clips"]
    name: str
    license: str
    sample_rate: Annotated[int, pydantic.Field(ge=4_000, le=384_000)]
    audio: Literal["both", "tar", "parquet"]
    sources: list[Source]
    models: dict[str, dict[str, Any]]
    steps: dict[str, StepPin]
    libraries: dict[str, str]
    embedding: Embedding | None
    selected_on: list[str]
    passed_through: list[str]
    counts: Counts
    rejections: dict[str, int]
    skipped: dict[str, str]
    shards: Annotated[list[Shard], pydantic.Field(min_length=1)]
    split: Split | None = None
    channel: pydantic.NonNegativeInt | None = None  # of the source files; by default, their average
    stages: dict[str, int] = {}  # the versions of those that are past their first
    previous: str | None = None  # the digest of the version before
    excluded: int = 0
    changes: dict[str, dict[str, int]] = {}  # since that version, by split
    frozen: dict[str, Any] = {}  # the statistics in use, which the next version inherits

    @property
    def sample_type(self) -> SampleType:
        return SAMPLE_TYPES[self.builder]

    @property
    def sample_files(self) -> list[str]:
        files = [name for shard in self.shards for name in (shard.tar, shard.scalars, shard.parquet) if name]
        return [*files, self.embedding.file] if self.embedding else files

    def as_json(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_unset=True)

    @pydantic.model_validator(mode="after")
    def _names_its_own_files(self) -> Self:
        for name in (*self.sample_files, *(source.hashes for source in self.sources if source.hashes)):
            if not names.is_inside(name):
                raise ValueError(f"it names {name!r:.80}, a path outside the release, which was not followed")
        if len(set(self.sample_files)) < len(self.sample_files):
            raise ValueError("it lists a shard twice")
        if any(bool(shard.tar) == (self.audio == "parquet") for shard in self.shards):
            raise ValueError(f"its shards do not fit `audio: {self.audio}`")
        return self


class Join(Document):
    crossfade_ms: Annotated[float, pydantic.Field(ge=0, le=10_000)]
    loudest: Annotated[float, pydantic.Field(gt=0, le=1)]
    max_gain_db: Annotated[float, pydantic.Field(ge=0, le=120)]
    peak: Annotated[float, pydantic.Field(gt=0, le=1)]


class Select(Document):
    count: pydantic.PositiveInt | None = None
    hours: pydantic.PositiveFloat | None = None
    speaker_hours: pydantic.PositiveFloat | None = None
    buckets: pydantic.PositiveInt | Literal["values"]
    weights: dict[str, float] = {}
    by: str | None = None


class LabelTable(Document):
    path: str
    by: str


class SplitBy(Document):
    by: str | list[str]
    test: Annotated[float, pydantic.Field(ge=0, le=1)]
    validation: Annotated[float, pydantic.Field(ge=0, le=1)]

    def shares(self) -> dict[str, float]:
        shares = {"train": 1 - self.test - self.validation, "validation": self.validation, "test": self.test}
        return {name: share for name, share in shares.items() if share}


class Recipe(Document):
    """What the checks read of recipe.yaml. `written` is all of it."""

    name: str
    license: str
    builder: str
    seed: int
    join: Join | None = None
    select: Select
    split: SplitBy | None = None
    labels: list[LabelTable] = []
    card: str | None = None
    written: dict[Any, Any]


class _Property(pydantic.BaseModel, extra="forbid", strict=True, allow_inf_nan=False, defer_build=True):
    type: FieldType | tuple[FieldType, Literal["null"]]
    description: str = ""
    unit: Annotated[str | None, pydantic.Field(alias="x-unit")] = None
    minimum: float | None = None
    maximum: float | None = None
    enum: list[str | None] = []
    pattern: str | None = None


class SampleSchema(pydantic.BaseModel, extra="forbid", strict=True, defer_build=True):
    """schema.json."""

    dialect: Annotated[str, pydantic.Field(alias="$schema")]
    title: str
    type: Literal["object"]
    properties: dict[str, _Property]
    required: list[str]
    closed: Annotated[Literal[False], pydantic.Field(alias="additionalProperties")]

    @pydantic.model_validator(mode="after")
    def _requires_all(self) -> Self:
        if sorted(self.required) != sorted(self.properties):
            raise ValueError("`required` and `properties` name different fields")
        return self

    def fields(self) -> list[Field]:
        schemas = self.model_dump(mode="json", by_alias=True)["properties"]
        return [Field.from_json_schema(name, schemas[name]) for name in self.required]
