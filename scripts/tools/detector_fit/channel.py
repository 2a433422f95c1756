"""Rooms, microphones, noise and codecs. A channel treats a whole recording, before it is cut."""

import io
from pathlib import Path

import numpy as np
import soundfile
import soxr
from scipy import fft
from scipy.ndimage import maximum_filter1d, uniform_filter1d
from scipy.signal import fftconvolve

from seamline.audio.decode import decode
from seamline.audio.level import level
from seamline.audio.pcm import peak, resample, to_float, to_int16
from seamline.seams.detector.spectra import RATE

_USUAL_LEVEL = 0.08
_CODECS = (("MP3", "MPEG_LAYER_III"), ("MP3", "MPEG_LAYER_III"), ("OGG", "VORBIS"), ("OGG", "OPUS"))


def transmit(samples: np.ndarray, channel: int, chance: np.random.Generator) -> np.ndarray:
    """`channel` seeds the equipment and the room. `chance` gives the noise, which no two takes share."""
    setup = np.random.default_rng(channel)
    size = fft.next_fast_len(len(samples) + RATE // 2, real=True)
    hertz = fft.rfftfreq(size, 1 / RATE).astype(np.float32)
    spectrum = fft.rfft(samples / np.float32(_USUAL_LEVEL), size)
    if setup.random() < 0.3:
        spectrum *= fft.rfft(_room(setup), size)
    if setup.random() < 0.45:
        spectrum += _noise(hertz, setup, chance) * np.float32(np.sqrt(size))
    spectrum *= _microphone(hertz, setup)
    sound = fft.irfft(spectrum, size)[: len(samples)]
    if setup.random() < 0.12:
        sound += _hum(len(sound), setup, chance)
    if setup.random() < 0.2:
        sound *= _gate(sound, setup)
    if setup.random() < 0.08:
        sound = np.tanh(sound / setup.uniform(1.5, 5))
    # Some corpora normalise each file, and others keep the recording's gain.
    loudness = float(setup.choice([peak(sound), 12 * level(sound, RATE), 20], p=[0.3, 0.2, 0.5]))
    sound *= 10 ** (setup.uniform(-22, -1) / 20) / max(loudness, 1e-9)
    if setup.random() < 0.08:
        sound = codec(sound, setup)
    return to_float(to_int16(sound))


def in_hall(samples: np.ndarray, setup: np.random.Generator) -> np.ndarray:
    """With a tail of 0.5 to 2.5 s, in which the high frequencies die first."""
    ring_s = setup.uniform(0.5, 2.5)
    decay = 10 ** np.linspace(0, -3, int(ring_s * RATE))
    dark, bright = setup.normal(size=(2, len(decay)))
    tail = uniform_filter1d(dark, 6) * decay + setup.uniform(0.1, 1) * bright * decay ** setup.uniform(1, 2)
    tail[: setup.integers(30, 600)] = 0
    tail *= 10 ** (setup.uniform(-20, 0) / 20) / np.linalg.norm(tail)
    sound = samples + fftconvolve(samples, tail.astype(np.float32))[: len(samples)]
    return (sound * (peak(samples) / max(peak(sound), 1e-9))).astype(np.float32)


def colour(samples: np.ndarray, chance: np.random.Generator, spread_db: float) -> np.ndarray:
    size = fft.next_fast_len(len(samples) + 512, real=True)
    curve = _curve(fft.rfftfreq(size, 1 / RATE), chance, spread_db, 0)
    return fft.irfft(fft.rfft(samples, size) * curve, size)[: len(samples)]


def master(samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
    """An equaliser, perhaps a filter at either end, and another phase, as an editor's last step."""
    size = fft.next_fast_len(len(samples) + 2048, real=True)
    hertz = fft.rfftfreq(size, 1 / RATE).astype(np.float32)
    angles = chance.uniform(0, 7) + chance.normal(0, 2) * np.log1p(hertz / 100)
    response = _microphone(hertz, chance) * (np.cos(angles) + 1j * np.sin(angles))
    return fft.irfft(fft.rfft(samples, size) * response.astype(np.complex64), size)[: len(samples)]


class Surroundings:
    """Recorded noise, music and rooms."""

    def __init__(self, folder: Path) -> None:
        def read(paths: list[Path]) -> list[np.ndarray]:
            sounds = (resample(*decode(path), RATE) for path in paths)
            return [sound / level(sound, RATE, 0.2) for sound in sounds if level(sound, RATE, 0.2) > 1e-4]

        self.noises = read(sorted(folder.glob("noise/*/*.ogg"))[::2])
        self.music = read(sorted(folder.glob("music/*.ogg")))
        self.rooms = [
            room[np.abs(room).argmax() :][:RATE] for room in read(sorted(folder.glob("rooms/*.flac")))
        ]

    def sound(self, samples: np.ndarray, chance: np.random.Generator) -> np.ndarray:
        pool = self.music if chance.random() < 0.2 else self.noises
        sound = pool[chance.integers(len(pool))]
        start = chance.integers(max(len(sound) - len(samples), 0) + 1)
        sound = np.pad(sound[start : start + len(samples)], (0, max(len(samples) - len(sound), 0)), "reflect")
        return samples + sound * np.float32(level(samples, RATE) * 10 ** (-chance.uniform(8, 40) / 20))

    def room(self, samples: np.ndarray, setup: np.random.Generator) -> np.ndarray:
        echo = self.rooms[setup.integers(len(self.rooms))]
        wet = fftconvolve(samples, echo / np.linalg.norm(echo))[: len(samples)]
        return samples + wet * np.float32(10 ** (setup.uniform(-24, -3) / 20))


def change_speed(samples: np.ndarray, speed: float) -> np.ndarray:
    """Pitch, formants and pace move together, which makes one more voice out of each."""
    return samples if speed == 1 else soxr.resample(samples, round(RATE * speed), RATE)


def _curve(hertz: np.ndarray, setup: np.random.Generator, spread_db: float, tilt_db: float) -> np.ndarray:
    knots = np.geomspace(30, RATE / 2, 12)
    gains = setup.normal(0, spread_db, len(knots)) + tilt_db * np.log2(knots / 500)
    return np.interp(hertz, knots, 10 ** (gains / 20)).astype(np.float32)


def _room(setup: np.random.Generator) -> np.ndarray:
    seconds = np.arange(RATE // 2) / RATE
    ring_s = setup.uniform(0.1, 0.7)
    dark = uniform_filter1d(setup.normal(size=len(seconds)), 6) * 10 ** (-3 * seconds / ring_s)
    tail = dark + setup.normal(0, 0.4, len(seconds)) * 10 ** (-5 * seconds / ring_s)
    tail[: setup.integers(30, 200)] = 0
    tail *= 10 ** (setup.uniform(-22, 0) / 20) / np.linalg.norm(tail)
    tail[0] = 1
    return (tail / np.linalg.norm(tail)).astype(np.float32)


def _noise(hertz: np.ndarray, setup: np.random.Generator, chance: np.random.Generator) -> np.ndarray:
    colour = _curve(hertz, setup, 3, setup.uniform(-6, 1))
    colour *= 10 ** (-setup.uniform(12, 50) / 20) / np.sqrt(2 * np.mean(colour**2))
    return chance.standard_normal(2 * len(hertz), np.float32).view(np.complex64) * colour


def _microphone(hertz: np.ndarray, setup: np.random.Generator) -> np.ndarray:
    response = _curve(hertz, setup, setup.uniform(0, 4), setup.normal(0, 1))
    if setup.random() < 0.4:
        response *= 1 - 1 / (1 + (hertz / setup.uniform(30, 250)) ** 4)
    if setup.random() < 0.12:
        top = setup.uniform(3400, 7000)
        response *= np.clip((top - hertz) / 300 + 0.5, 0, 1) ** 2
    return response / np.sqrt(np.mean(response[(hertz > 200) & (hertz < 1000)] ** 2))


def _hum(length: int, setup: np.random.Generator, chance: np.random.Generator) -> np.ndarray:
    turn = np.arange(length, dtype=np.float32) * np.float32(2 * np.pi * setup.choice([50, 60]) / RATE)
    gains = 10 ** ((setup.uniform(-55, -30) + setup.normal(0, 6, 3)) / 20)
    waves = [float(gain) * np.sin((k + 1) * turn + chance.uniform(0, 7)) for k, gain in enumerate(gains)]
    return np.sum(waves, axis=0)


def _gate(sound: np.ndarray, setup: np.random.Generator) -> np.ndarray:
    """A noise gate: pauses are turned down, or become digital silence."""
    power = uniform_filter1d(sound**2, 160)
    threshold = min(0.01, max(np.percentile(power[::80], 10) * setup.uniform(2, 12), 1e-5))
    opened = maximum_filter1d(power > threshold, setup.integers(160, 1600)).astype(np.float32)
    return np.maximum(uniform_filter1d(opened, setup.integers(40, 500)), setup.choice([0, 0, 0.05, 0.2]))


def codec(sound: np.ndarray, setup: np.random.Generator) -> np.ndarray:
    container, codec = _CODECS[setup.integers(len(_CODECS))]
    squeeze = setup.uniform(0.9, 0.97) if codec == "OPUS" else setup.uniform(0.5, 0.9)
    file = io.BytesIO()
    soundfile.write(file, sound.clip(-1, 1), RATE, codec, format=container, compression_level=squeeze)
    return soundfile.read(io.BytesIO(file.getvalue()), dtype="float32")[0]
