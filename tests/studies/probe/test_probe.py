"""The command, on a built release, through the real openai client and a real local model."""

import csv
import json
import re
import runpy
import shutil
from pathlib import Path

import numpy as np
import pytest

import seamline
from fakes.chat_server import ChatServer
from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.models.chat import Turn, server
from seamline.models.chat.local import LocalChat, locate_chat
from support import build, cli, write_audio, write_csv

TEXTS = ["Oh, GREAT!", "What a day...", "Thanks a lot.", "Nice work?", "I love it", "Sure (sighs)."]
CONDITIONS = ["original", "flat", "own_cues", "shuffled_cues", "gold"]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    """Two speakers say each text twice. The sarcastic take is the high one."""
    folder, rows = tmp_path_factory.mktemp("clips"), []
    for speaker, hz in (("ann", 200), ("bob", 100)):
        for at, text in enumerate(TEXTS):
            for sarcasm in (True, False):
                uid = f"{speaker}-{at}-{sarcasm}"
                wave = 0.2 * np.sin(2 * np.pi * (hz * (1.5 if sarcasm else 1) + at) * np.arange(3200) / 8000)
                write_audio(folder / f"{uid}.wav", wave, 8000)
                rows.append(
                    {
                        "file_name": f"{uid}.wav",
                        "uid": uid,
                        "speaker": speaker,
                        "text": text,
                        "sarcasm": sarcasm,
                    }
                )
    write_csv(folder / "metadata.csv", rows)
    build(
        folder,
        builder="clips",
        source={"kind": "recordings", "path": "."},
        split={"by": "speaker", "test": 0.5},
    )
    return folder / "out"


@pytest.fixture
def run(clips, tmp_path):
    def run(server, *arguments, release=clips):
        common = [
            "--base-url",
            server.url,
            "--cache",
            tmp_path / "cache",
            "-o",
            tmp_path / "out",
            "--seeds",
            2,
        ]
        return cli("probe", release, "--model", "fake", "--embedding-model", "none", *common, *arguments)

    return run


def listener(prompt, _seed):
    return "Yes." if "pitch high" in prompt or "Sarcasm: yes" in prompt else "No."


