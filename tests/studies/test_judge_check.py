import json
import os
import shutil
import subprocess
import sys
import threading
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest

import seamline
from fakes.judge_server import KEY, JudgeServer, Say, deaf, fill, listen, sound_of
from seamline.services import prices, retry
from seamline.stages.label.judge.result import CheckResult
from support import cli, write_csv, write_recipe, write_recordings

PAIRWISE = "{instructions: Pick the one that sounds more like one take., pairwise: true}"


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    folder = tmp_path_factory.mktemp("recordings")
    write_recordings(folder, speakers=4, takes=2, seconds=1.2)
    return folder


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(retry, "FIRST_BACKOFF_S", 0.001)
    with JudgeServer() as running:
        yield running


@pytest.fixture
def run(server, recordings, tmp_path):
    """Run `build` or `judge check` on a recipe for the recordings."""

    def command(name, *flags, judge=(), source=recordings, **keys):
        section = server.settings(**dict(judge))
        recipe = write_recipe(
            tmp_path, source={"kind": "recordings", "path": str(source)}, judge=section, **keys
        )
        words = ["judge", "check", recipe] if name == "check" else ["build", recipe, "-o", tmp_path / "out"]
        return cli(*words, "--cache", tmp_path / "cache", "--workers", 1, *flags)

    return command


def gates_of(done):
    return {gate["name"]: gate for gate in done.json["gates"]}


def test_a_listening_judge_passes_and_the_card_quotes_it(run, server, tmp_path):
    judge = {"check": "checks/judge.json"}
    planned = run("check", "--dry-run", "--json", judge=judge).json
    assert not server.calls and "judge check" in run("build", judge=judge).err
    done = run("check", judge=judge)
    assert done.code == 0 and "passed every binding gate" in done.out
    assert len(server.calls) == planned["calls"] == 42

    # Nothing but the sound sets the arms apart, and only part B is spoilt.
    blind = [call for call in server.calls if "catalogue" not in call.text]
    assert len(blind) == 36 and len({call.text for call in blind}) == 1
    assert len({call.clips[0].samples.tobytes() for call in blind}) == 6
    assert sum(sound_of(call.clips[1]) == "hiss" for call in blind) == 6
    assert not any(word in call.text for call in server.calls for word in ("continuous", ".wav", "s0"))

    assert run("check", "--json", judge=judge).json["calls"] == 0
    assert run("build", judge=judge, select={"count": 3}).code == 0
    card, report = (tmp_path / "out/README.md").read_text(), (tmp_path / "checks/judge.md").read_text()
    assert "labels are model judgements" in card and report.strip().split("\n\n")[-1] in card
    assert (tmp_path / "out/inputs/judge-check.json").read_bytes() == (
        tmp_path / "checks/judge.json"
    ).read_bytes()

    stale = run("build", judge=judge | {"temperature": 1})
    assert stale.code == 2 and "temperature was 0.0 and is now 1.0" in stale.err
    with JudgeServer(usage="dropped") as other:
        assert run("check", judge=judge | {"base_url": other.base_url("gemini")}).code == 1


def test_a_deaf_judge_fails_and_is_then_not_paid(run, server):
    server.answer, judge = deaf, {"kind": "openai", "check": "check.json"}
    done = run("check", "--json", judge=judge, select={"count": 2})
    failed = {name: gate["value"] for name, gate in gates_of(done).items() if gate["status"] == "failed"}
    assert (done.code, failed) == (1, {f"discrimination_{arm}": 0 for arm in ("noise", "slow", "swap")})
    server.calls.clear()
    assert run("build", judge=judge).code == 1 and not server.calls
    server.answer = listen
    assert run("check", "--fresh", judge=judge, select={"count": 2}).code == 0


def test_every_arm_has_to_be_heard(run, server):
    server.answer = lambda call: fill(call, 0 if sound_of(call.clips[1]) == "hiss" else 4)
    done = run("check", "--json", select={"count": 2})
    assert done.code == 1
    assert [gates_of(done)[f"discrimination_{arm}"]["value"] for arm in ("noise", "slow", "swap")] == [
        4,
        0,
        0,
    ]


def test_the_stored_check_keeps_no_answer_about_a_withdrawn_sample(run, tmp_path):
    keys = {"builder": "clips", "judge": {"check": "check.json"}}
    assert run("check", **keys).code == 0
    trials = json.loads((tmp_path / "check.json").read_text())["trials"]
    write_csv(tmp_path / "gone.csv", [{"uid": trials[0]["uid"]}])
    assert run("build", exclude="gone.csv", **keys).code == 0
    stored = json.loads((tmp_path / "out/inputs/judge-check.json").read_text())["trials"]
    assert stored == [trial for trial in trials if trial["uid"] != trials[0]["uid"]] != []


