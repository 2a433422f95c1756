"""GigaSpeech and WenetSpeech: one JSON document of long recordings, each with its segments."""

import json
import re
from collections.abc import Iterator

from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.tables.text import read_head, read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader, some, with_ids
from seamline.sources.layouts.nemo import json_manifests
from seamline.sources.layouts.splits import guess_split

_START = re.compile(r'"audios"\s*:\s*\[\s*\{')
_PUNCTUATION = {"<COMMA>": ",", "<PERIOD>": ".", "<QUESTIONMARK>": "?", "<EXCLAMATIONPOINT>": "!"}
_TAG = re.compile(rf" ?({'|'.join(_PUNCTUATION)})")
_NOT_SPEECH = ("<SIL>", "<MUSIC>", "<NOISE>", "<OTHER>")


@READERS.register("gigaspeech")
class GigaSpeech(Reader):
    title = "a corpus in GigaSpeech's layout"
    expects = "a JSON file whose `audios` each have a `path` and `segments`"

    def find(self) -> list[str]:
        heads = ((name, read_head(self.tree.path(name))) for name in json_manifests(self.tree))
        return [name for name, head in heads if _START.search(head) and '"segments"' in head]

    def entries(self, names: list[str]) -> Iterator[Entry]:
        entries: list[Entry] = []
        for name in names:
            self.used.add(name)
            try:
                entries += self._entries(name, json.loads(read_text(self.tree.path(name)))["audios"])
            except (LookupError, TypeError, AttributeError, ValueError, RecursionError) as error:
                raise InputError(
                    f"{name} is not as GigaSpeech writes it ({type(error).__name__}: {error})."
                ) from None
        return with_ids(entries)

    def _entries(self, name: str, recordings: list[Row]) -> Iterator[Entry]:
        absent, not_speech = [], []
        for recording in recordings:
            # The list covers the whole corpus, and people download a subset.
            if not self.tree.has(file := self.tree.locate(recording["path"], name)):
                absent.append(recording["path"])
                continue
            for number, segment in enumerate(recording["segments"], 1):
                uid = str(segment.get("sid") or f"{recording['aid']}_S{number:07}")
                text = segment.get("text_tn") or segment.get("text") or segment.get("text_raw") or ""
                if text in _NOT_SPEECH:
                    not_speech.append(uid)
                    continue
                speaker = segment.get("speaker")
                subsets = [
                    label.strip("{}") for label in segment.get("subsets", recording.get("subsets", []))
                ]
                row = {
                    "file_name": file,
                    "uid": uid,
                    "start_s": segment["begin_time"],
                    "end_s": segment["end_time"],
                    "text": _TAG.sub(lambda tag: _PUNCTUATION[tag[1]], text).strip() or None,
                    "speaker": None if speaker in (None, "", "N/A") else str(speaker),
                    "subsets": " ".join(subsets) or None,
                }
                # XS to XL are sizes of the training set.
                subset = next(filter(guess_split, subsets), "train" if subsets else None)
                yield Entry(row, name, f"{name} segment {uid}", subset)
        if absent:
            self.notes.append(
                f"These recordings of {name} are not there, and were left out: {some(absent, 5)}."
            )
        if not_speech:
            self.notes.append(
                f"These segments are marked as not speech, and were left out: {some(not_speech, 5)}."
            )
