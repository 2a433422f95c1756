"""The one comparison that decides the finding. The plan fixes it, so no result can choose it."""

from typing import Any

from seamline.studies.probe.conditions import SHUFFLED

ACCURACY = "accuracy on held-out speakers"


def verdict(gap: dict[str, Any], measure: str) -> dict[str, Any]:
    low, high = gap["interval"] or (0, 0)
    finding = "own_cues_better" if low > 0 else "shuffled_better" if high < 0 else "no_difference_shown"
    return gap | {"measure": measure, "finding": finding if gap["interval"] else "too_few_clips"}


def main_test(scores: dict[str, Any]) -> dict[str, Any]:
    if "held_out" in scores:
        return verdict(scores["held_out"]["own_cues_minus"][SHUFFLED], ACCURACY)
    reference, measures = next(iter(scores["similarity"].items()))
    name = "embedding" if "embedding" in measures else "lexical"
    measure = f"{name} similarity to the replies under {reference}"
    return verdict(measures[name]["own_cues_minus"][SHUFFLED], measure)
