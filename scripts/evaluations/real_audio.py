"""Measure what `init --curate` releases from real audio, beside the rule "DNSMOS of 3.0 or more".

    python -m scripts.evaluations.real_audio DATA [--meetings FOLDER] [--keys '{segment: {kind: pyannote}}']

`harness/real_audio.py` says what DATA holds, and which part is held out. FOLDER is `tests/data` of
pyannote.audio's source distribution, which has excerpts of AMI meetings. Its development and test files are
held out.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import yaml
from scipy.optimize import linear_sum_assignment
from scipy.signal import fftconvolve

import seamline
from scripts.harness import real_audio
from scripts.harness.real_audio import RATE, Row
from scripts.tools.conditions_fit.mixtures import late_over_early_db
from seamline.builders import curation
from seamline.builders.recipe import load_recipe
from seamline.engine.runner import Engine
from seamline.pipeline.context import Context
from seamline.pipeline.samples import REJECTION
from seamline.sample_types import CLIPS
from seamline.stages.clean.rules import Rule
from seamline.stages.select.splitter import Splitter
from seamline.stages.transcribe.stage import Transcribe
from seamline.stages.transcribe.words import word_errors, words

SECOND_VOICE_S, HALL_C50_DB, PER_S, SEEDS = 0.3, 8, 100, 50
DNSMOS = {"segment": {"keep_overlap": True}, "quality": {"mos": "dnsmos"}, "filter": {"dnsmos": {"min": 3}}}
CURVES = {
    "background_db": ("max", (-22, -19, -13, -10)),
    "overlap_s": ("max", (0, 0.5)),
    "speaker_confidence": ("min", (0, 0.5, 0.95)),
    "text_confidence": ("min", (0, 0.4, 0.75)),
}
Filter = dict[str, dict[str, Any]]
Figures = Callable[[Filter], Iterator[tuple[str, str]]]  # each line of the table, under a filter


class Curator:
    """Runs a recipe as far as its measurements, so that any filter can be tried on them."""

    def __init__(self, engine: Engine, work: Path, keys: dict[str, Any]) -> None:
        self.engine, self.work, self.keys = engine, work, keys

    def clips(self, waves: dict[str, np.ndarray], **keys: Any) -> list[Row]:
        """Every candidate, with its recording's `name` and its times in seconds."""
        shutil.rmtree(self.work / "audio", ignore_errors=True)
        (self.work / "audio").mkdir()
        for name, wave in waves.items():
            soundfile.write(self.work / f"audio/{name}.wav", wave / max(1, np.abs(wave).max() / 0.9), RATE)
        source = {"kind": "recordings", "path": "audio", "speakers": "unknown", "license": "unknown"}
        recipe = {"name": "real", "builder": "clips", "license": "unknown", "source": source}
        recipe |= self.keys | keys | {"filter": None}
        (self.work / "recipe.yaml").write_text(
            yaml.safe_dump({key: value for key, value in recipe.items() if value is not None})
        )
        try:
            samples = load_recipe(self.work / "recipe.yaml").start().run(self.engine, through=Transcribe)
        except seamline.InputError as error:
            if "no clip of speech" not in str(error):
                raise
            return []
        return [
            sample.row
            | {key: (sample.row.get(key) or 0) / RATE for key in ("start", "end")}
            | {"name": Path(sample.row["file"]).stem, "rejection": rejection}
            for sample, rejection in zip(samples, samples[REJECTION], strict=True)
        ]


def released(clips: list[Row], rules: Filter) -> list[Row]:
    failing = {
        place
        for column, rule in rules.items()
        for place, _ in Rule(**rule).faults([clip.get(column) for clip in clips])
    }
    return [clip for place, clip in enumerate(clips) if not clip["rejection"] and place not in failing]


def share(count: float, total: float, counted: bool = True) -> str:
    return f"{100 * count / total:.0f} %" + f" ({count} of {total})" * counted if total else "none"


def leaked(clips: list[Row]) -> str:
    """Over many seeds: the test clips whose `person` also leads a clip in train."""
    leaking = total = 0
    for seed in range(SEEDS if clips else 0):
        found = Splitter(
            [["speaker"]],
            lambda column: [clip.get(column) for clip in clips],
            [None] * len(clips),
            {"train": 0.8, "test": 0.2},
            Context(CLIPS, seed),
        ).assign()
        people = defaultdict(list)
        for place, (clip, split) in enumerate(zip(clips, found.splits, strict=True)):
            if place not in found.rejections and clip["person"] is not None:
                people[split].append(clip["person"])
        leaking += sum(person in people["train"] for person in people["test"])
        total += len(people["test"])
    return share(leaking, total, counted=False)


