"""With real voices, and real Whisper where the words matter."""

import json

import numpy as np
import pytest

from seamline.errors import ServiceError
from seamline.models.asr import AsrSettings
from seamline.models.location import locate
from seamline.sample_types import CLIPS
from seamline.stages.gates.fidelity import compare_with_text

LINES = ["The bus was late. We walked home.", "Nobody opened the door!", "It was a long night."]
WHISPER = {
    "model": "openai/whisper-tiny",
    "revision": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "language": "en",
}


def plan(lines=LINES[1:], **keys):
    return {"id": "night", "voice": "en_US-john-medium", "parts": [{"text": text} for text in lines]} | keys


def test_a_seed_fixes_the_take_whatever_was_spoken_before(speak, piper):
    options = {"tts": piper, "arms": "second_take"}
    first = speak([plan()], **options)
    other = speak([plan()], seed=1, **options)
    again = speak([plan(["Good day.", "Come in."], id="earlier"), plan()], cache="empty", **options)
    assert again.engine.computed["speak"] == 4
    assert again.specs[1].spans[0].file.name == first.specs[0].spans[0].file.name
    for side in (0, 1):
        assert np.array_equal(first.audio[0][side], again.audio[1][side])
        assert not np.array_equal(first.audio[0][side], other.audio[0][side])
    assert speak([plan()], **options).engine.computed["speak"] == 0


def test_with_no_noise_the_take_is_the_one_that_piper_itself_gives(speak, piper):
    from piper import PiperVoice, SynthesisConfig

    made = speak([plan(LINES[2:])], sample_type=CLIPS, tts=piper | {"noise_scale": 0, "noise_w_scale": 0})
    name = "en/en_US/john/medium/en_US-john-medium.onnx"
    voice = PiperVoice.load(locate("rhasspy/piper-voices", piper["revision"], [name]).folder / name)
    config = SynthesisConfig(noise_scale=0, noise_w_scale=0, normalize_audio=False)
    (theirs,) = voice.synthesize(LINES[2], config)
    assert made.audio[0][0] / 32768 == pytest.approx(theirs.audio_float_array, abs=1e-3)


def test_one_take_is_cut_between_its_texts_with_10_ms_dropped(speak, piper):
    made = speak([plan(LINES)], tts=piper, arms="one_take")
    assert made.engine.computed["speak"] == 1
    assert [(row["textA"], row["textB"], row["pi"]) for row in made.rows] == [
        (*LINES[:2], 1),
        (*LINES[1:], 2),
    ]
    for row in made.rows:
        assert json.loads(row["settingsB"])["start"] - json.loads(row["settingsA"])["end"] == 221
        assert (row["true_continuous"], row["true_same_speaker"]) == (True, True)
    spans = [*made.specs[0].spans, made.specs[1].spans[1]]
    heard = compare_with_text(
        made.engine, AsrSettings(**WHISPER), [f"blob:{span.file.sha256}" for span in spans], LINES
    )
    assert [transcript.errors.wer for transcript in heard] == [0, 0, 0], heard


def test_each_edit_does_what_its_name_says(speak, piper):
    steady = piper | {"noise_w_scale": 0}
    made = speak(
        [plan([LINES[2]] * 2)], tts=steady, arms=["second_take", "pace_change", "other_voice"], rounds=3
    )
    second, pace, other = made.rows
    assert [(row["true_continuous"], row["true_same_speaker"]) for row in made.rows] == [
        (False, True),
        (False, True),
        (False, False),
    ]
    short, long = sorted(np.ptp(np.flatnonzero(np.abs(part) > 1000)) for part in made.audio[1])
    assert 1.08 < long / short < 1.4  # each phoneme's length is rounded up to whole frames
    scales = sorted(json.loads(pace[f"settings{side}"])["length_scale"] for side in "AB")
    assert scales[1] / scales[0] == pytest.approx(1.3)
    assert (other["speakerA"], other["speakerB"]) == tuple(piper["voices"])

    assert (second["tts_model"], second["tts_revision"]) == ("rhasspy/piper-voices", piper["revision"])
    assert json.loads(second["promptA"]) == {"text": "It was a long night. It was a"}
    assert json.loads(second["promptB"]) == {"text": "a long night. It was a long night."}
    settings = json.loads(second["settingsB"])
    assert settings.pop("end") - settings.pop("start") == len(made.audio[0][1])
    assert settings == {"length_scale": 1, "noise_scale": 0.667, "noise_w_scale": 0}
    assert second["seedA"] != second["seedB"]
    assert "public domain, trained by Bryce Beattie" in made.out.provenance.sources[0]["credit"]


