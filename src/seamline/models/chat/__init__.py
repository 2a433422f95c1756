"""Language models that answer a text prompt: in this process, or behind a chat server."""

from dataclasses import dataclass

TEMPERATURE = 0.7


@dataclass(frozen=True)
class Turn:
    """One prompt. A local model gives the likeliest of `choices`; a server is only asked for one of them."""

    prompt: str
    seed: int
    max_tokens: int
    choices: tuple[str, ...] = ()

    @property
    def messages(self) -> list[dict[str, str]]:
        return [{"role": "user", "content": self.prompt}]
