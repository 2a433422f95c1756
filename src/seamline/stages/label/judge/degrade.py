"""Spoil a sample in ways that any listener hears, at the same level, so that loudness gives nothing away."""

from collections.abc import Mapping, Sequence

import numpy as np

from seamline.audio.join import join
from seamline.audio.pcm import peak, resample, to_int16
from seamline.engine.audio import Stored, load_audio, store_audio
from seamline.engine.store import Store
from seamline.io.canonical import derive_seed
from seamline.pipeline.samples import Sample, Samples

ARMS = ("noise", "slow", "swap")
SNR_DB = -10
SPEED = 0.7
_HIGHEST = 0.99


def _rms(samples: np.ndarray) -> float:
    return float(np.sqrt(np.mean(np.square(samples, dtype=np.float64))))


def matched(samples: np.ndarray, original: np.ndarray) -> np.ndarray:
    gain = min(_rms(original) / _rms(samples), _HIGHEST / peak(samples))
    return np.asarray(samples * gain, np.float32)


def noisy(samples: np.ndarray, seed: int) -> np.ndarray:
    noise = np.random.default_rng(seed).standard_normal(len(samples))
    return matched(samples + noise * _rms(samples) / _rms(noise) * 10 ** (-SNR_DB / 20), samples)


def slowed(samples: np.ndarray, rate: int) -> np.ndarray:
    """Slow the audio like a tape: the pitch falls too, and no word is cut off."""
    return matched(resample(samples, rate, round(rate / SPEED)), samples)


def speaker_of(sample: Sample, side: str) -> object:
    names = (f"speaker{side}", f"voice{side}", "speaker", "voice")
    return next((sample.row[name] for name in names if sample.row.get(name) is not None), None)


def other_speaker(
    sample: Sample, others: Sequence[Sample], spectra: Mapping[str, list[np.ndarray]]
) -> Sample | None:
    """The sample with the least similar spectrum, among those not known to share the speaker."""
    first, last = ("A", "B") if len(sample.audio) > 1 else ("", "")
    own, spectrum = speaker_of(sample, first), spectra[sample.uid][0]
    pool = [
        other
        for other in others
        if other.uid != sample.uid and (own is None or speaker_of(other, last) != own)
    ]

    def likeness(other: Sample) -> tuple[bool, float]:
        theirs = spectra[other.uid][-1]
        cosine = spectrum @ theirs / (np.linalg.norm(spectrum) * np.linalg.norm(theirs) or 1)
        return speaker_of(other, last) is None, round(float(cosine), 6)

    return min(pool, key=likeness, default=None)


def degraded(
    sample: Sample, arm: str, other: Sample | None, among: Samples, store: Store
) -> tuple[Stored, ...]:
    """The clips that a judge hears. Of a join only B is spoilt, and it is joined as every sample is."""
    rate, (*_, closing) = among.sample_rate, among.sample_type.parts.values()
    is_join = len(among.sample_type.parts) > 1

    def load(source: Sample, column: str) -> np.ndarray:
        return load_audio(store, source.audio[column].ref)[0]

    def keep(samples: np.ndarray) -> Stored:
        return Stored.of(store_audio(store, to_int16(samples), rate))

    samples = load(sample, closing)
    if arm == "noise":
        spoilt = noisy(samples, derive_seed(among.context.seed, sample.audio[closing].pcm_sha256))
    elif arm == "slow":
        spoilt = slowed(samples, rate)
    else:
        assert other is not None
        spoilt = matched(load(other, closing), samples)
        if not is_join:  # the voice changes halfway
            spoilt = np.concatenate([samples[: len(samples) // 2], spoilt[len(spoilt) // 2 :]])
    if not is_join:
        return (keep(spoilt),)
    stored = keep(spoilt)
    parts = [load(sample, "partA"), load_audio(store, stored.ref)[0]]
    return (
        sample.audio["partA"],
        stored,
        keep(join(parts, rate, **among.record.provenance.recipe.get("join", {})).samples),
    )
