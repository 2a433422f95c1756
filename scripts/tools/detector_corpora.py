"""Lay out the corpora that the detector needs beside the shared speech, with a folder per voice.

    python -m scripts.tools.detector_corpora UNPACKED OUTPUT [--data ../shared/data]

They come from the shared data, from Debian's packages, which docs/detector.md names, and from Piper.
"""

import argparse
import json
import shutil
from collections.abc import Iterable, Iterator
from pathlib import Path

import av
import numpy as np
import soundfile
import yaml

from seamline.audio.decode import decode
from seamline.io.canonical import derive_seed, sha256
from seamline.io.tables.reader import read_table
from seamline.models.tts.backend import Request
from seamline.models.tts.piper import Piper

ROOT = Path(__file__).resolve().parents[2]
BYTES_PER_S = {"g722": 8000, "gsm": 1650}
NOT_SPEECH = ("tone", "beep", "monkey")
LANGUAGES = ("en", "fr", "it", "ru")
STAMP_LANGUAGES = ("be", "bg", "da", "el", "es", "fr", "ro", "ru")
PIPER_REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
# The voices that the detector is tested on also speak other words than those that it is fitted on.
READ_BOOKS, READ_PLANS = ("bryce", "john", "ljspeech"), ("kristin", "norman")
PASSAGES = 40


def shuffled(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda path: sha256(path.name.encode()))


def dialogue(unpacked: Path, language: str, output: Path) -> None:
    """The two leading roles of the game Fish Fillets. A file's name is level-role-line."""
    for role in "mv":
        (output / role).mkdir(parents=True, exist_ok=True)
        lines = [path for path in unpacked.rglob(f"{language}/*-*-*.ogg") if path.name.split("-")[1] == role]
        for path in [path for path in shuffled(lines) if soundfile.info(path).duration >= 2][:90]:
            shutil.copyfile(path, output / role / path.name)


def minor_roles(unpacked: Path, output: Path) -> None:
    """The other Czech roles. A role's name holds for one level, and it needs a few lines to be of use."""
    roles: dict[str, list[Path]] = {}
    for path in shuffled(unpacked.rglob("cs/*-*-*.ogg")):
        if (role := path.name.split("-")[1]) not in ("m", "v") and soundfile.info(path).duration >= 2:
            roles.setdefault(f"{path.parents[1].name}-{role}", []).append(path)
    for role, paths in roles.items():
        for path in paths[:12] if len(paths) >= 4 else ():
            (output / role).mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, output / role / path.name)


def chapters(data: Path, output: Path) -> None:
    """The audiobook in pieces of 10 s, with each chapter as one voice."""
    for path in (data / "audiobook").glob("*.mp3"):
        (output / path.stem).mkdir(parents=True, exist_ok=True)
        samples, rate = decode(path)
        for start_s in range(20, min(len(samples) // rate - 20, 220), 10):
            piece = samples[start_s * rate : (start_s + 10) * rate]
            soundfile.write(output / path.stem / f"{start_s:03}.flac", piece, rate)


def sentences(data: Path, output: Path) -> None:
    """FLEURS does not name its speakers, so each sentence is a voice of its own."""
    for path in (data / "languages").glob("*.ogg"):
        (output / path.stem).mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, output / path.stem / path.name)


def prompts(voice: Path, output: Path, codec: str = "g722", count: int = 45) -> None:
    """One voice of the Asterisk telephone system."""
    output.mkdir(parents=True, exist_ok=True)
    paths = [path for path in voice.glob(f"*.{codec}") if not any(word in path.name for word in NOT_SPEECH)]
    for path in [path for path in shuffled(paths) if 2 < path.stat().st_size / BYTES_PER_S[codec] < 15][
        :count
    ]:
        with av.open(str(path), format=codec) as file:
            frames = list(file.decode(audio=0))
        samples = np.concatenate([frame.to_ndarray()[0] for frame in frames])
        soundfile.write(output / f"{path.stem}.wav", samples, frames[0].sample_rate)


def stamps(unpacked: Path, language: str, output: Path) -> None:
    """One voice's descriptions of the pictures in Tux Paint."""
    output.mkdir(parents=True, exist_ok=True)
    paths = shuffled(unpacked.rglob(f"*_desc_{language}.ogg"))
    for number, path in enumerate([path for path in paths if 2 < soundfile.info(path).duration < 15][:100]):
        shutil.copyfile(path, output / f"{number:02}.ogg")


def passages(data: Path, voice: str) -> Iterator[tuple[str, ...]]:
    """Four short sentences at a time, cut from LibriSpeech's transcripts, which have no punctuation."""
    chance = np.random.default_rng(derive_seed(0, voice))
    rows = read_table(data / "speech-extra/metadata.csv").rows
    words = iter(" ".join(rows[index]["text"] for index in chance.permutation(len(rows))).lower().split())

    def sentence() -> str:
        clauses = [
            [next(words) for _ in range(chance.integers(4, 8))] for _ in range(chance.choice([1, 1, 2]))
        ]
        return ", ".join(map(" ".join, clauses)).capitalize() + chance.choice(list("....?"))

    for _ in range(PASSAGES):
        yield tuple(sentence() for _ in range(4))


def speak(voice: str, takes: Iterable[tuple[str, ...]], output: Path) -> None:
    """Each take is one pass of the model. Beside it are the samples between its sentences."""
    output.mkdir(parents=True, exist_ok=True)
    name = f"en_US-{voice}-medium"
    piper = Piper(voices=(name,), revision=PIPER_REVISION).open(())
    for number, texts in enumerate(takes):
        speech = piper.speak(Request(texts, derive_seed(number, voice), name), None)
        soundfile.write(output / f"{number:02}.flac", speech.samples, speech.rate)
        (output / f"{number:02}.json").write_text(json.dumps(speech.gaps))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Lay out corpora for the seam detector.")
    parser.add_argument("unpacked", type=Path)
    parser.add_argument("output", type=Path)
    parser.add_argument("--data", type=Path, default=ROOT.parent / "shared/data")
    options = parser.parse_args()
    for language in ("cs", "nl"):
        dialogue(options.unpacked, language, options.output / language)
    minor_roles(options.unpacked, options.output / "roles")
    chapters(options.data, options.output / "audiobook")
    sentences(options.data, options.output / "fleurs")
    sounds = options.unpacked / "usr/share/asterisk/sounds"
    for language in LANGUAGES:
        for folder in sounds.glob(f"{language}_*"):
            prompts(folder, options.output / "asterisk" / folder.name)
    for language in ("es", "fr"):
        prompts(sounds / language, options.output / "lines" / f"prompts-{language}", "gsm", 100)
    for language in STAMP_LANGUAGES:
        stamps(options.unpacked, language, options.output / "lines" / language)
    for voice in READ_BOOKS:
        speak(voice, passages(options.data, voice), options.output / "piper" / voice)
    plans = yaml.safe_load((ROOT / "builders/demo-plans.yaml").read_bytes())["plans"]
    for voice in READ_PLANS:
        scenes = [tuple(part["text"] for part in plan["parts"]) for plan in plans]
        speak(voice, scenes * 2, options.output / "piper" / voice)