def conversations(curator: Curator, title: str, turns: dict[Path, list[Row]]) -> Figures:
    waves = {path.stem: real_audio.read(path) for path in turns}
    people = sorted({turn["speaker"] for own in turns.values() for turn in own})
    speaking = {
        name: np.zeros((len(people), len(wave) * PER_S // RATE), bool) for name, wave in waves.items()
    }
    for path, own in turns.items():
        for turn in own:
            frames = slice(round(turn["start_s"] * PER_S), round(turn["end_s"] * PER_S))
            speaking[path.stem][people.index(turn["speaker"]), frames] = True
    alone = sum((frames.sum(axis=0) == 1).sum() for frames in speaking.values())
    found = curator.clips(waves, language="en")
    for clip in found:
        inside = speaking[clip["name"]][:, round(clip["start"] * PER_S) : round(clip["end"] * PER_S)]
        seconds = inside.sum(axis=1) / PER_S
        clip["person"] = seconds.argmax() if inside.any() else None
        clip["mixed"] = seconds.sum() - seconds.max() > SECOND_VOICE_S
        clip["alone"] = (inside.sum(axis=0) == 1).sum()

    def figures(rules: Filter) -> Iterator[tuple[str, str]]:
        clips = released(found, rules)
        votes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(people), int))
        for clip in clips:
            if clip["person"] is not None:  # a clip with no speech is never right
                votes[clip["speaker"]][clip["person"]] += 1
        table = np.array(list(votes.values())).reshape(-1, len(people))
        kept = sum(clip["alone"] for clip in clips if not clip["mixed"])
        yield f"{title}: clips with a second voice", share(sum(clip["mixed"] for clip in clips), len(clips))
        yield f"{title}: right speaker", share(table[linear_sum_assignment(-table)].sum(), len(clips))
        yield f"{title}: one-voice speech kept", share(kept, alone, counted=False)
        yield f"{title}: test clips whose speaker is in train", leaked(clips)

    return figures


def meetings(folder: Path, held_out: bool) -> dict[Path, list[Row]]:
    turns = defaultdict(list)
    for part in ("development", "test") if held_out else ("train",):
        for line in map(str.split, (folder / f"debug.{part}.rttm").read_text("utf-8").splitlines()):
            if (path := folder / f"{line[1]}.wav").exists():
                start, length = float(line[3]), float(line[4])
                turns[path].append({"start_s": start, "end_s": start + length, "speaker": line[7]})
    return turns


def degraded(curator: Curator, data: Path, held_out: bool, count: int) -> Figures:
    rng = np.random.default_rng(0)
    rows = [row for row in real_audio.read_speech(data, held_out) if 4 <= float(row["duration_s"]) <= 12]
    chosen = [rows[index] for index in rng.permutation(len(rows))[:count]]
    halls = list(map(real_audio.read, real_audio.rooms(data, held_out)))
    halls = [hall for hall in halls if -late_over_early_db(hall[::2]) < HALL_C50_DB]
    noises, music = real_audio.noises(data, held_out), real_audio.music(data, held_out)

    def over(speech: np.ndarray, paths: list[Path], db: float) -> np.ndarray:
        other = real_audio.read(paths[rng.integers(len(paths))])
        start = rng.integers(max(1, len(other) - len(speech)))
        other = np.resize(other[start:], len(speech))
        return speech + other * speech.std() / other.std() * 10 ** (-db / 20)

    def others(row: Row) -> list[Path]:
        return [other["path"] for other in rows if other["speaker"] != row["speaker"]]

    def in_hall(speech: np.ndarray) -> np.ndarray:
        wet = fftconvolve(speech, halls[rng.integers(len(halls))])[: len(speech)]
        return wet * speech.std() / wet.std()

    faults: dict[str, Callable[[np.ndarray, Row], np.ndarray]] = {
        "real noise at 5 dB": lambda speech, row: over(speech, noises, 5),
        "music at 12 dB": lambda speech, row: over(speech, music, 12),
        "a hall": lambda speech, row: in_hall(speech),
        "a second voice at 6 dB": lambda speech, row: over(speech, others(row), 6),
    }
    clean, spoilt = {row["path"].stem: real_audio.read(row["path"]) for row in chosen}, {}
    for fault, degrade in faults.items():
        waves = {name: degrade(wave, row) for (name, wave), row in zip(clean.items(), chosen, strict=True)}
        # Whisper could only remove more, and would cost most of the time.
        spoilt[fault] = curator.clips(waves, transcribe=None)
    unspoilt = curator.clips(clean, language="en")

    def figures(rules: Filter) -> Iterator[tuple[str, str]]:
        for fault, clips in spoilt.items():
            yield (
                f"Released with {fault}",
                share(len({clip["name"] for clip in released(clips, rules)}), count),
            )
        kept, whole = (
            sum(clip["end"] - clip["start"] for clip in clips)
            for clips in (released(unspoilt, rules), unspoilt)
        )
        yield "Clean read speech kept", share(kept, whole, counted=False)

    return figures


