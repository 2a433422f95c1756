"""What an adapter is taught, step by step, and what came of it. Nothing here needs torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

WARM_START, GRPO = "warm_start", "grpo"
PHASE_NAMES = {None: "untrained", WARM_START: "warm start", GRPO: "GRPO"}
SETTINGS: dict[str, Any] = {
    "rank": 8,
    "alpha": 32,
    "upper_layers": 0.75,  # the backward pass stops at the lowest layer that learns
    "learning_rate": {WARM_START: 3e-3, GRPO: 3e-4},
    "group": 8,  # answers drawn for each prompt in GRPO
    "checks": {WARM_START: 4, GRPO: 2},  # on the validation speakers
    "seed": 0,
}


@dataclass(frozen=True)
class Example:
    """A batch of `aside` examples is taught, and its reward is not reported."""

    prompt: str
    answer: str
    aside: bool = False


@dataclass(frozen=True)
class Lessons:
    choices: tuple[str, ...]
    phases: dict[str, Sequence[Sequence[Example]]]  # in order, each with a batch for every step
    validation: Sequence[Example]


@dataclass(frozen=True)
class Trained:
    lora: dict[str, Any]  # peft's settings
    weights: dict[str, bytes]  # as safetensors, at the end of each phase
    history: list[dict[str, Any]]  # `step`, `phase`, `reward`, and `validation` where it was measured
