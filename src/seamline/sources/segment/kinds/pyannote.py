"""The kind that asks pyannote's segmentation model, which also hears overlap and changes of speaker."""

from functools import partial
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from seamline.audio.pitch import stretches
from seamline.errors import require
from seamline.models import pyannote
from seamline.models.device import Device, on_cpu
from seamline.models.location import Located, ModelName, Revision, locate, public_name
from seamline.settings import Need
from seamline.sources.segment.divide import Activity, Detect
from seamline.sources.segment.frames import HOP
from seamline.sources.segment.kinds import SEGMENTERS, Segmenter
from seamline.sources.segment.kinds.energy import Energy

_SPEAKING, _SECOND_VOICE = 0.5, 0.25
_SHORTEST_TURN, _MARGIN = 10, 10  # frames


def activity_of(odds: np.ndarray) -> Activity:
    """Find speech, overlap and speaker changes from each speaker's probability in each frame."""
    from scipy.ndimage import maximum_filter1d

    speech = odds.sum(axis=1) > _SPEAKING
    overlap = np.sort(odds, axis=1)[:, -2] > _SECOND_VOICE
    turns = sorted(
        (start, end, speaker)
        for speaker in range(odds.shape[1])
        for start, end in stretches(speech & (odds.argmax(axis=1) == speaker))
        if end - start >= _SHORTEST_TURN
    )
    changes = [
        (end + start) // 2 for (_, end, before), (start, _, after) in pairwise(turns) if before != after
    ]
    return Activity(maximum_filter1d(speech, 2 * _MARGIN + 1), overlap, changes)


def _detect(located: Located, device: str, wave: np.ndarray) -> Activity:
    return activity_of(pyannote.speaker_activity(located, device, wave, HOP))


@SEGMENTERS.register("pyannote")
class Pyannote(Segmenter):
    other, libraries = "pyannote hears none", ("pyannote.audio", "torch")
    kind: Literal["pyannote"] = "pyannote"
    keep_music: Literal[False] = False
    model: ModelName = "pyannote/segmentation-3.0"
    revision: Revision | None = None
    device: Device = "auto"

    def _located(self) -> Located:
        return locate(self.model, self.revision, (pyannote.FILE,), alternatives=pyannote.ALTERNATIVES)

    def needs(self) -> list[Need]:
        return [Need("extra", "pyannote"), Need("model", f"{public_name(self.model)} (segmentation)")]

    def prepare(self) -> None:
        require("pyannote.audio", "pyannote", "`segment: {kind: pyannote}`")
        self._located()

    def detector(self) -> Detect:
        return partial(_detect, self._located(), self.device)

    def parallel(self) -> bool:
        return on_cpu(self.device)

    def for_dry_run(self) -> Segmenter:
        return Energy(**self.model_dump(include=set(Segmenter.model_fields) - {"kind"}))

    def resolved(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"device", "revision"}) | self._located().resolved()

    def pin(self) -> dict[str, Any]:
        return self._located().pin()

    def described(self) -> str:
        return f"pyannote's segmentation model ({self._located().described()})"
