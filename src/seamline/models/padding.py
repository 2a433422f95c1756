"""`padding: sparse`: an encoder that pads to 30 s computes only some frames of its padding.

The padding cannot be left out: the audio attends to it, a few of its frames collect the whole clip, and the
pooling averages over it. So one full pass on a fixed sound gives every frame's keys, values and final state.
A clip then computes its own frames, the padding that was most attended to, and an even grid of the rest. Each
other frame is the fixed pass's, moved as its nearest frame on the grid was moved. That is an approximation.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from seamline.models.encoders.precision import blocks

_MARGIN, _ATTENDED, _GRID = 8, 80, 32  # frames


def fixed_sound(rate: int) -> np.ndarray:
    """A second of buzzing syllables, at the level of speech."""
    time = np.arange(rate) / rate
    buzz = sum(np.sin(2 * np.pi * 130 * k * time) / k for k in range(1, 30))
    return np.asarray(0.1 * np.sin(3 * np.pi * time) ** 2 * buzz, np.float32)


class _Attention(TorchFunctionMode):  # type: ignore[misc]
    """Lets `swap` replace the keys and the values of each attention, in whoever's code it is."""

    def __init__(self, swap: Callable[[Any, Any, Any, float], tuple[Any, Any]]) -> None:
        super().__init__()
        self._swap = swap

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function is torch.nn.functional.scaled_dot_product_attention and len(args) >= 3:
            query, key, value, *rest = args
            scale = (kwargs or {}).get("scale") or query.shape[-1] ** -0.5
            args = (query, *self._swap(query, key, value, scale), *rest)
        return function(*args, **(kwargs or {}))


def _first(states: Any, change: Callable[[Any], Any]) -> Any:
    """A block takes and gives its states alone, or first in a tuple."""
    return (change(states[0]), *states[1:]) if isinstance(states, tuple) else change(states)


class SparsePadding:
    """`encode` runs `model` on (clips, samples), of which it takes up to `longest`."""

    def __init__(self, model: Any, encode: Callable[[np.ndarray], Any], rate: int, longest: int) -> None:
        self._encode, self._longest, self._lock = encode, longest, threading.Lock()
        self._fixed: list[tuple[Any, Any]] = []
        ran, attended, sound = [], [], fixed_sound(rate)[None]

        def record(query: Any, key: Any, value: Any, scale: float) -> tuple[Any, Any]:
            self._fixed.append((key, value))
            some = query[..., ::10, :].float() * scale
            with torch.autocast(query.device.type, enabled=False):  # a bfloat16 block would round the ranks
                attended.append((some @ key.float().mT).softmax(-1).mean(-2).flatten(0, -2).amax(0))
            return key, value

        with ExitStack() as stack, _Attention(record):
            for block in blocks(model):
                stack.enter_context(block.register_forward_hook(lambda it, _, out: ran.append((it, out))))
            exact = encode(sound)
        if not ran or len(ran) != len(self._fixed):
            raise ValueError(
                "`padding: sparse` needs blocks that each call scaled_dot_product_attention once"
            )
        (self._head, _), (self._tail, last) = ran[0], ran[-1]
        self._last = last[0] if isinstance(last, tuple) else last
        self._by_attention = np.argsort(-torch.stack(attended).amax(0).cpu().numpy(), kind="stable")
        if not np.linalg.norm(self.encode(sound, rate) - exact) <= 0.01 * np.linalg.norm(exact):
            raise ValueError("`padding: sparse` does not suit its blocks: a known vector came out wrong")

    def encode(self, clips: np.ndarray, samples: int) -> np.ndarray:
        """Past its first `samples`, each clip is silence."""
        frames = len(self._by_attention)
        own = -(-samples * frames // self._longest) + _MARGIN
        attended = self._by_attention[self._by_attention >= own][:_ATTENDED]
        grid = np.setdiff1d(np.arange(frames - 1, own - 1, -_GRID), attended)
        with self._lock:  # the hooks belong to the model, which Dask's threads share
            if not len(grid):
                return np.asarray(self._encode(clips))
            computed = np.sort(np.r_[np.arange(own), attended, grid])
            leaders = grid[np.abs(np.arange(frames)[:, None] - grid).argmin(axis=1)]
            leaders[computed] = computed
            with self._computing(computed, np.searchsorted(computed, leaders)):
                return np.asarray(self._encode(clips))

    @contextmanager
    def _computing(self, *frames: np.ndarray) -> Iterator[None]:
        """The frames to compute, and for every frame the place among them of the one that it moves with."""
        computed, leaders = (torch.from_numpy(frame).to(self._last.device) for frame in frames)
        fixed = iter(self._fixed)

        def whole(part: Any, known: Any) -> Any:
            return (part - known.index_select(-2, computed)).index_select(-2, leaders).add_(known)

        def swap(_: Any, key: Any, value: Any, __: float) -> tuple[Any, Any]:
            known = next(fixed)
            return whole(key, known[0]), whole(value, known[1])

        def thin(_: Any, given: Any) -> Any:
            return _first(given, lambda states: states.index_select(-2, computed))

        def fill(_: Any, __: Any, out: Any) -> Any:
            return _first(out, lambda states: whole(states, self._last))

        with (
            self._head.register_forward_pre_hook(thin),
            self._tail.register_forward_hook(fill),
            _Attention(swap),
        ):
            yield
