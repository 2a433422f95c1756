"""The recipe's `release` section."""

from typing import Annotated, Literal

import pydantic

from seamline.pipeline.context import Context
from seamline.settings import Settings

KEY = "release"


class ReleaseSettings(Settings):
    audio: Literal["both", "tar", "parquet"] = "both"
    """Which shards hold the audio."""
    shard_mb: Annotated[float, pydantic.Field(gt=0, le=50_000)] = 256
    """The largest size of a new shard."""
    row_group_mb: Annotated[float, pydantic.Field(gt=0, le=1_000)] = 16
    """The largest size of a Parquet row group. Keep it small for the Hub's viewer."""


def release_settings(context: Context) -> ReleaseSettings:
    """The recipe's `release` section, for modules that cannot import the writer."""
    return context.sections(KEY) or ReleaseSettings()
