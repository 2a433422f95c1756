"""Print the tables of docs/detector.md and docs/finished.md, from the speakers that the fit holds out.

    python -m scripts.evaluations.detector CORPORA [--data FOLDER] [--only score|stitch|scan|piper ...]

CORPORA is the folder that scripts/tools/detector_corpora.py laid out.
"""

import argparse
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from scripts.tools.detector_fit import corpora, evaluation, scans, trials
from scripts.tools.detector_fit.channel import transmit
from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.finished import ASSEMBLERS
from scripts.tools.detector_fit.joins import CONTINUOUS, SAME_SPEAKER
from seamline.audio.level import level
from seamline.audio.pcm import resample
from seamline.io import markup
from seamline.seams.detector import model, scanner
from seamline.seams.detector.spectra import RATE

Corpora = dict[str, list[Recording]]
COLUMNS = ["Same speaker found", "Other speaker found", "False alarms a minute"]


def score(held: Corpora) -> Iterator[str]:
    detector, read = model.shipped(), held["librispeech"]
    chance, plain = np.random.default_rng(0), trials.halved(read)
    noisy = [Recording(r.corpus, r.speaker, transmit(r.samples, n // 16, chance)) for n, r in enumerate(read)]
    tests = {
        "LibriSpeech": plain,
        "… neighbouring takes": trials.halved(read, 2, reach=1),
        "… levels matched": trials.altered(plain, lambda part: part / np.float32(20 * level(part, RATE))),
        "… at 8 kHz": trials.altered(plain, lambda part: resample(resample(part, RATE, 8000), 8000, RATE)),
        "… a simulated channel for each reader": trials.halved(noisy),
        **{name: trials.halved(held[name]) for name in ("nl", "asterisk", "piper")},
    }
    results = {name: evaluation.scored(detector.networks, trial.joins()) for name, trial in tests.items()}
    yield evaluation.table(results, detector.calibration)


def stitch(held: Corpora) -> Iterator[str]:
    won = list(evaluation.true_chains(held["librispeech"]))
    yield f"LibriSpeech: the true chain won {sum(won)} times of {len(won)}"


def scan(held: Corpora) -> Iterator[str]:
    shipped, read, default = scanner.shipped(), held["librispeech"], scanner.THRESHOLD

    def scanned(*takes: Iterator[trials.Finished]) -> scans.Scanned:
        return scans.scan(shipped, (take for some in takes for take in some))

    main = scanned(trials.edited(read), trials.untouched(read))
    yield f"LibriSpeech: {np.bincount(main.arms)[1:]} edits of each kind in {main.minutes:.0f} minutes"
    curve = [
        [f"{threshold:g}", *main.row(threshold)]
        for threshold in sorted({0.05, 0.1, 0.2, default, 0.35, 0.5, 0.8})
    ]
    yield markup.table(["Threshold", *COLUMNS], curve)
    yield markup.table(["p_edit", "Finds", "Their mean", "Share that are edits"], main.reliability())
    others = {name: scanned(trials.edited(read[::2], name)) for name in ASSEMBLERS}
    others["our crossfade, then a codec"] = scanned(trials.edited(read[::2], coded=True))
    others |= {
        name: scanned(trials.edited(held[name]), trials.untouched(held[name])) for name in ("nl", "asterisk")
    }
    yield markup.table(
        ["Audio", *COLUMNS], [[name, *outcome.row(default)] for name, outcome in others.items()]
    )
    plain = scanned(trials.untouched(read))
    yield f"Untouched: {(plain.elsewhere >= default).sum() / plain.minutes:.2f} false alarms a minute"
    again = scanned(trials.rejoined(read[::2]))
    yield f"Put together again: {again.share(default, CONTINUOUS):.0%} of {len(again.arms)} seams found"


def piper(held: Corpora) -> Iterator[str]:
    shipped, takes = scanner.shipped(), list(trials.sentences(held["piper"]))
    at_seams = {
        arm: scans.scan(shipped, (take for name, take in takes if name == arm)).at_seams
        for arm in ("second", "spoken", "rejoined")
    }
    for control in ("spoken", "rejoined"):
        scores = np.r_[at_seams["second"], at_seams[control]]
        area = evaluation.auc(scores, np.repeat([SAME_SPEAKER, CONTINUOUS], len(scores) // 2), SAME_SPEAKER)
        yield f"Piper, a second take against one take {control}: AUC {area:.3f} on {len(scores)} joins"


def main() -> None:
    measures = {function.__name__: function for function in (score, stitch, scan, piper)}
    parser = argparse.ArgumentParser(description="Measure the shipped detector on the held-out speakers.")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data")
    parser.add_argument("--only", nargs="+", choices=measures, default=measures)
    options = parser.parse_args()
    held: Corpora = {}
    for recording in corpora.read(options.data, options.corpora):
        if recording.among(corpora.HELD_OUT):
            held.setdefault(recording.corpus, []).append(recording)
    for name in options.only:
        for text in measures[name](held):
            print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