def lines(path):
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def sheet(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_a_model_that_uses_the_cues_is_found(run):
    with ChatServer(listener) as fake:
        results = run(fake, "--label", "sarcasm", "--contrast", "--json").json
    by_chance = results["plan"]["overlap"]["shuffled_cues"]["label"]
    for name in ("held_out", "pivot"):
        assert {
            name: figures["accuracy"] for name, figures in results[name]["conditions"].items()
        } == pytest.approx(
            {
                "original": 0.5,
                "flat": 0.5,
                "own_cues": 1,
                "shuffled_cues": by_chance,
                "contrast_cues": 0,
                "gold": 1,
            }
        )
    assert set(results["held_out"]["baselines"].values()) == {0.5, 0}
    assert (results["test"]["finding"], results["plan"]["held_out_by"]) == ("own_cues_better", "release")
    assert results["check"] == {"informative": True, "gold": 1, "chance": 0.5, "needed": 0.75}
    assert results["held_out"]["fitted"] == {"cue_words": 1}
    assert [
        (figures["clips"], figures["accuracy"]["own_cues"]) for figures in results["by_speaker"].values()
    ] == [(12, 1)]


def test_a_model_that_only_reacts_to_there_being_cues_is_not(run):
    with ChatServer(lambda prompt, _: "yes" if "pitch" in prompt else "no") as fake:
        done = run(fake, "--label", "sarcasm")
    assert done.code == 0
    assert "No difference was shown" in done.out and "says nothing of other voices" in done.out
    assert done.out.startswith("**This run is uninformative.** Told the label, the model scores 0.500")


def test_naming_the_first_choice_scores_chance_on_every_clip(clips, tmp_path):
    with ChatServer(lambda prompt, _: re.search(r"one of: (\w+)", prompt)[1]) as fake:
        results = seamline.probe(
            clips, model="first", base_url=fake.url, label="sarcasm", limit=3, output=tmp_path
        )
    assert {condition["accuracy"] for condition in results["held_out"]["conditions"].values()} == {0.5}
    assert (results["plan"]["seeds"], results["order"]) == (4, {"balanced": True, "first_listed": 1})


def test_unreadable_replies_are_unscored(run):
    with ChatServer(lambda *_: None) as fake:
        results = run(fake, "--label", "sarcasm", "--json").json
    own = results["held_out"]["conditions"]["own_cues"]
    assert (own["accuracy"], own["unreadable"], results["test"]["finding"]) == (None, 24, "too_few_clips")


def test_the_plan_comes_first_and_prompts_name_no_condition(run, clips, tmp_path):
    plans = set()
    with ChatServer(lambda *_: plans.add((tmp_path / "out/plan.json").read_text()) or "no") as fake:
        results = run(fake, "--label", "sarcasm", "--contrast", "--json").json
    assert [json.loads(plan) for plan in plans] == [results["plan"]]
    assert len(results["plan"]["pivots"]) == 12
    assert not re.search("original|flat|own|cues|shuffl|contrast|gold|ann|bob", json.dumps(fake.calls), re.I)

    rows = seamline.open_release(clips)
    for trial in lines(tmp_path / "out/trials.jsonl"):
        condition, prompt, donor = trial["condition"], trial["prompt"], trial["cues_from"]
        assert rows[trial["uid"]]["split"] == "test"
        assert (rows[trial["uid"]]["text"] in prompt) == (condition == "original")
        assert ("Sarcasm:" in prompt) == (condition == "gold")
        assert (donor == trial["uid"]) == (condition == "own_cues")
        assert rows[donor]["cues"] in prompt if donor else "pitch" not in prompt


def test_a_server_that_only_the_flag_names_gets_no_key(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key")
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.setattr("seamline.services.api_keys._THIS_MACHINE", ())
    with ChatServer(lambda *_: (401, {"error": {"message": "Unauthorized"}})) as fake:
        assert "set OPENAI_BASE_URL to" in run(fake, "--label", "sarcasm").err
    assert fake.keys == {"Bearer none"}


def test_a_stopped_run_resumes_and_no_prompt_is_paid_for_twice(run, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "secret-key")
    answered = []

    def answer(limit):
        def reply(prompt, seed):
            if len(answered) >= limit:
                return 503, {"error": {"message": "overloaded for secret-key"}}
            answered.append((prompt, seed))
            return "no"

        return reply

    with ChatServer(answer(20)) as fake:
        stopped = run(fake, "--label", "sarcasm")
    assert stopped.code == 3
    assert "503: overloaded for <key>" in stopped.err
    with ChatServer(answer(10**6)) as fake:
        first = run(fake, "--label", "sarcasm", "--json")
        asked = len(fake.calls)
        assert run(fake, "--label", "sarcasm", "--json").json == first.json
    assert len(fake.calls) == asked
    assert len(answered) == len(set(answered)) > 20


@pytest.mark.parametrize(
    ("options", "calls"),
    # By its listed prices a reply of the stand-in costs $0.00035, and up to $0.002 is set aside for it.
    [(["--max-calls", 7], range(7, 8)), (["--model", "gpt-4o", "--budget-usd", 0.005], range(5, 15))],
)
def test_a_run_stops_at_its_cap(run, options, calls):
    with ChatServer(lambda *_: "no") as fake:
        stopped = run(fake, "--label", "sarcasm", *options)
    assert stopped.code == 3 and f"{options[-2]} is the cap" in stopped.err
    assert len(fake.calls) in calls


def test_a_reply_that_is_no_completion_stops_the_run(run):
    with ChatServer(lambda *_: (200, {"status": "ok"})) as fake:
        done = run(fake)
    assert (done.code, len(fake.calls)) == (3, 1)
    assert "other than a chat completion" in done.err


def test_a_kept_reply_still_opens(tmp_path):
    shutil.copytree(Path(__file__).with_name("kept"), tmp_path / "paid/chat")
    with ChatServer(lambda *_: "asked again") as fake:
        assert server.ChatServer(fake.url, "fake").ask(Store(tmp_path), [Turn("Hello", 1, 8)]) == ["Hi."]


def test_free_replies_and_their_blind_sheet(run, clips, tmp_path):
    def reply(prompt, seed):
        return "=you are joking" if listener(prompt, seed) == "Yes." else "you are welcome"

    with ChatServer(reply) as fake:
        results = run(fake, "--gold", "sarcasm", "--json").json
    shared = results["plan"]["overlap"]["shuffled_cues"]["label"]
    assert results["similarity"]["gold"]["lexical"]["conditions"] == pytest.approx(
        {"original": 0.75, "flat": 0.75, "own_cues": 1, "shuffled_cues": 0.5 + shared / 2, "gold": 1}
    )
    assert (results["test"]["finding"], results["check"]["informative"]) == ("own_cues_better", True)

    out = tmp_path / "out"
    blind, key = sheet(out / "blind/replies.csv"), {row["id"]: row for row in sheet(out / "key.csv")}
    replies = {(t["uid"], t["condition"], str(t["seed"])): t["reply"] for t in lines(out / "trials.jsonl")}
    assert len(blind) == len(key) == 24 * 5 * 2
    assert not re.search("|".join([*CONDITIONS, "ann", "bob"]), str(blind))
    assert {key[row["id"]]["condition"] for row in blind[::10]} == set(CONDITIONS)
    release = seamline.open_release(clips)
    for row in blind:
        _, uid, condition, seed = key[row["id"]].values()
        assert row["reply"] == replies[uid, condition, seed].replace("=", "'=")
        assert (out / "blind" / row["audio"]).read_bytes() == release.flac(uid)


def test_a_rerun_replaces_its_own_files_and_never_a_raters_work(run, tmp_path):
    out = tmp_path / "out"
    with ChatServer(listener) as fake:
        assert run(fake, "--limit", 6, "--gold", "speaker").out.startswith("**This run is uninformative")
        assert "no gold condition" in run(fake, "--limit", 4).out
        assert len(list(out.glob("blind/audio/*"))) == 4
        (out / "blind/replies.csv").write_text("rated")
        refused = run(fake, "--limit", 4)
    assert (refused.code, (out / "blind/replies.csv").read_text()) == (2, "rated")
    assert "blind/replies.csv" in refused.err


def test_the_grpo_export_stands_alone(run, tmp_path):
    with ChatServer(listener) as fake:
        run(fake, "--label", "sarcasm")
    folder = tmp_path / "out/grpo"
    assert sorted(path.name for path in folder.iterdir()) == sorted([*CONDITIONS, "reward.py"])
    train, test = (lines(folder / f"own_cues/{name}.jsonl") for name in ("train", "test"))
    assert not {row["uid"][:3] for row in train} & {row["uid"][:3] for row in test}
    assert "import seamline" not in (folder / "reward.py").read_text()
    reward = runpy.run_path(str(folder / "reward.py"))["label_reward"]
    columns = {name: [row[name] for row in train] for name in train[0]}
    completions = [
        [{"role": "assistant", "content": listener(turns[0]["content"], 0)}] for turns in columns["prompt"]
    ]
    assert reward(prompts=columns.pop("prompt"), completions=completions, **columns) == [1.0] * 12


def test_bad_usage_is_refused_before_any_call(run, clips, built):
    with ChatServer(listener) as fake:
        for done, message in [
            (run(fake, "--label", "sarkasm"), "sarcasm"),
            (run(fake, "--label", "uid"), "2 to 20 values"),
            (run(fake, "--limit", 1, "--max-tokens", 0), "to borrow\n  - --max-tokens"),
            (run(fake, "-o", clips / "probe"), "lies in the release"),
            (run(fake, "-o", clips.parent), "is not empty and is not the folder of a probe"),
            (run(fake, "--base-url", "127.0.0.1"), "should start with http"),
            (run(fake, release=built), "builder: clips"),
        ]:
            assert (done.code, message in done.err) == (2, True), done.err
    assert not fake.calls


def test_embedding_similarity_sees_meaning_where_words_differ(clips, tmp_path):
    def reply(prompt, _):
        return "I am glad." if "Sarcasm:" in prompt else "So happy!" if "pitch" in prompt else "I am parking."

    with ChatServer(reply) as fake:
        results = seamline.probe(
            clips, model="fake", base_url=fake.url, gold="sarcasm", limit=2, output=tmp_path / "o"
        )
    measures = {name: figures["conditions"] for name, figures in results["similarity"]["gold"].items()}
    assert (measures["lexical"]["own_cues"], measures["lexical"]["flat"]) == (0, 0.5)
    assert measures["embedding"]["gold"] == pytest.approx(1, abs=1e-5)
    assert measures["embedding"]["own_cues"] > measures["embedding"]["flat"]


def test_a_local_model_keeps_to_the_choices_and_its_reply_follows_the_seed_alone(tmp_path):
    step = LocalChat(locate_chat("HuggingFaceTB/SmolLM2-135M-Instruct", None))
    turns = [
        Turn("Name an animal.", 1, 6),
        Turn("Say anything that you like, at all.", 2, 6),
        Turn("Name an animal.", 3, 6),
    ]
    store, choices = Engine(tmp_path, 1).store, ("paris", "a wet umbrella")
    together = [result["text"] for result in step.run_batch(store, turns)]
    assert step.run(store, turns[0])["text"] == together[0] != together[2]
    assert step.run(store, Turn("Capital of France? One word.", 0, 6, choices))["text"].lower() in choices
