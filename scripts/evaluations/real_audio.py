"""Measure what `init --curate` releases from real audio, beside the rule "DNSMOS of 3.0 or more".

    python -m scripts.evaluations.real_audio DATA [--meetings FOLDER] [--segment '{kind: pyannote}']

`harness/real_audio.py` says what DATA holds, and which part is held out. FOLDER is `tests/data` of
pyannote.audio's source distribution, which has excerpts of AMI meetings. Its development and test files are
held out.
"""

import argparse
import shutil
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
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
from seamline.pipeline.samples import REJECTION
from seamline.stages.measure.prosody import Prosody
from seamline.stages.transcribe.words import word_errors, words

SECOND_VOICE_S = 0.3
HALL_C50_DB = 8
PER_S = 100
Line = tuple[str, str]  # what is measured, and the figure


class Curator:
    """Runs a recipe as far as its measurements, and applies its filter."""

    def __init__(self, engine: Engine, work: Path, keys: dict[str, Any]) -> None:
        self.engine, self.work, self.keys = engine, work, keys

    def clips(self, waves: dict[str, np.ndarray], without: tuple[str, ...] = (), **keys: Any) -> list[Row]:
        """Every candidate, with `released` and its times in seconds."""
        shutil.rmtree(self.work / "audio", ignore_errors=True)
        (self.work / "audio").mkdir()
        for name, wave in waves.items():
            soundfile.write(self.work / f"audio/{name}.wav", wave / max(1, np.abs(wave).max() / 0.9), RATE)
        source = {"kind": "recordings", "path": "audio", "license": "unknown"}
        recipe = {"name": "real", "builder": "clips", "license": "unknown", "source": source, **keys}
        recipe |= {key: value for key, value in self.keys.items() if key not in ("filter", *without)}
        (self.work / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        try:
            samples = load_recipe(self.work / "recipe.yaml").start().run(self.engine, through=Prosody)
        except seamline.InputError as error:
            if "no clip of speech" not in str(error):
                raise
            return []
        return [
            sample.row
            | {key: (sample.row.get(key) or 0) / RATE for key in ("start", "end")}
            | {"released": not rejection and self._passes(sample.row), "rejection": rejection}
            for sample, rejection in zip(samples, samples[REJECTION], strict=True)
        ]

    def _passes(self, row: Row) -> bool:
        return all(
            rule.get("nulls") == "keep"
            if row.get(column) is None
            else rule.get("min", -np.inf) <= row[column] <= rule.get("max", np.inf)
            for column, rule in self.keys["filter"].items()
        )


def share(count: float, total: float, counted: bool = True) -> str:
    return f"{100 * count / total:.0f} %" + f" ({count} of {total})" * counted if total else "none released"


def conversations(curator: Curator, title: str, turns: dict[Path, list[Row]]) -> Iterator[Line]:
    waves = {path.stem: real_audio.read(path) for path in turns}
    speakers = sorted({turn["speaker"] for own in turns.values() for turn in own})
    speaking = {
        name: np.zeros((len(speakers), len(wave) * PER_S // RATE), bool) for name, wave in waves.items()
    }
    for path, own in turns.items():
        for turn in own:
            frames = slice(round(turn["start_s"] * PER_S), round(turn["end_s"] * PER_S))
            speaking[path.stem][speakers.index(turn["speaker"]), frames] = True
    clips = [clip for clip in curator.clips(waves, language="en") if clip["released"]]
    votes: dict[str, np.ndarray] = defaultdict(lambda: np.zeros(len(speakers), int))
    mixed = kept = 0
    for clip in clips:
        inside = speaking[Path(clip["file"]).stem][
            :, round(clip["start"] * PER_S) : round(clip["end"] * PER_S)
        ]
        seconds = inside.sum(axis=1) / PER_S
        votes[clip["speaker"]][seconds.argmax()] += inside.any()  # a clip with no speech is never right
        if seconds.sum() - seconds.max() > SECOND_VOICE_S:
            mixed += 1
        else:
            kept += (inside.sum(axis=0) == 1).sum()
    table = np.array(list(votes.values())).reshape(-1, len(speakers))
    alone = sum((frames.sum(axis=0) == 1).sum() for frames in speaking.values())
    yield f"{title}: clips with a second voice", share(mixed, len(clips))
    yield f"{title}: right speaker", share(table[linear_sum_assignment(-table)].sum(), len(clips))
    yield f"{title}: one-voice speech kept", share(kept, alone, counted=False)


def meetings(folder: Path, held_out: bool) -> dict[Path, list[Row]]:
    turns = defaultdict(list)
    for part in ("development", "test") if held_out else ("train",):
        for line in map(str.split, (folder / f"debug.{part}.rttm").read_text("utf-8").splitlines()):
            if (path := folder / f"{line[1]}.wav").exists():
                start, length = float(line[3]), float(line[4])
                turns[path].append({"start_s": start, "end_s": start + length, "speaker": line[7]})
    return turns


def degraded(curator: Curator, data: Path, held_out: bool, count: int) -> Iterator[Line]:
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
    clean = {row["path"].stem: real_audio.read(row["path"]) for row in chosen}
    for fault, degrade in faults.items():
        waves = {name: degrade(wave, row) for (name, wave), row in zip(clean.items(), chosen, strict=True)}
        # The speaker and the text could only remove more, and would cost most of the time.
        clips = curator.clips(waves, without=("diarize", "transcribe"))
        yield (
            f"Released with {fault}",
            share(len({clip["file"] for clip in clips if clip["released"]}), count),
        )
    yield "Clean read speech kept", seconds_kept(curator.clips(clean, language="en"))


def seconds_kept(clips: list[Row]) -> str:
    lengths = np.array([clip["end"] - clip["start"] for clip in clips])
    return share(lengths @ [clip["released"] for clip in clips], lengths.sum(), counted=False)


def languages(curator: Curator, data: Path, held_out: bool) -> Iterator[Line]:
    rows = {row["path"].stem: row for row in real_audio.languages(data, held_out)}
    clips = curator.clips({name: real_audio.read(row["path"]) for name, row in rows.items()}, ("diarize",))
    clips = [clip for clip in clips if not (clip["rejection"] or "").startswith(("not speech", "too short"))]
    released, wrong, said = [clip for clip in clips if clip["released"]], 0, 0
    for clip in released:
        # A clip may be a part of its recording, so it is compared with the passage that fits it best.
        truth, written = words(rows[Path(clip["file"]).stem]["text"]), words(clip["text"])
        whole = sum(other["file"] == clip["file"] for other in clips) == 1
        passages = [(0, len(truth))] if whole else combinations(range(len(truth) + 1), 2)
        found = (word_errors(truth[start:end], written) for start, end in passages)
        best = min(found, key=lambda errors: (round(errors.wer * errors.words), -errors.words))
        wrong, said = wrong + round(best.wer * best.words), said + best.words
    yield "FLEURS, language not given: words wrong", share(wrong, said)
    yield "FLEURS: clips kept", share(len(released), len(clips))


def measure(curator: Curator, options: argparse.Namespace) -> Iterator[Line]:
    data, held_out = options.data, not options.tuning
    if "calls" in options.only:
        yield from conversations(curator, "Calls", real_audio.calls(data, held_out))
    if "meetings" in options.only and options.meetings:
        yield from conversations(curator, "Meetings", meetings(options.meetings, held_out))
    if "degraded" in options.only:
        yield from degraded(curator, data, held_out, options.clips)
    if "languages" in options.only:
        yield from languages(curator, data, held_out)


def main(options: argparse.Namespace) -> None:
    ours = yaml.safe_load("\n".join(curation.lines(with_models=True)))
    ours = {key: value for key, value in ours.items() if key not in ("dedupe", "split")}
    ours["segment"] |= options.segment
    dnsmos = {
        "segment": {"keep_overlap": True},
        "quality": {"mos": "dnsmos"},
        "filter": {"dnsmos": {"min": 3}},
    }
    recipes = {"`init --curate`": ours} | ({} if options.alone else {"DNSMOS of 3.0 or more": ours | dnsmos})
    print("| | " + " | ".join(recipes) + " |\n|---" + "|---" * len(recipes) + "|")
    with tempfile.TemporaryDirectory() as work, Engine(workers=1) as engine:
        columns = [measure(Curator(engine, Path(work), keys), options) for keys in recipes.values()]
        for lines in zip(*columns, strict=True):
            print(f"| {lines[0][0]} | " + " | ".join(figure for _, figure in lines) + " |", flush=True)


if __name__ == "__main__":
    parts = ["calls", "meetings", "degraded", "languages"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--meetings", type=Path)
    parser.add_argument("--segment", type=yaml.safe_load, default={}, help="keys of `segment`, as YAML")
    parser.add_argument("--clips", type=int, default=30, help="of read speech, for each fault")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--alone", action="store_true", help="leave out the DNSMOS rule")
    parser.add_argument("--tuning", action="store_true", help="use the audio that is not held out")
    main(parser.parse_args())
