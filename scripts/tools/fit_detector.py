"""Fit the shipped models: model.json for `score`, untrimmed.json for `stitch`, scanner.json for `scan`.

    python -m scripts.tools.fit_detector CORPORA [--data ../shared/data] [--output FOLDER]

CORPORA is the folder that scripts/tools/detector_corpora.py laid out.
Everything is seeded and runs on one thread.
With other weights, raise the version of the stage in detector/stage.py, and set the threshold in
detector/scanner.py to the one that is printed.
"""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import expit, logit
from threadpoolctl import threadpool_limits

from scripts.tools.detector_fit import corpora, evaluation, finished, joins, scans, trials
from scripts.tools.detector_fit.channel import transmit
from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.joins import Joins
from scripts.tools.detector_fit.training import train
from seamline.seams.detector import chain, model, scanner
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


def fit_screen(fitting: Sequence[Recording]) -> Network:
    glances = [finished.glances(finished.scene(fitting, seed), seed) for seed in range(5000, 5120)]
    glances += [
        finished.glances(take, seed) for seed in range(120) for take in finished.shuffles(fitting, seed)
    ]
    return train(Joins.together(glances), epochs=10, odds=0.3, alone=0, widths=(24, 12, 24))["glance"]


def in_takes(fitting: Sequence[Recording], screen: Network, seeds: range) -> list[scans.Examined]:
    return list(scans.examine((finished.scene(fitting, seed) for seed in seeds), screen))


def fit_cues(takes: Sequence[scans.Examined], screen: Network, untrimmed: Networks) -> Networks:
    """The cues that only a finished take has are fitted first, so that all start level."""
    dips = Joins.together(take.joins() for take in takes)
    phases = replace(dips, cues={name: dips.cues[name] for name in ("tones", "clock")})
    start = untrimmed | {"glance": screen} | train(phases, epochs=6, odds=0.3, widths=(16, 8, 32))
    return train(dips, epochs=4, start=start, step=0.005, odds=0.3)


def fit_placing(takes: Sequence[scans.Examined], networks: Networks) -> Network:
    places = Joins.together(take.places(networks) for take in takes)
    return train(places, epochs=8, odds=0.15, alone=0, step=0.01, widths=(16, 8, 24))["placing"]


def tuning_takes(tuning: Corpora) -> Iterator[finished.Finished]:
    """Mostly audiobooks, and some audio that is less clean or less even, or behind a noise gate."""
    read, chance = tuning["librispeech"], np.random.default_rng(0)
    noisy = [
        replace(recording, samples=transmit(recording.samples, n, chance))
        for n, recording in enumerate(read[::4])
    ]
    yield from trials.edited(read)
    yield from trials.edited(read[::2], "hard cut", seed=1)
    yield from trials.edited(tuning["cs"][::6])
    yield from trials.untouched([*read, *noisy, *tuning["cs"][1::4], *tuning["piper"][:8]])


def fit(recordings: Sequence[Recording], output: Path) -> None:
    fitting = [
        recording for recording in recordings if not recording.among(corpora.HELD_OUT | corpora.TUNING)
    ]
    tuning: Corpora = {}
    for recording in recordings:
        if recording.among(corpora.TUNING):
            tuning.setdefault(recording.corpus, []).append(recording)

    log(f"Fitting the detector to joins of {len(fitting)} recordings")
    readings = between_parts(fitting)
    about = {"speech": SPEECH, "joins": len(readings[0].arms), "recordings": len(fitting)}
    both = fit_networks(*readings)
    del readings
    for networks, (path, trim_db, _) in zip(both, chain.READINGS, strict=True):
        (output / path.name).write_bytes(detector(networks, tuning, trim_db, about).to_bytes())

    log("Fitting the scanner to finished takes")
    screen = fit_screen(fitting)
    takes = in_takes(fitting, screen, range(1500))
    # Only synthetic speech has a plain frame clock.
    takes += in_takes(
        [recording for recording in fitting if recording.corpus == "piper"], screen, range(1500, 1800)
    )
    # The placing is fitted to takes that the cues were not, or it would trust them too much.
    networks = fit_cues([take for number, take in enumerate(takes) if number % 3], screen, both[1])
    placing = fit_placing(takes[::3], networks)
    fitted = scanner.Scanner(screen, networks, placing, model.Line(np.ones(1), 0))
    result = scans.scan(fitted, tuning_takes(tuning))
    fitted = replace(fitted, calibration=scans.calibration(result))
    (output / scanner.SHIPPED.name).write_bytes(fitted.to_bytes())
    alarms = expit(fitted.calibration(logit(np.sort(result.elsewhere))[::-1, None]))
    log(f"Above {alarms[int(result.minutes)]:.3f}, the tuning speakers have under one false alarm a minute")


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Fit the shipped seam detector.")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data")
    parser.add_argument("--output", type=Path, default=model.SHIPPED.parent)
    options = parser.parse_args()
    options.output.mkdir(parents=True, exist_ok=True)
    with threadpool_limits(1):
        fit(corpora.read(options.data, options.corpora), options.output)
