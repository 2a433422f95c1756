"""Which Whisper suits this machine, and how long one will take."""

import re

from seamline.engine.executors import available_cores
from seamline.models.device import on_cpu

SMALL, TURBO = "openai/whisper-small", "openai/whisper-large-v3-turbo"
# CPU seconds for a clip of up to 9 s in int8, on an AMD EPYC. Only those of turbo and small are measured.
_CLIP_COSTS = {"turbo": 3.5, "large": 7, "medium": 3.5, "small": 1.3, "base": 0.45, "tiny": 0.25}
_CLIP_S, _FLOAT32_FACTOR = 9, 4
_TURBO_GB, _TURBO_GB_A_CORE = 3, 2  # each worker holds the model


def best_whisper() -> str:
    """Turbo makes a third of small's errors in three times as long, so it is taken wherever it fits."""
    import psutil

    cores = available_cores()
    roomy = cores > 1 and psutil.virtual_memory().total / 2**30 >= _TURBO_GB + cores * _TURBO_GB_A_CORE
    return TURBO if roomy or not on_cpu() else SMALL


def time_needed(model: str, precision: str, device: str, clips: int, seconds: float) -> str:
    """A sentence for the dry run. A model's size is read from its name, since nothing is downloaded."""
    if not on_cpu(device):
        return "Its speed on a GPU has not been measured."
    words = re.findall(r"[a-z]+", model.rstrip("/").rpartition("/")[2].lower())
    named = next((size for size in _CLIP_COSTS if size in words), None)
    cost = _CLIP_COSTS[named or "small"] * max(clips, seconds / _CLIP_S)
    cores = max(1, min(available_cores(), clips))
    minutes = cost * (_FLOAT32_FACTOR if precision == "float32" else 1) / cores / 60
    length = f"{minutes / 60:.1f} hours" if minutes > 90 else f"{max(1, round(minutes))} min"
    guess = "" if named else ", if the model is as large as whisper-small"
    return f"That takes about {length} on {cores} of this machine's cores{guess}."
