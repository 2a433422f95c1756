"""The real SDK, against a server on loopback."""

import base64
import io
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile

import seamline
import support
from corpus_of_takes import traces
from fakes.speech_server import SpeechServer
from seamline.engine import upkeep
from seamline.engine.store import Store
from seamline.errors import InputError, ServiceError
from seamline.sample_types import CLIPS
from seamline.services import budget

NAMES = ("Abelard", "Brunhild", "Cosimo")
PLAN = {"character": "A clerk.", "parts": [{"text": "One.", "caption": "bored"}, {"text": "Two."}]}


@pytest.fixture(autouse=True)
def _no_settings_from_outside(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL", raising=False)
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)


def tts(server, /, **keys):
    return {"kind": "openai", "model": "speech-1", "base_url": server.url} | keys


def test_openai_gets_voice_speed_and_caption(speak, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    with SpeechServer() as server:
        made = speak([PLAN], tts=tts(server, server="openai", voices=["ash"]), arms="pace_change")
    first, second = server.requests
    assert max(first["speed"] / second["speed"], second["speed"] / first["speed"]) == pytest.approx(1.3)
    assert first | {"speed": 1} == {
        "model": "speech-1",
        "input": "One.",
        "voice": "ash",
        "instructions": "A clerk.\nbored",
        "response_format": "wav",
        "speed": 1,
    }
    assert server.keys == ["Bearer test-key"] * 2
    assert np.array_equal(made.audio[0][1], server.replies[1])
    assert json.loads(made.rows[0]["settingsA"])["seed_sent"] is False
    written = json.dumps(
        [made.out.provenance.recipe, made.out.provenance.models, made.out.provenance.sources, made.rows]
    )
    assert "127.0.0.1" not in written and "test-key" not in written


def test_a_server_that_only_the_recipe_names_gets_no_key(speak, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    monkeypatch.setattr("seamline.services.api_keys._THIS_MACHINE", ())
    with SpeechServer() as server:
        speak([PLAN], tts=tts(server, voices=["ash"]), arms="second_take")
    assert server.keys == ["Bearer none"] * 2


@pytest.mark.parametrize(("rate", "encodings"), [(None, 1), (8_000, 3)])
def test_a_take_is_encoded_again_only_for_another_rate(tmp_path, monkeypatch, rate, encodings):
    from seamline.engine import audio

    encoded, encode = [], audio.encode_flac
    monkeypatch.setattr(audio, "encode_flac", lambda *given: encoded.append(given) or encode(*given))
    monkeypatch.setenv("SEAMLINE_CACHE", str(tmp_path / "cache"))
    (tmp_path / "plans.yaml").write_text(json.dumps([PLAN]))
    with SpeechServer() as server:
        speaker = tts(server, voices=["ash"])
        source = {"kind": "generate", "path": "plans.yaml", "tts": speaker, "arms": "second_take"}
        support.build(tmp_path, source=source, audio={"sample_rate": rate})
    assert len(encoded) == encodings  # the join, and any part that was resampled
    assert seamline.verify(tmp_path / "out", deep=True).samples == 1


def test_a_withdrawn_plan_leaves_the_release_and_the_others_keep_their_arms(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    plans = [{"id": name, "parts": [{"text": f"Call {name}."}, {"text": f"Tell {name}."}]} for name in NAMES]
    (tmp_path / "plans.yaml").write_text(json.dumps(plans))
    support.write_csv(tmp_path / "withdrawn.csv", [{"run": NAMES[0]}])
    with SpeechServer() as server:
        arms, speaker = ["second_take", "pace_change"], tts(server, server="openai", voices=["ash"])
        source = {"kind": "generate", "path": "plans.yaml", "tts": speaker, "arms": arms}
        support.build(tmp_path, source=source)
        asked, first = len(server.requests), (tmp_path / "out").rename(tmp_path / "v1")
        summary = support.build(tmp_path, source=source, previous="v1", exclude="withdrawn.csv")
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)  # a release's recipe names no address
        again = seamline.build(tmp_path / "out/recipe.yaml", output=tmp_path / "again", workers=1)
    assert (summary["changes"]["unchanged"], summary["changes"]["withdrawn"]) == (2, 1)
    assert traces(first, NAMES[0]) and not traces(tmp_path / "out", NAMES[0])
    assert len(server.requests) == asked and again["digest"] == summary["digest"]


def test_sglang_gets_a_as_reference_and_a_seed(speak):
    with SpeechServer(kind="sglang-omni") as server:
        made = speak([PLAN], tts=tts(server, server="sglang-omni"), rounds=2)
    assert [row["arm"] for row in made.rows] == ["reference", "independent"]
    first, _, referenced, independent = server.requests
    head, _, data = referenced["ref_audio"].partition(",")
    assert head == "data:audio/wav;base64"
    assert np.array_equal(
        soundfile.read(io.BytesIO(base64.b64decode(data)), dtype="int16")[0], server.replies[0]
    )
    assert "ref_audio" not in first and "ref_audio" not in independent
    assert first["instructions"] == 'GENERAL: A clerk.\nSCRIPT:\n(bored) "One."'
    assert referenced["seed"] == made.rows[0]["seedB"]


def test_a_generic_server_gets_nothing_that_it_might_drop(speak):
    with SpeechServer() as server:
        made = speak([PLAN], tts=tts(server, voices=["a", "b"]), arms="other_voice")
    assert [sorted(request) for request in server.requests] == [
        ["input", "model", "response_format", "voice"]
    ] * 2
    assert {request["voice"] for request in server.requests} == {"a", "b"}
    assert "cannot follow a caption" in made.out.summary.notes[0]


@pytest.mark.parametrize(
    ("failure", "message"),
    [
        ({1: (401, b'{"error": {"message": "bad key"}}')}, "HTTP 401.*bad key"),
        (dict.fromkeys(range(1, 6), (503, b"busy")), "HTTP 503"),
        ({1: (200, b"<html>Sign in</html>")}, "other than whole audio"),
    ],
)
def test_a_failure_loses_no_take_and_a_rerun_resumes(speak, failure, message):
    with SpeechServer(failure) as server:
        with pytest.raises(ServiceError, match=message):
            speak([PLAN], tts=tts(server, voices=["a"]))
        made = speak([PLAN], tts=tts(server, voices=["a"]))
    assert [request["input"] for request in server.requests].count("One.") == 1
    assert len(made.rows) == 1


def test_a_rate_limit_is_waited_out(speak):
    with SpeechServer({0: (429, b"{}")}) as server:
        made = speak([PLAN], tts=tts(server, voices=["a"]))
    assert np.array_equal(made.audio[0][0], server.replies[1])


def test_the_address_is_needed_only_for_a_missing_take(speak):
    with SpeechServer() as server:
        first = speak([PLAN], tts=tts(server, voices=["a"]))
        other = speak([PLAN], tts=tts(server, voices=["a"]), cache="other")
    names = [made.specs[0].spans[0].file.name for made in (first, other)]
    assert names[0] != names[1]  # other audio, so another uid
    resolved = first.out.provenance.recipe["source"]["tts"]
    assert speak([PLAN], tts=resolved).rows == first.rows
    with pytest.raises(InputError, match="has no address"):
        speak([PLAN], tts=resolved, cache="empty")


@pytest.mark.parametrize("padding", [0, 380])
def test_an_error_never_shows_the_key_or_half_of_it(speak, monkeypatch, padding):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-loopback-0123456789\n")
    echo = json.dumps({"error": {"message": "x" * padding + " sk-loopback-0123456789 is wrong"}}).encode()
    with SpeechServer({0: (400, echo)}) as server, pytest.raises(ServiceError, match="<key>") as caught:
        speak([PLAN], tts=tts(server, voices=["a"]))
    assert "sk-loop" not in str(caught.value)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"max_calls": 3}, "limit of 3 calls"),
        ({}, "limit of 3 calls"),
        # $15 a million characters, and four in each take.
        ({"server": "openai", "model": "tts-1", "budget_usd": 0.0002}, r"budget of \$0.0002"),
    ],
)
def test_speech_stops_at_its_cap_and_the_next_run_pays_for_the_rest(speak, monkeypatch, keys, cause):
    monkeypatch.setattr(budget, "DEFAULT_CALLS", 9 if keys else 3)
    plans = [{"id": str(n), "parts": [{"text": f"No {n}"}]} for n in range(5)]
    with SpeechServer() as server:
        section = tts(server, voices=["a"], concurrency=4, **keys)
        with pytest.raises(ServiceError, match=cause):
            speak(plans, sample_type=CLIPS, tts=section)
        assert len(server.billed) == 3
        made = speak(plans, sample_type=CLIPS, tts=section)
    assert len(server.billed) == len(made.rows) == 5
    assert set(made.out.provenance.recipe["source"]["tts"]) == {"kind", "model", "server", "voices"}


