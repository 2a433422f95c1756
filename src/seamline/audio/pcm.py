"""Samples as we store them: mono, 16 bits, FLAC. In memory they are float32, with full scale at 1."""

import hashlib
import io

import numpy as np
import soundfile
import soxr

FULL_SCALE = 32768
LIBRARIES = ("numpy", "soundfile", "soxr")


def to_int16(samples: np.ndarray) -> np.ndarray:
    """Round to the nearest step. 16-bit input comes back exactly; only +1.0 itself moves, by one step."""
    scaled = samples * FULL_SCALE
    return np.asarray(np.rint(scaled, out=scaled).clip(-FULL_SCALE, FULL_SCALE - 1, out=scaled), "<i2")


def to_float(pcm: np.ndarray) -> np.ndarray:
    return np.asarray(np.multiply(pcm, 1 / FULL_SCALE, dtype=np.float32))


def peak(samples: np.ndarray) -> float:
    return float(max(samples.max(initial=0), -samples.min(initial=0)))


def headroom_gain(highest: float) -> float:
    """The gain that brings a peak above full scale down to the largest 16-bit value."""
    return (FULL_SCALE - 1) / FULL_SCALE / highest if highest > 1 else 1.0


def pcm_sha256(pcm: np.ndarray) -> str:
    """The hash of little-endian 16-bit samples, which no encoder upgrade changes."""
    return hashlib.sha256(np.ascontiguousarray(pcm, dtype="<i2").data).hexdigest()


def resample(samples: np.ndarray, rate: int, target: int) -> np.ndarray:
    return samples if rate == target else np.asarray(soxr.resample(samples, rate, target))


def encode_flac(pcm: np.ndarray, rate: int) -> bytes:
    buffer = io.BytesIO()
    # Level 3 of 8: on speech it is a quarter quicker than the default, for 0.6 % more bytes.
    soundfile.write(buffer, pcm, rate, format="FLAC", subtype="PCM_16", compression_level=3 / 8)
    return buffer.getvalue()


def encode_wav(pcm: np.ndarray, rate: int) -> bytes:
    buffer = io.BytesIO()
    soundfile.write(buffer, pcm, rate, format="WAV", subtype="PCM_16")
    return buffer.getvalue()


def decode_flac(data: bytes) -> tuple[np.ndarray, int]:
    """Float samples and the rate of a FLAC that we wrote. Other people's audio goes through `decode`."""
    pcm, rate = soundfile.read(io.BytesIO(data), dtype="int16")
    return to_float(pcm), int(rate)
