"""Pauses and syllable nuclei, from the loudness of speech alone."""

from dataclasses import dataclass

import numpy as np

from seamline.audio.spectrum import HOP_S, band_centres

MIN_PAUSE_S = 0.2
_SPEECH_RANGE_DB = 25
_DIP_DB = 2.5
_VOWEL_HZ = (250, 2500)


@dataclass(frozen=True)
class Pace:
    syllable_rate: float
    run_length: float


def speech_runs(loudness_db: np.ndarray, hop_s: float) -> list[tuple[int, int]]:
    """The first frame and the end of each run of speech. A gap under 200 ms is not a pause."""
    speech = np.flatnonzero(loudness_db >= _threshold(loudness_db))
    breaks = np.flatnonzero((np.diff(speech) - 1) * hop_s >= MIN_PAUSE_S)
    starts, ends = speech[breaks + 1].tolist(), (speech[breaks] + 1).tolist()
    return list(zip([int(speech[0]), *starts], [*ends, int(speech[-1]) + 1], strict=True))


def _threshold(loudness_db: np.ndarray) -> float:
    """25 dB under the loud frames; higher in a noisy recording, whose pauses never fall that far."""
    floor, top = np.sort(loudness_db)[[len(loudness_db) // 20, len(loudness_db) * 49 // 50]]
    return float(min(max(top - _SPEECH_RANGE_DB, floor + 5), top - 10))


def _nuclei(loudness_db: np.ndarray) -> int:
    """Peaks in speech with a dip on either side."""
    threshold = _threshold(loudness_db)
    count, rising, extreme = 0, True, -np.inf
    climbs = np.diff(loudness_db) > 0
    turns = np.concatenate([[0], np.flatnonzero(climbs[1:] != climbs[:-1]) + 1, [-1]])
    for value in loudness_db[turns].tolist():
        if (value > extreme) == rising:
            extreme = value
        elif abs(value - extreme) >= _DIP_DB:
            count += rising and extreme >= threshold
            rising, extreme = not rising, value
    return int(count + (rising and extreme >= threshold))


def pace(power: np.ndarray, rate: int) -> Pace:
    """Measure pace from a mel spectrogram, ignoring the silence before and after the speech."""
    centres = band_centres(rate)
    vowels = power[:, (centres >= _VOWEL_HZ[0]) & (centres <= _VOWEL_HZ[1])].sum(axis=1, dtype=np.float64)
    smooth = np.convolve(vowels, [0.25, 0.5, 0.25])[1:-1]
    runs = speech_runs(10 * np.log10(power.sum(axis=1, dtype=np.float64) + 1e-20), HOP_S)
    spoken_s = (runs[-1][1] - runs[0][0]) * HOP_S
    return Pace(
        round(_nuclei(10 * np.log10(smooth + 1e-20)) / spoken_s, 6),
        round(sum(end - start for start, end in runs) * HOP_S / len(runs), 6),
    )
