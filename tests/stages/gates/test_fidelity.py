"""Both gates on real Piper speech, heard by a real Whisper."""

import numpy as np
import pytest

import seamline
from seamline.audio.pcm import encode_flac, to_int16
from seamline.engine.runner import Engine
from seamline.models.asr import AsrSettings
from seamline.stages.gates.fidelity import compare_with_text
from support import build, cli, write_audio, write_csv, write_recipe

WHISPER = {"model": "openai/whisper-tiny", "language": "en"}
DOOR, KEYS = "There is someone standing at the front door.", "I have never left my two keys in the car."


def generated(folder, texts, deliveries):
    write_csv(folder / "lines.csv", [{"text": text} for text in texts])
    tts = {"kind": "piper", "voices": ["en_US-ljspeech-medium"]}
    return {"kind": "generate", "path": "lines.csv", "tts": tts, "deliveries": deliveries}


@pytest.fixture(scope="module")
def takes(tmp_path_factory):
    """A folder with door.wav and keys.wav."""
    folder = tmp_path_factory.mktemp("takes")
    build(folder, builder="clips", source=generated(folder, [DOOR, KEYS], {"plain": {}}))
    release = seamline.open_release(folder / "out")
    for row in release:
        write_audio(folder / ("door.wav" if row["text"] == DOOR else "keys.wav"), *release.audio(row["uid"]))
    return folder


def recordings(folder, takes, rows, **fidelity):
    for uid, (take, _) in rows.items():
        (folder / f"{uid}.wav").write_bytes((takes / f"{take}.wav").read_bytes())
    write_csv(
        folder / "metadata.csv",
        [{"file_name": f"{uid}.wav", "uid": uid} | row for uid, (_, row) in rows.items()],
    )
    source = {"kind": "recordings", "path": "."}
    recipe = write_recipe(folder, builder="clips", source=source, gates={"fidelity": WHISPER | fidelity})
    return cli("build", recipe, "-o", folder / "out", "--workers", 1)


def candidates(folder):
    return {row["uid"]: row for row in seamline.open_release(folder / "out").table("candidates").to_pylist()}


ROWS = {
    "good": ("door", {"text": DOOR}),
    "typed": ("keys", {"text": "(sighs) I’ve NEVER left my 2 keys in the car!"}),
    "untold": ("door", {"text": ""}),
    "wrong": ("door", {"text": KEYS}),
    "added": ("keys", {"text": KEYS.replace("never ", "")}),
}


def test_a_wrong_text_and_an_added_word_are_rejected_and_good_takes_pass(tmp_path, takes):
    assert recordings(tmp_path, takes, ROWS, max_rejected=0.5).code == 0
    rows = candidates(tmp_path)
    assert {uid: row["wer"] for uid, row in rows.items() if row["selected"]} == {
        "good": 0,
        "typed": 0,
        "untold": None,
    }
    assert rows["wrong"]["wer"] >= 0.8
    assert "front door" in rows["wrong"]["rejection"]
    assert (rows["added"]["wer"], rows["added"]["insertions"], rows["added"]["added_words"]) == (1 / 9, 1, 1)
    assert "1 sample has no text" in (tmp_path / "out/README.md").read_text("utf-8")


def test_too_many_failures_stop_the_build(tmp_path, takes):
    done = recordings(tmp_path, takes, ROWS)
    assert (done.code, (tmp_path / "out").exists()) == (1, False)
    assert "rejected 2 of 4" in done.err
    assert "added (added.wav): word error rate 0.11" in done.err


def test_it_says_which_column_the_audio_matches(tmp_path, takes):
    near = KEYS.replace("car", "van")
    rows = {
        "right": ("keys", {"text": KEYS, "draft": near}),
        "swapped": ("keys", {"text": near, "draft": KEYS}),
    }
    recordings(tmp_path, takes, rows, columns=["text", "draft"], max_rejected=0.5)
    found = {uid: (row["text_match"], row["selected"]) for uid, row in candidates(tmp_path).items()}
    assert found == {"right": ("text", True), "swapped": ("draft", False)}
    done = recordings(tmp_path, takes, {"swapped": rows["swapped"]}, columns=["text", "draft"])
    assert "Most of the audio says the column `draft`" in done.err


