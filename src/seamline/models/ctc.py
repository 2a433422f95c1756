"""A CTC speech recogniser, such as wav2vec 2.0: its scores for each frame, and the words that they spell."""

from itertools import groupby

import numpy as np

from seamline.audio.pcm import resample
from seamline.engine import model_cache
from seamline.models.device import choose_device
from seamline.models.loading import loading, pretrained
from seamline.models.location import Located

LIBRARIES = ("soxr", "torch", "transformers")
_LONGEST_GAP_S = 0.25  # between two letters of a word


class CtcModel:
    def __init__(self, located: Located, device: str, precision: str = "float32") -> None:
        import torch
        from transformers import AutoFeatureExtractor, AutoModelForCTC, AutoTokenizer

        with loading(located):
            # Masking serves training alone, and published files often lack its one weight.
            model = pretrained(AutoModelForCTC, located, mask_time_prob=0, mask_feature_prob=0)
            self._model = model.to(choose_device(device), getattr(torch, precision))
            # Not AutoProcessor, which wants KenLM for the many models that ship a language model.
            self._features = AutoFeatureExtractor.from_pretrained(located.folder)
            self.tokenizer = AutoTokenizer.from_pretrained(located.folder)
        self.blank: int = model.config.pad_token_id

    def scores(self, samples: np.ndarray, rate: int) -> np.ndarray:
        """Log-probabilities: (frames, tokens)."""
        import torch

        wanted, model = self._features.sampling_rate, self._model
        given = self._features(resample(samples, rate, wanted), sampling_rate=wanted, return_tensors="pt")
        with torch.inference_mode():
            logits = model(**given.to(model.device, dtype=model.dtype)).logits[0]
            return np.asarray(logits.float().log_softmax(-1).cpu().numpy())

    def words(self, samples: np.ndarray, rate: int) -> list[tuple[str, float, float]]:
        """Decode greedily into words, each with its start and its end in seconds."""
        best = self.scores(samples, rate).argmax(axis=1).tolist()
        frame_s, frame = len(samples) / rate / len(best), 0
        words: list[tuple[str, float, float]] = []
        parted, unspoken = True, {self.blank, *self.tokenizer.all_special_ids}
        for token, frames in groupby(best):
            start, frame = frame * frame_s, frame + len(list(frames))
            letter = self.tokenizer.convert_ids_to_tokens(token) or ""
            if token != self.blank and letter == self.tokenizer.word_delimiter_token:
                parted = True
            elif token not in unspoken:
                if not parted and start - words[-1][2] <= _LONGEST_GAP_S:
                    text, start, _ = words.pop()
                    letter = text + letter
                words.append((letter, start, frame * frame_s))
                parted = False
        return words


load_ctc = model_cache.for_one_step(CtcModel)
