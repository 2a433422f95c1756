from statistics import pstdev

import numpy as np

import planted
from seamline.sample_types import CLIPS
from seamline.stages.measure.cues import SCALES, Cues, calibrate, describe, deviation, grades

USUAL = {
    "f0_median_hz": 100.0,
    "f0_std_st": 2.0,
    "rms_db": -20.0,
    "energy_std_db": 8.0,
    "words_per_min": 150.0,
    "f0_final_slope": -1.0,
    "pause_count": 0,
}


def cued(rows):
    samples = planted.table(CLIPS, [USUAL | {"uid": "u", "split": "train"} | row for row in rows])
    return [sample.row for sample in planted.run(samples, Cues)]


def test_the_words_and_numbers_of_one_clip():
    unusual = {"f0_median_hz": 200.0, "rms_db": -23.0, "words_per_min": 100.0, "f0_final_slope": 9.2}
    reference = calibrate(np.array([[scale.position(USUAL[scale.field])] * 5 for scale in SCALES]))
    text = describe(USUAL | unusual | {"pause_count": 2, "pause_longest_s": 0.62}, reference)
    assert text == (
        "pitch very high (+12.0 st); pitch range usual (2.0 st); volume quiet (-3.0 dB); "
        "dynamics usual (8.0 dB); pace very slow (100 wpm); ending rising (+9 st/s); "
        "2 pauses (longest 0.6 s)"
    )
    expected = {
        "pitch": 2,
        "pitch range": 0,
        "volume": -1,
        "dynamics": 0,
        "pace": -2,
        "ending": 1,
        "pauses": 2,
    }
    assert grades(text) == expected


def test_one_pitch_is_high_for_one_speaker_and_low_for_another():
    rows = [{"speaker": "deep", "f0_median_hz": hz} for hz in (160, 100, 100, 100, 100)]
    rows += [{"speaker": "light", "f0_median_hz": hz} for hz in (160, 240, 240, 240, 240)]
    rows = cued([*rows, {"speaker": "guest", "f0_median_hz": 160}])
    assert [(rows[at]["cues"].split(" (")[0], rows[at]["cues_reference"]) for at in (0, 5, 10)] == [
        ("pitch very high", "speaker"),
        ("pitch very low", "speaker"),
        ("pitch usual", "dataset"),
    ]


def test_another_split_changes_nothing():
    train = [{"speaker": "a", "f0_median_hz": 100 + 10 * step} for step in range(5)]
    test = [{"speaker": "a", "f0_median_hz": 400, "split": "test"}] * 5
    assert cued(train) == cued(train + test)[:5]


def test_a_trifle_is_not_called_high():
    assert grades(cued([{"f0_median_hz": hz} for hz in (101, 100, 100, 100, 100)])[0]["cues"])["pitch"] == 0


def test_too_few_clips_get_numbers_alone_and_what_is_unknown_is_left_out():
    unknown = dict.fromkeys(("f0_median_hz", "f0_std_st", "f0_final_slope", "words_per_min"))
    (row,) = cued([unknown])
    assert (row["cues"], row["cues_reference"]) == (
        "unvoiced; volume -20 dBFS; dynamics 8.0 dB; no pauses",
        "none",
    )


def test_the_deviation_is_the_standard_librarys_to_the_last_bit():
    rng = np.random.default_rng(0)
    columns = [np.zeros(5), np.full(7, 0.1), np.array([0, 1e-4, -3e6, 2.5, 0])]
    columns += [rng.normal(-20, 10 ** rng.uniform(-4, 3), 5 + n).round(4 + n % 13) for n in range(300)]
    assert [deviation(column) for column in columns] == [pstdev(column.tolist()) for column in columns]
