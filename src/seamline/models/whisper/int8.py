"""Whisper in int8 on a CPU, through CTranslate2, with little more context than the take needs.

Whisper was trained on 30 s windows, and in a shorter one it sometimes loops or loses its way. So a take whose
first hearing is in any doubt is heard again in a whole window. No two takes share a pass.
"""

import io
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from seamline.engine import model_cache
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located
from seamline.models.whisper import RATE, WINDOW, float32, most_tokens, read_take, steady

_ALTERNATIVE = "With `precision: float32` it is not converted to int8."
_FFT, _HOP = 400, 160
PADDING_S, LEAST_CONTEXT_S = 3, 12
# Beyond any of these, a hearing is in doubt.
_LEAST_LOG_PROBABILITY, _MOST_NO_SPEECH, _LEAST_LANGUAGE = -0.6, 0.3, 0.8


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
                return pretrained(model_class, item, dtype="float32")

        with loading(item, _ALTERNATIVE), tempfile.TemporaryDirectory(prefix="seamline-") as folder:
            Converter(str(item.folder)).convert(folder, quantization="int8", force=True)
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


class Listener:
    def __init__(self, located: Located, converted: Converted, root: Path) -> None:
        from ctranslate2.models import Whisper
        from tokenizers import Tokenizer

        store, self._located = Store(root), located
        files = {name: io.BytesIO(store.get(ref)) for name, ref in converted.files}
        self._tokenizer = Tokenizer.from_str(store.get(converted.tokenizer).decode())
        self._filters = store.get_array(converted.filters)
        with loading(located, _ALTERNATIVE):
            self._model = Whisper(located.name, files=files, compute_type="int8")

    @cached_property
    def _long_form(self) -> Any:
        return float32.load(self._located, "cpu")

    def transcribe(self, take: np.ndarray, language: str | None) -> Result:
        if len(take) > WINDOW:
            whole = [float32.prepared(self._located, take)]
            return float32.transcribe(self._located, self._long_form, whole, language)[0] | {
                "context": "long"
            }
        length = max(len(take) + -len(take) % (2 * _HOP) + PADDING_S * RATE, LEAST_CONTEXT_S * RATE)
        if length < WINDOW:
            result, sure = self._pass(take, length, language)
            if sure:
                return result | {"context": "short"}
        return self._pass(take, WINDOW, language)[0] | {"context": "window"}

    def _pass(self, take: np.ndarray, length: int, language: str | None) -> tuple[Result, bool]:
        """What it hears, and whether that is beyond doubt."""
        from ctranslate2 import StorageView

        features = np.ascontiguousarray(log_mel(take, length, self._filters)[None])
        states, odds, task = self._model.encode(StorageView.from_array(features)), 1.0, []
        if self._model.is_multilingual:
            if language is None:
                token, odds = self._model.detect_language(states)[0][0]
                language = token.strip("<|>")
            task = [f"<|{language}|>", "<|transcribe|>"]
        limit = most_tokens(len(take))
        (heard,) = self._model.generate(
            states,
            [["<|startoftranscript|>", *task, "<|notimestamps|>"]],
            beam_size=1,
            max_length=2 * limit,  # it keeps half for a prompt
            return_scores=True,
            return_no_speech_prob=True,
        )
        tokens = heard.sequences_ids[0]
        end = self._tokenizer.token_to_id("<|endoftext|>")
        result = {
            "text": self._tokenizer.decode([token for token in tokens if token < end]).strip(),
            "language": language or "en",
            "no_speech": round(heard.no_speech_prob, 3),
            "steady": steady(take),
            "finished": len(tokens) < limit,
        }
        likely = heard.scores[0] >= _LEAST_LOG_PROBABILITY and heard.no_speech_prob <= _MOST_NO_SPEECH
        return result, likely and odds >= _LEAST_LANGUAGE and len(tokens) < limit and not repeats(tokens)


_listener = model_cache.for_one_step(Listener)


@dataclass(frozen=True)
class TranscribeInt8(Step[Ref]):
    """Also gives the `context`: `short`, a whole `window`, or `long`, which is float32's way above 30 s."""

    name, title, batch = "transcribe-int8", "Transcribing", 8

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
