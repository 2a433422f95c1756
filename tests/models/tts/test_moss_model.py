"""How MOSS-TTS is loaded, held and let go."""

import gc
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from fakes import tiny_moss
from fakes.steps import WhoRuns
from seamline.engine.runner import Engine
from seamline.errors import ServiceError
from seamline.models.tts.backend import Request
from seamline.sources.generate.takes import Order, Speak

SETS = [{"Anger": 0.5}, {"Fear": 0.25, "Relief": 1.0}, {}, {"Relief": 0.75}, {"Anger": 1.0, "Relief": 0.5}]


def orders(count):
    return [Order(str(n), Request((str(n),), seed=n, adapters=SETS[n % len(SETS)])) for n in range(count)]


def alive():
    return sum(type(item).__name__ == "Actor" for item in gc.get_objects())


def test_the_stand_in_refuses_autoprocessor_as_the_real_code_does(moss_keys, log):
    from transformers import AutoProcessor

    with pytest.raises(TypeError, match="revision"):
        AutoProcessor.from_pretrained(
            moss_keys["model"], trust_remote_code=True, codec_path=moss_keys["codec"]["model"]
        )


def test_it_holds_one_takes_adapters_avoids_cudnn_and_goes_when_its_step_is_over(actor, log, tmp_path):
    import torch

    with Engine(tmp_path / "cache", workers=1) as engine:
        engine.map(Speak(actor()), orders(3))
        engine.map(Speak(actor()), orders(6))
        assert len(tiny_moss.calls(log.with_suffix(".loads"))) == 1
        before = alive()
        engine.map(WhoRuns(), [1])
        assert alive() == before - 1
    calls = tiny_moss.calls(log)
    assert [call["adapters"] for call in calls] == [*SETS, SETS[0]]
    assert [call["adapters_held"] for call in calls] == [1, 2, 0, 1, 2, 1]
    assert not any(call["cudnn_attention"] for call in calls) and torch.backends.cuda.cudnn_sdp_enabled()


def test_two_threads_never_get_each_others_adapters_or_seed(actor, log, tmp_path, monkeypatch):
    monkeypatch.setenv("TINY_MOSS_SECONDS", "0.02")
    step, engine = Speak(actor()), Engine(tmp_path / "cache", workers=1)
    with engine, ThreadPoolExecutor(2) as threads:
        list(threads.map(lambda order: engine.map(step, [order]), orders(10)))
    made = {int(call["text"]): (call["seed"], call["adapters"]) for call in tiny_moss.calls(log)}
    assert made == {n: (n, SETS[n % len(SETS)]) for n in range(10)}


@pytest.mark.parametrize(
    ("part", "renamed", "lacks"),
    [
        ("model", {"embedding.weight": "head.weight"}, "embedding.weight"),
        ("codec", {"step": "other"}, "step"),
    ],
)
def test_a_weight_that_would_be_random_is_refused(actor, moss_keys, tmp_path, part, renamed, lacks):
    from safetensors.torch import load_file, save_file

    source = moss_keys["model"] if part == "model" else moss_keys["codec"]["model"]
    folder = shutil.copytree(source, tmp_path / "changed")
    weights = load_file(folder / "model.safetensors")
    save_file(
        {renamed.get(name, name): x.clone() for name, x in weights.items()}, folder / "model.safetensors"
    )
    keys = {"model": str(folder)}
    with pytest.raises(ServiceError, match=f"lack 1 weights, such as {lacks}"):
        actor(**keys if part == "model" else {"codec": keys}).speak(Request(("A.",), 0), None)
