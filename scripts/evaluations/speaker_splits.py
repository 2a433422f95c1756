"""How often a split by the speakers that `diarize` guessed puts one person on both sides.

    python -m scripts.evaluations.speaker_splits DATA

`harness/real_audio.py` says what DATA holds. Each draw takes some of the people of one or more corpora and
40 to 100 % of their clips, and splits them as `init --curate` does. No rule was tuned on these draws.
"""

import argparse
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from scripts.harness import real_audio
from scripts.harness.real_audio import RATE
from seamline.builders.curation import MIN_SPEAKER_CONFIDENCE, MIN_SPEAKERS
from seamline.pipeline.context import Context
from seamline.sample_types import CLIPS
from seamline.stages.diarize.clustering import assess, cluster
from seamline.stages.measure.speakers.ge2e import Ge2e
from seamline.stages.select.splitter import SPEAKER_CERTAIN, VOICE_GROUP, VOICE_ISOLATION, Splitter

DRAWS, SEED = 500, 2027
_READERS = {"00": "a", "17": "a", "29": "b", "35": "c"}  # of the audiobook's chapters
Corpus = tuple[np.ndarray, ...]  # each clip's vector, seconds and person


def embed(clips: Iterable[tuple[np.ndarray, str]]) -> Corpus:
    encoder = Ge2e().encoder()
    rows = [(encoder.embed([wave], RATE)[0], len(wave) / RATE, person) for wave, person in clips]
    return tuple(map(np.array, zip(*rows, strict=True)))


def utterances(rows: list[real_audio.Row], longest_s: int = 20) -> Corpus:
    return embed((real_audio.read(row["path"])[: longest_s * RATE], row["speaker"]) for row in rows)


def turns(data: Path, held_out: bool) -> Iterator[tuple[np.ndarray, str]]:
    for path, own in real_audio.calls(data, held_out).items():
        wave = real_audio.read(path)
        for turn in own:
            if turn["end_s"] - turn["start_s"] >= 1.6:
                yield wave[int(turn["start_s"] * RATE) : int(turn["end_s"] * RATE)], turn["speaker"]


def chapters(data: Path) -> Iterator[tuple[np.ndarray, str]]:
    for chapter, reader in _READERS.items():
        wave = real_audio.read(data / f"audiobook/{chapter}.mp3")
        yield from ((piece, reader) for piece in np.array_split(wave, len(wave) // (6 * RATE)))


def draw(corpus: Corpus, fewest: int, rng: np.random.Generator) -> Corpus:
    people = corpus[2]
    names = np.unique(people)
    chosen = rng.choice(names, rng.integers(fewest, len(names) + 1), replace=False)
    drawn = np.isin(people, chosen) & (rng.random(len(people)) < rng.uniform(0.4, 1))
    return tuple(column[drawn] for column in corpus)


def split(vectors: np.ndarray, seconds: np.ndarray, seed: int) -> np.ndarray:
    """Each clip's split, or an empty string where it is rejected."""
    voices = cluster(vectors, seconds, Ge2e.likeness)
    found = assess(vectors, seconds, voices, Ge2e.likeness)
    kept = np.flatnonzero(found.confidence >= MIN_SPEAKER_CONFIDENCE)
    columns = {"speaker": voices, VOICE_GROUP.name: found.group, SPEAKER_CERTAIN.name: found.certain}
    columns[VOICE_ISOLATION.name] = found.isolation.round(3)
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


def measure(parts: list[tuple[Corpus, int]]) -> str:
    """Each part is a corpus, and the fewest of its people to draw."""
    rng, leaking, shares = np.random.default_rng(SEED), 0, []
    for seed in range(DRAWS):
        vectors, seconds, people = map(
            np.concatenate, zip(*(draw(*part, rng) for part in parts), strict=True)
        )
        splits = split(vectors, seconds, seed)
        train, test = (people[splits == name] for name in ("train", "test"))
        leaking += bool(set(train) & set(test))
        if len(test):
            shares.append(len(test) / (len(train) + len(test)))
    return f"{len(shares)} | {np.median(shares or [0]):.0%} | {leaking}"


def main(data: Path) -> None:
    print(f"| Speech | Draws of {DRAWS} with a test split | Its median size | Draws that leak |")
    print("|---|---|---|---|")
    book = embed(chapters(data))
    for held_out in (False, True):
        actors, calls = utterances(real_audio.acted_speech(data, held_out)), embed(turns(data, held_out))
        short, whole = (utterances(real_audio.read_speech(data, held_out), longest) for longest in (3, 20))
        for title, parts in {
            "Actors": [(actors, 2)],
            "Readers, 3 s clips": [(short, 4)],
            "Readers, whole clips": [(whole, 4)],
            "Actors among readers": [(actors, 1), (whole, 4)],
            "Callers among readers": [(calls, 4), (short, 4)] + [(book, 1)] * (not held_out),
        }.items():
            print(f"| {title}{' (held out)' * held_out} | {measure(parts)} |", flush=True)
    everyone = utterances(real_audio.acted_speech(data, False) + real_audio.acted_speech(data, True))
    print(f"| All actors | {measure([(everyone, 2)])} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    main(parser.parse_args().data)
