"""The folder that `heads train` writes: `model.safetensors`, and a `config.json` that says what it means."""

from typing import Annotated, Any, Literal

from pydantic import Field, StringConstraints

from seamline.errors import InputError, refuse_newer
from seamline.io.canonical import file_sha256
from seamline.models.loading import read_config
from seamline.models.location import Located
from seamline.settings import Settings, validated

FORMAT, FORMAT_VERSION = "seamline-head", 1
CONFIG, WEIGHTS = "config.json", "model.safetensors"
ColumnName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_]+$", max_length=64)]


class TrainedOn(Settings):
    """The encoder's pin, as the release's provenance gives it."""

    kind: Literal["clap", "voiceclap", "whisper"]
    model: str
    revision: str | None = None
    files: dict[str, str] | None = None
    layer: int | None = None
    precision: str


class HeadConfig(Settings):
    format: Literal["seamline-head"] = "seamline-head"
    format_version: int = FORMAT_VERSION
    name: ColumnName
    target: str
    reads: Literal["part", "pair"]
    classes: Annotated[list[str] | list[float], Field(min_length=2)] | None = None  # none for a number
    ordered: bool = False
    minimum: float | None = None
    maximum: float | None = None
    weights_sha256: str
    encoder: TrainedOn
    release_digest: str
    evaluation: dict[str, Any]


def read_head_config(located: Located) -> HeadConfig:
    data = read_config(located, CONFIG)
    if data.get("format") != FORMAT:
        raise InputError(f"{located.model} is not a head that `seamline heads train` made.")
    refuse_newer(located.model, data.get("format_version"), FORMAT_VERSION)
    config = validated(HeadConfig, data, located.folder / CONFIG)
    if file_sha256(located.folder / WEIGHTS) != config.weights_sha256:
        raise InputError(f"{WEIGHTS} of {located.model} is not the one that its {CONFIG} describes.")
    return config
