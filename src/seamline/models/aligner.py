"""When each word is spoken: forced alignment with a CTC model, such as wav2vec 2.0."""

import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from seamline.engine.audio import load_audio
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.models.ctc import LIBRARIES, load_ctc
from seamline.models.device import on_cpu
from seamline.models.location import Located

LONGEST_S = 120  # the model's attention and the search both grow with the square of the length
_SHORTEST_S = 0.05
_ANY = -1  # the token of a character that the model cannot spell, such as a digit


def spell(word: str, vocabulary: Mapping[str, int]) -> list[int]:
    """A word's tokens. Punctuation has none."""
    tokens: list[int] = []
    for char in word.replace("’", "'"):
        unaccented = unicodedata.normalize("NFKD", char)[0]
        forms = (form for base in (char, unaccented) for form in (base, base.upper(), base.lower()))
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


@dataclass(frozen=True)
class Align(Step[tuple[Ref, str]]):
    """An item is stored audio and its text. Gives `words`, or null where they cannot be placed."""

    name = "align"
    title = "Timing words"
    batch = 8

    located: Located
    device: str

    def libraries(self) -> Sequence[str]:
        return LIBRARIES

    def settings(self) -> Any:
        return self.located.pin()

    def parallel(self) -> bool:
        return on_cpu(self.device)

    def run(self, store: Store, item: tuple[Ref, str]) -> Result:
        model = load_ctc(self.located, self.device)
        (samples, rate), tokenizer = load_audio(store, item[0]), model.tokenizer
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
        scores = model.scores(samples, rate)
        if (spans := force(scores, tokens, model.blank)) is None:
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
