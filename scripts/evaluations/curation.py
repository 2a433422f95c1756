"""Measure `segment`, `diarize` and `transcribe` on recordings whose words and speakers are known.

    python -m scripts.evaluations.curation voices|words|speed FOLDER

FOLDER has a metadata.csv: file_name, speaker, text. With a column `new_speaker`, only its true rows are used.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import yaml
from scipy.optimize import linear_sum_assignment

from seamline.audio.decode import decode
from seamline.audio.level import frame_powers
from seamline.audio.pcm import encode_flac, resample, to_int16
from seamline.builders.recipe import load_recipe
from seamline.engine.runner import Engine
from seamline.models import asr
from seamline.models.aligner import Align
from seamline.stages.transcribe.stage import Transcribe, TranscribeSettings
from seamline.stages.transcribe.words import tidy, word_errors

RATE = 16_000
WHISPER = {"model": "openai/whisper-base", "language": "en"}
SECOND_VOICE_S = 0.6
Row = dict[str, Any]


@dataclass
class Turn:
    start: int  # of its speech, in the recording's samples
    end: int
    speaker: str
    text: str = ""
    origin: int = 0  # where its clip starts
    clip: Any = None


def read_clips(folder: Path, held_out: bool = True) -> list[Row]:
    with (folder / "metadata.csv").open(encoding="utf-8") as file:
        rows = [
            row for row in csv.DictReader(file) if not held_out or row.get("new_speaker", "true") == "true"
        ]
    return [row | {"wave": resample(*decode(folder / row["file_name"]), RATE)} for row in rows]


def spoken(wave: np.ndarray) -> tuple[int, int]:
    """From the first to the last 10 ms within 30 dB of the loud ones."""
    powers = frame_powers(wave, 160)
    loud = np.flatnonzero(powers > np.quantile(powers, 0.95) / 1000)
    return max(0, loud[0] - 2) * 160, min(len(wave), (loud[-1] + 3) * 160)


def write_recording(path: Path, clips: list[Row], rng: np.random.Generator, tight: bool) -> list[Turn]:
    """Join clips with pauses of 0.1 to 0.8 s. `tight` takes away their own pauses and levels, as cues."""
    turns, position = [], 0
    path.parent.mkdir(parents=True, exist_ok=True)
    with soundfile.SoundFile(path, "w", RATE, 1, "PCM_16") as file:
        for clip in clips:
            wave = clip["wave"]
            start, end = spoken(wave)
            if tight:
                wave, start, end = wave[start:end] * 0.04 / wave[start:end].std(), 0, end - start
            turns.append(
                Turn(position + start, position + end, clip["speaker"], clip["text"], position, wave)
            )
            wave = np.r_[wave, np.zeros(round(rng.uniform(0.1, 0.8) * RATE))]
            file.write((wave + tight * 3e-4 * rng.standard_normal(len(wave))).clip(-1, 1))
            position += len(wave)
    return turns


def write_recipe(folder: Path, audio: Path, **keys: Any) -> Path:
    source = {"kind": "recordings", "path": str(audio.absolute()), "license": "unknown"}
    recipe = {"name": "measured", "builder": "clips", "license": "unknown", "source": source, **keys}
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return folder / "recipe.yaml"


def clips_of(engine: Engine, recipe: Path) -> list[Row]:
    """The clips that a build would go on with, in the recordings' order."""
    samples = load_recipe(recipe).start().run(engine, through=Transcribe).within("candidates")
    return sorted((sample.row for sample in samples), key=lambda row: (row["file"], row["start"]))


def voices_in(row: Row, turns: list[Turn]) -> Counter[str]:
    seconds: Counter[str] = Counter()
    for turn in turns:
        seconds[turn.speaker] += max(0, min(turn.end, row["end"]) - max(turn.start, row["start"])) / RATE
    return seconds


def rightly_named(rows: list[Row], truth: list[str]) -> int:
    """Under the best one-to-one match of ids with speakers, so that a second id for a voice is wrong."""
    ids, speakers = (
        np.unique(labels, return_inverse=True)[1] for labels in ([r["speaker"] for r in rows], truth)
    )
    table = np.zeros((ids.max() + 1, speakers.max() + 1), int)
    np.add.at(table, (ids, speakers), 1)
    return int(table[linear_sum_assignment(-table)].sum())


def share(count: float, total: float) -> str:
    return f"{100 * count / total:.1f} % ({count:g} of {total:g})"


