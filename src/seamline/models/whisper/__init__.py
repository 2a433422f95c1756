"""Two ways to run Whisper. Both decode greedily, with no hint of the expected text.

Each gives a take's `text`, its `language`, whether decoding `finished`, whether the level is `steady`, and
Whisper's probability of `no_speech`, which is null above 30 s.
"""

import numpy as np

from seamline.audio.decode import decode
from seamline.audio.level import frame_powers
from seamline.audio.pcm import resample
from seamline.engine.store import Ref, Store

RATE = 16_000
WINDOW = 30 * RATE
# Twice the fastest speech. Without a limit, a model that starts to repeat itself runs to its longest output.
_TOKENS_PER_S = 20


def read_take(store: Store, ref: Ref) -> np.ndarray:
    return resample(*decode(store.get(ref)), RATE)


def steady(take: np.ndarray) -> bool:
    """Silence, hum or hiss. Some Whisper models never give `no_speech` a high probability."""
    powers = frame_powers(take - take.mean(), RATE // 20)
    return len(powers) >= 10 and bool(powers.max() <= 2.5 * np.quantile(powers, 0.1) + 1e-9)


def most_tokens(samples: int) -> int:
    return min(440, 20 + _TOKENS_PER_S * samples // RATE)
