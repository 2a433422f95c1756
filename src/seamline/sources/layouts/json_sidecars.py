"""A JSON file for each recording: Emilia and other unpacked WebDatasets, or a recogniser's segments."""

import json
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.tables.text import read_head, read_text
from seamline.sources.layouts.by_id import IdReader
from seamline.sources.layouts.corpus import READERS, TIMES, Entry, some
from seamline.sources.layouts.microphones import take_of
from seamline.sources.layouts.names import SPEAKERS, TEXTS, usual
from seamline.sources.layouts.voices import mark_voices

_SAMPLED = 20
_LISTS = ("segments", "chunks", "utterances", "transcription", "sentences")
_KEYS = re.compile(rf'(?i)"({"|".join([*TEXTS, *SPEAKERS, *_LISTS, "words"])})"\s*:')
_TIMED = re.compile(rf'(?i)^\s*\[|"({"|".join(_LISTS)})"\s*:\s*\[')
_SPANS = (TIMES, ("start", "end"), ("start_time", "end_time"), ("begin_time", "end_time"))
_CLOCK = re.compile(r"(\d{1,3}):(\d\d):(\d\d(?:[.,]\d+)?)")
_RESERVED = ("file_name", "uid", "task", "arm", *TIMES)


@READERS.register("json")
class JsonSidecars(IdReader):
    title = "recordings with a JSON file each"
    expects = "a .json file with each recording's name, that has a text, a speaker or segments"
    rank = 45

    @cached_property
    def _sidecars(self) -> dict[str, str]:
        """Recording -> JSON file. One beside the recording beats one in a folder of its own."""
        pairs: dict[str, str] = {}
        for name in self.tree.others:
            if name.lower().endswith(".json") and self.index.knows(stem := posixpath.basename(name)[:-5]):
                files = self.index.resolve([stem], name).get(stem, [])
                beside = [file for file in files if posixpath.dirname(file) == posixpath.dirname(name)]
                for file in beside or (files if len(set(map(take_of, files))) == 1 else ()):
                    if beside or file not in pairs:
                        pairs[file] = name
        return pairs

    def find(self) -> list[str]:
        return sorted(set(self._sidecars.values()))

    def fits(self) -> bool:
        """Whisper writes subtitles beside its JSON, and those are the ones that people correct."""
        names = self.find()
        heads = [read_head(self.tree.path(name)) for name in names[:: len(names) // _SAMPLED + 1]]
        if not any(map(_KEYS.search, heads)):
            return False
        return not any(map(_TIMED.search, heads)) or self.count_transcribed() < len(self._sidecars)

    def entries(self, names: list[str]) -> Iterator[Entry]:
        self._nested: set[str] = set()
        entries: list[Entry] = []
        for file in self.tree.audio:
            try:
                entries += (
                    self._entries(file, self._sidecars[file])
                    if file in self._sidecars
                    else [Entry({"file_name": file})]
                )
            except InputError as error:
                self.problems.append(error.message)
        if textless := [file for file in self.tree.audio if file not in self._sidecars]:
            self.notes.append(f"These recordings have no JSON file, and so no text: {some(textless, 5)}.")
        if self._nested:
            self.notes.append(
                f"These JSON keys hold structures, and were not read: {some(sorted(self._nested))}."
            )
        self.folders_may_be_speakers = not any(entry.row.get("speaker") for entry in entries)
        mark_voices([entry for entry in entries if "start_s" in entry.row], numbered=True)
        # The speaker of a whole file is the corpus's own, unless a diarizer named it.
        mark_voices(
            [
                e
                for e in entries
                if str(e.row.get("speaker")).startswith("SPEAKER_") and "start_s" not in e.row
            ],
            numbered=False,
        )
        return iter(entries)

    def _entries(self, file: str, name: str) -> list[Entry]:
        try:
            content = json.loads(read_text(self.tree.path(name)))
        except (ValueError, RecursionError) as error:
            raise InputError(f"{name} is not JSON: {getattr(error, 'msg', 'too large a value')}") from None
        content = {"segments": content} if isinstance(content, list) else content
        if not isinstance(content, dict):
            raise InputError(f"{name} holds one value, and should hold keys such as text and speaker")
        listed = next((key for key in usual(_LISTS, list(content)) if isinstance(content[key], list)), None)
        segments = content.pop(listed) if listed else []
        whole = self._row(content) | {"file_name": file}
        # A text that lies deeper is not understood, so the file stays unread, and that stops the build.
        if segments or "text" in whole or not _has_text(content):
            self.used.add(name)
        entries = []
        for number, segment in enumerate(segments, 1):
            place = f"{name} segment {number}"
            times = _times(segment) if isinstance(segment, dict) else None
            if not times or (times[0] is None and number > 1):
                raise InputError(f"{place} has no start and end")
            start, end = (self.seconds(_seconds(time), place) for time in times)
            row = self._row(segment, whole_file=False) | {"start_s": start, "end_s": end}
            if start is not None and start == end:
                self.notes.append(f"{place} has no length, and was left out.")
            else:
                entries.append(Entry(whole | {"text": None} | row, name, place))
        if len(entries) > 1 and all(map(_is_too_long_for_seconds, entries)):
            raise InputError(f"{name} seems to count in milliseconds or samples. Give its times in seconds")
        return entries or [Entry(whole, name, name)]

    def _row(self, content: Row, whole_file: bool = True) -> Row:
        """Make a row. A segment keeps only its text, speaker and channel, not the recogniser's internals."""
        plain = {key: value for key, value in content.items() if not isinstance(value, list | dict)}
        row: Row = {}
        for ours, names in (
            ("text", TEXTS if whole_file else (*TEXTS, "words")),
            ("speaker", SPEAKERS),
            ("channel", ("channel",)),
            ("split", ("split",)),
        ):
            if found := usual(names, list(plain)):
                value = plain.pop(found[0])
                row[ours] = (
                    value if value is None or ours == "channel" else " ".join(str(value).split()) or None
                )
        if not whole_file:
            return row
        self._nested.update(key for key, value in content.items() if isinstance(value, list | dict))
        return {
            f"source_{key}" if usual(_RESERVED, [key]) else key.strip() or "column": value
            for key, value in plain.items()
        } | row


def _is_too_long_for_seconds(entry: Entry) -> bool:
    start, end = entry.span[1] or 0.0, entry.span[2] or 0.0
    return start.is_integer() and end.is_integer() and end - start > 100


def _has_text(content: Row) -> bool:
    return bool(re.search(rf'(?i)"({"|".join([*TEXTS, "words?"])})":', json.dumps(content)))


def _times(segment: Row) -> list[Any] | None:
    if isinstance(pair := segment.get("timestamp"), list) and len(pair) == 2:  # transformers
        return pair
    if isinstance(clock := segment.get("timestamps"), dict) and {"from", "to"} <= clock.keys():  # whisper.cpp
        return [clock["from"], clock["to"]]
    found = (usual(names, list(segment)) for names in _SPANS)
    return next(([segment[key] for key in keys] for keys in found if len(keys) == 2), None)


def _seconds(time: Any) -> Any:
    if isinstance(time, str) and (clock := _CLOCK.fullmatch(time)):
        return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3].replace(",", "."))
    return time
