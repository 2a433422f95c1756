"""Fit the network that goes over every frame. This alone needs PyTorch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scripts.tools.detector_fit import finished, words
from scripts.tools.detector_fit.channel import Surroundings
from scripts.tools.detector_fit.corpora import LISTENER_ONLY, Recording, cast
from scripts.tools.detector_fit.finished import Finished
from seamline.seams.detector import listener
from seamline.seams.detector.listener import CUT, INSIDE
from seamline.seams.detector.network import Layer
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.texture import ZONES, texture
from seamline.seams.detector.track import FRAME, HOP, Frames

# In frames. A take is cut to a multiple of the first, so that takes of one length make a batch.
_GRAIN, _LONGEST, _BATCH = 16, 384, 4096
# Figures are kept as bytes, in steps of one over this.
_SCALE = 32
_UNKNOWN = -1


@dataclass(frozen=True)
class Example:
    bands: np.ndarray
    whole: np.ndarray
    truth: np.ndarray


def takes(
    recordings: Sequence[Recording], coded: Sequence[Recording], surroundings: Surroundings, seeds: range
) -> Iterator[Finished]:
    """Edits of words, mostly in recordings that have a `coded` copy, and some between long parts."""
    joined = [recording for recording in recordings if not recording.among(LISTENER_ONLY)]
    for seed in seeds:
        chance = np.random.default_rng([3, seed])
        for pool in (recordings,) * 5 + (coded,) * 7:
            yield words.scene(cast(pool, chance)[0], surroundings, chance)
        if seed % 3 == 0:
            yield finished.scene(joined, 10**6 + seed)


def examples(take: Finished) -> Iterator[Example]:
    track = Frames(take.samples)
    bands, whole = (np.rint(figures * _SCALE).clip(-127, 127).astype(np.int8) for figures in texture(track))
    times, truth = np.arange(len(whole)) * HOP + FRAME // 2, np.zeros((len(whole), 2), np.int8)
    cuts = np.union1d(take.seams, take.seams + take.length)
    # A short part between two cuts is a stretch too, though it was not made as one.
    for start, end in pairwise(cuts):
        truth[(times > start) & (times < end), INSIDE] = _UNKNOWN * (end - start < 2.5 * RATE)
    for start in take.seams:
        truth[(times > start) & (times < start + take.length), INSIDE] = 1
    apart = np.abs(times[:, None] - cuts).min(axis=1, initial=RATE)
    truth[apart < 2.5 * HOP] = _UNKNOWN
    truth[apart < HOP, CUT] = 1
    truth[track.hollow, CUT] = _UNKNOWN
    for start in range(0, len(whole) - 3 * _GRAIN, _LONGEST):
        rows = slice(start, start + min(len(whole) - start, _LONGEST) // _GRAIN * _GRAIN)
        yield Example(bands[rows], whole[rows], truth[rows])


def train(
    data: Iterable[Example],
    epochs: int,
    width: int = 64,
    step: float = 0.004,
    start: dict[str, Layer] | None = None,
) -> dict[str, Layer]:
    import torch

    chance, by_length = np.random.default_rng(0), {}
    for example in data:
        by_length.setdefault(len(example.whole), []).append(example)
    batches = []
    for _ in range(epochs):
        epoch = [
            [group[row] for row in rows]
            for length, group in by_length.items()
            for rows in np.array_split(chance.permutation(len(group)), -(-len(group) * length // _BATCH))
        ]
        batches += [epoch[index] for index in chance.permutation(len(epoch))]

    start = start or _untrained(batches[0][0], width, chance)
    layers = {
        name: [torch.tensor(array, requires_grad=True) for array in layer] for name, layer in start.items()
    }
    tensors = [tensor for layer in layers.values() for tensor in layer]
    optimiser = torch.optim.AdamW(tensors, betas=(0.9, 0.98), weight_decay=0.1, fused=True)
    for count, batch in enumerate(batches, 1):
        bands, whole, truth = (
            torch.from_numpy(np.stack([getattr(example, name) for example in batch]))
            for name in ("bands", "whole", "truth")
        )
        with torch.autocast("cpu"):
            odds = listener.listen(layers, bands.bfloat16() / _SCALE, whole.bfloat16() / _SCALE, torch)
        losses = torch.nn.functional.binary_cross_entropy_with_logits(
            odds.float(), truth.float(), reduction="none"
        )
        # Cuts are rare, and would otherwise be outweighed.
        (losses * (truth != _UNKNOWN) * torch.tensor([1, 4])).sum().div(_BATCH).backward()
        torch.nn.utils.clip_grad_norm_(tensors, 1)
        optimiser.param_groups[0]["lr"] = step * min(count / 100, 1, 1.5 * (1 - count / len(batches)))
        optimiser.step()
        optimiser.zero_grad()
    return {
        name: (weights.detach().numpy(), bias.detach().numpy()) for name, (weights, bias) in layers.items()
    }


def _untrained(example: Example, width: int, chance: np.random.Generator) -> dict[str, Layer]:
    half, per_band = width // 2, 16
    shapes = {
        "bands": (3 * example.bands.shape[-1], per_band),
        "frames": (ZONES * per_band + example.whole.shape[-1], width),
        "neighbours": (3 * width, width),
        "gates": (width, half),
        "traits": (width, half),
        "contrasts": (width + 6 * half, width),
        **{f"wide {distance}": (3 * width, width) for distance in listener.DILATIONS},
        "detail": (width, half),
        "gist": (width, half),
        "verdict": (3 * half, 2),
    }
    layers = {
        name: (chance.normal(0, 0.8 * inputs**-0.5, (inputs, outputs)).astype("f4"), np.zeros(outputs, "f4"))
        for name, (inputs, outputs) in shapes.items()
    }
    layers["verdict"][1][:] = -2, -4
    return layers
