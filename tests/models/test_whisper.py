from types import SimpleNamespace

import ctranslate2
import numpy as np
import pytest
import soundfile

from seamline.audio.pcm import encode_flac, to_int16
from seamline.builders.curation import MIN_TEXT_CONFIDENCE
from seamline.engine.runner import Engine
from seamline.models import asr, whisper
from seamline.models.whisper import choice, float32, int8
from seamline.stages.transcribe.hallucinations import rejection_reason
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


@pytest.mark.parametrize("precision", ["int8", "float32"])
def test_a_text_in_lower_case_is_decoded_again_from_a_capital(transcribe, data, precision, monkeypatch):
    scored, confidence = [], whisper.confidence
    monkeypatch.setattr(whisper, "confidence", lambda odds: scored.append(odds) or confidence(odds))
    wave = soundfile.read(data / "speech/librispeech/8224/8224-274384-0013.flac", 4 * RATE)[0]
    (heard,) = transcribe([wave], precision=precision, language="en")  # its first pass has "his death"
    assert heard["text"].startswith("His death in this conjuncture was")
    # The capital costs no confidence. A sample less avoids the cache.
    monkeypatch.setattr(int8 if precision == "int8" else float32, "capitalized_start", lambda text: None)
    (plain,) = transcribe([wave[:-1]], precision=precision, language="en")
    assert plain["text"].startswith("his") and scored[0][0] == pytest.approx(scored[-1][0], abs=0.04)


@pytest.mark.parametrize(
    ("text", "start"),
    [(" él no está", " Él"), (" and so, he left", None), (" as Ann said", None), (" 7 days", None)]
    + [(text, None) for text in ("", " ", " გამარჯობა ყველას", "はい")],
)
def test_only_a_text_with_no_capital_and_no_punctuation_is_decoded_again(text, start):
    assert whisper.capitalized_start(text) == start


def test_a_context_that_ruins_the_text_is_noticed(transcribe, german, monkeypatch):
    monkeypatch.setattr(int8, "LEAST_CONTEXT_S", 0)
    monkeypatch.setattr(int8, "PADDING_S", 0)
    (heard,) = transcribe([german], language="de")
    assert heard["context"] == "window" and heard["text"].count("liegt auf") == 1


@pytest.mark.parametrize("skipped", [slice(0), slice(0, 8), slice(5, 13), slice(-9, None)], ids=str)
def test_skipped_words_leave_speech_without_text(transcribe, data, monkeypatch, skipped):
    class Skipping(ctranslate2.models.Whisper):
        def generate(self, *given, **keys):
            (found,) = super().generate(*given, **keys)
            del (tokens := found.sequences_ids[0])[skipped]
            return [
                SimpleNamespace(
                    sequences_ids=[tokens], scores=found.scores, no_speech_prob=found.no_speech_prob
                )
            ]

    monkeypatch.setattr(ctranslate2.models, "Whisper", Skipping)
    monkeypatch.setattr(int8, "_listener", int8.Int8Whisper)
    monkeypatch.setattr(int8.TranscribeInt8, "name", f"skipping-{skipped.start}-{skipped.stop}")
    wave = clip(data, 1284, 0)
    (heard,) = transcribe([wave], language="en")
    reason = rejection_reason(heard, len(wave) / RATE)
    doubted = heard["confidence"] < MIN_TEXT_CONFIDENCE
    if skipped == slice(0):
        assert not reason and not doubted
    elif skipped.start == 0:  # the rest can spread over a lost opening, and is then unlikely
        assert doubted
    else:
        assert reason.startswith("words left out")


@pytest.mark.parametrize(
    "text",
    [
        "আমি আজ সকালে বাজারে গিয়েছিলাম",
        "నేను ఈ రోజు ఉదయం బజారుకు వెళ్ళాను",
        "ഞാൻ ഇന്ന് രാവിലെ ചന്തയിൽ പോയി",
        "დღეს დილით ბაზარში წავედი",
        "હું આજે સવારે બજારમાં ગયો હતો",
    ],
    ids=["bn", "te", "ml", "ka", "gu"],
)
def test_a_sentence_of_two_seconds_fits_the_limit_in_any_script(text):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(TranscribeSettings(model=TINY).locate().folder / "tokenizer.json"))
    assert 40 < len(tokenizer.encode(text).ids) < whisper.most_tokens(2 * RATE)


def test_one_unlikely_phrase_sets_the_confidence():
    assert whisper.confidence([0.99] * 60 + [0.3] * 16 + [0.99] * 60) == pytest.approx(0.3)


@pytest.mark.parametrize(
    ("cores", "gigabytes", "cpu", "model"),
    [(1, 64, True, "small"), (16, 8, True, "small"), (2, 8, True, "turbo"), (2, 8, False, "turbo")],
)
def test_the_model_suits_the_machine(monkeypatch, cores, gigabytes, cpu, model):
    monkeypatch.setattr(choice, "available_cores", lambda: cores)
    monkeypatch.setattr(choice, "on_cpu", lambda: cpu)
    monkeypatch.setattr("psutil.virtual_memory", lambda: SimpleNamespace(total=gigabytes << 30))
    assert choice.best_whisper().endswith(model)


def test_the_time_needed_follows_the_model_and_the_cores(monkeypatch):
    def hours(model, cores):
        monkeypatch.setattr(choice, "available_cores", lambda: cores)
        said = choice.time_needed(model, "int8", "cpu", 100_000, 500_000)
        return float(said.partition("about ")[2].partition(" hours")[0])

    assert hours(choice.TURBO, 2) > 2 * hours(choice.SMALL, 2) > 3 * hours(choice.SMALL, 4)
    assert "if the model is as large as" in choice.time_needed("./mine", "int8", "cpu", 1, 5)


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
