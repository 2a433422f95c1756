"""The recordings, and who is set aside: for tuning, and for the figures that are reported."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from seamline.audio.decode import SUFFIXES, decode
from seamline.audio.pcm import resample
from seamline.seams.detector.spectra import RATE

# Never fitted on, and never tuned on. The readers are those whom the detector of format 1 never met either.
HELD_OUT = {f"librispeech/{reader}" for reader in (61, 1580, 2094, 3575, 3729, 4507, 5639, 7729, 8230, 8455)}
# But nl/m guided the scanner's design, and the others helped choose among versions of its listener.
HELD_OUT |= {"piper/kristin", "piper/norman", "nl", "asterisk"}
# Designs were compared on these, and the calibration is fitted to them.
TUNING = {f"librispeech/{reader}" for reader in (237, 1320, 2830, 4970, 7127, 8463)} | {"piper/john", "cs"}
TUNING |= {"lines/ro", "lines/ru"}
# Only the scanner is fitted on these.
SCAN_ONLY = {"roles", "audiobook", "fleurs", "lines"}
# Only its listener is fitted on these.
LISTENER_ONLY = {"lines"}
# A voice and its synthetic clone. The listener meets neither, so that it can be tested on their mixture.
CLONED = {"ljspeech", "piper/ljspeech"}
# How often a scene is drawn from each.
SHARES = {"librispeech": 0.72, "emodb": 0.1, "ljspeech": 0.02, "piper": 0.16}
SHARES |= {"roles": 0.2, "audiobook": 0.08, "fleurs": 0.08, "lines": 0.9}
LAID_OUT = ("piper", "cs", "nl", "asterisk", "roles", "audiobook", "fleurs", "lines")


@dataclass(frozen=True)
class Recording:
    corpus: str
    speaker: str
    samples: np.ndarray
    # The samples between sentences, where they are known.
    gaps: tuple[tuple[int, int], ...] = ()
    # The same samples after a neural codec.
    coded: np.ndarray | None = None

    def among(self, names: set[str]) -> bool:
        return bool({self.corpus, self.speaker} & names)


def read(data: Path, laid_out: Path) -> list[Recording]:
    """A speaker's recordings are in order of their names, so that neighbours tend to be of one sitting."""
    folders = {name: [data / "speech" / name] for name in ("librispeech", "emodb", "ljspeech")}
    folders["librispeech"].append(data / "speech-extra")
    folders |= {name: [laid_out / name] for name in LAID_OUT}
    if missing := [str(folder) for group in folders.values() for folder in group if not folder.is_dir()]:
        raise SystemExit(f"No such folder: {', '.join(missing)}. docs/detector.md says how to lay them out.")
    return [_recording(corpus, path) for corpus, group in folders.items() for path in _audio_files(group)]


def _audio_files(folders: Iterable[Path]) -> list[Path]:
    paths = (path for folder in folders for path in folder.rglob("*") if path.suffix in SUFFIXES)
    return sorted(paths, key=lambda path: (path.parent.name, path.name))


def _recording(corpus: str, path: Path) -> Recording:
    samples, rate = decode(path)
    marks = path.with_suffix(".json")
    gaps = json.loads(marks.read_bytes()) if marks.exists() else []
    scaled = tuple((start * RATE // rate, end * RATE // rate) for start, end in gaps)
    return Recording(corpus, f"{corpus}/{path.parent.name}", resample(samples, rate, RATE), scaled)


def by_corpus(recordings: Iterable[Recording], among: set[str]) -> dict[str, list[Recording]]:
    found: dict[str, list[Recording]] = {}
    for recording in recordings:
        if recording.among(among):
            found.setdefault(recording.corpus, []).append(recording)
    return found


def by_speaker(recordings: Iterable[Recording]) -> dict[str, list[Recording]]:
    speakers: dict[str, list[Recording]] = {}
    for recording in recordings:
        speakers.setdefault(recording.speaker, []).append(recording)
    return speakers


def cast(recordings: Sequence[Recording], chance: np.random.Generator) -> list[list[Recording]]:
    """The recordings of each speaker of one corpus, in a random order of speakers."""
    names = sorted({recording.corpus for recording in recordings})
    shares = np.array([SHARES.get(name, 1) for name in names])
    corpus = chance.choice(names, p=shares / shares.sum())
    speakers = list(by_speaker(recording for recording in recordings if recording.corpus == corpus).values())
    return [speakers[index] for index in chance.permutation(len(speakers))]
