"""Gemini's native generateContent."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel, ConfigDict, NonNegativeInt, ValidationError
from pydantic.alias_generators import to_camel

from seamline.services import retry
from seamline.services.api_keys import ApiKey
from seamline.services.judges.protocol import JUDGES, Ending, Endpoint, Piece, Reply, Service
from seamline.services.prices import Usage
from seamline.services.retry import CallFailed

_ENDINGS: dict[str, Ending] = {
    "STOP": "complete",
    "MAX_TOKENS": "truncated",
    "CONTINUATION": "truncated",
    "SAFETY": "refused",
    "RECITATION": "refused",
    "BLOCKLIST": "refused",
    "PROHIBITED_CONTENT": "refused",
    "SPII": "refused",
    "ESCALATION": "refused",
    "MODEL_ARMOR": "refused",
    "IMAGE_SAFETY": "refused",
    "IMAGE_PROHIBITED_CONTENT": "refused",
    "IMAGE_RECITATION": "refused",
}


# The body is read here, since the SDK's own types turn an unknown finish reason into a warning.
class _Wire(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)


class _Part(_Wire):
    text: str | None = None
    thought: bool | None = None


class _Content(_Wire):
    parts: list[_Part] | None = None


class _Candidate(_Wire):
    content: _Content | None = None
    finish_reason: str | None = None


class _Feedback(_Wire):
    block_reason: str | None = None


class _Modality(_Wire):
    modality: str | None = None
    token_count: NonNegativeInt | None = None


class _Usage(_Wire):
    prompt_token_count: NonNegativeInt | None = None
    candidates_token_count: NonNegativeInt | None = None
    thoughts_token_count: NonNegativeInt | None = None
    total_token_count: NonNegativeInt | None = None
    prompt_tokens_details: list[_Modality] | None = None


class _Body(_Wire):
    candidates: list[_Candidate] | None = None
    prompt_feedback: _Feedback | None = None
    usage_metadata: _Usage | None = None
    model_version: str | None = None


@JUDGES.register("gemini")
class Gemini(Service):
    module = "google.genai"
    key = ApiKey("GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL", "https://generativelanguage.googleapis.com")
    audio_tokens_per_s = 32
    # 25 and 32 are documented. Losing two of three clips would leave 16 at most.
    fewest_audio_tokens_per_s = 20

    def __init__(self, endpoint: Endpoint) -> None:
        from google.genai import Client, types

        super().__init__(endpoint)
        options = types.HttpOptions(
            base_url=endpoint.base_url,
            timeout=max(1, round(endpoint.timeout_s * 1000)),
            api_version="v1beta" if endpoint.model.endswith("-latest") else None,  # v1 has no aliases
        )
        self.client = Client(api_key=endpoint.key, vertexai=False, http_options=options)

    @classmethod
    def check(cls, model: str, thinking: str | int | None) -> None:
        if set(model) & set("?&# ") or ".." in model:
            raise ValueError(f"{model!r} is not a Gemini model's name, such as gemini-3.6-flash")

    def ask(self, pieces: Sequence[Piece], schema: dict[str, Any]) -> Reply:
        import httpx2
        from google.genai import errors, types

        parts = [
            types.Part(text=piece)
            if isinstance(piece, str)
            else types.Part.from_bytes(data=piece, mime_type="audio/mp3")
            for piece in pieces
        ]
        config = types.GenerateContentConfig(
            temperature=self.endpoint.temperature,
            max_output_tokens=self.endpoint.max_output_tokens,
            response_mime_type="application/json",
            response_json_schema=schema,
            thinking_config=_thinking(self.endpoint.thinking),
            automatic_function_calling=types.AutomaticFunctionCallingConfig(disable=True),
            automatic_continuation=False,  # it would send, and pay for, calls that no budget sees
            should_return_http_response=True,
        )
        try:
            response = self.client.models.generate_content(
                model=self.endpoint.model, contents=types.Content(role="user", parts=parts), config=config
            )
            assert response.sdk_http_response
            return _reply(_Body.model_validate_json(response.sdk_http_response.body or ""))
        except errors.APIError as error:
            raise _failure(error) from None
        except httpx2.HTTPError as error:
            raise retry.transport_failure(error) from None
        except ValidationError:
            raise retry.malformed() from None


def _thinking(setting: str | int | None) -> Any:
    from google.genai import types

    if isinstance(setting, str):
        return types.ThinkingConfig(thinking_level=types.ThinkingLevel(setting.upper()))
    return None if setting is None else types.ThinkingConfig(thinking_budget=setting)


def _reply(body: _Body) -> Reply:
    usage = _usage(body.usage_metadata or _Usage())
    if body.prompt_feedback and body.prompt_feedback.block_reason:
        return Reply("", "refused", body.prompt_feedback.block_reason, usage, body.model_version)
    candidate = body.candidates[0] if body.candidates else _Candidate()
    reason = candidate.finish_reason or "no finish reason"
    if reason == "PUP_LIMITED_DISABLED":
        raise CallFailed("fatal", f"the account is restricted ({reason})")
    parts = (candidate.content and candidate.content.parts) or []
    text = "".join(part.text or "" for part in parts if not part.thought)
    return Reply(text, _ENDINGS.get(reason, "failed"), reason, usage, body.model_version)


def _usage(given: _Usage) -> Usage:
    audio = None
    if details := given.prompt_tokens_details:
        audio = sum(detail.token_count or 0 for detail in details if detail.modality == "AUDIO")
    prompt, output, thinking = (
        given.prompt_token_count,
        given.candidates_token_count,
        given.thoughts_token_count,
    )
    if prompt is not None and given.total_token_count is not None:
        # The total settles whether the candidates' count already holds the thoughts.
        output = max(given.total_token_count - prompt - (thinking or 0), 0)
    return Usage(prompt, audio, output, thinking)


def _failure(error: Any) -> CallFailed:
    message = str(error.message or error.status)
    inner = error.details.get("error") if isinstance(error.details, dict) else None
    listed = inner.get("details") if isinstance(inner, dict) else None
    details = [detail for detail in listed if isinstance(detail, dict)] if isinstance(listed, list) else []
    # A daily quota comes with a short retry delay too, and a bad key with status 400.
    if error.code == 429 and any("PerDay" in str(detail.get("violations")) for detail in details):
        return CallFailed("fatal", f"the daily quota is used up ({message})")
    if "API key" in message or any(detail.get("reason") == "API_KEY_INVALID" for detail in details):
        return CallFailed("fatal", f"the service refused the key (HTTP {error.code}: {message})")
    failure = retry.http_failure(error.code, message, getattr(error.response, "headers", {}))
    for detail in details:
        if (wait := retry.seconds(detail.get("retryDelay"))) is not None:
            failure.wait_s = max(wait, failure.wait_s or 0)
    return failure
