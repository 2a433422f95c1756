"""Made-up rooms, microphones, noise, music and creak, which add variety to the few real ones."""

import numpy as np
from scipy.fft import irfft, rfft

from seamline.models.conditions import RATE
from seamline.sources.segment import frames


def unit(wave: np.ndarray) -> np.ndarray:
    return (wave / (np.sqrt(np.mean(wave**2)) + 1e-9)).astype(np.float32)


def tone_curve(rng: np.random.Generator, bins: int, spread_db: float) -> np.ndarray:
    """A smooth random gain for each bin of a spectrum."""
    knots = np.array([0, 120, 250, 500, 900, 1500, 2200, 3000, 4000]) / 4000 * bins
    gains = 10 ** (
        (rng.normal(0, 1, len(knots)) + rng.normal() * np.linspace(-1, 1, len(knots))) * spread_db / 20
    )
    return np.interp(np.arange(bins), knots, gains).astype(np.float32)


def coloured(rng: np.random.Generator, length: int, spread_db: float = 6) -> np.ndarray:
    spectrum = rfft(rng.standard_normal(length, np.float32))
    slope = (np.linspace(0, 4000, len(spectrum)) + 80) ** -rng.uniform(0, 1)
    return unit(irfft(spectrum * slope * tone_curve(rng, len(spectrum), spread_db), length))


def room(rng: np.random.Generator) -> np.ndarray:
    """An impulse response: the direct sound, some early echoes, and a tail whose treble dies first."""
    decay_s = np.exp(rng.uniform(np.log(0.12), np.log(4)))
    time = np.arange(round(min(decay_s, 2) * RATE)) / RATE
    noise = rng.standard_normal(len(time))
    bass = np.convolve(noise, np.hanning(9) / 4, "same")
    tail = bass * 10 ** (-3 * time / decay_s) + (noise - bass) * 10 ** (
        -3 * time / decay_s / rng.uniform(0.5, 1)
    )
    tail *= np.minimum(1, time / rng.uniform(0.002, 0.04))
    echoes = rng.integers(16, min(len(time), 560), 8)
    tail[echoes] += rng.normal(0, 5, 8) * 10 ** (-3 * time[echoes] / decay_s)
    response = tail / np.linalg.norm(tail) * 10 ** (rng.uniform(-16, 12) / 20)
    response[0] = 1
    return response.astype(np.float32)


def steady_noise(rng: np.random.Generator, length: int) -> np.ndarray:
    """Hiss or rumble that may swell, and at times a hum."""
    time = np.arange(length) / RATE
    wave = coloured(rng, length) * (1 + rng.uniform(0, 0.7) * np.sin(time * rng.uniform(1, 12)))
    if rng.random() < 0.3:
        hz = rng.choice([50, 60, rng.uniform(70, 400)])
        wave += sum(rng.exponential(2 / k) * np.sin(2 * np.pi * hz * k * time) for k in range(1, 10))
    return unit(wave)


def _instrument(rng: np.random.Generator, length: int, beat: int, scale: np.ndarray) -> np.ndarray:
    wave, lowest = np.zeros(length, np.float32), rng.choice([55, 110, 220, 220, 440, 880])
    partials = rng.lognormal(0, 0.7, 14) * np.arange(1, 15) ** -rng.uniform(0.5, 2.2)
    cycle = irfft(np.r_[0, partials * np.exp(2j * np.pi * rng.random(14))], 512)
    decay, attack = rng.choice([0.3, 2, 5, 12]), rng.choice([0.003, 0.02, 0.1])
    vibrato, voices, pace = rng.choice([0, 0, 0.004, 0.012]), rng.choice([1, 1, 2, 3]), rng.choice([1, 2, 4])
    start = 0
    while start < length:
        held = beat * pace * rng.choice([1, 1, 2, 3])
        time = np.arange(min(held + RATE // 8, length - start)) / RATE
        envelope = np.minimum(1, time / attack) * np.exp(-decay * time) * np.minimum(1, time[::-1] / 0.1)
        for step in rng.choice(scale, voices) if rng.random() < 0.85 else ():
            phase = time + vibrato / 35 * np.sin(35 * time + rng.uniform(0, 6))
            note = cycle[(phase * lowest * 2 ** (step / 12) * 512).astype(int) % 512]
            wave[start : start + len(time)] += note * envelope * rng.uniform(0.5, 1)
        start += held
    return unit(wave)


def _drums(rng: np.random.Generator, length: int, beat: int) -> np.ndarray:
    wave, time = np.zeros(length + 2000, np.float32), np.arange(2000) / RATE
    kick = 3 * np.sin(2 * np.pi * rng.uniform(60, 140) * time**0.9) * np.exp(-18 * time)
    for hit in (kick, *(coloured(rng, 2000, 10) * np.exp(-rng.uniform(12, 70) * time) for _ in range(2))):
        pattern = rng.random(8) < 0.4
        for number, start in enumerate(range(0, length, beat)):
            wave[start : start + 2000] += hit * pattern[number % 8]
    return unit(wave[:length])


def music(rng: np.random.Generator, length: int) -> np.ndarray:
    """A few instruments in one key, with or without drums, in a room."""
    from scipy.signal import fftconvolve

    beat, scale = (
        round(rng.uniform(0.1, 0.3) * RATE),
        np.array([0, 2, 4, 5, 7, 9, 11, 12]) + rng.uniform(-6, 6),
    )
    wave = sum(rng.uniform(0.3, 1) * _instrument(rng, length, beat, scale) for _ in range(rng.integers(1, 5)))
    wave = wave + (rng.random() < 0.5) * rng.uniform(0.3, 1.2) * _drums(rng, length, beat)
    return unit(fftconvolve(wave, room(rng))[:length])


def creaky(rng: np.random.Generator, voice: np.ndarray) -> np.ndarray:
    """A voice at 16 kHz whose cycles, in bursts, differ in strength and length.

    That puts sound between its harmonics, as a second voice would.
    """
    found, voice = frames.analyse(voice), voice.copy()
    start = 0
    while (end := start + rng.integers(8, 40)) < len(found) - 1:
        voiced = found.periodic[start:end] > 0.25
        if voiced.mean() > 0.4:
            at = np.arange(start * frames.HOP, end * frames.HOP)
            centres = (start + 0.5 + np.flatnonzero(voiced)) * frames.HOP
            hz = 2 ** np.interp(at, centres, found.pitch[start:end][voiced])
            cycles = np.cumsum(hz) / frames.RATE + rng.random()
            # Every second or third cycle is alike, or none is.
            count, repeat = int(cycles[-1]) + 2, rng.choice([2, 3, 0], p=(0.5, 0.1, 0.4))
            pattern = np.cos(2 * np.pi * np.arange(count) / repeat) if repeat else np.zeros(count)
            pattern += rng.normal(0, rng.uniform(0, 0.4) if repeat else 0.8, count)
            change = np.interp(cycles, np.arange(count), pattern) * np.hanning(len(at)) ** 0.5
            shifted = at + change * rng.uniform(-0.1, 0.1) * frames.RATE / hz
            voice[at] = np.interp(shifted, at, voice[at]) * (1 + change * rng.uniform(0.1, 0.8))
        start = end + rng.integers(5, 90)
    return voice
