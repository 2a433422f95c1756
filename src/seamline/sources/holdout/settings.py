"""The recipe's `holdout` section."""

from pathlib import Path
from typing import Annotated, Self

import pydantic

from seamline.errors import InputError
from seamline.services.locations import RecipeLocation, needs_of
from seamline.settings import Need, OneOrSeveral, Settings
from seamline.sources.layouts import LayoutName


class BenchmarkSettings(Settings):
    name: str
    """The benchmark's name on the dataset card."""
    path: RecipeLocation | None = None
    """The benchmark: a corpus, a manifest, a dataset, a release, or a Hub address."""
    split: str | None = None
    """Hold out only this split of the benchmark. By default, all splits."""
    config: str | None = None
    """The config to read, if the benchmark's card has several."""
    files: Annotated[tuple[str, ...], OneOrSeveral] = ()
    """Glob patterns of the benchmark's shards or audio files to read."""
    layout: LayoutName | None = None
    """The benchmark's corpus layout, if it is not detected."""
    text_column: str | None = None
    """The benchmark's transcript column, if it is not detected."""
    lift: bool = False
    """Stop holding out this benchmark, which the previous version held out."""

    @pydantic.field_validator("name")
    @classmethod
    def _fits_a_reason(cls, name: str) -> str:
        if not name.strip() or not name.isprintable() or ";" in name or len(name) > 100:
            raise ValueError("should be one line of at most 100 characters, with no semicolon")
        return name.strip()

    @pydantic.model_validator(mode="after")
    def _path_or_lift(self) -> Self:
        if self.lift == (self.path is not None):
            raise ValueError("give `path` to hold a benchmark out, or else `lift: true` to stop that")
        return self

    def needs(self) -> list[Need]:
        return needs_of(self.path) if self.path else []

    def prepare(self) -> None:
        # A path may lead into an archive.
        if isinstance(path := self.path, Path) and not (
            path.exists() or any(map(Path.is_file, path.parents))
        ):
            raise InputError(f"holdout: {path} does not exist.")


def _distinct(benchmarks: tuple[BenchmarkSettings, ...]) -> tuple[BenchmarkSettings, ...]:
    if len({benchmark.name for benchmark in benchmarks}) < len(benchmarks):
        raise ValueError("give each benchmark a name of its own")
    return benchmarks


HoldoutSettings = Annotated[tuple[BenchmarkSettings, ...], OneOrSeveral, pydantic.AfterValidator(_distinct)]
