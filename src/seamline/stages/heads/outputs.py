"""The columns that each kind of head fills, and how its raw output becomes their values."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seamline.fields import Field, Row
from seamline.models.heads.small import softmax
from seamline.stages.heads import published
from seamline.stages.heads.trained import WEIGHTS, HeadConfig


@dataclass(frozen=True)
class Output:
    """One network. With `classes` it also fills `confidence`; a number is held to its field's range."""

    file: str
    field: Field
    classes: tuple[str | float, ...] = ()
    confidence: str = ""

    def fields(self) -> list[Field]:
        meaning = f"The probability that the head gives to its {self.field.name}."
        return [self.field, Field(self.confidence, "number", meaning, None, 0, 1)][: 2 if self.classes else 1]

    def values(self, raw: np.ndarray) -> Row:
        field = self.field
        if self.classes:
            return {field.name: self.classes[int(raw.argmax())], self.confidence: float(softmax(raw).max())}
        lowest = -math.inf if field.minimum is None else field.minimum
        highest = math.inf if field.maximum is None else field.maximum
        return {field.name: float(min(max(raw[0], lowest), highest))}


def voicenet(codes: Sequence[str], classify: bool) -> list[Output]:
    outputs = []
    for code in codes:
        name, top = published.PACE_COLUMNS.get(code, f"vn_{code.lower()}"), published.top_level(code)
        meaning = f"{published.VOICENET[code].capitalize()}, by VoiceNet's {code}"
        number = Field(name, "number", f"{meaning} regression head, from 0 to {top}.", None, 0, top)
        outputs.append(Output(f"regression/{code}.pt", number))
        if classify:
            level = Field(f"{name}_level", "integer", f"{meaning} classifier.", None, 0, top)
            outputs.append(
                Output(f"classification/{code}.pt", level, tuple(range(top + 1)), f"{name}_confidence")
            )
    return outputs


def emonet(emotions: Sequence[str]) -> list[Output]:
    meaning = "{}, by its EmoNet expert: nominally 0 to 4, and not held to that."
    return [
        Output(f"model_{emotion}_best.pth", Field(f"emo_{plain(emotion)}", "number", meaning.format(emotion)))
        for emotion in emotions
    ]


def plain(name: str) -> str:
    return name.strip().lower().replace("&", "and").replace(" ", "_")


GENUINENESS = Output(
    "genuineness_head.pt",
    Field(
        "genu", "number", "How genuine the delivery sounds, from 0 to 6, by the genuineness head.", None, 0, 6
    ),
)
OLDER_GENUINENESS_FILE = "genu_commercial_best.pt"
BLEND = Output(
    "blend_head_commercial.pt",
    Field(
        "blend",
        "number",
        "How well laughs and sighs blend into the speech, from 0 to 10, by the blend head.",
        None,
        0,
        10,
    ),
)


def zero_shot(name: str, levels: Sequence[int]) -> Output:
    meaning = (
        f"The level of {name} whose description the audio lies nearest, against the others; not a label."
    )
    return Output("", Field(f"zero_shot_{name}", "integer", meaning, None, min(levels), max(levels)))


def trained(config: HeadConfig, name: str | None) -> Output:
    """A trained head's output. Its columns start with `head_`, so that none passes for a label."""
    column = f"head_{name or config.name}"
    meaning = f"A trained head's prediction of {config.target}; not a label."
    if config.classes is None:
        return Output(WEIGHTS, Field(column, "number", meaning, None, config.minimum, config.maximum))
    texts = tuple(label for label in config.classes if isinstance(label, str))
    field = Field(column, "string" if texts else "number", meaning, choices=texts)
    return Output(WEIGHTS, field, tuple(config.classes), f"{column}_confidence")
