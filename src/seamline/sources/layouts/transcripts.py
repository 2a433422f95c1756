"""One transcript to a recording, under the same name: beside it, or in a parallel tree of folders."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property

from seamline.errors import InputError
from seamline.io.tables.text import read_text
from seamline.sources.layouts import subtitles
from seamline.sources.layouts.corpus import READERS, Entry, some
from seamline.sources.layouts.folders import Folders
from seamline.sources.layouts.subtitles import Cue
from seamline.sources.layouts.textgrid import textgrid

_SUFFIXES = (".textgrid", ".vtt", ".srt", ".sbv", ".lab", ".txt")  # of several, the first is read
# What may stand between the name and the suffix: LibriTTS's two spellings, the audio's suffix, a language.
_INFIX = re.compile(r"(?i)(.+)\.(normalized|original|wav|flac|mp3|m4a|labels|[a-z]{2}(?:-\w+)?)")
_MICROPHONE = re.compile(r"_mic\d$")  # VCTK has two recordings of each text
# The first voice of one file is not the first voice of the next.
_NUMBERED = re.compile(
    r"(?i)(speaker|spk|voice|s)?[-_ ]?(\d{1,2}|[a-z])|interviewe[re]|host|guest|narrator|unknown"
)
_SAMPLE_RANGE = re.compile(r"0 \d{4,} (?=\D)")  # TIMIT's texts start with one
_HTK = re.compile(r"(\s*[\d.]+ +[\d.]+ +\S.*\n){2}")


@READERS.register("transcripts")
class Transcripts(Folders):
    title = "recordings with a transcript each"
    rank = 50
    expects = f"transcripts ({' '.join(_SUFFIXES)}) that have the names of the recordings"

    def find(self) -> list[str]:
        return sorted(set(self._pairs.values()))

    @cached_property
    def _pairs(self) -> dict[str, str]:
        """Recording -> transcript, where nothing else fits as well."""
        ranked: dict[tuple[str, str], list[tuple[tuple[int, ...], str]]] = defaultdict(list)
        with_audio = {
            "/".join(n.split("/")[:end]) for n in self.tree.audio for end in range(n.count("/") + 1)
        }
        for name in self.tree.others:
            folder, file = posixpath.split(name)
            stem, suffix = posixpath.splitext(file)
            if suffix.lower() not in _SUFFIXES:
                continue
            stems = {stem: 0} | ({m[1]: 1 + (m[2] == "original")} if (m := _INFIX.fullmatch(stem)) else {})
            for key, distance in _places(folder, with_audio):
                for each, indirect in stems.items():
                    rank = (distance, _SUFFIXES.index(suffix.lower()), indirect)
                    ranked[key, each.casefold()].append((rank, name))
        pairs, homes = {}, defaultdict(set)
        for name in self.tree.audio:
            folder, file = posixpath.split(name)
            stem = posixpath.splitext(file)[0].casefold()
            keys = [(key, each) for key in _keys(folder) for each in {stem, _MICROPHONE.sub("", stem)}]
            options = sorted({option for key in keys for option in ranked.get(key, ())})
            if options and (len(options) == 1 or options[0][0] < options[1][0]):
                pairs[name] = options[0][1]
                homes[options[0][1]].add(folder)
        return {
            name: found
            for name, found in pairs.items()
            if len(homes[found]) == 1 or posixpath.dirname(found) == posixpath.dirname(name)
        }

    def entries(self, names: list[str]) -> Iterator[Entry]:
        tier = self.renames.pop("text", None)
        self._left: dict[str, list[str]] = defaultdict(list)  # what was not used -> where
        for whole in super().entries(names):
            audio, found = whole.row["file_name"], self._pairs.get(whole.row["file_name"])
            try:
                read = self._cues(found, tier) if found else []
            except InputError as error:
                self.problems.append(error.message)
                continue
            if not read:
                self._left["These recordings have no transcript, and so no text"].append(audio)
                yield whole
            voices = (
                {cue.speaker for cue in read} if any(cue.speaker for cue in read) else {c.tier for c in read}
            )
            for cue in read:
                row = whole.row | {"text": cue.text or None} | ({"tier": cue.tier} if cue.tier else {})
                if cue.start_s is not None:
                    row |= {"start_s": cue.start_s, "end_s": cue.end_s}
                if cue.speaker and _NUMBERED.fullmatch(cue.speaker) and len(self.tree.audio) > 1:
                    row["voice"] = cue.speaker
                else:
                    row["speaker"] = cue.speaker
                yield Entry(row, found, found if cue.start_s is None else f"{found} at {cue.start_s:g} s")
            if len(voices) > 1 or any(cue.speaker for cue in read):
                self.folders_may_be_speakers = False
        self.notes += [
            f"{what}: {some(list(dict.fromkeys(where)), 5)}." for what, where in self._left.items()
        ]

    def _cues(self, name: str, tier: str | None) -> list[Cue]:
        path = self.tree.path(name)
        text, suffix = read_text(path), path.suffix.lower()
        if not text.strip():
            found: list[Cue] = []
        elif suffix == ".textgrid":
            found, others = textgrid(path, text, tier)
            for other in others:
                self._left["These tiers of the TextGrids were not read"].append(other)
        elif suffix in (".vtt", ".srt", ".sbv"):
            found = subtitles.subtitles(path, text)
        elif subtitles.are_labels(text):
            found = subtitles.labels(path, text)
        elif _HTK.match(text):  # phones, in units that the file does not state
            return []
        else:
            counted = _SAMPLE_RANGE.match(text)
            found = [Cue(" ".join(text[counted.end() if counted else 0 :].split()))]
        self.used.add(name)
        for cue in found:
            if cue.start_s is not None and cue.start_s == cue.end_s:
                self._left["These labels have no length, and were left out"].append(
                    f"{name} at {cue.start_s:g} s"
                )
        return [cue for cue in found if cue.start_s is None or cue.start_s != cue.end_s]


def _keys(folder: str) -> set[str]:
    """A folder of audio, and that path with each one of its folders left open."""
    pieces = folder.split("/") if folder else []
    return {folder, *("/".join([*pieces[:at], "*", *pieces[at + 1 :]]) for at in range(len(pieces)))}


def _places(folder: str, with_audio: set[str]) -> Iterator[tuple[str, int]]:
    """The keys that a folder of transcripts answers to, and how far it is from that audio.

    Its path may have another name, or one more, for a folder that holds no audio: `txt/` for `wav/`.
    One that does hold audio, such as the next speaker's, is never a parallel tree.
    """
    yield folder, 0
    pieces = folder.split("/") if folder else []
    for at in range(len(pieces)):
        if "/".join(pieces[: at + 1]) not in with_audio:
            yield "/".join([*pieces[:at], "*", *pieces[at + 1 :]]), 1
            yield "/".join([*pieces[:at], *pieces[at + 1 :]]), 1
            return
    # Transcripts in the folder above, as with `a.txt` and `wavs/a.wav`.
    yield posixpath.join(folder, "*"), 2
