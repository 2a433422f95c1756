import math

import numpy as np
import pytest
import soundfile
from hypothesis import given
from hypothesis import strategies as st

import seamline
from seamline.audio.join import join
from seamline.audio.level import level
from support import RATE, cli, speech, write_audio


def noise(frames, seed=0, scale=0.1):
    return (scale * np.random.default_rng(seed).standard_normal(frames)).astype(np.float32)


def test_two_seconds_overlap_in_frames_15600_to_16000():
    a, b = np.full(RATE, 0.25, np.float32), np.full(RATE, -0.25, np.float32)
    take = join([a, b], RATE)
    assert len(take.samples) == 31_600
    assert take.seam_samples == (15_800,)
    assert set(take.samples[:15_600]) == {0.25}
    assert set(take.samples[16_000:]) == {-0.25}
    for i in (0, 137, 399):
        theta = (i + 0.5) / 400 * math.pi / 2
        assert take.samples[15_600 + i] == pytest.approx(0.25 * (math.cos(theta) - math.sin(theta)))


@pytest.mark.parametrize(("fade_ms", "overlap"), [(25, 1103), (0, 0), (0.1, 4)])
def test_six_parts_lose_exactly_five_fades(fade_ms, overlap):
    parts = [noise(4410, seed) for seed in range(6)]
    assert len(join(parts, 44_100, crossfade_ms=fade_ms).samples) == 6 * 4410 - 5 * overlap


@given(
    st.sampled_from([8000, 16_000, 22_050, 44_100]),
    st.lists(st.tuples(st.floats(0.06, 0.3), st.floats(0.001, 3)), min_size=2, max_size=4),
)
def test_length_peak_and_gain_hold_for_any_parts(rate, shapes):
    parts = [noise(int(seconds * rate), seed, scale) for seed, (seconds, scale) in enumerate(shapes)]
    take, overlap = join(parts, rate), math.floor(0.025 * rate + 0.5)
    assert len(take.samples) == sum(map(len, parts)) - overlap * (len(parts) - 1)
    peak = np.abs(take.samples).max()
    assert peak == pytest.approx(0.95) if take.peak_gain < 1 else peak <= 0.95
    assert take.gains_db == tuple(min(12, max(-12, -level)) for level in take.levels_db)


@given(st.integers(0, 1000))
def test_power_is_flat_through_the_fade(seed):
    fades = [
        join([noise(4000, (seed, run, 0)), noise(4000, (seed, run, 1), 0.05)], RATE).samples[3600:4000]
        for run in range(60)
    ]
    power = np.square(fades).reshape(60, 4, 100).mean(axis=(0, 2))
    assert np.abs(10 * np.log10(power / 0.01)).max() < 0.5  # a linear fade dips by 3 dB


def test_level_is_the_loudest_frames_and_ignores_the_last_partial_one():
    frames = np.repeat([0.1, 0.4, 0.0, 0.2], 320)
    assert level(np.r_[frames, np.ones(319)], RATE) == pytest.approx(math.sqrt((0.16 + 0.04 + 0.01) / 3))


def test_pauses_do_not_skew_the_match():
    a = noise(RATE)
    b = np.r_[a * 10 ** (-11 / 20), np.zeros(RATE // 5)]
    assert join([a, b], RATE).gains_db[0] == pytest.approx(11, abs=0.2)


def test_further_parts_match_the_first():
    a = noise(RATE)
    assert join([a, a / 2, a * 2], RATE).gains_db == pytest.approx((6.0206, -6.0206), abs=1e-3)


@pytest.mark.parametrize("order", [1, -1])
def test_short_and_silent_parts_are_refused_by_name(tmp_path, order):
    good = write_audio(tmp_path / "good.wav", speech())
    short = write_audio(tmp_path / "short.wav", noise(160))
    silent = write_audio(tmp_path / "silent.wav", np.zeros(RATE))
    run = cli("join", *[short, good, silent][::order], "-o", tmp_path / "out.wav")
    assert run.code == 2
    assert "short.wav: too short: 10.0 ms (160 samples), and the crossfade takes 25.0 ms" in run.err
    assert "silent.wav: silent" in run.err
    assert not (tmp_path / "out.wav").exists()


@pytest.mark.parametrize("flags", [(), ("--pause-ms", 300)])
def test_a_constant_is_refused_though_resampling_would_make_it_ring(tmp_path, flags):
    good = write_audio(tmp_path / "good.wav", speech())
    constant = write_audio(tmp_path / "constant.wav", np.full(8000, 0.25), 8000)
    run = cli("join", good, constant, "-o", tmp_path / "out.wav", *flags)
    assert run.code == 2
    assert "constant.wav: silent: it holds only a constant value" in run.err
    assert not (tmp_path / "out.wav").exists()


@pytest.mark.parametrize("rates", [(22_050, RATE), (8000, 22_050)])
def test_the_command_writes_at_the_highest_rate(tmp_path, rates):
    a = write_audio(tmp_path / "a.flac", speech(rate=rates[0]), rates[0])
    b = write_audio(tmp_path / "b.wav", np.c_[(speech(seed=1, rate=rates[1]),) * 2], rates[1])
    run = cli("join", a, b, "-o", tmp_path / "out.flac", "--json")
    info = soundfile.info(tmp_path / "out.flac")
    assert (info.samplerate, info.frames, info.channels) == (22_050, 2 * 22_050 - 551, 1)
    assert run.json["seams"][0]["seam_sample"] == 22_050 - 551 + 275


def test_arrays_paths_and_pydub_give_one_take(tmp_path):
    from pydub import AudioSegment

    paths = [
        write_audio(tmp_path / f"{seed}.wav", speech(seed=seed, level=0.1 + seed / 5)) for seed in (0, 1)
    ]
    expected = seamline.join(*paths)
    arrays = [soundfile.read(path, dtype="int16")[0] for path in paths]
    assert np.array_equal(seamline.join(arrays, sample_rate=RATE), expected)
    segment = seamline.join(*map(AudioSegment.from_wav, paths))
    assert isinstance(segment, AudioSegment)
    assert np.abs(np.array(segment.get_array_of_samples()) / 32768 - expected).max() <= 1 / 65536
    with pytest.raises(seamline.InputError, match="give sample_rate"):
        seamline.join(*arrays)
