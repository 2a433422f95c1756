"""A guess at each clip's level on a scale, from how near it lies to the levels' descriptions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seamline.engine.runner import Engine
from seamline.engine.step import Result
from seamline.engine.store import Ref, Store
from seamline.models.encoders import Encoder
from seamline.stages.measure.vectors import EncoderStep, embed_parts


@dataclass(frozen=True)
class EmbedTexts(EncoderStep[tuple[str, ...]]):
    name, title = "embed-texts", "Embedding descriptions"

    def run(self, store: Store, item: tuple[str, ...]) -> Result:
        return {"vectors": store.put_array(self.encoder.embed_texts(item))}


def nearest(similarities: np.ndarray) -> np.ndarray:
    """For each clip (a row), the description (a column) on which it stands out most from the other clips.

    Some descriptions lie near all audio, so the plain nearest would put nearly every clip on one level.
    """
    deviations = similarities.std(axis=0)
    return np.asarray(
        ((similarities - similarities.mean(axis=0)) / np.maximum(deviations, 1e-9)).argmax(axis=1)
    )


def guess(engine: Engine, encoder: Encoder, texts: Sequence[str], audio: Sequence[Ref]) -> list[int]:
    """The index of each distinct FLAC's description. It depends on the others, as a z-score does."""
    (described,) = engine.map(EmbedTexts(encoder), [tuple(texts)])
    descriptions = engine.store.get_array(described["vectors"]).astype(np.float64)
    parts = embed_parts(engine, encoder, audio)
    similarities = [descriptions @ engine.store.get_array(parts[ref]["vectors"])[0] for ref in audio]
    return list(nearest(np.array(similarities)).tolist())
