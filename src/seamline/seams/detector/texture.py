"""What each frame is made of: its spectrum, and the fine structure and phase that a vocoder must invent."""

from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import fft
from scipy.ndimage import minimum_filter1d

from seamline.seams.detector.spectra import RATE, bank, hann
from seamline.seams.detector.track import DEPTH, FRAME, GRAIN, HOP, Frames

ZONES = 16
_BINS = 2 * GRAIN
# The waveform is followed in slices of so many bins, which is 1 kHz.
_SLICE = 32
# Few enough frames to stay in the CPU's cache.
_BLOCK = 256
# Relative to the speech.
_FLOOR_DB = -65
_TINY = np.float32(1e-12)


def texture(track: Frames) -> tuple[np.ndarray, np.ndarray]:
    """For each frame: a row of figures for each of `ZONES` bands, and some figures for the whole frame."""
    count = len(track.spectra)
    spectra = track.spectra + np.resize(_floor(), track.spectra.shape)
    padded = np.pad(spectra[:, : _BINS + 2], ((1, 1), (0, 0)), "edge")
    blocks = [_fine(padded[start : start + _BLOCK + 2]) for start in range(0, count, _BLOCK)]
    fine, pulses = map(np.concatenate, zip(*blocks, strict=True))
    powers = np.log10(np.square(np.abs(spectra)) @ bank(FRAME) + DEPTH)
    levels = (powers - (track.dip + track.energy)[:, None]).clip(-8).reshape(count, ZONES, 2)
    zones = (levels[..., 0] + levels[..., 1]) / 2
    above_floor = (zones - minimum_filter1d(zones, 101, axis=0)).clip(0, 5)
    bands = np.dstack([levels / 2 + 1, above_floor / 2, fine])
    glide = np.minimum(np.abs(np.diff(track.octaves, prepend=track.octaves[0])), 0.2)
    whole = [pulses, track.voicing, track.octaves * track.voiced, 5 * glide, track.dip.clip(0, 6) / 3]
    return bands.astype(np.float32), np.column_stack(whole).astype(np.float32)


@cache
def _floor() -> np.ndarray:
    """The spectra of a second of faint noise. It fills the bands that noise reduction or a low sample rate
    left empty. There the least sound would pass for an edit, and no sound at all would hide every edit.
    """
    noise = np.random.RandomState(0).normal(0, 10 ** (_FLOOR_DB / 20), RATE).astype(np.float32)
    frames = sliding_window_view(np.r_[noise, noise[: FRAME - HOP]], FRAME)[::HOP]
    return np.asarray(fft.rfft(frames * hann(FRAME, False)))


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    """Weights that average the bins into zones, and that smooth a spectrum over its harmonics."""
    zones = bank(FRAME)[:_BINS].reshape(_BINS, ZONES, 2).mean(axis=2)
    smooth = np.maximum(0, 10 - np.abs(np.arange(_BINS + 2)[:, None] - np.arange(_BINS + 2)))
    return zones, (smooth / smooth.sum(axis=0)).astype(np.float32)


def _fine(spectra: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Of all the frames but the first and the last."""
    zones, smooth = _tables()
    sizes = np.abs(spectra)
    scale = 1 / (sizes @ smooth + DEPTH**0.5)
    white, sizes = spectra * scale, (sizes * scale)[:, :_BINS]
    power = sizes**2 @ zones + _TINY
    flatness = np.log(sizes[1:-1] + 0.02) @ zones - np.log(power[1:-1] + 4e-4) / 2

    # Do the harmonics stay where they were, and keep their phase?
    ripple = sizes - 1
    spread = np.sqrt(ripple**2 @ zones + 1e-3)
    alike = (ripple[1:-1] * ripple[:-2]) @ zones / (spread[1:-1] * spread[:-2])
    through = (ripple[2:] * ripple[:-2]) @ zones / (spread[2:] * spread[:-2])
    advance = white[1:, :_BINS] * white[:-1, :_BINS].conj()
    turn = advance[1:] * advance[:-1].conj()
    steady = np.ascontiguousarray(turn.real) @ zones / (np.abs(turn) @ zones + _TINY)

    # The phase from bin to bin tells where in the frame the sound lies, and how tightly.
    white, power = white[1:-1], power[1:-1]
    steps = [white[:, lag : _BINS + lag] * white[:, :_BINS].conj() for lag in (1, 2)]
    timing = [np.ascontiguousarray(part) @ zones / power for step in steps for part in (step.real, step.imag)]
    return np.dstack([3 * flatness, alike, through, steady, *timing]).clip(-3, 3), _pulses(white)


def _pulses(white: np.ndarray) -> np.ndarray:
    """How sharp the pulses of the voice are in each slice, whether the slices pulse together, and how the
    pulses lean. The lean is set by the phases of the harmonics, so a voice at one microphone keeps it.
    """
    count = len(white)
    slices = fft.ifft(white[:, : _BINS // _SLICE * _SLICE].reshape(count, -1, _SLICE))
    envelopes = np.abs(slices) ** 2
    envelopes *= 1 / (np.einsum("ijk->ij", envelopes)[..., None] / _SLICE + _TINY)
    sharp = np.einsum("ijk,ijk->ij", envelopes, envelopes) / _SLICE
    together = np.einsum("ijk,ijk->ij", envelopes[:, 1:], envelopes[:, :-1]) / _SLICE
    figures = [np.log((np.hstack([sharp, together]) + 0.5) / 4) * 3]
    for bins in (16, 32, 64, 128):
        wave = fft.ifft(white[:, :bins])
        power = np.abs(wave) ** 2
        lean = np.einsum("ij,ij->i", wave, power) / ((np.einsum("ij->i", power) / bins) ** 1.5 * bins + _TINY)
        figures.append(np.column_stack([lean.real, lean.imag]).clip(-4, 4))
    return np.hstack(figures)
