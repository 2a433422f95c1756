import threading
import time

import pytest

from fakes.judge_server import KEY, JudgeServer, Say, deaf, listen
from seamline.errors import InputError, ServiceError
from seamline.sample_types import CLIPS


def test_outcomes_are_kept_apart_and_only_ok_scores(judged, server, kind):
    says = [
        None,
        Say(ending="refusal"),
        Say("", ending="blocked"),
        Say(ending="length"),  # even a whole object is no answer where the model was cut off
        Say("", ending="length"),
        Say("I would give it a 4."),
        Say(""),
        Say(status=400),
        Say(ending="SOMETHING_NEW"),
    ]
    server.script = lambda call: says[call.number]
    samples = judged(len(says), kind, concurrency=1)
    failures = [
        outcome for outcome in ("refused", "truncated", "unparseable", "service_error") for _ in range(2)
    ]
    assert samples["judge_outcome"] == ["ok", *failures]
    assert [score is not None for score in samples["score"]] == [True] + [False] * 8
    assert samples["judge_raw"][5] == "I would give it a 4."
    assert [
        rating["outcome"] for rating in samples.record.contents.ratings if rating["dimension"] == "score"
    ] == [
        "ok",
        *failures,
    ]

    server.script = lambda call: None
    again = judged(len(says), kind)
    assert again["judge_outcome"] == ["ok", "refused", "refused"] + ["ok"] * 6
    assert len(server.calls) == 9 + 6


def test_garbage_is_paid_for_three_times_at_most_and_a_higher_limit_retries_truncation(judged, server):
    server.script = lambda call: Say("?", ending="length" if call.number % 2 else "stop")
    for _ in range(4):
        samples = judged(2, concurrency=1)
    assert (len(server.calls), samples["judge_outcome"]) == (6, ["unparseable", "truncated"])
    server.script = lambda call: None
    assert judged(2, max_output_tokens=8000)["judge_outcome"] == ["unparseable", "ok"]


@pytest.mark.parametrize(
    "fault",
    [
        Say(status=503),
        Say(status=502, raw=b"<html>Bad gateway"),
        Say(raw=b"<html>Log in"),
        Say(raw=b"[1]"),
        Say(hang_up=True),
    ],
)
def test_transient_faults_are_retried(judged, server, kind, fault):
    server.script = lambda call: fault if call.number == 0 else None
    assert judged(1, kind)["judge_outcome"] == ["ok"]
    assert len(server.calls) == 2


def test_a_time_out_is_retried(judged, server, kind):
    over = threading.Event()
    server.script = lambda call: over.wait(20) and None if call.number == 0 else None
    assert judged(1, kind, timeout_s=0.7)["judge_outcome"] == ["ok"]
    assert server.in_flight >= 1  # the first call was given up, not waited for
    over.set()


@pytest.mark.parametrize(
    ("vendor", "limit"),
    [
        (
            "gemini",
            Say(status=429, error={"details": [{"@type": "google.rpc.RetryInfo", "retryDelay": "0.4s"}]}),
        ),
        ("gemini", Say(status=503, headers={"Retry-After": "0.4"})),
        ("openai", Say(status=429, headers={"Retry-After": "0.4"})),
        ("openai", Say(status=429, headers={"retry-after-ms": "400"})),
    ],
)
def test_a_retry_waits_as_long_as_the_server_asks(judged, server, vendor, limit):
    arrivals = []
    server.script = lambda call: arrivals.append(time.monotonic()) or (None if call.number else limit)
    assert judged(1, vendor)["judge_outcome"] == ["ok"]
    assert arrivals[1] - arrivals[0] >= 0.4


DAILY = [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}, {"retryDelay": "1s"}]


@pytest.mark.parametrize(
    ("vendor", "say", "cause"),
    [
        ("gemini", Say(status=429, error={"details": DAILY}), "daily quota"),
        ("gemini", Say(ending="PUP_LIMITED_DISABLED"), "account is restricted"),
        ("gemini", Say(status=404), "no such model"),
        ("openai", Say(status=429, error={"code": "insufficient_quota"}), "quota is used up"),
        ("openai", Say(status=429, error={"message": "Limit on requests per day (RPD)"}), "daily quota"),
        (
            "openai",
            Say(status=429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}),
            "asks for a wait",
        ),
    ],
)
def test_what_no_retry_can_mend_stops_at_once(judged, server, vendor, say, cause):
    server.script = lambda call: say
    with pytest.raises(ServiceError, match=cause):
        judged(3, vendor)
    assert len(server.calls) == 1


def test_a_bad_key_stops_at_once_and_is_not_shown(judged, server, kind):
    server.key = "another"
    with pytest.raises(ServiceError, match="refused the key") as caught:
        judged(3, kind)
    assert len(server.rejected) == 1 and KEY not in str(caught.value)


