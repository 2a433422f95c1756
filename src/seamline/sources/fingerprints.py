"""The step that fingerprints each whole recording, so that its audio is recognised in another file."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from seamline.audio import copies, decode, landmarks
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.sources.parts import FileWork, check_unchanged, source_blocks


@dataclass(frozen=True)
class FingerprintRecordings(Step[FileWork]):
    name, title, recorded = "recording-fingerprints", "Fingerprinting recordings", False
    channel: int | None = None

    def libraries(self) -> Sequence[str]:
        return sorted({*decode.LIBRARIES, *copies.LIBRARIES})

    def settings(self) -> Any:
        return self.channel

    def inputs(self, item: FileWork) -> Any:
        return item.spans[0].recording

    def run(self, store: Store, item: FileWork) -> Result:
        try:
            words = landmarks.of_recording(source_blocks(item.spans[0], self.channel))
        except BadAudio:  # ingest names it
            words = None
        check_unchanged(store, item.spans[0].file)
        return {"words": None if words is None else store.put_array(words)}
