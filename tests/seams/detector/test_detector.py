"""The shipped detector on real speech. It has met these speakers: the docs have the fair figures."""

import re

import numpy as np
import pytest
import soundfile
import soxr
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import butter, sosfilt
from sklearn.metrics import roc_auc_score

import seamline
from support import RATE, speech
from talk import cut_in_two


@pytest.fixture(scope="module")
def takes(data):
    """The head and tail of two takes by each of twelve readers."""
    folders = sorted(path for path in (data / "speech/librispeech").iterdir() if path.is_dir())[:12]
    return [
        [cut_in_two(*soundfile.read(path, dtype="float32")) for path in sorted(folder.iterdir())[:2]]
        for folder in folders
    ]


@pytest.fixture(scope="module")
def parts(takes):
    return takes[0][1]


def score(a, b):
    return seamline.score(a, b, sample_rate=RATE)


def p_edit(a, b, rate):
    return seamline.score(a, b, sample_rate=rate)["p_edit"]


def figure(result, pattern):
    return float(re.search(pattern, " ".join(result["evidence"]))[1])


def within_speakers(takes, rate):
    """The scores of each head with its own tail, and with that of the reader's other take."""
    takes = [[[soxr.resample(part, RATE, rate) for part in take] for take in own] for own in takes]
    return ([p_edit(own[n][0], own[n - other][1], rate) for own in takes for n in (0, 1)] for other in (0, 1))


def test_it_separates_the_arms(takes):
    continuous, retakes = within_speakers(takes, RATE)
    others = [p_edit(takes[n][k][0], takes[n - 1][k][1], RATE) for n in range(len(takes)) for k in (0, 1)]
    truth = [0] * len(continuous) + [1] * len(continuous)
    assert roc_auc_score(truth, continuous + retakes) > 0.75
    assert roc_auc_score(truth, continuous + others) > 0.99
    # These retakes are of the same session, which is the hardest kind of edit.
    assert np.mean(continuous) < 0.3 < 0.35 < np.mean(retakes) < 0.95 < np.mean(others)


def test_the_empty_band_of_telephone_audio_is_no_sign_of_one_take(takes):
    continuous, retakes = within_speakers(takes, 8000)
    assert np.mean(continuous) < 0.3 < np.mean(retakes)


def test_a_take_split_with_nothing_dropped_is_continuous(takes):
    assert max(p_edit(*np.array_split(first[0], 2), RATE) for first, _ in takes[:6]) < 0.5


@pytest.mark.parametrize("gain", [0.01, -1, 32768])
def test_a_gain_on_both_parts_changes_nothing(parts, gain):
    assert p_edit(parts[0] * gain, parts[1] * gain, RATE) == pytest.approx(p_edit(*parts, RATE), abs=1e-3)


@pytest.mark.parametrize("rate", [22_050, 44_100, 96_000])
def test_the_rate_does_not_show(parts, rate):
    resampled = [soxr.resample(part, RATE, rate) for part in parts]
    assert p_edit(*resampled, rate) == pytest.approx(p_edit(*parts, RATE), abs=0.03)


def test_parts_of_two_rates_are_compared_in_the_band_they_share(parts, tmp_path):
    narrow = [soxr.resample(part, RATE, 8000) for part in parts]
    soundfile.write(tmp_path / "b.wav", narrow[1], 8000, "FLOAT")
    result = score(parts[0], tmp_path / "b.wav")
    assert result["p_edit"] == pytest.approx(p_edit(*narrow, 8000), abs=0.05)
    assert result["notes"] == ["A is at 16000 Hz and B at 8000 Hz, so they were compared below 4000 Hz."]


def test_added_noise_is_found_and_named(parts):
    result = score(parts[0], parts[1] + np.random.default_rng(0).normal(0, 0.01, len(parts[1])))
    assert score(*parts)["p_edit"] < 0.5 < result["p_edit"]
    assert re.search("noise floor (steps up|is digital silence in A alone)", " ".join(result["evidence"]))


def test_a_muffled_part_is_found_and_named(parts):
    result = score(parts[0], sosfilt(butter(6, 2000, fs=RATE, output="sos"), parts[1]))
    assert result["p_edit"] > 0.8
    assert result["cues"]["timbre"] > 1
    assert any(re.match("The timbre .* sign of an edit", sentence) for sentence in result["evidence"])


