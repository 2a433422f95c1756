"""The recipe of `init --curate` beside a plain script with the same Whisper and GE2E.

SPEECH has a metadata.csv with `file_name`, `speaker` and `text`. Each run joins other clips into one
recording. Both sides are whole processes on one thread, and converting Whisper to int8 is not timed.
It needs the extra `bench`.
"""

import argparse
import re
import shutil
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.optimize import linear_sum_assignment

from scripts.benchmarks.whisper import convert_for_peer
from scripts.evaluations.curation import RATE, Row, Turn, read_clips, write_recording
from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import Measured, beside, cpu_name, measure, print_table, spread
from scripts.harness.workload import CLIPS_RECIPE, build_command
from seamline.builders import curation
from seamline.engine.runner import Engine
from seamline.models import asr
from seamline.models.whisper.choice import SMALL
from seamline.models.whisper.int8 import Convert
from seamline.stages.transcribe.words import tidy, word_errors

PLAIN, WITHOUT_DNSMOS, OURS = "The plain script", "The same without DNSMOS", "`init --curate`"
_SPEAKERS, _TURN_CLIPS = 4, 2


def conversation(clips: list[Row], seconds: float, rng: np.random.Generator) -> list[Row]:
    """Four speakers take turns of two clips, or more speakers where those run out."""
    by_speaker = defaultdict(list)
    for clip in clips:
        by_speaker[clip["speaker"]].append(clip)
    rank = {name: at for at, name in enumerate(rng.permutation(sorted(by_speaker)))}
    ordered = sorted(
        ((rank[name] // _SPEAKERS, at // _TURN_CLIPS, rank[name], at), clip)
        for name, own in by_speaker.items()
        for at, clip in enumerate(own)
    )
    lengths = np.cumsum([len(clip["wave"]) for _, clip in ordered])
    return [clip for _, clip in ordered[: np.searchsorted(lengths, seconds * RATE) + 1]]


def right_speaker(rows: list[Row], turns: list[Turn]) -> float:
    """The share of the clips' speech that has its speaker's id, under the best one-to-one naming."""
    ids, names = sorted({str(row["speaker"]) for row in rows}), sorted({turn.speaker for turn in turns})
    shared = np.zeros((len(ids), len(names)))
    for row in rows:
        for turn in turns:
            overlap = min(row["end"], turn.end) - max(row["start"], turn.start)
            shared[ids.index(str(row["speaker"])), names.index(turn.speaker)] += max(0, overlap)
    return shared[linear_sum_assignment(-shared)].sum() / shared.sum()


def main(options: argparse.Namespace, folder: Path) -> None:
    located, engine = asr.AsrSettings(model=options.model).locate(), Engine(folder / "converted", 1)
    engine.map(Convert(), [located])
    convert_for_peer(located, folder / "peer")
    recipe = re.sub(
        r"transcribe: .*", f"transcribe: {{model: {options.model}}}", "\n".join(curation.lines(True))
    )
    (folder / "recipe.yaml").write_text(f"{CLIPS_RECIPE}language: en\n{recipe}\n")

    def spoken(texts: list[str]) -> list[str]:
        return asr.NormaliseEnglish(located).run(engine.store, tidy(" ".join(texts)))["text"].split()

    clips, recording = read_clips(options.speech), folder / "audio/long.flac"
    runs, errors, speakers, lengths = defaultdict(list), defaultdict(list), defaultdict(list), []
    for run in range(options.runs):
        rng = np.random.default_rng(run)
        turns = write_recording(recording, conversation(clips, 60 * options.minutes, rng), rng, tight=False)
        lengths.append(turns[-1].end / RATE)
        plain = measure(
            [sys.executable, "-m", "scripts.benchmarks.plain_curation", recording, folder / "peer", folder]
        )
        shutil.copytree(folder / "converted", folder / "cache")
        runs[PLAIN].append(plain)
        runs[WITHOUT_DNSMOS].append(Measured(0, plain.cpu_seconds - plain.result["dnsmos_s"], 0, 0, ""))
        runs[OURS].append(measure(build_command(folder, "--workers", 1)))
        ours = pq.read_table(folder / "out/candidates.parquet").sort_by("start").to_pylist()
        shutil.rmtree(folder / "cache")
        for what, rows in ((PLAIN, plain.result["clips"]), (OURS, [row for row in ours if row["text"]])):
            errors[what].append(
                word_errors(spoken([t.text for t in turns]), spoken([r["text"] for r in rows]))
            )
            speakers[what].append(right_speaker(rows, turns))

    def cells(what: str, own: list[Measured]) -> list[str]:
        wrong = sum(error.substitutions + error.deletions + error.insertions for error in errors[what])
        total = sum(error.words for error in errors[what])
        speeds = (length / run.cpu_seconds for length, run in zip(lengths, own, strict=True))
        accuracy = [f"{wrong} of {total}", spread(speakers[what], ".0%")] if total else ["", ""]
        return [what, spread(speeds, ".1f"), beside(own, runs[OURS]), *accuracy]

    print(f"{options.runs} recordings of {spread(lengths, '.0f')} s, {options.model}, {cpu_name()}\n")
    header = ["Work", "Times real time", "CPU time beside ours", "Word errors", "Right speaker"]
    print_table(header, (cells(*item) for item in runs.items()))


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--model", default=SMALL)
    run_in_scratch(main, parser)
