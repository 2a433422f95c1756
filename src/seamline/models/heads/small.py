"""Standardise, Linear, GELU, Linear: the form of VoiceNet, genuineness, blend and our own heads."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np

from seamline.models.loading import loading
from seamline.models.location import Located

TENSORS = ("mu", "sd", "f1.weight", "f1.bias", "f2.weight", "f2.bias")
LEAST_SD = 1e-6


@dataclass(frozen=True)
class SmallHead:
    tensors: dict[str, np.ndarray]

    @property
    def width(self) -> int:
        return int(self.tensors["f1.weight"].shape[1])

    def __call__(self, vectors: np.ndarray) -> np.ndarray:
        from scipy.special import ndtr

        mu, sd, first, first_bias, second, second_bias = (self.tensors[name] for name in TENSORS)
        hidden = (vectors.astype(np.float64) - mu) / np.maximum(sd, LEAST_SD) @ first.T + first_bias
        return np.asarray((hidden * ndtr(hidden)) @ second.T + second_bias)


def pair_vector(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """What a head of a whole join reads. It needs the parts alone, so it can run on every candidate."""
    return np.concatenate([first, second, np.abs(second - first)], axis=-1)


def softmax(logits: np.ndarray) -> np.ndarray:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return np.asarray(odds / odds.sum(axis=-1, keepdims=True))


@cache
def load_small_head(located: Located, file: str, outputs: int) -> SmallHead:
    """Sizes come from the weights, since the checkpoints disagree on how they describe themselves."""
    with loading(located):
        stored = _read(located, file)
        if absent := [name for name in TENSORS if name not in stored]:
            raise ValueError(f"{file} lacks {', '.join(absent)}")
        tensors = {name: np.array(stored[name].tolist(), np.float64) for name in TENSORS}
        head = SmallHead(tensors | {name: tensors[name].ravel() for name in ("mu", "sd")})
        if not all(np.isfinite(tensor).all() for tensor in tensors.values()):
            raise ValueError(f"{file} holds NaN or infinite weights")
        if (given := head(np.zeros(head.width)).shape) != (outputs,):
            raise ValueError(f"{file} gives {given[0]} values, not {outputs}")
    return head


def _read(located: Located, file: str) -> dict[str, Any]:
    if file.endswith(".safetensors"):
        from safetensors.numpy import load_file

        return dict(load_file(located.folder / file))
    from seamline.models.heads.checkpoint import read_checkpoint, weights_in

    checkpoint = read_checkpoint(located.folder / file)
    scales = {name: np.array(_listed(checkpoint[name])) for name in ("mu", "sd") if name in checkpoint}
    return weights_in(checkpoint.get("state_dict", {})) | scales


def _listed(values: Any) -> Any:
    return values.tolist() if hasattr(values, "tolist") else values
