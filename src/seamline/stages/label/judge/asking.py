"""Get a verdict on each question: from the paid answers where they have one, and else from the service."""

import threading
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from seamline.engine.runner import Engine
from seamline.errors import ServiceError
from seamline.io import progress
from seamline.io.canonical import fingerprint
from seamline.services.budget import Budget, BudgetSpent
from seamline.services.caller import Caller
from seamline.services.judges.protocol import Piece, Reply
from seamline.services.prices import cost
from seamline.services.redaction import without_key
from seamline.services.retry import CallFailed
from seamline.stages.label.judge import answers, hearing
from seamline.stages.label.judge.answers import Heard, PaidReply, Verdict
from seamline.stages.label.judge.hearing import NotHeard
from seamline.stages.label.judge.question import Prompt, Question
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.judge.tokens import most_usage

# This many questions in a row with no reply are an outage, not a trait of those samples.
OUTAGE = 3
_HEARD: dict[str, Heard] = {"confirmed": "usage", "unreported": "unproven", "absent": "absent"}


class _Outage(ServiceError):
    pass


@dataclass(frozen=True)
class JudgeResults:
    verdicts: list[Verdict]  # in the questions' order
    reused: int
    calls: int = 0
    spent_usd: float = 0.0


def ask(
    questions: Sequence[Question], settings: JudgeSettings, engine: Engine, *, fresh: bool = False
) -> JudgeResults:
    """Get the verdicts. Cached ones need no key and no SDK. `fresh` asks everything again."""
    identity, store = settings.identity(), engine.store
    budget = engine.budgets.setdefault("judge", Budget(settings.cap_usd, settings.cap_calls))
    keys = [question.key(identity) for question in questions]
    missing = dict(zip(keys, questions, strict=True))
    found: dict[str, Verdict] = {}

    def look_up() -> None:
        for key, question in list(missing.items()):
            verdict, settled = answers.latest_verdict(
                answers.load(store, key), question.prompt, settings.max_output_tokens
            )
            if verdict:
                found[key] = verdict
            if settled:
                del missing[key]

    if not fresh:
        look_up()
    if missing and not settings.key and missing.keys() <= found.keys():
        variable = settings.vendor.key.variable
        progress.log.warning(
            "%d failed replies are not asked for again: %s is not set.", len(missing), variable
        )
        missing.clear()
    if not missing:
        return JudgeResults([found[key] for key in keys], len(keys), budget.attempts, budget.spent)

    # Two builds that share a cache take turns at a judge, so that neither pays for the other's answers.
    waiting = "Waiting for another run that is asking the same judge."
    with answers.response_cache(store).alone(fingerprint(identity)[:16], waiting):
        if not fresh:
            look_up()  # another build may have paid for some meanwhile
        reused = sum(key not in missing for key in keys)
        found |= _Run(settings, engine, budget, len(set(keys)), len(set(keys)) - len(missing)).finish(missing)
    return JudgeResults([found[key] for key in keys], reused, budget.attempts, budget.spent)


