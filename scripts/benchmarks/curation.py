"""The recipe of `init --curate` beside a plain script with the same Whisper and GE2E.

SPEECH has a metadata.csv with `file_name`, `speaker` and `text`. Each run joins its clips into one
recording, in another order, and repeats none. Both sides are whole processes on one thread, and
converting Whisper to int8 is not timed. It needs the extra `bench`.
"""

import argparse
import os
import re
import shutil
import sys
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from scipy.optimize import linear_sum_assignment

from scripts.benchmarks.plain_curation import DISTANCES
from scripts.benchmarks.whisper import convert_for_peer
from scripts.evaluations.curation import RATE, Row, Turn, read_clips, write_recording
from scripts.harness.command import run_in_scratch, speech_parser
from scripts.harness.timing import Measured, beside, cpu_name, measure, print_table, spread
from scripts.harness.workload import CLIPS_RECIPE, build_command, make_cold
from seamline.builders import curation
from seamline.engine.runner import Engine
from seamline.models import asr
from seamline.models.whisper.choice import SMALL
from seamline.models.whisper.int8 import Convert
from seamline.sources.advice import Advice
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


def with_best_speakers(rows: list[Row], turns: list[Turn]) -> list[Row]:
    """The plain script gets the threshold that turns out best. Ours has its default."""
    options = ([row | {"speaker": row["speakers"][at]} for row in rows] for at in range(len(DISTANCES)))
    return max(options, key=lambda own: right_speaker(own, turns))


def run_plain(folder: Path, every: int) -> tuple[Measured, Measured, list[Row]]:
    """With and without DNSMOS. Where that scores only some clips, its time is scaled to all."""
    script = [sys.executable, "-m", "scripts.benchmarks.plain_curation"]
    run = measure([*script, folder / "audio/long.flac", folder / "peer", folder, every])
    rows, loading_s, scoring_s = map(run.result.get, ("clips", "loading_s", "scoring_s"))
    rest = run.cpu_seconds - loading_s - scoring_s
    whole = rest + loading_s + scoring_s * len(rows) / len(rows[::every])
    return replace(run, cpu_seconds=whole), replace(run, cpu_seconds=rest), rows


def run_ours(folder: Path, model: str) -> tuple[Measured, list[Row]]:
    """A second build, with no filter and not timed, transcribes the clips that the first one skipped."""

    def build(lines: list[str]) -> tuple[Measured, list[Row]]:
        recipe = re.sub(r"(transcribe: {model: )[^,}]*", rf"\g<1>{model}", "\n".join(lines))
        (folder / "recipe.yaml").write_text(f"{CLIPS_RECIPE}language: en\n{recipe}\n")
        run = measure(build_command(folder, "--workers", 1))
        return run, pq.read_table(folder / "out/candidates.parquet").sort_by("start").to_pylist()

    shutil.copytree(folder / "converted", folder / "cache")
    lines = [*curation.lines(True), curation.split_line(Advice({}, "", nameless=True, unsplit=True), True)]
    run, _ = build(lines)
    _, rows = build([line for line in lines if not line.startswith(("filter:", "split:", " "))])
    make_cold(folder)
    return run, [row for row in rows if row["text"]]


def main(options: argparse.Namespace, folder: Path) -> None:
    os.environ.update(dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1"))
    located, engine = asr.AsrSettings(model=options.model).locate(), Engine(folder / "converted", 1)
    engine.map(Convert(), [located])
    convert_for_peer(located, folder / "peer")

    def spoken(texts: list[str]) -> list[str]:
        return asr.NormaliseEnglish(located).run(engine.store, tidy(" ".join(texts)))["text"].split()

    clips, lengths = read_clips(options.speech, held_out=False), []
    runs, scores = defaultdict(list), defaultdict(list)
    for number in range(options.runs):
        rng = np.random.default_rng(number)
        chosen = conversation(clips, 60 * options.minutes, rng)
        turns = write_recording(folder / "audio/long.flac", chosen, rng, tight=False)
        lengths.append(turns[-1].end / RATE)
        ours, our_rows = run_ours(folder, options.model)
        plain, without_dnsmos, plain_rows = run_plain(folder, options.dnsmos_every)
        for what, run in ((OURS, ours), (PLAIN, plain), (WITHOUT_DNSMOS, without_dnsmos)):
            runs[what].append(run)
            print(f"{what}: {run.cpu_seconds:.0f} CPU s for {lengths[-1]:.0f} s", file=sys.stderr)
        for what, rows in ((OURS, our_rows), (PLAIN, with_best_speakers(plain_rows, turns))):
            errors = word_errors(spoken([turn.text for turn in turns]), spoken([row["text"] for row in rows]))
            scores[what].append((errors.wer, right_speaker(rows, turns)))
            print(f"{what}: {len(rows)} clips, {errors}, {scores[what][-1]}", file=sys.stderr)

    def cells(what: str, own: list[Measured]) -> list[str]:
        speeds = (length / run.cpu_seconds for length, run in zip(lengths, own, strict=True))
        accuracy = [spread(values, ".1%") for values in zip(*scores[what], strict=True)] or ["", ""]
        return [what, spread(speeds, ".1f"), beside(own, runs[OURS]), *accuracy]

    print(f"{options.runs} recordings of {spread(lengths, '.0f')} s, {options.model}, {cpu_name()}\n")
    header = ["Work", "Times real time", "CPU time beside ours", "Word errors", "Right speaker"]
    print_table(header, (cells(*item) for item in runs.items()))


if __name__ == "__main__":
    parser = speech_parser(__doc__)
    parser.add_argument("--minutes", type=float, default=3)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument(
        "--dnsmos-every", type=int, default=1, help="score every Nth clip, and scale the time"
    )
    parser.add_argument("--model", default=SMALL)
    run_in_scratch(main, parser)
