"""The AudioFolder of `datasets`: a folder for each split, with its audio and its table.

The table is Parquet. From CSV or JSON `datasets` guesses each split's types, turns the speaker `007` into 7,
and refuses the dataset where a column is empty in one split.
"""

import re
from contextlib import ExitStack

import pyarrow as pa
import pyarrow.parquet as pq

from seamline.fields import Row
from seamline.io.tables.yaml_file import to_yaml
from seamline.release.export.utterances import Utterance
from seamline.release.export.writer import FORMATS, Job, Writer

_LEADING = ("file_name", "uid", "text", "speaker")
_TAKEN = re.compile(r"text|speaker|audio|(.*_)?file_names?")  # `datasets` opens the last two as audio
_ROWS_PER_GROUP = 1_000


@FORMATS.register("audiofolder")
class AudioFolder(Writer):
    def __init__(self, job: Job, stack: ExitStack) -> None:
        super().__init__(job, stack)
        self._names = {name: name for name in job.schema.names}
        for name in filter(_TAKEN.fullmatch, job.schema.names):
            while self._names[name] in job.schema.names:
                self._names[name] += "_"
            job.notes.append(f"The column {name} is now {self._names[name]}: the layout reserves its name.")
        carried = [field.with_name(self._names[field.name]) for field in job.schema]
        self._schema = pa.schema([*(pa.field(name, pa.string()) for name in _LEADING), *carried])
        self._pending: dict[str, list[Row]] = {}
        self._tables: dict[str, pq.ParquetWriter] = {}

    def audio_name(self, utterance: Utterance) -> str:
        return f"{utterance.split}/{utterance.uid}.flac"

    def add(self, utterance: Utterance, frames: int) -> None:
        leading = (f"{utterance.uid}.flac", utterance.uid, utterance.text, utterance.speaker)
        row = dict(zip(_LEADING, leading, strict=True))
        rows = self._pending.setdefault(utterance.split, [])
        rows.append(row | {self._names[name]: value for name, value in utterance.columns.items()})
        if len(rows) == _ROWS_PER_GROUP:
            self._flush(utterance.split)

    def _flush(self, split: str) -> None:
        if split not in self._tables:
            path = self.job.folder / split / "metadata.parquet"
            self._tables[split] = self.stack.enter_context(pq.ParquetWriter(path, self._schema))
        self._tables[split].write_table(pa.Table.from_pylist(self._pending.pop(split), self._schema))

    def finish(self) -> None:
        for split in list(self._pending):
            self._flush(split)
        # Without a card, `datasets` passes over a split whose name it does not know.
        files = [{"split": split, "path": f"{split}/*"} for split in self.job.splits]
        header = {"license": self.job.license, "configs": [{"config_name": "default", "data_files": files}]}
        (self.job.folder / "README.md").write_bytes(b"---\n" + to_yaml(header) + b"---\n")
