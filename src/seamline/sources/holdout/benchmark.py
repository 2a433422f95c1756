"""A benchmark as a release keeps it: hashes from which neither its audio nor its words can be read back."""

from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import pyarrow as pa
import pydantic

from seamline.engine.runner import Engine
from seamline.fields import SHA256_PATTERN
from seamline.io.canonical import to_readable_json
from seamline.release.parsing.documents import versioned_record
from seamline.versions import storage
from seamline.versions.recognition import Fingerprints, find_copies

FACTS, _AUDIO, _SENTENCES = "seamline-holdout.json", "audio.parquet", "sentences.parquet"
_KEYS = pa.schema({"key": pa.int64()})


class Facts(pydantic.BaseModel):
    format_version: Literal[1] = 1
    sha256: str = pydantic.Field(pattern=SHA256_PATTERN)  # of its files' hashes, sorted, one to a line
    split: str | None
    samples: int
    with_text: int


@dataclass(frozen=True)
class Benchmark:
    facts: Facts
    audio: pa.Table  # known stretches, with coarse landmarks
    sentences: frozenset[int]  # by `sentence_keys`

    def audio_in(self, fingerprints: Fingerprints, engine: Engine) -> pa.Table:
        """The benchmark's own stretches, and their copies in these recordings."""
        return pa.concat_tables([self.audio, find_copies(self.audio, fingerprints, engine, coarse=True)])

    def described(self, name: str) -> dict[str, Any]:
        return {"name": name, **self.facts.model_dump(exclude={"format_version"})}

    def files(self) -> dict[str, bytes]:
        return {
            FACTS: to_readable_json(self.facts.model_dump()),
            _AUDIO: storage.parquet_bytes(self.audio),
            _SENTENCES: storage.parquet_bytes(pa.table([sorted(self.sentences)], schema=_KEYS)),
        }

    @classmethod
    def load(cls, read: storage.Read, folder: str) -> "Benchmark | None":
        """None where a file is damaged, which `read` has then reported."""
        facts = read(f"{folder}/{FACTS}", partial(versioned_record, Facts))
        audio = read(f"{folder}/{_AUDIO}", storage.known_audio)
        sentences = read(f"{folder}/{_SENTENCES}", partial(storage.typed_table, _KEYS))
        if facts is None or audio is None or sentences is None:
            return None
        return cls(facts, audio, frozenset(sentences["key"].to_pylist()))
