"""Long recordings made from real clips, with the truth of who speaks when."""

import numpy as np
import soundfile

from seamline.audio.cut import envelope, halves
from seamline.builders.recipe import load_recipe
from seamline.engine.runner import Engine
from support import RATE, write_recipe


def clip(data, speaker, number=0, seconds=None):
    """One of a LibriSpeech speaker's clips, without the silence at its ends."""
    wave = soundfile.read(
        sorted((data / f"speech/librispeech/{speaker}").iterdir())[number], dtype="float32"
    )[0]
    loud = np.flatnonzero(np.abs(wave) > 0.15 * np.abs(wave).max())
    wave = wave[loud[0] : loud[-1]][: seconds and round(seconds * RATE)]
    return wave * np.float32(0.04 / wave.std())


def joined(*sounds, pause=0.25):
    """The recording, and each sound's start and end in seconds."""
    gap = np.zeros(round(pause * RATE), np.float32)
    starts = np.cumsum([0, *(len(sound) + len(gap) for sound in sounds)])
    spans = [
        (start / RATE, (start + len(sound)) / RATE) for start, sound in zip(starts, sounds, strict=False)
    ]
    wave = np.concatenate([part for sound in sounds for part in (sound, gap)])
    return wave + 2e-4 * np.random.default_rng(0).standard_normal(len(wave), np.float32), spans


def chords(seconds):
    time = np.arange(RATE // 2) / RATE
    notes = [220 * 2 ** (step * 5 % 12 / 12) for step in range(2 * seconds)]
    partials = [ratio * harmonic for ratio in (1, 1.26, 1.5) for harmonic in (1, 2, 3, 4)]
    bars = [
        np.exp(-2 * time) * sum(np.sin(2 * np.pi * hz * partial * time) / partial for partial in partials)
        for hz in notes
    ]
    return (0.03 * np.concatenate(bars)).astype(np.float32)


def overlap(first, second):
    return max(0, min(first[1], second[1]) - max(first[0], second[0]))


def recipe(folder, **keys):
    return write_recipe(
        folder, **{"builder": "clips", "source": {"kind": "recordings", "path": "raw"}} | keys
    )


def run(folder, through, **keys):
    """Part of a build of folder/raw: each sample's row with its `rejection`, the record, and the engine."""
    from seamline.pipeline.samples import REJECTION

    with Engine(folder / "cache", 1) as engine:
        samples = load_recipe(recipe(folder, **keys)).start().run(engine, through=through)
    rows = [sample.row | {"rejection": why} for sample, why in zip(samples, samples[REJECTION], strict=True)]
    return (
        sorted(rows, key=lambda row: (row.get("file", row["uid"]), row.get("start") or 0)),
        samples.record,
        engine,
    )


def cut_in_two(samples, rate):
    head_end, tail_start = halves(envelope([(samples, rate)]), 0, len(samples))
    return samples[:head_end], samples[tail_start:]
