"""Each arm's conditioning, as it reaches `generate` of a tiny model under real transformers and peft."""

import json
import shutil

import numpy as np
import pytest

from fakes import tiny_models
from seamline.errors import InputError, ServiceError
from seamline.sample_types import CLIPS
from seamline.stages.heads.settings import HeadSettings
from seamline.stages.heads.stage import read_heads

PLAN = {
    "id": "row",
    "task": "kitchen",
    "scene": "An argument ends.",
    "character": "A tired man.",
    "parts": [
        {"text": "Get out.", "caption": "Shouting", "adapters": {"Anger": 0.5}, "targets": "Anger"},
        {
            "text": "Wait, who is there?",
            "script": "Wait, (sighs) who is there?",
            "caption": "whispering",
            "adapters": {"Anger": 0.25, "Fear": 0.6, "burst/sigh": 0.75},
            "targets": ["Fear"],
            "tempo_target": 2,
            "chunk_target": 1.5,
            "prosody_turn": "slows",
        },
        {"text": "Only the cat.", "adapters": {"Relief": 0.4}},
    ],
}
SCRIPT = '\nSCRIPT:\n(whispering) "Wait, (sighs) who is there?"'
PLANNED = {"Anger": 0.25, "Fear": 0.6, "bursts/sigh": 0.75}


def lines(*texts):
    return [{"id": texts[-1], "parts": [{"text": text} for text in texts]}]


@pytest.mark.parametrize("arm", ["cont_anchor", "cont_notext", "cont_hot"])
def test_a_continuation_gets_the_anchor_and_the_last_4_s(speak, moss, arm):
    made = speak([PLAN], tts=moss.tts, arms=arm)
    anchor, second, third = moss.calls()
    assert anchor["prefix"] == []
    assert second["prefix"] == anchor["output"] + anchor["output"][-50:]
    assert third["prefix"] == anchor["output"] + second["output"][-50:]
    assert third["text"] == "Get out. Wait, who is there? Only the cat."
    assert not any(call["reference"] for call in moss.calls())
    assert len(made.audio[0][1]) == len(second["output"]) * 3840  # neither trimmed nor played twice

    general, _, script = second["instruction"].partition("\n")
    assert "\n" + script == SCRIPT
    assert ("The same speaker continues" in general and "no cut, no new narrator" in general) == (
        arm != "cont_notext"
    )
    assert ("snaps hard out of anger" in general) == (arm == "cont_hot")
    assert (general == "GENERAL: A tired man.") == (arm == "cont_notext")
    assert second["adapters"] == PLANNED | ({"Fear": 0.9} if arm == "cont_hot" else {})
    assert (anchor["adapters"], third["adapters"]) == (
        {"Anger": 0.5},
        {"Relief": 0.9 if arm == "cont_hot" else 0.4},
    )
    assert made.rows[0]["captionB"] == second["instruction"]
    assert (made.rows[0]["true_continuous"], made.rows[0]["true_same_speaker"]) == (None, None)


@pytest.mark.parametrize("arm", ["reference", "independent"])
def test_the_other_arms_never_continue(speak, moss, arm):
    speak([PLAN], tts=moss.tts, arms=arm)
    first, second, third = moss.calls()
    expected = [[], first["output"], second["output"]] if arm == "reference" else [[], [], []]
    assert [call["reference"] for call in (first, second, third)] == expected
    assert not any(call["prefix"] for call in moss.calls())
    assert (second["text"], second["instruction"]) == (
        "Wait, who is there?",
        "GENERAL: A tired man." + SCRIPT,
    )
    assert second["adapters"] == PLANNED


def test_a_row_has_the_source_cards_provenance(speak, moss):
    made = speak([PLAN], tts=moss.tts, arms="cont_hot")
    call, row = moss.calls()[1], made.rows[0]
    expected = {
        "task": "kitchen",
        "run": "row",
        "rnd": 1,
        "pi": 1,
        "arm": "cont_hot",
        "scene": "An argument ends.",
        "textA": "Get out.",
        "captionA": 'GENERAL: A tired man.\nSCRIPT:\n(shouting) "Get out."',
        "adaptersB": '{"Anger":0.25,"Fear":0.9,"burst/sigh":0.75}',
        "targetsB": '["Fear"]',
        "turn_from": "Anger",
        "tempo_targetA": None,
        "tempo_targetB": 2,
        "chunk_targetB": 1.5,
        "prosody_turn": "slows",
        "seedB": call["seed"],
        "tts_model": "./tiny-moss",
    }
    assert {name: row[name] for name in expected} == expected
    assert call["loaded_as"] == ["torch.bfloat16", "sdpa", "sdpa", False]
    assert call["sampling"] == {
        "do_sample": True,
        "max_new_frames": 400,
        "audio_temperature": 1.0,
        "audio_top_p": 0.95,
        "audio_top_k": 30,
        "audio_repetition_penalty": 1.0,
    }
    assert {"Fear/adapter_model.safetensors", "Anger/adapter_config.json"} < set(
        made.out.provenance.models["tts_emotion_adapters"]["files"]
    )
    assert moss.tts["model"] not in json.dumps(
        [made.out.provenance.recipe, made.out.provenance.models, made.out.provenance.sources]
    )


def test_no_adapter_outlasts_its_take_and_a_seed_repeats(speak, moss):
    plain = lines("One.", "Two.")
    first = speak(plain, tts=moss.tts, arms="reference")
    speak([PLAN], tts=moss.tts, arms="reference")
    again = speak(plain, tts=moss.tts, arms="reference", cache="empty")
    assert [call["adapters"] for call in moss.calls()[-2:]] == [{}, {}]
    assert np.array_equal(first.audio[0][1], again.audio[0][1])


