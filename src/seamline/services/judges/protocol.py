"""What every judge service is asked and what it answers, whichever vendor's words it uses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from seamline.kinds import Kinds
from seamline.services.api_keys import ApiKey
from seamline.services.prices import Usage

Ending = Literal["complete", "refused", "truncated", "failed"]
Piece = str | bytes  # text, or one MP3 file


@dataclass(frozen=True)
class Endpoint:
    model: str
    key: str
    base_url: str | None
    timeout_s: float
    max_output_tokens: int
    temperature: float
    thinking: str | int | None


@dataclass(frozen=True)
class Reply:
    text: str
    ending: Ending
    reason: str  # the vendor's own word for the ending
    usage: Usage
    model_version: str | None


class Service(ABC):
    """A kind of judge. Its module imports the SDK only once it is made."""

    module: ClassVar[str]
    key: ClassVar[ApiKey]
    audio_tokens_per_s: ClassVar[float]  # for estimates
    fewest_audio_tokens_per_s: ClassVar[float] = 0  # a count below this suggests that audio was cut
    local_servers: ClassVar[bool] = False  # whether some speak its protocol, and take no key
    client: Any

    def __init__(self, endpoint: Endpoint) -> None:
        self.endpoint = endpoint

    @classmethod
    @abstractmethod
    def check(cls, model: str, thinking: str | int | None) -> None:
        """Raise ValueError for settings that this kind cannot send."""

    @abstractmethod
    def ask(self, pieces: Sequence[Piece], schema: dict[str, Any]) -> Reply:
        """Make exactly one attempt, so that the caller can count each."""

    def close(self) -> None:
        self.client.close()


JUDGES: Kinds[Service] = Kinds("seamline.services.judges")
