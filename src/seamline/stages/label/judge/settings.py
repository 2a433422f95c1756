"""The `judge` section of a recipe."""

import os
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, StringConstraints, field_validator, model_validator

from seamline.errors import InputError, require
from seamline.io.progress import log
from seamline.sample_types import TRANSITIONS
from seamline.services.budget import DEFAULT_CALLS, DEFAULT_USD, describe
from seamline.services.caller import Address
from seamline.services.judges.protocol import JUDGES, Endpoint, Service
from seamline.services.prices import Prices, token_prices
from seamline.services.redaction import NO_KEY
from seamline.services.retry import RETRIES
from seamline.settings import Need, RecipePath, Settings
from seamline.stages.label.rubric import load_rubric


class JudgeSettings(Settings):
    kind: str = Field(json_schema_extra=lambda schema: schema.update(enum=list(JUDGES.all())))
    """The protocol: `gemini`, or `openai` for chat completions with audio."""
    model: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    """The model's name. Avoid aliases: cached replies are reused even if the alias moves to a new model."""
    rubric: RecipePath | None = None
    """A file of questions and scales for the judge. By default, the built-in rubric."""
    check: RecipePath | None = None
    """The result file of `seamline judge check`, which the dataset card quotes."""
    temperature: float = Field(0.0, ge=0, le=2)
    """The sampling temperature. Some Gemini models are reported to ignore it."""
    thinking: (
        Literal["minimal", "low", "medium", "high"] | Annotated[int, Field(ge=-1, strict=True)] | None
    ) = None
    """The reasoning effort or, for Gemini 2.5, a number of tokens."""
    max_output_tokens: int = Field(4096, ge=1)
    """The maximum length of a reply in tokens, including reasoning."""
    # The rest changes no answer, and stays out of a release.
    base_url: Address | None = None
    """The server's address. By default GOOGLE_GEMINI_BASE_URL or OPENAI_BASE_URL, or else the vendor's."""
    budget_usd: float | None = Field(None, ge=0)
    """The spending limit per run, in US dollars. By default 5, if the model's price is known."""
    max_calls: int | None = Field(None, ge=0)
    """The maximum number of requests per run. By default 10,000, where no price is known."""
    prices: Prices | None = None
    """The model's prices, overriding those in the `genai-prices` package."""
    concurrency: int = Field(4, ge=1, le=64)
    """The maximum number of concurrent requests."""
    timeout_s: float = Field(120, gt=0, le=3600)
    """The timeout of each request, in seconds."""
    retries: int = Field(RETRIES, ge=0, le=20)
    """How often a request is retried after a transient error."""

    @field_validator("kind")
    @classmethod
    def _is_known(cls, kind: str) -> str:
        JUDGES[kind]  # which refuses an unknown one
        return kind.lower()

    @model_validator(mode="after")
    def _fits_the_vendor(self) -> Self:
        self.vendor.check(self.model, self.thinking)
        return self

    @property
    def vendor(self) -> type[Service]:
        return JUDGES[self.kind]

    @property
    def address(self) -> str | None:
        """None stands for the vendor's own service."""
        return self.base_url or os.environ.get(self.vendor.key.url_variable) or None

    @property
    def key(self) -> str | None:
        optional = self.vendor.local_servers and self.address
        return self.vendor.key.for_server(self.address) or (NO_KEY if optional else None)

    @property
    def known_prices(self) -> Prices | None:
        return self.prices or token_prices(self.model, self.address, audio=True)

    @property
    def cap_usd(self) -> float | None:
        """The spending cap. Only a model with no price, on a server that the recipe names, has none."""
        if self.budget_usd is not None:
            return self.budget_usd
        return None if self.address and not self.known_prices else DEFAULT_USD

    @property
    def cap_calls(self) -> int | None:
        return DEFAULT_CALLS if self.max_calls is None and self.cap_usd is None else self.max_calls

    def identity(self) -> dict[str, Any]:
        """The settings that affect an answer, beside the prompt and the audio."""
        return {
            "kind": self.kind,
            "model": self.model,
            "temperature": self.temperature,
            "thinking": self.thinking,
        }

    def endpoint(self) -> Endpoint:
        """Refuse, before the first call, what would make every call fail or go uncounted."""
        require(self.vendor.module, self.kind, f"A judge of the kind {self.kind}")
        if not self.key:
            raise InputError(f"The judge has calls to make and no key. Set {self.vendor.key.variable}.")
        if self.cap_usd is not None:
            self._require_prices()
        return Endpoint(
            self.model,
            self.key,
            self.address,
            self.timeout_s,
            self.max_output_tokens,
            self.temperature,
            self.thinking,
        )

    def _require_prices(self) -> None:
        if not self.known_prices:
            raise InputError(
                f"No price is known for {self.model}, so no budget can be held. Add "
                "`prices: {text: ..., audio: ..., output: ...}` to the judge, in US dollars per million "
                "tokens. For a free server at a base_url, leave budget_usd out instead."
            )

    def needs(self) -> list[Need]:
        where = urlsplit(self.address).hostname if self.address else f"the {self.kind} API"
        return [
            Need("extra", self.kind),
            Need("service", f"{self.model} at {where} ({self.vendor.key.variable})"),
            Need("money", f"at most {describe(self.cap_usd, self.cap_calls)} a run for the judge"),
        ]

    def prepare(self) -> None:
        """A missing key is only a warning, since a run whose answers are all stored needs none."""
        require(self.vendor.module, self.kind, f"A judge of the kind {self.kind}")
        if self.rubric:
            load_rubric(self.rubric, TRANSITIONS)
        if self.budget_usd is not None:
            self._require_prices()
        if not self.key:
            log.warning("%s is not set, so the judge has only its stored answers.", self.vendor.key.variable)
