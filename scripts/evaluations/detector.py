"""Print the tables of docs/detector.md and docs/finished.md, from the speakers that the fit holds out.

    python -m scripts.evaluations.detector CORPORA [--data FOLDER] [--only score|stitch|scan|words|piper ...]

CORPORA is the folder that scripts/tools/detector_corpora.py laid out.
"""

import argparse
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from scripts.tools.detector_fit import corpora, evaluation, mimi, scans, trials, word_trials
from scripts.tools.detector_fit.channel import transmit
from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.finished import ASSEMBLERS, Finished
from scripts.tools.detector_fit.joins import CONTINUOUS, SAME_SPEAKER
from seamline.audio.level import level
from seamline.audio.pcm import resample
from seamline.io import markup
from seamline.seams.detector import model, scanner
from seamline.seams.detector.spectra import RATE

Corpora = dict[str, list[Recording]]
MEASURES = ("score", "stitch", "scan", "words", "piper")
THRESHOLDS = sorted({0.1, 0.2, scanner.THRESHOLD, 0.5, 0.8})
COLUMNS = ["Same speaker found", "Other speaker found", "False alarms a minute"]


def narrowed(samples: np.ndarray) -> np.ndarray:
    return resample(resample(samples, RATE, 8000), 8000, RATE)


def score(held: Corpora) -> Iterator[str]:
    detector, read = model.shipped(), held["librispeech"]
    chance, plain = np.random.default_rng(0), trials.halved(read)
    noisy = [Recording(r.corpus, r.speaker, transmit(r.samples, n // 16, chance)) for n, r in enumerate(read)]
    tests = {
        "LibriSpeech": plain,
        "… neighbouring takes": trials.halved(read, 2, reach=1),
        "… levels matched": trials.altered(plain, lambda part: part / np.float32(20 * level(part, RATE))),
        "… at 8 kHz": trials.altered(plain, narrowed),
        "… a simulated channel for each reader": trials.halved(noisy),
        **{name: trials.halved(held[name]) for name in ("nl", "asterisk", "piper")},
    }
    results = {name: evaluation.scored(detector.networks, trial.joins()) for name, trial in tests.items()}
    yield evaluation.table(results, detector.calibration)


def stitch(held: Corpora) -> Iterator[str]:
    won = list(evaluation.true_chains(held["librispeech"]))
    yield f"LibriSpeech: the true chain won {sum(won)} times of {len(won)}"


def scanned(*takes: Iterable[Finished]) -> scans.Scanned:
    return scans.scan(lambda samples: scanner.shipped().finds([(samples, RATE)], 0.02), chain(*takes))


def scan(held: Corpora) -> Iterator[str]:
    read, default = held["librispeech"], scanner.THRESHOLD
    main = scanned(trials.edited(read), trials.untouched(read))
    yield f"LibriSpeech: {np.bincount(main.arms)[1:]} edits of each kind in {main.minutes:.0f} minutes"
    yield markup.table(["Threshold", *COLUMNS], [[f"{least:g}", *main.row(least)] for least in THRESHOLDS])
    yield markup.table(["p_edit", "Finds", "Their mean", "Share that are edits"], main.reliability())
    others = {name: scanned(trials.edited(read[::2], name)) for name in ASSEMBLERS}
    others["our crossfade, then a codec"] = scanned(trials.edited(read[::2], coded=True))
    others |= {
        name: scanned(trials.edited(held[name]), trials.untouched(held[name])) for name in ("nl", "asterisk")
    }
    yield markup.table(
        ["Audio", *COLUMNS], [[name, *outcome.row(default)] for name, outcome in others.items()]
    )
    halls = scanned(trials.reverberant(read))
    alarms = (halls.elsewhere >= default).sum() / halls.minutes
    yield f"In halls: {halls.share(default, SAME_SPEAKER):.0%} found, {alarms:.2f} false alarms a minute"
    again = scanned(trials.rejoined(read[::2]))
    yield f"Put together again: {again.share(default, CONTINUOUS):.0%} of {len(again.arms)} seams found"


def words(held: Corpora, cloned: Corpora, cache: Path) -> Iterator[str]:
    """Edits of about a word, in recordings of up to 4 s."""
    hosts = list(mimi.coded([*held["librispeech"][::2], *held["nl"][::4], *held["asterisk"][::4]], cache))
    real, generated = word_trials.excerpts(cloned["ljspeech"]), word_trials.excerpts(held["piper"])[::2]
    kinds = {kind: list(word_trials.edited(hosts, kind)) for kind in word_trials.KINDS}
    kinds["by Piper's clone of the voice"] = list(word_trials.edited(real * 8, "pasted", cloned["piper"]))
    kinds["from another take of a Piper voice"] = list(word_trials.edited(generated, "pasted"))
    pasted = kinds["pasted"][::2]
    recoded = mimi.coded((Recording("", "", take.samples) for take in pasted), cache)
    kinds["pasted, then all through the neural codec"] = [
        replace(take, samples=copy.coded) for take, copy in zip(pasted, recoded, strict=True)
    ]
    kinds["pasted, then all at 8 kHz"] = [replace(take, samples=narrowed(take.samples)) for take in pasted]
    results = {kind: scanned(takes) for kind, takes in kinds.items()}
    rows = [
        [
            kind,
            len(result.arms),
            *(f"{100 * result.share(least, SAME_SPEAKER):.0f} %" for least in THRESHOLDS),
        ]
        for kind, result in results.items()
    ]
    plain = {name: held[name] for name in ("librispeech", "asterisk")} | corpora.by_speaker(held["nl"])
    plain |= {"ljspeech": real, "piper": generated}
    plain["all through the neural codec"] = [replace(host, samples=host.coded) for host in hosts]
    plain["all at 8 kHz"] = [replace(host, samples=narrowed(host.samples)) for host in hosts]
    for name, recordings in plain.items():
        result = scanned(trials.untouched(recordings))
        alarms = (f"{(result.elsewhere >= least).sum() / result.minutes:.2f}" for least in THRESHOLDS)
        rows.append([f"False alarms a minute: {name}", f"{result.minutes:.0f} min", *alarms])
    yield markup.table(["The word", "Edits", *map(str, THRESHOLDS)], rows)


def piper(held: Corpora) -> Iterator[str]:
    takes = list(trials.sentences(held["piper"]))
    at_seams = {
        arm: scanned(take for name, take in takes if name == arm).at_seams
        for arm in ("second", "spoken", "rejoined")
    }
    for control in ("spoken", "rejoined"):
        scores = np.r_[at_seams["second"], at_seams[control]]
        area = evaluation.auc(scores, np.repeat([SAME_SPEAKER, CONTINUOUS], len(scores) // 2), SAME_SPEAKER)
        yield f"Piper, a second take against one take {control}: AUC {area:.3f} on {len(scores)} joins"


def main() -> None:
    parser = argparse.ArgumentParser(description="Measure the shipped detector on the held-out speakers.")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[3] / "shared/data")
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES)
    options = parser.parse_args()
    recordings = corpora.read(options.data, options.corpora)
    held, cloned = (corpora.by_corpus(recordings, names) for names in (corpora.HELD_OUT, corpora.CLONED))
    texts = score(held), stitch(held), scan(held), words(held, cloned, options.corpora / "mimi"), piper(held)
    for name in options.only:
        for text in texts[MEASURES.index(name)]:
            print(text, end="\n\n", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
