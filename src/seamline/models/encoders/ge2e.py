"""Resemble AI's GE2E speaker encoder, as a kind."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from seamline.models.encoders import ENCODERS, Encoder, Front, Network
from seamline.models.location import Located, locate
from seamline.models.packaged import FromWheel

_WEIGHTS = "pretrained.pt"
_MAKERS = FromWheel(
    "Resemblyzer",
    (_WEIGHTS,),
    files=((_WEIGHTS, "39373b86598fa3da9fcddee6142382efe09777e8d37dc9c0561f41f0070f134e"),),
    inside="resemblyzer",
    version="0.1.4",
)


@cache
def _makers() -> Located:
    _MAKERS.folder  # noqa: B018 (downloaded once, before the workers start)
    return _MAKERS


@ENCODERS.register("ge2e")
class Ge2e(Network):
    batch = 16

    title, column, extra, libraries = "GE2E", None, "models", ("torch",)
    default = "Resemblyzer", None
    alternatives = "The other kinds are `ecapa`, and `spectral`, which needs no model."

    @classmethod
    def find(cls, model: str | None, revision: str | None) -> Located:
        if model is None:
            return _makers()
        return locate(model, revision, (_WEIGHTS,), alternatives=cls.alternatives)

    @classmethod
    def front(cls, located: Located) -> Front:
        return Front(16000, 60 * 16000)  # bounds the memory

    def __init__(self, encoder: Encoder, device: str) -> None:
        from seamline.models import ge2e

        self.model = ge2e.Network(encoder.located.folder / _WEIGHTS, device)

    def encode(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        return np.asarray(self.model.encode(np.stack(clips)))
