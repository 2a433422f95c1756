"""The recipes under builders/, as they are shipped."""

import json
import re
from collections import Counter
from pathlib import Path

import pytest
import yaml

import seamline
from fakes import tiny_models, tiny_moss
from fakes.judge_server import KEY, JudgeServer
from support import cli

BUILDERS = Path(__file__).parents[2] / "builders"
ARMS = ["cont_anchor", "cont_notext", "cont_hot", "reference", "independent"]
SOURCE_CARD = """
uid task run rnd pi arm scene textA textB captionA captionB adaptersA adaptersB targetsA targetsB
turn_from tempo_targetA tempo_targetB chunk_targetA chunk_targetB prosody_turn durA durB durCat seam_s
score same_speaker discontinuity why spk_sim tempoA tempoB d_tempo chunkA chunkB d_chunk dfluA dfluB
d_dflu genuA genuB d_genu blendA blendB d_blend level_db cos_AB step_concentration
""".split()  # noqa: SIM905


def load(name):
    return yaml.safe_load((BUILDERS / name).read_text("utf-8"))


def models_in(section):
    if isinstance(section, dict) and "/" in section.get("model", ""):
        yield section
    if isinstance(section, dict | list):
        for item in section.values() if isinstance(section, dict) else section:
            yield from models_in(item)


@pytest.mark.parametrize(("name", "found", "kept"), [("demo", 90, 45), ("acting-transitions", 400, 200)])
def test_a_dry_run_needs_no_download_and_lists_every_pinned_model(name, found, kept, monkeypatch):
    monkeypatch.setattr("seamline.models.location._snapshot", lambda *_: pytest.fail("it fetched a model"))
    run = cli("build", BUILDERS / f"{name}.yaml", "--dry-run", "--json")
    assert (run.code, run.json["candidates"], run.json["samples"]) == (0, found, kept)
    listed = " ".join(need["what"] for need in run.json["needs"] if need["kind"] == "model")
    for section in models_in(load(f"{name}.yaml")):
        assert section["model"] in listed and re.fullmatch("[0-9a-f]{40}", section["revision"])
    costly = {need["kind"] for need in run.json["needs"]} & {"hardware", "money", "service"}
    assert costly == (set() if name == "demo" else {"hardware", "money", "service"})
    assert len({plan["task"] for plan in load(f"{name}-plans.yaml")["plans"]}) == 9


def test_the_acting_recipe_runs_on_tiny_models(tmp_path, monkeypatch):
    recipe, plans = load("acting-transitions.yaml"), load("acting-transitions-plans.yaml")["plans"]
    emotions = sorted({name for plan in plans for part in plan["parts"] for name in part["adapters"]})
    moss, tts = tiny_moss.build(tmp_path, emotions), recipe["source"]["tts"]
    tts["model"], tts["codec"]["model"] = moss["model"], moss["codec"]["model"]
    tts["adapters"]["emotion"]["model"] = moss["adapters"]["emotion"]["model"]
    for section in (recipe["speaker"], recipe["embed"], *recipe["heads"]):
        section["model"] = str(getattr(tiny_models, section["kind"])(tmp_path / section["kind"]))
    recipe["source"] |= {"rounds": 1, "path": str(BUILDERS / recipe["source"]["path"])}
    recipe["select"]["count"] = 10
    recipe["card"] = str(BUILDERS / recipe["card"])
    monkeypatch.setenv("TINY_MOSS_LOG", str(tmp_path / "calls.jsonl"))
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    with JudgeServer() as judge:
        recipe["judge"]["base_url"] = judge.base_url("gemini")
        (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
        run = cli("build", tmp_path / "recipe.yaml", "-o", tmp_path / "out", "--workers", 1, "--json")
    assert run.code == 0, run.err
    assert (run.json["found"], run.json["samples"]) == (40, 10)
    assert cli("verify", tmp_path / "out", "--deep").code == 0

    calls = tiny_moss.calls(tmp_path / "calls.jsonl")
    assert len(calls) == 58

    def call_for(part):
        (call,) = [call for call in calls if call["text"].endswith(part["text"])]
        return call

    seams = Counter()
    for number, plan in enumerate(plans):
        arm, parts = ARMS[number % 5], plan["parts"]
        for index in range(1, len(parts)):
            anchor, a, b = call_for(parts[0]), call_for(parts[index - 1]), call_for(parts[index])
            adapters, continues = dict(parts[index]["adapters"]), arm.startswith("cont_")
            if arm == "cont_hot":
                adapters[max(adapters, key=adapters.get)] = 0.9
            assert b["adapters"] == adapters
            assert b["prefix"] == (anchor["output"] + a["output"][-50:] if continues else [])
            assert b["reference"] == (a["output"] if arm == "reference" else [])
            assert b["text"] == " ".join(
                part["text"] for part in parts[0 if continues else index : index + 1]
            )
            assert ("no cut, no new narrator" in b["instruction"]) == (arm in ("cont_anchor", "cont_hot"))
            assert ("snaps hard" in b["instruction"]) == (arm == "cont_hot")
            seams[plan["id"], arm] += 1

    release = seamline.open_release(tmp_path / "out")
    for row in release:
        assert seams[row["run"], row["arm"]]
        assert [name for name in SOURCE_CARD if row[name] is None] == []
        assert row["captionB"] == call_for({"text": row["textB"]})["instruction"]
        assert release.embeddings(row["uid"]).shape == (9, tiny_models.WIDTH)
    provenance = json.loads((tmp_path / "out/provenance.json").read_text())
    assert {"tts", "tts_codec", "tts_emotion_adapters"} <= provenance["models"].keys()


def test_a_release_of_generated_speech_builds_again_from_its_own_recipe(tmp_path):
    recipe = load("demo.yaml")
    recipe["source"]["tts"]["voices"] = ["en_US-john-medium"]
    recipe["source"] |= {"path": "plans.csv", "arms": ["one_take", "second_take"]}
    del recipe["embed"], recipe["card"], recipe["select"]
    (tmp_path / "plans.csv").write_text("textA,textB,mood\nCome in.,Sit down.,calm\n")
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    first = seamline.build(tmp_path / "recipe.yaml", output=tmp_path / "a", cache=tmp_path / "one", workers=1)
    (tmp_path / "plans.csv").unlink()
    again = seamline.build(
        tmp_path / "a/recipe.yaml", output=tmp_path / "b", cache=tmp_path / "two", workers=1
    )
    assert (again["digest"], again["steps"]["speak"]["computed"]) == (first["digest"], 3)
    rows = {row["arm"]: row for row in seamline.open_release(tmp_path / "b")}
    assert {arm: (row["true_continuous"], row["mood"]) for arm, row in rows.items()} == {
        "one_take": (True, "calm"),
        "second_take": (False, "calm"),
    }