def test_dropped_audio_fails_the_check_in_one_call(run, server, tmp_path):
    server.usage = "dropped"
    done = run("check")
    assert (done.code, len(server.calls)) == (1, 1) and "no audio arrived" in done.out
    assert json.loads((tmp_path / "recipe.judge-check.json").read_text())["passed"] is False


def test_five_of_six_must_be_scored(run, server):
    server.script = lambda call: {0: Say(ending="refusal"), 7: Say("Garbage.")}.get(call.number)
    done = run("check", "--json", judge={"concurrency": 1})
    finding = "4 of 6 clean clips and 40 of 42 calls scored; 1 refused, 1 unparseable."
    assert (done.code, gates_of(done)["refusals"]["finding"]) == (1, finding)
    done = run("check", "--json")  # the garbage is asked for again, and the refusal stands
    assert (done.code, gates_of(done)["refusals"]["value"]) == (0, pytest.approx(5 / 6))


def test_a_service_error_fails_no_gate_and_is_asked_again(run, server, tmp_path):
    server.script = lambda call: Say(status=500) if call.number == 1 else None
    assert run("check", judge={"retries": 0}, select={"count": 2}).code == 3
    assert not list(tmp_path.glob("*.json"))
    done = run("check", "--json", select={"count": 2})
    assert (done.code, done.json["calls"]) == (0, 1)


def test_advisory_gates_give_their_figures_and_fail_nothing(run, server, tmp_path):
    def moody(call):
        # Each sample has seven calls: three clean runs, three arms, and one with its metadata.
        sample, turn = divmod(call.number, 7)
        return fill(call, 5 - sample - [0, 0, 3, 3, 3, 3, 2][turn])

    assert run("build", select={"count": 3}).code == 0
    uids = [row["uid"] for row in seamline.open_release(tmp_path / "out")]
    write_csv(tmp_path / "people.csv", [{"uid": uid, "score": score} for score, uid in enumerate(uids)])
    server.calls.clear()
    server.answer, labels = moody, [{"path": "people.csv", "by": "human"}]
    done = run("check", "--json", judge={"concurrency": 1}, select={"count": 3}, labels=labels)
    gates = gates_of(done)
    assert done.code == 0
    assert (gates["spread"]["status"], gates["spread"]["value"]) == ("failed", pytest.approx(2**0.5))
    assert (gates["metadata_shift"]["status"], gates["metadata_shift"]["value"]) == ("reported", -2)
    rated = [trial for trial in done.json["trials"] if trial["condition"] == "rated"]
    assert gates["human_rank"]["n"] == len(rated) > 2
    people, model = zip(
        *((uids.index(rating["uid"]), rating["answers"]["score"]) for rating in rated), strict=True
    )
    assert gates["human_rank"]["value"] == pytest.approx(np.corrcoef(people, model)[0, 1])


def favours_the_second_when_close(call):
    heard = listen(call)
    return heard | {"winner": "second"} if heard["winner"] == "tie" else heard


@pytest.mark.parametrize(
    ("answer", "code", "bias"),
    [
        (listen, 0, "passed"),
        (favours_the_second_when_close, 0, "failed"),
        (lambda call: fill(call, 3, winner="second"), 1, "failed"),
    ],
    ids=["fair", "biased", "always second"],
)
def test_a_pairwise_rubric_is_asked_in_both_orders(run, server, tmp_path, answer, code, bias):
    (tmp_path / "pairwise.yaml").write_text(PAIRWISE)
    server.answer = answer
    # The sign test takes six close pairs to show a bias that obvious pairs hide.
    count = 18 if answer is favours_the_second_when_close else 2
    done = run("check", "--json", judge={"rubric": "pairwise.yaml"}, select={"count": count})
    assert (done.code, gates_of(done)["position_bias"]["status"]) == (code, bias)
    heard = {tuple(clip.samples.tobytes() for clip in call.clips) for call in server.calls}
    assert len(heard) == (48 if count > 6 else 14) and heard == {order[3:] + order[:3] for order in heard}


def test_clips_of_one_speaker_are_checked_and_the_swap_is_said_to_be_left_out(run, server, tmp_path):
    write_recordings(tmp_path / "one", speakers=1, takes=2, seconds=1)
    server.answer = lambda call: fill(call, 0) if call.clips[0].seconds > 1.3 else listen(call)
    done = run("check", "--json", builder="clips", source=tmp_path / "one")
    assert {len(call.clips) for call in server.calls} == {1}
    assert gates_of(done)["discrimination_noise"]["status"] == "passed"
    assert gates_of(done)["discrimination_swap"]["status"] == "not_run"
    assert (done.code, done.json["passed"]) == (1, False) and "incomplete" in done.json["summary"]
    judge = {"check": done.json["output"]}
    assert run("build", builder="clips", source=tmp_path / "one", judge=judge).code == 0
    assert "only partly checked" in (tmp_path / "out/README.md").read_text()


