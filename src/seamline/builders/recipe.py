"""The recipe: one YAML file, validated before any work. Its sections are those that the stages declare."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

import pydantic

from seamline.builders import clips, transitions
from seamline.builders.build import Build, Builder
from seamline.errors import InputError
from seamline.io.tables.yaml_file import read_yaml
from seamline.licenses import License
from seamline.models.asr import Language
from seamline.pipeline.context import LOUDEST, Context
from seamline.pipeline.record import ProvenanceEntries, Record
from seamline.settings import Settings, validated
from seamline.sources.segment.stage import Segment
from seamline.stages.join import Join

VERSION = 1
BUILDERS = {"transitions": transitions.BUILDER, "clips": clips.BUILDER}
_KEYED = {stage.key: stage for builder in BUILDERS.values() for stage in builder.components if stage.key}


def _folder_name(name: str) -> str:
    if not name.strip() or name[0] == "." or not name.isprintable() or set(name) & set("/\\"):
        raise ValueError(
            "names a folder, so it cannot be empty, start with a dot, or hold a slash or a line break"
        )
    if len(name.encode()) > 150:
        raise ValueError("is longer than the limit of 150 bytes")
    return name


def _keys(builder: Builder) -> set[str]:
    return {key for stage in builder.components for key in (stage.key, *stage.owned_keys) if key}


def _with_defaults(value: Any) -> Any:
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
    """The version of the recipe format, not of the dataset."""
    name: Annotated[str, pydantic.AfterValidator(_folder_name)]
    """The dataset's name and its card's title. The default output folder is shards/NAME."""
    builder: Literal["transitions", "clips"] = "transitions"
    """The kind of dataset: pairs of parts with their join, or single clips."""
    license: License
    """The release's licence: a Hugging Face licence id, `public-domain`, `other` or `unknown`."""
    language: Language | None = None
    """The spoken language, such as `en`. Models, the dataset card and exports use it."""
    seed: Annotated[int, pydantic.Field(ge=-(2**63), lt=2**63)] = 0
    """The seed for every random choice in the build."""
    skip_bad: bool = False
    """Skip unusable audio files instead of stopping, as `--skip-bad` does."""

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
        for other, builder in BUILDERS.items():
            if misplaced := sorted(filter(self._sets, _keys(builder) - _keys(BUILDERS[self.builder]))):
                raise ValueError(f"{', '.join(misplaced)}: only for `builder: {other}`")
        builder = BUILDERS[self.builder]
        self.select.refuse_circle(
            field for stage in builder.components for field in stage.fields(builder.sample_type)
        )
        return self

    def _sets(self, key: str) -> bool:
        return key.partition(".")[0] in self.model_fields_set and self.section(key) is not None

    def section(self, key: str) -> Any:
        group, _, name = key.partition(".")
        return getattr(getattr(self, group), name, None) if name else getattr(self, group)

    def start(self, *, skip_bad: bool = False, **options: Any) -> Build:
        """`options` are what the command line adds to the `Context`."""
        builder, skip_bad = BUILDERS[self.builder], skip_bad or self.skip_bad
        common = {key: getattr(self, key) for key in _Common.model_fields} | {"skip_bad": skip_bad}
        options.setdefault("output", Path("shards", self.name).resolve())
        context = context_of(builder, self.section, skip_bad=skip_bad, **options)
        resolved = {key: value for key, value in common.items() if value is not None}
        return Build(builder, context, Record(provenance=ProvenanceEntries(resolved)))


def context_of(builder: Builder, section: Callable[[str], Any], **options: Any) -> Context:
    """A builder sees only the sections of its own components: a recipe for clips has no `join`."""
    keys = _keys(builder)
    context = Context(builder.sample_type, int(section("seed")), section("language"), **options)
    context = replace(context, sections=lambda key: section(key) if key in keys else None)
    join, segment = context.settings(Join), context.settings(Segment)
    return replace(
        context,
        loudest=join.loudest if join else LOUDEST,
        max_samples=section("select").count,
        min_clip_s=segment.min_s if segment else 0,
    )


def _recipe_model() -> Any:
    groups: dict[str, dict[str, Any]] = defaultdict(dict)
    for key, stage in _KEYED.items():
        section = stage.section | None if stage.default is None else stage.section
        section = (
            Annotated[section, pydantic.BeforeValidator(_with_defaults)]
            if stage.empty_means_default
            else section
        )
        group, _, name = key.rpartition(".")
        default = pydantic.Field(
            stage.default, validate_default=stage.default is not None, description=stage.purpose
        )
        groups[group][name] = (section, default)
    sections = groups.pop("")
    for name, keys in groups.items():
        sections[name] = (
            pydantic.create_model(name.capitalize(), __base__=_Group, **keys) | None,
            pydantic.Field(
                None, description="Checks that reject samples, and stop the build if they reject too many."
            ),
        )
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
