"""A field is declared once, beside the stage that fills it. Every schema derives from the declaration."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    import pyarrow as pa

FieldType = Literal["string", "integer", "number", "boolean"]
Role = Literal[
    "identity",  # which sample it is, and in which group
    "provenance",  # where its audio came from
    "source",  # a column of the user's, passed through
    "measure",  # computed from the sample
    "sensor",  # a measure that the results may predict a join from
    "derived",  # a feature of the embeddings
    "label",
    "truth",
]
Row = dict[str, Any]

UID_PATTERN = r"^[A-Za-z0-9_-]+$"
SHA256_PATTERN = r"^[0-9a-f]{64}$"
SPLITS = ("train", "validation", "test")
DTYPES = {"string": "string", "integer": "int64", "number": "float64", "boolean": "bool"}


@dataclass(frozen=True)
class Field:
    """One scalar column. `meaning` is plain text, and a structure is stored as JSON text."""

    name: str
    type: FieldType
    meaning: str
    unit: str | None = None
    minimum: float | None = None
    maximum: float | None = None
    choices: tuple[str, ...] = ()
    pattern: str | None = None
    nullable: bool = True
    _: KW_ONLY
    role: Role = "measure"
    difference: bool = False  # B's value less A's, so that its size may matter more than its sign

    def of(self, side: str) -> "Field":
        """This field for part A or B. A clip has one part, whose side is the empty string."""
        return replace(self, name=self.name + side, meaning=f"Part {side}: {self.meaning}") if side else self

    def delta(self) -> "Field":
        meaning = f"{self.name}B minus {self.name}A."
        return Field(f"d_{self.name}", "number", meaning, self.unit, role=self.role, difference=True)

    def json_schema(self) -> dict[str, Any]:
        null = [None] if self.nullable else []
        schema = {
            "type": [self.type, "null"] if self.nullable else self.type,
            "description": self.meaning,
            "x-unit": self.unit,
            "minimum": self.minimum,
            "maximum": self.maximum,
            "enum": [*self.choices, *null] if self.choices else None,
            "pattern": self.pattern,
        }
        return {key: value for key, value in schema.items() if value is not None}

    @classmethod
    def from_json_schema(cls, name: str, schema: dict[str, Any]) -> "Field":
        nullable = isinstance(schema["type"], list)
        return cls(
            name,
            schema["type"][0] if nullable else schema["type"],
            schema.get("description", ""),
            schema.get("x-unit"),
            schema.get("minimum"),
            schema.get("maximum"),
            tuple(choice for choice in schema.get("enum", ()) if choice is not None),
            schema.get("pattern"),
            nullable,
        )


def in_role(role: Role, *fields: Field) -> list[Field]:
    return [replace(field, role=role) for field in fields]


def paired(*fields: Field) -> list[Field]:
    """`<name>A`, `<name>B` and `d_<name>` for each sensor."""
    return [variant for field in fields for variant in (field.of("A"), field.of("B"), field.delta())]


def json_schema(title: str, fields: Iterable[Field]) -> dict[str, Any]:
    properties = {field.name: field.json_schema() for field in fields}
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": title,
        "type": "object",
        "properties": properties,
        "required": list(properties),
        "additionalProperties": False,
    }


def arrow_schema(fields: Iterable[Field]) -> "pa.Schema":
    import pyarrow as pa

    return pa.schema([(field.name, pa.type_for_alias(DTYPES[field.type])) for field in fields])


def card_features(fields: Iterable[Field]) -> list[dict[str, Any]]:
    return [{"name": field.name, "dtype": DTYPES[field.type]} for field in fields]


UID, SPLIT, TASK, ARM, TEXT = in_role(
    "identity",
    Field("uid", "string", "The sample's unique key.", pattern=UID_PATTERN, nullable=False),
    Field("split", "string", "The split that holds the sample.", nullable=False),
    Field(
        "task",
        "string",
        "The sample's group, such as a scene. Selection draws evenly from the groups, and cross-validation "
        "keeps each group in one fold.",
        nullable=False,
    ),
    Field("arm", "string", "The experimental condition under which the sample was made."),
    Field("text", "string", "The words spoken, where they are known."),
)
SOURCE = Field(
    "source",
    "string",
    "The name of its source, in a recipe that lists several.",
    nullable=False,
    role="provenance",
)
TRUE_CONTINUOUS = Field(
    "true_continuous", "boolean", "Whether B directly followed A in the original recording.", role="truth"
)
TRUE_SAME_SPEAKER = Field(
    "true_same_speaker",
    "boolean",
    "Whether A and B have the same speaker, according to the source.",
    role="truth",
)
