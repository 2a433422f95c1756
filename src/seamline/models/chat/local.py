"""A chat model run with transformers."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass
from itertools import groupby
from typing import Any

from seamline.engine import model_cache
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import InputError, require
from seamline.models.chat import TEMPERATURE, Turn
from seamline.models.chat.adapter import CONFIG, RECORD, Adapter, locate_adapter, merged
from seamline.models.chat.likelihood import likeliest
from seamline.models.device import choose_device, choose_precision, on_cpu
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located, locate, locate_transformers


def locate_chat(model: str, revision: str | None) -> Located | Adapter:
    require("transformers", "models", "A local language model")
    require("torch", "models", "A local language model")
    alternatives = "For a model on a chat server, give --base-url."
    settings = locate(model, revision, ("*.json",), alternatives=alternatives)
    if (settings.folder / RECORD).is_file():
        return locate_adapter(model, settings.commit)
    if (settings.folder / CONFIG).is_file() and not (settings.folder / "config.json").is_file():
        raise InputError(
            f"{model} is an adapter with no {RECORD} to pin its base. Merge it into that base with peft's "
            "`merge_and_unload`, and probe the folder where you save the model and its tokenizer."
        )
    return locate_transformers(model, settings.commit, alternatives=alternatives)


def precision() -> str:
    # On a CPU, bfloat16 would let a reply depend on the other prompts in its batch.
    return "float32" if on_cpu() else choose_precision("auto")


def load_chat(located: Located) -> tuple[Any, Any]:
    import torch
    from transformers import AutoModelForCausalLM, AutoTokenizer

    with loading(located):
        tokenizer = AutoTokenizer.from_pretrained(
            located.folder, padding_side="left", trust_remote_code=False
        )
        if not tokenizer.chat_template:
            raise InputError(f"{located.name} has no chat template. Use an instruction-tuned model.")
        tokenizer.pad_token = tokenizer.pad_token or tokenizer.eos_token
        dtype = getattr(torch, precision())
        model = pretrained(AutoModelForCausalLM, located, dtype=dtype, trust_remote_code=False)
    return tokenizer, model.to(choose_device())


@model_cache.for_one_step
def _load(located: Located | Adapter) -> tuple[Any, Any]:
    if isinstance(located, Located):
        return load_chat(located)
    tokenizer, model = load_chat(located.base)
    return tokenizer, merged(model, located.located)


def _sampler(turns: Sequence[Turn]) -> Callable[[Any, Any], Any]:
    """The largest of logits plus Gumbel noise is a sample, and each row can have its own seed."""
    import torch

    generators = [torch.Generator().manual_seed(turn.seed) for turn in turns]

    def add_noise(_: Any, logits: Any) -> Any:
        uniform = torch.stack([torch.rand(logits.shape[1], generator=generator) for generator in generators])
        return logits / TEMPERATURE - uniform.clamp_min(1e-20).log().neg().log().to(logits.device)

    return add_noise


@dataclass(frozen=True)
class LocalChat(Step[Turn]):
    """A turn with choices gets the likeliest of them, and any other a sampled reply."""

    name = "chat"
    version = 2
    title = "Asking the model"
    batch = 16

    located: Located | Adapter

    def libraries(self) -> Sequence[str]:
        return ("torch", "transformers")

    def settings(self) -> Any:
        return {"model": self.located.pin(), "temperature": TEMPERATURE, "precision": precision()}

    def inputs(self, item: Turn) -> Any:
        return (item.prompt, item.choices) if item.choices else asdict(item)

    def parallel(self) -> bool:
        return False  # one copy of a language model is all that most machines can hold

    def run(self, store: Store, item: Turn) -> Result:
        return next(self.run_batch(store, [item]))

    def run_batch(self, store: Store, items: Sequence[Turn]) -> Iterator[Result]:
        for _, alike in groupby(items, lambda turn: (turn.max_tokens, turn.choices)):
            yield from ({"text": text.strip()} for text in self._generate(list(alike)))

    def _generate(self, turns: Sequence[Turn]) -> list[str]:
        from transformers import LogitsProcessorList

        tokenizer, model = _load(self.located)
        if choices := turns[0].choices:
            return likeliest(model, tokenizer, [turn.prompt for turn in turns], choices)
        prompts = tokenizer.apply_chat_template(
            [turn.messages for turn in turns],
            add_generation_prompt=True,
            enable_thinking=False,
            padding=True,
            return_dict=True,
            return_tensors="pt",
        ).to(model.device)
        start = prompts["input_ids"].shape[1]
        ends = model.generation_config.eos_token_id or []
        tokens = model.generate(
            **prompts,
            do_sample=False,
            num_beams=1,
            repetition_penalty=1.0,
            max_new_tokens=turns[0].max_tokens,
            eos_token_id=[tokenizer.eos_token_id, *(ends if isinstance(ends, list) else [ends])],
            pad_token_id=tokenizer.pad_token_id,
            logits_processor=LogitsProcessorList([_sampler(turns)]),
        )
        return list(tokenizer.batch_decode(tokens[:, start:], skip_special_tokens=True))
