import numpy as np
import pytest

from seamline.stages.label.judge.degrade import noisy, slowed
from support import RATE, speech


def rms(samples):
    return np.sqrt(np.mean(samples.astype(float) ** 2))


def test_noise_is_10_db_above_the_speech_at_the_speechs_level():
    clean = speech(4)
    spoilt = noisy(clean, seed=1)
    kept = clean * (spoilt @ clean) / (clean @ clean)
    assert 20 * np.log10(rms(kept) / rms(spoilt - kept)) == pytest.approx(-10, abs=0.3)
    assert rms(spoilt) == pytest.approx(rms(clean), rel=1e-4)


def test_loud_audio_is_scaled_down_not_clipped():
    spoilt = noisy(np.sign(speech(1)) * 0.9, seed=1)
    assert np.sum(np.abs(spoilt) > 0.9899) == 1 and np.abs(spoilt).max() == pytest.approx(0.99)


def test_slowing_lowers_the_pitch_and_cuts_nothing():
    tone = (0.1 * np.sin(2 * np.pi * 1000 * np.arange(7000) / RATE)).astype(np.float32)
    slow = slowed(tone, RATE)
    assert len(slow) == 10_000
    assert np.abs(np.fft.rfft(slow)).argmax() * RATE / len(slow) == pytest.approx(700, abs=2)
    assert rms(slow) == pytest.approx(rms(tone), rel=1e-4)
