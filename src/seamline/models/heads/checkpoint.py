"""Read a torch checkpoint as data. Published ones hold NumPy arrays, which torch's safe mode leaves out."""

import pickle
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
import torch


def _allow_numpy() -> None:
    """Arrays and scalars of numbers or text, as NumPy 1 and 2 name them. None of these calls other code."""
    rebuilders: list[Any] = [np.zeros(0).__reduce__()[0], np.float32(0).__reduce__()[0]]
    torch.serialization.add_safe_globals(
        [
            np.ndarray,
            np.dtype,
            *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdU"},
            *(
                (function, f"numpy.{package}.multiarray.{function.__name__}")
                for function in rebuilders
                for package in ("core", "_core")
            ),
        ]
    )


def read_checkpoint(path: Path) -> dict[str, Any]:
    """Mapped, not copied, so that the workers of one machine share a large head."""
    _allow_numpy()  # each time, since another library may have reset the list
    try:
        return dict(torch.load(path, "cpu", weights_only=True, mmap=zipfile.is_zipfile(path)))
    except pickle.UnpicklingError:
        raise ValueError(
            f"{path.name} is damaged, or holds more than tensors, arrays and plain values. "
            "Seamline runs no code from a checkpoint"
        ) from None


def weights_in(state: dict[str, Any]) -> dict[str, Any]:
    """A state dict without the prefix that torch.compile adds to each name."""
    return {name.removeprefix("_orig_mod."): value for name, value in state.items()}
