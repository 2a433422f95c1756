"""Scoring answers as trees, training, and adapters, with tiny models under the real libraries."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from transformers import AutoConfig, AutoModelForCausalLM

from seamline.engine import upkeep
from seamline.engine.store import Store
from seamline.errors import InputError, SeamlineError
from seamline.models.chat import likelihood, local, training
from seamline.models.chat.lessons import Example, Lessons
from seamline.studies.probe.reward import label_reward

KEPT = Path(__file__).with_name("kept")
CHOICES = ("no", "yes")
BATCH = [Example("pitch high", "yes"), Example("pitch very low", "no")]


@pytest.fixture
def base():
    return local.locate_chat(str(KEPT / "tiny-chat"), None)


@pytest.mark.parametrize(
    ("kind", "options"),
    # With a window shorter than the prompt, or with ALiBi, a tree would give other figures.
    [*((model, {}) for model in likelihood.TREE_MODELS), ("mistral", {"sliding_window": 2}), ("bloom", {})],
)
def test_a_tree_gives_what_each_sequence_gives_alone(kind, options, monkeypatch):
    monkeypatch.setattr(likelihood, "_FULL_TREE", 8)
    sizes = {"hidden_size": 8, "intermediate_size": 8, "head_dim": 4, "vocab_size": 12, "pad_token_id": 0}
    sizes |= dict.fromkeys(("num_hidden_layers", "num_attention_heads", "num_key_value_heads"), 2)
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, **sizes, **options, initializer_range=0.5)
    model = AutoModelForCausalLM.from_config(config).eval()
    prompts = [(1, 2, 3, 4), (5, 6), (1, 2, 7, 4, 8), (1, 2), (1, 2, 3, 4)]
    pairs = [(prompt, answer) for prompt in prompts for answer in [(9,), (3, 4), (3, 11, 2), (10, 4)]]
    for (prompt, answer), got in zip(pairs, likelihood.score(model, pairs), strict=True):
        logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        alone = torch.distributions.Categorical(logits=logits)
        wanted = torch.stack([alone.log_prob(torch.tensor(answer)), alone.entropy()], 1)
        torch.testing.assert_close(got, wanted, atol=1e-4, rtol=0)


def test_a_choice_that_begins_another_must_end_the_reply(base):
    tokenizer, _ = local.load_chat(base)
    spelled = likelihood.spellings(tokenizer, ["no", "no pitch"])
    assert {tokenizer.decode(tokens): choice for tokens, choice in spelled.items()} == {
        "no <end>": "no",
        "No <end>": "no",
        "no pitch": "no pitch",
        "No pitch": "no pitch",
    }


def test_our_grpo_scores_a_group_as_trl_does(base, tmp_path):
    from trl import GRPOTrainer

    from seamline.models.chat.trainers import Grpo

    tokenizer, model = local.load_chat(base)
    arguments = {"output_dir": tmp_path, "use_cpu": True, "bf16": False, "report_to": "none"}
    trainer = Grpo(model, tokenizer, [BATCH], arguments, CHOICES, label_reward)
    tokens = torch.tensor([[1, 7, 8, 2, 3, 1], [7, 11, 9, 2, 12, 13], [7, 11, 9, 2, 4, 1]])
    mask = torch.tensor([[0, 1, 1, 1, 1, 0], [1, 1, 1, 1, 1, 1], [1, 1, 1, 1, 1, 0]])
    ours, theirs = (
        kind._get_per_token_logps_and_entropies(trainer, model, tokens, mask, 2, compute_entropy=True)[:2]
        for kind in (Grpo, GRPOTrainer)
    )
    torch.testing.assert_close(ours, tuple(values * mask[:, -2:] for values in theirs), atol=1e-4, rtol=0)


@pytest.mark.parametrize("phase", ["warm_start", "grpo"])
def test_training_favours_the_right_answer_and_resumes_to_the_same_bytes(phase, base, tmp_path, monkeypatch):
    lessons = Lessons(CHOICES, {phase: [[Example(prompt, "yes")] for prompt in ("pitch high", "low")]}, BATCH)
    steps, after_step = [], training._Phase._after_step

    def killed_once(self, step, reward):
        steps.append(step)
        if steps == [1, 2]:
            raise KeyboardInterrupt
        return after_step(self, step, reward)

    def train(cache):
        (tmp_path / cache).mkdir(exist_ok=True)
        return training.train(Store(tmp_path / cache), base, lessons, label_reward, "test")

    whole = train("whole")
    monkeypatch.setattr(training._Phase, "_after_step", killed_once)
    with pytest.raises(KeyboardInterrupt):
        train("killed")
    abandoned = Store(shutil.copytree(tmp_path / "killed", tmp_path / "abandoned"))
    (damaged,) = shutil.copytree(tmp_path / "killed", tmp_path / "damaged").rglob("*.zip")
    damaged.write_bytes(damaged.read_bytes().replace(b"lora_A", b"lora_C", 1))
    assert train("killed") == train("killed") == whole
    assert steps == [1, 2, 2]
    assert train("damaged") == whole
    assert steps == [1, 2, 2, 1, 2]
    assert upkeep.usage(abandoned)["bytes"] == upkeep.prune(abandoned)["bytes"] > 0
    assert not list(tmp_path.rglob("*.zip"))

    from peft import LoraConfig, get_peft_model

    tokenizer, model = local.load_chat(base)
    asked = [likelihood.prompt_tokens(tokenizer, "pitch high")], [(3,), (5,), (4,), (6,)]  # yes, Yes, no, No
    before = likelihood.answer_odds(model, *asked)[0, :2].sum()
    training.set_weights(model := get_peft_model(model, LoraConfig(**whole.lora)), whole.weights[phase])
    assert likelihood.answer_odds(model, *asked)[0, :2].sum() > before


def test_a_kept_adapter_still_opens_and_peft_reads_it_alike(base):
    from peft import PeftModel

    adapter = local.locate_chat(str(KEPT / "adapter-1"), None)
    assert (adapter.record.label, adapter.record.choices) == ("sarcasm", ["no", "yes"])
    tokens, (_, plain) = torch.tensor([[7, 8, 1, 2]]), local.load_chat(base)
    before, ours = plain(tokens).logits, local._load(adapter)[1](tokens).logits
    torch.testing.assert_close(ours, PeftModel.from_pretrained(plain, KEPT / "adapter-1")(tokens).logits)
    assert not torch.allclose(ours, before, atol=1e-3)


@pytest.mark.parametrize(
    ("file", "change", "message"),
    [
        ("adapter-1/seamline.json", {"format_version": 2}, "upgrade Seamline"),
        ("adapter-1/seamline.json", {"weights_sha256": "0"}, "is not the one"),
        ("adapter-1/adapter_config.json", {"base_model_name_or_path": "gone"}, "does not exist"),
        ("adapter-1/adapter_config.json", {"target_modules": ["q_proj"]}, "disagree on"),
        ("tiny-chat/config.json", {"rms_norm_eps": 1.0}, "holds other files"),
    ],
)
def test_an_adapter_that_is_not_what_it_says_is_refused(file, change, message, tmp_path):
    path = shutil.copytree(KEPT, tmp_path / "kept") / file
    path.write_text(json.dumps(json.loads(path.read_bytes()) | change))
    with pytest.raises(SeamlineError, match=message):
        local._load(local.locate_chat(str(tmp_path / "kept/adapter-1"), None))


def test_an_adapter_from_another_trainer_is_told_how_to_get_in(tmp_path):
    folder = shutil.copytree(
        KEPT / "adapter-1", tmp_path / "own", ignore=shutil.ignore_patterns("seamline.*")
    )
    with pytest.raises(InputError, match="merge_and_unload"):
        local.locate_chat(str(folder), None)


def test_training_without_its_extra_says_what_to_install(monkeypatch):
    monkeypatch.setattr("seamline.errors.is_installed", lambda module: module != "trl")
    with pytest.raises(InputError, match=r"seamline\[train\]"):
        training.require_training()
