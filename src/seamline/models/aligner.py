"""When each word is spoken: forced alignment with a CTC model, such as wav2vec 2.0."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.audio.pcm import resample
from seamline.engine import model_cache
from seamline.engine.audio import load_audio
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.models.device import choose_device, on_cpu
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located

LONGEST_S = 120  # the model's attention and the search both grow with the square of the length
_SHORTEST_S = 0.05
_ANY = -1  # the token of a character that the model cannot spell, such as a digit


def spell(word: str, vocabulary: Mapping[str, int]) -> list[int]:
    """A word's tokens. Punctuation has none."""
    tokens: list[int] = []
    for char in word.replace("’", "'"):
        empty_means_default = unicodedata.normalize("NFKD", char)[0]
        forms = (form for each in (char, empty_means_default) for form in (each, each.upper(), each.lower()))
        known = next((vocabulary[form] for form in forms if form in vocabulary), None)
        if char.isalnum() or (char == "'" and known is not None and tokens):
            tokens.append(_ANY if known is None else known)
    return tokens


def force(scores: np.ndarray, tokens: Sequence[int], blank: int) -> np.ndarray | None:
    """The first frame and the end of each token on the likeliest path. None if they do not fit the frames."""
    scores = np.column_stack([scores, np.delete(scores, blank, axis=1).max(axis=1)])  # the column of `_ANY`
    states = np.full(2 * len(tokens) + 1, blank)
    states[1::2] = tokens
    # A blank may be skipped, but not between two of one letter.
    skip = np.where(np.r_[False, False, states[2:] != states[:-2]] | (states == _ANY), 0, -np.inf)
    best, moves = np.full(len(states) + 2, -np.inf), np.zeros((len(scores), len(states)), np.int8)
    best[2] = 0
    for frame, row in enumerate(scores):
        options = np.stack([best[2:], best[1:-1], best[:-2] + skip])
        moves[frame], best[2:] = options.argmax(axis=0), options.max(axis=0) + row[states]
    if not np.isfinite(best[-2:].max()):
        return None
    state, path = len(states) - 2 + int(best[-2:].argmax()), np.zeros(len(scores), int)
    for frame in reversed(range(len(scores))):
        path[frame] = state
        state -= int(moves[frame, state])
    own = np.arange(1, len(states), 2)
    return np.column_stack([np.searchsorted(path, own), np.searchsorted(path, own, side="right")])


@model_cache.for_one_step
def _load(located: Located, device: str) -> tuple[Any, Any]:
    from transformers import AutoModelForCTC, AutoProcessor

    with loading(located):
        # Masking serves training alone, and published files often lack its one weight.
        model = pretrained(AutoModelForCTC, located, mask_time_prob=0, mask_feature_prob=0)
        return AutoProcessor.from_pretrained(located.folder), model.to(choose_device(device))


@dataclass(frozen=True)
class Align(Step[tuple[Ref, str]]):
    """An item is stored audio and its text. Gives `words`, or null where they cannot be placed."""

    name = "align"
    title = "Timing words"
    batch = 8

    located: Located
    device: str

    def libraries(self) -> Sequence[str]:
        return ("soxr", "torch", "transformers")

    def settings(self) -> Any:
        return self.located.pin()

    def parallel(self) -> bool:
        return on_cpu(self.device)

    def run(self, store: Store, item: tuple[Ref, str]) -> Result:
        import torch

        processor, model = _load(self.located, self.device)
        (samples, rate), tokenizer = load_audio(store, item[0]), processor.tokenizer
        seconds, vocabulary = len(samples) / rate, tokenizer.get_vocab()
        words = [(word, spelt) for word in item[1].split() if (spelt := spell(word, vocabulary))]
        tokens: list[int] = []
        firsts, gap = (
            [],
            [vocabulary[token] for token in [tokenizer.word_delimiter_token] if token in vocabulary],
        )
        for _, spelt in words:
            firsts.append(len(tokens))
            tokens += spelt + gap
        foreign = all(token == _ANY for _, spelt in words for token in spelt) and not any(
            map(str.isdigit, item[1])
        )
        if not words or foreign or not _SHORTEST_S <= seconds <= LONGEST_S:
            return {"words": None}
        wanted = processor.feature_extractor.sampling_rate
        given = processor.feature_extractor(
            resample(samples, rate, wanted), sampling_rate=wanted, return_tensors="pt"
        )
        with torch.inference_mode():
            scores = model(**given.to(model.device)).logits[0].log_softmax(-1).cpu().numpy()
        if (spans := force(scores, tokens, model.config.pad_token_id)) is None:
            return {"words": None}
        times = np.minimum(spans * seconds / len(scores), seconds)
        times = np.floor(times * 1000) / 1000
        return {
            "words": [
                {
                    "text": word,
                    "start_s": times[first, 0].item(),
                    "end_s": times[first + len(spelt) - 1, 1].item(),
                }
                for (word, spelt), first in zip(words, firsts, strict=True)
            ]
        }
