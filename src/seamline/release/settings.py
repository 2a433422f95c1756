"""The recipe's `release` section."""

from typing import Annotated, Literal

import pydantic

from seamline.pipeline.context import Context
from seamline.settings import Settings

KEY = "release"


class ReleaseSettings(Settings):
    audio: Literal["both", "tar", "parquet"] = "both"
    """Whether WebDataset tars, Parquet shards or both hold the audio."""
    shard_mb: Annotated[float, pydantic.Field(gt=0, le=50_000)] = 256
    """The maximum size of a new shard, in MB."""
    row_group_mb: Annotated[float, pydantic.Field(gt=0, le=1_000)] = 16
    """The maximum size of a Parquet row group, in MB. The Hub's viewer needs small groups."""


def release_settings(context: Context) -> ReleaseSettings:
    """The recipe's `release` section, for modules that cannot import the writer."""
    return context.sections(KEY) or ReleaseSettings()