def voices(engine: Engine, source: Path, work: Path, options: argparse.Namespace) -> None:
    clips = read_clips(source)
    speakers = sorted({clip["speaker"] for clip in clips})
    ways = {"segment": {}, f"with diarize ({options.kind})": {"diarize": {"kind": options.kind}}}
    for tight in (False, True):
        totals: dict[str, Counter[str]] = defaultdict(Counter)
        draws = []
        for draw in range(options.draws):
            rng, folder = np.random.default_rng([draw, tight]), work / f"{tight}{draw}"
            chosen = []
            for speaker in rng.choice(speakers, 6, replace=False):
                own = [clip for clip in clips if clip["speaker"] == speaker]
                chosen += [own[at] for at in rng.permutation(len(own))[:7]]
            chosen = [chosen[at] for at in rng.permutation(len(chosen))]
            turns = {
                f"{n}.wav": write_recording(folder / f"{n}.wav", chosen[n::3], rng, tight) for n in range(3)
            }
            for name, keys in ways.items():
                rows = clips_of(
                    engine, write_recipe(work, folder, segment={"kind": options.segmenter}, **keys)
                )
                heard = [voices_in(row, turns[row["file"]]) for row in rows]
                mixed = sum(voices.total() - max(voices.values()) > SECOND_VOICE_S for voices in heard)
                totals[name].update(
                    clips=len(rows), mixed=mixed, frames=sum(r["end"] - r["start"] for r in rows)
                )
                if keys:
                    right = rightly_named(rows, [voices.most_common(1)[0][0] for voices in heard])
                    totals[name].update(right=right)
                    draws.append(f"{right / len(rows):.0%} with {len({row['speaker'] for row in rows})} ids")
        print("Trimmed and levelled clips:" if tight else "Clips as they are:")
        for name, total in totals.items():
            mean = total["frames"] / RATE / total["clips"]
            mixed = share(total["mixed"], total["clips"])
            print(f"  {name}: a second voice in {mixed}; mean length {mean:.1f} s")
        print(
            f"  right speaker: {share(total['right'], total['clips'])}; by draw: {', '.join(draws)}",
            flush=True,
        )


def words(engine: Engine, source: Path, work: Path, options: argparse.Namespace) -> None:
    rng, clips, settings = np.random.default_rng(0), read_clips(source), TranscribeSettings(**WHISPER)
    chosen = [clips[at] for at in rng.permutation(len(clips))[: options.clips]]
    turns = write_recording(work / "audio/long.wav", chosen, rng, tight=False)
    refs = [engine.store.put(encode_flac(to_int16(turn.clip), RATE)) for turn in turns]
    rows = clips_of(
        engine, write_recipe(work, work / "audio", segment={"kind": options.segmenter}, transcribe=WHISPER)
    )
    originals = list(asr.transcribe(engine, settings, refs))

    def normal(texts: list[str]) -> list[str]:
        results = engine.map(asr.NormaliseEnglish(settings.locate()), list(map(tidy, texts)))
        return " ".join(result["text"] for result in results).split()

    truth = normal([turn.text for turn in turns])
    for name, results in (("the original clips", originals), ("the build's clips", rows)):
        errors = word_errors(truth, normal([result["text"] for result in results]))
        print(
            f"Word errors in {name} ({len(results)}): {share(round(errors.wer * errors.words), errors.words)}"
        )
    timed = engine.map(
        Align(settings.locate_aligner(), "auto"), [(ref, t.text) for ref, t in zip(refs, turns, strict=True)]
    )
    spans = [
        (turn.origin + word["start_s"] * RATE, turn.origin + word["end_s"] * RATE)
        for turn, result in zip(turns, timed, strict=True)
        for word in result["words"]
    ]
    whole = sum(any(row["start"] <= start and end <= row["end"] for row in rows) for start, end in spans)
    print(f"Words that no clip holds whole, by forced alignment: {share(len(spans) - whole, len(spans))}")


_RUN = """
import sys
from pathlib import Path
from seamline.builders.recipe import BUILDERS, load_recipe
from seamline.engine.runner import Engine
work = Path(sys.argv[1])
last = next(own for own in BUILDERS["clips"].components if own.__name__ == sys.argv[2])
with Engine(work / sys.argv[2], 1) as engine:
    load_recipe(work / "recipe.yaml").start(output=work / "out").run(engine, through=last)
"""


def speed(engine: Engine, source: Path, work: Path, options: argparse.Namespace) -> None:
    """Each in a fresh process with an empty cache, so that starting up counts."""
    rng, clips, chosen = np.random.default_rng(0), read_clips(source), []
    for at in cycle(rng.permutation(len(clips))):
        if sum(len(clip["wave"]) + 0.45 * RATE for clip in chosen) >= 3600 * options.hours * RATE:
            break
        chosen.append(clips[at])
    write_recording(work / "audio/long.wav", chosen, rng, tight=True)
    seconds = soundfile.info(work / "audio/long.wav").duration
    write_recipe(work, work / "audio", segment={"kind": options.segmenter}, **json.loads(options.keys))
    for last in options.through:
        child = subprocess.Popen([sys.executable, "-c", _RUN, work, last])
        _, status, used = os.wait4(child.pid, 0)
        if status:
            sys.exit(f"The build through {last} failed.")
        cpu = used.ru_utime + used.ru_stime
        print(
            f"{seconds:.0f} s through {last}: {cpu:.1f} CPU-seconds, "
            f"{seconds / cpu:.0f} times real time, {used.ru_maxrss / 1024:.0f} MB",
            flush=True,
        )


if __name__ == "__main__":
    measures = {function.__name__: function for function in (voices, words, speed)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--segmenter", default="energy", help="the kind of `segment`")
    parser.add_argument("--kind", default="ge2e", help="the kind of `diarize`")
    parser.add_argument("--draws", type=int, default=5, help="voices: sets of six speakers")
    parser.add_argument("--clips", type=int, default=30, help="words: clips in the recording")
    parser.add_argument("--hours", type=float, default=1, help="speed: the recording's length")
    parser.add_argument("--keys", default="{}", help="speed: more of the recipe, as JSON")
    parser.add_argument("--through", nargs="+", default=["Segment", "Write"], help="speed: the last stages")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary, Engine(workers=1) as shared:
        measures[arguments.measure](shared, arguments.folder, Path(temporary), arguments)
