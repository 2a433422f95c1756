"""A whole build through a speech server and a judge on 127.0.0.1."""

import json
import subprocess
import sys
import threading

from fakes.judge_server import KEY, JudgeServer, Say
from fakes.speech_server import SpeechServer
from support import cli, write_recipe


def test_rate_limits_a_kill_and_a_prune_cost_nothing_twice_and_show_no_key(tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    limited, waiting = {"message": f"Slow down, {KEY}."}, threading.Event()

    def speech(number):
        return None if number % 3 else (429, json.dumps({"error": limited}).encode())

    def judging(call):
        if call.number == 3:  # the build is killed while it waits, with two answers paid for
            waiting.set()
            return Say(status=429, error=limited, headers={"retry-after": "200"})
        if call.number % 4 == 1:
            return Say(status=429, error=limited, headers={"retry-after-ms": "1"})
        return None

    plans = [{"id": f"p{n}", "parts": [{"text": f"A {n}."}, {"text": f"B {n}."}]} for n in range(4)]
    (tmp_path / "plans.yaml").write_text(json.dumps(plans))
    with SpeechServer(speech) as speaker, JudgeServer(script=judging) as judge:
        judge.answer = lambda call: {"score": 3, "same_speaker": True, "discontinuity": "mild", "why": KEY}
        tts = {"kind": "openai", "model": "m", "voices": ["a"], "base_url": speaker.url}
        recipe = write_recipe(
            tmp_path,
            source={"kind": "generate", "path": "plans.yaml", "license": "cc0-1.0", "tts": tts},
            judge=judge.settings("openai", concurrency=1),
        )
        cache = ["--cache", str(tmp_path / "cache")]
        words = ["build", str(recipe), "-o", str(tmp_path / "out"), "--workers", "1", "--json", *cache]
        with (
            (tmp_path / "killed.log").open("w") as log,
            subprocess.Popen([sys.executable, "-m", "seamline", *words], stdout=log, stderr=log) as process,
        ):
            reached = waiting.wait(240)
            process.kill()
        assert reached
        runs = [cli("cache", "--prune", *cache), cli(*words), cli("cache", "--prune", *cache), cli(*words)]

    assert [run.code for run in runs] == [0] * 4 and runs[1].json["digest"] == runs[3].json["digest"]
    assert sorted(request["input"] for request in speaker.billed) == [
        f"{p} {n}." for p in "AB" for n in range(4)
    ]
    assert sum(bool(call.billed) for call in judge.calls) == runs[3].json["samples"] == 4
    assert not any(KEY in run.out + run.err for run in runs)
    assert not [path for path in tmp_path.rglob("*") if path.is_file() and KEY.encode() in path.read_bytes()]
