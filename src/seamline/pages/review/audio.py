"""What the page plays: each part of a sample, whole, and the stretch that a duplicate repeats."""

from base64 import b64encode
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import urlencode

import numpy as np

from seamline.audio import copies, pcm
from seamline.engine.audio import load_audio, outline_of
from seamline.engine.store import Store
from seamline.errors import BadAudio, SeamlineError
from seamline.pipeline.samples import Samples, Working
from seamline.stages.clean.normalize import UNNORMALIZED

Sound = tuple[np.ndarray, int]  # 16-bit samples, and their rate
# For a uid and a side: the audio in its source, where the build stored none or only some of it.
FromSource = Callable[[str, str], Sound | None]


class Audio:
    """A sample is given by its position. What is `measured` is heard from before any normalizing."""

    def __init__(self, samples: Samples, store: Store, from_source: FromSource) -> None:
        self._samples, self._store, self._from_source = samples, store, from_source
        self._sound = lru_cache(8)(self._load)  # a browser asks for one file in several ranges

    def _load(self, position: int, side: str, measured: bool) -> Sound:
        one = self._samples.take([position])
        if sound := self._from_source(one["uid"][0], side):
            return sound
        stored = (measured and one[UNNORMALIZED][0]) or one[Working(one.sample_type.parts[side])][0]
        if not stored:
            raise BadAudio("the build could not read it")
        samples, rate = load_audio(self._store, stored["ref"])
        return pcm.to_int16(samples), rate

    def wav(self, position: int, side: str, measured: bool) -> bytes:
        return pcm.encode_wav(*self._sound(position, side, measured))

    def part(self, position: int, side: str, measured: bool) -> dict[str, Any]:
        """What a player needs, or the `problem` that keeps it silent."""
        one = self._samples.take([position])
        file, start, rate = (one[name + side][0] for name in ("file", "start", "file_rate"))
        minutes, seconds = divmod(round(start / rate), 60) if start else (0, 0)
        where = {"where": f"{file}, from {minutes}:{seconds:02d}" if minutes or seconds else file}
        try:
            samples, rate = self._sound(position, side, measured)
        except SeamlineError as error:
            return where | {"problem": f"No audio: {error}"}
        return where | {
            "url": f"audio?{urlencode({'uid': one['uid'][0], 'side': side, 'measured': measured or ''})}",
            "seconds": len(samples) / rate,
            "outline": b64encode(outline_of(samples)).decode(),
        }

    def original(self, position: int, kept: int) -> dict[str, Any]:
        """The part of the sample `kept` that a duplicate repeats most of, and where in it."""

        def marks(at: int) -> dict[str, np.ndarray]:
            sounds = {side: self._sound(at, side, False) for side in self._samples.sample_type.parts}
            return {side: copies.fingerprint(pcm.to_float(own), rate) for side, (own, rate) in sounds.items()}

        ours = marks(position).values()
        found = [(copies.stretch(own, theirs), side) for side, theirs in marks(kept).items() for own in ours]
        stretch, side = max(found, key=lambda pair: pair[0][1] - pair[0][0] if pair[0] else 0)
        return self.part(kept, side, False) | {"stretch": stretch}
