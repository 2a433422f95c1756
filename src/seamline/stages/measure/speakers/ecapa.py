"""The speaker sensor that reads ECAPA's embeddings."""

from typing import Literal

from seamline.stages.diarize.clustering import Likeness
from seamline.stages.measure.speakers import SPEAKERS
from seamline.stages.measure.speakers.neural import NeuralSensor


@SPEAKERS.register("ecapa")
class Ecapa(NeuralSensor):
    meaning = "Cosine of the parts' ECAPA speaker embeddings."
    # Reasoned, not measured: speechbrain accepts two single utterances from 0.25, and means lie closer.
    likeness = Likeness(threshold=0.4, spread=0.12, related=0.12)
    kind: Literal["ecapa"] = "ecapa"
