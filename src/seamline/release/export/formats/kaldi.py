"""Kaldi: a data folder for each split, held to the rules of its utils/validate_data_dir.sh."""

import re
from collections import defaultdict
from contextlib import ExitStack
from itertools import groupby
from typing import NamedTuple

from seamline.errors import InputError
from seamline.io.markup import plural
from seamline.release.export.utterances import Utterance
from seamline.release.export.writer import BREAKS, FORMATS, Job, Writer

# Kaldi reserves <s>, </s> and #0.
_UNFIT_TEXT = re.compile(rf"[{BREAKS}]|(?<!\w)</?s>(?!\w)|(?<=#)(?<!\w#)(?=0\b)", re.ASCII)
_UNFIT_NAME = rf"[\s{BREAKS}!-,/:-@\[-^`{{-~]"  # of ASCII it leaves letters, digits, `_`, `.` and `-`


class _Entry(NamedTuple):
    speaker: str | None
    uid: str
    path: str
    seconds: float
    text: str | None


@FORMATS.register("kaldi")
class Kaldi(Writer):
    text = "all or none"

    def __init__(self, job: Job, stack: ExitStack) -> None:
        super().__init__(job, stack)
        if re.search(f"[{BREAKS}\ud800-\udfff]", str(job.home)):
            raise InputError(f"A line of wav.scp cannot hold the path {str(job.home)!r}. Give -o another.")
        self._speakers = self.speaker_names(_UNFIT_NAME, "_")
        self._splits: dict[str, list[_Entry]] = defaultdict(list)  # held, because the tables are sorted

    def fit(self, text: str) -> str:
        return " ".join(_UNFIT_TEXT.sub(" ", text).split())

    def add(self, utterance: Utterance, frames: int) -> None:
        speaker = self._speakers.get(utterance.speaker or "")
        entry = _Entry(
            speaker, utterance.uid, self.audio_path(utterance), frames / self.job.rate, utterance.text
        )
        self._splits[utterance.split].append(entry)

    def finish(self) -> None:
        alone = {entry.uid for entries in self._splits.values() for entry in entries if not entry.speaker}
        if alone:
            self.job.notes.append(
                f"{plural(len(alone), 'sample', 'have')} no one known speaker, so each is its own in utt2spk."
            )
        named = set(self._speakers.values())
        owners = named | alone
        # Ids must sort as their speakers do, which `a-z` and `a-b-x` do not. `+` sorts before all in a name.
        clash = any(name[: dash.start()] in named for name in owners for dash in re.finditer("-", name))
        for split, entries in self._splits.items():
            rows = []
            for entry in entries:
                own = f"{entry.uid}@" if entry.uid in named else entry.uid  # never merged with a real speaker
                key = f"{entry.speaker}{'+' if clash else '-'}{entry.uid}" if entry.speaker else own
                rows.append((key, entry.speaker or own, entry))
            self._write(split, sorted(rows, key=lambda row: row[0]))

    def _write(self, split: str, rows: list[tuple[str, str, _Entry]]) -> None:
        for key, speaker, entry in rows:
            values = {
                "wav.scp": entry.path,
                "text": entry.text,
                "utt2spk": speaker,
                "utt2dur": entry.seconds,
                "reco2dur": entry.seconds,
            }
            for name, value in values.items():
                if value is not None:
                    self.line(f"{split}/{name}", f"{key} {value}")
        for speaker, own in groupby(rows, lambda row: row[1]):
            self.line(f"{split}/spk2utt", " ".join([speaker, *(row[0] for row in own)]))
