"""Fit the network that estimates overlap, background and reverberation, and write its weights.

    OMP_NUM_THREADS=1 python -m scripts.tools.fit_conditions DATA

`harness/real_audio.py` says what DATA holds, and what is held out. It needs torch 2.9 or later, and
takes 22 minutes on one core with bfloat16. Another processor rounds differently, and gives other
weights.
"""

import argparse
from collections import defaultdict, deque
from pathlib import Path

import numpy as np

from scripts.harness import real_audio
from scripts.tools.conditions_fit.mixtures import Example, Mixer
from scripts.tools.conditions_fit.network import train
from seamline.models.conditions import WEIGHTS

_NEW_IN_A_BATCH = 8  # and as many again from those made before, since making one costs as much as learning it
_CHAPTERS = ("00", "35")  # not 17, whose creaky voice shows whether the made-up creak is enough


def voices(data: Path) -> list[np.ndarray]:
    clips = defaultdict(list)
    for row in real_audio.read_speech(data, held_out=False) + real_audio.acted_speech(data, held_out=False):
        clips[row["speaker"]].append(real_audio.read(row["path"]))
    readers = [real_audio.read(data / f"audiobook/{chapter}.mp3") for chapter in _CHAPTERS]
    return [np.concatenate(own) for own in clips.values()] + readers


def fit(data: Path, steps: int, output: Path) -> None:
    sounds = (
        [real_audio.read(path) for path in listing(data, held_out=False)]
        for listing in (real_audio.noises, real_audio.music, real_audio.rooms)
    )
    mixer, made = Mixer(voices(data), *sounds, seed=0), deque(maxlen=2000)

    def batch() -> list[Example]:
        new = [mixer.example() for _ in range(_NEW_IN_A_BATCH)]
        made.extend(new)
        return new + [made[index] for index in mixer.rng.integers(len(made), size=_NEW_IN_A_BATCH)]

    for network in train(batch, steps):
        weights = network.layers.state_dict()
        np.savez_compressed(output, **{name: values.half().numpy() for name, values in weights.items()})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--steps", type=int, default=14000)
    parser.add_argument("--output", type=Path, default=WEIGHTS)
    fit(**vars(parser.parse_args()))
