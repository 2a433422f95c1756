"""The pitch tracker on tones of known pitch, and beside Praat on speech. Needs the `bench` extra.

OMP_NUM_THREADS=1 python -m scripts.benchmarks.prosody [FOLDER]
"""

import argparse
from collections import defaultdict
from pathlib import Path

import numpy as np

from scripts.harness.timing import cpu_name, repeat, spread
from seamline.audio import pitch
from seamline.audio.decode import decode
from seamline.io.files import FileTree
from seamline.stages.measure.prosody import prosody

RATE = 16_000
Clip = tuple[np.ndarray, int]


def tones() -> None:
    phase, errors = 2 * np.pi * np.arange(RATE // 2) / RATE, []
    for hz in np.geomspace(60, 750, 40):
        for harmonics in (1, 10):
            tone = 0.2 * sum(np.sin(k * hz * phase) / k for k in range(1, harmonics + 1))
            errors.append(abs(prosody(tone, RATE)["f0_median_hz"] / hz - 1))
    print(
        f"{len(errors)} tones, 60 to 750 Hz: median error {np.median(errors):.2%}, largest {max(errors):.2%}"
    )


def praat(samples: np.ndarray, rate: int) -> tuple[np.ndarray, np.ndarray]:
    """The frames' times and their pitch, with Praat's defaults but for the range."""
    from parselmouth import Sound

    low, high = pitch.RANGE_HZ
    found = Sound(samples, rate).to_pitch_ac(pitch.HOP_S, low, pitch_ceiling=high)
    return found.xs(), found.selected_array["frequency"]


def agreement(clips: list[Clip]) -> None:
    pairs = []
    for clip in clips:
        times, theirs = praat(*clip)
        pairs.append((pitch.track(*clip)[np.rint(times / pitch.HOP_S).astype(int)], theirs))
    ours, theirs = map(np.concatenate, zip(*pairs, strict=True))
    both = (ours > 0) & (theirs > 0)
    off = np.abs(ours[both] / theirs[both] - 1)
    print(f"Frames on which both say voiced, or both unvoiced: {np.mean((ours > 0) == (theirs > 0)):.1%}")
    print(f"Voiced in both: median difference {np.median(off):.2%}; over 20 % in {np.mean(off > 0.2):.2%}")
    summaries = ((pitch.summarise(one), pitch.summarise(other)) for one, other in pairs)
    medians = [abs(one.median_hz / other.median_hz - 1) for one, other in summaries if one and other]
    figures = np.quantile(medians, [0.5, 0.95, 1])
    print("A clip's median pitch differs by {:.1%}; 95th percentile {:.1%}, largest {:.1%}".format(*figures))


def speed(clips: list[Clip], runs: int) -> None:
    seconds = sum(len(samples) / rate for samples, rate in clips)
    print(f"{len(clips)} clips, {seconds:.0f} s, on one core of {cpu_name()}: times real time in {runs} runs")
    works = {"Praat's pitch": praat, "pitch": pitch.track, "all of the prosody": prosody}
    taken = defaultdict(list)
    for _ in range(runs):
        for name, work in works.items():
            taken[name] += repeat(lambda work=work: [work(*clip) for clip in clips], 1)
    for name, own in taken.items():
        ratios = np.divide(taken["Praat's pitch"], own).tolist()
        speeds = [seconds / cost for cost in own]
        print(f"  {name}: {spread(speeds, '.0f')}; beside Praat {spread(ratios, '.1f')}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("speech", type=Path, nargs="?")
    parser.add_argument("--clips", type=int, default=100, help="the folder's are repeated where it has fewer")
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    tones()
    if options.speech:
        found = sorted(FileTree.of(options.speech).audio)
        names = [found[at * len(found) // options.clips] for at in range(options.clips)]
        decoded = {name: decode(options.speech / name) for name in dict.fromkeys(names)}
        agreement(list(decoded.values()))
        speed([decoded[name] for name in names], options.runs)
