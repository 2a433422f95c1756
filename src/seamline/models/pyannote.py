"""pyannote's segmentation model: who of up to three people speaks, in each 17 ms of a 10 s window."""

import os
import warnings
from functools import cache
from itertools import permutations
from typing import Any

import numpy as np

from seamline.errors import InputError
from seamline.models.device import choose_device
from seamline.models.loading import loading
from seamline.models.location import Located

FILE = "pytorch_model.bin"
RATE = 16_000
ALTERNATIVES = (
    "pyannote/segmentation-3.0 needs a Hub token whose account has accepted its terms. "
    "The kinds `energy` and `silero` need none."
)
_WINDOW_HOPS, _BATCH = 4, 8


@cache
def _load(located: Located, device: str) -> Any:
    os.environ["PYANNOTE_METRICS_ENABLED"] = "0"  # or it reports each use to its makers
    with loading(located, ALTERNATIVES), warnings.catch_warnings():
        warnings.simplefilter("ignore")  # about its audio decoder, which we do not use
        import torch
        from pyannote.audio.core.task import Problem, Resolution, Specifications
        from pyannote.audio.models.segmentation import PyanNet

        # `Model.from_pretrained` would run whatever code the checkpoint holds.
        with torch.serialization.safe_globals(
            [Problem, Resolution, Specifications, torch.torch_version.TorchVersion]
        ):
            checkpoint = torch.load(located.folder / FILE, map_location="cpu", weights_only=True)
        about = checkpoint["pyannote.audio"]
        if about["architecture"]["class"] != "PyanNet" or not about["specifications"].powerset:
            raise InputError(f"{located.name} is not a model like pyannote/segmentation-3.0.")
        model = PyanNet(**checkpoint["hyper_parameters"])
        model.specifications = about["specifications"]
        model.build()
        model.load_state_dict(checkpoint["state_dict"])
        return model.to(choose_device(device)).eval()


def speaker_activity(located: Located, device: str, wave: np.ndarray, hop: int) -> np.ndarray:
    """(frames of `hop` samples, speakers): the probability that each speaks, as a mean over windows.

    A column is one person only within a few seconds. It tells turns apart, and does not identify anyone.
    """
    model = _load(located, device)  # first, since it turns the telemetry off
    import torch
    from pyannote.audio.utils.powerset import Powerset

    about, field = model.specifications, model.receptive_field
    members = Powerset(len(about.classes), about.powerset_max_classes).mapping.numpy()
    size, frames = round(about.duration * RATE) // hop, len(wave) // hop
    padded = np.pad(wave.astype(np.float32), (0, max(0, size * hop - len(wave))))
    last = max(0, frames - size)
    starts = [*range(0, last, size // _WINDOW_HOPS), last]
    nearest = np.rint(((np.arange(size) + 0.5) * hop / RATE - field.duration / 2) / field.step).astype(int)
    total, weight = np.zeros((last + size, len(about.classes))), np.zeros((last + size, 1))
    taper = np.hamming(size)[:, None]
    for first in range(0, len(starts), _BATCH):
        batch = starts[first : first + _BATCH]
        windows = np.stack([padded[None, start * hop : (start + size) * hop] for start in batch])
        with torch.inference_mode():
            odds = model(torch.from_numpy(windows).to(model.device)).exp().cpu().numpy() @ members
        for start, window in zip(batch, odds.take(nearest, axis=1, mode="clip"), strict=True):
            # Each window numbers its speakers anew, so they are matched with those heard so far.
            span = slice(start, start + size)
            agreement = total[span].T @ window
            order = max(permutations(range(len(agreement))), key=lambda order: agreement[:, order].trace())
            total[span] += taper * window[:, order]
            weight[span] += taper
    return np.asarray(total / weight)[:frames]
