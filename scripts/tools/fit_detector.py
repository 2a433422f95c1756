"""Fit the shipped models: model.json for `score`, untrimmed.json for `stitch`, scanner.json for `scan`.

    python -m scripts.tools.fit_detector CORPORA [--data ../shared/data] [--output FOLDER] [--resume SCANNER]

CORPORA is the folder that scripts/tools/detector_corpora.py laid out.
With --resume, only scanner.json is written: that file with its word network fine-tuned, and calibrated anew.
Everything is seeded and runs on one thread.
With other weights, raise the version of the stage in detector/stage.py, and set the threshold in
detector/scanner.py no lower than the one that is printed.
"""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from scripts.tools.detector_fit import corpora, evaluation, joins, scanning, trials
from scripts.tools.detector_fit.channel import Surroundings
from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.joins import Joins
from scripts.tools.detector_fit.training import train
from seamline.seams.detector import chain, model, scanner
from seamline.seams.detector.long import LongEdits
from seamline.seams.detector.network import Network

SPEECH = (
    "18 readers of LibriSpeech, six actors of EmoDB, LJ Speech, and the Piper voices en_US-bryce and "
    "en_US-ljspeech, and calibrated on six more readers, en_US-john and the Czech dialogue of Fish Fillets"
)


Networks = dict[str, Network]
Corpora = dict[str, list[Recording]]


def between_parts(fitting: Sequence[Recording]) -> list[Joins]:
    """Trimmed, and untrimmed."""
    scenes = [[Joins.together([scene]) for scene in joins.scene(fitting, seed)] for seed in range(400)]
    return [Joins.together(group) for group in zip(*scenes, strict=True)]


def fit_networks(trimmed: Joins, untrimmed: Joins) -> tuple[Networks, Networks]:
    """One set for each reading. Both learn from all joins first."""
    shared = train(Joins.together([trimmed, untrimmed]), epochs=5)
    one, other = (train(examples, epochs=2, start=shared, step=0.004) for examples in (trimmed, untrimmed))
    return one, other


def detector(networks: Networks, tuning: Corpora, trim_db: float, about: dict[str, Any]) -> model.Detector:
    sets = (tuning["librispeech"], tuning["piper"], tuning["cs"][::2])
    results = [evaluation.scored(networks, trials.halved(trial).joins(trim_db)) for trial in sets]
    return model.Detector(networks, evaluation.calibrate(results, (4, 1, 1)), about)


def fit_detectors(fitting: Sequence[Recording], tuning: Corpora, output: Path) -> None:
    readings = between_parts(fitting)
    about = {"speech": SPEECH, "joins": len(readings[0].arms), "recordings": len(fitting)}
    for networks, (path, trim_db, _) in zip(fit_networks(*readings), chain.READINGS, strict=True):
        (output / path.name).write_bytes(detector(networks, tuning, trim_db, about).to_bytes())


def fit_joins(fitting: Sequence[Recording], tuning: Corpora, output: Path) -> LongEdits:
    log("Fitting the detector to joins of parts")
    fit_detectors(
        [recording for recording in fitting if not recording.among(corpora.SCAN_ONLY)], tuning, output
    )
    log("Fitting the scanner to edits between long parts")
    joined = [recording for recording in fitting if not recording.among(corpora.LISTENER_ONLY)]
    return scanning.fit_long(joined, model.load(output / chain.READINGS[1].model.name).networks)


def fit(data: Path, laid_out: Path, output: Path, resume: Path | None) -> None:
    recordings = corpora.read(data, laid_out)
    fitting = [
        recording for recording in recordings if not recording.among(corpora.HELD_OUT | corpora.TUNING)
    ]
    tuning = corpora.by_corpus(recordings, corpora.TUNING)

    start = scanner.parse(resume.read_bytes()) if resume else None
    long = start.long if start else fit_joins(fitting, tuning, output)
    log("Fitting the scanner to short edits")
    surroundings = Surroundings(data / "background")
    short = scanning.fit_short(fitting, surroundings, laid_out / "mimi", start.short if start else None)
    fitted, threshold = scanning.calibrate(scanner.Scanner(long, short), tuning, laid_out / "mimi")
    (output / scanner.SHIPPED.name).write_bytes(fitted.to_bytes())
    log(f"Above {threshold:.3f}, the tuning readers have under one false alarm a minute")


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fit the shipped seam detector.")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data")
    parser.add_argument("--output", type=Path, default=model.SHIPPED.parent)
    parser.add_argument("--resume", type=Path)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        fit(options.data, options.corpora, options.output, options.resume)
