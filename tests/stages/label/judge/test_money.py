import io
import json
import re
import shutil
import threading
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pytest
import soundfile

import planted
from fakes.judge_server import Say
from seamline.engine.audio import Stored, store_audio
from seamline.errors import InputError, ServiceError
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Working
from seamline.pipeline.stage import Forecast
from seamline.sample_types import CLIPS, TRANSITIONS
from seamline.services import prices
from seamline.services.budget import Budget, BudgetSpent
from seamline.stages.label.judge.question import prompt_for
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.judge.stage import Judge
from seamline.stages.label.rubric import load_rubric

KEPT = Path(__file__).parent / "kept"
PRICES = {"gemini": (0.75, 0.75, 3.75), "openai": (2.5, 32, 10)}


def bill(server):
    """What the vendor would charge, from the server's own counts."""
    total = 0
    for call in server.calls:
        (text, audio, output), n = PRICES[call.kind], call.billed
        total += n["text"] * text + n["audio"] * audio + (n["output"] + n["thinking"]) * output
    return total / 1e6


def test_spending_counts_text_audio_and_thinking(judged, server, kind):
    server.thinking = 3000
    note = judged(2, kind).record.summary.notes[0]
    assert float(re.search(r"\$([\d.]+)", note)[1]) == pytest.approx(bill(server), abs=5e-5)


def test_the_cap_holds_with_calls_in_flight_and_a_rerun_pays_for_the_rest(judged, server, kind):
    server.thinking = 4096 - 40  # every reply runs to its limit
    cap = {"gemini": 0.07, "openai": 0.19}[kind]  # four calls and a bit
    with pytest.raises(ServiceError, match=r"budget of \$0\.\d+ is reached.*4 of 7"):
        judged(7, kind, budget_usd=cap, concurrency=8)
    assert len(server.calls) == 4 and bill(server) <= cap
    samples = judged(7, kind, budget_usd=cap)
    assert len(server.calls) == 7 and None not in samples["score"]


def test_the_cap_holds_when_the_price_doubles_during_a_run(judged, server, monkeypatch):
    day = [datetime(2026, 12, 31, 23, 59, tzinfo=UTC), datetime(2027, 1, 1, tzinfo=UTC)]
    monkeypatch.setattr(prices, "now", lambda: day[len(server.calls) > 1])
    server.thinking = 4096 - 40  # 1.6 cents a call, and then 3.2
    with pytest.raises(ServiceError, match="budget"):
        judged(7, budget_usd=0.1, concurrency=1)
    assert len(server.calls) == 3


def test_a_model_whose_audio_has_no_listed_price_needs_one(judged):
    with pytest.raises(InputError, match="No price is known"):
        judged(1, "openai", model="gpt-4o-mini", budget_usd=1)


def test_calls_are_capped_too_and_a_rate_limit_uses_up_none(judged, server):
    server.script = lambda call: Say(status=429) if call.number == 1 else None
    with pytest.raises(ServiceError, match=r"limit of 3 calls.*3 of 5"):
        judged(5, "openai", model="my-own", max_calls=3)
    assert len(server.calls) == 3 + 1


def test_a_model_with_no_price_has_a_cap_on_calls_by_default(judged, server, monkeypatch):
    monkeypatch.setattr("seamline.stages.label.judge.settings.DEFAULT_CALLS", 2)
    with pytest.raises(ServiceError, match="limit of 2 calls"):
        judged(3, "openai", model="my-own")
    assert len(server.calls) == 2


def test_a_budget_below_one_call_calls_nothing(judged, server):
    with pytest.raises(ServiceError, match="budget"):
        judged(budget_usd=0.001)
    assert not server.calls


@pytest.mark.parametrize(("fault", "calls"), [(Say(hang_up=True), 2), (Say(status=429), 5)])
def test_an_attempt_that_may_have_been_billed_counts_in_full(judged, server, fault, calls):
    server.script = lambda call: fault
    with pytest.raises(ServiceError):
        judged(budget_usd=0.04)
    assert len(server.calls) == calls


def test_what_is_held_is_handed_back_to_a_waiting_call():
    budget = Budget(10)
    first = budget.reserve(6)
    second = threading.Thread(target=lambda: budget.settle(budget.reserve(6), 6, 5))
    second.start()
    second.join(0.05)
    assert second.is_alive()
    budget.settle(first, 6, 1)
    second.join()
    assert budget.spent == 6
    with pytest.raises(BudgetSpent):
        budget.reserve(6)


