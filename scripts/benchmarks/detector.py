"""Time `seamline.score` for several kinds of part, and `seamline.scan`, in CPU time on one thread.

    python -m scripts.benchmarks.detector [--data ../shared/data/speech] [--pairs 30] [--minutes 10]

Arrays are what a generation loop passes; files add their decoding.
"""

import argparse
import tempfile
import time
import tracemalloc
from functools import partial
from pathlib import Path
from timeit import timeit

import numpy as np
import soundfile
from threadpoolctl import threadpool_limits

import seamline
from seamline.audio.decode import decode
from seamline.audio.pcm import encode_flac, resample, to_int16

# Seconds per part, rate, and whether the parts are files.
CASES = (
    (1, 16_000, False),
    (4, 16_000, False),
    (4, 16_000, True),
    (8, 16_000, False),
    (8, 48_000, False),
    (8, 48_000, True),
    (60, 48_000, False),
)


def timed(speech: np.ndarray, seconds: int, rate: int, folder: Path | None, pairs: int) -> list[float]:
    times = []
    for start in np.random.default_rng(0).integers(len(speech) - 2 * seconds * rate, size=pairs + 1):
        parts = np.split(speech[start : start + 2 * seconds * rate], 2)
        if folder:
            for name, part in zip("ab", parts, strict=True):
                (folder / f"{name}.flac").write_bytes(encode_flac(to_int16(part), rate))
            parts = [folder / "a.flac", folder / "b.flac"]
        began = time.process_time()
        seamline.score(*parts, sample_rate=rate)
        times.append(1000 * (time.process_time() - began))
    # The first call pays for the imports.
    return times[1:]


def scanned(speech: np.ndarray, minutes: int, folder: Path) -> str:
    (path := folder / "long.flac").write_bytes(
        encode_flac(to_int16(np.resize(speech, minutes * 960_000)), 16_000)
    )
    # In turn, so that both meet the same load.
    jobs = partial(seamline.scan, path), partial(soundfile.read, path, dtype="float32")
    scan_s, decode_s = np.median(
        [[timeit(job, timer=time.process_time, number=1) for job in jobs] for _ in range(3)], axis=0
    )
    tracemalloc.start()
    seamline.scan(path)
    most = tracemalloc.get_traced_memory()[1]
    speed = f"{60 * minutes / scan_s:.0f} times real time, {scan_s / decode_s:.0f} times the decoding"
    return f"scan, {minutes} minutes of FLAC: {speed}, {most / 1e6:.0f} MB of arrays"


def main() -> None:
    parser = argparse.ArgumentParser(description="Time the seam detector.")
    parser.add_argument(
        "--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data/speech"
    )
    parser.add_argument("--pairs", type=int, default=30)
    parser.add_argument("--minutes", type=int, default=10)
    options = parser.parse_args()
    paths = sorted(options.data.glob("librispeech/*/*.flac"))[:30]
    if len(paths) < 30:
        parser.error(f"{options.data} lacks the LibriSpeech clips")
    speech = np.concatenate([decode(path)[0] for path in paths])
    at = {rate: resample(speech, 16_000, rate) for rate in {rate for _, rate, _ in CASES}}

    print("| Each part | Given as | Median ms | 95th percentile |\n| --- | --- | --- | --- |")
    with tempfile.TemporaryDirectory() as scratch:
        for seconds, rate, files in CASES:
            times = timed(at[rate], seconds, rate, Path(scratch) if files else None, options.pairs)
            median, high = np.percentile(times, [50, 95])
            given = "FLAC" if files else "array"
            print(f"| {seconds} s at {rate // 1000} kHz | {given} | {median:.1f} | {high:.1f} |")
        print(f"\n{scanned(speech, options.minutes, Path(scratch))}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
