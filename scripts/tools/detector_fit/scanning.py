"""Fit the scanner, stage by stage."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import numpy as np

from scripts.tools.detector_fit import corpora, finished, listening, mimi, scans, trials, word_trials
from scripts.tools.detector_fit.channel import Surroundings, transmit
from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.finished import Finished
from scripts.tools.detector_fit.joins import Joins
from scripts.tools.detector_fit.training import train
from seamline.seams.detector.finds import Find
from seamline.seams.detector.long import LongEdits
from seamline.seams.detector.model import Line
from seamline.seams.detector.network import Network
from seamline.seams.detector.scanner import SHORT_PER_MINUTE, Scanner
from seamline.seams.detector.short import ShortEdits
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.track import Frames, Track

Networks = dict[str, Network]
UNCALIBRATED = Line(np.ones(1), 0)
# For long edits, whose calibration reads a height and the reverb.
HEIGHT, REVERB = (Line(weights, 0) for weights in np.eye(2))


def fit_long(fitting: Sequence[Recording], untrimmed: Networks) -> LongEdits:
    screen = fit_screen(fitting)
    sieve = fit_sieve(fitting, screen)
    takes = list(scans.examine(scenes(fitting, range(1800)), screen, sieve))
    # The placing is fitted to takes that the cues were not, or it would trust them too much.
    dips = Joins.together(take.joins() for number, take in enumerate(takes) if number % 3)
    # The cues that only a finished take has are fitted first, so that all start level.
    phases = replace(dips, cues={name: dips.cues[name] for name in ("tones", "clock")})
    start = untrimmed | {"glance": screen} | train(phases, epochs=6, odds=0.3, widths=(16, 8, 32))
    networks = train(dips, epochs=4, start=start, step=0.005, odds=0.3)
    places = Joins.together(take.places(networks) for take in takes[::3])
    placing = train(places, epochs=8, odds=0.15, alone=0, step=0.01, widths=(16, 8, 24))["placing"]
    return LongEdits(screen, sieve, networks, placing, HEIGHT)


def scenes(fitting: Sequence[Recording], seeds: range) -> Iterator[Finished]:
    """One in seven is by Piper for sure, since only synthetic speech has a plain frame clock."""
    piper = [recording for recording in fitting if recording.corpus == "piper"]
    return (finished.scene(fitting if seed % 7 else piper, seed) for seed in seeds)


def fit_screen(fitting: Sequence[Recording]) -> Network:
    glances = [finished.glances(finished.scene(fitting, seed), seed) for seed in range(5000, 5120)]
    glances += [
        finished.glances(take, seed) for seed in range(120) for take in finished.shuffles(fitting, seed)
    ]
    return train(Joins.together(glances), epochs=10, odds=0.3, alone=0, widths=(24, 12, 24))["glance"]


def fit_sieve(fitting: Sequence[Recording], screen: Network) -> Network:
    read = [recording for recording in fitting if recording.corpus in ("librispeech", "audiobook")]
    takes = chain(
        scenes(fitting, range(6000, 6400)), trials.edited(read), trials.edited(read, "linear fade", seed=1)
    )
    dips = (joins for take in takes for joins in scans.outlines(take, screen))
    return train(Joins.together(dips), epochs=8, alone=0, step=0.01, widths=(12, 6, 24))["sieve"]


def fit_short(
    fitting: Sequence[Recording], surroundings: Surroundings, cache: Path, start: ShortEdits | None = None
) -> ShortEdits:
    """From a `start`, the network is only fine-tuned."""
    fitting = [recording for recording in fitting if not recording.among(corpora.CLONED)]
    human = [recording for recording in fitting if not recording.among({"piper", *corpora.LISTENER_ONLY})]
    takes = listening.takes(fitting, list(mimi.coded(human, cache, 0.25)), surroundings, range(3000, 4150))
    examples = (example for take in takes for example in listening.examples(take))
    if start:
        layers = listening.train(examples, epochs=5, step=0.001, start=start.layers)
    else:
        layers = listening.train(examples, epochs=8)
    return ShortEdits(layers, UNCALIBRATED, UNCALIBRATED)


def calibrate_long(raw: LongEdits, takes: Sequence[Finished], wet: Iterable[Finished]) -> Line:
    def scanned(line: Line, takes: Sequence[Finished]) -> scans.Scanned:
        finder = replace(raw, calibration=line)
        return scans.scan(lambda samples: finder.finds(Track(samples), slice(0, len(samples)), 0), takes)

    dry, takes = scans.calibration(scanned(HEIGHT, takes)), [*takes, *wet]
    dry = Line(np.r_[dry.weights, 0], dry.bias)
    weight = scans.reverb_weight(scanned(dry, takes), scanned(REVERB, takes))
    return Line(dry.weights + weight * REVERB.weights, dry.bias)


def calibrate(raw: Scanner, tuning: dict[str, list[Recording]], cache: Path) -> tuple[Scanner, float]:
    """With each finder's calibration, and the threshold for one false alarm a minute in audiobooks.

    The takes are mostly audiobooks, and some audio that is less clean or less even, or behind a noise gate.
    """
    read, dialogue, chance = tuning["librispeech"], tuning["cs"], np.random.default_rng(0)
    noisy = [
        replace(recording, samples=transmit(recording.samples, number, chance))
        for number, recording in enumerate(read[::4])
    ]
    plain = list(trials.untouched([*read, *noisy, *dialogue[1::4], *tuning["piper"][:8]]))
    joined = [
        *trials.edited(read),
        *trials.edited(read[::2], "hard cut", seed=1),
        *trials.edited(dialogue[::6]),
    ]
    # The dialogue has a long reverb of its own.
    wet = chain(trials.reverberant(read), trials.untouched(dialogue), trials.edited(dialogue[::2]))
    coded = list(mimi.coded([*read, *dialogue[::3]], cache))
    kinds = ("pasted", "pasted, neural codec", "neural codec", "source-filter vocoder")
    replaced = [take for kind in kinds for take in list(word_trials.edited(coded, kind))[::2]]
    deleted = list(word_trials.edited(coded, "deleted"))

    def stretches(samples: np.ndarray) -> Iterator[Find]:
        return raw.short.stretches(frames := Frames(samples), *raw.short.odds(frames), 0.01)

    def cuts(samples: np.ndarray) -> Iterator[Find]:
        return raw.short.cuts(frames := Frames(samples), raw.short.odds(frames)[1], 0.01)

    fitted = Scanner(
        replace(raw.long, calibration=calibrate_long(raw.long, joined + plain, wet)),
        replace(
            raw.short,
            stretch_calibration=scans.calibration(scans.scan(stretches, replaced + plain), SHORT_PER_MINUTE),
            cut_calibration=scans.calibration(scans.scan(cuts, deleted + plain), SHORT_PER_MINUTE),
        ),
    )
    audiobooks = chain(trials.edited(read), trials.untouched(read))
    result = scans.scan(lambda samples: fitted.finds([(samples, RATE)], 0.05), audiobooks)
    return fitted, float(np.sort(result.elsewhere)[::-1][int(result.minutes)])
