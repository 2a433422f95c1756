"""A hard cap on one run's spending: a call starts only when the most that it could cost is set aside."""

import math
import threading

from seamline.errors import ServiceError
from seamline.io.markup import plural

DEFAULT_USD = 5.0
DEFAULT_CALLS = 10_000


class BudgetSpent(ServiceError):
    pass


def caps(usd: float | None, calls: int | None, *, priced: bool) -> tuple[float | None, int | None]:
    """The caps, with a default in dollars where a price is known, and otherwise in calls."""
    if priced:
        return DEFAULT_USD if usd is None else usd, calls
    return None, DEFAULT_CALLS if calls is None else calls


def describe(usd: float | None, calls: int | None) -> str:
    return " and ".join(
        ([] if usd is None else [f"${usd:g}"]) + ([] if calls is None else [f"{plural(calls, 'call')}"])
    )


class Budget:
    """`keys` are what the user would change to raise the two caps."""

    def __init__(
        self, usd: float | None, calls: int | None = None, keys: tuple[str, str] = ("budget_usd", "max_calls")
    ) -> None:
        self.cap = math.inf if usd is None else usd
        self.most_calls = math.inf if calls is None else calls
        self.keys = keys
        self.spent = 0.0
        self.attempts = 0
        self.billed = 0  # the attempts that were answered, or may have been
        self._held: list[float] = []
        self._overrun = 1.0  # how far a server has billed beyond what we took for the most
        self._changed = threading.Condition()

    def _exceeded_cap(self, most: float) -> str | None:
        if self.billed + len(self._held) >= self.most_calls:
            return f"its limit of {self.most_calls} calls is reached. {self.keys[1]} is the cap on each run"
        if self.spent + sum(self._held) + most > self.cap:
            return (
                f"its budget of ${self.cap:g} is reached: ${self.spent:.4f} is spent, and the "
                f"next call could cost ${most:.4f}. {self.keys[0]} is the cap on each run"
            )
        return None

    def reserve(self, most: float) -> float:
        """Wait for calls in flight to hand back what they did not use, and fail if that is not enough."""
        with self._changed:
            while obstacle := self._exceeded_cap(most * self._overrun):
                if not self._held:
                    raise BudgetSpent(obstacle)
                self._changed.wait()
            self._held.append(most * self._overrun)
            return self._held[-1]

    def settle(self, held: float, most: float, paid: float | None) -> None:
        """`paid` is None for an attempt that the service turned away."""
        with self._changed:
            self._held.remove(held)
            if paid is not None:
                self.spent += paid
                self.billed += 1
                if most:
                    self._overrun = max(self._overrun, paid / most)
            self._changed.notify_all()
