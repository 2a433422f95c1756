"""What tokens and speech cost today, from the dated lists of genai-prices. They need no network."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from pydantic import NonNegativeFloat

from seamline.settings import Settings

Hearing = Literal["confirmed", "absent", "unreported"]


class Prices(Settings):
    """US dollars per million tokens. Thinking counts as output, and audio with no price as text."""

    text: NonNegativeFloat
    """US dollars for a million tokens of text input."""
    audio: NonNegativeFloat | None = None
    """US dollars for a million tokens of audio input. By default, the price of text."""
    output: NonNegativeFloat
    """US dollars for a million tokens of output."""


@dataclass(frozen=True)
class Usage:
    """Tokens as billed. `input` includes `audio`; `output` excludes `thinking`. None means unreported."""

    input: int | None = None
    audio: int | None = None
    output: int | None = None
    thinking: int | None = None

    @property
    def hearing(self) -> Hearing:
        return "unreported" if self.audio is None else "confirmed" if self.audio > 0 else "absent"


def now() -> datetime:
    return datetime.now(UTC)


def today() -> str:
    return now().date().isoformat()


def _listed(model: str, **provider: Any) -> dict[str, float]:
    from genai_prices import Usage, calc_price

    name = model.removeprefix("models/")
    try:
        found = calc_price(Usage(), name, genai_request_timestamp=now(), **provider)
    except LookupError:
        return {}
    # A higher tier starts at 200,000 tokens, which no request of ours comes near.
    return {
        unit: float(getattr(price, "base", price)) for unit, price in vars(found.model_price).items() if price
    }


def token_prices(model: str, address: str | None = None, *, audio: bool = False) -> Prices | None:
    """The prices of the provider at that address, or else the maker's: a proxy passes them on."""
    found = (_listed(model, provider_api_url=address) if address else {}) or _listed(
        model, provider_id="google"
    )
    if not found:
        found = _listed(model, provider_id="openai")
        if audio and "input_audio_mtok" not in found:
            return None  # OpenAI bills audio at many times the price of text
    if not {"input_mtok", "output_mtok"} <= found.keys():
        return None
    return Prices(text=found["input_mtok"], audio=found.get("input_audio_mtok"), output=found["output_mtok"])


def character_price(model: str) -> float | None:
    """US dollars per character, for the OpenAI speech models that are billed that way."""
    listed = _listed(model, provider_id="openai").get("input_mchars")
    return listed and listed / 1e6


def cost(prices: Prices | None, usage: Usage) -> float:
    """Input whose share of audio is unreported is all charged at the higher price."""
    if prices is None:
        return 0.0
    given, per_audio = usage.input or 0, prices.text if prices.audio is None else prices.audio
    if usage.audio is None:
        heard = given * max(per_audio, prices.text)
    else:
        heard = usage.audio * per_audio + max(given - usage.audio, 0) * prices.text
    return (heard + ((usage.output or 0) + (usage.thinking or 0)) * prices.output) / 1e6
