"""Audio in, a unit vector out. Each module here is a kind of encoder, and imports torch only to load it."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from seamline.audio.pcm import resample
from seamline.engine import model_cache
from seamline.errors import ServiceError, require
from seamline.io.canonical import sha256
from seamline.kinds import Kinds
from seamline.models.device import Precision, choose_device
from seamline.models.loading import loading, read_config
from seamline.models.location import Located, locate_transformers, public_name
from seamline.settings import Need

Padding = Literal["full", "sparse"]
_SHARED_BATCH = 32  # chunks in one pass, where samples share passes


class Front(NamedTuple):
    """What turns audio into a network's input. It needs no weights, so workers can feed a GPU with it."""

    rate: int
    longest: int  # samples in one pass
    features: Callable[[np.ndarray], Any] = np.asarray


class Chunk(NamedTuple):
    digest: str
    samples: int
    features: Any


class Network(ABC):
    """The class says what a kind of encoder is and needs. An instance is the loaded model."""

    title: ClassVar[str]
    column: ClassVar[str | None]  # of its vectors in a release. None for a speaker model, which has none
    default: ClassVar[tuple[str, str | None]]  # a model and its commit
    alternatives: ClassVar[str]  # a sentence, for a model that will not load
    extra: ClassVar[str | None] = "models"
    libraries: ClassVar[tuple[str, ...]] = ("torch", "transformers")
    auto_precision: ClassVar[Precision] = "auto"
    reads_text: ClassVar[bool] = False  # whether it has `encode_texts`
    remote_code: ClassVar[bool] = False
    default_layer: ClassVar[int | None] = None  # None where no layer can be chosen
    pads: ClassVar[bool] = False  # whether it has a `padding` to choose

    batch: int = 8  # clips in one pass
    mixes_lengths: bool = False  # whether they may differ in length

    @classmethod
    @abstractmethod
    def front(cls, located: Located) -> Front: ...

    @abstractmethod
    def __init__(self, encoder: "Encoder", device: str) -> None: ...

    @abstractmethod
    def encode(self, clips: Sequence[Any]) -> np.ndarray:
        """Each clip's `Front.features`, to (clips, width)."""

    @classmethod
    def locate(cls, model: str, revision: str | None) -> Located:
        return locate_transformers(model, revision, alternatives=cls.alternatives)

    @classmethod
    def type_of(cls, located: Located) -> str | None:
        """The kind that a model's own files give it."""
        return read_config(located).get("model_type")

    @classmethod
    def find(cls, model: str | None, revision: str | None) -> Located:
        default, commit = cls.default
        return cls.locate(model or default, revision or (commit if model in (None, default) else None))

    @classmethod
    def needs(cls, model: str | None) -> list[Need]:
        job = f"{cls.title} encoder" if cls.column else "speaker sensor"
        named = f"{public_name(model or cls.default[0])} ({job})"
        return [*([Need("extra", cls.extra)] if cls.extra else []), Need("model", named)]

    @classmethod
    def require(cls) -> None:
        for module in cls.libraries if cls.extra else ():
            require(module, str(cls.extra), f"The {cls.title} encoder")


ENCODERS = Kinds[Network](__name__)


@dataclass(frozen=True)
class Encoder:
    """What to load, and how. It is small, so it travels to the workers, and each of them loads it once."""

    kind: str
    located: Located
    layer: int | None = None
    precision: Literal["float32", "bfloat16"] = "float32"
    device: str = "auto"
    padding: Padding = "full"

    @property
    def family(self) -> type[Network]:
        return ENCODERS[self.kind]

    def pin(self) -> dict[str, Any]:
        """Everything that affects this encoder's vectors, for cache keys and the provenance."""
        layer = {} if self.layer is None else {"layer": self.layer}
        padding = {} if self.padding == "full" else {"padding": self.padding}
        return {"kind": self.kind, **self.located.pin(), **layer, "precision": self.precision, **padding}

    @property
    def title(self) -> str:
        return self.family.title + (f", layer {self.layer}" if self.layer else "")

    def described(self) -> str:
        """Markdown, for a card."""
        padding = "" if self.padding == "full" else f", {self.padding} padding"
        return f"{self.title} ({self.located.described()}, {self.precision}{padding})"

    def libraries(self) -> tuple[str, ...]:
        return ("numpy", "soxr", *self.family.libraries)

    def network(self) -> Any:
        with model_cache.lock:  # a Dask worker runs tasks in threads
            return _load(self)

    def front(self) -> Front:
        return _front(self.kind, self.located)

    def embed(self, clips: Sequence[np.ndarray], rate: int) -> np.ndarray:
        """One float32 unit vector for each clip."""
        return self.vectors([self.prepare(clip, rate) for clip in clips])

    def prepare(self, clip: np.ndarray, rate: int) -> list[Chunk]:
        front = self.front()
        pieces = chunks(resample(clip, rate, front.rate), front.longest)
        return [Chunk(sha256(piece.tobytes()), len(piece), front.features(piece)) for piece in pieces]

    def vectors(self, clips: Sequence[list[Chunk]], shared: bool = False) -> np.ndarray:
        """A clip longer than the network's input is the mean of its consecutive chunks, weighed by length.

        Equal chunks are computed once, and chunks of one length share a pass. With `shared`, as on a GPU,
        passes are larger, and hold chunks of neighbouring lengths where the network can take them.
        """
        network: Network = self.network()
        mixed = shared and network.mixes_lengths
        size, groups = _SHARED_BATCH if mixed else network.batch, defaultdict(list)
        for chunk in {chunk.digest: chunk for clip in clips for chunk in clip}.values():
            groups[0 if mixed else chunk.samples].append(chunk)
        found: dict[str, np.ndarray] = {}
        for group in groups.values():
            group.sort(key=lambda chunk: chunk.samples)
            for batch in (group[start : start + size] for start in range(0, len(group), size)):
                encoded = self._unit(network.encode([chunk.features for chunk in batch]))
                found.update(zip((chunk.digest for chunk in batch), encoded, strict=True))
        sums = [sum(chunk.samples * found[chunk.digest] for chunk in clip) for clip in clips]
        return self._unit(np.array(sums)).astype(np.float32)

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        """Unit vectors in the audio's space. Only CLAP and VoiceCLAP have a text tower."""
        with loading(self.located):
            return self._unit(self.network().encode_texts(list(texts))).astype(np.float32)

    def _unit(self, vectors: np.ndarray) -> np.ndarray:
        vectors = vectors.astype(np.float64)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        if not (np.isfinite(norms).all() and norms.all()):
            raise ServiceError(
                f"The model {self.located.model} gave a zero or NaN vector. Check its weights."
            )
        return np.asarray(vectors / norms)


def chunks(samples: np.ndarray, longest: int) -> list[np.ndarray]:
    samples = samples.astype(np.float32, copy=False)
    return [samples[start : start + longest] for start in range(0, len(samples), longest)]


@cache
def _front(kind: str, located: Located) -> Front:
    with loading(located, ENCODERS[kind].alternatives):
        return ENCODERS[kind].front(located)


@cache
def _load(encoder: Encoder) -> Network:
    with loading(encoder.located, encoder.family.alternatives):
        return encoder.family(encoder, choose_device(encoder.device))
