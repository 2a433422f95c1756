import pytest

from seamline.stages.transcribe.hallucinations import rejection_reason, wrong_language

RESULT = {"steady": False, "no_speech": 0.1, "finished": True, "untranscribed_s": 0.3}


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        ({"text": "No, no, no, no! I said so, I said so."}, None),
        ({"text": "It costs 1000000000000000 marks."}, None),
        ({"text": "はいはいはいはい、わかりました"}, None),
        ({"text": "ครับครับครับครับ"}, None),
        ({"text": "はい" * 9}, 'a loop that says "はい" 9 times'),
        ({"text": " ... "}, "no words"),
        ({"text": "[MUSIC]"}, "no words"),
        ({"text": "Thank you.", "no_speech": 0.82}, "no speech, with a probability of 0.82"),
        ({"text": "you", "steady": True}, "no speech"),
        ({"text": "Well, " + "I don't know. " * 5}, 'a loop that says "i don\'t know" 5 times'),
        ({"text": "谢谢观看" * 6}, "a loop"),
        ({"text": "Ha" + "ha" * 30}, "a loop"),
        ({"text": "And then", "finished": False}, "a loop"),
        ({"text": "And then", "untranscribed_s": 2.5}, "words left out: 2.5 s"),
        ({"text": " ".join(f"word{n}" for n in range(40))}, "230 letters, more than can be said in 4.0 s"),
    ],
)
def test_inventions_are_told_from_speech(result, reason):
    found = rejection_reason(RESULT | result, 4)
    assert found is None if reason is None else found.startswith(reason)


@pytest.mark.parametrize(
    ("language", "odds", "given", "reason"),
    [
        ("en", {"de": 0.99, "en": 0.004}, True, "another language: de, not en"),
        ("en", {"de": 0.87, "en": 0.04}, True, None),  # an accent
        ("ur", {"hi": 0.99}, True, None),
        ("gl", {"es": 0.6, "pt": 0.39}, True, None),
        ("pt", {"es": 0.99}, True, "another language"),
        ("de", {"de": 0.56, "en": 0.19}, False, "unknown language: de"),
        ("no", {"no": 0.5, "nn": 0.45}, False, None),
    ],
)
def test_a_text_is_kept_only_in_the_language_that_was_spoken(language, odds, given, reason):
    found = wrong_language({"language": language, "language_odds": odds}, given)
    assert found is None if reason is None else found.startswith(reason)
