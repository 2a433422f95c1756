"""LJSpeech: `ID|text|normalised text`, with no header and no quoting."""

import re
from contextlib import ExitStack

from seamline.io.markup import plural
from seamline.release.export.utterances import Utterance
from seamline.release.export.writer import BREAKS, FORMATS, Job, Writer


@FORMATS.register("ljspeech")
class LJSpeech(Writer):
    text = "needed"

    def __init__(self, job: Job, stack: ExitStack) -> None:
        super().__init__(job, stack)
        self._speakers = self.speaker_names(f'[|{BREAKS}]|^"', "_") if len(job.speakers) > 1 else {}
        # A table that lacks samples must not pass for the corpus.
        self._by_speaker = "piper" if job.all_named else "named_speakers"
        self._unknown = 0
        # Trainers read metadata.csv unasked, and would learn from the test split.
        held_out = {"validation", "test"} & set(job.splits)
        self._held_out = held_out if len(held_out) < len(job.splits) else set()

    def fit(self, text: str) -> str:
        text = re.sub(f" *[|{BREAKS}][ |{BREAKS}]*", " ", text).strip()
        # Piper would take an opening quotation mark for CSV's, and swallow it or the next rows.
        return f" {text}" if text.startswith('"') else text

    def add(self, utterance: Utterance, frames: int) -> None:
        self._row("metadata", utterance, utterance.text)
        if utterance.speaker in self._speakers:
            self._row(self._by_speaker, utterance, self._speakers[utterance.speaker])
        else:
            self._unknown += 1

    def _row(self, stem: str, utterance: Utterance, middle: str | None) -> None:
        spoken = self.fit(str(utterance.columns.get("normalized_text") or "")) or utterance.text
        row = f"{utterance.uid}|{middle}|{spoken}"
        if utterance.split not in self._held_out:
            self.line(f"{stem}.csv", row)
        if len(self.job.splits) > 1:
            self.line(f"{stem}_{utterance.split}.csv", row)

    def finish(self) -> None:
        if tables := sorted(path.name for path in self.job.folder.glob("metadata_*.csv")):
            held = " and ".join(sorted(self._held_out))
            main = f"leaves out the {held} samples" if held else "holds every split"
            self.job.notes.append(f"metadata.csv {main}. Each split has its own table: {', '.join(tables)}.")
        if self._speakers:
            without = (
                f", without the {plural(self._unknown, 'sample')} that have no one speaker"
                if self._unknown
                else ""
            )
            self.job.notes.append(
                f"LJSpeech has one speaker, and this has {len(self._speakers)}. "
                f"{self._by_speaker}.csv names them, as ID|speaker|text{without}."
            )
