"""NIST's lists of segments: STM, as in TED-LIUM, and RTTM, as pyannote and other diarizers write it."""

import posixpath
import re
from abc import abstractmethod
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import ClassVar

from seamline.fields import Row
from seamline.io.tables.text import read_text
from seamline.sources.layouts.by_id import IdReader
from seamline.sources.layouts.corpus import READERS, Entry, some
from seamline.sources.layouts.splits import subset_in
from seamline.sources.layouts.voices import mark_voices

_ABSENT = ("<NA>", "NA")
_NOT_SPEECH = re.compile(r"(?i)ignore_time_segment_in_scoring|inter_segment_gap|excluded_region")
_LABEL = re.compile(r"<(?!unk>)[^\s>]*>")  # such as <o,f0,male>
# TED-LIUM marks pauses and pronunciations, and its first releases end a line with its id.
_MARKS = re.compile(r"<sil>|(?<=\w)\(\d\)|\(\S+-[\d.]+-[\d.]+-\S+\)$")
_RTTM_TYPES = re.compile(
    r"SPEAKER|LEXEME|SPKR-INFO|SEGMENT|NOSCORE|NO_RT_METADATA|NON-LEX|NON-SPEECH|FILLER|EDIT|IP|SU|CB|A/P"
)

Line = tuple[list[str], str]  # its fields, and its place


class NistReader(IdReader):
    suffix: ClassVar[str]

    def find(self) -> list[str]:
        return [name for name in self.tree.candidates() if name.lower().endswith(self.suffix)]

    @abstractmethod
    def segments(self, lines: list[Line]) -> Iterator[tuple[Row, str]]:
        """Each row, with the file's id and the channel as they are written; and its place."""

    def entries(self, names: list[str]) -> Iterator[Entry]:
        self._left_out: dict[str, list[str]] = defaultdict(list)
        entries = [entry for name in names for entry in self._entries(name)]
        self._number_channels(entries)
        for entry in entries:
            if entry.row["speaker"] in _ABSENT:
                entry.row["speaker"] = None
        # Two people who start and stop together are one stretch of audio, which neither of them owns.
        counts = Counter(entry.stretch for entry in entries if "text" not in entry.row)
        speakers = {(entry.stretch, entry.row["speaker"]) for entry in entries if counts[entry.stretch] > 1}
        shared = Counter(stretch for stretch, _ in speakers)
        if both := [str(entry.place) for entry in entries if shared[entry.stretch] > 1]:
            self._left_out["have two speakers from start to end"] = both
        for reason, places in self._left_out.items():
            self.notes.append(f"These segments {reason}, and were left out: {some(places, 5)}.")
        entries = [entry for entry in entries if shared[entry.stretch] < 2]
        mark_voices(entries, numbered=self.suffix == ".rttm")
        return iter(entries)

    def _entries(self, name: str) -> Iterator[Entry]:
        self.used.add(name)
        text = read_text(self.tree.path(name))
        lines = [
            (fields, f"{name} line {number}")
            for number, line in enumerate(text.split("\n"), 1)
            if (fields := line.split()) and not fields[0].startswith((";", "#"))
        ]
        named_for_one = self.index.owners(name)
        subset = subset_in(posixpath.dirname(name) + "/" if named_for_one else name)
        entries = []
        for row, place in self.segments(lines):
            if row["start_s"] is not None and row["start_s"] == row["end_s"]:
                self._left_out["have no length"].append(place)
            else:
                entries.append(Entry(row, name, place, subset))
        ids = {entry.row["file_name"] for entry in entries}
        # For audio that it was handed in memory, pyannote writes `waveform` or <NA>.
        if named_for_one and len(ids) == 1 and not self.index.knows(ids.pop()):
            for entry in entries:
                entry.row["file_name"] = (
                    named_for_one[0]
                    if len(named_for_one) == 1
                    else posixpath.basename(name)[: -len(self.suffix)]
                )
        return self.located(entries, name)

    def _number_channels(self, entries: list[Entry]) -> None:
        """NIST counts from 1 or from A, and some tools from 0."""
        written = {entry.row["channel"] for entry in entries} - set(_ABSENT)
        # A diarizer listens to the mix, and writes the same number on every line.
        meaningless = self.suffix == ".rttm" and written in ({"0"}, {"1"})
        for entry in entries:
            typed = entry.row.pop("channel")
            if meaningless or typed in _ABSENT:
                continue
            if re.fullmatch(r"[0-9]{1,3}", typed):
                entry.row["channel"] = max(0, int(typed) - ("0" not in written))
            elif re.fullmatch(r"[A-Ha-h]", typed):
                entry.row["channel"] = ord(typed.upper()) - ord("A")
            else:
                self.problems.append(f"{entry.place}: {typed!r:.40} is no channel, such as 1 or A")


