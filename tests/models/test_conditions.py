"""The fitted network, on real audio that had no part in fitting it."""

import numpy as np
import pytest
import soundfile
from scipy.signal import fftconvolve

from seamline.audio.pcm import resample
from seamline.builders import curation
from seamline.models import conditions
from support import RATE, ROOT


def read(path):
    wave, rate = soundfile.read(path, dtype="float32", frames=500_000)
    return resample(wave, rate, RATE)


def under(speech, other, db):
    other = np.resize(other, len(speech))
    return speech + other * speech.std() / other.std() * 10 ** (-db / 20)


@pytest.fixture(scope="module")
def voices(data):
    return [read(min((data / f"speech-extra/{name}").iterdir()))[: 6 * RATE] for name in (1580, 61, 7729)]


def faults(wave, rate=RATE):
    found = conditions.estimate(wave, rate)
    limits = {
        "overlap": found.overlap_s() > curation.MAX_OVERLAP_S,
        "background": found.background_db() > curation.MAX_BACKGROUND_DB,
        "reverb": found.reverb_db() > curation.MAX_REVERB_DB,
    }
    return {name for name, exceeded in limits.items() if exceeded}


def test_each_fault_is_named_and_clean_or_telephone_speech_has_none(data, voices):
    cry = read(data / "background/noise/baby-cry/4-167077-A.ogg")
    song = read(data / "background/music/Karissa_Hobbs_-_Lets_Go_Fishin.ogg")[15 * RATE :]
    hall = read(data / "background/rooms/StPatricksChurchPatringtonPosition1.flac")
    for speech, other in zip(voices, voices[1:] + voices[:1], strict=True):
        assert not faults(speech) and not faults(resample(speech, RATE, 8_000) / 30, 8_000)
        assert "overlap" in faults(under(speech, other, 6))
        assert "background" in faults(under(speech, cry, 5)) and "background" in faults(
            under(speech, song, 8)
        )
        assert "reverb" in faults(fftconvolve(speech, hall)[: len(speech)].astype(np.float32))


@pytest.mark.parametrize(
    "wave", [np.zeros(RATE), np.ones(1), np.full(200, 1e3)], ids=["silence", "one", "loud"]
)
def test_any_audio_gets_finite_values(wave):
    found = conditions.estimate(wave.astype(np.float32), 44_100)
    assert np.isfinite([found.overlap_s(), found.background_db(), found.reverb_db()]).all()


def test_blocks_give_what_one_pass_gives(voices, monkeypatch):
    whole = conditions.estimate(voices[0], RATE)
    monkeypatch.setattr(conditions, "_BLOCK", 70)
    np.testing.assert_allclose(conditions.estimate(voices[0], RATE).overlap, whole.overlap, atol=1e-4)


def test_the_fitting_script_trains_the_network_that_numpy_runs(voices, monkeypatch):
    import torch

    monkeypatch.syspath_prepend(ROOT)
    from scripts.tools.conditions_fit.network import Network

    network = Network()
    with np.load(conditions.WEIGHTS) as stored:
        network.layers.load_state_dict({name: torch.from_numpy(values) for name, values in stored.items()})
    power = conditions.power_spectrum(resample(voices[0], RATE, conditions.RATE))
    inputs = conditions.features(conditions.log_spectrum(power))
    expected = network({name: torch.from_numpy(values)[None] for name, values in inputs.items()})[0]
    np.testing.assert_allclose(conditions.outputs(inputs), expected.detach(), atol=1e-3)