def test_a_server_that_only_the_recipe_names_gets_no_key(judged, server, kind, monkeypatch):
    monkeypatch.setattr("seamline.services.api_keys._THIS_MACHINE", ())
    variable = {"gemini": "GOOGLE_GEMINI_BASE_URL", "openai": "OPENAI_BASE_URL"}[kind]
    monkeypatch.delenv(variable, raising=False)
    with pytest.raises(ServiceError, match=f"sent a placeholder.*set {variable} to"):
        judged(1, kind)
    monkeypatch.setenv(variable, server.settings(kind)["base_url"])
    assert judged(1, kind)["judge_outcome"] == ["ok"]


def test_only_a_local_server_may_do_without_a_key(judged, server, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    monkeypatch.delenv("OPENAI_API_KEY")
    server.key = None
    with pytest.raises(InputError, match="Set GEMINI_API_KEY"):
        judged()
    assert judged(1, "openai", model="my-local-model")["judge_outcome"] == ["ok"]


def test_an_outage_stops_the_run_and_labels_nothing(judged, server, kind):
    server.script = lambda call: Say(status=500) if call.number else None
    with pytest.raises(ServiceError, match=r"3 questions in a row.*1 of 9"):
        judged(9, kind, retries=1, concurrency=1)
    assert len(server.calls) == 1 + 3 * 2


def test_a_run_with_no_reply_at_all_fails(judged, server):
    server.script = lambda call: Say(status=400, error={"message": "No such thinking level."})
    with pytest.raises(ServiceError, match="No such thinking level"):
        judged(2)


def test_a_server_that_is_gone_is_named_as_the_cause(judged, kind):
    with JudgeServer() as gone:
        address = gone.base_url(kind)
    with pytest.raises(ServiceError, match=r"no connection.*base_url"):
        judged(1, kind, base_url=address)


def test_calls_run_concurrently_within_the_bound(judged, server):
    together = threading.Barrier(3, timeout=30)
    server.script = lambda call: call.number and together.wait() * 0
    judged(7, concurrency=3)
    assert (server.most_in_flight, len(server.calls)) == (3, 7)


def test_dropped_audio_stops_the_run_and_never_becomes_a_label(judged, server, kind):
    server.usage, server.answer = "dropped", lambda call: deaf(call) | {"score": 0}
    with pytest.raises(ServiceError, match="no audio arrived"):
        judged(3, kind)
    assert len(server.calls) == 1
    server.usage, server.answer = "audio", deaf
    assert judged(3, kind)["score"] == [4, 4, 4]


def test_audio_that_is_dropped_midway_stops_the_run_too(judged, server):
    server.script = lambda call: Say(usage="dropped") if call.number == 2 else None
    with pytest.raises(ServiceError, match="no audio arrived"):
        judged(5, concurrency=1)
    assert len(server.calls) == 3


def test_a_blocked_prompt_with_no_audio_tokens_is_only_a_refusal(judged, server):
    server.script = lambda call: Say("", ending="blocked", usage="dropped")
    assert judged()["judge_outcome"] == ["refused"]


def test_vllms_count_of_audio_tokens_is_proof(judged, server):
    server.usage = "vllm"
    assert (judged(1, "openai")["judge_heard"], len(server.calls)) == (["usage"], 1)


@pytest.mark.parametrize("usage", ["totals", "none"])
def test_a_silent_server_proves_itself_once_before_the_run(judged, server, kind, usage):
    server.usage = usage
    assert judged(3, kind)["judge_heard"] == ["known_answer"] * 3
    assert [call.is_hearing_test for call in server.calls] == [False, True, True, False, False]
    judged(3, kind)
    assert len(server.calls) == 5


def test_the_hearing_test_sends_one_clip_where_the_run_does(judged, server):
    server.usage = "totals"
    judged(1, "openai", sample_type=CLIPS)
    assert [len(call.clips) for call in server.calls] == [1] * 7


def first_clip_only(call):
    call.clips = call.clips[:1] * len(call.clips)
    return listen(call)


def lucky_once(call):
    return {"clip_1": "tone", "clip_2": "speech", "clip_3": "hiss"} if call.is_hearing_test else deaf(call)


@pytest.mark.parametrize("answer", [deaf, first_clip_only, lucky_once])
def test_a_silent_server_that_cannot_hear_gives_no_label(judged, server, answer):
    server.usage, server.answer = "totals", answer
    with pytest.raises(ServiceError, match="failed the known-answer test"):
        judged(3, "openai")
    assert sum(not call.is_hearing_test for call in server.calls) == 1
    server.usage, server.answer = "audio", lambda call: deaf(call) | {"score": 1}
    assert judged(3, "openai")["score"] == [1, 1, 1]
