"""What a format is told, and what it must do."""

import gzip
import json
import re
from abc import ABC, abstractmethod
from collections.abc import Collection
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any, ClassVar, Literal

import pyarrow as pa

from seamline.kinds import Kinds
from seamline.release.export.utterances import Utterance

# Control characters, and all else that some reader takes for the end of a line.
BREAKS = r"\x00-\x1f\x7f-\x9f\u2028\u2029"


@dataclass
class Job:
    """`folder` is where to write now, and `home` where trainers will find it, or None for relative paths."""

    folder: Path
    home: Path | None
    rate: int
    license: str
    language: str | None
    schema: pa.Schema
    splits: list[str]
    speakers: Collection[str]
    all_named: bool = True  # whether every sample has a speaker
    notes: list[str] = field(default_factory=list)
    renamed_speakers: dict[str, str] = field(default_factory=dict)


class Writer(ABC):
    """Writes a format's tables, one utterance at a time. The caller writes the audio, at `audio_name`."""

    # What becomes of a sample with no text: `kept`; `needed`, so it is left out; or `all or none`, where it
    # is left out if others have text, because a trainer would learn that it says nothing.
    text: ClassVar[Literal["kept", "needed", "all or none"]] = "kept"

    def __init__(self, job: Job, stack: ExitStack) -> None:
        self.job, self.stack = job, stack
        self._files: dict[str, IO[bytes] | gzip.GzipFile] = {}

    def audio_name(self, utterance: Utterance) -> str:
        return f"wavs/{utterance.uid}.wav"

    def fit(self, text: str) -> str:
        """The text as this format can hold it."""
        return text

    @abstractmethod
    def add(self, utterance: Utterance, frames: int) -> None: ...

    def finish(self) -> None:  # noqa: B027
        """Write what had to wait for the last utterance."""

    def audio_path(self, utterance: Utterance) -> str:
        """The audio's full path, for trainers that resolve relative ones from their working folder."""
        name = self.audio_name(utterance)
        return str(self.job.home / name) if self.job.home else name

    def line(self, name: str, text: str) -> None:
        if name not in self._files:
            path = self.job.folder / name
            path.parent.mkdir(exist_ok=True)
            file = gzip.GzipFile(path, "xb", mtime=0) if name.endswith(".gz") else path.open("xb")
            self._files[name] = file
            self.stack.callback(file.close)
        self._files[name].write(text.encode() + b"\n")

    def json_line(self, name: str, values: dict[str, Any]) -> None:
        # ASCII, because NeMo and lhotse open their manifests in the locale's encoding.
        self.line(name, json.dumps({key: value for key, value in values.items() if value is not None}))

    def speaker_names(self, unfit: str, replacement: str) -> dict[str, str]:
        """Each speaker's name without the characters `unfit`. Two speakers never become one."""
        fitted = {name: name for name in self.job.speakers if not re.search(unfit, name)}
        taken = set(fitted)
        for name in sorted(set(self.job.speakers) - taken):
            new = re.sub(unfit, replacement, name)
            while new in taken:
                new += "_"
            taken.add(new)
            fitted[name] = self.job.renamed_speakers[name] = new
        return fitted


FORMATS: Kinds[Writer] = Kinds("seamline.release.export.formats")
