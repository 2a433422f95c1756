"""The pitch of speech: peaks of each frame's autocorrelation, and the best path through them.

The method is Boersma's (1993), which divides a windowed frame's autocorrelation by the window's own.
"""

from dataclasses import dataclass
from functools import cache

import numpy as np

from seamline.audio.pcm import resample

LIBRARIES = ("numpy", "scipy", "soxr")
HOP_S = 0.01
RANGE_HZ = (55.0, 800.0)
_RATE = 4_000  # the harmonics under 2 kHz carry the pitch
_HOP = round(HOP_S * _RATE)
_FRAME = 192  # over two periods of the lowest pitch
_FFT = 256
_FINE = 2  # lags to a sample, so that a parabola fits the top of each peak
_LAGS = (int(_FINE * _RATE / RANGE_HZ[1]), int(_FINE * _RATE / RANGE_HZ[0]) + 1)
_PIECE = 512  # frames: small pieces stay in the processor's cache
_CANDIDATES = 4
# A path's score is a sum of correlations, in which being unvoiced is worth `_VOICED`.
_VOICED = 0.5
_QUIET = 0.08  # of the loud frames' amplitude: below it, ever more correlation is needed
_OCTAVE_BONUS = 0.02  # a periodic sound correlates as well at twice its period
_OCTAVE_JUMP, _ONSET = 0.5, 0.2
_ENDING_S = 0.5
_FEWEST_FRAMES = 5
# Further from the median than this, a frame is a tracking error or a creak.
_REACH_ST = 14


@dataclass(frozen=True)
class Pitch:
    median_hz: float
    std_st: float
    final_slope: float | None  # semitones per second


