"""What the speaker sensors that read a model share."""

from collections.abc import Iterator, Sequence

import numpy as np

from seamline.engine.runner import Engine
from seamline.models.device import Device
from seamline.models.encoders import ENCODERS, Encoder
from seamline.models.location import ModelName, Revision
from seamline.pipeline.context import Context
from seamline.pipeline.record import Record
from seamline.pipeline.samples import Samples
from seamline.settings import Need
from seamline.stages.measure.speakers import SpeakerSensor
from seamline.stages.measure.vectors import embed_parts


class NeuralSensor(SpeakerSensor):
    """A speaker sensor that uses the encoder of the same `kind`."""

    model: ModelName | None = None
    revision: Revision | None = None
    device: Device = "auto"

    def encoder(self) -> Encoder:
        return Encoder(self.kind, ENCODERS[self.kind].find(self.model, self.revision), device=self.device)

    def needs(self) -> list[Need]:
        return ENCODERS[self.kind].needs(self.model)

    def prepare(self) -> None:
        ENCODERS[self.kind].require()
        self.encoder()

    def vectors(self, samples: Samples, engine: Engine, context: Context) -> Iterator[Sequence[np.ndarray]]:
        parts = samples.refs()
        stored = embed_parts(engine, self.encoder(), [ref for refs in parts for ref in refs])
        return ([engine.store.get_array(stored[ref]["vectors"])[0] for ref in refs] for refs in parts)

    def describe(self, record: Record) -> None:
        encoder = self.encoder()
        record.provenance.recipe["speaker"] |= encoder.located.resolved()
        record.provenance.models["speaker"] = encoder.pin()
        record.card.method.append(
            f"**Speaker similarity.** `spk_sim` is the cosine under {encoder.described()}."
        )
