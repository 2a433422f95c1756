"""A rubric: what a listener, model or person, is asked, and which answers count."""

import re
from collections import Counter
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from seamline.errors import InputError
from seamline.io.tables.text import read_text
from seamline.io.tables.yaml_file import read_yaml, to_yaml
from seamline.release.ratings import DISCONTINUITIES
from seamline.sample_types import SampleType
from seamline.settings import Settings, validated

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Answer = int | bool | str

INPUT_NAME = "rubric.yaml"  # under a release's inputs/
PROSE_SUFFIXES = (".md", ".txt")
# A dimension is a column of a ratings table, and becomes the field judge_<name>.
_RESERVED = re.compile(
    "uid|item|rater|rubric|format_version|source|raw|judge_raw|outcome|model|usage|heard|.*_sha256"
)
_STANDARD_TYPES = {"score": "integer", "same_speaker": "boolean", "discontinuity": "choice", "why": "text"}
_MOST_LEVELS = 101


class Dimension(Settings):
    """One question. `scale` maps integers to what they mean, and spans from its lowest to its highest."""

    name: Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$", max_length=64)]
    question: Text
    scale: dict[int, Text] | None = None
    choices: list[Text] | None = None
    type: Literal["boolean", "text"] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if [self.scale, self.choices, self.type].count(None) != 2:
            raise ValueError(f"{self.name} needs exactly one of scale, choices and type")
        if self.scale is not None and not (
            self.scale and 0 < max(self.scale) - min(self.scale) < _MOST_LEVELS
        ):
            raise ValueError(f"the scale of {self.name} should span 2 to {_MOST_LEVELS} levels")
        if self.choices is not None and len({choice.lower() for choice in self.choices}) < max(
            2, len(self.choices)
        ):
            raise ValueError(f"{self.name} needs two or more different choices")
        if _RESERVED.fullmatch(self.name):
            raise ValueError(f"the name {self.name} is taken by a column of ours; choose another")
        if _STANDARD_TYPES.get(self.name, self.kind) != self.kind:
            raise ValueError(
                f"{self.name} is always of the kind {_STANDARD_TYPES[self.name]}; choose another name"
            )
        if self.name == "score" and not set(self.levels) <= set(range(6)):
            raise ValueError("score runs from 0 to 5; give a wider scale another name")
        if self.name == "discontinuity" and not set(self.choices or ()) <= set(DISCONTINUITIES):
            raise ValueError(
                f"discontinuity is one of {', '.join(DISCONTINUITIES)}; give other choices another name"
            )
        return self

    @property
    def kind(self) -> str:
        return self.type or ("choice" if self.scale is None else "integer")

    @property
    def levels(self) -> range:
        return range(min(self.scale), max(self.scale) + 1) if self.scale else range(0)

    def json_schema(self) -> dict[str, Any]:
        if self.scale:
            return {"type": "integer", "minimum": self.levels[0], "maximum": self.levels[-1]}
        if self.choices:
            return {"type": "string", "enum": self.choices}
        return {"type": "boolean" if self.type == "boolean" else "string"}

    def expected(self) -> str:
        if self.scale:
            return f"an integer from {self.levels[0]} to {self.levels[-1]}"
        if self.choices:
            return "one of " + ", ".join(f'"{choice}"' for choice in self.choices)
        return "true or false" if self.type == "boolean" else "text"

    def accept(self, value: object) -> Answer:
        """The value as we keep it. Nothing is rounded, clipped or guessed."""
        if self.scale and isinstance(value, int | float) and not isinstance(value, bool):
            if value in self.levels:
                return int(value)
        elif self.choices and isinstance(value, str):
            for choice in self.choices:
                if choice.lower() == value.strip().lower():
                    return choice
        elif self.type == "boolean" and isinstance(value, bool):
            return value
        elif self.type == "text" and isinstance(value, str):
            return value.strip().encode(errors="replace").decode()  # JSON can hold half a surrogate pair
        raise ValueError(f"{self.name} should be {self.expected()}, not {value!r:.40}")


class Rubric(Settings):
    """A pairwise rubric has no dimensions: it asks which of two candidates is the better."""

    version: Literal[1] = 1
    name: Text
    instructions: Text
    dimensions: list[Dimension] = Field(default_factory=list)
    pairwise: bool = False

    @model_validator(mode="after")
    def _asks_something(self) -> Self:
        if self.pairwise and self.dimensions:
            raise ValueError("a pairwise rubric has no dimensions: its instructions say what makes a winner")
        if not self.pairwise and all(dimension.kind == "text" for dimension in self.dimensions):
            raise ValueError("a rubric needs a dimension with a scale, choices or the type boolean")
        if twice := [
            name for name, n in Counter(dimension.name for dimension in self.dimensions).items() if n > 1
        ]:
            raise ValueError(f"more than one dimension is called {', '.join(twice)}")
        return self

    @property
    def main(self) -> Dimension | None:
        """The dimension that the gates go by: `score`, or else the first with a scale."""
        scales = [dimension for dimension in self.dimensions if dimension.scale]
        return min(scales, key=lambda dimension: dimension.name != "score", default=None)

    @property
    def required(self) -> list[str]:
        """What a person must answer: the scales, or where there are none, all but text."""
        scales = [dimension.name for dimension in self.dimensions if dimension.scale]
        return scales or [dimension.name for dimension in self.dimensions if dimension.kind != "text"]

    def only(self, name: str) -> "Rubric":
        """This rubric cut down to one dimension, so that no other answer can colour it."""
        kept = [
            dimension for dimension in self.dimensions if dimension.name == name and dimension.kind != "text"
        ]
        if not kept:
            known = ", ".join(dimension.name for dimension in self.dimensions if dimension.kind != "text")
            raise InputError(f"The rubric {self.name} rates no dimension {name!r}. It has: {known}.")
        return self.model_copy(update={"dimensions": kept})

    def to_yaml(self) -> bytes:
        return to_yaml({"version": self.version} | self.model_dump(exclude_defaults=True))


def load_rubric(path: Path | None, sample_type: SampleType) -> Rubric:
    """A rubric file, or the layout's own. A file of prose replaces the instructions of the latter."""
    if path is None:
        path = Path(__file__).with_name("rubrics") / f"{sample_type.builder}.yaml"
    if not path.is_file():
        raise InputError(f"The rubric {path} does not exist.")
    if path.suffix.lower() in PROSE_SUFFIXES:
        prose = "\n".join(read_text(path).splitlines())
        dimensions = [dimension.model_dump() for dimension in load_rubric(None, sample_type).dimensions]
        dimensions[0] |= {"question": "Your rating, by the instructions.", "scale": {0: "Worst.", 5: "Best."}}
        data = {"instructions": prose, "dimensions": dimensions}
    else:
        data = read_yaml(path)
    rubric: Rubric = validated(Rubric, {"name": path.stem} | data if isinstance(data, dict) else data, path)
    return rubric