@READERS.register("stm")
class Stm(NistReader):
    title = "a corpus with STM transcripts"
    expects = "an .stm file of lines such as `file channel speaker start end text`"
    rank, suffix = 41, ".stm"

    def segments(self, lines: list[Line]) -> Iterator[tuple[Row, str]]:
        for fields, place in lines:
            if len(fields) < 5:
                self.problems.append(f"{place} should be: file, channel, speaker, start, end, text")
                continue
            file, channel, speaker, start, end, *words = fields
            label = words.pop(0) if words and _LABEL.fullmatch(words[0]) else ""
            text = " ".join(_MARKS.sub("", " ".join(words)).split())
            if _NOT_SPEECH.fullmatch(text) or _NOT_SPEECH.fullmatch(speaker):
                self._left_out["are marked as not transcribed"].append(place)
                continue
            row: Row = {"file_name": file, "channel": channel, "speaker": speaker, "text": text or None}
            row |= {"start_s": self.seconds(start, place), "end_s": self.seconds(end, place)}
            yield row | ({"labels": label[1:-1]} if "," in label else {}), place


@READERS.register("rttm")
class Rttm(NistReader):
    title = "a corpus with RTTM speaker turns"
    expects = "an .rttm file of lines such as `SPEAKER file 1 start duration <NA> <NA> speaker`"
    rank, suffix = 60, ".rttm"  # after the transcripts, which have the words

    def segments(self, lines: list[Line]) -> Iterator[tuple[Row, str]]:
        turns, words = [], defaultdict(list)
        for fields, place in lines:
            kind = fields[0].upper()
            if not _RTTM_TYPES.fullmatch(kind) or (kind in ("SPEAKER", "LEXEME") and len(fields) < 8):
                self.problems.append(
                    f"{place} should be: SPEAKER file channel start duration <NA> <NA> speaker"
                )
            elif kind in ("SPEAKER", "LEXEME"):
                if len(fields) > 10 and kind == "SPEAKER" and fields[-5:-3] == ["<NA>", "<NA>"]:
                    fields = [kind, " ".join(fields[1:-8]), *fields[-8:]]  # a file's name with spaces
                _, file, channel, start, duration, word, _, speaker, *_ = fields
                row = {"file_name": file, "channel": channel, "speaker": speaker}
                row |= self.lasting(start, duration, place)
                if kind == "SPEAKER":
                    turns.append((row | ({} if word in _ABSENT else {"text": word}), place))
                elif row["end_s"] is not None:
                    words[file, channel].append((row, word))
        for row, place in turns:
            if spoken := _words_in(row, words[row["file_name"], row["channel"]]):
                row["text"] = spoken
            yield row, place


def _words_in(turn: Row, words: list[tuple[Row, str]]) -> str:
    """The speaker's words whose middle lies in the turn."""
    inside = [
        (row["start_s"], word)
        for row, word in words
        if row["speaker"] in (turn["speaker"], *_ABSENT)
        and turn["start_s"] <= (row["start_s"] + row["end_s"]) / 2 < (turn["end_s"] or 0)
    ]
    return " ".join(word for _, word in sorted(inside, key=lambda timed: timed[0]))
