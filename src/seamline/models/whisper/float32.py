"""Whisper as transformers runs it: in float32, on takes padded to 30 s, and on a CPU or a GPU."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np

from seamline.engine import model_cache
from seamline.engine.step import PrefetchingStep, Result
from seamline.engine.store import Ref, Store
from seamline.models.device import choose_device, on_cpu
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located
from seamline.models.whisper import (
    FRAME,
    RATE,
    WINDOW,
    Decoding,
    as_result,
    capitalized_start,
    most_tokens,
    read_take,
    transcribe_whole,
)

_GPU_BATCH = 16


class Take(NamedTuple):
    wave: np.ndarray
    features: np.ndarray  # of its first 30 s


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


def with_features(located: Located, wave: np.ndarray) -> Take:
    features = _processor(located).feature_extractor([wave], sampling_rate=RATE, return_tensors="np")
    return Take(wave, features.input_features[0])


def token_starts(attention: np.ndarray) -> np.ndarray:
    """The frame at which each token starts, from (heads, tokens, frames), by dynamic time warping."""
    from scipy.ndimage import median_filter

    scores = (attention - attention.mean(axis=1, keepdims=True)) / (
        attention.std(axis=1, keepdims=True) + 1e-9
    )
    sums = np.cumsum(median_filter(scores, (1, 1, 7)).mean(axis=0), axis=1, dtype=np.float64)
    # For each token and frame: the best path that hands over to that token there, less the token's own sum.
    entries = [np.r_[0, np.full(sums.shape[1] - 1, -np.inf)]]
    for before, own in pairwise(sums):
        entries.append(np.maximum.accumulate(entries[-1]) + before - own)
    starts = [sums.shape[1] - 1]
    for entry in reversed(entries):
        starts.append(int(entry[: starts[-1] + 1].argmax()))
    return np.array(starts[:0:-1])


def _aligned(
    model: Any, states: Any, prompt: list[int], tokens: list[int], frames: int
) -> tuple[list[float], np.ndarray]:
    """Each token's probability and first frame, from one more pass of the decoder over the text."""
    import torch

    config, implementation = model.config, model.config._attn_implementation
    upper = product(
        range(config.decoder_layers // 2, config.decoder_layers), range(config.decoder_attention_heads)
    )
    heads = getattr(model.generation_config, "alignment_heads", None) or upper
    given = torch.tensor([prompt + tokens], device=model.device)
    model.set_attn_implementation("eager")  # the fused kernels do not give their weights
    output = model(
        encoder_outputs=(states,), decoder_input_ids=given, output_attentions=True, use_cache=False
    )
    model.set_attn_implementation(implementation)
    first = len(prompt) - 1
    odds = output.logits[0, first:-1, : model.generation_config.eos_token_id].softmax(-1)
    attention = torch.stack(
        [output.cross_attentions[layer][0, head, first:, :frames] for layer, head in heads]
    )
    return odds[range(len(tokens)), tokens].tolist(), token_starts(attention.cpu().numpy())[:-1]


def transcribe(located: Located, model: Any, takes: Sequence[Take], language: str | None) -> list[Result]:
    """One pass over several takes of up to 30 s."""
    import torch

    processor, config = _processor(located), model.generation_config
    features = torch.from_numpy(np.stack([take.features for take in takes])).to(model.device)
    results = []
    with torch.inference_mode():
        # Encoded once. The odds of the first token give the language, and whether anyone speaks.
        encoded = model.get_encoder()(features)
        opening = torch.full((len(takes), 1), config.decoder_start_token_id, device=model.device)
        logits = model(encoder_outputs=encoded, decoder_input_ids=opening).logits[:, 0]
        silent = logits.softmax(-1)[:, config.no_timestamps_token_id - 1].tolist()
        languages, odds, options = ["en"] * len(takes), [{"en": 1.0}] * len(takes), {}
        if getattr(config, "is_multilingual", False):
            codes = [token.strip("<|>") for token in config.lang_to_id]
            rows = logits[:, list(config.lang_to_id.values())].softmax(-1).tolist()
            odds = [dict(zip(codes, row, strict=True)) for row in rows]
            languages = [language or max(own, key=own.__getitem__) for own in odds]
            options = {"language": [f"<|{code}|>" for code in languages], "task": "transcribe"}
        generate = partial(model.generate, do_sample=False, num_beams=1, force_unique_generate_call=True)
        longest = most_tokens(max(len(take.wave) for take in takes))
        generated = generate(encoder_outputs=encoded, max_new_tokens=longest, **options).tolist()
        for index, (take, row) in enumerate(zip(takes, generated, strict=True)):
            # Each is held to its own limit, so that no result depends on its batch.
            limit, prompt = most_tokens(len(take.wave)), row[: row.index(config.no_timestamps_token_id) + 1]
            tokens = [token for token in row if token < processor.tokenizer.eos_token_id][:limit]
            states, frames = encoded.last_hidden_state[index : index + 1], max(1, len(take.wave) // FRAME)
            start, replaced = capitalized_start(processor.decode(tokens)), []
            if start and len(first := processor.tokenizer.encode(start, add_special_tokens=False)) < limit:
                replaced = tokens[: len(first)]
                (row,) = generate(
                    encoder_outputs=type(encoded)(states),
                    decoder_input_ids=torch.tensor([prompt + first], device=model.device),
                    max_new_tokens=limit - len(first),
                    **options | ({"language": options["language"][index]} if options else {}),
                ).tolist()
                tokens = [token for token in row if token < processor.tokenizer.eos_token_id]
            probabilities, starts = _aligned(model, states, prompt, tokens, frames)
            if replaced:
                probabilities[: len(replaced)] = _aligned(model, states, prompt, replaced, frames)[0]
            decoding = Decoding(
                processor.decode(tokens),
                languages[index],
                odds[index],
                silent[index],
                len(tokens) < limit,
                [processor.decode([token]) for token in tokens],
                probabilities,
                starts,
            )
            results.append(as_result(take.wave, decoding))
    return results


@dataclass(frozen=True)
class TranscribeFloat32(PrefetchingStep[Ref]):
    """An item is any audio file in the store."""

    name, title, version, batch = "transcribe", "Transcribing", 6, 8

    located: Located
    language: str | None
    device: str

    def libraries(self) -> Sequence[str]:
        return ("numpy", "scipy", "soxr", "torch", "transformers")

    def settings(self) -> Any:
        return {"model": self.located.pin(), "language": self.language, "precision": "float32"}

    def parallel(self) -> bool:
        return on_cpu(self.device)

    def batch_size(self) -> int:
        return self.batch if self.parallel() else _GPU_BATCH

    def prepare(self, store: Store, items: Sequence[Ref]) -> list[Take]:
        return [with_features(self.located, read_take(store, ref)) for ref in items]

    def finish(self, store: Store, prepared: list[Take]) -> Iterator[Result]:
        model = _held(self.located, self.device)

        def one_pass(wave: np.ndarray) -> Result:
            return transcribe(self.located, model, [with_features(self.located, wave)], self.language)[0]

        short = [take for take in prepared if len(take.wave) <= WINDOW]
        firsts = iter(transcribe(self.located, model, short, self.language) if short else ())
        for take in prepared:
            yield transcribe_whole(take.wave, one_pass, next(firsts) if len(take.wave) <= WINDOW else None)
