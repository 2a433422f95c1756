"""MOSS-TTS for voice acting, in process: captions, reference audio, continuation and scaled adapters."""

from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from seamline.errors import ServiceError, require
from seamline.models.device import Device, choose_device
from seamline.models.location import (
    Located,
    ModelName,
    Revision,
    is_commit,
    is_folder,
    locate,
    locate_transformers,
    public_name,
)
from seamline.models.tts.backend import (
    BACKENDS,
    Audio,
    Backend,
    Capability,
    Request,
    Speech,
    Synthesizer,
    adapter_set,
)
from seamline.settings import Need, Settings

_ALTERNATIVES = "`tts: {kind: piper}` runs on a CPU, with other arms."
_ADAPTER_FILES = ("adapter_config.json", "adapter_model.safetensors")


def moss_caption(character: str | None, direction: str | None, script: str) -> str:
    """The two sections that the model was trained on. A caption that has them already is kept as it is."""
    if direction and direction.startswith("GENERAL:"):
        return direction
    # The model spells out capitals inside a cue.
    cue = f"({direction.lower()}) " if direction else ""
    return f'GENERAL: {character or "A natural speaking voice."}\nSCRIPT:\n{cue}"{script}"'


class Weights(Settings):
    model: ModelName
    revision: Revision | None = None


class AdapterSet(Weights):
    """PEFT adapters, each in a folder of its name under `folder`."""

    folder: Annotated[str, StringConstraints(pattern=r"^(\w[\w.-]*/?)*$")] = ""
    """The subfolder of `model` that holds the LoRA adapters. The adapter `sigh` is read from FOLDER/sigh."""


@BACKENDS.register("moss")
class Moss(Backend):
    kind: Literal["moss"]
    model: ModelName
    revision: Revision | None = None
    codec: Weights
    """The audio codec. If it is on the Hub, its `revision` must be a full commit hash."""
    adapters: dict[str, AdapterSet] = Field(default_factory=dict)
    """Named sets of LoRA adapters. In a plan, `burst/sigh` means the adapter `sigh` in the set `burst`."""
    trust_remote_code: bool = False
    """Must be true, because MOSS-TTS and its codec run code from their repositories."""
    language: str = "English"
    """The language's name, as the model expects it."""
    temperature: float = Field(1.0, gt=0)
    """The sampling temperature."""
    top_p: float = Field(0.95, gt=0, le=1)
    """The cumulative probability cut-off for nucleus sampling."""
    top_k: int = Field(30, ge=1)
    """The number of likeliest tokens to sample from."""
    repetition_penalty: float = Field(1.0, gt=0)
    """Values above 1 discourage repeated tokens."""
    max_frames: int = Field(400, ge=1)
    """The maximum length of a take, in codec frames (12.5 per second)."""
    precision: Literal["bfloat16", "float32"] = "bfloat16"
    """The number format of the model's weights."""
    device: Device = "auto"

    @model_validator(mode="after")
    def _code_is_trusted_and_pinned(self) -> Self:
        if not self.trust_remote_code:
            raise ValueError(
                "MOSS-TTS and its codec run their own code: read it, then set `trust_remote_code: true`"
            )
        for part in (self, self.codec):
            if not is_folder(part.model) and not is_commit(part.revision):
                raise ValueError(f"{part.model} runs its own code, so its `revision` must be a full commit")
        return self

    @property
    def title(self) -> str:
        return "MOSS-TTS"

    def capabilities(self) -> frozenset[Capability]:
        always: frozenset[Capability] = frozenset({"caption", "reference", "continuation", "any_speaker"})
        return always | {"adapters"} if self.adapters else always

    def adapter_sets(self) -> Collection[str]:
        return self.adapters

    def write_caption(self, character: str | None, direction: str | None, script: str) -> str | None:
        return moss_caption(character, direction, script)

    def needs(self) -> list[Need]:
        models: dict[str, Moss | Weights] = {"speech": self, "audio codec": self.codec}
        models |= {f"{name} adapters": adapter for name, adapter in self.adapters.items()}
        gigabytes = 9 if self.precision == "bfloat16" else 18
        return [
            Need("extra", "moss"),
            *(
                Need(
                    "model",
                    f"{public_name(model.model)}{f' at {model.revision}' if model.revision else ''}: {role}",
                )
                for role, model in models.items()
            ),
            Need(
                "hardware",
                f"a CUDA GPU with {24 if gigabytes == 9 else 40} GB: the 4.55B MOSS-TTS model is "
                f"{gigabytes} GB in {self.precision}, its codec about 8 GB, and an adapter 0.3 GB",
            ),
        ]

    def prepare(self) -> None:
        for module in ("torch", "transformers", "peft", "torchaudio"):
            require(module, "moss", "MOSS-TTS")

    def open(self, adapters: Collection[str]) -> Synthesizer:
        found, problems = {}, []
        for adapter in sorted(adapters):
            group, name = adapter_set(adapter)
            source = self.adapters[group]
            folder = f"{source.folder.strip('/')}/{name}".strip("/")
            files = [f"{folder}/{file}" for file in _ADAPTER_FILES]
            try:
                found[adapter] = locate(source.model, source.revision, files)
            except ServiceError as error:
                if "it has no " not in error.message:  # the whole set is out of reach
                    raise
                problems.append(error.message)
        if problems:
            raise ServiceError(
                "Some adapters are missing. Check their names, and the set's `folder`:", problems
            )
        return _MossSynthesizer(
            self,
            locate_transformers(self.model, self.revision, alternatives=_ALTERNATIVES),
            locate_transformers(self.codec.model, self.codec.revision, alternatives=_ALTERNATIVES),
            found,
        )


