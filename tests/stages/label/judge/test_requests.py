import io
import json

import av
import numpy as np
import pytest

from fakes.judge_server import KEY, MODELS
from seamline.errors import InputError
from seamline.sample_types import CLIPS, TRANSITIONS
from seamline.stages.label.judge.question import mp3, prompt_for
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.rubric import load_rubric
from support import speech

GOOD = {"score": 3, "same_speaker": True, "discontinuity": "mild", "why": "A small step."}
RUBRIC = """
instructions: Rate the delivery.
dimensions:
  - {name: arousal, question: How roused, scale: {1: calm, 7: frantic}}
  - {name: whisper, question: Whispered, type: boolean}
"""


def test_the_three_clips_arrive_in_order_and_nothing_names_the_sample(judged, server, kind):
    judged(1, kind)
    (call,) = server.calls
    assert [clip.seconds for clip in call.clips] == pytest.approx([0.35, 0.65, 0.95], abs=0.07)
    assert {clip.bit_rate for clip in call.clips} == {48_000}
    assert "A large change of emotion is not a fault" in call.text
    assert not any(secret in json.dumps(call.body) for secret in ("uid0", "secret_arm", ".flac", ".mp3"))


def test_the_answer_is_kept_with_its_reply_version_prompt_and_usage(judged, server, kind):
    server.answer = lambda call: GOOD
    samples = judged(1, kind, budget_usd=1)
    row, billed = next(iter(samples)).row, server.calls[0].billed
    assert {name: row[name] for name in GOOD} == GOOD
    assert (row["label_source"], row["label_rater"], row["judge_heard"]) == ("model", MODELS[kind], "usage")
    assert (row["judge_raw"], row["judge_model"]) == (json.dumps(GOOD), f"{MODELS[kind]}-loopback")
    assert row["judge_prompt_sha256"] == samples.record.provenance.facts["judge"]["prompt_sha256"]
    usage = {
        "input": billed["text"] + billed["audio"],
        "audio": billed["audio"],
        "output": 40,
        "thinking": 200,
    }
    assert json.loads(row["judge_usage"]) == usage
    assert set(samples.record.provenance.recipe["judge"]) == {
        "kind",
        "model",
        "temperature",
        "thinking",
        "max_output_tokens",
        "rubric",
    }
    everything = repr((samples.record, samples.table.to_pylist()))
    assert KEY not in everything and "127.0.0.1" not in everything
    assert "model judgements" in samples.record.card.caveats[0] and "unchecked" in "".join(
        samples.record.card.sections["The judge"]
    )


@pytest.mark.parametrize(("thinking", "sent"), [("low", "LOW"), (0, 0)])
def test_gemini_gets_the_schema_and_the_settings(judged, server, thinking, sent):
    judged(thinking=thinking, temperature=0.5, max_output_tokens=999)
    config = server.calls[0].body["generationConfig"]
    assert (config["temperature"], config["maxOutputTokens"]) == (0.5, 999)
    assert list(config["thinkingConfig"].values()) == [sent]
    assert config["responseJsonSchema"]["required"] == list(GOOD)


def test_a_users_rubric_is_asked_whole_or_one_dimension_at_a_time(judged, server, tmp_path):
    (path := tmp_path / "delivery.yaml").write_text(RUBRIC)
    server.answer = lambda call: {"arousal": 7, "whisper": False}
    row = next(iter(judged(sample_type=CLIPS, rubric=path))).row
    assert (row["judge_arousal"], row["judge_whisper"], row.get("score")) == (7, 0, None)
    path.write_bytes(load_rubric(path, CLIPS).only("arousal").to_yaml())
    samples = judged(sample_type=CLIPS, rubric=path)
    assert [list(call.keys) for call in server.calls] == [["arousal", "whisper"], ["arousal"]]
    assert [len(call.clips) for call in server.calls] == [1, 1]
    assert "judge_whisper" not in samples.fields


@pytest.mark.parametrize("rate", [8000, 22050, 48000])
def test_mp3_is_48_kbps_at_every_rate(rate):
    with av.open(io.BytesIO(mp3(speech(0.5, rate=rate), rate))) as container:
        codec = container.streams.audio[0].codec_context
        assert (codec.bit_rate, codec.channels) == (48_000, 1)


def test_a_clip_of_over_90_seconds_is_sent_to_its_end():
    samples = np.zeros(16_000 * 100, np.float32)
    samples[-8000:] = speech(0.5)
    with av.open(io.BytesIO(mp3(samples, 16_000))) as container:
        heard = np.concatenate([frame.to_ndarray()[0] for frame in container.decode(audio=0)])
    assert len(heard) >= len(samples)
    assert np.sum(heard[16_000 * 99 :] ** 2) == pytest.approx(np.sum(samples**2), rel=0.15)


PROMPT = prompt_for(load_rubric(None, TRANSITIONS), TRANSITIONS)
TEXT = json.dumps(GOOD)


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{TEXT}\n```",
        f"Here it is: {TEXT} Anything else?",
        f'<think>Perhaps {{"score": 1}}</think>{TEXT}',
        json.dumps(GOOD | {"score": 3.0, "discontinuity": "Mild", "confidence": 9}),
    ],
)
def test_harmless_wrapping_is_read(reply):
    assert PROMPT.read(reply) == GOOD


@pytest.mark.parametrize(
    "reply",
    [
        *(json.dumps(GOOD | {"score": bad}) for bad in (6, -1, 3.5, "3", True, None, float("nan"), [3])),
        json.dumps(GOOD | {"same_speaker": "yes"}),
        json.dumps(GOOD | {"discontinuity": "some"}),
        '{"score": 3}',
        TEXT[:-1] + ', "score": 5}',
        TEXT + TEXT,
        f"[{TEXT}]",
        "SCORE: 3",
        "",
        pytest.param('{"a":' * 5000 + "1" + "}" * 5000, id="deep"),
    ],
)
def test_nothing_is_rounded_clipped_or_guessed(reply):
    with pytest.raises(ValueError, match=r"reply|should be"):
        PROMPT.read(reply)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"base_url": "127.0.0.1:8000"}, "should be a URL"),
        ({"budget_usd": -1}, "greater than or equal to 0"),
        ({"kind": "openai", "thinking": 128}, "thinking is a level"),
        ({"model": "gemini 3.6"}, "not a Gemini model's name"),
    ],
)
def test_bad_settings_are_refused(given, cause):
    with pytest.raises(ValueError, match=cause):
        JudgeSettings(
            **{"kind": "gemini", "model": "gemini-3.6-flash", "base_url": "http://127.0.0.1"} | given
        )


def test_a_build_refuses_a_pairwise_rubric(judged, server, tmp_path):
    (path := tmp_path / "pairs.yaml").write_text("{instructions: Pick one., pairwise: true}")
    with pytest.raises(InputError, match="pairwise"):
        judged(rubric=path)
    assert not server.calls


def test_an_alias_is_asked_where_it_exists(judged, server):
    assert judged(model="gemini-flash-latest")["judge_outcome"] == ["ok"]
