"""Make the audio under examples/, which the guides use. It needs the extra `piper`.

Run `make guides` afterwards, since the guides show output for this audio.
"""

import csv
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import signal

import seamline
from seamline.models.tts.backend import Request
from seamline.models.tts.piper import Piper

FOLDER = Path(__file__).parents[2] / "examples"
REVISION = "787e2bde51f316fdd6727dbe37b765f37c766413"
RATE = 16_000
LINES = {
    "speech": {
        "john": [
            "The ferry waits for nobody on a Sunday.",
            "Somebody has painted the old gate green again.",
            "We counted eleven herons along the river bank.",
            "Leave your wet boots beside the kitchen stove.",
            "The map was older than the road we were on.",
        ],
        "kristin": [
            "My neighbour keeps bees on the garage roof.",
            "The last bus turns around behind the library.",
            "I found the missing spoon inside the piano.",
            "Nobody remembers who planted the pear tree.",
        ],
        "ljspeech": [
            "The museum opens an hour later in winter.",
            "A small brown dog followed the parade all day.",
            "Please return the ladder before it gets dark.",
            "The bakery sold its final loaf at half past nine.",
        ],
    },
    "more-speech": {
        "norman": [
            "The lighthouse keeper ordered forty new candles.",
            "Our compass points a little towards the stove.",
            "It rained on every day of the summer fair.",
        ]
    },
}
SCENE = [
    "Welcome back to the workshop, and mind the sawdust on the stairs.",
    "Your clock is not broken, it has only been wound too tightly.",
    "Leave it with me until Friday, and it will outlive us both.",
]
# Against examples/audiobook/book.txt, the reader adds an announcement, skips a sentence and changes a word.
CHAPTER = [
    "This recording is in the public domain.",
    "The mill beside the weir was built in eighteen forty-six, and it has leaked ever since.",
    "Mister Hale kept twelve geese in the yard behind it.",
    "Who has left the gate open again, he shouted.",
    "The geese were already running down the narrow lane.",
]
random = np.random.default_rng(0)
piper = Piper(revision=REVISION, voices=tuple(f"en_US-{v}-medium" for line in LINES.values() for v in line))
voices = piper.open(())


def say(voice: str, text: str, seed: int = 0, noise: float = 3e-4) -> np.ndarray:
    """Piper's speech at half of full scale, over the hiss of a quiet room."""
    speech = voices.speak(Request((text,), seed, f"en_US-{voice}-medium"), None)
    samples = np.pad(soxr.resample(speech.samples, speech.rate, RATE), RATE // 10)
    return 0.5 * samples / np.abs(samples).max() + noise * random.standard_normal(len(samples))


def write(folder: Path, table: str, rows: list[tuple[dict[str, object], np.ndarray]]) -> None:
    for row, samples in rows:
        (path := folder / str(row["file_name"])).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, samples, RATE, "PCM_16")
    with (folder / table).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0][0]), lineterminator="\n")
        writer.writeheader()
        writer.writerows(row for row, _ in rows)


def corpus(name: str) -> None:
    rows = [
        ({"file_name": f"{voice}/{n}.flac", "speaker": voice, "text": text}, say(voice, text))
        for voice, texts in LINES[name].items()
        for n, text in enumerate(texts, 1)
    ]
    if name == "speech":  # one noisy clip, one clipped, and one quieter copy
        rows[4][1][:] += 0.04 * random.standard_normal(len(rows[4][1]))
        rows[8][1][:] = np.clip(5 * rows[8][1], -0.99, 0.99)
        rows.append((rows[0][0] | {"file_name": "john/6.flac"}, 0.5 * rows[0][1]))
    write(FOLDER / name, "metadata.csv", rows)


def takes() -> None:
    """Two takes of each line. Two of the six have a dull microphone and a noisier room."""
    rows, dull = [], signal.butter(1, 900, fs=RATE)
    for part, text in enumerate(SCENE, 1):
        for take in "ab":
            samples = say("john", text, seed=ord(take))
            if f"{part}{take}" in ("1b", "2a"):
                samples = signal.lfilter(*dull, samples + 0.01 * random.standard_normal(len(samples)))
            rows.append(({"part": part, "file_name": f"{part}{take}.flac"}, samples))
    write(FOLDER / "takes", "takes.csv", rows)
    seamline.join(*(FOLDER / f"takes/{part}a.flac" for part in "123"), output=FOLDER / "scene.flac")


def audiobook() -> None:
    sentences = [np.pad(say("ljspeech", text, noise=0), RATE // 5) for text in CHAPTER]
    samples = np.concatenate(sentences)
    samples += 3e-4 * np.random.default_rng(0).standard_normal(len(samples))
    soundfile.write(FOLDER / "audiobook/chapter-1.flac", samples, RATE, "PCM_16")


if __name__ == "__main__":
    for line in LINES:
        corpus(line)
    takes()
    audiobook()
