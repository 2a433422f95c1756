"""Train a LoRA adapter through its phases. A finished phase is cached, and a stopped one resumes."""

import math
from collections.abc import Callable
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from filelock import FileLock

from seamline.engine import model_cache
from seamline.engine.store import Store
from seamline.errors import InputError, require
from seamline.io import progress
from seamline.io.canonical import fingerprint
from seamline.models.chat.adapter import lora_weights, set_weights
from seamline.models.chat.checkpoint import Checkpoint, History
from seamline.models.chat.lessons import GRPO, PHASE_NAMES, SETTINGS, Lessons, Trained
from seamline.models.chat.likelihood import likeliest
from seamline.models.chat.local import load_chat, precision
from seamline.models.device import on_cpu
from seamline.models.location import Located

LIBRARIES = ("torch", "transformers", "peft", "trl")
_STEP, _VERSION = "lora", 1
_STEPS_BETWEEN_CHECKPOINTS = 5


def require_training() -> None:
    for module in LIBRARIES:
        require(module, "train", "Training an adapter")


def train(
    store: Store, base: Located, lessons: Lessons, reward: Callable[..., list[float]], title: str
) -> Trained:
    key = fingerprint(
        _VERSION, base.pin(), precision(), SETTINGS, [version(library) for library in LIBRARIES]
    )
    key = fingerprint(key, lessons.choices, [asdict(example) for example in lessons.validation])
    done: dict[str, Any] = {"history": []}
    weights: dict[str, bytes] = {}
    for phase, batches in lessons.phases.items():
        key = fingerprint(key, phase, [[asdict(example) for example in batch] for batch in batches])
        # Named like a step's result, so that `seamline cache` counts and prunes one that was abandoned.
        checkpoint = Checkpoint(store.steps / f"{_STEP}_checkpoint" / f"{key}.zip")
        with FileLock(checkpoint.path.with_suffix(".lock")):
            if (found := store.recall(_STEP, key)) is None:
                start = store.get(done["weights"]) if weights else None
                with (
                    TemporaryDirectory() as scratch,
                    progress.bar(f"{title}: {PHASE_NAMES[phase]}", len(batches)) as advance,
                ):
                    run = _Phase(phase, lessons, checkpoint, Path(scratch), list(done["history"]), advance)
                    lora, learnt = run.train(base, start, reward)
                found = {"lora": lora, "weights": store.put(learnt), "history": run.history}
                store.remember(_STEP, key, found)
            checkpoint.path.unlink(missing_ok=True)
        done = found
        weights[phase] = store.get(done["weights"])
    return Trained(done["lora"], weights, done["history"])


def _lora(model: Any) -> dict[str, Any]:
    """Every linear layer in the upper blocks."""
    import torch

    count = model.config.get_text_config().num_hidden_layers
    upper = {str(layer) for layer in range(count - math.ceil(count * SETTINGS["upper_layers"]), count)}
    targets = {
        name: not isinstance(module, torch.nn.Linear)  # GPT-2's Conv1D holds its weights transposed
        for name, module in model.named_modules()
        if (isinstance(module, torch.nn.Linear) or type(module).__name__ == "Conv1D")
        and next((part for part in name.split(".") if part.isdigit()), None) in upper
    }
    return {
        "peft_type": "LORA",
        "task_type": "CAUSAL_LM",
        "r": SETTINGS["rank"],
        "lora_alpha": SETTINGS["alpha"],
        "target_modules": list(targets),
    } | ({"fan_in_fan_out": True} if all(targets.values()) else {})


