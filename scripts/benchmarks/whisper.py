"""Transcription on one core beside faster-whisper in int8: speed and word errors. Needs the `bench` extra.

    OMP_NUM_THREADS=1 python -m scripts.benchmarks.whisper ../shared/data/speech/librispeech

The folder has a metadata.csv with `file_name` and `text`. Every engine decodes greedily, is given the
language, and reads its files itself. Each run has other clips, and the engines take turns at them.
Converting and loading a model are not timed.
"""

import argparse
import csv
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import soundfile

from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import cpu_name, spread
from seamline.audio.pcm import encode_flac
from seamline.engine.runner import Engine
from seamline.models import asr
from seamline.models.location import Located
from seamline.models.whisper import RATE
from seamline.models.whisper.float32 import TranscribeFloat32
from seamline.models.whisper.int8 import Convert, Converted, TranscribeInt8
from seamline.stages.transcribe.hallucinations import rejection_reason
from seamline.stages.transcribe.words import tidy, word_errors, words

ENGINES = ("faster-whisper", "int8", "float32")
Listener = Callable[[list[Path]], list[dict]]


def convert_for_peer(located: Located, folder: Path) -> None:
    from ctranslate2.converters import TransformersConverter

    copied = ["tokenizer.json", "preprocessor_config.json"]
    TransformersConverter(str(located.folder), copy_files=copied).convert(str(folder), quantization="int8")


def peer(located: Located, language: str, folder: Path) -> Listener:
    from faster_whisper import WhisperModel

    convert_for_peer(located, folder)
    model = WhisperModel(str(folder), device="cpu", compute_type="int8", cpu_threads=1)

    def transcribe(path: Path) -> dict:
        options = {"language": language, "beam_size": 1, "temperature": 0, "without_timestamps": True}
        segments, _ = model.transcribe(soundfile.read(path, dtype="float32")[0], **options)
        return {"text": "".join(segment.text for segment in segments)}

    return lambda paths: list(map(transcribe, paths))


def ours(name: str, located: Located, language: str, engine: Engine) -> Listener:
    if name == "int8":
        step = TranscribeInt8(located, language, Converted.of(engine.map(Convert(), [located])[0]))
    else:
        step = TranscribeFloat32(located, language, "cpu")

    def transcribe(paths: list[Path]) -> list[dict]:
        refs = [engine.store.put(path.read_bytes()) for path in paths]
        batches = (refs[start : start + step.batch] for start in range(0, len(refs), step.batch))
        return [result for batch in batches for result in step.run_batch(engine.store, batch)]

    return transcribe


def takes(folder: Path, shortest: float, longest: float) -> Iterator[tuple[np.ndarray, str]]:
    """Consecutive clips are joined until they are long enough."""
    with (folder / "metadata.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    wave, texts = np.zeros(0, np.int16), []
    for row in rows:
        clip, rate = soundfile.read(folder / row["file_name"], dtype="int16")
        if rate != RATE:
            raise SystemExit(f"{row['file_name']} has {rate} Hz, and the peer needs {RATE}.")
        wave, texts = np.r_[wave, clip], [*texts, row["text"]]
        if len(wave) >= shortest * RATE:
            if len(wave) <= longest * RATE:
                yield wave, " ".join(texts)
            wave, texts = wave[:0], []


def main(options: argparse.Namespace, scratch: Path) -> None:
    found, count = list(takes(options.speech, *options.seconds)), options.clips * options.runs
    if not found:
        raise SystemExit("No clip has that length.")
    # An even spread over the folder. Where it has too few, they are heard again, and scored once.
    chosen = [at * len(found) // count for at in range(count)]
    paths = {at: scratch / f"{at}.flac" for at in chosen}
    for at, path in paths.items():
        soundfile.write(path, found[at][0], RATE)
    located, engine = asr.AsrSettings(model=options.model).locate(), Engine(scratch / "cache", 1)
    listeners = {
        name: peer(located, options.language, scratch / "peer")
        if name == "faster-whisper"
        else ours(name, located, options.language, engine)
        for name in options.engines
    }
    (first_second := scratch / "warm.flac").write_bytes(encode_flac(found[0][0][:RATE], RATE))
    speeds, heard = defaultdict(list), defaultdict(dict)
    for run in range(options.runs):
        some = chosen[run :: options.runs]
        for name, listener in listeners.items():
            if run == 0 or {"int8", "float32"} <= set(listeners):  # a process holds one of ours at a time
                listener([first_second])
            start = time.process_time()
            heard[name].update(zip(some, listener([paths[at] for at in some]), strict=True))
            speeds[name].append(sum(len(found[at][0]) for at in some) / RATE / (time.process_time() - start))

    def spoken(text: str) -> list[str]:
        if options.language != "en":
            return words(tidy(text))
        return asr.NormaliseEnglish(located).run(engine.store, tidy(text))["text"].split()

    seconds = {at: len(found[at][0]) / RATE for at in paths}
    print(f"{len(paths)} clips of {spread(list(seconds.values()), '.1f')} s, on one core of {cpu_name()}")
    print(f"{options.runs} runs of {options.clips}\n")
    print("| Engine | Times real time | Beside the first | Word errors | Refused as made up | Contexts |")
    print("|---|---|---|---|---|---|")
    for name, own in heard.items():
        errors = [word_errors(spoken(found[at][1]), spoken(result["text"])) for at, result in own.items()]
        wrong = sum(error.substitutions + error.deletions + error.insertions for error in errors)
        total = sum(error.words for error in errors)
        refused = (rejection_reason(result, seconds[at]) for at, result in own.items())
        contexts = Counter(result["context"] for result in own.values() if "context" in result)
        cells = [
            name,
            spread(speeds[name], ".1f"),
            spread(np.divide(speeds[name], speeds[options.engines[0]]).tolist()),
            f"{wrong} of {total}, {wrong / total:.1%}",
            "" if name == "faster-whisper" else str(sum(map(bool, refused))),
            ", ".join(f"{number} {context}" for context, number in sorted(contexts.items())),
        ]
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--clips", type=int, default=16, help="in each run")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--seconds", type=float, nargs=2, default=(0, 30), metavar=("SHORTEST", "LONGEST"))
    parser.add_argument("--model", default="openai/whisper-base")
    parser.add_argument("--language", default="en")
    parser.add_argument("--engines", nargs="+", choices=ENGINES, default=list(ENGINES[:2]))
    run_in_scratch(main, parser)
