"""A network that goes over every frame: is it in a stretch that differs from both its sides, or at a cut?

It is written once for NumPy, which runs it, and for PyTorch, which fits it. `xp` is either module.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

# Its two outputs.
INSIDE, CUT = range(2)
# The wider layers work on steps of so many frames.
STEP = 4
# In steps: a stretch is what lies this near, and its sides reach from there to these distances.
_NEAR, _SIDES = 2, (12, 36)
DILATIONS = (1, 2, 4, 8)


def listen(layers: Mapping[str, Any], bands: Any, whole: Any, xp: Any = np) -> Any:
    """Two log-odds for each frame of each take. The number of frames is a multiple of `STEP`."""
    takes, count = whole.shape[:2]

    def linear(name: str, values: Any) -> Any:
        weights, bias = layers[name]
        return (values.reshape(-1, len(weights)) @ weights + bias).reshape(*values.shape[:-1], -1)

    def layer(name: str, *inputs: Any) -> Any:
        values = linear(name, xp.concatenate(inputs, axis=-1) if len(inputs) > 1 else inputs[0])
        return values.clip(0, None) if xp is np else values.relu()

    def around(values: Any, distance: int) -> list[Any]:
        nothing = xp.zeros((takes, distance, *values.shape[2:]), dtype=values.dtype)
        padded = xp.concatenate([nothing, values, nothing], axis=1)
        return [padded[:, : -2 * distance], values, padded[:, 2 * distance :]]

    def stepped(values: Any) -> Any:
        return values.reshape(takes, count // STEP, STEP, -1).mean(axis=2)

    # All bands share the first layer, so that it cannot learn a voice by heart.
    zones = layer("bands", *around(bands, 1)).reshape(takes, count, -1)
    frames = layer("frames", zones, whole)
    frames = frames + layer("neighbours", *around(frames, 1))

    # Each trait is averaged over the frames that show it, so that vowels are compared with vowels.
    gates = linear("gates", frames).clip(-6, 6)
    gates = 1 / (1 + xp.exp(-gates))
    sums = xp.concatenate([stepped(gates * linear("traits", frames)), stepped(gates)], axis=-1)
    sums = xp.concatenate([0 * sums[:, :1], sums.cumsum(1, dtype=xp.float64)], axis=1)
    steps, width = np.arange(count // STEP), gates.shape[-1]

    def mean(first: int, last: int) -> tuple[Any, Any]:
        total = sums[:, (steps + last + 1).clip(0, len(steps))] - sums[:, (steps + first).clip(0, len(steps))]
        total = total.astype(np.float32) if xp is np else total.float()
        weight = total[..., width:]
        return total[..., :width] / (weight + 0.05), weight / (weight + 0.5)

    near, sure = mean(-_NEAR, _NEAR)
    contrasts = []
    for reach in _SIDES:
        (before, heard), (after, to_hear) = mean(-reach, -_NEAR - 1), mean(_NEAR + 1, reach)
        one, other = abs(near - before) * sure * heard, abs(near - after) * sure * to_hear
        contrasts += [one + other, xp.minimum(one, other), abs(after - before) * heard * to_hear]
    wide = layer("contrasts", stepped(frames), *contrasts)
    for distance in DILATIONS:
        wide = wide + layer(f"wide {distance}", *around(wide, distance))

    merged = linear("detail", frames).reshape(takes, len(steps), STEP, -1) + linear("gist", wide)[:, :, None]
    merged = merged.reshape(takes, count, -1).clip(0, None)
    return linear("verdict", xp.concatenate(around(merged, 1), axis=-1))
