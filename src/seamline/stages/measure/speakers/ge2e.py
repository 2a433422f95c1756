"""The speaker sensor that reads GE2E's embeddings."""

from pathlib import Path
from typing import Literal

import numpy as np

from seamline.stages.diarize.clustering import Likeness
from seamline.stages.measure.speakers import SPEAKERS
from seamline.stages.measure.speakers.neural import NeuralSensor

EMOTIONS = Path(__file__).with_name("ge2e_emotions.npy")  # `scripts/tools/fit_emotions.py` writes it


@SPEAKERS.register("ge2e")
class Ge2e(NeuralSensor):
    meaning = "Cosine of the parts' GE2E speaker embeddings."
    likeness = Likeness(threshold=0.74, spread=0.06, related=0.6, noisy_s=0.25, emotions=np.load(EMOTIONS))
    kind: Literal["ge2e"] = "ge2e"