def languages(curator: Curator, data: Path, held_out: bool, count: int) -> Figures:
    rows = sorted(real_audio.languages(data, held_out), key=lambda row: row["path"].stem[-3:])[:count]
    texts = {row["path"].stem: words(row["text"]) for row in rows}
    found = curator.clips({row["path"].stem: real_audio.read(row["path"]) for row in rows})
    found = [clip for clip in found if not (clip["rejection"] or "").startswith("not speech")]
    for clip in released(found, {}):
        # A clip may be a part of its recording, so it is compared with the passage that fits it best.
        truth, whole = texts[clip["name"]], sum(other["name"] == clip["name"] for other in found) == 1
        passages = [(0, len(truth))] if whole else combinations(range(len(truth) + 1), 2)
        errors = (word_errors(truth[start:end], words(clip["text"])) for start, end in passages)
        best = min(errors, key=lambda errors: (round(errors.wer * errors.words), -errors.words))
        clip["wrong"], clip["said"] = round(best.wer * best.words), best.words

    def figures(rules: Filter) -> Iterator[tuple[str, str]]:
        clips = released(found, rules)
        wrong, said = (sum(clip[key] for clip in clips) for key in ("wrong", "said"))
        yield "FLEURS, language not given: words wrong", share(wrong, said)
        yield "FLEURS: clips kept", share(len(clips), len(found))

    return figures


def solo(curator: Curator, data: Path, held_out: bool) -> Figures:
    """Each recording has one voice, so all overlap in it is a false alarm."""

    def waves(rows: list[Row]) -> dict[str, np.ndarray]:
        return {row["path"].stem: real_audio.read(row["path"]) for row in rows}

    sets = {
        "a creaky audiobook reader": waves([{"path": data / "audiobook/17.mp3"}]),
        "LibriSpeech": waves(real_audio.read_speech(data, held_out)),
        "EmoDB": waves(real_audio.acted_speech(data, held_out)),
        "FLEURS": waves(real_audio.languages(data, held_out)),
        "each side of the calls": {
            f"{path.stem}-{channel}": real_audio.read(path, channel)
            for path in real_audio.calls(data, held_out)
            for channel in (0, 1)
        },
    }
    found = {name: curator.clips(own, diarize=None, transcribe=None) for name, own in sets.items()}

    def seconds(clips: list[Row]) -> float:
        return sum(clip["end"] - clip["start"] for clip in clips)

    def figures(rules: Filter) -> Iterator[tuple[str, str]]:
        for name, clips in found.items():
            cut = [clip for clip in clips if (clip["rejection"] or "").startswith("overlap")]
            whole = seconds(cut + released(clips, {}))
            kept = seconds(released(clips, {key: rules[key] for key in rules.keys() & {"overlap_s"}}))
            yield f"Lost to false overlap: {name}", f"{100 - 100 * kept / whole:.1f} % of {whole:.0f} s"

    return figures


def measure(curator: Curator, options: argparse.Namespace) -> list[Figures]:
    data, held_out = options.data, not options.tuning
    parts = {
        "calls": lambda: conversations(curator, "Calls", real_audio.calls(data, held_out)),
        "meetings": lambda: conversations(curator, "Meetings", meetings(options.meetings, held_out)),
        "degraded": partial(degraded, curator, data, held_out, options.clips),
        "languages": partial(languages, curator, data, held_out, options.clips),
        "solo": partial(solo, curator, data, held_out),
    }
    return [parts[name]() for name in options.only if name != "meetings" or options.meetings]


def print_table(columns: dict[str, tuple[list[Figures], Filter]]) -> None:
    print("| | " + " | ".join(columns) + " |\n|---" + "|---" * len(columns) + "|")
    cells = [[line for figures in parts for line in figures(rules)] for parts, rules in columns.values()]
    for lines in zip(*cells, strict=True):
        print(f"| {lines[0][0]} | " + " | ".join(figure for _, figure in lines) + " |")
    print(flush=True)


def main(options: argparse.Namespace) -> None:
    ours = yaml.safe_load("\n".join(curation.lines(with_models=True)))
    ours |= {key: ours.get(key, {}) | section for key, section in options.keys.items()}
    with tempfile.TemporaryDirectory() as work, Engine(workers=1) as engine:
        parts = measure(Curator(engine, Path(work), ours), options)
        columns = {"`init --curate`": (parts, ours["filter"])}
        if not options.alone:
            theirs = measure(Curator(engine, Path(work), ours | DNSMOS), options)
            columns["DNSMOS of 3.0 or more"] = theirs, DNSMOS["filter"]
    print_table(columns)
    for column, (bound, limits) in CURVES.items() if options.curves else ():
        rules = ours["filter"]
        print_table(
            {
                f"`{column}` {limit:g}": (parts, rules | {column: rules[column] | {bound: limit}})
                for limit in sorted({*limits, rules[column][bound]})
            }
        )


if __name__ == "__main__":
    names = ["calls", "meetings", "degraded", "languages"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--meetings", type=Path)
    parser.add_argument("--keys", type=yaml.safe_load, default={}, help="changes to the recipe, as YAML")
    parser.add_argument("--clips", type=int, default=20, help="recordings for each fault, and of FLEURS")
    parser.add_argument("--only", nargs="+", choices=[*names, "solo"], default=names)
    parser.add_argument("--alone", action="store_true", help="leave out the DNSMOS rule")
    parser.add_argument("--curves", action="store_true", help="also try other thresholds")
    parser.add_argument("--tuning", action="store_true", help="use the audio that is not held out")
    main(parser.parse_args())
