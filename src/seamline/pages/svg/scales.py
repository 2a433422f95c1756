"""From values to places along an axis, and the round values that label it."""

import math
from dataclasses import dataclass

_MOST_DECADES = 8


def round_step(least: float) -> float:
    """The smallest of 1, 2 and 5 times a power of ten that reaches `least`."""
    unit = 10.0 ** math.floor(math.log10(least))
    return next(unit * factor for factor in (1, 2, 5, 10) if unit * factor >= least)


def label(value: float) -> str:
    return f"{value + 0.0:,.10g}".replace("-", "−")


@dataclass(frozen=True)
class Scale:
    """`low` and `high` differ, and are drawn at `start` and `end`."""

    low: float
    high: float
    start: float
    end: float
    log: bool = False

    def __call__(self, value: float) -> float:
        low, high, value = (
            math.log10(number) if self.log else number for number in (self.low, self.high, value)
        )
        return self.start + (value - low) / (high - low) * (self.end - self.start)

    def ticks(self, most: int, whole: bool = False) -> list[float]:
        if self.log:
            first, last = math.ceil(math.log10(self.low) - 1e-9), math.floor(math.log10(self.high) + 1e-9)
            return [10.0**power for power in range(first, last + 1, 1 + (last - first) // _MOST_DECADES)]
        step = round_step(max((self.high - self.low) / most, whole))
        first, last = math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9)
        return [index * step for index in range(first, last + 1)]
