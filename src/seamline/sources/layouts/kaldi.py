"""Kaldi's data folders: `wav.scp`, and beside it `segments`, `text`, `utt2spk` and others."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from seamline.io.tables.text import read_text
from seamline.sources.layouts.corpus import READERS, Entry, Reader, some, with_ids
from seamline.sources.layouts.splits import subset_in

_SCP = "wav.scp"
_OF_UTTERANCES = {"text": "text", "utt2spk": "speaker", "utt2lang": "language"}
_DERIVED = ("spk2utt", "utt2dur", "reco2dur", "utt2num_frames")  # they say nothing that the others do not
_SIDES = {"A": "0", "B": "1", "1": "0", "2": "1", "0": "0"}

Lines = dict[str, tuple[str, str]]  # key -> the rest of its line, and the line's place


@READERS.register("kaldi")
class Kaldi(Reader):
    title = "a Kaldi data folder"
    rank = 21
    expects = f"a {_SCP}"

    def find(self) -> list[str]:
        return [name for name in self.tree.candidates() if posixpath.basename(name) == _SCP]

    def entries(self, names: list[str]) -> Iterator[Entry]:
        return with_ids(entry for name in names for entry in self._folder(name))

    def _lines(self, name: str) -> Lines:
        lines: Lines = {}
        if name not in self.tree.names and not (posixpath.isabs(name) and self.tree.path(name).is_file()):
            return lines
        self.used.add(name)
        for number, line in enumerate(read_text(self.tree.path(name)).split("\n"), 1):
            if words := line.split(maxsplit=1):
                place = f"{name} line {number}"
                if words[0] in lines:
                    self.problems.append(f"{place} repeats the id {words[0]}")
                lines[words[0]] = ("".join(words[1:]).strip(), place)
        return lines

    def _folder(self, scp: str) -> Iterator[Entry]:
        home = scp.removesuffix(_SCP)
        self.used |= {home + name for name in _DERIVED} & self.tree.names
        about = {name: self._lines(home + name) for name in _OF_UTTERANCES}
        genders, known = self._lines(f"{home}spk2gender"), len(self.problems)
        entries = list(self._utterances(scp))
        for entry in entries:
            row, key = entry.row, entry.row["uid"]
            row |= {
                _OF_UTTERANCES[name]: lines[key][0] or None for name, lines in about.items() if key in lines
            }
            if row.get("speaker") in genders:
                row["gender"] = genders[row["speaker"]][0]
            if row.get("speaker") == key:  # Kaldi's way to say that the speaker is not known
                row["speaker"] = None
            entry.subset = subset_in(scp) or posixpath.basename(posixpath.dirname(scp)) or None
        keys = {entry.row["uid"] for entry in entries}
        for name, lines in about.items() if len(self.problems) == known else ():
            if spare := sorted(lines.keys() - keys):
                self.notes.append(
                    f"These ids of {home}{name} have no audio, and were left out: {some(spare)}."
                )
            if lines and (lacking := sorted(keys - lines.keys())):
                self.notes.append(f"{home}{name} has no line for: {some(lacking)}.")
        return iter(entries)

    def _channels(self, scp: str, files: dict[str, str]) -> dict[str, str]:
        """Each recording's side of its file, counted from 0."""
        channels, sharing = {}, Counter(files.values())
        for key, (value, place) in self._lines(scp.removesuffix(_SCP) + "reco2file_and_channel").items():
            if len(words := value.split()) != 2 or words[1].upper() not in _SIDES:
                self.problems.append(f"{place} should be: recording, file, and A or B")
            elif key in files:
                stem = posixpath.splitext(posixpath.basename(files[key]))[0]
                # A file such as call-B.wav was saved from the named one, and holds that side alone.
                if (
                    sharing[files[key]] > 1
                    or stem == words[0]
                    or not (stem == key or stem.startswith(words[0]))
                ):
                    channels[key] = _SIDES[words[1].upper()]
        return channels

    def _utterances(self, scp: str) -> Iterator[Entry]:
        recordings, files = self._lines(scp), {}
        for key, (value, place) in recordings.items():
            if value.endswith("|"):
                self.problems.append(f"{place} is a command, and commands are never run. Name a file instead")
            elif not value or value.rpartition(":")[2].isdigit():
                self.problems.append(f"{place} names no file, or a place in an archive. Name a file instead")
            else:
                files[key] = self.tree.locate(value, scp)
        rows = {key: {"file_name": file} for key, file in files.items()}
        for key, channel in self._channels(scp, files).items():
            rows[key]["channel"] = channel
        segments = self._lines(name := scp.removesuffix(_SCP) + "segments")
        if name in self.used and not segments:
            self.problems.append(f"{name} is empty. Remove it to take the recordings whole")
        if not segments:
            yield from (Entry(row | {"uid": key}, scp, recordings[key][1]) for key, row in rows.items())
            return
        unused = set(recordings)
        for key, (value, place) in segments.items():
            if len(words := value.split()) not in (3, 4):
                self.problems.append(f"{place} should be: utterance, recording, start, end")
            elif words[0] not in recordings:
                self.problems.append(f"{place}: {_SCP} has no recording {words[0]}")
            elif words[0] in files:
                unused.discard(words[0])
                end = None if words[2].rstrip("0").rstrip(".") == "-1" else words[2]  # -1: to the file's end
                row = rows[words[0]] | {"uid": key, "start_s": words[1], "end_s": end}
                yield Entry(row | ({"channel": words[3]} if words[3:] else {}), scp, place)
        if unused:
            self.notes.append(f"These recordings of {scp} are in no segment: {some(sorted(unused))}.")