def track(samples: np.ndarray, rate: int) -> np.ndarray:
    """F0 in Hz every 10 ms from the first sample, and 0 where there is no voice."""
    wave = resample((samples - samples.mean()).astype(np.float32, copy=False), rate, _RATE)
    padded = np.pad(wave, (_FRAME // 2, _FRAME // 2 - (len(wave) > 0)))
    frames = np.lib.stride_tricks.sliding_window_view(padded, _FRAME)[::_HOP]
    pieces = (_candidates(frames[start : start + _PIECE]) for start in range(0, len(frames), _PIECE))
    hz, strength, amplitude = map(np.concatenate, zip(*pieces, strict=True))
    loud = np.sort(amplitude)[len(amplitude) * 49 // 50]
    unvoiced = _VOICED + np.maximum(0, 2 - 2 * amplitude / (_QUIET * loud + 1e-9))
    return _best_path(hz, strength - unvoiced[:, None])


@cache
def _window() -> tuple[np.ndarray, np.ndarray]:
    """The window, and its own autocorrelation."""
    window = np.hanning(_FRAME + 2)[1:-1]
    own = np.fft.irfft(np.abs(np.fft.rfft(window, _FFT)) ** 2, _FINE * _FFT)[: _LAGS[1] + 2]
    return window.astype(np.float32), (own / own[0]).astype(np.float32)


def _candidates(frames: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frequencies and the strengths of each frame's best peaks, and the frame's amplitude."""
    from scipy.fft import irfft, rfft

    window, own = _window()
    spectra = rfft((frames - frames.mean(axis=1, keepdims=True)) * window, _FFT)
    lagged = irfft(spectra.real**2 + spectra.imag**2, _FINE * _FFT)[:, : len(own)]
    energy = np.maximum(lagged[:, 0], np.float32(1e-20))
    scaled = lagged / own / energy[:, None]
    before, at, after = (scaled[:, _LAGS[0] + shift : _LAGS[1] + 1 + shift] for shift in (-1, 0, 1))
    peaks = np.flatnonzero((at > before) & (at >= after) & (at > _VOICED / 2))
    rows, lags = np.divmod(peaks, at.shape[1])  # several times as quick as `nonzero` in two dimensions
    before, at, after = before[rows, lags], at[rows, lags], after[rows, lags]
    offset = (after - before) / (2 * ((at - before) + (at - after)))
    height, found = at + (after - before) * offset / 4, _FINE * _RATE / (_LAGS[0] + lags + offset)
    # Above 1, a peak is an artefact of a level that changes within the frame.
    score = np.minimum(height, 1 / height) + _OCTAVE_BONUS * np.log2(found / RANGE_HZ[1])
    order = np.argsort(rows * 4.0 - score, kind="stable")
    ranks = np.arange(len(rows)) - np.searchsorted(rows, rows)
    best, places = order[ranks < _CANDIDATES], (rows[ranks < _CANDIDATES], ranks[ranks < _CANDIDATES])
    hz, strength = np.ones((len(frames), _CANDIDATES)), np.full((len(frames), _CANDIDATES), -np.inf)
    hz[places], strength[places] = found[best], score[best]
    return hz, strength, np.sqrt(energy)


def _best_path(hz: np.ndarray, gains: np.ndarray) -> np.ndarray:
    """Viterbi's search. `gains` is what each candidate scores above being unvoiced, which is state 0."""
    f0 = np.zeros(len(hz))
    # No best path is voiced in a frame that loses more than a break would cost, so the stretches between
    # such frames are separate problems. They are solved side by side, the longest first.
    runs = sorted(stretches(gains[:, 0] > -2 * _ONSET), key=lambda run: run[0] - run[1])
    if not runs:
        return f0
    starts, ends = np.array(runs).T
    counts = np.searchsorted(starts - ends, -np.arange(ends[0] - starts[0])).tolist()
    steps = np.arange(len(counts)).repeat(counts)
    frames = starts[np.arange(len(steps)) - np.searchsorted(steps, steps)] + steps
    octaves = np.log2(hz)
    moves = np.full((_CANDIDATES + 1, len(frames), _CANDIDATES + 1), -_ONSET)  # from, frame, to
    moves[0, :, 0] = 0
    moves[1:, :, 1:] = -_OCTAVE_JUMP * np.abs(octaves[frames] - octaves[frames - 1].T[:, :, None])
    moves[:, :, 1:] += gains[frames]
    totals = np.full((len(runs), _CANDIDATES + 1), -np.inf)
    totals[:, 0], before, done = 0, totals.T[:, :, None], 0
    for count in counts:
        step = moves[:, done : done + count]
        step += before[:, :count]
        np.maximum.reduce(step, out=totals[:count])
        done += count
    back = np.zeros((len(hz), _CANDIDATES + 1), int)
    back[frames] = moves.argmax(axis=0)
    totals[:, 0] += _ONSET
    states, earlier = [0] * len(hz), back.tolist()
    for (start, end), state in zip(runs, totals.argmax(axis=1).tolist(), strict=True):
        for frame in range(end - 1, start - 1, -1):
            states[frame], state = state, earlier[frame][state]
    chosen = np.array(states)
    return np.where(chosen > 0, hz[np.arange(len(hz)), chosen - 1], f0)


def stretches(mask: np.ndarray) -> list[tuple[int, int]]:
    """The first frame and the end of each run of true values."""
    edges = np.flatnonzero(np.diff(np.concatenate([[False], mask, [False]]))).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))


def summarise(f0: np.ndarray) -> Pitch | None:
    """None for a whisper or a noise, which has no 50 ms of voice in one piece."""
    runs = [np.arange(start, end) for start, end in stretches(f0 > 0) if end - start >= _FEWEST_FRAMES]
    if not runs:
        return None
    frames = np.concatenate(runs)
    semitones = 12 * np.log2(f0[frames])
    near = np.abs(semitones - np.sort(semitones)[(len(frames) - 1) // 2]) <= _REACH_ST
    frames, semitones = frames[near], semitones[near]
    last = (frames[-1] - frames) * HOP_S <= _ENDING_S
    slope = _median_slope(frames[last] * HOP_S, semitones[last]) if last.sum() >= _FEWEST_FRAMES else None
    return Pitch(float(np.median(f0[frames])), float(semitones.std()), slope)


@cache
def _every_pair(count: int) -> tuple[np.ndarray, ...]:
    return np.triu_indices(count, 1)


def _median_slope(x: np.ndarray, y: np.ndarray) -> float:
    """Theil and Sen's: a few wrong frames, which are common as a voice dies away, do not move it."""
    first, second = _every_pair(len(x))
    return float(np.median((y[second] - y[first]) / (x[second] - x[first])))
