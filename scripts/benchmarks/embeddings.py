"""The nine embeddings as a build computes them, beside nine separate float32 passes.

    python -m scripts.benchmarks.embeddings ../shared/data/speech/librispeech

`--encoder padded` is VoiceCLAP's shape: Whisper-small's encoder, padded to 30 s and pooled over the padding,
under a random projection. `--encoder whisper` is the default early-layer encoder. Loading is not timed.
"""

import argparse
import json
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.stats import spearmanr

from scripts.harness.timing import cpu_name, spread
from seamline.builders.recipe import Recipe
from seamline.engine.audio import load_audio
from seamline.engine.runner import Engine
from seamline.models.device import on_cpu
from seamline.models.location import locate_transformers
from seamline.pipeline.context import Context
from seamline.pipeline.runner import apply
from seamline.pipeline.samples import SELECTED, Sample, Samples
from seamline.stages.join import Join
from seamline.stages.measure.derived import FIELDS, derived_features
from seamline.stages.measure.embed import Embed, EmbedSettings, windows

sys.path.append(str(Path(__file__).parents[2] / "tests"))
from fakes import tiny_models


def emulate_bfloat16() -> None:
    """Round as the hardware would, and multiply in float32: without it, torch's bfloat16 is very slow."""
    linear = torch.nn.functional.linear

    def rounded(inputs: Any, weight: Any, bias: Any = None) -> Any:
        if weight.dtype != torch.bfloat16:
            return linear(inputs, weight, bias)
        with torch.autocast("cpu", enabled=False):
            wide = None if bias is None else bias.float()
            return linear(inputs.bfloat16().float(), weight.float(), wide).bfloat16()

    torch.nn.functional.linear = rounded


def joins(folder: Path, count: int, engine: Engine) -> Samples:
    """Every arm of a few recordings, since a whole build has every arm of each."""
    source = {"kind": "recordings", "path": str(folder.absolute()), "license": "unknown"}
    recipe = Recipe.model_validate({"name": "bench", "license": "unknown", "source": source})
    samples = recipe.start().run(engine, through=Join)
    ranks = np.argsort(np.argsort(samples.audio("partA"), kind="stable"))
    return samples.plus({SELECTED: ranks < count}).within("selected")


def nine_passes(settings: EmbedSettings, sample: Sample, engine: Engine) -> np.ndarray:
    encoder = settings.encoder()
    stored = [sample.audio[column].ref for column in ("partA", "partB", "concat")]
    (a, rate), (b, _), (take, _) = (load_audio(engine.store, ref) for ref in stored)
    cuts = [take[window] for window in windows(len(take), sample.row["seam_sample"], rate)]
    return np.concatenate([encoder.embed([clip], rate) for clip in (*cuts[:6], a, b, cuts[6])])


def agreement(plain: list[dict[str, Any]], ours: list[dict[str, Any]]) -> dict[str, Any]:
    result = {}
    for field in FIELDS:
        first, second = (np.array([row[field.name] for row in rows]) for rows in (plain, ours))
        result[field.name] = {
            "spearman": round(float(spearmanr(first, second).statistic), 4),
            "largest_difference": float(f"{np.abs(first - second).max():.2g}"),
            "deviation": float(f"{first.std():.2g}"),
        }
    return result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("recordings", type=Path)
    parser.add_argument("--encoder", choices=("padded", "whisper"), default="padded")
    parser.add_argument("--model", help="Another Whisper model to take the weights from.")
    parser.add_argument("--samples", type=int, default=12)
    parser.add_argument("--precision", choices=("auto", "float32", "bfloat16", "emulated"), default="auto")
    parser.add_argument("--padding", choices=("full", "sparse"), default="full")
    parser.add_argument("--runs", type=int, default=3, help="Each takes its share of the samples.")
    parser.add_argument("--device", default="auto")
    options = parser.parse_args()
    emulated = options.precision == "emulated"
    if emulated:
        emulate_bfloat16()

    with tempfile.TemporaryDirectory() as scratch, Engine(Path(scratch, "cache"), workers=1) as engine:
        keys = {"kind": "whisper", "model": options.model, "device": options.device}
        if options.encoder == "padded":
            weights = locate_transformers(options.model or "openai/whisper-small", None).folder
            folder = tiny_models.voiceclap(Path(scratch, "padded"), whisper_weights=weights)
            keys |= {"kind": "voiceclap", "model": str(folder), "trust_remote_code": True}
        plain = EmbedSettings(**keys, precision="float32")
        ours = EmbedSettings(
            **keys, precision="bfloat16" if emulated else options.precision, padding=options.padding
        )
        for settings in (plain, ours):
            settings.encoder().embed([np.ones(16000)], 16000)
        samples = joins(options.recordings, options.samples, engine)

        # A GPU's time is not the process's.
        clock = time.process_time if on_cpu(options.device) else time.perf_counter
        expected, rows, plain_s, our_s = [], [], [], []
        for places in np.array_split(np.argsort(samples.audio("partA"), kind="stable"), options.runs):
            some = samples.plus({SELECTED: np.isin(np.arange(len(samples)), places)})
            start = clock()
            expected += [
                derived_features(nine_passes(plain, sample, engine)) for sample in some.within("selected")
            ]
            middle = clock()
            done = apply(Embed(ours, Context(samples.sample_type)), some, engine).within("selected")
            our_s.append((clock() - middle) / len(done))
            plain_s.append((middle - start) / len(done))
            rows += [sample.row for sample in done]

        features = agreement(expected, rows)
        report = {
            "features": features,
            "least_spearman": min(feature["spearman"] for feature in features.values()),
            "samples": len(rows),
            "window_s": spread([row["window_samples"] / samples.sample_rate for row in rows], ".1f"),
            "cpu": cpu_name(),
            "threads": torch.get_num_threads(),
            "precision": ours.encoder().precision + (", emulated" if emulated else ""),
            "clips_per_sample": round(7 + engine.computed["embed-parts"] / len(rows), 2),
            "nine_passes_s_per_sample": spread(plain_s),
            "build_s_per_sample": spread(our_s),
            "speed_ratio": None if emulated else spread(np.divide(plain_s, our_s).tolist()),
        }
    print(json.dumps(report, indent=2))


if __name__ == "__main__":
    main()
