"""Where a model runs, and in what precision. Neither question imports torch on a machine with no GPU."""

import multiprocessing
import shutil
import warnings
from functools import cache
from pathlib import Path
from typing import Annotated, Literal

from pydantic import StringConstraints

from seamline.errors import ServiceError
from seamline.io.progress import log

Device = Annotated[str, StringConstraints(pattern=r"^(auto|cpu|cuda(:\d+)?)$")]
Precision = Literal["auto", "float32", "bfloat16"]


@cache
def choose_device(device: str = "auto") -> str:
    """The torch device on this machine: call it where the model is loaded. `auto` prefers a GPU."""
    if device == "cpu" or (device == "auto" and not _has_driver()):
        return "cpu"
    import torch

    gpu = "cuda" if device == "auto" else device
    if (obstacle := _gpu_problem(gpu)) is None:
        # TF32 keeps 10 bits of float32's 23, and torch lets convolutions use it by default.
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
        return gpu
    if device != "auto":
        raise ServiceError(
            f"The recipe asks for `device: {device}`, and torch can use no such GPU: {obstacle}. "
            "Use `device: cpu`."
        )
    if not multiprocessing.current_process().name.startswith("Loky"):  # the build itself has said it
        log.warning("Models run on the CPU, because torch cannot use this machine's GPU: %s.", obstacle)
    return "cpu"


def _gpu_problem(gpu: str) -> str | None:
    """Why a GPU is unusable, if so. It runs a kernel, since drivers list unsupported cards too."""
    import torch

    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        try:
            if not torch.cuda.is_available():
                unbuilt = "" if torch.backends.cuda.is_built() else "this torch was built without CUDA"
                cause = str(said[0].message) if said else unbuilt or "CUDA finds no device"
            elif (count := torch.cuda.device_count()) <= int(gpu.partition(":")[2] or 0):
                cause = f"it sees {count}, numbered from 0"
            else:
                torch.ones(1, device=gpu).add(1).item()
                return None
        except RuntimeError as error:
            cause = str(error)
    return cause.strip().partition("\n")[0].rstrip(".")


def on_cpu(device: str = "auto") -> bool:
    """Whether the model runs on the CPU, where each worker can hold its own copy."""
    return choose_device(device) == "cpu"


def choose_precision(precision: Precision, device: str = "auto") -> Literal["float32", "bfloat16"]:
    """`auto` is bfloat16 where the hardware multiplies it natively. Record the answer: it shapes results."""
    if precision != "auto":
        return precision
    if on_cpu(device):
        return "bfloat16" if {"amx_bf16", "avx512_bf16"} & _cpu_flags() else "float32"
    import torch

    return "bfloat16" if torch.cuda.get_device_capability(choose_device(device))[0] >= 8 else "float32"


def _has_driver() -> bool:
    return (
        shutil.which("nvidia-smi") is not None or Path("/dev/nvidiactl").exists() or Path("/dev/kfd").exists()
    )


@cache
def _cpu_flags() -> frozenset[str]:
    info = Path("/proc/cpuinfo")
    return frozenset(info.read_text().split()) if info.exists() else frozenset()
