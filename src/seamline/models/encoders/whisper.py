"""The mean state of an early Whisper layer. Later layers keep the words and lose the voice."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from seamline.models.encoders import ENCODERS, Encoder, Front, Network
from seamline.models.encoders.precision import place
from seamline.models.loading import pretrained
from seamline.models.location import Located


@ENCODERS.register("whisper")
class Whisper(Network):
    title, column, default_layer = "Whisper", "whisper_embeddings", 2
    default = "openai/whisper-base", "e37978b90ca9030d5170a5c07aadb050351a65bb"
    alternatives = "The alternatives are `embed: {kind: clap}`, or no `embed` section."
    mixes_lengths = True

    @classmethod
    def front(cls, located: Located) -> Front:
        extractor = _extractor(located)
        return Front(
            extractor.sampling_rate, extractor.n_samples, lambda clip: _mel(extractor, clip, len(clip))
        )

    def __init__(self, encoder: Encoder, device: str) -> None:
        from transformers import WhisperModel

        layers = {} if encoder.layer is None else {"encoder_layers": encoder.layer}
        model = pretrained(WhisperModel, encoder.located, dtype="float32", decoder_layers=0, **layers)
        self.model = place(model.encoder, encoder.precision, device)
        self.device, self.extractor = device, _extractor(encoder.located)

    def encode(self, clips: Sequence[np.ndarray]) -> np.ndarray:
        """The library's own forward pass insists on 30 s, most of which would be padding to average over.

        Where lengths differ, each clip sees nothing past its own end.
        """
        import torch
        from torch.nn.functional import gelu

        lengths = [clip.shape[1] for clip in clips]
        mels = np.stack([np.pad(clip, ((0, 0), (0, max(lengths) - clip.shape[1]))) for clip in clips])
        real = torch.from_numpy(np.arange(max(lengths)) < np.array(lengths)[:, None]).to(self.device)
        states = gelu(self.model.conv1(torch.from_numpy(mels).to(self.device))) * real[:, None]
        states = gelu(self.model.conv2(states)).transpose(1, 2).contiguous()
        states = states + self.model.embed_positions.weight[: states.shape[1]]
        mask = real[:, None, None, ::2].contiguous() if min(lengths) < max(lengths) else None
        for layer in self.model.layers:
            states = layer(states, mask)
        means = [state[: (length + 1) // 2].mean(0) for state, length in zip(states, lengths, strict=True)]
        return np.asarray(torch.stack(means).cpu().numpy())

    def padded_states(self, clip: np.ndarray) -> Any:
        """The encoder's whole output for a clip padded to 30 s, as the EmoNet experts read it."""
        import torch

        mel = torch.from_numpy(_mel(self.extractor, clip, self.extractor.n_samples))
        return self.model(mel[None].to(self.device)).last_hidden_state[0]


def _extractor(located: Located) -> Any:
    from transformers import WhisperFeatureExtractor

    return WhisperFeatureExtractor.from_pretrained(located.folder, dither=0.0)


def _mel(extractor: Any, clip: np.ndarray, length: int) -> np.ndarray:
    length = max(length, extractor.n_fft)
    found = extractor(clip, sampling_rate=extractor.sampling_rate, max_length=length, return_tensors="np")
    return np.asarray(found.input_features[0])
