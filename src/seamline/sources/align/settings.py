"""The recipe's `align` section, and the choice of a recogniser for each language."""

from pathlib import Path

from seamline.errors import InputError, require
from seamline.models.asr import AsrSettings, Language
from seamline.models.device import Device, Precision
from seamline.models.loading import read_config
from seamline.models.location import Located, ModelName, Revision, locate_transformers, public_name
from seamline.settings import Need, RecipePath, Settings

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
    text: RecipePath | None = None  # without it, each recording's own
    language: Language | None = None  # without it, the recipe's
    model: ModelName | None = None  # a CTC model or a Whisper model. Without it, the language's default
    revision: Revision | None = None
    precision: Precision = "auto"  # of a CTC model
    device: Device = "auto"
    second_model: ModelName | None = None  # a Whisper model, which tells departures from mishearings
    second_revision: Revision | None = None

    def aligner(self) -> str:
        return self.model or ALIGNERS.get(self.language or "en", WHISPER)

    def locate(self) -> Located:
        alternatives = f"With `model: {WHISPER}` in `align`, Whisper aligns any of its languages."
        return locate_transformers(self.aligner(), self.revision, alternatives=alternatives)

    def is_whisper(self) -> bool:
        return bool(read_config(self.locate()).get("model_type") == "whisper")

    def second(self) -> AsrSettings:
        """whisper-base will do beside the English aligner. In other languages it mishears too much."""
        language, model, revision = self.language or "en", self.second_model, self.second_revision
        if model is None and self.is_whisper():
            model, revision = self.aligner(), self.revision
        model = model or ("openai/whisper-base" if language == "en" else WHISPER)
        return AsrSettings(
            model=model, revision=revision, language=language, device=self.device, precision="auto"
        )

    def needs(self) -> list[Need]:
        return [Need("extra", "models"), Need("model", f"{public_name(self.aligner())} (alignment)")]

    def prepare(self) -> None:
        for module in ("transformers", "torch", "ctranslate2"):
            require(module, "models", "Aligning a text")
        if self.text and not Path(self.text).is_file():
            raise InputError(f"`align.text` names {self.text}, which is not a file.")
        self.second().prepare()
        if self.is_whisper():
            AsrSettings(model=self.aligner(), revision=self.revision, language=self.language).prepare()
