"""EmoNet's experts: one network for each emotion, over every frame of a Whisper encoder's output."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch

from seamline.audio.pcm import resample
from seamline.errors import InputError
from seamline.models.encoders import Encoder, chunks
from seamline.models.heads.checkpoint import read_checkpoint, weights_in
from seamline.models.loading import loading
from seamline.models.location import Located

_LAYERS = ("proj", "mlp.2", "mlp.5", "mlp.8", "mlp.11")  # with a ReLU between each two


@cache
def _expert(located: Located, file: str, device: str) -> list[tuple[Any, Any]]:
    with loading(located):
        state = weights_in(read_checkpoint(located.folder / file))
        if absent := [name for name in _LAYERS if not {f"{name}.weight", f"{name}.bias"} <= set(state)]:
            raise ValueError(f"{file} lacks the layers {', '.join(absent)}")
        state = {name: value.to(device, torch.float32) for name, value in state.items()}
        return [(state[f"{name}.weight"], state[f"{name}.bias"]) for name in _LAYERS]


@torch.inference_mode()
def ask_experts(
    encoder: Encoder, experts: Sequence[tuple[Located, str]], samples: np.ndarray, rate: int
) -> list[float]:
    """The encoder runs once for all of them. Past 30 s, chunks are averaged by their length."""
    whisper, front = encoder.network(), encoder.front()
    pieces = chunks(resample(samples, rate, front.rate), front.longest)
    states = torch.stack([whisper.padded_states(piece).flatten() for piece in pieces])
    scores = []
    for located, file in experts:
        first, *rest = _expert(located, file, whisper.device)
        if first[0].shape[1] != states.shape[1]:
            raise InputError(
                f"{file} reads {first[0].shape[1]} values, and {encoder.located.model} gives "
                f"{states.shape[1]}: it was trained on another encoder."
            )
        values = torch.nn.functional.linear(states, *first)
        for layer in rest:
            values = torch.nn.functional.linear(values.relu(), *layer)
        scores.append(float(np.average(values[:, 0].cpu().numpy(), weights=[len(piece) for piece in pieces])))
    return scores
