"""lhotse: recordings, supervisions and cuts for each split, named as its recipes name them."""

from seamline.release.export.utterances import Utterance
from seamline.release.export.writer import FORMATS, Writer


@FORMATS.register("lhotse")
class Lhotse(Writer):
    def add(self, utterance: Utterance, frames: int) -> None:
        uid, seconds = utterance.uid, frames / self.job.rate
        recording = {
            "id": uid,
            "sources": [{"type": "file", "channels": [0], "source": self.audio_path(utterance)}],
            "sampling_rate": self.job.rate,
            "num_samples": frames,
            "duration": seconds,
            "channel_ids": [0],
        }
        span = {"id": uid, "start": 0.0, "duration": seconds, "channel": 0}
        known = {"text": utterance.text, "speaker": utterance.speaker, "language": self.job.language}
        supervision = {
            **span,
            "recording_id": uid,
            **{key: value for key, value in known.items() if value is not None},
            "custom": {name: value for name, value in utterance.columns.items() if value is not None},
        }
        cut = {**span, "supervisions": [supervision], "recording": recording, "type": "MonoCut"}
        for name, entry in (("recordings", recording), ("supervisions", supervision), ("cuts", cut)):
            self.json_line(f"{name}_{utterance.split}.jsonl.gz", entry)
