"""How reverberant the audio is. Reverb makes every pause end as a join does: a fading tail, then a voice."""

import numpy as np

from seamline.seams.detector.track import Frames

# In frames: changes in level are measured over 120 ms, within 4 s to each side.
_LAG, _REACH = 6, 200
# In the log of the steepest rise over the steepest fall. Dry speech stays under the first.
_DRY, _WETTEST = 0.4, 1.0


def reverb(track: Frames, frames: np.ndarray) -> np.ndarray:
    """Around each of the `frames`: how much faster the sound rises than it falls. It is 0 for dry speech."""
    levels = track.frames[:, 4:28].mean(axis=1)
    changes = levels[_LAG:] - levels[:-_LAG]
    extremes = [np.percentile(changes[max(at - _REACH, 0) : at + _REACH], (2, 98)) for at in frames]
    fall, rise = (np.reshape(extremes, (-1, 2)) * (-1, 1)).clip(0.05).T
    return np.asarray(np.log(rise / fall).clip(_DRY, _WETTEST) - _DRY)
