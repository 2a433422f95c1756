"""The speaker sensor that reads GE2E's embeddings."""

from typing import Literal

from seamline.stages.diarize.clustering import Likeness
from seamline.stages.measure.speakers import SPEAKERS
from seamline.stages.measure.speakers.neural import NeuralSensor


@SPEAKERS.register("ge2e")
class Ge2e(NeuralSensor):
    meaning = "Cosine of the parts' GE2E speaker embeddings."
    likeness = Likeness(threshold=0.74, spread=0.06, noisy_s=0.25)
    kind: Literal["ge2e"] = "ge2e"
