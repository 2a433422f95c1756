"""The network of `seamline.models.conditions` in torch, and its training."""

from collections.abc import Callable, Iterator, Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from scripts.tools.conditions_fit.mixtures import Example
from seamline.models.conditions import DILATIONS, QUIETEST_DB, STRIDES

WIDTH = 96
CHANNELS = {"spectrum": (8, 16, 16, 16), "salience": (8, 16, 32)}
_JOINED = 11 * 16 + 2 * 32  # the spectrum's rows, and the salience's maximum and mean


class Network(nn.Module):
    """Every weight is a matrix, which is what the Muon optimiser takes. Tensors are channels-last."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.ModuleDict({"join": nn.Linear(_JOINED, WIDTH), "out": nn.Linear(WIDTH, 4)})
        for name, sizes in CHANNELS.items():
            for depth in range(len(sizes) - 1):
                self.layers[f"{name}{depth}"] = nn.Linear(9 * sizes[depth], sizes[depth + 1])
        for depth in range(len(DILATIONS)):
            self.layers[f"time{depth}"] = nn.Linear(3 * WIDTH, WIDTH)
        for name, layer in self.layers.items():
            if name.startswith(tuple(CHANNELS)):
                nn.init.kaiming_normal_(layer.weight)

    def _convolve(self, name: str, values: torch.Tensor) -> torch.Tensor:
        values = values.permute(0, 3, 1, 2)
        for depth, stride in enumerate(STRIDES[name]):
            layer = self.layers[f"{name}{depth}"]
            kernel = layer.weight.view(len(layer.weight), 3, 3, -1).permute(0, 3, 1, 2)
            values = functional.conv2d(values, kernel, layer.bias, stride=(1, stride), padding=1).relu_()
        return values

    def forward(self, inputs: dict[str, torch.Tensor]) -> torch.Tensor:
        spectrum, salience = (self._convolve(name, inputs[name]) for name in STRIDES)
        pooled = (pool(salience, (1, 24)) for pool in (functional.max_pool2d, functional.avg_pool2d))
        joined = torch.cat([part.permute(0, 2, 3, 1).flatten(2) for part in (spectrum, *pooled)], 2)
        state = self.layers["join"](joined)
        for depth, step in enumerate(DILATIONS):
            padded = functional.pad(state, (0, 0, step, step))
            around = torch.cat([padded[:, : -2 * step], state, padded[:, 2 * step :]], 2)
            state = state + self.layers[f"time{depth}"](around).relu_()
        return self.layers["out"](state).float()


def _background_db(power: torch.Tensor, share: torch.Tensor) -> torch.Tensor:
    ratio = (power * share).sum(1) / ((power * (1 - share)).sum(1) + 1e-6)
    return 10 * torch.log10(ratio + 10 ** (QUIETEST_DB / 10))


def losses(network: Network, batch: Sequence[Example]) -> dict[str, torch.Tensor]:
    spectrum, salience, power, overlap, share, reverb_db = (
        torch.from_numpy(np.stack(values)).float() for values in zip(*batch, strict=True)
    )
    with torch.autocast("cpu", torch.bfloat16):
        overlap_odds, share_odds, reverb, weight = network(
            {"spectrum": spectrum, "salience": salience}
        ).unbind(2)
    return {
        "overlap": 4 * functional.binary_cross_entropy_with_logits(overlap_odds, overlap),
        "share": functional.binary_cross_entropy_with_logits(share_odds, share),
        "background": 0.06
        * functional.smooth_l1_loss(
            _background_db(power, share_odds.sigmoid()), _background_db(power, share)
        ),
        "reverb": 0.04 * functional.smooth_l1_loss((weight.softmax(1) * reverb).sum(1) * 10 - 15, reverb_db),
    }


def train(batch: Callable[[], Sequence[Example]], steps: int) -> Iterator[Network]:
    """Yields the network every 200 steps, and at the end."""
    torch.manual_seed(0)
    network = Network()
    inner = [layer.weight for name, layer in network.layers.items() if name != "out"]
    rest = [network.layers["out"].weight, *(layer.bias for layer in network.layers.values())]
    optimisers = [
        torch.optim.Muon(inner, lr=4e-3, weight_decay=0.05, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(rest, lr=3e-3, weight_decay=0),
    ]
    schedules = [
        torch.optim.lr_scheduler.LambdaLR(
            optimiser, lambda step: min((step + 1) / 40, 1, 1.4 * (1 - step / steps))
        )
        for optimiser in optimisers
    ]
    recent = []
    for step in range(1, steps + 1):
        parts = losses(network, batch())
        network.zero_grad()
        sum(parts.values()).backward()
        nn.utils.clip_grad_norm_(network.parameters(), 2)
        for stepper in (*optimisers, *schedules):
            stepper.step()
        recent.append([part.item() for part in parts.values()])
        if step % 200 == 0 or step == steps:
            print(
                step,
                dict(zip(parts, np.mean(recent[-200:], axis=0).round(3).tolist(), strict=True)),
                flush=True,
            )
            yield network
