"""The assembler on its own: files, arrays or pydub segments in, one take out."""

import io
import os
import uuid
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import soundfile

from seamline.audio import join as assembler
from seamline.audio.decode import decode
from seamline.audio.level import is_flat
from seamline.audio.pcm import headroom_gain, peak, resample, to_float, to_int16
from seamline.errors import BadAudio, InputError

_FORMATS = {".flac": "FLAC", ".wav": "WAV", ".aiff": "AIFF", ".aif": "AIFF"}
_LIMITS = {
    "crossfade_ms": (0, 10_000),
    "pause_ms": (0, 60_000),
    "loudest": (1e-6, 1),
    "max_gain_db": (0, 120),
    "peak": (1e-3, 1),
}
Pauses = float | Sequence[float] | None


def _is_segment(part: Any) -> bool:
    return hasattr(part, "get_array_of_samples")


def _is_timed(part: Any) -> bool:
    """Samples with their rate, as soundfile and a release give them."""
    return (
        isinstance(part, tuple) and len(part) == 2 and hasattr(part[0], "ndim") and isinstance(part[1], int)
    )


def load_part(part: Any, sample_rate: int | None = None) -> tuple[np.ndarray, int]:
    """Mono float32 and its rate, from a path, a pydub `AudioSegment`, or an array at `sample_rate`."""
    if isinstance(part, str | os.PathLike):
        return decode(Path(part))
    if _is_segment(part):
        values = np.array(part.get_array_of_samples()).reshape(-1, part.channels)
        return (values.mean(axis=1) / 2 ** (8 * part.sample_width - 1)).astype(np.float32), part.frame_rate
    if _is_timed(part):
        part, sample_rate = part
    try:
        samples = np.asarray(part)
    except ValueError:
        raise BadAudio("neither a path, an AudioSegment nor an array") from None
    if sample_rate is None or sample_rate < 1:
        raise BadAudio("an array has no sample rate of its own: give sample_rate")
    if samples.dtype.kind != "f" and samples.dtype not in (np.int16, np.int32):
        raise BadAudio(f"an array must hold floats, int16 or int32, not {samples.dtype}")
    if samples.ndim not in (1, 2) or (samples.ndim == 2 and not 1 <= samples.shape[1] <= 8):
        raise BadAudio(f"an array must have the shape (frames,) or (frames, channels), not {samples.shape}")
    if not np.isfinite(samples).all():
        raise BadAudio("holds NaN or infinite samples")
    scale = 1 if samples.dtype.kind == "f" else 2 ** (8 * samples.itemsize - 1)
    return ((samples if samples.ndim == 1 else samples.mean(axis=1)) / scale).astype(np.float32), sample_rate


def check_settings(seams: int, pause_ms: Pauses, **settings: float) -> list[float]:
    """Refuse what is out of range. Returns a pause for each seam, or none."""
    pauses = [] if pause_ms is None else np.ravel(pause_ms).tolist()
    for name, value in [*settings.items(), *(("pause_ms", pause) for pause in pauses)]:
        if not _LIMITS[name][0] <= value <= _LIMITS[name][1]:
            raise InputError(f"{name} must be from {_LIMITS[name][0]} to {_LIMITS[name][1]}, not {value}.")
    if len(pauses) not in (0, 1, seams):
        raise InputError(f"Give one pause for all seams, or one for each of the {seams}, not {len(pauses)}.")
    return pauses * seams if len(pauses) == 1 else pauses


def join_parts(
    parts: Sequence[Any], sample_rate: int | None, pause_ms: Pauses = None, **settings: float
) -> tuple[assembler.Joined, int]:
    """Prepare the parts as a build stores them, and join them at the highest of their rates."""
    if len(parts) < 2:
        raise InputError("A join needs at least two parts.")
    pauses = check_settings(len(parts) - 1, pause_ms, **settings)
    names = [str(p) if isinstance(p, str | os.PathLike) else f"part {n}" for n, p in enumerate(parts, 1)]
    loaded, problems = [], []
    for name, part in zip(names, parts, strict=True):
        try:
            loaded.append(load_part(part, sample_rate))
        except BadAudio as error:
            problems.append(f"{name}: {error.message}")
    if problems:
        raise InputError("These parts cannot be joined:", problems)
    rate = max(own for _, own in loaded)
    resampled = (resample(samples, own, rate) for samples, own in loaded)
    stored = [to_float(to_int16(samples * headroom_gain(peak(samples)))) for samples in resampled]
    flat = [index for index, (samples, _) in enumerate(loaded) if len(samples) and is_flat(samples)]
    return assembler.join(stored, rate, names=names, pauses_ms=pauses, flat=flat, **settings), rate


def check_output(path: Path, parts: Sequence[Any]) -> None:
    if path.exists() and any(isinstance(part, str | os.PathLike) and path.samefile(part) for part in parts):
        raise InputError(f"{path} is one of the parts. Give the join a name of its own.")
    if path.suffix.lower() not in _FORMATS:
        raise InputError(f"Cannot write {path}: its name must end in {', '.join(_FORMATS)}.")


def save(samples: np.ndarray, rate: int, path: Path, parts: Sequence[Any]) -> None:
    check_output(path, parts)
    buffer = io.BytesIO()
    soundfile.write(buffer, to_int16(samples), rate, format=_FORMATS[path.suffix.lower()], subtype="PCM_16")
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        temporary.write_bytes(buffer.getvalue())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def join(
    *parts: Any,
    sample_rate: int | None = None,
    output: str | os.PathLike[str] | None = None,
    crossfade_ms: float = 25,
    loudest: float = 0.6,
    max_gain_db: float = 12,
    peak: float = 0.95,
    pause_ms: Pauses = None,
) -> Any:
    """Join two or more parts into one mono take, at the highest of their sample rates.

    A part is a path, a pydub `AudioSegment`, `(samples, rate)`, or an array at `sample_rate`. The take
    is an `AudioSegment` where the first part is one, and otherwise a float32 array. `output` also saves it,
    as FLAC, WAV or AIFF. `pause_ms` sets the whole gap between speech, at every seam or at each in turn.
    """
    if len(parts) == 1 and isinstance(parts[0], list | tuple):
        parts = tuple(parts[0])
    joined, rate = join_parts(
        parts,
        sample_rate,
        pause_ms,
        crossfade_ms=crossfade_ms,
        loudest=loudest,
        max_gain_db=max_gain_db,
        peak=peak,
    )
    if output is not None:
        save(joined.samples, rate, Path(output), parts)
    if _is_segment(parts[0]):
        return type(parts[0])(to_int16(joined.samples).tobytes(), sample_width=2, frame_rate=rate, channels=1)
    return joined.samples.astype(np.float32)
