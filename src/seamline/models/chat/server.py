"""A chat model behind `POST /v1/chat/completions`. Its replies may cost money, so pruning keeps them."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from seamline.engine.store import Store
from seamline.errors import InputError, ServiceError, require
from seamline.io import progress
from seamline.io.canonical import fingerprint
from seamline.models.chat import TEMPERATURE, Turn
from seamline.services import budget, openai_api
from seamline.services.caller import Caller, checked_address
from seamline.services.prices import Prices, Usage, cost, token_prices
from seamline.services.redaction import NO_KEY, without_key
from seamline.services.response_cache import ResponseCache
from seamline.services.retry import CallFailed

_AT_ONCE = 4
_TIMEOUT_S = 120
_TOKENS_AROUND_A_PROMPT = 128  # for the chat template


@dataclass(frozen=True)
class ChatServer:
    """`revision` is the user's word for the weights behind the name, which no server reports."""

    base_url: str
    model: str
    revision: str | None = None
    budget_usd: float | None = None
    max_calls: int | None = None

    def __post_init__(self) -> None:
        require("openai", "openai", "A chat server")
        try:
            checked_address(self.base_url)
        except ValueError:
            raise InputError(
                "--base-url should start with http:// or https:// and a host, and usually ends in /v1."
            ) from None
        if self.budget_usd is not None and not self._prices():
            raise InputError(
                f"No price is known for {self.model}, so --budget-usd cannot be held. Use --max-calls."
            )

    def _prices(self) -> Prices | None:
        return token_prices(self.model, self.base_url)

    def _key(self, turn: Turn) -> str:
        return fingerprint(self.model, self.revision, turn.messages, turn.seed, turn.max_tokens, TEMPERATURE)

    def ask(self, store: Store, turns: Sequence[Turn]) -> list[str]:
        """One call of this is one run, with a budget of its own."""
        kept = ResponseCache(store, "chat", "text")
        replies = {turn: kept.load(self._key(turn)) for turn in turns}
        if missing := [turn for turn, reply in replies.items() if reply is None]:
            caps = budget.caps(self.budget_usd, self.max_calls, priced=bool(self._prices()))
            progress.log.info("The probe spends at most %s in this run.", budget.describe(*caps))
            key = openai_api.KEY.for_server(self.base_url) or NO_KEY
            limits = budget.Budget(*caps, ("--budget-usd", "--max-calls"))
            caller = Caller(limits, key, _AT_ONCE, advice=openai_api.KEY.advice(self.base_url))
            client = openai_api.Client(self.base_url, key, _TIMEOUT_S)

            def answer(turn: Turn) -> str:
                return str(kept.once(self._key(turn), lambda: self._ask(caller, client, turn)))

            with closing(client), progress.bar("Asking the server", len(missing)) as advance:
                for index, reply in caller.run(answer, zip(missing)):
                    replies[missing[index]] = reply
                    advance(1)
        return [replies[turn] for turn in turns]

    def _ask(self, caller: Caller, client: openai_api.Client, turn: Turn) -> str:
        def send() -> openai_api.Completion:
            body = client.chat(
                self.model, turn.messages, turn.max_tokens, temperature=TEMPERATURE, seed=turn.seed
            )
            if body is None or body.choice.message is None:
                cause = "it sent something other than a chat completion; does --base-url end in /v1?"
                raise CallFailed("fatal", cause, maybe_billed=True)
            return body

        def billed(body: openai_api.Completion) -> float | None:
            usage = body.billed
            return None if usage.input is None or usage.output is None else dollars(usage)

        def dollars(usage: Usage) -> float:
            return cost(self._prices(), Usage(usage.input, 0, usage.output, usage.thinking))

        most = Usage(len(turn.prompt.encode()) + _TOKENS_AROUND_A_PROMPT, 0, turn.max_tokens)
        try:
            body = caller.call(send, lambda: dollars(most), billed)
        except (CallFailed, budget.BudgetSpent) as error:
            raise ServiceError(
                f"The chat server stopped: {error.message.rstrip('.')}. Replies so far are stored: "
                "run the probe again to resume."
            ) from None
        return without_key((body.message.content or "").strip(), caller.key)