@dataclass(frozen=True)
class _MossSynthesizer(Synthesizer):
    settings: Moss
    model: Located
    codec: Located
    adapters: dict[str, Located]

    libraries: ClassVar = ("peft", "torch", "transformers")

    def _sampling(self) -> dict[str, Any]:
        exclude = {"kind", "model", "revision", "codec", "adapters", "trust_remote_code", "device"}
        return self.settings.model_dump(exclude=exclude)

    def identity(self, request: Request) -> dict[str, Any]:
        adapters = {
            name: [self.adapters[name].pin(), self.adapters[name].patterns] for name in request.adapters
        }
        return {"model": self.model.pin(), "codec": self.codec.pin(), "adapters": adapters} | self._sampling()

    def speak(self, request: Request, context: Audio | None) -> Speech:
        from seamline.models.tts import moss_model

        model = moss_model.load(
            self.model, self.codec, self.settings.precision, choose_device(self.settings.device)
        )
        model.adapt({self.adapters[name]: scale for name, scale in request.adapters.items()})
        return model.speak(request, context, self._sampling())

    def parallel(self) -> bool:
        return False  # one copy of the weights is enough for any machine

    def resolved(self) -> dict[str, Any]:
        section = self.settings.model_dump(mode="json", exclude={"revision", "device", "adapters"})
        sets = {
            group: found.resolved() | {"folder": self.settings.adapters[group].folder}
            for group, found in ((adapter_set(name)[0], found) for name, found in self.adapters.items())
        }
        return section | self.model.resolved() | {"codec": self.codec.resolved(), "adapters": sets}

    def pins(self) -> dict[str, dict[str, Any]]:
        pins = {"tts": self.model.pin(), "tts_codec": self.codec.pin()}
        for name, found in self.adapters.items():
            pin = pins.setdefault(f"tts_{adapter_set(name)[0]}_adapters", found.pin())
            if found.files:
                pin["files"] |= found.files
        return pins

    def credit(self) -> str:
        names = dict.fromkeys(found.name for found in (self.model, self.codec, *self.adapters.values()))
        return f"Spoken by MOSS-TTS with {', '.join(names)}, each on the terms of its own model card."
