"""Steady tones as a clock. Hum, a fan, a codec's filters and a vocoder's frames leave tones far under the
noise, which keep their phase for as long as a take runs, and lose it at an edit.
"""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from seamline.seams.detector import cues
from seamline.seams.detector.clock import RATES_HZ, Clock, multiples
from seamline.seams.detector.evidence import Change
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.spectra import BANDS, RATE
from seamline.seams.detector.track import DEPTH, FRAME, HOP, Track

# Tones are sought in blocks of so many frames, which overlap by half, on a grid of 0.2 Hz.
_BLOCK = 128
_STEP_HZ = RATE / HOP / (2 * _BLOCK)
_GRID = np.arange(round(30 / _STEP_HZ), round(7200 / _STEP_HZ))
_BINS = np.rint(_GRID * _STEP_HZ * FRAME / RATE).astype(int)
# A tone is then followed for so many frames to each side of a point, at each of these offsets from the grid.
_SPANS = np.array([10, 45, 160])
_DETUNINGS_HZ = np.linspace(-0.21, 0.21, 15)


class Tones:
    def __init__(self, track: Track) -> None:
        spectra = track.spectra[:, : _BINS[-1] + 1]
        around = uniform_filter1d(uniform_filter1d(np.abs(spectra) ** 2, 3, axis=0), 5, axis=1).clip(0)
        # Each cell counts as much as it is quiet, but digital silence holds no tone and counts for nothing.
        solid = around[:, 4:].mean(axis=1) > 5 * DEPTH
        floor = np.quantile(around[solid | ~solid.any()][::3], 0.1, axis=0).astype(np.float32)
        cells = np.ascontiguousarray((spectra * (1 / (around + floor + DEPTH))).T)
        cells *= 1 / (np.abs(cells).max(axis=1, keepdims=True) + np.float32(1e-20))
        self._cells = np.pad(cells, ((0, 0), (_SPANS[-1], _SPANS[-1])))
        powers = _powers(self._cells[:, _SPANS[-1] - _BLOCK // 2 :], len(spectra))
        self._places, self._strengths = _strongest(powers)
        combs = [np.rint(multiples(rate_hz) / _STEP_HZ).astype(int) - _GRID[0] for rate_hz in RATES_HZ]
        self._clock = Clock(cells, [powers[:, comb].mean(axis=0) for comb in combs])

    def across(self, starts: np.ndarray, ends: np.ndarray) -> dict[str, tuple[CueFeatures, list[Change]]]:
        """Do the tones before each start run on after its end? `tones` has a row per tone, not per band."""
        last = self._cells.shape[1] - 2 * _SPANS[-1] - 1
        a, b = (((positions - FRAME // 2) // HOP).clip(0, last) for positions in (starts, ends))
        block = np.rint(a / (_BLOCK // 2)).astype(int).clip(0, len(self._places) - 1)
        places, view = self._places[block], sliding_window_view(self._cells, _SPANS[-1], axis=1)
        before = _follow(view[_BINS[places], a[:, None]][..., ::-1].conj(), places)
        after = _follow(view[_BINS[places], b[:, None] + _SPANS[-1] + 1], places)
        hertz = _GRID[places] * _STEP_HZ
        apart_s = (b - a + 2)[:, None, None, None] * HOP / RATE
        after *= _turned(hertz[..., None, None] * apart_s) * _turned(_DETUNINGS_HZ * apart_s)
        return {
            "tones": _compare(before, after, hertz, self._strengths[block]),
            "clock": self._clock.across(a, b),
        }


def _powers(cells: np.ndarray, count: int) -> np.ndarray:
    """For each block, the power at each place on the grid. That of noise is 1."""
    blocks = sliding_window_view(cells, _BLOCK, axis=1)[:, : count + _BLOCK // 4 : _BLOCK // 2]
    powers = np.empty((blocks.shape[1], len(_GRID)), np.float32)
    index = _BINS * 2 * _BLOCK + _GRID % (2 * _BLOCK)
    for row, block in zip(powers, blocks.transpose(1, 0, 2), strict=True):
        scaled = block * (1 / (np.sqrt(np.vecdot(block, block).real) + np.float32(1e-12)))[:, None]
        np.abs(fft.fft(scaled, 2 * _BLOCK).take(index), out=row)
    np.square(powers, out=powers)
    # A held note is loud in one block, and a tone is there in all of them.
    return np.minimum(powers, 16, out=powers)


def _strongest(powers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each block, the places of the tones around it and in the whole track, and their powers."""
    whole = powers.mean(axis=0)
    places, strengths = np.empty((len(powers), BANDS), int), np.empty((len(powers), BANDS), np.float32)
    around = powers[:3].sum(axis=0)
    for number in range(len(powers)):
        if number + 3 < len(powers):
            around += powers[number + 3]
        if number > 3:
            around -= powers[number - 4]
        near = around * np.float32(1 / len(powers[max(number - 3, 0) : number + 4])) + whole
        # One in each 3 Hz, and none at the edge of a stronger one.
        tops = near[: len(near) // 16 * 16].reshape(-1, 16).argmax(axis=1) + np.arange(len(near) // 16) * 16
        peaks = near[tops] * (near[tops] >= maximum_filter1d(near[tops], 3))
        best = np.argpartition(-peaks, BANDS)[:BANDS]
        places[number] = tops[best[np.argsort(-peaks[best])]]
        strengths[number] = near[places[number]] / 2
    return places, strengths


def _turned(cycles: np.ndarray) -> np.ndarray:
    return np.asarray(np.exp(-2j * np.pi * cycles), np.complex64)


@cache
def _tables() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    frames = np.arange(_SPANS[-1])
    inside = (frames[:, None] < _SPANS).astype(np.float32)
    detuned = inside[..., None] * _turned(frames[:, None, None] * HOP / RATE * _DETUNINGS_HZ)
    carriers = _turned(np.arange(2 * _BLOCK)[:, None] * frames / (2 * _BLOCK))
    return carriers, detuned.reshape(len(frames), -1), inside


def _follow(cells: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Each tone's size and phase at the point, for each span and detuning. Noise has a size of 1."""
    carriers, detuned, inside = _tables()
    rows = (cells * carriers[_GRID[places] % (2 * _BLOCK)]).reshape(-1, cells.shape[-1])
    noise = np.sqrt(np.abs(rows) ** 2 @ inside + np.float32(1e-12))
    sums = (rows @ detuned).reshape(len(rows), len(_SPANS), -1) * (1 / noise[..., None])
    return np.asarray(sums.reshape(*places.shape, len(_SPANS), -1))


def _compare(
    a: np.ndarray, b: np.ndarray, hertz: np.ndarray, strengths: np.ndarray
) -> tuple[CueFeatures, list[Change]]:
    powers = np.abs(a) ** 2, np.abs(b) ** 2
    both, cross = powers[0] + powers[1], a * b
    best = both[:, :, -1:].argmax(axis=3)[..., None]
    one, other, turn = (np.take_along_axis(values, best, 3)[..., 0] for values in (*powers, cross))
    weaker = np.minimum(one, other)
    rows = [np.log1p(weaker), np.log1p(np.maximum(one, other))]
    whole = [np.log1p(weaker.mean(axis=1)), np.log1p(strengths[:, [0, 1, 3, 7, 15]])]
    agreement = turn.real / (np.abs(turn) + np.float32(1e-9))
    # How much better two tones fit than one, whichever frequency that one takes.
    loss = (both.max(axis=3) - (both / 2 + cross.real).max(axis=3)).clip(0)
    rows += [agreement, agreement * np.log1p(weaker), np.log1p(loss)]
    whole += [np.log1p(loss.mean(axis=1)), (agreement * weaker).sum(axis=1) / (weaker.sum(axis=1) + 1)]
    rows += [np.log1p(strengths)[..., None], np.log10(hertz)[..., None]]
    clearest = np.arange(len(a)), weaker[..., -1].argmax(axis=1)
    degrees = np.abs(np.angle(turn[..., -1][clearest], deg=True))
    changes = [
        Change(
            0.5 * (jump > 45), f"The clearest steady tone, at {tone:.0f} Hz, jumps by {jump:.0f}° in phase"
        )
        for tone, jump in zip(hertz[clearest].tolist(), degrees.tolist(), strict=True)
    ]
    return cues.cue([row.transpose(0, 2, 1) for row in rows], whole), changes
