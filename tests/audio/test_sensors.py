import csv
from itertools import combinations

import numpy as np
import pytest

from seamline.audio.decode import decode
from seamline.audio.pace import pace
from seamline.audio.spectrum import long_term_spectrum, mel_power
from seamline.stages.measure.sensors import filler_rate
from support import RATE, speech


@pytest.mark.parametrize("rate", [8000, 16_000, 44_100])
@pytest.mark.parametrize("syllables", [3, 4, 6])
def test_syllables_are_counted(rate, syllables):
    samples = np.pad(speech(4, rate=rate, syllables=syllables), rate)
    assert pace(mel_power(samples, rate), rate).syllable_rate == pytest.approx(syllables, rel=0.04)


def test_runs_end_at_pauses_and_not_at_short_gaps():
    samples = np.r_[speech(1), np.zeros(800), speech(1), np.zeros(RATE // 2), speech(1)]
    assert pace(mel_power(samples, RATE), RATE).run_length == pytest.approx(1.5, abs=0.07)


@pytest.mark.parametrize(
    ("text", "expected"),
    [(None, None), ("...", None), ("I, I mean, um, yes", 0.4), ("Er ist da", 0), ("(sighs) Uh well", 0.5)],
)
def test_fillers_and_repeats(text, expected):
    assert filler_rate(text) == expected


def test_the_spectrum_ignores_level():
    loud, quiet = (long_term_spectrum(mel_power(speech() * gain, RATE)) for gain in (1, 0.01))
    assert loud @ quiet == pytest.approx(1, abs=1e-4)


def test_the_spectrum_tells_real_speakers_apart(data):
    from sklearn.metrics import roc_auc_score

    with (data / "speech/librispeech/metadata.csv").open() as file:
        rows = list(csv.DictReader(file))[::2]
    powers = [mel_power(*decode(data / "speech/librispeech" / row["file_name"])) for row in rows]
    spectra = [long_term_spectrum(power) for power in powers]
    pairs = list(combinations(range(len(rows)), 2))
    same = [rows[a]["speaker"] == rows[b]["speaker"] for a, b in pairs]
    assert roc_auc_score(same, [spectra[a] @ spectra[b] for a, b in pairs]) > 0.92
    assert 3.3 < np.median([pace(power, RATE).syllable_rate for power in powers]) < 5
