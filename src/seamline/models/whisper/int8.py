"""Whisper in int8 on a CPU, through CTranslate2, with little more context than the take needs.

Whisper was trained on 30 s windows, and in a shorter one it sometimes loops or loses its way. So a take whose
first pass is in any doubt is decoded again in a whole window. No two takes share a pass.
"""

import io
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seamline.engine import model_cache
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located
from seamline.models.whisper import (
    RATE,
    WINDOW,
    Decoding,
    as_result,
    capitalized_start,
    most_tokens,
    read_take,
    transcribe_whole,
)

_ALTERNATIVE = "With `precision: float32` it is not converted to int8."
_FFT, _HOP = 400, 160
_SHORTEST_ALIGNED = 16 * _HOP  # the alignment smooths over seven states
PADDING_S, LEAST_CONTEXT_S = 3, 12
# Beyond any of these, a pass in a short context is in doubt.
_LEAST_LOG_PROBABILITY, _MOST_NO_SPEECH, _MOST_TOKENS_PER_S, _MOST_UNTRANSCRIBED_S = -0.6, 0.3, 20, 0.7
_LEAST_DETECTED_ODDS, _LEAST_GIVEN_ODDS = 0.8, 0.1  # of the language


class Converted(NamedTuple):
    """CTranslate2's files, the tokenizer and the mel filters, in the store."""

    files: tuple[tuple[str, Ref], ...]
    tokenizer: Ref
    filters: Ref

    @staticmethod
    def of(result: Result) -> "Converted":
        return Converted(tuple(sorted(result["files"].items())), result["tokenizer"], result["filters"])


@dataclass(frozen=True)
class Convert(Step[Located]):
    """Done once for a model, so that the workers need neither torch nor its float32 weights."""

    name, title = "whisper-to-int8", "Converting Whisper to int8"

    def libraries(self) -> Sequence[str]:
        return ("ctranslate2", "transformers")

    def inputs(self, item: Located) -> Any:
        return item.pin()

    def run(self, store: Store, item: Located) -> Result:
        from ctranslate2.converters import TransformersConverter
        from transformers import WhisperProcessor

        class Converter(TransformersConverter):  # type: ignore[misc]
            def load_model(self, model_class: Any, *_: Any, **__: Any) -> Any:
                return pretrained(model_class, item, dtype="auto")  # as stored, which can halve the memory

        with loading(item, _ALTERNATIVE), tempfile.TemporaryDirectory(prefix="seamline-") as folder:
            Converter(str(item.folder)).convert(folder, quantization="int8_float32", force=True)
            files = {path.name: path.read_bytes() for path in Path(folder).iterdir()}
            processor = WhisperProcessor.from_pretrained(item.folder)
        return {
            "files": {name: store.put(data) for name, data in files.items()},
            "tokenizer": store.put(processor.tokenizer.backend_tokenizer.to_str().encode()),
            "filters": store.put_array(processor.feature_extractor.mel_filters.astype(np.float32)),
        }


def log_mel(take: np.ndarray, length: int, filters: np.ndarray) -> np.ndarray:
    """Whisper's input for a take that silence pads to `length` samples: (bands, frames)."""
    from scipy.fft import rfft

    padded = np.pad(np.pad(take.astype(np.float32), (0, length - len(take))), _FFT // 2, mode="reflect")
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FFT)[:-1:_HOP]
    power = np.abs(rfft(frames * np.hanning(_FFT + 1)[:-1].astype(np.float32))) ** 2
    logs = np.log10(np.maximum(filters.T @ power.T, 1e-10))
    return np.asarray((np.maximum(logs, logs.max() - 8) + 4) / 4)


def repeats(tokens: Sequence[int]) -> bool:
    """Whether four tokens come twice, or the last few follow themselves, as in a short phrase said again."""
    phrases = [tuple(tokens[at : at + 4]) for at in range(len(tokens) - 3)]
    return len(set(phrases)) < len(phrases) or any(tokens[-n:] == tokens[-2 * n : -n] for n in (1, 2, 3))


