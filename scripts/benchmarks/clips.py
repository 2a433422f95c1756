"""A cold model-free clips build, and one that cleans too, beside the codec floor on one core.

    OMP_NUM_THREADS=1 python -m scripts.benchmarks.clips ../shared/data/speech/librispeech

The floor is one decode, one FLAC encode and one hash of each clip. A build is a whole process.
"""

import argparse
import hashlib
import io
import shutil
import tempfile
from collections import defaultdict
from pathlib import Path

import soundfile

from scripts.harness.timing import cpu_name, repeat, spread
from scripts.harness.workload import build_command, measure, write_corpus

PLAIN = """\
name: bench
builder: clips
license: cc-by-4.0
source: {kind: recordings, path: audio, license: cc-by-4.0}
"""
RECIPES = {
    "cold build": PLAIN,
    "with quality and normalize": PLAIN + "quality: {}\nnormalize: {trim: true}\n",
}


def floor(paths: list[Path]) -> None:
    for path in paths:
        buffer = io.BytesIO()
        soundfile.write(buffer, *soundfile.read(path, dtype="int16"), format="FLAC")
        hashlib.sha256(buffer.getvalue()).digest()


def main(options: argparse.Namespace, folder: Path) -> None:
    write_corpus(options.speech, folder, options.clips // 2)
    paths = sorted((folder / "audio").rglob("*.flac"))
    seconds, times = sum(soundfile.info(path).duration for path in paths), defaultdict(list)
    for _ in range(options.runs):
        times["codec floor"] += repeat(lambda: floor(paths), 1)
        for what, recipe in RECIPES.items():
            (folder / "recipe.yaml").write_text(recipe)
            times[what].append(measure(build_command(folder, "--workers", str(options.workers))).cpu_seconds)
            for name in ("out", "cache"):
                shutil.rmtree(folder / name)

    print(
        f"{len(paths)} clips, {seconds:.0f} s, {options.workers} workers, {cpu_name()}: {options.runs} runs\n"
    )
    print("| Work | CPU seconds | Times real time | Beside the floor |\n|---|---|---|---|")
    for what, own in times.items():
        ratios = [seconds / base for seconds, base in zip(own, times["codec floor"], strict=True)]
        cells = (
            what,
            spread(own, ".1f"),
            spread([seconds / cost for cost in own], ".0f"),
            spread(ratios, ".1f"),
        )
        print(f"| {' | '.join(cells)} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz FLAC clips")
    parser.add_argument("--clips", type=int, default=400)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--workers", type=int, default=1)
    with tempfile.TemporaryDirectory() as scratch:
        main(parser.parse_args(), Path(scratch))