def test_a_budget_in_dollars_needs_a_price(speak):
    with SpeechServer() as server, pytest.raises(InputError, match="Set `max_calls` instead"):
        speak([PLAN], tts=tts(server, voices=["a"], budget_usd=1))
    assert not server.requests


def test_a_change_of_gain_pays_for_no_take_again(speak):
    with SpeechServer() as server:
        deliveries = {"plain": {}, "quiet": {"gain_db": -6}}
        made = speak(
            [PLAN], sample_type=CLIPS, tts=tts(server, voices=["a"], concurrency=4), deliveries=deliveries
        )
    assert (len(made.rows), len(server.billed)) == (4, 2)


def test_openais_shutdown_is_in_the_dry_run_and_in_the_error(speak, source):
    with SpeechServer({0: (404, b"{}")}) as server:
        section = tts(server, server="openai", voices=["ash"])
        assert "2027-01-06" in str(source([PLAN], tts=section).tts.needs())
        assert "2027" not in str(source([PLAN], tts=section | {"server": "generic"}).tts.needs())
        with pytest.raises(ServiceError, match="shut down on 2027-01-06"):
            speak([PLAN], tts=section)


@pytest.mark.parametrize("prune_first", [True, False])
def test_takes_that_version_0_1_paid_for_are_migrated_and_outlast_a_prune(speak, tmp_path, prune_first):
    store = Store(Path(shutil.copytree(Path(__file__).with_name("kept"), tmp_path / "cache")))
    assert not prune_first or upkeep.prune(store)["files"] == 0
    with SpeechServer() as server:
        made = speak([PLAN], tts=tts(server, voices=["a"]))
    assert (len(made.rows), server.requests) == (1, [])
    assert not list(store.steps.glob("speak/*/"))
    upkeep.prune(store, paid=True)
    assert upkeep.usage(store)["bytes"] == 0