def test_deliveries_differ_by_what_the_recipe_changes(speak, piper, tmp_path):
    (tmp_path / "lines.csv").write_text(f"Text;topic_id\n{LINES[2]};007\n")
    deliveries = {"plain": {}, "slow": {"pace": 0.7, "columns": {"mood": "tired"}}, "loud": {"gain_db": 6}}
    made = speak("lines.csv", sample_type=CLIPS, tts=piper, deliveries=deliveries)
    clips = {
        (row["speaker"], row["delivery"]): (row, audio[0], spec.extra)
        for row, audio, spec in zip(made.rows, made.audio, made.specs, strict=True)
    }
    assert len(clips) == len({row["delivery_fingerprint"] for row in made.rows}) == 6
    assert len({row["text_group"] for row in made.rows}) == 2
    for voice in piper["voices"]:
        plain, slow, loud = (clips[voice, name] for name in deliveries)
        assert plain[0]["text_group"] == slow[0]["text_group"] == loud[0]["text_group"]
        assert 20 * np.log10(loud[1].std() / plain[1].std()) == pytest.approx(6, abs=0.01)
        assert len(slow[1]) > 1.2 * len(plain[1])
        assert [rows[0]["delivery_intent"] for rows in (plain, slow, loud)] == [
            None,
            '{"words_per_min":"lower"}',
            '{"rms_db":"higher"}',
        ]
        assert (plain[2], slow[2]) == (
            {"topic_id": "007", "mood": None},
            {"topic_id": "007", "mood": "tired"},
        )


def test_a_caption_that_piper_cannot_read_is_reported(speak, piper):
    parts = [{"text": "Go.", "caption": "furious", "adapters": {"Anger": 0.5}}]
    made = speak([plan(parts=parts)], sample_type=CLIPS, tts=piper)
    assert (made.rows[0]["adapters"], json.loads(made.rows[0]["prompt"])) == ("{}", {"text": "Go."})
    assert "cannot follow a caption or apply adapters" in made.out.summary.notes[0]


def test_voices_in_a_folder_are_pinned_by_hash(speak, piper, tmp_path):
    name = "en/en_US/john/medium/en_US-john-medium.onnx"
    folder = locate("rhasspy/piper-voices", piper["revision"], [name, f"{name}.json"]).folder
    (tmp_path / "voices").mkdir()
    for suffix in ("", ".json"):
        (tmp_path / f"voices/mine.onnx{suffix}").symlink_to(folder / f"{name}{suffix}")
    made = speak(
        [{"parts": [{"text": "Go."}]}], sample_type=CLIPS, tts={"model": "voices", "voices": ["mine.onnx"]}
    )
    assert sorted(made.out.provenance.models["tts"]["files"]) == ["mine.onnx", "mine.onnx.json"]
    assert "the voice's own model card" in made.out.provenance.sources[0]["credit"]
    assert str(tmp_path) not in json.dumps(
        [made.out.provenance.recipe, made.out.provenance.models, made.rows]
    )


@pytest.mark.parametrize(("voice", "message"), [("absent", "has no voice absent"), ("junk", "Cannot load")])
def test_a_voice_that_will_not_load_is_named(speak, tmp_path, voice, message):
    (tmp_path / "voices").mkdir()
    (tmp_path / "voices/junk.onnx").write_text("not a model")
    (tmp_path / "voices/junk.onnx.json").write_text("{}")
    with pytest.raises(ServiceError, match=message):
        speak([{"parts": [{"text": "Go."}]}], sample_type=CLIPS, tts={"model": "voices", "voices": [voice]})


def test_best_of_keeps_the_highest_reward_and_records_every_take(speak, piper):
    best_of = {"takes": 2, "reward": {"fidelity": 2, "seam": 1}, "asr": WHISPER}
    single = speak([plan()], tts=piper, arms="second_take")
    made = speak([plan()], tts=piper, arms="second_take", best_of=best_of)
    opening, following = made.out.provenance.facts["best_of"]["scores"].values()
    # Three words left over from a neighbour would bring it below a half.
    assert min(take["scores"]["fidelity"] for take in (*opening, *following)) > 0.7
    assert [take["reward"] for take in opening] == [2 * take["scores"]["fidelity"] for take in opening]
    assert following[0]["seed"] == single.rows[0]["seedB"]
    assert following[0]["reward"] == pytest.approx(
        2 * following[0]["scores"]["fidelity"] + following[0]["scores"]["seam"]
    )
    (kept,) = [take for take in following if take["kept"]]
    assert made.rows[0]["rewardB"] == kept["reward"] == max(take["reward"] for take in following)
    assert [made.specs[0].spans[1].file.name] == kept["parts"]
    assert {"p_edit", "werA", "werB", "rewardB"} <= made.out.provenance.selected_on
