"""The step that fingerprints each whole recording, so that its audio is recognised in another file."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from seamline.audio import copies, decode, landmarks
from seamline.engine.audio import RecordingStep
from seamline.engine.step import Result
from seamline.engine.store import Store
from seamline.errors import BadAudio
from seamline.sources.parts import FileWork, check_unchanged, source_blocks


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
