"""What lies on one side of each of many points of a track. Every array has a row per point.

A direction of 1 looks forwards from a point, and -1 backwards.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, Self

import numpy as np
from scipy.ndimage import uniform_filter1d

from seamline.seams.detector.spectra import BANDS, CONTEXT_S, RATE, bank, detail, hann
from seamline.seams.detector.track import DEPTH, FRAME, HOP, LONG, LONG_EVERY, SHAPE, Track, power

# Windows at the seam, as (length, offsets) in samples: short ones follow the envelope, long ones resolve it.
_ENVELOPES = ((96, (0, 48)), (256, (0, 128, 256)))
_RESOLVED = ((512, (0, 384, 768, 1280)), (1024, (0, 512, 1280)), (2048, (0,)))
# Spans in frames. Those of speech count no pauses, so a pause's length changes nothing.
_SPEECH_SPANS = np.array([10, 35, 100, 300])
_NOISE_SPANS = np.array([15, 50, 150, 400])
_MATCHED, _BLOCKS = 96, 16


@dataclass(frozen=True)
class _Rows:
    def __getitem__(self, rows: np.ndarray | int) -> Self:
        return type(self)(*(array[rows] for array in vars(self).values()))

    @classmethod
    def together(cls, pieces: Sequence[Self]) -> Self:
        return cls(*map(np.concatenate, zip(*(vars(piece).values() for piece in pieces), strict=True)))


@dataclass(frozen=True)
class Edge(_Rows):
    """The 150 ms next to a point, in bels. Details are the ripple of a spectrum."""

    level: np.ndarray
    bands: np.ndarray
    nearby: np.ndarray
    floor: np.ndarray
    short_detail: np.ndarray
    detail: np.ndarray
    long_detail: np.ndarray
    offset: np.ndarray
    octaves: np.ndarray
    voicing: np.ndarray


@dataclass(frozen=True)
class Context(_Rows):
    """The seconds beyond a point, in bels. Where there is a second axis, it is of spans that grow."""

    heard: np.ndarray
    mean: np.ndarray
    spread: np.ndarray
    vowels: np.ndarray
    level: np.ndarray
    peaks: np.ndarray
    pace: np.ndarray
    pitch: np.ndarray
    floor: np.ndarray
    least: np.ndarray
    hollow: np.ndarray
    quiet_detail: np.ndarray
    hum_detail: np.ndarray
    loud_detail: np.ndarray
    formant_detail: np.ndarray
    room_detail: np.ndarray
    # Some frames of speech about their mean, the nearest first, and how close each comes to another.
    speech: np.ndarray
    shapes: np.ndarray
    own_match: np.ndarray
    octaves: np.ndarray
    # The speech in blocks of equal length, the nearest first.
    grain: np.ndarray


def edge(track: Track, points: np.ndarray, direction: int) -> Edge:
    def spectra(length: int, offsets: tuple[int, ...]) -> np.ndarray:
        starts = points[:, None] + direction * np.array(offsets)
        return power(track.windows(starts, length, direction), hann(length, True))

    resolved = [spectra(*shape) for shape in _RESOLVED]
    bands = np.hstack([*(spectra(*shape) for shape in _ENVELOPES), resolved[0]]) @ bank(FRAME)
    count, level = len(track.frames), np.float32(track.level)
    near = _nearest(count, points, direction, FRAME, HOP)
    times = (near[:, None] + direction * np.arange(15) - (direction < 0)).clip(0, count - 1)
    frames = track.frames[times]
    return Edge(
        np.full(len(points), level),
        np.log10(bands + DEPTH) + level,
        np.stack([frames[:, :7].mean(axis=1), frames.min(axis=1)], axis=1) + level,
        track.quiet.mean(near, (near + direction * _NOISE_SPANS[2]).clip(0, count)) + level,
        ripple(resolved[0][:, :2]),
        ripple(resolved[1]),
        ripple(resolved[2]),
        (track.windows(points, FRAME, direction) @ hann(FRAME, True) / hann(FRAME, True).sum() + track.offset)
        * 10 ** (level / 2),
        track.octaves[times[:, 0]],
        track.voicing[times[:, 0]],
    )


def context(track: Track, points: np.ndarray, direction: int, reach: np.ndarray | None = None) -> Context:
    """`reach` limits how many samples are read from each point."""
    reach = np.full(len(points), CONTEXT_S * RATE) if reach is None else reach
    count, level, spoken = len(track.frames), np.float32(track.level), track.spoken
    near = _nearest(count, points, direction, FRAME, HOP)[:, None]
    most = np.maximum((reach[:, None] - FRAME) // HOP, 1)

    def beyond(frames: np.ndarray) -> np.ndarray:
        return np.asarray((near + direction * frames.clip(1, most)).clip(0, count))

    def long(far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        total = len(track.room.weights) - 1
        first = _nearest(total, points, direction, LONG, HOP * LONG_EVERY)[:, None]
        return first, (first + direction * np.maximum(np.abs(far - near) // LONG_EVERY - 1, 1)).clip(0, total)

    def after_speech(frames: np.ndarray) -> np.ndarray:
        side: Literal["left", "right"] = "left" if direction > 0 else "right"
        ends = np.searchsorted(spoken, spoken[near] + direction * frames, side) - (direction < 0)
        return beyond(np.abs(ends - near))

    far, noise = after_speech(_SPEECH_SPANS), beyond(_NOISE_SPANS)
    speech, vowels = track.speech.mean(near, far), track.vowels.mean(near, far)
    mean, fine = speech[..., :BANDS], np.exp(track.speech_fine.mean(near, far[:, 1:]))
    pitch = track.melody.mean(near, far)
    pitch[..., 1] = np.sqrt(np.abs(pitch[..., 1] - pitch[..., 0] ** 2))

    heard = np.abs(spoken[far] - spoken[near])
    ranks = spoken[near] + direction * (np.arange(_MATCHED) * heard[:, -1:] // _MATCHED) - (direction < 0)
    times = (np.searchsorted(spoken, ranks, "right") - 1).clip(0, count - 1)
    shapes = track.shapes[times] * np.arange(1, SHAPE + 1, dtype=np.float32) ** 0.5 / 6
    own, clock = distances(shapes, shapes), times.astype(np.int16)
    own += np.float32(4) * (np.abs(clock[:, :, None] - clock[:, None]) <= 6)
    marks = np.arange(_BLOCKS + 1) * heard[:, -1:] // _BLOCKS
    ends = after_speech(np.maximum(marks[:, 1:], marks[:, :-1] + 1))
    hollow = np.r_[0, np.cumsum(track.hollow)]
    return Context(
        np.log10(np.column_stack([heard[:, 2:], np.abs(noise - near)[:, -1]]) + 1),
        mean + level,
        np.sqrt(np.abs(speech[:, -1, BANDS : 2 * BANDS] - mean[:, -1] ** 2)),
        vowels[..., :BANDS] + level,
        speech[..., 2 * BANDS] + level,
        vowels[..., BANDS] + level,
        np.log(speech[:, 2:, 2 * BANDS + 1 :] + 0.01),
        pitch,
        track.quiet.mean(near, noise) + level,
        level - np.log10(track.least.mean(near, noise[:, 1:])),
        (hollow[noise[:, -1]] - hollow[near[:, 0]]) / (noise[:, -1] - near[:, 0]),
        ripple(np.exp(track.quiet_fine.mean(near, noise[:, 1::2]))),
        ripple(1 / track.hum.mean(*long(noise[:, 1::2]))),
        ripple(fine),
        ripple(uniform_filter1d(fine[:, 1:], 7, axis=-1).clip(0), 49),
        ripple(np.exp(track.room.mean(*long(far[:, 1:])))),
        track.frames[times] - speech[:, -1:, :BANDS],
        shapes,
        own.min(axis=1),
        np.where(track.voiced[times], track.octaves[times], np.nan),
        track.grain.mean(np.where(marks[:, :-1] > 0, after_speech(marks[:, :-1]), near), ends),
    )


def distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """For each row, the squared distance of each of A's vectors from each of B's."""
    apart = (-2 * a) @ b.transpose(0, 2, 1)
    apart += np.einsum("ijk,ijk->ij", a, a)[:, :, None]
    apart += np.einsum("ijk,ijk->ij", b, b)[:, None]
    return np.asarray(apart)


def _nearest(count: int, points: np.ndarray, direction: int, length: int, hop: int) -> np.ndarray:
    """Where the frames begin that lie wholly on that side. One is always left."""
    if direction > 0:
        return np.asarray((-(-points // hop)).clip(0, count - 1))
    return np.asarray(((points - length) // hop + 1).clip(1, count))


def ripple(spectra: np.ndarray, bins: int = 13) -> np.ndarray:
    return detail(spectra.reshape(-1, spectra.shape[-1]), bins).reshape(spectra.shape)
