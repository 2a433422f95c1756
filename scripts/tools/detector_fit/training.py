"""Train the cues' networks together, with Adam on the cross-entropy of the three arms."""

from copy import deepcopy
from itertools import pairwise

import numpy as np
from scipy.special import softmax

from scripts.tools.detector_fit.joins import Joins
from seamline.seams.detector.network import PRIOR, ZONES, CueFeatures, Network

_BATCH = 128


def train(
    joins: Joins,
    *,
    epochs: int,
    odds: float = 1,
    start: dict[str, Network] | None = None,
    seed: int = 0,
    widths: tuple[int, int, int] = (32, 16, 32),
    step: float = 0.02,
    decay: float = 0.1,
    alone: float = 0.2,
) -> dict[str, Network]:
    """`alone` weighs a loss on each cue by itself, which keeps a cue useful where the others fail.

    Edits weigh `odds` to 1 against continuous takes: the less, the more a false alarm counts. The networks
    give their log-odds from even odds all the same. The cues that are in `start` begin with its networks.
    """
    chance, rows = np.random.default_rng(seed), np.arange(len(joins.arms))
    prior = PRIOR + np.log(odds)
    scalers = {name: _scaler(cue[rows[:: len(rows) // 4000 + 1]]) for name, cue in joins.cues.items()}
    networks = {name: _untrained(cue, widths, chance) for name, cue in joins.cues.items()}
    networks |= {name: _released(network, *scalers[name]) for name, network in (start or {}).items()}
    arrays = [array for network in networks.values() for layer in network.layers for array in layer]
    means, squares = ([np.zeros_like(array) for array in arrays] for _ in range(2))
    arm_weights = softmax([0, *prior]) * len(rows) / np.bincount(joins.arms, minlength=3).clip(1) / _BATCH
    order = np.concatenate([chance.permutation(rows) for _ in range(epochs)])
    batches = order[: len(order) // _BATCH * _BATCH].reshape(-1, _BATCH)
    for count, batch in enumerate(batches, 1):
        arms = joins.arms[batch]
        traces = [
            networks[name].trace(_scaled(cue[batch], *scalers[name])) for name, cue in joins.cues.items()
        ]
        together = _error(sum(trace[-1] for trace in traces) + prior, arms)
        gradients = []
        for network, trace in zip(networks.values(), traces, strict=True):
            error = (together + alone * _error(trace[-1] + prior, arms)) * arm_weights[arms, None]
            gradients += gradients_of(network, trace, error.astype(np.float32))
        rate = step * min(count / 50, 1 - count / len(batches))
        for array, gradient, mean, square in zip(arrays, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.01 * (gradient**2 - square)
            array -= rate * (mean / (np.sqrt(square / (1 - 0.99**count)) + 1e-7) + decay * array)
    for name, network in networks.items():
        _absorb(network, *scalers[name])
    return networks


def gradients_of(network: Network, trace: list[np.ndarray], error: np.ndarray) -> list[np.ndarray]:
    """Backpropagate the derivative of the loss by the outputs, to each weight matrix and bias in order."""
    gradients: list[np.ndarray] = []
    inputs = trace[:-1]
    for index in reversed(range(len(network.layers))):
        weights, below = network.layers[index][0], inputs.pop()
        gradients[:0] = [below.T @ error, np.ones(len(error), error.dtype) @ error]
        if index == 0:
            break
        error = error @ weights.T
        if index == len(network.per_band):
            below = inputs.pop()
            zones = error[:, : ZONES.shape[0] * below.shape[1]].reshape(len(error), ZONES.shape[0], -1)
            error = (ZONES.T @ zones).reshape(below.shape)
        error *= below > 0
    return gradients


def _error(logits: np.ndarray, arms: np.ndarray) -> np.ndarray:
    return (softmax(np.pad(logits, ((0, 0), (1, 0))), axis=1) - np.eye(3)[arms])[:, 1:]


def _untrained(cue: CueFeatures, widths: tuple[int, int, int], chance: np.random.Generator) -> Network:
    def layers(*sizes: int) -> list[tuple[np.ndarray, np.ndarray]]:
        return [
            (
                chance.normal(0, inputs**-0.5, (inputs, outputs)).astype(np.float32),
                np.zeros(outputs, np.float32),
            )
            for inputs, outputs in pairwise(sizes)
        ]

    if not cue.bands.size:
        return Network([], layers(cue.whole.shape[-1], widths[2] // 2, 2))
    pooled = len(ZONES) * widths[1] + cue.whole.shape[-1]
    return Network(layers(cue.bands.shape[-1], *widths[:2]), layers(pooled, widths[2], 2))


def _scaler(cue: CueFeatures) -> tuple[CueFeatures, CueFeatures]:
    """A figure that hardly varies here is not blown up, or other audio would throw the network far off."""
    bands = cue.bands.reshape(len(cue.whole) * cue.bands.shape[1], cue.bands.shape[2]).astype(np.float64)
    centre = CueFeatures(bands.mean(axis=0).astype(np.float32), cue.whole.mean(axis=0))
    return centre, CueFeatures(
        1 / (bands.std(axis=0).astype(np.float32) + 1e-3), 1 / (cue.whole.std(axis=0) + 0.1)
    )


def _scaled(cue: CueFeatures, centre: CueFeatures, gain: CueFeatures) -> CueFeatures:
    bands = cue.bands.astype(np.float32)
    bands -= centre.bands
    return CueFeatures(np.multiply(bands, gain.bands, out=bands), (cue.whole - centre.whole) * gain.whole)


def _absorb(network: Network, centre: CueFeatures, gain: CueFeatures) -> None:
    """Fold the scaling into the layers that read the inputs, so that a model is its weights alone."""
    for layers, middle, factor in (
        (network.per_band, centre.bands, gain.bands),
        (network.overall, centre.whole, gain.whole),
    ):
        for weights, bias in layers[:1]:
            weights[-len(factor) :] *= factor[:, None]
            bias -= middle @ weights[-len(factor) :]


def _released(network: Network, centre: CueFeatures, gain: CueFeatures) -> Network:
    """A copy that reads scaled inputs: the reverse of `_absorb`."""
    network = deepcopy(network)
    _absorb(
        network,
        CueFeatures(-centre.bands * gain.bands, -centre.whole * gain.whole),
        CueFeatures(1 / gain.bands, 1 / gain.whole),
    )
    return network
