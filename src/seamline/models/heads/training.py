"""Fit Linear, GELU, Dropout, Linear, keeping the checkpoint that does best on held-out groups.

Holding one set of groups out would waste them, and a small corpus has few. So the hidden layer is made of
several blocks. Each learns from all but its own validation fold, and keeps its own best checkpoint. The head
is their mean, which is again one Linear, GELU, Linear.
"""

import numpy as np
import torch
from torch.nn import functional

from seamline.models.heads.small import LEAST_SD, SmallHead

BLOCK = 64
DROPOUT = 0.2
_LEARNING_RATE, _WEIGHT_DECAY = 1e-3, 0.05
_BATCH = 128
_STEPS_BETWEEN_CHECKS, _PATIENCE, _MOST_CHECKS = 5, 12, 200


def fit(
    vectors: np.ndarray, targets: np.ndarray, folds: np.ndarray, classes: int | None, seed: int
) -> SmallHead:
    """`folds` numbers each example's validation fold from 0. With `classes`, targets are indices."""
    mu, sd = (
        vectors.mean(axis=0, dtype=np.float64),
        np.maximum(vectors.std(axis=0, dtype=np.float64), LEAST_SD),
    )
    centre, scale = (0.0, 1.0) if classes else (float(targets.mean()), float(targets.std()) or 1.0)
    inputs = torch.from_numpy(((vectors - mu) / sd).astype(np.float32))
    wanted = torch.from_numpy(
        targets.astype(np.int64) if classes else ((targets - centre) / scale).astype("f4")
    )
    held_out = torch.from_numpy(folds == np.arange(folds.max() + 1)[:, None])

    first, first_bias, second, second_bias = (
        tensor.double().numpy() for tensor in _best_checkpoints(inputs, wanted, held_out, classes or 1, seed)
    )
    tensors = {
        "mu": mu,
        "sd": sd,
        "f1.weight": np.concatenate(first.transpose(0, 2, 1)),
        "f1.bias": first_bias.ravel(),
        "f2.weight": np.concatenate(second).T * scale / len(second),
        "f2.bias": second_bias.mean(axis=0)[0] * scale + centre,
    }
    return SmallHead({name: np.ascontiguousarray(tensor, np.float32) for name, tensor in tensors.items()})


def _best_checkpoints(
    inputs: torch.Tensor, wanted: torch.Tensor, held_out: torch.Tensor, outputs: int, seed: int
) -> list[torch.Tensor]:
    random = torch.Generator().manual_seed(seed)
    blocks, width = len(held_out), inputs.shape[1]
    weights = [
        (torch.rand(blocks, width, BLOCK, generator=random) * 2 - 1) / width**0.5,
        torch.zeros(blocks, 1, BLOCK),
        torch.zeros(blocks, BLOCK, outputs),  # so the first checkpoint is a constant, which a block must beat
        torch.zeros(blocks, 1, outputs),
    ]

    def losses(rows: torch.Tensor | slice, counted: torch.Tensor, training: bool) -> torch.Tensor:
        """Each block's mean loss over the rows that count for it."""
        hidden = functional.gelu(torch.einsum("nw,bwh->bnh", inputs[rows], weights[0]) + weights[1])
        if training:
            hidden = hidden * (torch.rand(hidden.shape, generator=random) >= DROPOUT) / (1 - DROPOUT)
        given, truth = hidden @ weights[2] + weights[3], wanted[rows].expand(blocks, -1)
        if outputs > 1:
            losses = functional.cross_entropy(given.transpose(1, 2), truth, reduction="none")
        else:
            losses = functional.huber_loss(given[..., 0], truth, reduction="none")
        return (losses * counted[:, rows]).sum(1) / counted[:, rows].sum(1).clamp(min=1)

    best, lowest = [weight.clone() for weight in weights], losses(slice(None), held_out, False)
    parameters = [weight.requires_grad_() for weight in weights]
    optimiser = torch.optim.AdamW(parameters, _LEARNING_RATE, weight_decay=_WEIGHT_DECAY, fused=True)
    steps, idle, learning = max(_STEPS_BETWEEN_CHECKS, len(inputs) // (4 * _BATCH)), 0, ~held_out
    for _ in range(_MOST_CHECKS):
        for _ in range(steps):
            optimiser.zero_grad()
            losses(torch.randperm(len(inputs), generator=random)[:_BATCH], learning, True).sum().backward()
            optimiser.step()
        with torch.no_grad():
            now = losses(slice(None), held_out, False)
            idle = 0 if (now < 0.99 * lowest).any() else idle + 1
            better, lowest = now < lowest, torch.minimum(now, lowest)
            for kept, current in zip(best, weights, strict=True):
                kept[better] = current[better]
        if idle == _PATIENCE:
            break
    return best
