"""Whisper's words with their times, from its attention to the audio, for languages with no CTC model."""

from functools import cached_property

import numpy as np

from seamline.audio.pcm import resample
from seamline.engine import model_cache
from seamline.models.whisper import RATE, WINDOW, most_tokens
from seamline.models.whisper.int8 import Int8Whisper, log_mel

_FRAME_S = 0.02


class TimedWhisper(Int8Whisper):
    @cached_property
    def _numerals(self) -> list[int]:
        """The tokens with digits. Suppressing them makes Whisper spell numbers as they were said."""
        texts = self._tokenizer.decode_batch([[token] for token in range(self._end)])
        return [token for token, text in enumerate(texts) if set(text) & set("0123456789%$£€")]

    @cached_property
    def _end(self) -> int:
        return int(self._tokenizer.get_vocab()["<|endoftext|>"])

    def words(self, samples: np.ndarray, rate: int, language: str) -> list[tuple[str, float, float]]:
        """Transcribe up to 30 s into words, each with its start and its end in seconds."""
        from ctranslate2 import StorageView

        take = resample(samples, rate, RATE)
        features = np.ascontiguousarray(log_mel(take, WINDOW, self._filters)[None])
        states = self._model.encode(StorageView.from_array(features))
        task = [f"<|{language}|>", "<|transcribe|>"] if self._model.is_multilingual else []
        prompt = [self._tokenizer.token_to_id(token) for token in ("<|startoftranscript|>", *task)]
        (result,) = self._model.generate(
            states,
            [[*prompt, self._tokenizer.token_to_id("<|notimestamps|>")]],
            beam_size=1,
            max_length=2 * most_tokens(len(take)),  # it keeps half for a prompt
            suppress_tokens=[-1, *self._numerals],
        )
        if not (tokens := [token for token in result.sequences_ids[0] if token < self._end]):
            return []
        (timing,) = self._model.align(states, prompt, [tokens], len(take) * 100 // RATE)
        indices, frames = np.array(timing.alignments).T
        times = frames[np.searchsorted(indices, range(len(tokens) + 1)).clip(max=len(frames) - 1)] * _FRAME_S
        words: list[tuple[str, float, float]] = []
        first = 0
        for last in range(1, len(tokens) + 1):
            text = self._tokenizer.decode(tokens[first:last])
            if text.endswith("\ufffd"):  # the next token completes the character
                continue
            start = float(times[first])
            # Scripts from Thai upwards have few spaces or none, so there each character may start a word.
            if words and not text.startswith(" ") and not (text[:1].isalpha() and text[0] >= "\u0e00"):
                earlier, start, _ = words.pop()
                text = earlier + text
            words.append((text.strip(), start, float(times[last])))
            first = last
        return words


load_timed = model_cache.for_one_step(TimedWhisper)
