"""Signal measures of a recording of speech: noise, clipping, loudness and bandwidth. None needs a model."""

import math

import numpy as np

from seamline.audio.bands import band_powers
from seamline.audio.level import samples_in
from seamline.audio.loudness import lufs
from seamline.audio.pcm import FULL_SCALE

LIBRARIES = ("numpy", "scipy")
# What `audit` calls a fault, and the filter that a recipe can start from.
MIN_SNR_DB, MAX_CLIPPED_SHARE, MIN_LUFS = 15, 0.001, -45
SNR_RANGE_DB = (-20.0, 100.0)
HOP_S = 0.016
_NOISE_EDGES_HZ = np.array([0, 60, 125, 250, 375, 500, 690, 940, 1250, 1690, 2250, 3000, 4000, 5500, 8000])
_LEAST_FRAMES = 20
_ROUNDING_POWER = 1 / FULL_SCALE**2 / 12  # what storing 16 bits adds
_PAUSE_SPREAD = 0.35  # in the mean of the bands' natural logarithms: 1.5 dB
_MAX_RUMBLE = 3  # the most that the lowest band can multiply the noise by
_BANDWIDTH_DEPTH = 10**-5.0
_PILE_WIDTHS = (0.02, 0.06, 0.15)  # of the amplitude at which samples pile up


def measure(samples: np.ndarray, rate: int) -> dict[str, float | None]:
    """Each measure by the name of its column. None where the audio is too short or too quiet to have it."""
    loudness = lufs(samples, rate)
    snr, bandwidth = snr_db(samples, rate), bandwidth_hz(samples, rate)
    return {
        "snr_db": None if snr is None else round(snr, 2),
        "clipped_share": round(clipped_share(samples), 6),
        "lufs": None if loudness is None else round(loudness, 2),
        "bandwidth_hz": None if bandwidth is None else float(round(bandwidth)),
    }


def frame_bands(samples: np.ndarray, rate: int) -> np.ndarray | None:
    """Power in each band over 32 ms, every 16 ms. None where the audio is under 0.32 s."""
    hop = samples_in(HOP_S, rate)
    if len(samples) < _LEAST_FRAMES * hop:
        return None
    edges = np.unique(np.append(np.minimum(np.rint(_NOISE_EDGES_HZ * 2 * hop / rate), hop), hop)).astype(int)
    return band_powers(samples - samples.mean(), 2 * hop, hop, edges).astype(np.float64)


def smoothed(bands: np.ndarray) -> np.ndarray:
    """Over 96 ms. Mirrored at the ends, where a tightly cut clip has its only silence."""
    padded = np.concatenate([bands[1::-1], bands, bands[:-3:-1]])
    return np.asarray(sum(padded[start : start + len(bands)] for start in range(5)) / 5)


def noise_bands(bands: np.ndarray) -> np.ndarray:
    """Each band's power in the pauses, which are the moments that are lowest across the spectrum."""
    steady = smoothed(bands)
    lowness = np.log(steady + 1e-6 * _ROUNDING_POWER).mean(axis=1)
    paused = steady[lowness <= np.quantile(lowness, 0.03) + _PAUSE_SPREAD].mean(axis=0)
    # Speech that never pauses still leaves each band empty now and then, and dips between its syllables.
    floor = np.quantile(steady, 0.05, axis=0)
    for _ in range(3):
        floor = np.average(steady, axis=0, weights=steady <= 2.5 * floor)
    noise = np.minimum(paused, 2 * floor)
    dips = np.quantile(bands[:, 1:].sum(axis=1), 0.03)
    return np.asarray(noise * min(1, 5 * dips / max(noise[1:].sum(), _ROUNDING_POWER)))


def without_digital_silence(samples: np.ndarray, rate: int) -> np.ndarray:
    """Padding and muted stretches say nothing of the noise under the speech."""
    frame = samples_in(HOP_S, rate)
    frames = samples[: len(samples) // frame * frame].reshape(-1, frame)
    return np.asarray(frames[np.ptp(frames, axis=1) > 2 / FULL_SCALE].ravel())


def snr_db(samples: np.ndarray, rate: int) -> float | None:
    """The power of the speech, from its first sound to its last, over that of the noise."""
    bands = frame_bands(without_digital_silence(samples, rate), rate)
    if bands is None:
        return None
    noise, power = noise_bands(bands), smoothed(bands.sum(axis=1))
    sounding = np.flatnonzero(power >= min(2 * noise.sum(), np.median(power)))
    # A little of the silence at each end counts, as it does in a clip that is cut with care.
    margin = round(0.25 / HOP_S)
    speech = power[max(0, sounding[0] - margin) : sounding[-1] + margin].mean() - noise.sum()
    # Many clean studio recordings hold a rumble below 50 Hz that nobody hears.
    heard = max(min(noise.sum(), _MAX_RUMBLE * noise[1:].sum()), _ROUNDING_POWER)
    return float(np.clip(10 * math.log10(max(speech / heard, 1e-9)), *SNR_RANGE_DB))


def clipped_share(samples: np.ndarray) -> float:
    """The share of samples at a ceiling, which a later gain may have moved below full scale."""
    return (_at_ceiling(samples) + _at_ceiling(-samples)) / len(samples)


def _at_ceiling(heights: np.ndarray) -> int:
    """Count the clipped samples: they pile up at the top, where speech has the fewest."""
    top = float(heights.max(initial=0))
    if top < 64 / FULL_SCALE:  # so few steps tie by chance
        return 0
    upper = np.sort(heights[heights > 0.35 * top])
    step = 1 / FULL_SCALE
    below, flat = len(upper) - np.searchsorted(upper, [top - 4.5 * step, top - 0.5 * step])
    if flat >= 3 and flat > 3 * (below - flat):
        return int(flat)
    # Resampling and lossy codecs turn the flat top into a ripple around it.
    levels = np.linspace(0.5 * top, top, 101)
    for width in _PILE_WIDTHS:
        bounds = np.searchsorted(upper, levels * (1 - width * np.array([[2], [1], [0]])), "right")
        under, pile = np.diff(bounds, axis=0)
        above = len(upper) - bounds[2]
        piled = (pile > 1.5 * under) & (pile - under > 4 * np.sqrt(pile + under)) & (above < pile / 2)
        if piled.any():
            return int((pile + above - under)[piled].max())
    return 0


def bandwidth_hz(samples: np.ndarray, rate: int) -> float | None:
    """The highest frequency that is within 50 dB of the mean density from 100 to 4,000 Hz."""
    hop = samples_in(HOP_S, rate)
    if len(samples) < 2 * hop:
        return None
    density = band_powers(samples, 2 * hop, 2 * hop, np.arange(hop + 1)).mean(axis=0, dtype=np.float64)
    hz = np.arange(hop) * rate / (2 * hop)
    least = max(_BANDWIDTH_DEPTH * density[(hz >= 100) & (hz <= 4000)].mean(), 4 * _ROUNDING_POWER / hop)
    # Several bins in a row, so that a lone whistle above the speech does not count.
    held = np.flatnonzero(np.lib.stride_tricks.sliding_window_view(density > least, 6).all(axis=1))
    return float((held[-1] + 6) * rate / (2 * hop)) if len(held) else None
