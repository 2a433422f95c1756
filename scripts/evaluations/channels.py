"""How often channels are found to hold different speech, in stereo that is mixed from real recordings.

python -m scripts.evaluations.channels [--data ../shared/data] [--trials 20]
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve

from seamline.audio import decode, pcm
from seamline.audio.channels import ChannelLevels

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--data", type=Path, default=Path("../shared/data"))
parser.add_argument("--trials", type=int, default=20)
arguments = parser.parse_args()
DATA, TRIALS, RATE, LEVEL = arguments.data, arguments.trials, 16_000, 0.05
rng = np.random.default_rng(1)
Stereo = tuple[np.ndarray, np.ndarray]


def levelled(samples: np.ndarray) -> np.ndarray:
    return samples * LEVEL / (samples.std() + 1e-9)


def any_of(pattern: str, count: int | None = None) -> np.ndarray:
    paths = sorted(path for path in DATA.glob(pattern) if path.suffix in decode.SUFFIXES)
    samples = pcm.resample(*decode.decode(paths[rng.integers(len(paths))]), RATE)
    return levelled(np.resize(np.roll(samples, rng.integers(len(samples))), count) if count else samples)


def talk(clips: int) -> np.ndarray:
    pauses = rng.integers(RATE // 10, RATE, clips)
    return np.concatenate([np.pad(any_of("speech/librispeech/**/*"), (0, pause)) for pause in pauses])


def in_room(samples: np.ndarray) -> np.ndarray:
    response = any_of("background/rooms/*")
    response = response[max(0, np.abs(response).argmax() - 16) :][: 3 * RATE]
    return levelled(fftconvolve(samples, response)[: len(samples)]) * samples.std() / LEVEL


def turns(mix: Callable[[np.ndarray], np.ndarray]) -> Stereo:
    """Two people, and `mix` of each on the other's channel."""
    pieces = [talk(1) for _ in range(4)]
    one, other = (
        np.concatenate([piece * (at % 2 == side) for at, piece in enumerate(pieces)]) for side in (0, 1)
    )
    return one + mix(other), (other + mix(one)) * rng.uniform(0.3, 1)


def under(voice: np.ndarray, pattern: str) -> Stereo:
    return voice + 0.3 * any_of(pattern, len(voice)), voice + 0.3 * any_of(pattern, len(voice))


MIXES: dict[str, Callable[[np.ndarray], Stereo]] = {
    "one voice, delayed": lambda voice: (voice, 0.3 * np.roll(voice, 80)),
    "one voice, near and far": lambda voice: (voice, in_room(voice)),
    "one voice, two rooms": lambda voice: (in_room(voice), in_room(voice)),
    "one voice, hiss on the other side": lambda voice: (voice, rng.normal(0, 0.004, len(voice))),
    "one voice over stereo noise": lambda voice: under(voice, "background/noise/*/*"),
    "one voice over stereo music": lambda voice: under(voice, "background/music/*"),
    "two voices in turns": lambda _: turns(lambda other: 0 * other),
    "two voices, crosstalk at -20 dB": lambda _: turns(lambda other: 0.1 * in_room(other)),
    "two voices, crosstalk at -12 dB": lambda _: turns(lambda other: 0.25 * in_room(other)),
    "two voices at once": lambda voice: (voice, np.resize(talk(2), len(voice))),
}

for name, mixed in MIXES.items():
    trials = (np.stack(mixed(talk(rng.integers(1, 4)))) for _ in range(TRIALS))
    found = sum(
        ChannelLevels([(stereo + rng.normal(0, 2e-4, stereo.shape), RATE)]).differ() for stereo in trials
    )
    print(f"{name}: {found} of {TRIALS}")
calls = [ChannelLevels(decode.channel_blocks(path)).differ() for path in DATA.glob("calls/*.flac")]
print(f"real calls: {sum(calls)} of {len(calls)}")