@pytest.mark.parametrize(
    ("fidelity", "message"),
    [({"columns": ["txet"]}, "value in `txet`"), ({"language": "xx"}, "no language 'xx'")],
)
def test_bad_settings(tmp_path, takes, fidelity, message):
    done = recordings(tmp_path, takes, ROWS, **fidelity)
    assert (done.code, message in done.err) == (2, True), done.err


def test_each_part_of_a_transition_is_checked(tmp_path, takes):
    door, keys = takes / "door.wav", takes / "keys.wav"
    pair = {"partA": door, "partB": keys, "textA": DOOR}
    write_csv(
        tmp_path / "pairs.csv", [pair | {"uid": "good", "textB": KEYS}, pair | {"uid": "bad", "textB": DOOR}]
    )
    build(tmp_path, gates={"fidelity": WHISPER | {"max_rejected": 0.5}})
    rows = candidates(tmp_path)
    assert (rows["good"]["selected"], rows["good"]["werB"], rows["bad"]["werA"]) == (True, 0, 0)
    assert rows["bad"]["rejection"].startswith("fidelity: part B: word error rate")


def test_identical_deliveries_are_rejected_and_a_slow_one_passes(tmp_path):
    gates = {"fidelity": WHISPER, "separation": {"max_rejected": 0.7}}
    source = generated(tmp_path, [DOOR], {"plain": {}, "sincere": {}, "slow": {"pace": 0.7}})
    build(tmp_path, builder="clips", source=source, gates=gates)
    rows = {row["delivery"]: row for row in candidates(tmp_path).values()}
    assert {name: row["selected"] for name, row in rows.items()} == {
        "plain": False,
        "sincere": False,
        "slow": True,
    }
    assert rows["sincere"]["rejection"].startswith("separation: sincere against plain")


def test_speech_past_thirty_seconds_is_heard_and_the_language_found(tmp_path, takes):
    import soundfile

    (door, rate), (keys, _) = (soundfile.read(takes / f"{name}.wav") for name in ("door", "keys"))
    with Engine(tmp_path, 1) as engine:
        ref = engine.store.put(
            encode_flac(to_int16(np.r_[door, np.zeros(31 * rate - len(door)), keys]), rate)
        )
        (heard,) = compare_with_text(engine, AsrSettings(model=WHISPER["model"]), [ref], [f"{DOOR} {KEYS}"])
    assert (heard.language, heard.errors.deletions) == ("en", 0)
    assert "keys in the car" in heard.transcript


@pytest.mark.parametrize(
    ("language", "one", "other", "wrong"),
    [
        ("de", "In sieben Stunden.", "In 7 Stunden", False),
        ("de", "Im Jahr neunzehnhundertvierundachtzig", "Im Jahr 1984", False),
        ("fr", "Vingt-trois ou douze mille", "23 ou 12 000", False),
        ("es", "Son 200, no doscientas una", "Son 200, no 201", False),
        ("de", "In acht Stunden.", "In 7 Stunden", True),
    ],
)
def test_a_number_in_digits_equals_its_words_in_any_language(
    tmp_path, monkeypatch, language, one, other, wrong
):
    heard = [{"text": text, "language": language} for text in (other, one)]
    monkeypatch.setattr("seamline.stages.gates.fidelity.transcribe", lambda *_: heard)
    with Engine(tmp_path, 1) as engine:
        compared = compare_with_text(engine, AsrSettings(model=WHISPER["model"]), [], [one, other])
    assert [comparison.errors.wer > 0 for comparison in compared] == [wrong] * 2
