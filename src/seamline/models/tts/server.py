"""A speech server with OpenAI's `POST /v1/audio/speech`.

Servers drop the fields that they do not know and answer anyway, so the recipe says which kind this one is,
and nothing is sent that its kind is not known to honour.
"""

import base64
import os
from collections.abc import Collection, Sequence
from functools import cached_property
from typing import Any, ClassVar, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, model_validator

from seamline.audio.decode import decode
from seamline.audio.pcm import encode_wav, to_int16
from seamline.engine.runner import Engine
from seamline.errors import BadAudio, InputError, ServiceError, require
from seamline.io.canonical import fingerprint
from seamline.models.tts.backend import BACKENDS, Audio, Backend, Capability, Request, Speech, Synthesizer
from seamline.models.tts.moss import moss_caption
from seamline.services import budget, openai_api
from seamline.services.caller import Address, Caller
from seamline.services.prices import character_price
from seamline.services.redaction import NO_KEY
from seamline.services.response_cache import ResponseCache
from seamline.services.retry import RETRIES, CallFailed
from seamline.settings import Need

SHUTDOWN = (
    "OpenAI has announced that its speech models shut down on 2027-01-06. Stored takes still build after "
    "that, and new ones need another `tts`, such as {kind: piper}"
)
_CAPABILITIES: dict[str, frozenset[Capability]] = {
    "generic": frozenset({"voice"}),
    "openai": frozenset({"voice", "pace", "caption"}),
    "sglang-omni": frozenset({"caption", "reference", "any_speaker"}),
}


@BACKENDS.register("openai")
class SpeechServer(Backend):
    kind: Literal["openai"]
    model: str = Field(min_length=1)
    """The server's name for the model."""
    revision: str | None = None
    """Your label for the server's weights. Change it when they change, to avoid stale cached takes."""
    server: Literal["generic", "openai", "sglang-omni"] = "generic"
    """The kind of server, which decides the fields that are sent."""
    voices: tuple[str, ...] = ()
    """The voices to use, by the names that the server gives them."""
    # The rest changes no take, and stays out of a release.
    base_url: Address | None = None
    """The server's address. By default, OPENAI_BASE_URL."""
    budget_usd: float | None = Field(None, ge=0)
    """The spending limit per run, in US dollars. By default 5, if the model's price is known."""
    max_calls: int | None = Field(None, ge=0)
    """The maximum number of requests per run. By default 10,000, if the price is unknown."""
    concurrency: int | None = Field(None, ge=1, le=256)
    """The maximum number of concurrent requests. By default, the number of workers."""
    timeout_s: float = Field(600, gt=0, le=3600)
    """The timeout of each request, in seconds."""
    retries: int = Field(RETRIES, ge=0, le=20)
    """How often a request is retried after a transient error."""

    @model_validator(mode="after")
    def _has_the_voices_it_needs(self) -> Self:
        if self.server == "sglang-omni" and self.voices:
            raise ValueError("MOSS-TTS on SGLang-Omni has no named voices: remove `voices`")
        if self.server != "sglang-omni" and not self.voices:
            raise ValueError("`voices` should list at least one of the server's voices")
        return self

    @property
    def title(self) -> str:
        return f"{self.model} on a speech server of the kind {self.server}"

    def capabilities(self) -> frozenset[Capability]:
        can = _CAPABILITIES[self.server]
        return can - {"caption"} if self.model.startswith("tts-1") else can

    def cast(self) -> Sequence[str]:
        return sorted(set(self.voices))

    def write_caption(self, character: str | None, direction: str | None, script: str) -> str | None:
        write = moss_caption if self.server == "sglang-omni" else super().write_caption
        return write(character, direction, script)

    @property
    def address(self) -> str | None:
        return self.base_url or os.environ.get(openai_api.KEY.url_variable) or None

    @property
    def is_openai(self) -> bool:
        return self.server == "openai" or urlsplit(self.address or "").hostname == openai_api.HOST

    @property
    def per_character(self) -> float | None:
        """A reply of speech counts no tokens, so only a price by the character can be held to."""
        return character_price(self.model) if self.is_openai else None

    def caps(self) -> tuple[float | None, int | None]:
        if self.budget_usd is not None and self.per_character is None:
            raise InputError(
                f"No price by the character is known for {self.model} on this server, so "
                "`source.tts.budget_usd` cannot be held. Set `max_calls` instead."
            )
        return budget.caps(self.budget_usd, self.max_calls, priced=self.per_character is not None)

    def needs(self) -> list[Need]:
        return [
            Need("extra", "openai"),
            Need("service", f"{self.title}. {SHUTDOWN}" if self.is_openai else self.title),
            Need("money", f"at most {budget.describe(*self.caps())} a run for speech"),
        ]

    def prepare(self) -> None:
        require("openai", "openai", "A speech server")
        self.caps()

    def open(self, adapters: Collection[str]) -> Synthesizer:
        return _Client(self)


