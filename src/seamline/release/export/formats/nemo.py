"""NeMo: a JSON Lines manifest for each split, with paths from the manifest's folder."""

from seamline.release.export.utterances import Utterance
from seamline.release.export.writer import FORMATS, Writer


@FORMATS.register("nemo")
class NeMo(Writer):
    text = "all or none"

    def add(self, utterance: Utterance, frames: int) -> None:
        # No other columns: NeMo's loaders act on many key names, such as `offset` and `context`.
        entry = {
            "audio_filepath": self.audio_name(utterance),
            "duration": frames / self.job.rate,
            "text": utterance.text or "",
            "speaker": utterance.speaker,
            "lang": self.job.language,
            "uid": utterance.uid,
        }
        self.json_line(f"{utterance.split}_manifest.json", entry)
