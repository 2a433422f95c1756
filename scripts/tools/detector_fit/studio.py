"""What a producer does to dialogue. Noise reduction empties whole bands, where any sound stands out."""

import numpy as np
from scipy.ndimage import uniform_filter, uniform_filter1d
from scipy.signal import istft, stft

from scripts.tools.detector_fit.channel import codec, in_hall
from seamline.audio.level import level
from seamline.audio.pcm import peak
from seamline.seams.detector.spectra import RATE


def produce(samples: np.ndarray, studio: int) -> np.ndarray:
    """Noise reduction, a compressor, a long reverb, clipping and a codec. `studio` seeds them."""
    setup, height = np.random.default_rng([4, studio]), peak(samples)
    reverberant, denoised, compressed, clipped, coded = setup.random(5) < (0.55, 0.6, 0.3, 0.4, 0.2)
    if denoised or not reverberant:
        samples = _denoised(samples, setup)
    if compressed:
        envelope = np.sqrt(uniform_filter1d(samples**2, 400).clip(0)) / max(level(samples, RATE), 1e-6)
        samples = samples / uniform_filter1d(envelope.clip(0.3) ** setup.uniform(0.3, 0.8), 200)
    if reverberant:
        samples = in_hall(samples, setup)
    if clipped:
        ceiling = peak(samples) * setup.uniform(0.55, 0.95)
        samples = samples.clip(-ceiling, ceiling)
    samples = (samples * (height / max(peak(samples), 1e-9))).astype(np.float32)
    return codec(samples, setup) if coded else samples


def _denoised(samples: np.ndarray, setup: np.random.Generator) -> np.ndarray:
    """Spectral subtraction, or a spectral gate so harsh that only islands of the high bands are left."""
    size = int(setup.choice([256, 512, 1024]))
    frames = {"nperseg": size, "noverlap": 3 * size // 4}
    spectra = stft(np.pad(samples, (0, size)), **frames)[2]
    powers = np.abs(spectra) ** 2
    if setup.random() < 0.5:
        noise = np.percentile(powers, 10, axis=1, keepdims=True) * setup.uniform(4, 30)
        gains = 1 - noise / (uniform_filter1d(powers, setup.integers(1, 6)).clip(0) + 1e-15)
        gains = uniform_filter1d(
            gains.clip(10 ** setup.uniform(-2, -0.6)), setup.choice([1, 1, 3, 5]), axis=0
        )
    else:
        tilt = np.linspace(0.1, 1.1, len(powers))[:, None] ** setup.uniform(-1.5, 0)
        opened = powers > powers.mean() * 10 ** setup.uniform(-3, -0.7) * tilt
        gains = uniform_filter(opened.astype(np.float32), setup.integers(1, (9, 5)))
        gains = gains.clip(10 ** setup.uniform(-3.5, -1.2))
    return istft(spectra * gains, **frames)[1][: len(samples)]
