"""What a text-to-speech back end is asked for, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal

import numpy as np

from seamline.engine.executors import Executor
from seamline.engine.runner import Engine
from seamline.kinds import Kinds
from seamline.settings import Settings

Capability = Literal[
    "voice", "pace", "alignment", "caption", "adapters", "reference", "continuation", "any_speaker"
]
# Each completes the sentence "The back end cannot ...".
CAPABILITIES: dict[Capability, str] = {
    "voice": "speak in a named voice",
    "pace": "change its pace",
    "alignment": "tell where a text ends inside a take",
    "caption": "follow a caption",
    "adapters": "apply adapters",
    "reference": "take reference audio",
    "continuation": "continue audio under a caption",
    "any_speaker": "draw an unspecified speaker",
}
Audio = tuple[np.ndarray, int]


@dataclass(frozen=True)
class Request:
    """One take. It holds nothing that the back end has not declared that it can honour."""

    texts: tuple[str, ...]  # with several, the take is spoken in one go and cut between them
    seed: int
    voice: str | None = None
    pace: float = 1.0
    caption: str | None = None
    adapters: dict[str, float] = field(default_factory=dict)
    conditioning: Literal["reference", "continuation"] | None = None
    said: tuple[str, ...] = ()  # the texts of the performance so far, for a continuation

    @property
    def text(self) -> str:
        return " ".join((*self.said, *self.texts))


@dataclass(frozen=True)
class Speech:
    """Mono samples, which may be none. `settings` are those that the model really ran with."""

    samples: np.ndarray
    rate: int
    settings: dict[str, Any]
    gaps: tuple[tuple[int, int], ...] = ()  # the samples between each text and the next


class Synthesizer(ABC):
    """A back end whose models are pinned. A small frozen dataclass, which workers receive."""

    libraries: ClassVar[tuple[str, ...]]
    # Whether a request is the same take on any machine, up to rounding.
    repeatable: ClassVar[bool] = False

    @abstractmethod
    def identity(self, request: Request) -> dict[str, Any]:
        """The pins and settings that affect this take beside the request. Never a path or URL."""

    @abstractmethod
    def speak(self, request: Request, context: Audio | None) -> Speech:
        """`context` is the audio of the request's conditioning."""

    @abstractmethod
    def resolved(self) -> dict[str, Any]:
        """The `tts` section of a release's recipe, with `model` and, where there is one, `revision`."""

    @abstractmethod
    def pins(self) -> dict[str, dict[str, Any]]:
        """Role -> pin, for the provenance."""

    @abstractmethod
    def credit(self) -> str:
        """Who made the model and its voices, and on what terms, as plain text."""

    def parallel(self) -> bool:
        return True

    def executor(self, engine: Engine) -> Executor | None:
        """Called before takes are spoken. A paid service stays with the run, and gives its own threads."""
        return None


class Backend(Settings):
    """The recipe's `tts` section."""

    @property
    @abstractmethod
    def title(self) -> str:
        """The back end's name, for use in a sentence."""

    @abstractmethod
    def capabilities(self) -> frozenset[Capability]: ...

    @abstractmethod
    def open(self, adapters: Collection[str]) -> Synthesizer:
        """Find and pin the models, loading none. `adapters` are those that the plans name."""

    def cast(self) -> Sequence[str]:
        """The named voices."""
        return ()

    def adapter_sets(self) -> Collection[str]:
        return ()

    def write_caption(self, character: str | None, direction: str | None, script: str) -> str | None:
        """Who speaks and how, in the form that the model reads."""
        return "\n".join(filter(None, (character, direction))) or None


BACKENDS: Kinds[Backend] = Kinds("seamline.models.tts")


def adapter_set(adapter: str) -> tuple[str, str]:
    """`burst/sigh` is `sigh` in the set `burst`. A bare name is in the set `emotion`."""
    first, slash, rest = adapter.partition("/")
    return (first, rest) if slash else ("emotion", adapter)
