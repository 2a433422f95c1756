"""How well do `quality`, `dedupe` and the usual filter find faults that were planted in clean speech?

python -m scripts.evaluations.cleaning ../shared/data/speech-extra --only new_speaker

The folder has a metadata.csv with `file_name` and `speaker`. `--only` names a column that must be `true`.
"""

import argparse
import csv
import io
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import av
import numpy as np

from seamline.audio import pcm, quality
from seamline.audio.copies import find_copies, fingerprint
from seamline.audio.decode import decode

RATE = 16_000
STEADY = ("white", "pink", "speech-shaped", "hum")
Change = Callable[[np.ndarray], np.ndarray]
rng = np.random.default_rng(0)


def stored(samples: np.ndarray) -> np.ndarray:
    return pcm.to_float(pcm.to_int16((samples * pcm.headroom_gain(pcm.peak(samples))).astype(np.float32)))


def noise(kind: str, length: int, voices: list[np.ndarray]) -> np.ndarray:
    if kind == "babble":
        six = (voices[index] for index in rng.choice(len(voices), 6, replace=False))
        return sum(np.resize(np.roll(clip, rng.integers(len(clip))), length) / clip.std() for clip in six)
    if kind == "hum":
        return sum(np.sin(2 * np.pi * 50 * n * np.arange(length) / RATE + n) / n for n in range(1, 8))
    size = 1 << length.bit_length()
    hz = np.fft.rfftfreq(size, 1 / RATE)
    shapes = {"white": 1, "pink": (hz + 1) ** -0.5, "speech-shaped": (hz > 100) / np.hypot(1, hz / 500)}
    return np.fft.irfft(np.fft.rfft(rng.standard_normal(size)) * shapes[kind])[:length]


def with_noise(samples: np.ndarray, added: np.ndarray, snr_db: float) -> np.ndarray:
    return stored(samples + added / added.std() * samples.std() * 10 ** (-snr_db / 20))


def clipped(samples: np.ndarray) -> np.ndarray:
    """Between 0.5 and 10 % of the samples, and then turned down by up to 12 dB."""
    ceiling = np.quantile(np.abs(samples), 1 - 10 ** rng.uniform(np.log10(0.005), -1))
    return (samples / ceiling).clip(-1, 1) * rng.uniform(0.25, 1)


def coded(codec: str, container: str, kbps: int, samples: np.ndarray) -> np.ndarray:
    buffer = io.BytesIO()
    with av.open(buffer, "w", format=container) as file:
        stream = file.add_stream(codec, rate=RATE, layout="mono", bit_rate=1000 * kbps)
        frame = av.AudioFrame.from_ndarray(samples[None].astype(np.float32), format="flt", layout="mono")
        frame.sample_rate = RATE
        file.mux([*stream.encode(frame), *stream.encode(None)])
    return pcm.resample(*decode(buffer.getvalue()), RATE)


def through(rate: int, samples: np.ndarray) -> np.ndarray:
    return pcm.resample(pcm.resample(samples.astype(np.float32), RATE, rate), rate, RATE)


def trimmed(samples: np.ndarray) -> np.ndarray:
    """Up to a quarter from each end."""
    start, end = (rng.uniform(0, 0.25, 2) * len(samples)).astype(int)
    return samples[start : len(samples) - end]


mp3 = partial(coded, "libmp3lame", "mp3", 32)
COPIES: dict[str, Change] = {
    "12 dB quieter": lambda samples: samples / 4,
    "trimmed": trimmed,
    "resampled to 8 kHz": partial(through, 8000),
    "MP3 at 32 kbps": mp3,
    "AAC at 32 kbps": partial(coded, "aac", "adts", 32),
    "Opus at 16 kbps": partial(coded, "libopus", "ogg", 16),
    "quieter, trimmed, resampled and MP3": lambda samples: mp3(through(8000, trimmed(samples) / 4)),
}


