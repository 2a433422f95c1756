from types import SimpleNamespace

import numpy as np
import pytest
import soundfile

from seamline.audio.pcm import encode_flac, to_int16
from seamline.engine.runner import Engine
from seamline.models import asr
from seamline.models.whisper import float32, int8
from seamline.stages.transcribe.stage import Transcribe, TranscribeSettings
from support import RATE, speech
from talk import clip

TINY = "openai/whisper-tiny"


@pytest.fixture(scope="module")
def transcribe(tmp_path_factory):
    with Engine(tmp_path_factory.mktemp("cache"), 1) as engine:

        def heard(waves, **keys):
            refs = [engine.store.put(encode_flac(to_int16(wave), RATE)) for wave in waves]
            return list(asr.transcribe(engine, TranscribeSettings(model=TINY, device="cpu", **keys), refs))

        yield heard


def test_the_spectrogram_is_that_of_transformers():
    from transformers import WhisperFeatureExtractor

    theirs, take = WhisperFeatureExtractor(), speech(1.003)
    expected = theirs(take, sampling_rate=RATE, max_length=2 * RATE).input_features[0]
    ours = int8.log_mel(take, 2 * RATE, theirs.mel_filters.astype(np.float32))
    np.testing.assert_allclose(ours, expected, atol=1e-3)


@pytest.mark.parametrize(
    ("tokens", "looping"),
    [("abcde", False), ("abcxabcy", False), ("abcdxabcdy", True), ("xabab", True), ("", True)],
)
def test_a_repeat_or_no_word_casts_doubt(tokens, looping):
    assert int8.repeats(list(tokens)) == looping


@pytest.fixture
def german(data):
    return soundfile.read(data / "speech/emodb/03/03a01Nc.flac", dtype="float32")[0]


def test_the_language_is_detected_in_a_short_context(transcribe, german, data):
    english, heard = transcribe([clip(data, 121, 3, 2.4), german])
    assert "Someone else told" in english["text"] and english["language"] == "en"
    assert "liegt auf" in heard["text"] and (heard["language"], heard["context"]) == ("de", "short")


def test_a_context_that_ruins_the_text_is_noticed(transcribe, german, monkeypatch):
    monkeypatch.setattr(int8, "LEAST_CONTEXT_S", 0)
    monkeypatch.setattr(int8, "PADDING_S", 0)
    (heard,) = transcribe([german], language="de")
    assert heard["context"] == "window" and heard["text"].count("liegt auf") == 1


def test_as_on_a_gpu_takes_share_one_pass(transcribe, data, monkeypatch):
    passes, real = [], float32.transcribe
    monkeypatch.setattr(float32, "on_cpu", lambda device: False)
    monkeypatch.setattr(float32, "transcribe", lambda *given: passes.append(len(given[2])) or real(*given))
    long, short = transcribe(
        [clip(data, 121, 3, 2.4), clip(data, 121, 3, 0.8)], precision="float32", language="en"
    )
    assert passes == [2] and "particularly" in long["text"] and "particularly" not in short["text"]


def test_int8_on_a_gpu_is_refused():
    with pytest.raises(ValueError, match="CPU only"):
        TranscribeSettings(precision="int8", device="cuda")


def test_auto_keeps_the_previous_versions_precision():
    stage = Transcribe(TranscribeSettings(), SimpleNamespace(language=None, sample_type=None))
    for facts, precision in (
        ({"written": 2}, "float32"),
        ({"written": 2, "contexts": {"short": 2}}, "int8"),
        ({"written": 0}, "auto"),
    ):
        provenance = SimpleNamespace(as_json=lambda facts=facts: {"transcribe": facts})
        previous = SimpleNamespace(release=SimpleNamespace(provenance=provenance), refit=False)
        assert stage._continuing(previous).precision == precision
