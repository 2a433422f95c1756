"""The trainers of the two phases. Both score answers as trees, which is what lets a CPU do this."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import asdict
from statistics import fmean
from typing import Any

import numpy as np
import torch
from datasets import Dataset
from transformers import Trainer, TrainingArguments
from trl import GRPOConfig, GRPOTrainer

from seamline.models.chat.lessons import SETTINGS, Example
from seamline.models.chat.likelihood import Tokens, answer_odds, prompt_tokens, score, spellings

Batches = Sequence[Sequence[Example]]
Reward = Callable[..., list[float]]


def _on_one_device(arguments: TrainingArguments) -> TrainingArguments:
    """Use one GPU. With several, the trainer would merge our batches into one step."""
    arguments._n_gpu = min(1, arguments.n_gpu)
    return arguments


class WarmStart(Trainer):  # type: ignore[misc]
    """Supervised: the right answer, then the end of the reply. `reward` is its probability."""

    reward: float

    def __init__(self, model: Any, tokenizer: Any, batches: Batches, arguments: dict[str, Any]) -> None:
        self._tokenizer = tokenizer
        config = TrainingArguments(
            **arguments, per_device_train_batch_size=1, train_sampling_strategy="sequential"
        )
        super().__init__(
            model,
            _on_one_device(config),
            train_dataset=list(batches),
            data_collator=lambda steps: {"examples": steps[0]},
        )

    def compute_loss(self, model: Any, inputs: dict[str, Any], *_: Any, **__: Any) -> Any:
        examples, tokenizer = inputs["examples"], self._tokenizer
        pairs = [
            (
                prompt_tokens(tokenizer, example.prompt),
                (*tokenizer.encode(example.answer, add_special_tokens=False), tokenizer.eos_token_id),
            )
            for example in examples
        ]
        logps = torch.stack([token_scores[:, 0].sum() for token_scores in score(self.model, pairs)])
        self.reward = logps.detach().exp().mean().item()
        return -logps.mean()


class Grpo(GRPOTrainer):  # type: ignore[misc]
    """TRL's GRPO, with answers drawn from the choices by their likelihood, and no reference model.

    A group's advantages sum to 0, so the gradient is that of the policy that is held to the choices.
    """

    reward: float

    def __init__(
        self,
        model: Any,
        tokenizer: Any,
        batches: Batches,
        arguments: dict[str, Any],
        choices: Sequence[str],
        reward: Reward,
    ) -> None:
        self._answers = list(spellings(tokenizer, choices))

        def label_reward(completions: list[str], answer: list[str], **_: Any) -> list[float]:
            rewards = reward(completions, answer, [choices] * len(answer))
            self.reward = fmean(rewards)
            return rewards

        config = GRPOConfig(
            **arguments,
            per_device_train_batch_size=len(batches[0]) * SETTINGS["group"],
            num_generations=SETTINGS["group"],
            max_completion_length=max(map(len, self._answers)),
            shuffle_dataset=False,
            beta=0.0,
            loss_type="dr_grpo",  # it weighs a long label like a short one
        )
        prompts = Dataset.from_list([asdict(example) for batch in batches for example in batch])
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "You are using 'rollout_func'")
            super().__init__(
                model,
                label_reward,
                _on_one_device(config),
                prompts,
                processing_class=tokenizer,
                rollout_func=self._draw,
            )

    def _send_telemetry(self) -> None:
        """TRL would report every run to the Hub, whatever `report_to` says."""

    def create_model_card(self, *_: Any, **__: Any) -> None:
        """A checkpoint needs none."""

    def _draw(self, prompts: list[str], _: Any) -> dict[str, Any]:
        asked = [prompt_tokens(self.processing_class, prompt) for prompt in prompts]
        random = np.random.default_rng([SETTINGS["seed"], self.state.global_step])
        drawn = [random.choice(len(odds), p=odds) for odds in answer_odds(self.model, asked, self._answers)]
        return {
            "prompt_ids": [list(tokens) for tokens in asked],
            "completion_ids": [list(self._answers[index]) for index in drawn],
            "logprobs": None,
        }

    def _get_per_token_logps_and_entropies(
        self, model: Any, input_ids: Any, attention_mask: Any, logits_to_keep: int, *_: Any, **__: Any
    ) -> tuple[Any, Any, None]:
        """TRL's own figures, without running a prompt again for each answer of its group."""

        def unpadded(part: slice) -> list[Tokens]:
            rows = zip(input_ids[:, part], attention_mask[:, part].bool(), strict=True)
            return [tuple(tokens[real].tolist()) for tokens, real in rows]

        prompts, answers = unpadded(slice(-logits_to_keep)), unpadded(slice(-logits_to_keep, None))
        scored = score(self.model, list(zip(prompts, answers, strict=True)))
        padded = torch.stack(
            [
                torch.nn.functional.pad(token_scores, (0, 0, 0, logits_to_keep - len(token_scores)))
                for token_scores in scored
            ]
        )
        return padded[..., 0], padded[..., 1], None
