"""Piper, the embedded back end: named voices on a CPU, with no key."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal

from pydantic import Field, StringConstraints, field_validator

from seamline.errors import ServiceError, require
from seamline.models.loading import read_config
from seamline.models.location import Located, ModelName, Revision, locate, public_name
from seamline.models.tts.backend import BACKENDS, Audio, Backend, Capability, Request, Speech, Synthesizer
from seamline.settings import Need

VOICES = "rhasspy/piper-voices"
_BEATTIE = "public domain, trained by Bryce Beattie on "
_LIBRIVOX = _BEATTIE + "LibriVox volunteers' recordings"
# By a voice's name without its quality. Other voices in the same repository forbid commercial use.
_TERMS = {
    "en_GB-cori": _LIBRIVOX,
    "en_US-john": _LIBRIVOX,
    "en_US-kristin": _LIBRIVOX,
    "en_US-norman": _LIBRIVOX,
    "en_US-ljspeech": _BEATTIE + "the LJ Speech Dataset of Keith Ito and Linda Johnson",
}
_NESTED = re.compile(r"(([a-z]+)_[A-Z]+)-(.+)-(\w+)")
_ALTERNATIVES = "A voice is NAME.onnx with NAME.onnx.json beside it, such as en_US-john-medium."

VoiceName = Annotated[str, StringConstraints(strip_whitespace=True, pattern=r"^\w[\w.-]*$")]


@BACKENDS.register("piper")
class Piper(Backend):
    kind: Literal["piper"] = "piper"
    model: ModelName = VOICES
    """A Hub repository, or a folder with NAME.onnx and NAME.onnx.json."""
    revision: Revision | None = None
    voices: tuple[VoiceName, ...] = Field(("en_US-kristin-medium", "en_US-john-medium"), min_length=1)
    """The Piper voices to use. A multi-speaker voice uses its default speaker."""
    noise_scale: float | None = Field(None, ge=0, le=2)
    """The amount of random noise in Piper's generator: higher values make takes of one text differ more. By
    default, the voice's own setting."""
    noise_w_scale: float | None = Field(None, ge=0, le=2)
    """How much phoneme durations vary at random. By default, the voice's own setting."""

    @field_validator("voices")
    @classmethod
    def _each_once(cls, voices: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted({re.sub(r"\.onnx$", "", voice) for voice in voices}))

    @property
    def title(self) -> str:
        return "Piper"

    def capabilities(self) -> frozenset[Capability]:
        return frozenset({"voice", "pace", "alignment"})

    def cast(self) -> Sequence[str]:
        return sorted(self.voices)

    def needs(self) -> list[Need]:
        at = f" at {self.revision}" if self.revision else ""
        voices = f"{public_name(self.model)}{at}: Piper voices {', '.join(self.cast())}"
        return [Need("extra", "piper"), Need("model", voices)]

    def prepare(self) -> None:
        for module in ("piper", "onnx"):
            require(module, "piper", "Piper speech")

    def open(self, adapters: Collection[str]) -> Synthesizer:
        voices, revision = {}, self.revision
        for name in self.cast():
            # Piper's repository nests its voices by their names. Elsewhere they may lie at any depth.
            nested = self.model == VOICES and _NESTED.fullmatch(name)
            stem = nested.expand(r"\2/\1/\3/\4/\g<0>") if nested else f"*{name}"
            patterns = (f"{stem}.onnx.json", f"{stem}.onnx")
            voices[name] = locate(self.model, revision, patterns, alternatives=_ALTERNATIVES)
            revision = voices[name].commit
        if absent := [name for name, found in voices.items() if _weights(found, name) is None]:
            raise ServiceError(f"{self.model} has no voice {', '.join(absent)}. {_ALTERNATIVES}")
        return _PiperSynthesizer(
            self, voices, {name: _speaker(found, name) for name, found in voices.items()}
        )


def _weights(found: Located, voice: str) -> Path | None:
    paths = sorted(found.folder.rglob(f"{voice}.onnx"))
    return next((path for path in paths if path.with_suffix(".onnx.json").is_file()), None)


def _speaker(found: Located, voice: str) -> int:
    config = read_config(found, f"{_weights(found, voice)}.json")
    return config.get("default_speaker_id", 0) if config.get("num_speakers", 1) != 1 else 0


@dataclass(frozen=True)
class _PiperSynthesizer(Synthesizer):
    settings: Piper
    voices: dict[str, Located]
    speakers: dict[str, int]

    libraries: ClassVar = ("onnxruntime", "piper-tts")
    repeatable: ClassVar = True

    def identity(self, request: Request) -> dict[str, Any]:
        noise = self.settings.model_dump(include={"noise_scale", "noise_w_scale"})
        # Released uids derive from this, and those of speaker 0 have no `speaker_id` in it.
        speaker = self.speakers[str(request.voice)]
        return self.voices[str(request.voice)].pin() | noise | ({"speaker_id": speaker} if speaker else {})

    def speak(self, request: Request, context: Audio | None) -> Speech:
        from seamline.models.tts import vits

        path = _weights(self.voices[str(request.voice)], str(request.voice))
        assert path is not None
        return vits.speak(path, request, self.settings.noise_scale, self.settings.noise_w_scale)

    def resolved(self) -> dict[str, Any]:
        section = self.settings.model_dump(mode="json", exclude={"revision"}, exclude_none=True)
        return section | {"voices": list(self.voices)} | next(iter(self.voices.values())).resolved()

    def pins(self) -> dict[str, dict[str, Any]]:
        pins = [found.pin() for found in self.voices.values()]
        files = {name: digest for pin in pins for name, digest in pin.get("files", {}).items()}
        return {"tts": pins[0] | ({"files": files} if files else {}) | {"voices": list(self.voices)}}

    def credit(self) -> str:
        grouped: dict[str, list[str]] = {}
        for name in self.voices:
            terms = _TERMS.get(name.rpartition("-")[0]) if self.settings.model == VOICES else None
            grouped.setdefault(terms or "on the terms of the voice's own model card", []).append(name)
        voices = " ".join(f"{', '.join(names)}: {terms}." for terms, names in grouped.items())
        return f"Spoken by Piper with voices from {public_name(self.settings.model)}. {voices}"