def _data_uri(audio: Audio) -> str:
    return f"data:audio/wav;base64,{base64.b64encode(encode_wav(to_int16(audio[0]), audio[1])).decode()}"


class _Client(Synthesizer):
    libraries: ClassVar = ()  # an upgrade of the SDK must not pay for the takes again

    def __init__(self, settings: SpeechServer) -> None:
        self.settings = settings

    def identity(self, request: Request) -> dict[str, Any]:
        return self.settings.model_dump(include={"model", "revision", "server"})

    def executor(self, engine: Engine) -> Caller:
        settings = self.settings
        caps = budget.Budget(*settings.caps(), ("source.tts.budget_usd", "source.tts.max_calls"))
        self.kept = ResponseCache(engine.store, "speech")
        self.caller = Caller(
            engine.budgets.setdefault("speech", caps),
            openai_api.KEY.for_server(settings.address) or NO_KEY,
            settings.concurrency or engine.local.workers,
            settings.retries,
            openai_api.KEY.advice(settings.address),
        )
        return self.caller

    @cached_property
    def _client(self) -> openai_api.Client:
        """Made only when a take is missing, so that a cached build needs no address and no key."""
        address = self.settings.address
        if address is None and self.settings.server != "openai":
            raise InputError(
                "The speech server has no address. Set `source.tts.base_url` or OPENAI_BASE_URL; "
                "for OpenAI's own service, set `server: openai`."
            )
        if address is None and self.caller.key == NO_KEY:
            raise InputError(f"OpenAI's speech service needs a key in OPENAI_API_KEY. {SHUTDOWN}.")
        return openai_api.Client(address, self.caller.key, self.settings.timeout_s)

    def speak(self, request: Request, context: Audio | None) -> Speech:
        settings: dict[str, Any] = {"response_format": "wav"}
        if request.pace != 1:
            settings["speed"] = request.pace
        seeded = self.settings.server == "sglang-omni"
        sent = settings | ({"seed": request.seed} if seeded else {})
        if request.caption:
            sent["instructions"] = request.caption
        if context is not None:
            sent["ref_audio"] = _data_uri(context)
        # The seed tells apart the takes of one text, even where it is not sent.
        key = fingerprint(self.identity(request), request.text, request.voice, request.seed, sent)
        reply = self.kept.once(key, lambda: base64.b64encode(self._ask(request, sent)).decode())
        return Speech(*decode(base64.b64decode(reply)), settings | {"seed_sent": seeded})

    def _ask(self, request: Request, sent: dict[str, Any]) -> bytes:
        client, settings = self._client, self.settings

        def send() -> bytes:
            reply = client.speech(settings.model, request.text, request.voice or "default", sent)
            try:
                decode(reply)
            except BadAudio as error:
                cause = f"it sent something other than whole audio ({error.message})"
                raise CallFailed("fatal", cause, maybe_billed=True) from None
            return reply

        try:
            return self.caller.call(send, lambda: len(request.text) * (settings.per_character or 0))
        except (CallFailed, budget.BudgetSpent) as error:
            notice = f" {SHUTDOWN}." if settings.is_openai else ""
            raise ServiceError(
                f"The speech server stopped: {error.message.rstrip('.')}. Finished takes are stored: "
                f"run the build again to resume.{notice}"
            ) from None

    def resolved(self) -> dict[str, Any]:
        return self.settings.model_dump(
            mode="json", include={"kind", "model", "revision", "server", "voices"}, exclude_none=True
        )

    def pins(self) -> dict[str, dict[str, Any]]:
        return {"tts": self.settings.model_dump(include={"model", "revision", "server"}, exclude_none=True)}

    def credit(self) -> str:
        return f"Spoken by {self.settings.model} on a speech server, on its provider's terms."