class _Phase:
    def __init__(
        self,
        name: str,
        lessons: Lessons,
        checkpoint: Checkpoint,
        scratch: Path,
        history: History,
        advance: Callable[[int], None],
    ) -> None:
        self.name, self.lessons, self.batches = name, lessons, lessons.phases[name]
        self.checkpoint, self.scratch, self.history, self.advance = checkpoint, scratch, history, advance
        checks = SETTINGS["checks"][name]
        self.checked = {math.ceil(len(self.batches) * (check + 1) / checks) for check in range(checks)}

    def train(
        self, base: Located, start: bytes | None, reward: Callable[..., list[float]]
    ) -> tuple[dict[str, Any], bytes]:
        from peft import LoraConfig, get_peft_model
        from safetensors.torch import save
        from transformers import PrinterCallback, set_seed

        from seamline.models.chat.trainers import Grpo, WarmStart

        model_cache.release()
        self.tokenizer, plain = load_chat(base)
        lora = _lora(plain)
        set_seed(SETTINGS["seed"])
        self.model = get_peft_model(plain, LoraConfig(**lora))
        if start:
            set_weights(self.model, start)
        common = self.model, self.tokenizer, self.batches, self._arguments()
        trainer = Grpo(*common, self.lessons.choices, reward) if self.name == GRPO else WarmStart(*common)
        trainer.remove_callback(PrinterCallback)
        trainer.add_callback(self._callback(trainer))

        resumed = self._resume()
        if not self.history:
            self.history.append({"step": 0, "phase": None, "reward": None, "validation": self._validate()})
        trainer.train(resume_from_checkpoint=resumed)
        weights = {name: weight.cpu().contiguous() for name, weight in lora_weights(self.model).items()}
        return lora, save(weights, {"format": "pt"})

    def _arguments(self) -> dict[str, Any]:
        return {
            "output_dir": str(self.scratch),
            "max_steps": len(self.batches),
            "learning_rate": SETTINGS["learning_rate"][self.name],
            "warmup_steps": len(self.batches) // 10,
            "adam_beta2": 0.95,
            "seed": SETTINGS["seed"],
            "use_cpu": on_cpu(),
            "bf16": False,
            "activation_checkpointing": False,
            "remove_unused_columns": False,
            "dataloader_pin_memory": False,
            "save_strategy": "no",  # the callback decides
            "logging_strategy": "no",
            "disable_tqdm": True,
            "report_to": "none",
        }

    def _resume(self) -> str | None:
        if (history := self.checkpoint.restore(folder := self.scratch / "resumed")) is None:
            return None
        step = sum(entry["phase"] == self.name for entry in history)
        progress.log.info("Resuming after step %d of %d.", step, len(self.batches))
        self.history = history
        self.advance(step)
        return str(folder)

    def _validate(self) -> float:
        examples = self.lessons.validation
        self.model.eval()  # the trainer sets it back at each step
        given = likeliest(self.model, self.tokenizer, [e.prompt for e in examples], self.lessons.choices)
        return fmean(answer == example.answer for answer, example in zip(given, examples, strict=True))

    def _after_step(self, step: int, reward: float) -> bool:
        """Whether to save a checkpoint."""
        if not math.isfinite(reward):
            raise InputError(f"Training diverged at step {step}: the model's output is no longer finite.")
        aside = self.batches[step - 1][0].aside
        entry = {"step": len(self.history), "phase": self.name, "reward": None if aside else reward}
        if step in self.checked:
            entry["validation"] = self._validate()
        self.history.append(entry)
        self.advance(1)
        return step < len(self.batches) and (step in self.checked or step % _STEPS_BETWEEN_CHECKPOINTS == 0)

    def _callback(self, trainer: Any) -> Any:
        from transformers import TrainerCallback

        phase = self

        class Watch(TrainerCallback):  # type: ignore[misc]
            def on_step_end(self, _: Any, state: Any, control: Any, **__: Any) -> None:
                control.should_save = phase._after_step(state.global_step, trainer.reward)

            def on_save(self, _: Any, state: Any, control: Any, **__: Any) -> None:
                phase.checkpoint.save(phase.scratch / f"checkpoint-{state.global_step}", phase.history)

        return Watch()
