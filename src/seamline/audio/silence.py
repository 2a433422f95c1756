"""Where the sound of a take starts and ends, to the sample, whatever silence lies around it."""

import numpy as np
from scipy.ndimage import uniform_filter1d

from seamline.audio.level import FRAME_S, samples_in

# Silence is this far below the loudest 100 ms of a take.
SILENCE_DB = 38


def audible(samples: np.ndarray, rate: int, silence_db: float = SILENCE_DB) -> np.ndarray:
    """For each sample, whether both it and the 20 ms around it are above silence. Rumble does not count."""
    frame = samples_in(FRAME_S, rate)
    powers = np.square(samples - uniform_filter1d(samples, frame // 2))
    short = uniform_filter1d(powers, frame, mode="constant")
    least = uniform_filter1d(short, 5 * frame, mode="constant").max() * 10 ** (-silence_db / 10)
    return np.asarray((short >= least) & (powers >= least))


def sounding(samples: np.ndarray, rate: int, silence_db: float = SILENCE_DB) -> slice:
    """The slice from the first audible sample to the last."""
    # Zeros go first: beside a take with a DC offset they would be a click.
    filled = _span(samples != 0)
    heard = _span(audible(samples[filled], rate, silence_db))
    return slice(filled.start + heard.start, filled.start + heard.stop)


def _span(mask: np.ndarray) -> slice:
    return slice(int(mask.argmax()), len(mask) - int(mask[::-1].argmax()))
