"""Paid answers on disk: one file per question, holding every reply that it ever got."""

from dataclasses import asdict, dataclass, field
from typing import Literal

from seamline.engine.store import Store
from seamline.services.judges.protocol import Ending
from seamline.services.prices import Usage
from seamline.services.response_cache import ResponseCache
from seamline.stages.label.judge.question import Prompt
from seamline.stages.label.rubric import Answer

# How often a question is paid for, over all runs, while its replies are cut off or unreadable.
MOST_TRIES = 3

# `usage`: the service counted audio tokens. `known_answer`: it counted none, but passed the hearing test.
Heard = Literal["usage", "known_answer", "unproven", "absent"]


@dataclass(frozen=True)
class PaidReply:
    """One reply as it arrived. Its outcome is worked out on reading, so a better reader costs nothing."""

    text: str
    ending: Ending
    reason: str
    usage: Usage
    model_version: str | None
    heard: Heard
    max_output_tokens: int


@dataclass(frozen=True)
class Verdict:
    """A parsed reply. Only the outcome `ok` has answers, and `detail` explains any other."""

    outcome: str
    answers: dict[str, Answer] = field(default_factory=dict)
    detail: str = ""
    paid: PaidReply | None = None


def verdict(paid: PaidReply, prompt: Prompt) -> Verdict:
    if paid.ending != "complete":
        return Verdict("service_error" if paid.ending == "failed" else paid.ending, {}, paid.reason, paid)
    try:
        return Verdict("ok", prompt.read(paid.text), "", paid)
    except ValueError as error:
        return Verdict("unparseable", {}, str(error), paid)


def latest_verdict(
    replies: list[PaidReply], prompt: Prompt, max_output_tokens: int
) -> tuple[Verdict | None, bool]:
    """The latest stored verdict, and whether it settles the question. An unheard answer never counts."""
    verdicts = [verdict(reply, prompt) for reply in replies if reply.heard != "absent"]
    verdicts = [verdict for verdict in verdicts if verdict.outcome != "ok" or _audio_was_heard(verdict)]
    if final := [verdict for verdict in verdicts if verdict.outcome in ("ok", "refused")]:
        return final[-1], True
    tries = [
        verdict
        for verdict in verdicts
        if verdict.outcome == "unparseable"
        or (
            verdict.outcome == "truncated"
            and verdict.paid
            and verdict.paid.max_output_tokens >= max_output_tokens
        )
    ]
    return (verdicts[-1] if verdicts else None), len(tries) >= MOST_TRIES


def _audio_was_heard(given: Verdict) -> bool:
    return given.paid is not None and given.paid.heard in ("usage", "known_answer")


def response_cache(store: Store) -> ResponseCache:
    return ResponseCache(store, "judge", "replies")


def load(store: Store, key: str) -> list[PaidReply]:
    return [
        PaidReply(**answer | {"usage": Usage(**answer["usage"])})
        for answer in response_cache(store).load(key) or ()
    ]


def save(store: Store, key: str, replies: list[PaidReply]) -> None:
    response_cache(store).save(key, [asdict(reply) for reply in replies])
