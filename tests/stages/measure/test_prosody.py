import csv
from collections import defaultdict

import numpy as np
import pytest
import soundfile

from seamline.audio import pitch
from seamline.stages.measure.prosody import prosody

RATE = 16_000


def tone(hz, seconds=0.6, rate=RATE, harmonics=1):
    """`hz` is a number, or a function of time."""
    time = np.arange(round(seconds * rate)) / rate
    phase = 2 * np.pi * np.cumsum(hz(time) if callable(hz) else np.full_like(time, hz)) / rate
    return 0.2 * sum(np.sin(k * phase) / k for k in range(1, harmonics + 1))


def bursts(gaps, edge=0.0):
    pieces = [np.zeros(round(edge * RATE)), tone(150, 0.3)]
    for gap in gaps:
        pieces += [np.zeros(round(gap * RATE)), tone(150, 0.3)]
    return np.concatenate([*pieces, pieces[0]])


@pytest.mark.parametrize("harmonics", [1, 10])
@pytest.mark.parametrize(
    ("hz", "rate"), [(65, 8000), (100, 16000), (147, 22050), (220, 44100), (440, 48000), (700, 16000)]
)
def test_pitch_is_within_two_percent(hz, rate, harmonics):
    got = prosody(tone(hz, rate=rate, harmonics=harmonics), rate)
    assert got["f0_median_hz"] == pytest.approx(hz, rel=0.02)
    assert got["f0_std_st"] < 0.2
    assert abs(got["f0_final_slope"]) < 0.5


@pytest.mark.parametrize("slope", [8, -12])
def test_a_glide_gives_its_slope_and_its_spread(slope):
    got = prosody(tone(lambda t: 200 * 2 ** (slope * (t - 0.5) / 12), 1.0, harmonics=5), RATE)
    assert got["f0_median_hz"] == pytest.approx(200, rel=0.02)
    assert got["f0_final_slope"] == pytest.approx(slope, rel=0.05)
    assert got["f0_std_st"] == pytest.approx(abs(slope) / 12**0.5, rel=0.05)


def test_noise_has_no_pitch():
    got = prosody(0.1 * np.random.default_rng(0).standard_normal(RATE), RATE)
    assert (got["f0_median_hz"], got["f0_std_st"], got["f0_final_slope"]) == (None, None, None)


def test_long_audio_keeps_its_timing_across_pieces(monkeypatch):
    monkeypatch.setattr(pitch, "_PIECE", 50)
    f0 = pitch.track(np.concatenate([tone(120, 1.2), tone(160, 0.5)]), RATE)
    assert len(f0) == 170
    assert f0[[10, 116, 124, 165]] == pytest.approx([120, 120, 160, 160], rel=0.02)


@pytest.mark.parametrize(("noise", "offset"), [(0, 0), (0.01, 0), (0, 0.1)])
@pytest.mark.parametrize("gaps", [[], [0.1], [0.25], [0.3, 0.15, 0.7, 0.5]])
def test_pauses_are_counted_exactly(gaps, noise, offset):
    samples = bursts(gaps, edge=0.3)
    got = prosody(samples + offset + noise * np.random.default_rng(0).standard_normal(len(samples)), RATE)
    pauses = [gap for gap in gaps if gap >= 0.2]
    assert got["pause_count"] == len(pauses)
    assert got["pause_longest_s"] == (pytest.approx(max(pauses), abs=0.011) if pauses else None)
    assert got["pause_mean_s"] == (pytest.approx(np.mean(pauses), abs=0.011) if pauses else None)


def test_silence_and_a_click_around_the_speech_change_only_the_duration():
    padded = bursts([0.4], edge=1.0)
    padded[800:900] = 0.2 * (-1.0) ** np.arange(100)
    got = prosody(padded, RATE)
    assert (got["duration_s"], got["speech_s"], got["pause_count"]) == (3.0, 1.0, 1)
    assert got["rms_db"] == pytest.approx(20 * np.log10(0.2 / 2**0.5), abs=0.05)


def test_energy_variability_is_the_deviation_in_decibels():
    got = prosody(np.concatenate([tone(200), tone(200) * 10 ** (-12 / 20)]), RATE)
    assert got["energy_std_db"] == pytest.approx(6, abs=0.05)


def test_the_shortest_clip_is_measured():
    assert prosody(tone(200, 0.02), RATE)["speech_s"] == 0.02


def test_each_actor_is_higher_in_anger_than_in_neutral(data):
    folder, medians = data / "speech/emodb", defaultdict(lambda: defaultdict(list))
    with (folder / "metadata.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            found = medians[row["speaker"]][row["emotion"]]
            if row["emotion"] in ("anger", "neutral") and len(found) < 2:
                found.append(prosody(*soundfile.read(folder / row["file_name"]))["f0_median_hz"])
    assert len(medians) == 6
    for by_emotion in medians.values():
        assert 90 < max(by_emotion["neutral"]) < min(by_emotion["anger"]) < 450


@pytest.mark.parametrize("seed", range(20))
def test_the_path_is_the_best_of_all(seed):
    generator = np.random.default_rng(seed)
    hz = np.c_[np.zeros(6), generator.uniform(80, 300, (6, 4))]
    gains = np.c_[np.zeros(6), -np.sort(-generator.normal(-0.3, 0.6, (6, 4)))]
    paths = np.indices([5] * 6).reshape(6, -1).T
    f0 = hz[np.arange(6), paths]
    onsets = np.diff(f0 > 0, prepend=False).sum(axis=1) + (f0[:, -1] > 0)
    jumps = np.nansum(np.abs(np.diff(np.log2(np.where(f0 > 0, f0, np.nan)))), axis=1)
    scores = gains[np.arange(6), paths].sum(axis=1) - pitch._ONSET * onsets - pitch._OCTAVE_JUMP * jumps
    assert pitch._best_path(hz[:, 1:], gains[:, 1:]).tolist() == f0[scores.argmax()].tolist()


def test_a_missing_fundamental_is_still_the_pitch():
    telephone = tone(110, harmonics=12) - tone(110, harmonics=2)
    assert prosody(telephone, RATE)["f0_median_hz"] == pytest.approx(110, rel=0.02)


@pytest.mark.parametrize("length", [1, 3, 160, 161, 8000])
def test_silence_of_any_length_is_unvoiced(length):
    f0 = pitch.track(np.zeros(length, np.float32), RATE)
    assert len(f0) and not f0.any()
