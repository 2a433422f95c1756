"""CLAP, as transformers ships it."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np

from seamline.models.encoders import ENCODERS, Encoder, Front, Network
from seamline.models.encoders.precision import place
from seamline.models.loading import pretrained
from seamline.models.location import Located


@ENCODERS.register("clap")
class Clap(Network):
    title, column, reads_text = "CLAP", "clap_embeddings", True
    default = "laion/larger_clap_music_and_speech", None
    alternatives = "The alternatives are `embed: {kind: whisper}`, or no `embed` section."
    auto_precision = "float32"  # how its features bear bfloat16 is unmeasured
    mixes_lengths = True  # its extractor repeats each clip to 10 s

    @classmethod
    def front(cls, located: Located) -> Front:
        from transformers import ClapFeatureExtractor

        extractor = ClapFeatureExtractor.from_pretrained(located.folder)

        def features(clip: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            # One at a time: in fusion mode it marks a random clip of a batch, and always a lone one.
            found = extractor(clip, sampling_rate=extractor.sampling_rate, return_tensors="np")
            return found.input_features.astype(np.float32), found.is_longer

        longest = extractor.nb_max_samples  # past this, the extractor crops at random
        return Front(extractor.sampling_rate, longest, features)

    def __init__(self, encoder: Encoder, device: str) -> None:
        from transformers import ClapModel

        self.folder, self.device = encoder.located.folder, device
        self.model = place(pretrained(ClapModel, encoder.located, dtype="float32"), encoder.precision, device)

    def encode(self, clips: Sequence[Any]) -> np.ndarray:
        import torch

        mels, longer = (torch.from_numpy(np.concatenate(e)).to(self.device) for e in zip(*clips, strict=True))
        output = self.model.get_audio_features(input_features=mels, is_longer=longer)
        return np.asarray(output.pooler_output.float().cpu().numpy())

    @cached_property
    def tokenizer(self) -> Any:
        from transformers import AutoTokenizer

        return AutoTokenizer.from_pretrained(self.folder, trust_remote_code=False)

    def encode_texts(self, texts: list[str]) -> np.ndarray:
        tokens = self.tokenizer(texts, padding=True, truncation=True, return_tensors="pt").to(self.device)
        output = self.model.get_text_features(
            input_ids=tokens.input_ids, attention_mask=tokens.attention_mask
        )
        return np.asarray(output.pooler_output.float().cpu().numpy())
