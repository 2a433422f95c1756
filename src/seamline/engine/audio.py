"""Audio in the store."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from seamline.audio.pcm import FULL_SCALE, decode_flac, encode_flac, pcm_sha256
from seamline.engine.step import Item, Result, Step
from seamline.engine.store import Ref, Store

OUTLINE_SLICES = 128  # an outline is the peak of each, 255 at full scale: a waveform to draw


class Stored(NamedTuple):
    """Mono 16-bit FLAC in the store, at the release's rate."""

    ref: Ref
    size: int
    frames: int
    pcm_sha256: str
    outline_at: str | None = None

    @staticmethod
    def of(result: Result) -> "Stored":
        return Stored._make(map(result.get, Stored._fields))

    def outline(self, store: Store) -> bytes:
        ref, offset = str(self.outline_at).split("+")
        with store.open(ref) as file:
            file.seek(int(offset))
            return file.read(OUTLINE_SLICES)


def packing_outlines(store: Store, results: Iterable[Result]) -> Iterator[Result]:
    """Put the outlines into the store, many to a blob, and note in each result where its own lies."""
    rest = iter(results)
    while batch := list(islice(rest, 1_024)):
        blank = "00" * OUTLINE_SLICES  # for a part that could not be stored
        ref = store.put(bytes.fromhex("".join(result.get("outline", blank) for result in batch)))
        yield from (
            result | {"outline_at": f"{ref}+{at * OUTLINE_SLICES}"} for at, result in enumerate(batch)
        )


def outline_of(pcm: np.ndarray) -> bytes:
    starts = np.arange(OUTLINE_SLICES) * len(pcm) // OUTLINE_SLICES
    peaks = np.maximum(np.maximum.reduceat(pcm, starts), -np.minimum.reduceat(pcm, starts).astype(np.int32))
    return bytes(np.ceil(peaks * 255 / FULL_SCALE).astype(np.uint8))


def store_audio(store: Store, pcm: np.ndarray, rate: int, encoded: bytes | None = None) -> Result:
    """Store 16-bit samples as FLAC, unless they come `encoded`. `Stored.of` makes the result a reference."""
    data = encoded or encode_flac(pcm, rate)
    return {
        "ref": store.put(data),
        "size": len(data),
        "frames": len(pcm),
        "pcm_sha256": pcm_sha256(pcm),
        "outline": outline_of(pcm).hex(),
    }


def load_audio(store: Store, ref: Ref) -> tuple[np.ndarray, int]:
    """Float32 samples and their rate."""
    return decode_flac(store.get(ref))


class AudioStep(Step[Ref]):
    """A function of one stored audio. Run as that audio is stored, it saves decoding it again."""

    @abstractmethod
    def measure(self, samples: np.ndarray, rate: int) -> Result: ...

    def run(self, store: Store, item: Ref) -> Result:
        return self.measure(*load_audio(store, item))


class PairStep(Step[tuple[Ref, ...]]):
    """A function of a sample's two parts, which can be run early in the same way."""

    @abstractmethod
    def combine(self, store: Store, a: np.ndarray, b: np.ndarray, rate: int) -> Result: ...

    def run(self, store: Store, item: tuple[Ref, ...]) -> Result:
        (a, rate), (b, _) = (load_audio(store, ref) for ref in item)
        return self.combine(store, a, b, rate)


class RecordingStep(Step[Item]):
    """A function of a whole source recording, which can be run early while its parts are cut."""

    @abstractmethod
    def listen(self, store: Store, blocks: Iterable[tuple[np.ndarray, int]]) -> Result: ...


EarlyStep = AudioStep | PairStep | RecordingStep[Any]