def test_no_price_and_no_date_changes_the_digest(run, tmp_path, monkeypatch):
    digests = set()
    for year, judge in ((2026, {}), (2027, {}), (2027, {"prices": {"text": 9, "output": 9}})):
        monkeypatch.setattr(prices, "now", lambda year=year: datetime(year, 6, 1, tzinfo=UTC))
        shutil.rmtree(tmp_path / "cache/paid", ignore_errors=True)
        digests.add(run("build", "--json", judge=judge, select={"count": 2}).json["digest"])
    assert len(digests) == 1


def test_healing_a_damaged_cache_starts_no_new_budget(run, server, tmp_path):
    def damage_once(call):
        for blob in (tmp_path / "cache/blobs").glob("*/*") if call.number == 1 else ():
            blob.write_bytes(b"damaged")

    server.script, server.thinking = damage_once, 4096 - 40
    # Three replies fit, of about 1 cent each.
    judge = {"prices": {"text": 0, "output": 2.5}, "budget_usd": 0.035, "concurrency": 1}
    done = run("build", judge=judge, select={"count": 5})
    assert "The cache is damaged" in done.err and (done.code, len(server.calls)) == (3, 3)


def test_the_result_replaces_no_other_file(run, server, tmp_path):
    (tmp_path / "notes.md").write_text("Mine.")
    done = run("check", "-o", tmp_path / "notes.json")
    assert (done.code, server.calls, (tmp_path / "notes.md").read_text()) == (2, [], "Mine.")


def test_a_result_kept_from_format_1_is_still_read():
    kept = CheckResult.model_validate_json((Path(__file__).parent / "kept/judge-check-1.json").read_bytes())
    assert [gate.name for gate in kept.failures] == ["discrimination_slow", "discrimination_swap"]
    with pytest.raises(ValueError, match="does not follow"):
        CheckResult.model_validate(kept.model_dump() | {"passed": True})


def test_after_a_kill_a_rerun_pays_for_the_rest_and_then_needs_no_key_or_sdk(run, server, tmp_path):
    keys = {"judge": {"concurrency": 1}, "select": {"count": 5}}
    assert "A large change of emotion" in run("build", "--dry-run", **keys).out
    arrived, killed = threading.Event(), threading.Event()

    def hold_the_fourth(call):
        if call.number == 3:
            arrived.set()
            killed.wait(60)

    server.script = hold_the_fourth
    words = [
        "build",
        tmp_path / "recipe.yaml",
        "-o",
        tmp_path / "out",
        "--cache",
        tmp_path / "cache",
        "--workers",
        "1",
    ]
    with subprocess.Popen([sys.executable, "-m", "seamline", *words]) as process:
        assert arrived.wait(120)
        process.kill()
    killed.set()
    digest = run("build", "--json", **keys).json["digest"]
    assert len(server.calls) == 5 + 1  # the call that was in flight

    without_key = {name: value for name, value in os.environ.items() if not name.endswith("_API_KEY")}
    command = [sys.executable, "-X", "importtime", "-m", "seamline", *words, "--json"]
    again = subprocess.run(command, env=without_key, capture_output=True, text=True, check=True)
    assert json.loads(again.stdout)["digest"] == digest and len(server.calls) == 6
    assert "seamline.stages.label.judge" in again.stderr
    assert "google.genai" not in again.stderr and " openai" not in again.stderr


def test_a_release_rebuilds_from_its_own_recipe(run, server, recordings, tmp_path, monkeypatch):
    (tmp_path / "mine.md").write_text("Be strict.")
    keys = {"judge": {"rubric": "mine.md", "budget_usd": 2, "check": "check.json"}, "select": {"count": 2}}
    run("check", **keys)
    digest = run("build", "--json", **keys).json["digest"]
    recipe = tmp_path / "out/recipe.yaml"
    assert not any(word in recipe.read_text() for word in ("base_url", "budget", "127.0.0.1"))
    server.calls.clear()
    monkeypatch.setenv("GOOGLE_GEMINI_BASE_URL", server.base_url("gemini"))
    again = seamline.build(
        recipe, output=tmp_path / "again", cache=tmp_path / "cache", sources=recordings, workers=1
    )
    assert (again["digest"], server.calls) == (digest, [])
