"""Decode every piece of audio, measure it, and fingerprint it so that copies can be found."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.audio import copies, decode, landmarks, pcm, quality
from seamline.audio.level import is_flat
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.sources.foreign.reading import ShardStep
from seamline.sources.foreign.records import Audio

_MEASURED_S = 120  # of a longer recording, only the start has its quality measured


@dataclass(frozen=True)
class Inspect(ShardStep):
    name = "audit-audio"
    title = "Decoding audio"
    version = 4

    def libraries(self) -> Sequence[str]:
        return sorted({*decode.LIBRARIES, *copies.LIBRARIES, *quality.LIBRARIES})

    def take(self, store: Store, column: str, audio: Audio) -> dict[str, Any]:
        digest, start, frames, flat = hashlib.sha256(), [], 0, True
        try:
            for samples, rate in decode.blocks(audio.data):
                digest.update(pcm.to_int16(samples).tobytes())
                start += [samples] if frames < _MEASURED_S * rate else []
                frames += len(samples)
                flat = flat and is_flat(np.concatenate([start[0][:4096], samples]))
        except BadAudio as error:
            return {"fault": error.message}
        if flat:
            return {"fault": "silent: it holds nothing but a constant value"}
        opening = np.concatenate(start)[: _MEASURED_S * rate]
        opening = opening * np.float32(pcm.headroom_gain(pcm.peak(opening)))
        if frames == len(opening):
            marks = copies.fingerprint(opening, rate)
        else:
            words, safety = landmarks.of_recording(decode.blocks(audio.data))
            marks = copies.with_anchors(words, safety.astype(np.int64))
        return {
            "pcm": digest.hexdigest(),
            "seconds": frames / rate,
            "rate": rate,
            "quality": quality.measure(opening, rate),
            "fingerprint": store.put_array(marks),
            "sound_s": copies.sound_s(marks),
        }