class Int8Whisper:
    def __init__(self, located: Located, converted: Converted, root: Path) -> None:
        from ctranslate2.models import Whisper
        from tokenizers import Tokenizer

        store = Store(root)
        files = {name: io.BytesIO(store.get(ref)) for name, ref in converted.files}
        self._tokenizer = Tokenizer.from_str(store.get(converted.tokenizer).decode())
        self._filters = store.get_array(converted.filters)
        with loading(located, _ALTERNATIVE):
            self._model = Whisper(located.name, files=files, compute_type="int8")

    def transcribe(self, take: np.ndarray, language: str | None) -> Result:
        return transcribe_whole(take, partial(self._in_least_context, language=language))

    def _in_least_context(self, take: np.ndarray, language: str | None) -> Result:
        length = max(len(take) + -len(take) % (2 * _HOP) + PADDING_S * RATE, LEAST_CONTEXT_S * RATE)
        if length < WINDOW and (decoding := self._decode(take, length, language)):
            result = as_result(take, decoding)
            if result["untranscribed_s"] <= _MOST_UNTRANSCRIBED_S:
                return result | {"context": "short"}
        decoding = self._decode(take, WINDOW, language)
        assert decoding
        return as_result(take, decoding) | {"context": "window"}

    def _decode(self, take: np.ndarray, length: int, given: str | None) -> Decoding | None:
        """None where a pass in a short context is in doubt."""
        from ctranslate2 import StorageView

        short, limit = length < WINDOW, most_tokens(len(take))
        features = np.ascontiguousarray(log_mel(take, length, self._filters)[None])
        states = self._model.encode(StorageView.from_array(features))
        language, odds, task = "en", {"en": 1.0}, []
        if self._model.is_multilingual:
            odds = {token.strip("<|>"): value for token, value in self._model.detect_language(states)[0]}
            language = given or max(odds, key=odds.__getitem__)
            task = [f"<|{language}|>", "<|transcribe|>"]
        if short:
            if odds[language] < (_LEAST_GIVEN_ODDS if given else _LEAST_DETECTED_ODDS):
                return None
            limit = min(limit, 20 + _MOST_TOKENS_PER_S * len(take) // RATE)
        prompt = [self._tokenizer.token_to_id(token) for token in ("<|startoftranscript|>", *task)]
        generate = partial(
            self._model.generate,
            states,
            beam_size=1,
            max_length=2 * limit,  # it keeps half for a prompt
            return_scores=True,
            return_no_speech_prob=True,
        )
        opening = [*prompt, self._tokenizer.token_to_id("<|notimestamps|>")]
        (generated,) = generate([opening])
        replaced = []
        if start := capitalized_start(self._tokenizer.decode(generated.sequences_ids[0])):
            first = self._tokenizer.encode(start, add_special_tokens=False).ids
            replaced = generated.sequences_ids[0][: len(first)]
            (generated,) = generate([opening + first])
        finished, end = len(generated.sequences_ids[0]) < limit, self._tokenizer.token_to_id("<|endoftext|>")
        tokens = [token for token in generated.sequences_ids[0] if token < end]
        likely = generated.scores[0] >= _LEAST_LOG_PROBABILITY and generated.no_speech_prob <= _MOST_NO_SPEECH
        if short and (not likely or not finished or repeats(tokens)):
            return None
        probabilities, starts = [], np.zeros(len(tokens), int)
        if tokens and len(take) >= _SHORTEST_ALIGNED:
            (aligned,) = self._model.align(states, prompt, [tokens], len(take) // _HOP)
            indices, frames = np.array(aligned.alignments).T
            probabilities = aligned.text_token_probs
            if replaced:
                (chosen,) = self._model.align(states, prompt, [replaced], len(take) // _HOP)
                probabilities[: len(replaced)] = chosen.text_token_probs
            starts = frames[np.searchsorted(indices, range(len(tokens))).clip(max=len(frames) - 1)]
        texts = [self._tokenizer.decode([token]) for token in tokens]
        text, no_speech = self._tokenizer.decode(tokens), generated.no_speech_prob
        return Decoding(text, language, odds, no_speech, finished, texts, probabilities, starts)


_listener = model_cache.for_one_step(Int8Whisper)


@dataclass(frozen=True)
class TranscribeInt8(Step[Ref]):
    """Transcribes in int8. The result's `context` is `short`, `window`, or `divided` among passes."""

    name, title, version, batch = "transcribe-int8", "Transcribing", 5, 8

    located: Located
    language: str | None
    converted: Converted

    def libraries(self) -> Sequence[str]:
        return ("ctranslate2", "numpy", "scipy", "soxr", "torch", "transformers")

    def settings(self) -> Any:
        return {"model": self.located.pin(), "language": self.language}

    def run(self, store: Store, item: Ref) -> Result:
        listener = _listener(self.located, self.converted, store.root)
        return listener.transcribe(read_take(store, item), self.language)
