"""The one client for OpenAI's protocol, which local servers speak too: chat completions, and speech."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pydantic import BaseModel, NonNegativeInt, ValidationError

from seamline.errors import InputError
from seamline.services import retry
from seamline.services.api_keys import ApiKey
from seamline.services.prices import Usage
from seamline.services.redaction import redact
from seamline.services.retry import CallFailed

HOST = "api.openai.com"
KEY = ApiKey("OPENAI_API_KEY", "OPENAI_BASE_URL", f"https://{HOST}/v1")


# The SDK checks no reply, and has no name for vLLM's count of audio tokens.
class _Message(BaseModel):
    content: str | None = None
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _Details(BaseModel):
    audio_tokens: NonNegativeInt | None = None
    multimodal_tokens: dict[str, NonNegativeInt | None] | None = None
    reasoning_tokens: NonNegativeInt | None = None


class _Usage(BaseModel):
    prompt_tokens: NonNegativeInt | None = None
    completion_tokens: NonNegativeInt | None = None
    prompt_tokens_details: _Details | None = None
    completion_tokens_details: _Details | None = None


class Completion(BaseModel):
    choices: list[_Choice] | None = None
    usage: _Usage | None = None
    model: str | None = None

    @property
    def choice(self) -> _Choice:
        return self.choices[0] if self.choices else _Choice()

    @property
    def message(self) -> _Message:
        return self.choice.message or _Message()

    @property
    def billed(self) -> Usage:
        given = self.usage or _Usage()
        details = given.prompt_tokens_details or _Details()
        audio = details.audio_tokens
        if not audio and details.multimodal_tokens is not None:
            audio = details.multimodal_tokens.get("audio") or 0
        thinking = (given.completion_tokens_details or _Details()).reasoning_tokens
        output = given.completion_tokens
        return Usage(given.prompt_tokens, audio, output and max(output - (thinking or 0), 0), thinking)


class Client:
    """Each method makes exactly one attempt, so that the caller can count each."""

    def __init__(self, address: str | None, key: str, timeout_s: float) -> None:
        import openai

        try:
            # Given no address, the SDK would take an empty OPENAI_BASE_URL for one.
            self._sdk = openai.OpenAI(
                base_url=address or KEY.vendor_url, api_key=key, timeout=timeout_s, max_retries=0
            )
        except Exception as error:  # the SDK lets its HTTP library's own error through
            raise InputError(f"The server's address is not a URL: {redact(str(error), key)}") from None

    def chat(self, model: str, messages: Any, max_tokens: int, **options: Any) -> Completion | None:
        """None where the reply is not this protocol's."""
        # Local servers know only the older name, and would otherwise write without a limit.
        limit = "max_completion_tokens" if self._sdk.base_url.host == HOST else "max_tokens"
        with _failures():
            response = self._sdk.chat.completions.with_raw_response.create(
                model=model, messages=messages, extra_body={limit: max_tokens}, **options
            )
        try:
            return Completion.model_validate_json(response.http_response.content)
        except ValidationError:
            return None

    def speech(self, model: str, text: str, voice: str, more: dict[str, Any]) -> bytes:
        with _failures():
            return self._sdk.audio.speech.create(
                model=model, input=text, voice=voice, extra_body=more
            ).content

    def close(self) -> None:
        self._sdk.close()


@contextmanager
def _failures() -> Iterator[None]:
    import openai

    try:
        yield
    except openai.APIStatusError as error:
        raise _failure(error) from None
    except openai.APIConnectionError as error:
        cause = error.__cause__
        raise retry.transport_failure(cause if isinstance(cause, Exception) else error) from None


def _failure(error: Any) -> CallFailed:
    message = str(error.body.get("message", error.body) if isinstance(error.body, dict) else error.message)
    if "insufficient_quota" in (error.code, error.type):
        return CallFailed("fatal", f"the account's quota is used up ({message})")
    if error.status_code == 429 and "per day" in message.lower():
        return CallFailed("fatal", f"the daily quota is used up ({message})")
    return retry.http_failure(error.status_code, message, error.response.headers)
