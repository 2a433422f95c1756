from datetime import UTC, datetime

import numpy as np
import pytest

import planted
from fakes.judge_server import KEY, JudgeServer
from seamline.audio.pcm import to_int16
from seamline.engine.audio import Stored, store_audio
from seamline.engine.runner import Engine
from seamline.pipeline.samples import Working
from seamline.sample_types import TRANSITIONS
from seamline.services import prices, retry
from seamline.stages.label.judge.settings import JudgeSettings
from seamline.stages.label.judge.stage import Judge
from seamline.stages.label.ratings import LabelFields
from support import RATE, speech


@pytest.fixture(autouse=True)
def _keys(monkeypatch):
    monkeypatch.setenv("GEMINI_API_KEY", KEY)
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    monkeypatch.setattr(retry, "FIRST_BACKOFF_S", 0.001)
    monkeypatch.setattr(prices, "now", lambda: datetime(2026, 12, 25, tzinfo=UTC))


@pytest.fixture(params=["gemini", "openai"])
def kind(request):
    return request.param


@pytest.fixture
def server():
    with JudgeServer() as running:
        yield running
    assert not [reason for reason in running.rejected if reason.startswith("invalid request")]


@pytest.fixture
def engine(tmp_path):
    return Engine(tmp_path / "cache", workers=1)


@pytest.fixture
def judged(server, engine):
    """Judge `count` samples whose part A lasts 0.3 s and part B 0.6 s."""

    def run(count=1, kind="gemini", *, sample_type=TRANSITIONS, **settings):
        rows = []
        for index in range(count):
            a, b = speech(0.3, 2 * index), speech(0.6, 2 * index + 1)
            sounds = {"partA": a, "partB": b, "concat": np.concatenate([a, b]), "audio": b}
            audio = {
                Working(name): Stored.of(store_audio(engine.store, to_int16(sounds[name]), RATE))
                for name in sample_type.members
            }
            rows.append({"uid": f"uid{index}", "arm": "secret_arm"} | audio)
        samples = planted.table(sample_type, rows, sample_rate=RATE)
        own = Engine(engine.store.root, workers=1)  # each run has a budget of its own
        samples = planted.run(samples, Judge, JudgeSettings(**server.settings(kind, **settings)), own)
        return planted.run(samples, LabelFields)

    return run
