"""Whisper as transformers runs it: in float32, on takes padded to 30 s, and on a CPU or a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from seamline.engine import model_cache
from seamline.engine.step import FedStep, Result
from seamline.engine.store import Ref, Store
from seamline.models.device import choose_device, on_cpu
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located
from seamline.models.whisper import RATE, WINDOW, most_tokens, read_take, steady

_GPU_BATCH = 16


class Take(NamedTuple):
    features: np.ndarray
    samples: int
    steady: bool


@lru_cache(maxsize=1)
def _processor(located: Located) -> Any:
    from transformers import WhisperProcessor

    with loading(located):
        return WhisperProcessor.from_pretrained(located.folder)


def load(located: Located, device: str) -> Any:
    import torch
    from transformers import WhisperForConditionalGeneration

    with loading(located):
        model = pretrained(WhisperForConditionalGeneration, located, dtype=torch.float32)
        return model.to(choose_device(device))


_held = model_cache.for_one_step(load)


def prepared(located: Located, take: np.ndarray) -> Take:
    whole = {"truncation": False, "padding": "longest"} if len(take) > WINDOW else {}
    features = _processor(located).feature_extractor([take], sampling_rate=RATE, return_tensors="np", **whole)
    return Take(features.input_features[0], len(take), steady(take))


def transcribe(located: Located, model: Any, takes: Sequence[Take], language: str | None) -> list[Result]:
    """Several takes of up to 30 s, or one that is longer."""
    import torch

    processor, config = _processor(located), model.generation_config
    longest = max(take.samples for take in takes)
    options: dict[str, Any] = {"do_sample": False, "num_beams": 1}
    whole = longest > WINDOW
    features = torch.from_numpy(np.stack([take.features for take in takes])).to(model.device)
    with torch.inference_mode():
        # Encoded once. The odds of the first token give the language, and whether anyone speaks.
        first = model.get_encoder()(features[..., : processor.feature_extractor.nb_max_frames])
        opening = torch.full((len(takes), 1), config.decoder_start_token_id, device=model.device)
        odds = model(encoder_outputs=first, decoder_input_ids=opening).logits[:, 0].softmax(-1)
        if whole:
            options |= {"input_features": features, "return_timestamps": True}
        else:
            options |= {"encoder_outputs": first, "force_unique_generate_call": True}
            options["max_new_tokens"] = most_tokens(longest)
        languages = [language or "en"] * len(takes)
        if getattr(config, "is_multilingual", False):
            if language is None:
                codes, ids = zip(*config.lang_to_id.items(), strict=True)
                languages = [codes[best].strip("<|>") for best in odds[:, list(ids)].argmax(-1).tolist()]
            options |= {"language": [f"<|{code}|>" for code in languages], "task": "transcribe"}
        rows = model.generate(**options).tolist()
    silent = odds[:, config.no_timestamps_token_id - 1].tolist()
    results = []
    for take, row, spoken_in, no_speech in zip(takes, rows, languages, silent, strict=True):
        # Each is held to its own limit, so that no result depends on its batch.
        spoken = [token for token in row if token < processor.tokenizer.eos_token_id]
        limit = None if whole else most_tokens(take.samples)
        results.append(
            {
                "text": processor.decode(spoken[:limit]).strip(),
                "language": spoken_in,
                "no_speech": None if whole else round(no_speech, 3),
                "steady": take.steady,
                "finished": limit is None or len(spoken) < limit,
            }
        )
    return results


@dataclass(frozen=True)
class TranscribeFloat32(FedStep[Ref]):
    """An item is any audio file in the store."""

    name, title, version, batch = "transcribe", "Transcribing", 2, 8

    located: Located
    language: str | None
    device: str

    def libraries(self) -> Sequence[str]:
        return ("soxr", "torch", "transformers")

    def settings(self) -> Any:
        return {"model": self.located.pin(), "language": self.language, "precision": "float32"}

    def parallel(self) -> bool:
        return on_cpu(self.device)

    def batch_size(self) -> int:
        return self.batch if self.parallel() else _GPU_BATCH

    def prepare(self, store: Store, items: Sequence[Ref]) -> list[Take]:
        return [prepared(self.located, read_take(store, ref)) for ref in items]

    def finish(self, store: Store, prepared: list[Take]) -> Iterator[Result]:
        def heard(takes: list[Take]) -> list[Result]:
            return (
                transcribe(self.located, _held(self.located, self.device), takes, self.language)
                if takes
                else []
            )

        short = iter(heard([take for take in prepared if take.samples <= WINDOW]))
        for take in prepared:
            yield next(short) if take.samples <= WINDOW else heard([take])[0]
