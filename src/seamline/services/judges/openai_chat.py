"""OpenAI's chat completions with audio, and the local servers that speak the same protocol."""

import base64
from collections.abc import Sequence
from typing import Any

from seamline.services import openai_api, retry
from seamline.services.judges.protocol import JUDGES, Ending, Endpoint, Piece, Reply, Service

_ENDINGS: dict[str, Ending] = {"stop": "complete", "length": "truncated", "content_filter": "refused"}


@JUDGES.register("openai")
class OpenAIChat(Service):
    module, key = "openai", openai_api.KEY
    audio_tokens_per_s = 10  # published for the Realtime API; none is published for chat
    local_servers = True

    def __init__(self, endpoint: Endpoint) -> None:
        super().__init__(endpoint)
        self.client = openai_api.Client(endpoint.base_url, endpoint.key, endpoint.timeout_s)

    @classmethod
    def check(cls, model: str, thinking: str | int | None) -> None:
        if isinstance(thinking, int):
            raise ValueError("with kind openai, thinking is a level: minimal, low, medium or high")

    def ask(self, pieces: Sequence[Piece], schema: dict[str, Any]) -> Reply:
        """The audio models reject `json_schema`, so the prompt alone gives the reply's form."""
        to = self.endpoint
        body = self.client.chat(
            to.model,
            [{"role": "user", "content": [_part(piece) for piece in pieces]}],
            to.max_output_tokens,
            modalities=["text"],
            temperature=to.temperature,
            **({"reasoning_effort": to.thinking} if to.thinking else {}),
        )
        if body is None:
            raise retry.malformed()
        if body.message.refusal:
            return Reply(body.message.refusal, "refused", "refusal", body.billed, body.model)
        reason = body.choice.finish_reason or "no finish reason"
        return Reply(
            body.message.content or "", _ENDINGS.get(reason, "failed"), reason, body.billed, body.model
        )


def _part(piece: Piece) -> dict[str, Any]:
    if isinstance(piece, str):
        return {"type": "text", "text": piece}
    return {"type": "input_audio", "input_audio": {"data": base64.b64encode(piece).decode(), "format": "mp3"}}
