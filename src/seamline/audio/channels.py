"""Whether a file's channels hold the same speech, as stereo does, or a person each, as a call does."""

from collections.abc import Iterable, Iterator
from itertools import combinations

import numpy as np

from seamline.audio.decode import Block

PER_S = 20  # frames

_PEAK_FRAMES = PER_S // 2  # a channel's peak is the level that it reaches for so long, which no click does
_WORD_FRAMES = PER_S // 5
_OVER_FLOOR_DB, _UNDER_PEAK_DB = 10, 25  # speech lies so far over the noise, and no further under the peak
_FAINT_DB = 30  # a channel so far under the loudest holds only noise or crosstalk
_ALONE_DB = 9
_ECHO_DB_PER_S = 40  # a room with a reverberation time of 1.5 s
_ALONE_S, _ALONE_SHARE = 0.5, 0.03
_ALONE_AMONG_MANY_S = 1.5  # of many pairs, one passes by chance more often
_SAME_CORRELATION = 0.2  # of waveforms
_UNRELATED_CORRELATION = 0.3  # of loudness
_STRIDE = 3  # every third frame tells whether waveforms correlate
_MAX_VALUE = 1e6


class ChannelLevels:
    """Each channel's level over time, in dB under its own peak, so that gains do not count."""

    def __init__(self, blocks: Iterable[Block]) -> None:
        powers, self._cross_spectra, self._frame_s = [], np.zeros(0), 1 / PER_S
        for frames, rate in _framed(blocks):
            powers.append(frames.var(axis=2))
            spectra = np.fft.rfft(np.diff(frames[:, ::_STRIDE]))  # so that hum and rumble do not decide
            cross = np.einsum("atf,btf->abf", spectra, spectra.conj())
            self._cross_spectra = cross + (self._cross_spectra if len(powers) > 1 else 0)
            self._frame_s = frames.shape[2] / rate
        power = np.concatenate(powers, axis=1) if powers else np.zeros((1, 1))
        decibels = 10 * np.log10(power + 1e-10)
        peaks = np.sort(decibels, axis=1)[:, -min(_PEAK_FRAMES, 1 + power.shape[1] // 8)]
        self.levels = decibels - peaks[:, None]
        floors = np.percentile(self.levels, 5, axis=1)
        self.speaking = self.levels > np.maximum(floors + _OVER_FLOOR_DB, -_UNDER_PEAK_DB)[:, None]
        self.audible = np.flatnonzero(peaks >= peaks.max() - _FAINT_DB).tolist()

    def differ(self) -> bool:
        """Whether two channels each have speech that the other lacks."""
        return any(self._differ(*pair) for pair in combinations(self.audible, 2))

    def apart(self) -> list[int]:
        """The channels to read separately, without silent or repeated ones. None if all are the same."""
        with_speech = [channel for channel in self.audible if self.speaking[channel].sum() >= _WORD_FRAMES]
        candidates = with_speech or self.audible
        kept: list[int] = []
        for channel in candidates:
            if not any(self._same(channel, earlier) for earlier in kept):
                kept.append(channel)
        return [] if len(kept) == 1 and (len(candidates) > 1 or len(self.levels) == 1) else kept

    def seconds_leading(self, channels: list[int], start_s: float, end_s: float | None) -> list[float]:
        """For how much of a stretch each of these channels has speech that is no other's crosstalk."""
        frames = slice(
            round(start_s / self._frame_s), None if end_s is None else round(end_s / self._frame_s)
        )
        levels = self.levels[channels, frames]
        leading = self.speaking[channels, frames] & (levels > levels.max(axis=0) - _ALONE_DB)
        return [float(count) * self._frame_s for count in leading.sum(axis=1)]

    def _differ(self, one: int, other: int) -> bool:
        speech = (self.speaking[one] | self.speaking[other]).sum()
        fewer, more = sorted((self._alone(one, other), self._alone(other, one)))
        enough_s = _ALONE_S if len(self.levels) == 2 else _ALONE_AMONG_MANY_S
        if fewer >= enough_s * PER_S and (fewer >= _ALONE_SHARE * speech or more >= speech / 2):
            return True
        # Where both talk without a break, as an interpreter does, neither is ever alone for long.
        both_talk = min(self.speaking[one].sum(), self.speaking[other].sum()) >= max(2 * PER_S, speech / 3)
        return bool(both_talk and self._correlation(one, other) < _UNRELATED_CORRELATION)

    def _same(self, one: int, other: int) -> bool:
        """Whether their waveforms correlate, at a delay of up to half a frame."""
        correlations = np.abs(np.fft.irfft(self._cross_spectra[[one, one, other], [other, one, other]]))
        across, *own = correlations.max(axis=1).tolist()
        return across >= _SAME_CORRELATION * (own[0] * own[1]) ** 0.5 and not self._differ(one, other)

    def _alone(self, one: int, other: int) -> int:
        """The frames in which `one` has speech that is too loud to be an echo of the other's."""
        ramp = np.arange(self.levels.shape[1]) * _ECHO_DB_PER_S / PER_S
        echo = np.maximum.accumulate(self.levels[other] + ramp) - ramp
        echo[:-1] = np.maximum(echo[:-1], echo[1:])  # a far microphone hears a word later
        return int((self.speaking[one] & (self.levels[one] > echo + _ALONE_DB)).sum())

    def _correlation(self, one: int, other: int) -> float:
        """The correlation of two channels' loudness, over the frames where either has sound."""
        loudness = 10 ** (self.levels[[one, other]] / 40)
        loudness = loudness[:, self.speaking[one] | self.speaking[other]]
        if loudness.shape[1] < 2 or not loudness.std(axis=1).all():
            return 1.0
        return float(np.corrcoef(loudness)[0, 1])


def _framed(blocks: Iterable[Block]) -> Iterator[Block]:
    """Each block as channels by frames by samples. A broadcast's later channels may come and go."""
    rest = None
    for block, rate in blocks:
        block = np.clip(np.nan_to_num(block), -_MAX_VALUE, _MAX_VALUE)  # decoding for the build names these
        if rest is not None:
            block = np.concatenate([rest, block[np.arange(len(rest)) % len(block)]], axis=1)
        hop = rate // PER_S
        count = block.shape[1] // hop
        rest = block[:, count * hop :]
        if count:
            yield block[:, : count * hop].reshape(len(block), count, hop), rate
