"""The assembler: level match, equal-power crossfade, one peak limit."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from seamline.audio.level import FLAT, FRAME_S, SILENCE, decibels, level, samples_in
from seamline.audio.pcm import peak as peak_of
from seamline.errors import BadAudio


@dataclass(frozen=True)
class Joined:
    """A take, with one entry per seam in each tuple."""

    samples: np.ndarray
    seam_samples: tuple[int, ...]
    levels_db: tuple[float, ...]
    gains_db: tuple[float, ...]
    peak_gain: float


def refusal(frames: int, part_level: float, rate: int, overlap: int = 0, *, flat: bool = False) -> str | None:
    """Why a part cannot be used, if it cannot. `overlap` is how many of its samples lie under fades."""
    lasts = f"too short: {1000 * frames / rate:.1f} ms ({frames} samples)"
    if frames < overlap:
        return f"{lasts}, and the crossfade takes {1000 * overlap / rate:.1f} ms ({overlap} samples) of it"
    if frames < samples_in(FRAME_S, rate):
        return f"{lasts}, and a level needs one whole frame of 20 ms"
    if part_level <= SILENCE:
        return "silent: its level is no more than one 16-bit step"
    return FLAT if flat else None


def join(
    parts: Sequence[np.ndarray],
    rate: int,
    *,
    crossfade_ms: float = 25,
    loudest: float = 0.6,
    max_gain_db: float = 12,
    peak: float = 0.95,
    names: Sequence[str] = (),
    pauses_ms: Sequence[float] = (),
    flat: Collection[int] = (),
) -> Joined:
    """`pauses_ms`, where given, has for each seam the whole gap between the speech on its two sides.

    `flat` has the indexes of the parts that held only a constant before they were resampled.
    """
    overlap = samples_in(crossfade_ms / 1000, rate)
    levels = [level(part, rate, loudest) for part in parts]
    if pauses_ms and min(levels) > SILENCE and not flat:
        from seamline.audio.pause import spaced

        parts = spaced(parts, rate, [samples_in(pause_ms / 1000, rate) + overlap for pause_ms in pauses_ms])
    problems = []
    for index, part in enumerate(parts):
        fades = 1 if index in (0, len(parts) - 1) else 2
        if reason := refusal(len(part), levels[index], rate, fades * overlap, flat=index in flat):
            problems.append(f"{names[index] if names else f'part {index + 1}'}: {reason}")
    if problems:
        raise BadAudio("These parts cannot be joined:", problems)

    levels_db = [decibels(level / levels[0]) for level in levels[1:]]
    gains_db = [min(max(0.0 - level_db, -max_gain_db), float(max_gain_db)) for level_db in levels_db]
    theta = (np.arange(overlap) + 0.5) / max(overlap, 1) * np.pi / 2
    take = np.empty(sum(map(len, parts)) - overlap * len(gains_db))
    end = len(parts[0])
    take[:end] = parts[0]
    seams = []
    for part, gain_db in zip(parts[1:], gains_db, strict=True):
        start = end - overlap
        fading = take[start:end] * np.cos(theta)
        np.multiply(part, 10 ** (gain_db / 20), out=take[start : start + len(part)], dtype=np.float64)
        take[start:end] = fading + take[start:end] * np.sin(theta)
        seams.append(start + overlap // 2)
        end = start + len(part)

    peak_gain = min(1.0, peak / peak_of(take))
    if peak_gain < 1:
        take *= peak_gain
    return Joined(take, tuple(seams), tuple(levels_db), tuple(gains_db), peak_gain)
