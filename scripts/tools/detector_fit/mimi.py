"""Recordings beside their copies through the neural codec Mimi. It is slow, so the copies are kept."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from scripts.tools.detector_fit.channel import transmit
from scripts.tools.detector_fit.corpora import Recording
from seamline.audio.pcm import resample
from seamline.io.canonical import sha256
from seamline.seams.detector.spectra import RATE

MODEL, REVISION = "kyutai/mimi", "89091b3e466eb6a9d11e537bf26b144f194978f7"
_RATE, _LONGEST = 24_000, 4 * RATE


def coded(recordings: Iterable[Recording], folder: Path, channelled: float = 0) -> Iterator[Recording]:
    """Up to 4 s of each, with 8 to 32 codebooks. The share `channelled` goes through a channel first."""
    folder.mkdir(exist_ok=True)
    for recording in recordings:
        name = sha256(recording.samples.tobytes())[:16]
        chance = np.random.default_rng(int(name, 16))
        start = chance.integers(max(len(recording.samples) - _LONGEST, 0) + 1)
        samples, codebooks = recording.samples[start : start + _LONGEST], int(chance.choice([8, 12, 16, 32]))
        if chance.random() < channelled:
            samples = transmit(samples, chance.integers(2**32), chance)
        if not (path := folder / f"{name}.npy").exists():
            wide = resample(samples, RATE, _RATE)
            # Both go through the resampler, or its roll-off would give the copy away.
            np.save(path, [resample(one, _RATE, RATE) for one in (wide, _through(wide, codebooks))])
        original, copy = np.load(path)
        yield replace(recording, samples=original, gaps=(), coded=copy)


def _through(samples: np.ndarray, codebooks: int) -> np.ndarray:
    import torch

    with torch.inference_mode():
        # Only the encoder may be coarse: the decoder's rounding would be heard.
        with torch.autocast("cpu"):
            codes = _model().encode(torch.tensor(samples)[None, None], num_quantizers=codebooks).audio_codes
        return _model().decode(codes).audio_values[0, 0, : len(samples)].numpy()


@cache
def _model() -> Any:
    from transformers import MimiModel

    return MimiModel.from_pretrained(MODEL, revision=REVISION).eval()