def test_the_steps_in_words_are_the_planted_ones():
    a = speech(2)
    louder = score(a, 4 * a)
    assert figure(louder, r"level steps up by ([\d.]+) dB") == pytest.approx(12.0, abs=0.1)
    assert figure(louder, r"noise floor steps up by ([\d.]+) dB") == pytest.approx(12.0, abs=0.5)

    time = np.arange(2 * RATE) / RATE
    low, high = (0.2 * (hertz * time % 1 - 0.5) for hertz in (120, 200))
    assert figure(score(low, high), r"pitch goes from (\d+)") == pytest.approx(120, abs=2)
    assert figure(score(low, high), r"to (\d+) Hz") == pytest.approx(200, abs=2)
    assert figure(score(speech(2, syllables=2), speech(2, syllables=6)), r"pace is (\d+)% quicker") > 20


@given(
    pair=st.sampled_from([0, 1]),
    padding=st.lists(st.integers(0, RATE), min_size=4, max_size=4),
    trimmed=st.lists(st.floats(0, 1), min_size=4, max_size=4),
    dither=st.sampled_from([0, 1e-5]),
)
@settings(max_examples=15)
def test_how_a_part_was_trimmed_or_padded_changes_nothing(takes, pair, padding, trimmed, dither):
    """One take and an edit, with any share of the silence cut from each of the four ends, and any added."""
    parts, changed = (takes[1][0][0], takes[1][pair][1]), []
    for part, shares, added in zip(
        parts, np.reshape(trimmed, (2, 2)), np.reshape(padding, (2, 2)), strict=True
    ):
        loud = np.flatnonzero(np.abs(part) > np.abs(part).max() / 500)
        start, end = int(shares[0] * loud[0]), len(part) - int(shares[1] * (len(part) - 1 - loud[-1]))
        before, after = (np.random.default_rng(0).normal(0, dither, count) for count in added)
        changed.append(np.r_[before, part[start:end], after])
    assert score(*changed)["p_edit"] == pytest.approx(score(*parts)["p_edit"], abs=0.05)


@pytest.mark.parametrize("pause_s", [0.08, 0.3, 2])
def test_the_length_of_a_pause_of_room_tone_changes_nothing(pause_s):
    def tone(seconds, seed):
        return np.random.default_rng(seed).normal(0, 2e-4, int(seconds * RATE))

    a, b = speech(2), speech(2, 1)
    spaced = score(np.r_[a, tone(pause_s, 0)], np.r_[tone(pause_s, 1), b])
    assert spaced["p_edit"] == pytest.approx(score(a, b)["p_edit"], abs=0.02)


def test_zeros_change_nothing_at_all_even_beside_an_offset(parts):
    a, b, zeros = parts[0] + 0.01, parts[1] + 0.01, np.zeros(RATE // 3, np.float32)
    assert score(np.r_[zeros, a, zeros], np.r_[zeros, b, zeros]) == score(a, b)


def test_speech_is_found_behind_a_long_pause(takes):
    pause = np.zeros(12 * RATE, np.float32)
    own, other = (score(takes[1][0][0], np.r_[pause, takes[n][0][1]])["cues"]["timbre"] for n in (1, 2))
    assert other > own + 2


def test_only_what_is_near_the_seam_counts():
    a, b = speech(9), speech(9, 1)
    far = np.tile(speech(2, voice=3), 60)
    assert score(np.r_[far, a], np.r_[b, far]) == score(a, b)


ODD = {
    "20 ms": speech(1)[2000:2320],
    "one click": np.r_[1.0, np.zeros(RATE)],
    "tone": np.sin(np.arange(RATE) * 0.3),
    "highest tone": np.resize([0.5, -0.5], RATE),
    "noise": np.random.default_rng(0).normal(0, 0.1, RATE),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rate", [4000, 11_111, RATE])
@pytest.mark.parametrize("name", ODD)
def test_whatever_can_be_joined_can_be_scored(name, rate):
    for a, b in ((ODD[name], speech()), (ODD[name], ODD[name])):
        result = seamline.score(a, b, sample_rate=rate)
        assert 0 < result["p_edit"] < 1
        assert not re.search(r"\b(nan|inf)\b", str(result))
