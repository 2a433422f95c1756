"""One vector for each stored part. Every reader of an encoder comes here, so a part is embedded once."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.engine.step import Item, PrefetchingStep, Result, Step
from seamline.engine.store import Ref, Store
from seamline.models.device import on_cpu
from seamline.models.encoders import Chunk, Encoder

_SHARING = 32  # items that share passes


@dataclass(frozen=True)
class EncoderStep(Step[Item]):
    encoder: Encoder

    def libraries(self) -> Sequence[str]:
        return self.encoder.libraries()

    def settings(self) -> Any:
        return self.encoder.pin()

    def parallel(self) -> bool:
        return on_cpu(self.encoder.device)


class VectorStep(EncoderStep[Item], PrefetchingStep[Item]):
    """Embeds items. On a CPU they never share a pass, so results do not depend on the batching.

    On a GPU they do, which changes only how sums are rounded.
    """

    @abstractmethod
    def clips(self, store: Store, item: Item) -> tuple[list[np.ndarray], int]:
        """The audio to embed, and its rate."""

    @abstractmethod
    def result(self, store: Store, item: Item, lengths: list[int], vectors: np.ndarray) -> Result: ...

    def batch_size(self) -> int:
        return self.batch if self.parallel() else _SHARING

    def prepare(self, store: Store, items: Sequence[Item]) -> list[tuple[Item, list[int], list[list[Chunk]]]]:
        found = ((item, *self.clips(store, item)) for item in items)
        return [
            (item, list(map(len, clips)), [self.encoder.prepare(clip, rate) for clip in clips])
            for item, clips, rate in found
        ]

    def finish(self, store: Store, prepared: Any) -> Iterator[Result]:
        shared = not self.parallel()
        for group in [prepared] if shared else ([clip] for clip in prepared):
            vectors = self.encoder.vectors([clip for _, _, clips in group for clip in clips], shared)
            for item, lengths, _ in group:
                own, vectors = np.split(vectors, [len(lengths)])
                yield self.result(store, item, lengths, own)


class EmbedParts(VectorStep[Ref]):
    name, title, batch = "embed-parts", "Embedding parts", 8

    def clips(self, store: Store, item: Ref) -> tuple[list[np.ndarray], int]:
        samples, rate = load_audio(store, item)
        return [samples], rate

    def result(self, store: Store, item: Ref, lengths: list[int], vectors: np.ndarray) -> Result:
        return {"vectors": store.put_array(vectors), "width": vectors.shape[1]}


class EmbedSpeakers(EmbedParts):
    name, title = "speaker", "Embedding speakers"


def embed_parts(engine: Engine, encoder: Encoder, audio: Sequence[Ref]) -> dict[Ref, Result]:
    """For each distinct FLAC: `vectors`, a stored array of shape (1, `width`)."""
    distinct = list(dict.fromkeys(audio))
    step = EmbedParts(encoder) if encoder.family.column else EmbedSpeakers(encoder)
    return dict(zip(distinct, engine.stream(step, distinct), strict=True))
