from collections import Counter

import pytest
import soundfile
import yaml

import seamline
import support
from fakes import tiny_models
from fakes.judge_server import KEY, JudgeServer
from seamline.stages.heads.zero_shot import nearest
from seamline.stages.measure.embed import EmbedSettings

RUBRIC = {
    "instructions": "Rate the sound.",
    "dimensions": [
        {
            "name": "volume",
            "question": "How loud?",
            "scale": {-1: "Faint.", 0: "An ordinary voice.", 1: "LOUD"},
        },
        {"name": "clear", "question": "Is it clear?", "type": "boolean"},
        {"name": "why", "question": "Why?", "type": "text"},
    ],
}
LEVELS = (0.02, 0.15, 0.9)


def answer(call):
    """It hears the volume, and finds everything clear."""
    peak = abs(call.clips[0].samples).max()
    return {"volume": int(peak > 0.06) + int(peak > 0.4) - 1} if "volume" in call.keys else {"clear": True}


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    with JudgeServer(answer=answer) as running:
        yield running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("distil")
    tiny_models.voiceclap(folder / "encoder")
    for voice in range(3):
        for take in range(6):
            samples = support.speech(0.6, take, voice=voice, level=LEVELS[take % 3])
            support.write_audio(folder / f"speech/s{voice}/{take}.wav", samples)
    (folder / "rubric.yaml").write_text(yaml.safe_dump(RUBRIC))
    return folder


def recipe(folder, server, **keys):
    sections = {
        "builder": "clips",
        "source": {"kind": "recordings", "path": "speech"},
        "select": {"count": 12},
        "embed": {"kind": "voiceclap", "model": "encoder", "trust_remote_code": True, "precision": "float32"},
        "judge": server.settings(rubric="rubric.yaml"),
    }
    return support.write_recipe(folder, **sections | keys)


def test_spread_label_and_train(folder, server, tmp_path):
    arguments = ("heads", "distil", recipe(folder, server), "-o", tmp_path, "--workers", 1, "--json")
    run = support.cli(*arguments)

    # A judge that gives one answer throughout costs that dimension its head, and no other.
    assert run.code == 1 and "clear has no head" in run.err and "nothing to learn" in run.err
    assert Counter(tuple(call.keys) for call in server.calls) == {("volume",): 12, ("clear",): 12}
    result = run.json["dimensions"]["volume"]
    assert result["spread"] and result["head"]["examples"] == 12
    assert "model-labelled" in (tmp_path / "volume/head/README.md").read_text("utf-8")
    assert support.cli("verify", tmp_path / "volume/release", "--deep").code == 0

    everything = seamline.open_release(tmp_path / "volume/release").table("candidates").to_pylist()
    encoder = EmbedSettings(
        kind="voiceclap", model=str(folder / "encoder"), trust_remote_code=True, precision="float32"
    ).encoder()
    clips = [soundfile.read(folder / "speech" / row["file"], dtype="float32")[0] for row in everything]
    texts = encoder.embed_texts(["Faint.", "An ordinary voice.", "LOUD"]).astype(float)
    assert [row["zero_shot_volume"] + 1 for row in everything] == nearest(
        encoder.embed(clips, 16000) @ texts.T
    ).tolist()
    offered = Counter(row["zero_shot_volume"] for row in everything)
    taken = Counter(row["zero_shot_volume"] for row in everything if row["selected"])
    assert len(offered) > 1
    assert all(taken[level] >= min(offered[level], max(taken.values()) - 1) for level in offered)

    released = yaml.safe_load((tmp_path / "volume/release/recipe.yaml").read_text("utf-8"))
    assert released["select"] == {"count": 12, "by": "zero_shot_volume", "buckets": "values"}
    assert released["heads"][0]["levels"] == RUBRIC["dimensions"][0]["scale"]


def test_a_bad_group_is_refused_before_the_judge_is_paid(folder, server, tmp_path):
    run = support.cli(
        "heads", "distil", recipe(folder, server), "-o", tmp_path, "--group", "task", "--workers", 1
    )
    assert run.code == 2 and "separate group" in run.err and not server.calls


def test_a_recipe_with_no_judge_is_refused(folder, server):
    run = support.cli("heads", "distil", recipe(folder, server, judge=None))
    assert run.code == 2 and "needs `builder: clips`, an `embed` section and a `judge`" in run.err


def test_approximate_embeddings_are_named_and_train_no_head(folder, server, tmp_path):
    embed = {"kind": "voiceclap", "model": "encoder", "trust_remote_code": True, "padding": "sparse"}
    run = support.cli("heads", "distil", recipe(folder, server, embed=embed), "-o", tmp_path, "--workers", 1)
    assert run.code == 2 and "`embed.padding`" in run.err and not server.calls

    out = tmp_path / "out"
    support.cli("build", recipe(folder, server, embed=embed, judge=None), "-o", out, "--workers", 1)
    assert seamline.open_release(out).provenance["models"]["embed"]["padding"] == "sparse"
    assert yaml.safe_load((out / "recipe.yaml").read_text("utf-8"))["embed"]["padding"] == "sparse"
    assert "The embeddings are approximate" in (out / "README.md").read_text("utf-8")
    assert support.cli("verify", out, "--deep").code == 0
    run = support.cli(
        "heads", "train", out, "--target", "rms_db", "--group", "speaker", "-o", tmp_path / "head"
    )
    assert run.code == 2 and "approximate embeddings" in run.err


def test_the_ready_recipe_shares_its_budget_between_its_dimensions(tmp_path, server):
    ready = yaml.safe_load((support.ROOT / "builders/distil-delivery.yaml").read_text("utf-8"))
    ready["source"]["path"] = str(support.ROOT / "builders" / ready["source"]["path"])
    ready["judge"] |= server.settings(rubric=str(support.ROOT / "builders" / ready["judge"]["rubric"]))
    (tmp_path / "recipe.yaml").write_text(yaml.safe_dump(ready))

    plans = seamline.distil_heads(tmp_path / "recipe.yaml", output=tmp_path / "out", dry_run=True)[
        "dimensions"
    ]

    assert list(plans) == ["pace", "energy"]
    for name, plan in plans.items():
        assert (plan["candidates"], plan["samples"], plan["judge"]["budget_usd"]) == (160, 100, 1)
        assert list(plan["judge"]["schema"]["properties"]) == [name]
    assert not server.calls and not (tmp_path / "out").exists()
