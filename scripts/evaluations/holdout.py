"""Which copies of a benchmark's audio does `holdout` reject, and does it reject anything else?

python -m scripts.evaluations.holdout SPEECH

Every second recording in the folder is the benchmark. No text is given, so only the audio is compared.
"""

import argparse
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
import soundfile
import yaml

import seamline
from scripts.evaluations.cleaning import RATE, coded, noise, stored, through, with_noise
from seamline.audio import decode, pcm


def middle(samples: np.ndarray, seconds: float) -> np.ndarray:
    start = max(0, (len(samples) - round(seconds * RATE)) // 2)
    return samples[start : start + round(seconds * RATE)]


def copies(clip: np.ndarray, other: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    def inside(samples: np.ndarray) -> np.ndarray:
        return np.concatenate([other[: 2 * RATE + 17], samples, other[-2 * RATE :]])

    yield "through 8 kHz, 12 dB down", through(8000, clip) / 4
    yield "MP3 at 32 kbit/s", coded("libmp3lame", "mp3", 32, clip)
    yield "Opus at 24 kbit/s", coded("libopus", "ogg", 24, clip)
    yield "whole, inside other speech", inside(clip)
    yield "2 s of it, alone", middle(clip, 2)
    yield "2 s of it, inside other speech", inside(middle(clip, 2))
    yield "4 s of it, inside other speech", inside(middle(clip, 4))
    yield "pink noise at 20 dB SNR", with_noise(clip, noise("pink", len(clip), []), 20)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--copies", type=int, default=40, help="of how many recordings")
    options = parser.parse_args()
    paths = sorted(path for path in options.speech.rglob("*") if path.suffix in decode.SUFFIXES)
    clips = [pcm.resample(*decode.decode(path), RATE) for path in paths]
    benchmark, others = clips[::2], clips[1::2]
    candidates = [("not a copy", clip) for clip in others]
    for position in np.linspace(0, len(others) - 1, min(options.copies, len(others))).astype(int):
        candidates += copies(benchmark[position], others[position])

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name, audio in (("benchmark", benchmark), ("corpus", [samples for _, samples in candidates])):
            (folder / name).mkdir()
            for number, samples in enumerate(audio):
                soundfile.write(folder / name / f"{number}.wav", stored(samples), RATE)
        source = {"kind": "recordings", "path": "corpus", "license": "unknown"}
        recipe = {"name": "planted", "builder": "clips", "license": "unknown", "source": source}
        recipe["holdout"] = [{"name": "benchmark", "path": "benchmark"}]
        (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        start = time.process_time()
        seamline.build(folder / "recipe.yaml", output=folder / "out", cache=folder / "cache", workers=1)
        seconds = time.process_time() - start
        seamline.verify(folder / "out", deep=True)
        rows = pq.read_table(folder / "out/candidates.parquet").to_pylist()
    rejected = Counter(candidates[int(Path(row["file"]).stem)][0] for row in rows if row["rejection"])
    for kind, count in Counter(kind for kind, _ in candidates).items():
        print(f"{kind}: {rejected[kind]} of {count} rejected")
    minutes = sum(len(samples) for _, samples in candidates) / RATE / 60
    print(f"Building {minutes:.0f} minutes of candidates took {seconds:.0f} CPU seconds.")


if __name__ == "__main__":
    main()
