"""How often a split by the speakers that `diarize` guessed puts one person on both sides.

    python -m scripts.evaluations.speaker_splits DATA

`harness/real_audio.py` says what DATA holds. Each draw takes some of a corpus's people and 40 to 100 % of
their clips, and splits them as `init --curate` does. The rules were tuned on all actors and on 24 readers.
"""

import argparse
from pathlib import Path

import numpy as np

from scripts.harness import real_audio
from scripts.harness.real_audio import RATE, Row
from seamline.builders.curation import MIN_SPEAKER_CONFIDENCE, MIN_SPEAKERS
from seamline.pipeline.context import Context
from seamline.sample_types import CLIPS
from seamline.stages.diarize.clustering import assess, cluster
from seamline.stages.measure.speakers.ge2e import Ge2e
from seamline.stages.select.splitter import SPEAKER_CERTAIN, VOICE_GROUP, Splitter

DRAWS = 100


def embed(rows: list[Row], longest_s: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each clip's vector, seconds and person."""
    waves = [real_audio.read(row["path"])[: round(longest_s * RATE)] for row in rows]
    vectors = Ge2e().encoder().embed(waves, RATE)
    return vectors, np.array([*map(len, waves)]) / RATE, np.array([row["speaker"] for row in rows])


def split(vectors: np.ndarray, seconds: np.ndarray, seed: int) -> np.ndarray:
    """Each clip's split, or an empty string where it is rejected."""
    voices = cluster(vectors, seconds, Ge2e.likeness)
    found = assess(vectors, seconds, voices, Ge2e.likeness)
    kept = np.flatnonzero(found.confidence >= MIN_SPEAKER_CONFIDENCE)
    columns = {"speaker": voices, VOICE_GROUP.name: found.group, SPEAKER_CERTAIN.name: found.certain}
    assigned = Splitter(
        [["speaker"]],
        lambda name: columns[name][kept].tolist(),
        [None] * len(kept),
        {"train": 0.9, "test": 0.1},
        Context(CLIPS, seed),
        MIN_SPEAKERS,
    ).assign()
    splits = np.full(len(vectors), "", object)
    splits[kept] = ["" if at in assigned.rejections else name for at, name in enumerate(assigned.splits)]
    return splits


def main(data: Path) -> None:
    actors = real_audio.acted_speech(data, False) + real_audio.acted_speech(data, True)
    tuning, held_out = (real_audio.read_speech(data, held) for held in (False, True))
    print("| Speech | Draws with a test split | Draws that leak |\n|---|---|---|")
    for title, rows, longest_s, fewest in (
        ("EmoDB, 2 to 6 actors", actors, 20, 2),
        ("LibriSpeech, 4 to 24 readers, clips of 3 s", tuning, 3, 4),
        ("LibriSpeech, 4 to 10 held-out readers, clips of 3 s", held_out, 3, 4),
    ):
        vectors, seconds, people = embed(rows, longest_s)
        rng, names, with_test, leaking = np.random.default_rng(0), np.unique(people), 0, 0
        for seed in range(DRAWS):
            chosen = rng.choice(names, rng.integers(fewest, len(names) + 1), replace=False)
            drawn = np.isin(people, chosen) & (rng.random(len(people)) < rng.uniform(0.4, 1))
            splits = split(vectors[drawn], seconds[drawn], seed)
            train, test = (set(people[drawn][splits == name]) for name in ("train", "test"))
            with_test, leaking = with_test + bool(test), leaking + bool(train & test)
        print(f"| {title} | {with_test} of {DRAWS} | {leaking} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
