"""The conditions, and their prompts. A prompt never says which condition it belongs to."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Any

import numpy as np

from seamline.io.canonical import derive_seed, fingerprint
from seamline.stages.measure.cues import grades
from seamline.studies.probe.clips import Clip

ORIGINAL, FLAT, OWN, SHUFFLED, CONTRAST, HEAD, GOLD = (
    "original",
    "flat",
    "own_cues",
    "shuffled_cues",
    "contrast_cues",
    "head_cues",
    "gold",
)
REPLY_QUESTION = "Answer them in one or two sentences."
_LARGEST_ASSIGNMENT = 2000

Donors = dict[str, Clip]  # uid -> the clip whose cues it is shown with


def derangement(clips: Sequence[Clip], seed: int) -> Donors:
    """One cycle through a seeded order: each clip's cues are used once, and never for itself."""
    order = sorted(clips, key=lambda clip: fingerprint("derangement", seed, clip.uid))
    return {clip.uid: donor for clip, donor in zip(order, [*order[1:], order[0]], strict=True)}


def most_contrasting(clips: Sequence[Clip]) -> Donors:
    """The derangement whose cues, word by word, lie furthest from the clips' own."""
    from scipy.optimize import linear_sum_assignment
    from scipy.spatial.distance import cdist

    donors: Donors = {}
    order = sorted(clips, key=lambda clip: fingerprint(clip.uid))
    blocks = -(-len(order) // _LARGEST_ASSIGNMENT)
    for block in (order[start::blocks] for start in range(blocks)):
        graded = [grades(clip.cues) for clip in block]
        names = sorted({name for cues in graded for name in cues})
        points = [[cues.get(name, 0) for name in names] for cues in graded]
        distances = cdist(points, points, "cityblock")
        np.fill_diagonal(distances, -np.inf)
        _, chosen = linear_sum_assignment(distances, maximize=True)
        donors |= {clip.uid: block[index] for clip, index in zip(block, chosen, strict=True)}
    return donors


def overlap(clips: Sequence[Clip], assignments: Sequence[Donors]) -> dict[str, Any]:
    """How much borrowed cues still tell the truth. The more they do, the weaker the control."""
    pairs = [(clip, donors[clip.uid]) for donors in assignments for clip in clips]
    graded = {clip.uid: set(grades(clip.cues).items()) for clip in clips}
    shared = [len(graded[clip.uid] & graded[donor.uid]) / len(graded[clip.uid]) for clip, donor in pairs]
    return {
        "cue_words": fmean(shared),
        "all_cue_words": fmean(share == 1 for share in shared),
        "label": fmean(clip.label == donor.label for clip, donor in pairs) if clips[0].label else None,
        "text": fmean(clip.flat == donor.flat for clip, donor in pairs),
    }


@dataclass(frozen=True)
class Wording:
    """`column` names the gold label, where there is one. With `choices`, the question asks for it."""

    question: str
    column: str | None
    choices: tuple[str, ...] = ()

    def prompt(self, condition: str, clip: Clip, donor: Clip, seed: int) -> str:
        lines = [f'Someone says: "{clip.text if condition == ORIGINAL else clip.flat}"']
        if condition == GOLD:
            lines.append(f"{_in_words(self.column or '').capitalize()}: {clip.label}")
        elif condition not in (ORIGINAL, FLAT):
            lines.append(f"How it sounds: {donor.cues}")
        if condition == HEAD:
            lines.append(f"A voice classifier suggests: {donor.heard}")
        lines.append(self.question)
        if self.choices:
            lines.append(f"Answer with exactly one of: {', '.join(self.order(clip, seed))}.")
        return "\n".join(lines)

    def order(self, clip: Clip, seed: int) -> list[str]:
        """Models favour a place in the list, so each seed moves every choice on by one place.

        The first order follows the words, so it cannot hint at the label.
        """
        order = sorted(self.choices, key=lambda choice: derive_seed(0, clip.flat, choice))
        return order[seed % len(order) :] + order[: seed % len(order)]


def label_question(column: str, choices: Sequence[str]) -> str:
    name = _in_words(column)
    return f"Is this {name}?" if set(choices) == {"yes", "no"} else f"What is the {name}?"


def _in_words(column: str) -> str:
    return column.removeprefix("source_").removeprefix("is_").replace("_", " ")
