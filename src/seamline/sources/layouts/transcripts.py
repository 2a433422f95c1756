"""One transcript to a recording, under the same name: beside it, or in a parallel tree of folders."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property

from seamline.audio.decode import VIDEO_SUFFIXES
from seamline.errors import InputError
from seamline.io.tables.text import read_head, read_text
from seamline.sources.layouts import labels
from seamline.sources.layouts.corpus import READERS, Entry, some
from seamline.sources.layouts.cues import TranscriptCue, joined
from seamline.sources.layouts.folders import Folders
from seamline.sources.layouts.sidecars import SUFFIXES, Sidecar, find_sidecars, in_language, stem_of
from seamline.sources.layouts.subtitles import formats, subtitles
from seamline.sources.layouts.textgrid import textgrid
from seamline.sources.layouts.voices import is_local_name

MAX_BYTES = 64 * 2**20

LONGEST_UTTERANCE = 500  # characters
_SAMPLE_RANGE = re.compile(r"0 \d{4,} (?=\D)")  # TIMIT's texts start with one
# A line with a time that no format of ours explains, as Otter, Teams and YouTube's panel export them.
_STAMPED = re.compile(
    r"(?m)^ *(?:[\[(]?\d+:\d\d|[\d.]+[ \t]+[\d.]+[ \t]+\S|\[ *[\d.]+s? *[-,]"
    r"|.{1,40}(?:  |\t|[\[(])\d+:\d\d[\d:.\])]* *$)"
)


def _suffix(name: str) -> str:
    return posixpath.splitext(name)[1].lower()


@READERS.register("transcripts")
class Transcripts(Folders):
    title = "recordings with a transcript each"
    rank = 50
    expects = f"transcripts ({' '.join(SUFFIXES)}) that have the names of the recordings"

    def find(self) -> list[str]:
        return sorted({option.name for options in self._sidecars.values() for option in options})

    @cached_property
    def _sidecars(self) -> dict[str, list[Sidecar]]:
        found = find_sidecars(self.tree.audio, self.tree.others)
        words = {
            name: [option for option in options if not self._holds_phones(option.name)]
            for name, options in found.items()
        }
        return {name: options for name, options in words.items() if options}

    def _holds_phones(self, name: str) -> bool:
        return _suffix(name) == ".lab" and labels.are_phones(read_head(self.tree.path(name)))

    def entries(self, names: list[str]) -> Iterator[Entry]:
        tier = self.renames.pop("text", None)
        self._left: dict[str, list[str]] = defaultdict(list)  # what was not used -> where
        chosen = self._chosen()
        twins = self._twins(chosen)
        for whole in super().entries(names):
            audio = whole.row["file_name"]
            if audio in twins:
                self._left["These videos share a transcript with another file, and were left out"].append(
                    audio
                )
            elif audio not in chosen:
                self._left["These recordings have no transcript, and so no text"].append(audio)
                yield whole
            else:
                try:
                    yield from self._entries(whole, chosen[audio], tier)
                except InputError as error:
                    self.problems.append(error.message)
        self.notes += [
            f"{what}: {some(list(dict.fromkeys(where)), 5)}." for what, where in self._left.items()
        ]

    def _chosen(self) -> dict[str, Sidecar]:
        chosen = {}
        for audio, options in self._sidecars.items():
            try:
                best, *others = in_language(audio, options, self.language)
            except InputError as error:
                self.problems.append(error.message)
                continue
            # Two of one language, such as en-GB and en-US, are equally right.
            if others and not best.language and (others[0].rank, others[0].language) == (best.rank, None):
                self.problems.append(f"{audio} fits both {best.name} and {others[0].name}. Remove one.")
            chosen[audio] = best
        return chosen

    def _twins(self, chosen: dict[str, Sidecar]) -> set[str]:
        """Videos whose sound is there a second time, as a meeting tool or an extraction leaves it."""
        sharing = defaultdict(list)
        for audio in sorted(chosen, key=lambda name: (_suffix(name) in VIDEO_SUFFIXES, len(stem_of(name)))):
            sharing[chosen[audio].name].append(audio)
        return {name for _, *later in sharing.values() for name in later if _suffix(name) in VIDEO_SUFFIXES}

    def _entries(self, whole: Entry, sidecar: Sidecar, tier: str | None) -> Iterator[Entry]:
        name, cues = sidecar.name, self._cues(sidecar, tier)
        if not cues:
            self._left["These recordings have no transcript, and so no text"].append(whole.row["file_name"])
            yield whole
        for cue in cues:
            row = whole.row | {"text": cue.text or None} | ({"tier": cue.tier} if cue.tier else {})
            if cue.end_s is not None:
                row |= {"start_s": cue.start_s, "end_s": cue.end_s}
            if cue.channel is not None:
                row["channel"] = cue.channel
            if cue.speaker and is_local_name(cue.speaker) and len(self.tree.audio) > 1:
                row["voice"] = cue.speaker
            else:
                row["speaker"] = cue.speaker
            place = name if cue.end_s is None else f"{name} at {cue.start_s:g} s"
            is_caption = _suffix(name) in formats.SUFFIXES
            yield Entry(row, name, place, language=sidecar.language, is_caption=is_caption)
        if any(cue.speaker for cue in cues) or len({cue.tier for cue in cues}) > 1:
            self.folders_may_be_speakers = False

    def _cues(self, sidecar: Sidecar, tier: str | None) -> Sequence[TranscriptCue]:
        name, suffix = sidecar.name, _suffix(sidecar.name)
        text = read_text(self.tree.path(name), MAX_BYTES)
        if not text.strip():
            cues: list[TranscriptCue] = []
        elif suffix == ".textgrid":
            cues, others = textgrid(name, text, tier)
            for other in others:
                self._left["These tiers of the TextGrids were not read"].append(other)
        elif suffix in formats.SUFFIXES or formats.has_timings(text):
            cues, silent = subtitles(name, text, self.language or sidecar.language)
            for time in silent:
                self._left["These cues hold no speech, and were left out"].append(f"{name} at {time:g} s")
        elif labels.are_phones(text):
            return []
        elif labels.are_audacity_labels(text):
            cues = labels.audacity_labels(name, text)
        elif len(stamps := _STAMPED.findall(text)) >= max(2, 0.2 * len(re.findall(r"(?m)^.*\S", text))):
            raise InputError(
                f"{name} has times, such as {stamps[0].strip()!r}, in a form that we do not read. "
                "Export it as SRT or WebVTT, or remove the times to use it as the whole recording's text."
            )
        else:
            counted = _SAMPLE_RANGE.match(text)
            text = text[counted.end() if counted else 0 :].strip()
            # A chapter keeps its lines, which show `align` the headings and paragraphs.
            cues = [TranscriptCue(text if len(text) > LONGEST_UTTERANCE else joined(text.split("\n")))]
        self.used.add(name)
        for cue in cues:
            if cue.start_s == cue.end_s:
                self._left["These labels have no length, and were left out"].append(
                    f"{name} at {cue.start_s:g} s"
                )
        return [cue for cue in cues if cue.start_s != cue.end_s]