def test_a_server_that_bills_beyond_the_limit_raises_what_is_held():
    budget = Budget(10)
    budget.settle(budget.reserve(1), 1, 4)
    assert budget.reserve(1) == 4


def test_a_budget_needs_prices_and_a_recipe_can_give_them(judged, server):
    with pytest.raises(InputError, match="No price is known for new-model"):
        judged(model="new-model", budget_usd=1)
    samples = judged(model="new-model", budget_usd=5, prices={"text": 0, "output": 1000})
    assert "1 call for $0.2400" in samples.record.summary.notes[0]


def test_the_preview_is_near_the_bill_and_calls_nothing(judged, server, kind):
    forecast = Forecast(3, 3, 0.9, [])
    Judge(JudgeSettings(**server.settings(kind)), Context(TRANSITIONS)).forecast(forecast)
    plan = forecast.summary["judge"]
    assert (plan["calls"], plan["prices_as_of"], server.calls) == (3, "2026-12-25", [])
    server.thinking = 560
    judged(3, kind)
    assert plan["estimated_cost_usd"] == pytest.approx(bill(server), rel=0.05)
    assert plan["prompt"].replace("<audio>", "").split() == server.calls[0].text.split()


@pytest.mark.parametrize(
    ("change", "calls"),
    [
        ({"budget_usd": 0, "concurrency": 9, "timeout_s": 5, "retries": 0, "max_output_tokens": 9000}, 0),
        ({"model": "gemini-3.7-flash"}, 1),
        ({"temperature": 1}, 1),
        ({"thinking": "high"}, 1),
        ({"rubric": "Be strict."}, 1),
    ],
)
def test_only_what_shapes_an_answer_makes_it_stale(judged, server, tmp_path, change, calls):
    if "rubric" in change:
        (tmp_path / "mine.md").write_text(change["rubric"])
        change = {"rubric": tmp_path / "mine.md"}
    judged()
    judged(**change)
    assert len(server.calls) == 1 + calls


def test_two_runs_at_once_pay_once(judged, server):
    runs = [threading.Thread(target=judged, args=(3,)) for _ in range(2)]
    for run in runs:
        run.start()
    for run in runs:
        run.join()
    assert len(server.calls) == 3


def test_a_damaged_answer_is_asked_again_and_a_newer_format_is_refused(judged, server, engine):
    judged()
    (path,) = engine.store.paid.rglob("*.json")
    path.write_text(path.read_text().replace("sounds like", "sounds unlike"))
    assert "unlike" not in judged()["why"][0] and len(server.calls) == 2
    path.write_text(json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="upgrade Seamline"):
        judged()


def ramp(engine, level=None):
    pcm = (np.arange(8000) % 100 * 50).astype("<i2")
    soundfile.write(buffer := io.BytesIO(), pcm, 16_000, format="FLAC", compression_level=level)
    stored = store_audio(engine.store, pcm, 16_000, None if level is None else buffer.getvalue())
    return planted.table(CLIPS, [{"uid": "u", Working("audio"): Stored.of(stored)}], sample_rate=16_000)


def test_an_answer_kept_from_format_1_is_still_found_and_needs_no_key(server, engine, monkeypatch):
    monkeypatch.delenv("GEMINI_API_KEY")
    shutil.copytree(KEPT / "paid", engine.store.paid)
    samples = planted.run(ramp(engine), Judge, JudgeSettings(**server.settings()), engine)
    assert {rating["dimension"]: rating["value"] for rating in samples.record.contents.ratings}["score"] == 4


def test_a_kept_answer_is_found_for_the_same_samples_in_other_bytes(server, engine):
    shutil.copytree(KEPT / "paid", engine.store.paid)
    ours, copied = ramp(engine), ramp(engine, level=0)
    assert ours.audio("audio") != copied.audio("audio")
    copied = planted.run(copied, Judge, JudgeSettings(**server.settings()), engine)
    assert copied["judge_outcome"] == ["ok"] and not server.calls


def test_the_default_prompt_stays_as_it_is_since_a_change_makes_users_pay_again():
    assert prompt_for(load_rubric(None, TRANSITIONS), TRANSITIONS).sha256.startswith("1a924d80c3050995")