def filtered_out(samples: np.ndarray) -> bool:
    snr, share, lufs, _ = quality.measure(stored(samples), RATE).values()
    if snr is None or share is None or lufs is None:
        return True
    return snr < quality.MIN_SNR_DB or share > quality.MAX_CLIPPED_SHARE or lufs < quality.MIN_LUFS


def tally(title: str, hits: list[bool]) -> None:
    print(f"{title}: {sum(hits)} of {len(hits)} ({np.mean(hits):.1%})", flush=True)


def measure_noise(clips: list[np.ndarray], speakers: list[str]) -> None:
    quiet = np.array([quality.snr_db(clip, RATE) for clip in clips], float) >= 40
    print(f"snr_db: median error, share within 3 dB, and that share in the {quiet.sum()} clips above 40 dB")
    for kind in (*STEADY, "babble"):
        errors, removed = [], []
        for clip, speaker in zip(clips, speakers, strict=True):
            others = [clip for clip, theirs in zip(clips, speakers, strict=True) if theirs != speaker]
            added = noise(kind, len(clip), others)
            errors.append([quality.snr_db(with_noise(clip, added, db), RATE) - db for db in (0, 10, 20, 30)])
            removed.append(filtered_out(with_noise(clip, added, rng.uniform(0, 10))))
        for planted, error in zip((0, 10, 20, 30), np.transpose(errors), strict=True):
            near = np.abs(error) <= 3
            print(f"  {kind}, {planted} dB: {np.median(error):+.1f},", end=" ")
            print(f"{near.mean():.0%}, {near[quiet].mean():.0%}")
        tally(f"removed, {kind} at 0 to 10 dB", removed)


def measure_growth(prints: list[np.ndarray]) -> None:
    """A mask on its words makes a real fingerprint into that of another recording."""
    for count in (2_000, 20_000):
        masks = rng.integers(1, 2**32, count, dtype=np.uint32)

        def load(number: int, masks: np.ndarray = masks) -> np.ndarray:
            words, anchors = prints[number % len(prints)]
            return np.stack([(words ^ masks[number]) * (words > 0), anchors])

        start = time.process_time()
        find_copies(range(count), load)
        print(
            f"search among {count} fingerprints: {1000 * (time.process_time() - start) / count:.1f} ms each"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only")
    options = parser.parse_args()
    with (options.folder / "metadata.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if not options.only or row[options.only] == "true"]
    clips = [pcm.resample(*decode(options.folder / row["file_name"]), RATE) for row in rows]
    seconds = sum(map(len, clips)) / RATE
    print(f"{len(clips)} clips, {seconds / 60:.1f} minutes")

    filtered_out(clips[0])  # imports
    start = time.process_time()
    faulted = [filtered_out(clip) for clip in clips]
    middle = time.process_time()
    originals = [fingerprint(clip, RATE) for clip in clips]
    repeated = find_copies(originals, lambda marks: marks)
    speeds = seconds / (middle - start), seconds / (time.process_time() - middle)
    print("seconds of audio per CPU second: quality {:.0f}, dedupe {:.0f}".format(*speeds))
    tally("removed, clean", [bad or index in repeated for index, bad in enumerate(faulted)])

    tally("removed, clipped", [filtered_out(clipped(clip)) for clip in clips])
    tally("removed, clipped and then MP3", [filtered_out(mp3(clipped(clip))) for clip in clips])
    tally("removed, clipped and resampled", [filtered_out(through(12_000, clipped(clip))) for clip in clips])
    for name, change in COPIES.items():
        marks = [fingerprint(stored(change(clip)), RATE) for clip in clips]
        found = {at - len(clips): copy.of for at, copy in find_copies(originals + marks, lambda m: m).items()}
        tally(f"removed, copy: {name}", [found.get(index) == index for index in range(len(clips))])
    measure_noise(clips, [row["speaker"] for row in rows])
    measure_growth(originals)


if __name__ == "__main__":
    main()
