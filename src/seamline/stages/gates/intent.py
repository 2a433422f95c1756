"""What a delivery is meant to do to a text, in terms that can be measured."""

from typing import Literal

from seamline.fields import Field
from seamline.io.canonical import to_json

Cue = Literal["f0_median_hz", "f0_std_st", "f0_final_slope", "rms_db", "words_per_min", "pause_count"]
Intent = dict[Cue, Literal["higher", "lower"]]

TEXT_GROUP = Field("text_group", "string", "An id shared by clips with the same words, ignoring punctuation.")
DELIVERY = Field("delivery", "string", "The name of the speaking style in which the text was spoken.")
INTENT = Field(
    "delivery_intent", "string", "JSON: the columns expected to be higher or lower than in other deliveries."
)


def intent_text(intent: Intent) -> str | None:
    return to_json(intent).decode() if intent else None
