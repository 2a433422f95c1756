"""How training went: the reward on the taught speakers, beside accuracy on the validation speakers."""

from collections.abc import Sequence
from itertools import groupby
from statistics import fmean
from typing import Any

from seamline.models.chat.lessons import PHASE_NAMES
from seamline.pages.svg.lines import line_plot

History = Sequence[dict[str, Any]]
_SMOOTHED_OVER = 15  # steps


def _recent_reward(entries: History) -> float:
    return fmean(entry["reward"] for entry in entries[-_SMOOTHED_OVER:] if entry["reward"] is not None)


def phases_of(history: History) -> list[dict[str, Any]]:
    """Where each phase ended. The first is the untrained model."""
    phases = []
    for phase, grouped in groupby(history, lambda entry: entry["phase"]):
        entries = list(grouped)
        reward = _recent_reward(entries) if phase else None
        steps = len(entries) if phase else 0
        phases.append(
            {"phase": phase, "steps": steps, "reward": reward, "validation": entries[-1]["validation"]}
        )
    return phases


def best_phase(history: History) -> str:
    """The one that ended with the highest validation accuracy. Of equals, the earlier."""
    return str(max(phases_of(history)[1:], key=lambda phase: phase["validation"])["phase"])


def plot(condition: str, history: History, chance: float) -> bytes:
    """A reward that climbs away from the validation accuracy is memorising."""
    curves: dict[str, list[tuple[float, float]]] = {
        "Validation accuracy": [
            (entry["step"], entry["validation"]) for entry in history if "validation" in entry
        ]
    }
    for phase, grouped in groupby(history[1:], lambda entry: entry["phase"]):
        entries = list(grouped)
        curves[f"Reward, {PHASE_NAMES[phase]}"] = [
            (entry["step"], _recent_reward(entries[:end])) for end, entry in enumerate(entries, 1)
        ]
    return line_plot(f"Trained with {condition}", "Step", "Reward or accuracy", curves, chance)
