"""The recipe: one YAML file, validated before any work. Its sections are those that the stages declare."""

from collections import defaultdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pydantic

from seamline.builders import clips, transitions
from seamline.errors import InputError
from seamline.io.tables.yaml_file import read_yaml
from seamline.licenses import License
from seamline.models.asr import Language
from seamline.pipeline.record import Record
from seamline.pipeline.runner import Pipeline, StageClass, section_of
from seamline.pipeline.stage import Build
from seamline.sample_types import SAMPLE_TYPES
from seamline.settings import Settings, validated

VERSION = 1
BUILDERS = {"transitions": transitions.STAGES, "clips": clips.STAGES}
_KEYED = {stage.key: stage for stages in BUILDERS.values() for stage in stages if stage.key}


def _folder_name(name: str) -> str:
    if not name.strip() or name[0] == "." or not name.isprintable() or set(name) & set("/\\"):
        raise ValueError(
            "names a folder, so it cannot be empty, start with a dot, or hold a slash or a line break"
        )
    if len(name.encode()) > 150:
        raise ValueError("is longer than the limit of 150 bytes")
    return name


def _keys(stages: list[StageClass]) -> set[str]:
    return {key for stage in stages for key in (stage.key, *stage.owned_keys) if key}


def _wanted(value: Any) -> Any:
    """A bare `fidelity:` means the defaults. Read as null, it would turn a check off in silence."""
    return None if value is False else {} if value in (None, True) else value


class _Group(Settings):
    """A section such as `gates`, whose keys belong to several stages."""

    @pydantic.model_validator(mode="after")
    def _names_one(self) -> Self:
        if not self.model_fields_set:
            raise ValueError(f"should name one or more of {', '.join(type(self).model_fields)}")
        return self


class _Common(Settings):
    version: int = VERSION
    name: Annotated[str, pydantic.AfterValidator(_folder_name)]
    builder: Literal["transitions", "clips"] = "transitions"
    license: License
    language: Language | None = None
    seed: Annotated[int, pydantic.Field(ge=-(2**63), lt=2**63)] = 0
    skip_bad: bool = False

    if TYPE_CHECKING:

        def __getattr__(self, key: str) -> Any: ...

    @pydantic.field_validator("version")
    @classmethod
    def _known_version(cls, version: int) -> int:
        if version != VERSION:
            raise ValueError(f"this Seamline reads recipes of version {VERSION}, not {version}")
        return version

    @pydantic.model_validator(mode="after")
    def _fits_builder(self) -> Self:
        for other, stages in BUILDERS.items():
            if misplaced := sorted(filter(self._sets, _keys(stages) - _keys(BUILDERS[self.builder]))):
                raise ValueError(f"{', '.join(misplaced)}: only for `builder: {other}`")
        fields = [
            each for stage in BUILDERS[self.builder] for each in stage.fields(SAMPLE_TYPES[self.builder])
        ]
        self.select.refuse_circle(fields)
        return self

    def _sets(self, key: str) -> bool:
        return key.partition(".")[0] in self.model_fields_set and section_of(self, key) is not None

    def pipeline(self, *, skip_bad: bool = False, **options: Any) -> Pipeline:
        """`options` are the rest of `Build`."""
        sample_type, skip_bad = SAMPLE_TYPES[self.builder], skip_bad or self.skip_bad
        common = {key: getattr(self, key) for key in _Common.model_fields} | {"skip_bad": skip_bad}
        options.setdefault("output", Path("shards", self.name).resolve())
        common = {key: value for key, value in common.items() if value is not None}
        build = Build(sample_type, self, self.seed, skip_bad, **options)
        return Pipeline(BUILDERS[self.builder], build, Record(sample_type, self.seed, recipe=common))


def _recipe_model() -> Any:
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, stage in _KEYED.items():
        section = stage.section | None if stage.default is None else stage.section
        section = (
            Annotated[section, pydantic.BeforeValidator(_wanted)] if stage.empty_means_default else section
        )
        group, _, name = key.rpartition(".")
        default = pydantic.Field(stage.default, validate_default=stage.default is not None)
        groups[group][name] = (section, default)
    sections = groups.pop("")
    for name, keys in groups.items():
        sections[name] = (pydantic.create_model(name.capitalize(), __base__=_Group, **keys) | None, None)
    return pydantic.create_model("Recipe", __base__=_Common, **sections)


if TYPE_CHECKING:
    Recipe = _Common
else:
    Recipe = _recipe_model()


def load_recipe(path: Path) -> Recipe:
    is_source = path.is_dir() or path.suffix.lower() in (".csv", ".tsv", ".jsonl", ".parquet")
    data = None if is_source else read_yaml(path)
    if not isinstance(data, dict):
        raise InputError(f"{path} is not a recipe. `seamline init` writes one for a folder or a table.")
    # A key with nothing after it is a section left out, unless its stage says otherwise.
    known = Recipe.model_fields.keys() - {key for key, stage in _KEYED.items() if stage.empty_means_default}
    return validated(
        Recipe, {k: v for k, v in data.items() if v is not None or str(k).lower() not in known}, path
    )
