"""The steps that fingerprint each whole recording, so that its audio is recognised in another file."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from seamline.audio import copies, decode, landmarks
from seamline.engine.audio import RecordingStep
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.sources.parts import FileWork, check_unchanged, source_blocks

_ALIKE_BITS = 3  # of 32: a word so near one channel's is that channel's alone


@dataclass(frozen=True)
class FingerprintRecordings(RecordingStep[FileWork]):
    name, title, recorded = "recording-fingerprints", "Fingerprinting recordings", False
    channel: int | None = None

    def libraries(self) -> Sequence[str]:
        return sorted({*decode.LIBRARIES, *copies.LIBRARIES})

    def settings(self) -> Any:
        return self.channel

    def inputs(self, item: FileWork) -> Any:
        return item.spans[0].recording

    def listen(self, store: Store, blocks: Iterable[decode.Block]) -> Result:
        return {"words": store.put_array(landmarks.of_recording(blocks))}

    def run(self, store: Store, item: FileWork) -> Result:
        try:
            result = self.listen(store, source_blocks(item.spans[0], self.channel))
        except BadAudio:  # ingest names it
            result = {"words": None}
        check_unchanged(store, item.spans[0].file)
        return result


@dataclass(frozen=True)
class FingerprintChannels(Step[FileWork]):
    """Of a file's mono mix where no channel drowns the others, then of each channel. None for a mono file."""

    name, title, recorded = "channel-fingerprints", "Fingerprinting channels", False

    def libraries(self) -> Sequence[str]:
        return FingerprintRecordings().libraries()

    def inputs(self, item: FileWork) -> Any:
        return item.spans[0].recording[:2]

    def run(self, store: Store, item: FileWork) -> Result:
        file, result = item.spans[0].file, dict[str, Any](words=None)
        with suppress(BadAudio):  # ingest names it, or the channels cancel
            if (count := len(next(decode.channel_blocks(Path(file.path), file.track))[0])) > 1:
                mix, *channels = (
                    landmarks.of_recording(decode.blocks(Path(file.path), channel, file.track))
                    for channel in (None, *range(count))
                )
                for own in channels:
                    mix *= np.bitwise_count(mix[0] ^ own[0]) > _ALIKE_BITS
                result["words"] = store.put_array(np.stack([mix, *channels]))
        check_unchanged(store, file)
        return result
