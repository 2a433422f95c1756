"""What does best of 4 do to its reward, and to measures outside it? Real Piper, on the demo's plans.

Usage: python -m scripts.evaluations.best_of [--cache DIR] [--workers N]

Builds the demo's 45 seams as second takes, once with single takes and once with the best of 4 by fidelity
and the seam detector, and measures both alike. Intervals are from a paired bootstrap over the plans.
"""

import argparse
import tempfile
from pathlib import Path

import numpy as np

import seamline
from seamline.engine.runner import Engine
from seamline.io.tables.yaml_file import read_yaml, to_yaml
from seamline.models.asr import AsrSettings
from seamline.stages.gates.fidelity import compare_with_text

DEMO = Path(__file__).resolve().parents[2] / "builders" / "demo.yaml"
TINY = {
    "model": "openai/whisper-tiny",
    "revision": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "language": "en",
}
EMBED = {
    "kind": "whisper",
    "model": "openai/whisper-base",
    "revision": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "precision": "float32",
}
BEST_OF = {"takes": 4, "reward": {"fidelity": 1, "seam": 1}, "asr": TINY}


def measure(folder: Path, source: dict, cache: Path | None, workers: int | None) -> dict[str, np.ndarray]:
    demo = read_yaml(DEMO)
    source = demo["source"] | source
    source |= {"path": str(DEMO.with_name(source["path"])), "arms": ["second_take"], "rounds": 1}
    folder.mkdir()
    recipe = {"name": folder.name, "license": demo["license"], "source": source, "embed": EMBED}
    (folder / "recipe.yaml").write_bytes(to_yaml(recipe))
    seamline.build(folder / "recipe.yaml", output=folder / "release", cache=cache, workers=workers)

    release = seamline.open_release(folder / "release")
    rows = sorted(release, key=lambda row: (row["run"], row["pi"]))
    with Engine(cache, workers) as engine:
        refs = [engine.store.put(release.flac(row["uid"], "partB")) for row in rows]
        texts = [row["textB"] for row in rows]
        wer = np.array(
            [
                transcript.errors.wer
                for transcript in compare_with_text(engine, AsrSettings(**TINY), refs, texts)
            ]
        )
    parts = [[release.audio(row["uid"], column) for column in ("partA", "partB")] for row in rows]
    seam = np.array([1 - seamline.score(a, b)["p_edit"] for a, b in parts])
    fidelity = np.maximum(0, 1 - wer)
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    return {
        "run": column["run"],
        "Reward of part B": fidelity + seam,
        "In it: fidelity": fidelity,
        "In it: seam": seam,
        "Outside: 1000 × (1 − `cos_w0_w5`)": 1000 * (1 - column["cos_w0_w5"]),
        "Outside: absolute `d_syllable_rate`": np.abs(column["d_syllable_rate"]),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cache", type=Path)
    parser.add_argument("--workers", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        single = measure(Path(scratch, "single"), {}, options.cache, options.workers)
        best = measure(Path(scratch, "best"), {"best_of": BEST_OF}, options.cache, options.workers)

    runs = single.pop("run")
    plans = [np.flatnonzero(runs == run) for run in np.unique(runs)]
    picks = np.random.default_rng(0).integers(len(plans), size=(5000, len(plans)))
    draws = [np.concatenate([plans[index] for index in pick]) for pick in picks]
    print(f"{len(runs)} seams of {len(plans)} plans\n")
    print("| Measure | Single take | Best of 4 | Change (95 % interval) |\n|---|---|---|---|")
    for name, before in single.items():
        change = best[name] - before
        low, high = np.percentile([change[draw].mean() for draw in draws], [2.5, 97.5])
        means = f"{before.mean():.3f} | {best[name].mean():.3f}"
        print(f"| {name} | {means} | {change.mean():+.3f} ({low:+.3f} to {high:+.3f}) |")


if __name__ == "__main__":
    main()
