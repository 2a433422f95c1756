"""Whisper: what was said, and its normaliser, which spells numbers and contractions one way."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import BeforeValidator, StringConstraints, model_validator

from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.errors import InputError, require
from seamline.models.device import Device, on_cpu
from seamline.models.loading import read_config
from seamline.models.location import Located, ModelName, Revision, locate_transformers, public_name
from seamline.models.whisper.float32 import TranscribeFloat32
from seamline.models.whisper.int8 import Convert, Converted, TranscribeInt8
from seamline.pipeline.context import Context
from seamline.pipeline.stage import Stage
from seamline.settings import Need, Settings

Precision = Literal["auto", "int8", "float32"]


def _language(value: Any) -> Any:
    """`en-US` and `EN` are `en`."""
    if value is False:  # YAML reads Norwegian's `no` so
        return "no"
    return str(value).strip().lower().replace("_", "-").partition("-")[0]


Language = Annotated[str, StringConstraints(pattern=r"^[a-z]{2,3}$"), BeforeValidator(_language)]


class AsrSettings(Settings):
    model: ModelName = "openai/whisper-small"
    """A Whisper model on the Hub, or a folder."""
    revision: Revision | None = None
    language: Language | None = None
    """The spoken language. By default the recipe's `language`, or else detected in each clip."""
    device: Device = "auto"
    precision: Precision = "float32"  # where a transcript decides which samples or takes are kept
    """The model's number format. `int8` is faster on a CPU, but changes some transcribed words."""

    @model_validator(mode="after")
    def _fits_the_device(self) -> Self:
        if self.precision == "int8" and self.device.startswith("cuda"):
            raise ValueError("`precision: int8` runs on a CPU only. Leave out `device` or `precision`")
        return self

    def chosen_precision(self) -> str:
        if self.precision != "auto":
            return self.precision
        return "int8" if on_cpu(self.device) else "float32"

    def resolved(self) -> dict[str, Any]:
        """The keys of a release's recipe that give these transcripts again."""
        language = {"language": self.language} if self.language else {}
        return self.locate().resolved() | language | {"precision": self.chosen_precision()}

    def needs(self) -> list[Need]:
        return [Need("extra", "models"), Need("model", public_name(self.model))]

    def prepare(self) -> None:
        require("transformers", "models", "Transcription")
        require("torch", "models", "Transcription")
        if self.chosen_precision() == "int8":
            require("ctranslate2", "models", "Transcription in int8")
        located = self.locate()
        if read_config(located).get("model_type") != "whisper":
            raise InputError(f"{self.model} is not a Whisper model. Use one such as openai/whisper-tiny.")
        known = read_config(located, "generation_config.json").get("lang_to_id")
        codes = sorted(token.strip("<|>") for token in known or ["en"])
        if self.language and self.language not in codes:
            raise InputError(f"{self.model} has no language {self.language!r}. It has: {', '.join(codes)}.")

    def locate(self) -> Located:
        alternatives = "Any Whisper model will do, such as openai/whisper-tiny."
        return locate_transformers(self.model, self.revision, alternatives=alternatives)

    def pin(self) -> dict[str, Any]:
        return self.locate().pin()


Section = TypeVar("Section", bound=AsrSettings)


class WhisperStage(Stage[Section]):
    """A stage that runs Whisper. The recipe's `language` serves where its section has none."""

    def __init__(self, settings: Section, context: Context) -> None:
        if not settings.language and (language := context.language):
            settings = settings.model_copy(update={"language": language})
        super().__init__(settings, context)


def transcribe(engine: Engine, settings: AsrSettings, audio: Sequence[Ref]) -> Iterator[Result]:
    """What Whisper hears in each audio file of the store: `models.whisper` lists the keys."""
    located, language = settings.locate(), settings.language
    if settings.chosen_precision() == "float32":
        return engine.stream(TranscribeFloat32(located, language, settings.device), audio)
    if not audio:
        return iter(())
    converted = Converted.of(engine.map(Convert(), [located])[0])
    return engine.stream(TranscribeInt8(located, language, converted), audio)


@lru_cache(maxsize=1)
def _english_normaliser(located: Located) -> Any:
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    spellings = located.folder / "normalizer.json"
    return EnglishTextNormalizer(json.loads(spellings.read_bytes()) if spellings.is_file() else {})


@dataclass(frozen=True)
class NormaliseEnglish(Step[str]):
    """A step, so that a build with nothing new to hear does not import transformers."""

    name = "normalise_english"
    title = "Normalising text"

    located: Located

    def libraries(self) -> Sequence[str]:
        return ("transformers",)

    def settings(self) -> Any:
        return self.located.pin()

    def parallel(self) -> bool:
        return False

    def run(self, store: Store, item: str) -> Result:
        return {"text": _english_normaliser(self.located)(item)}
