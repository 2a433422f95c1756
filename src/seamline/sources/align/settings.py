"""The recipe's `align` section, and the choice of a recogniser for each language."""

from typing import Annotated, Self

import pydantic

from seamline.errors import InputError, require
from seamline.models.asr import AsrSettings, Language
from seamline.models.device import Device, Precision
from seamline.models.loading import read_config
from seamline.models.location import Located, ModelName, Revision, locate_transformers, public_name
from seamline.settings import Need, OneOrSeveral, RecipePath, Settings

MIN_SCORE = 0.75  # the `align_score` that `init` asks for. Any departure leaves 0.5 at most
WHISPER = "openai/whisper-small"
# All are under Apache 2.0. The MMS and VoxPopuli aligners cover more languages, and forbid commercial use.
_XLSR = {
    "de": "german",
    "es": "spanish",
    "fr": "french",
    "it": "italian",
    "nl": "dutch",
    "pl": "polish",
    "pt": "portuguese",
    "ru": "russian",
}
ALIGNERS = {"en": "facebook/wav2vec2-base-960h"} | {
    code: f"jonatasgrosman/wav2vec2-large-xlsr-53-{name}" for code, name in _XLSR.items()
}


class AlignSettings(Settings):
    text: Annotated[list[RecipePath], OneOrSeveral] = pydantic.Field(default_factory=list)
    """The books that the recordings read aloud, as plain text or EPUB. By default, each recording's own
    transcript."""
    sources: Annotated[list[str], OneOrSeveral] = pydantic.Field(default_factory=list)
    """The names of the sources to align, if there are several. By default, all."""
    passages: RecipePath | None = None
    """A file of the aligned passages, so that a rebuild needs neither the book nor the models. You need not
    set `passages`: a build adds it to the release's recipe.yaml."""
    language: Language | None = None
    """The spoken language. By default the recipe's `language`, or else English."""
    model: ModelName | None = None
    """The CTC or Whisper model that aligns the text. The default is a wav2vec 2.0 model for English, Dutch,
    French, German, Italian, Polish, Portuguese, Russian and Spanish, and openai/whisper-small for other
    languages."""
    revision: Revision | None = None
    precision: Precision = "auto"
    """The number format of a CTC model."""
    device: Device = "auto"
    second_model: ModelName | None = None
    """A Whisper model that checks whether the reader misread the text or `model` misheard it."""
    second_revision: Revision | None = None
    """The revision of `second_model`."""

    @pydantic.model_validator(mode="after")
    def _one_text(self) -> Self:
        if self.text and self.passages:
            raise ValueError("has both `text` and `passages`. Remove `passages` to align the text afresh")
        return self

    def covers(self, source: str | None) -> bool:
        return not self.sources or source in self.sources

    def aligner(self) -> str:
        return self.model or ALIGNERS.get(self.language or "en", WHISPER)

    def locate(self) -> Located:
        alternatives = f"With `model: {WHISPER}` in `align`, Whisper aligns any of its languages."
        return locate_transformers(self.aligner(), self.revision, alternatives=alternatives)

    def is_whisper(self) -> bool:
        return bool(read_config(self.locate()).get("model_type") == "whisper")

    def _second_model(self) -> str:
        """whisper-base will do beside the English aligner. In other languages it mishears too much."""
        return self.second_model or ("openai/whisper-base" if self.language in (None, "en") else WHISPER)

    def second(self) -> AsrSettings:
        same = self.second_model is None and self.is_whisper()
        return AsrSettings(
            model=self.aligner() if same else self._second_model(),
            revision=self.revision if same else self.second_revision,
            language=self.language or "en",
            device=self.device,
            precision="auto",
        )

    def needs(self) -> list[Need]:
        models = {self._second_model(): "departures from the text", self.aligner(): "alignment"}
        needs = [Need("model", f"{public_name(model)} ({use})") for model, use in models.items()]
        return [] if self.passages else [Need("extra", "models"), *needs]

    def prepare(self) -> None:
        if self.passages:
            return
        for module in ("transformers", "torch", "ctranslate2"):
            require(module, "models", "Aligning a text")
        if absent := [str(path) for path in self.text if not path.is_file()]:
            raise InputError("`align.text` names what is not a file:", absent)
        self.second().prepare()
        if self.is_whisper():
            AsrSettings(model=self.aligner(), revision=self.revision, language=self.language).prepare()
