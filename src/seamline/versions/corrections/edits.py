"""Corrections as a release stores them: each is bound to audio, and lists the samples that it changed."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal

import pyarrow as pa
import pydantic

from seamline.io.canonical import to_readable_json
from seamline.release import names
from seamline.release.parsing.documents import json_record
from seamline.versions import storage
from seamline.versions.identity import KNOWN

EDITS, AUDIO = "corrections.json", "corrected-audio.parquet"
STORED = f"{names.INPUTS}/{EDITS}"
VALUES = ("text", "new_speaker", "drop", "keep")
Part = tuple[str, str]  # a sample's uid, and a side


class Edit(pydantic.BaseModel):
    """A row of the user's table. A pair's row makes one for each part, and one for `drop` and `keep`."""

    key: str  # a hash of the row
    version: int  # of the dataset, when the row was added. A later one overrules an earlier one
    listed: bool = True  # whether this version's own table has it
    by: Literal["uid", "speaker"]
    name: str | None = None  # the uid or the speaker, as typed
    sides: list[str]
    text: str | None = None
    new_speaker: str | None = None
    drop: bool | None = None
    keep: bool | None = None
    parts: list[Part] = []
    copies: list[Part] = []  # of the same audio, in other recordings

    def values(self) -> dict[str, Any]:
        return {name: value for name in VALUES if (value := getattr(self, name)) is not None}

    @property
    def is_flag(self) -> bool:
        return self.text is None and self.new_speaker is None


class _Document(pydantic.BaseModel):
    format_version: Literal[1] = 1
    edits: list[Edit]


@dataclass(frozen=True)
class Corrections:
    edits: list[Edit] = field(default_factory=list)
    audio: pa.Table = field(default_factory=KNOWN.empty_table)  # labelled with the edit's key

    # The rest is known to one build only, and is not stored.
    places: Mapping[str, str] = field(default_factory=dict)  # where the user's table has each edit
    new: frozenset[str] = frozenset()  # those that no build has applied yet
    passing: frozenset[str] = frozenset()  # renames of a name that only another row gives
    frozen: bool = False  # they come from a release's own inputs/

    def title(self, edit: Edit) -> str:
        return f"{self.places.get(edit.key, f'from version {edit.version}')}: {edit.by} {edit.name}"


@dataclass
class Outcome:
    """What the edits come to, once the later and the more particular ones have overruled the others."""

    text: dict[Part, str] = field(default_factory=dict)
    speaker: dict[Part, str] = field(default_factory=dict)
    identified: set[Part] = field(default_factory=set)  # whose speaker was set for that part alone
    dropped: set[str] = field(default_factory=set)
    kept: set[str] = field(default_factory=set)

    @classmethod
    def of(cls, edits: Iterable[Edit]) -> "Outcome":
        found = cls()
        turns = [(edit, direct) for edit in edits for direct in (False, True)]
        for edit, direct in sorted(turns, key=lambda t: (t[0].version, t[0].by == "uid", t[1], t[0].key)):
            found._apply(edit, edit.parts if direct else edit.copies)
        return found

    def _apply(self, edit: Edit, parts: list[Part]) -> None:
        if edit.text is not None:
            self.text |= dict.fromkeys(parts, edit.text)
        if edit.new_speaker is not None:
            self.speaker |= dict.fromkeys(parts, edit.new_speaker)
            self.identified.update(parts if edit.by == "uid" else ())
        uids = {uid for uid, _ in parts}
        if edit.drop is False or edit.keep:
            self.dropped -= uids
        if edit.keep is False or edit.drop:
            self.kept -= uids
        self.dropped.update(uids if edit.drop else ())
        self.kept.update(uids if edit.keep else ())


def files_of(corrections: Corrections) -> dict[str, bytes]:
    edits = sorted(corrections.edits, key=lambda edit: (edit.version, edit.key))
    document = _Document(edits=edits).model_dump(mode="json", exclude_defaults=True) | {"format_version": 1}
    return {EDITS: to_readable_json(document), AUDIO: storage.parquet_bytes(corrections.audio)}


def read_stored(read: storage.Read) -> Corrections:
    """Empty where a file is damaged, which `read` has then reported."""
    document = read(STORED, partial(json_record, _Document))
    audio = read(f"{names.INPUTS}/{AUDIO}", storage.known_audio)
    return Corrections() if document is None or audio is None else Corrections(document.edits, audio)
