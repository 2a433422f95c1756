"""The kind that needs no model."""

from typing import Literal

from seamline.sources.segment.kinds import SEGMENTERS, Segmenter


@SEGMENTERS.register("energy")
class Energy(Segmenter):
    other = "music, or a sound with no voice"
    kind: Literal["energy"] = "energy"
