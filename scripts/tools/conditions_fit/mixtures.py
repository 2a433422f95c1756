"""Training examples: real speech with a known second voice, background and room."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import soxr
from scipy.fft import irfft, rfft
from scipy.ndimage import grey_closing

from scripts.tools.conditions_fit import sounds
from seamline.models.conditions import HOP, QUIETEST_DB, RATE, features, log_spectrum, power_spectrum

FRAMES = 176
LENGTH = FRAMES * HOP
_FFT = 40_960  # an example, and 1.6 s of room before it
_HZ = np.linspace(0, RATE / 2, _FFT // 2 + 1, dtype=np.float32)


class Example(NamedTuple):
    spectrum: np.ndarray
    salience: np.ndarray
    power: np.ndarray  # of each frame
    overlap: np.ndarray  # 1 where two people speak
    background: np.ndarray  # the share of each frame's power
    reverb_db: np.float32


def late_over_early_db(response: np.ndarray) -> float:
    """The energy that comes over 50 ms after the direct sound, against the rest: C50, negated."""
    early = int(np.argmax(np.abs(response) > 0.3 * np.abs(response).max())) + RATE // 20
    return float(10 * np.log10(np.sum(response[early:] ** 2) / np.sum(response[:early] ** 2) + 1e-6))


def _at_speeds(waves: Sequence[np.ndarray], speeds: Sequence[float]) -> list[np.ndarray]:
    """The waves are at 16 kHz. Another speed makes another voice or instrument."""
    return [
        sounds.unit(soxr.resample(wave, 16_000 * speed, RATE, "MQ")) for wave in waves for speed in speeds
    ]


def _frame_power(wave: np.ndarray) -> np.ndarray:
    frames = wave.reshape(-1, HOP)
    return np.einsum("ij,ij->i", frames, frames) / HOP


class Mixer:
    def __init__(
        self,
        voices: Sequence[np.ndarray],
        noises: Sequence[np.ndarray],
        music: Sequence[np.ndarray],
        rooms: Sequence[np.ndarray],
        seed: int,
    ) -> None:
        """Each of `voices` is all the speech of one person. Everything is at 16 kHz."""
        self.rng = rng = np.random.default_rng(seed)
        self.voices = _at_speeds(voices, (0.84, 0.92, 1, 1.09, 1.19))
        for speed in (0.9, 1, 1.12):
            self.voices += _at_speeds([sounds.creaky(rng, voice) for voice in voices], (speed,))
        weights = np.array([len(voice) for voice in self.voices]) ** 0.5
        self.voice_odds = weights / weights.sum()
        self.backgrounds = [
            _at_speeds(noises, (0.7, 1, 1.35)),
            _at_speeds(music, (0.5, 0.63, 0.8, 1, 1.26, 1.6)),
            [sounds.music(rng, 6 * RATE) for _ in range(500)],
            [sounds.steady_noise(rng, 6 * RATE) for _ in range(200)],
            [sounds.unit(sum(self._speech()[:_FFT] for _ in range(7))) for _ in range(100)],  # babble
        ]
        responses = [sounds.room(rng) for _ in range(900)]
        for response in _at_speeds(rooms, np.geomspace(0.6, 1.7, 40)):
            response = response[np.argmax(np.abs(response) > 0.3 * np.abs(response).max()) :].copy()
            response[20:] *= 10 ** (rng.uniform(-14, 2) / 20)  # a nearer microphone
            responses.append(response)
        responses = [response[: _FFT - LENGTH] for response in responses]
        self.rooms = [
            (rfft(response / np.linalg.norm(response), _FFT), max(QUIETEST_DB, late_over_early_db(response)))
            for response in responses
        ]
        self.tones = [sounds.tone_curve(rng, len(_HZ), 3.5) for _ in range(300)]
        self.bands = [self._band() for _ in range(100)]

    def _band(self) -> np.ndarray:
        """What a microphone or a telephone line lets through."""
        low, high = (self.rng.uniform(150, 350), self.rng.uniform(3000, 3800))
        if self.rng.random() < 0.6:
            low, high = self.rng.uniform(40, 110), 8000
        return (1 / np.sqrt(1 + (low / (_HZ + 1)) ** 6) / np.sqrt(1 + (_HZ / high) ** 30)).astype(np.float32)

    def _pick(self, choices: Sequence) -> np.ndarray:
        return choices[self.rng.integers(len(choices))]

    def _excerpt(self, wave: np.ndarray) -> np.ndarray:
        if len(wave) <= _FFT:
            return np.roll(np.resize(wave, _FFT), self.rng.integers(_FFT))
        start = self.rng.integers(len(wave) - _FFT)
        return wave[start : start + _FFT]

    def _speech(self) -> np.ndarray:
        return sounds.unit(self._excerpt(self.voices[self.rng.choice(len(self.voices), p=self.voice_odds)]))

    def _turn(self, start: int, end: int) -> tuple[np.ndarray, np.ndarray]:
        """A voice that speaks between two frames, and the frames in which it does."""
        wave, gate = self._speech(), np.zeros(_FFT // HOP, np.float32)
        power = _frame_power(wave)
        # A turn begins and ends in a dip, so that no click gives it away.
        start, end = (
            edge
            if edge in (0, len(gate))
            else max(0, edge - 7) + int(power[max(0, edge - 7) : edge + 7].argmin())
            for edge in (max(0, min(start, len(gate))), max(0, min(end, len(gate))))
        )
        gate[start:end] = 1
        speaking = grey_closing(gate * power > 0.02, 13)[-FRAMES:]
        return wave * np.interp(np.arange(_FFT) / HOP - 0.5, np.arange(len(gate)), gate).astype(
            np.float32
        ), speaking

    def _voices(self) -> list[tuple[np.ndarray, np.ndarray]]:
        rng, last = self.rng, _FFT // HOP
        edge, kind = int(rng.integers(last - FRAMES + 10, last - 20)), rng.random()
        if kind < 0.42:
            return [self._turn(0, last)]
        if kind < 0.5:
            return [self._turn(edge - 40, edge + 60)]
        if kind < 0.7:  # one takes over from the other, sooner or later
            return [self._turn(0, edge + int(rng.integers(-25, 50))), self._turn(edge, last)]
        if kind < 0.85:  # a short remark
            return [self._turn(0, last), self._turn(edge, edge + int(rng.integers(20, 60)))]
        return [self._turn(0, last), self._turn(0, last)]

    def example(self) -> Example:
        rng, voices = self.rng, self._voices()
        gains = [1, 10 ** (rng.uniform(-13, 3) / 20)]
        speech = sum(
            gain * rfft(wave) * self._pick(self.tones) for gain, (wave, _) in zip(gains, voices, strict=False)
        )
        overlap = voices[0][1] & voices[1][1] if len(voices) > 1 else np.zeros(FRAMES, bool)
        band, reverb_db = self._pick(self.bands), QUIETEST_DB
        if rng.random() < 0.45:
            response, reverb_db = self._pick(self.rooms)
            speech = speech * response
        speech = sounds.unit(irfft(speech * band)[-LENGTH:])

        kind = rng.choice(len(self.backgrounds), p=(0.42, 0.1, 0.28, 0.14, 0.06))
        level_db = rng.uniform(-24, 2) if rng.random() < 0.55 else rng.uniform(-50, -24)
        if level_db < -24 and rng.random() < 0.7:
            kind = 3
        background = rfft(self._excerpt(self._pick(self.backgrounds[kind]))) * self._pick(self.tones)
        background = irfft(background * band)[-LENGTH:] * np.float32(10 ** (level_db / 20))

        mixed, own, other = speech + background, _frame_power(speech), _frame_power(background)
        if rng.random() < 0.2:  # a noise gate, as telephones and meeting software have
            is_open = np.convolve(
                own + other > rng.uniform(0.002, 0.03), np.ones(rng.integers(3, 14)), "same"
            )
            gate = np.maximum(np.minimum(is_open, 1), 10 ** rng.uniform(-3, -0.7))
            mixed *= np.interp(np.arange(LENGTH) / HOP - 0.5, np.arange(FRAMES), gate).astype(np.float32)
        if rng.random() < 0.15:  # an overdriven input
            ceiling = np.abs(mixed).max() * rng.uniform(0.3, 1)
            mixed = ceiling * np.tanh(mixed / ceiling)
        if rng.random() < 0.3:  # a codec, whose noise follows the signal
            spread = np.repeat(np.sqrt(own + other), HOP) * np.float32(10 ** rng.uniform(-2, -1.2))
            mixed += spread * self._excerpt(self._pick(self.backgrounds[3]))[:LENGTH]
        power = power_spectrum(mixed)
        share = other / (own + other + 1e-9)
        inputs = features(log_spectrum(power)).values()
        return Example(*inputs, power.sum(axis=1), overlap.astype(np.float32), share, np.float32(reverb_db))