def test_an_empty_take_is_tried_again_and_then_named(speak, moss):
    plans = lines("One.", "Two.", "Nothing.", "Four.") + [
        line for n in "abcdefgh" for line in lines("Sometimes.", n)
    ]
    made = speak(plans, tts=moss.tts, arms="independent")
    assert made.listing.bad.keys() >= {"Four./round1-part2"}
    assert [row["textB"] for row in made.rows if row["run"] == "Four."] == ["Two."]
    assert sum(call["text"] == "Nothing." for call in moss.calls()) == 3
    tries = [call for call in moss.calls() if call["text"] == "Sometimes."]
    assert any(not call["output"] for call in tries)
    assert {row["seedA"] for row in made.rows[1:]} == {call["seed"] for call in tries if call["output"]}


def test_a_take_that_is_cut_off_is_reported(speak, moss):
    made = speak(lines("One.", "Two."), tts=moss.tts | {"max_frames": 20}, arms="independent")
    assert made.out.summary.notes[0].startswith("2 takes reached the model's limit")


def test_later_parts_continue_the_take_that_was_kept(speak, moss):
    made = speak([PLAN], tts=moss.tts, arms="cont_notext", best_of={"takes": 3, "reward": {"seam": 1}})
    anchor, *seconds = moss.calls()[:4]
    pool = made.out.provenance.facts["best_of"]["scores"]["row/round1-part1"]
    best = max(range(3), key=lambda index: pool[index]["scores"]["seam"])
    assert made.rows[0]["seedB"] == seconds[best]["seed"]
    assert [call["prefix"] for call in moss.calls()[4:]] == [
        anchor["output"] + seconds[best]["output"][-50:]
    ] * 3
    assert made.rows[0]["rewardA"] is None  # an opening part has no seam to be judged on


def test_deliveries_share_a_speaker_through_the_plain_take(speak, moss):
    angry = {"caption": "furious", "adapters": {"Anger": 0.7}, "expect": {"f0_median_hz": "higher"}}
    made = speak(
        lines("Sit down."), sample_type=CLIPS, tts=moss.tts, deliveries={"angry": angry, "plain": {}}
    )
    plain, furious = moss.calls()
    assert (plain["adapters"], plain["reference"]) == ({}, [])
    assert (furious["adapters"], furious["reference"]) == ({"Anger": 0.7}, plain["output"])
    assert furious["instruction"].endswith('(furious) "Sit down."')
    assert len({row["text_group"] for row in made.rows}) == 1


@pytest.mark.filterwarnings("ignore:.*adapter keys")
def test_an_adapter_for_another_model_is_refused(speak, moss, tmp_path):
    from safetensors.torch import load_file, save_file

    shutil.copytree(moss.tts["adapters"]["emotion"]["model"], tmp_path / "loras")
    path = tmp_path / "loras/Anger/adapter_model.safetensors"
    save_file({name.replace("proj", "other"): x.clone() for name, x in load_file(path).items()}, path)
    plans = [{"parts": [{"text": "Go.", "adapters": {"Anger": 1}}]}]
    with pytest.raises(ServiceError, match="do not fit the model"):
        speak(plans, sample_type=CLIPS, tts=moss.tts | {"adapters": {"emotion": {"model": "loras"}}})
    assert moss.calls() == []


def test_a_missing_adapter_stops_the_build_before_any_take(speak, moss):
    with pytest.raises(ServiceError, match=r"(?s)Awe/adapter_config\.json.*Joy/adapter_config"):
        speak([{"parts": [{"text": "A."}, {"text": "B.", "adapters": {"Awe": 1, "Joy": 1}}]}], tts=moss.tts)
    assert moss.calls() == []


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"trust_remote_code": False}, "trust_remote_code: true"),
        ({"codec": {"model": "owner/codec", "revision": "main"}}, "owner/codec runs its own code"),
    ],
)
def test_remote_code_must_be_trusted_and_pinned(source, moss, change, message):
    with pytest.raises(InputError, match=message):
        source([PLAN], tts=moss.tts | change)


def test_a_head_steers_best_of_in_the_direction_of_its_weight(speak, moss, tmp_path):
    encoder = {
        "kind": "voiceclap",
        "model": str(tiny_models.voiceclap(tmp_path / "voiceclap")),
        "revision": tiny_models.VOICECLAP_COMMIT,
        "trust_remote_code": True,
    }
    head = {
        "kind": "genuineness",
        "model": str(tiny_models.genuineness(tmp_path / "head")),
        "encoder": encoder,
    }
    for weight, choose in ((2, max), (-2, min)):
        best_of = {"takes": 3, "reward": {"genu": weight}, "heads": head}
        made = speak(lines("One.", "Two."), tts=moss.tts, arms="independent", best_of=best_of)
        values = [
            take["scores"]["genu"]
            for take in made.out.provenance.facts["best_of"]["scores"]["Two./round1-part1"]
        ]
        assert len(set(values)) == 3
        kept = f"blob:{made.specs[0].spans[1].file.sha256}"
        assert read_heads(made.engine, [HeadSettings(**head)], [kept]) == [{"genu": choose(values)}]
        assert made.rows[0]["rewardB"] == weight * choose(values)
    assert len(moss.calls()) == 6  # a new reward speaks nothing again
    assert {"genuA", "genuB", "d_genu"} <= made.out.provenance.selected_on
    assert str(tmp_path) not in json.dumps([made.out.provenance.recipe, made.out.provenance.models])
