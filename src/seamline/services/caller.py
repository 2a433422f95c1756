"""Calls to a paid service: within the budget, retried, several at once, and with no key shown."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from multiprocessing.pool import ThreadPool
from typing import Annotated, Any, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, StringConstraints

from seamline.engine.executors import Call
from seamline.io.progress import log
from seamline.services.budget import Budget
from seamline.services.redaction import redact
from seamline.services.retry import LONGEST_WAIT_S, RETRIES, CallFailed, retried

T = TypeVar("T")


class Cancelled(Exception):
    """Another call has stopped the run."""


def checked_address(url: str) -> str:
    parts = urlsplit(url)
    if not (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
        raise ValueError("should be a URL such as http://127.0.0.1:8000/v1")
    return url


Address = Annotated[str, StringConstraints(strip_whitespace=True), AfterValidator(checked_address)]


class Caller:
    """Shared by the threads of one run, and the executor that they come from."""

    def __init__(
        self, budget: Budget, key: str, workers: int, retries: int = RETRIES, advice: str = ""
    ) -> None:
        self._advice = advice  # for a refusal that stops the run
        self.budget, self.key, self.workers, self.retries = budget, key, workers, retries
        self._stopped = threading.Event()
        self._errors: list[BaseException] = []
        self._resume_at = 0.0
        self._lock = threading.Lock()

    def call(
        self,
        send: Callable[[], T],
        most: Callable[[], float] = float,
        billed: Callable[[T], float | None] = lambda _: None,
    ) -> T:
        """`send` makes one attempt. It costs `most` dollars, unless `billed` can tell better."""
        return retried(lambda: self._attempt(send, most, billed), self.retries, self._stopped.wait)

    def _attempt(
        self, send: Callable[[], T], most: Callable[[], float], billed: Callable[[T], float | None]
    ) -> T:
        held, paid = self.budget.reserve(most()), None
        try:
            self._wait_for_turn()
            paid = held
            reply = send()
            paid = held if (known := billed(reply)) is None else known
            return reply
        except CallFailed as failure:
            paid = held if failure.maybe_billed else None
            # Cut only afterwards, or half of a key would stay.
            failure.message = " ".join(redact(failure.message, self.key).split())[:400]
            if failure.kind == "fatal" and self._advice:
                failure.message += f". {self._advice}"
            if failure.wait_s is not None and failure.wait_s <= LONGEST_WAIT_S:
                self._pause(failure.wait_s)
            raise
        finally:
            self.budget.settle(held, most(), paid)

    def _pause(self, seconds: float) -> None:
        """A limit is the account's, so the wait that one call is told holds for them all."""
        if seconds >= 5:
            log.info("The service asks for a wait of %.0f s.", seconds)
        with self._lock:
            self._resume_at = max(self._resume_at, time.monotonic() + seconds)

    def _wait_for_turn(self) -> None:
        while not self._stopped.is_set():
            with self._lock:
                if (left := self._resume_at - time.monotonic()) <= 0:
                    self.budget.attempts += 1
                    return
            self._stopped.wait(left)
        raise Cancelled

    def stop(self, error: BaseException) -> None:
        """No further call starts, and `run` raises the first such error."""
        self._errors.append(error)
        self._stopped.set()

    def run(
        self, function: Callable[..., Any], calls: Iterable[Call], proven: Callable[[], bool] | None = None
    ) -> Iterator[tuple[int, Any]]:
        """One at a time until the service is `proven`, by default by one reply: a bad key costs one call."""

        def guarded(numbered: tuple[int, Call]) -> list[tuple[int, Any]]:
            try:
                return [] if self._stopped.is_set() else [(numbered[0], function(*numbered[1]))]
            except Cancelled:
                pass
            except BaseException as error:
                self.stop(error)
            return []

        proven = proven or (lambda: self.budget.billed > 0)
        # Its threads are daemons, so a second Ctrl-C need not wait for them.
        pool, waiting = ThreadPool(self.workers), enumerate(calls)
        try:
            while not (proven() or self._errors) and (first := next(waiting, None)):
                yield from pool.apply(guarded, (first,))
            for results in pool.imap_unordered(guarded, () if self._errors else waiting):
                yield from results
        except BaseException as error:
            self.stop(error)
            if isinstance(error, KeyboardInterrupt):
                log.warning("Keeping the answers that are on their way. Press Ctrl-C again to drop them.")
            raise
        finally:
            pool.close()
            pool.join()
        if self._errors:
            raise self._errors[0]

    def close(self) -> None:
        """Nothing outlives a `run`."""
