"""How many tokens a question takes: likely, for an estimate, and at most, for the budget."""

import math

from seamline.services.prices import Usage
from seamline.stages.label.judge.question import Prompt

# Above any published rate, for what is set aside.
_MOST_AUDIO_TOKENS_PER_S = 32
_MP3_PADDING_S = 0.2
_TOKENS_AROUND_A_CLIP = 16
# For estimates only: a reply with some thinking.
TYPICAL_OUTPUT_TOKENS = 600


def _prompt_bytes(prompt: Prompt) -> int:
    return len((prompt.text + "".join(prompt.captions) + str(prompt.schema)).encode())


def likely_usage(prompt: Prompt, seconds: float, tokens_per_s: float, max_output_tokens: int) -> Usage:
    audio = math.ceil(seconds * tokens_per_s)
    return Usage(audio + _prompt_bytes(prompt) // 4, audio, min(TYPICAL_OUTPUT_TOKENS, max_output_tokens))


def most_usage(prompt: Prompt, seconds: float, max_output_tokens: int) -> Usage:
    """No tokeniser makes more than one token of a byte, and the output limit covers thinking."""
    clips = len(prompt.captions)
    audio = (
        math.ceil((seconds + clips * _MP3_PADDING_S) * _MOST_AUDIO_TOKENS_PER_S)
        + clips * _TOKENS_AROUND_A_CLIP
    )
    return Usage(audio + _prompt_bytes(prompt), audio, max_output_tokens)
