"""The kind that asks Silero's voice detector."""

from functools import partial
from typing import Any, Literal

import numpy as np

from seamline.audio.pitch import stretches
from seamline.errors import require
from seamline.models import silero
from seamline.models.location import Located
from seamline.models.packaged import packaged
from seamline.settings import Need
from seamline.sources.segment.divide import Activity, Detect
from seamline.sources.segment.frames import HOP
from seamline.sources.segment.kinds import SEGMENTERS, Segmenter

_BEGINS, _GOES_ON = 0.5, 0.35  # its makers' thresholds
# In frames of 10 ms. The attack of a note can pass for speech, and a word's first sound is missed.
_SHORTEST, _MARGIN = 20, 15


def _detect(located: Located, wave: np.ndarray) -> Activity:
    odds = silero.speech_odds(located, wave)[np.arange(0, len(wave), HOP) // silero.FRAME]
    speech = np.zeros(len(odds), bool)
    for start, end in stretches(odds > _GOES_ON):
        if end - start >= _SHORTEST and odds[start:end].max() > _BEGINS:
            speech[max(0, start - _MARGIN) : end + _MARGIN] = True
    return Activity(speech)


@SEGMENTERS.register("silero")
class Silero(Segmenter):
    other, libraries = "Silero VAD hears none", ("onnxruntime",)
    kind: Literal["silero"] = "silero"
    keep_music: Literal[False] = False

    def _located(self) -> Located:
        return packaged("silero-vad", f"silero_vad/data/{silero.FILE}", "silero")

    def needs(self) -> list[Need]:
        return [Need("extra", "silero")]

    def prepare(self) -> None:
        require("onnxruntime", "silero", "`segment: {kind: silero}`")
        self._located()

    def detector(self) -> Detect:
        return partial(_detect, self._located())

    def pin(self) -> dict[str, Any]:
        return self._located().pin()

    def described(self) -> str:
        return f"Silero VAD ({self._located().described()})"