class _Run:
    def __init__(
        self, settings: JudgeSettings, engine: Engine, budget: Budget, total: int, answered: int
    ) -> None:
        self.settings, self.store, self.total, self.answered = settings, engine.store, total, answered
        self.service = settings.vendor(settings.endpoint())
        key, advice = self.service.endpoint.key, settings.vendor.key.advice(settings.address)
        self.caller = Caller(budget, key, settings.concurrency, settings.retries, advice)
        self.failures_in_a_row = 0
        self.hears = False
        self.passed_test = False
        self.lock, self.testing = threading.Lock(), threading.Lock()

    def finish(self, questions: dict[str, Question]) -> dict[str, Verdict]:
        keys, verdicts = list(questions), {}
        try:
            with closing(self.service), progress.bar("Judging", len(keys)) as advance:
                # One call at a time until one is heard, so that a deaf endpoint costs one call.
                for index, verdict in self.caller.run(self._answer, questions.items(), lambda: self.hears):
                    verdicts[keys[index]] = verdict
                    advance(1)
            if verdicts and not self.answered:
                raise _Outage(f"no call got a reply: {next(iter(verdicts.values())).detail}")
        except (CallFailed, BudgetSpent, _Outage) as error:
            raise ServiceError(
                f"The judge stopped: {error.message.rstrip('.')}. {self.answered} of {self.total} "
                "questions have a stored reply, and running again asks only for the rest."
            ) from None
        return verdicts

    def _call(self, prompt: Prompt, pieces: Sequence[Piece], seconds: float) -> Reply:
        settings = self.settings
        most = most_usage(prompt, seconds, settings.max_output_tokens)

        def billed(reply: Reply) -> float | None:
            told = reply.usage.input is not None and (
                reply.usage.output is not None or reply.ending == "refused"
            )
            return cost(settings.known_prices, reply.usage) if told else None

        # Prices are looked up for each attempt: a run may cross the day on which they change.
        reply = self.caller.call(
            lambda: self.service.ask(pieces, prompt.schema), lambda: cost(settings.known_prices, most), billed
        )
        key, version = self.caller.key, reply.model_version
        text, reason = without_key(reply.text, key), without_key(reply.reason, key)
        return replace(reply, text=text, reason=reason, model_version=version and without_key(version, key))

    def _answer(self, key: str, question: Question) -> Verdict:
        try:
            reply = self._call(question.prompt, question.pieces(self.store), question.seconds)
        except CallFailed as failure:
            if failure.kind == "fatal":
                raise
            self._count_failure(failure.message, concerns_request=failure.kind == "rejected")
            return Verdict("service_error", {}, failure.message)

        heard = _HEARD[reply.usage.hearing]
        if heard == "absent" and reply.ending in ("refused", "failed"):
            heard = "unproven"  # a blocked prompt is never tokenised
        if heard == "unproven" and self.passed_test:
            heard = "known_answer"
        limit = self.settings.max_output_tokens
        paid = PaidReply(
            reply.text, reply.ending, reply.reason, reply.usage, reply.model_version, heard, limit
        )
        earlier = answers.load(self.store, key)
        answers.save(self.store, key, [*earlier, paid])
        if heard == "absent":
            raise NotHeard("The service answered, but its usage shows that no audio arrived.")
        verdict = answers.verdict(paid, question.prompt)
        if verdict.outcome == "service_error":
            self._count_failure(f"the reply ended with {reply.reason}", concerns_request=True)
            return verdict
        if verdict.outcome == "ok" and heard == "unproven":
            self._test_hearing(question)
            paid = replace(paid, heard="known_answer")
            answers.save(self.store, key, [*earlier, paid])
        with self.lock:
            self.answered += 1
            self.failures_in_a_row = 0
            self.hears |= paid.heard in ("usage", "known_answer")
        return replace(verdict, paid=paid)

    def _count_failure(self, message: str, *, concerns_request: bool) -> None:
        with self.lock:
            # Once other requests have worked, a rejection is about this sample alone.
            self.failures_in_a_row += not (concerns_request and self.answered)
            if self.failures_in_a_row >= OUTAGE:
                raise _Outage(f"{OUTAGE} questions in a row got no reply: {message}")
        if message.startswith("no connection"):
            raise _Outage(f"{message}. Check base_url and the network")

    def _test_hearing(self, like: Question) -> None:
        """Test that audio reaches the model. Never cached, since the server's model may change."""
        with self.testing:
            if self.passed_test:
                return
            for prompt, pieces, right in hearing.rounds(like, self.store):
                reply = self._call(prompt, pieces, hearing.SECONDS * len(right))
                try:
                    given = prompt.read(reply.text) if reply.ending == "complete" else None
                except ValueError:
                    given = None
                if given != right:
                    error = NotHeard(
                        "The service does not report whether audio arrived, and the model failed the "
                        f"known-answer test: played {', '.join(right.values())}, it replied "
                        f"{reply.text!r:.200} ({reply.reason})."
                    )
                    self.caller.stop(error)  # before another thread starts the test again
                    raise error
            self.passed_test = True
