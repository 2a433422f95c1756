"""Short takes in which about a word was replaced or deleted.

A word here is a stretch of 0.2 to 1.6 s of speech. Its ends mostly lie where the loudness dips between two
sounds, which needs no transcript and holds in any language.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d

from scripts.tools.detector_fit import vocoders
from scripts.tools.detector_fit.channel import Surroundings, change_speed, codec, colour, master, transmit
from scripts.tools.detector_fit.corpora import Recording
from scripts.tools.detector_fit.finished import Finished
from scripts.tools.detector_fit.joins import SAME_SPEAKER
from scripts.tools.detector_fit.studio import produce
from seamline.audio.level import frame_powers, level
from seamline.audio.pcm import peak, to_float, to_int16
from seamline.seams.detector.spectra import RATE

Treatment = Callable[[np.ndarray, np.random.Generator], np.ndarray]
# A word is made anew with this much around it, and an edit leaves this much at each end of a take.
MARGIN = RATE // 8
_FRAME = 80


def unedited(samples: np.ndarray) -> Finished:
    return Finished(samples, np.empty(0, int), np.empty(0, int))


def edited(samples: np.ndarray, start: int, length: int) -> Finished:
    return Finished(samples, np.array([start]), np.array([SAME_SPEAKER]), length=length)


def word(samples: np.ndarray, chance: np.random.Generator, length: int | None = None) -> slice:
    """With a `length`, only its start is moved to a dip."""
    powers = uniform_filter1d(frame_powers(samples, _FRAME), 3).clip(0)
    spoken = np.r_[0, np.cumsum(powers > level(samples, RATE) ** 2 / 50)]
    wanted = length or min(RATE * np.exp(chance.uniform(np.log(0.2), np.log(1.6))), len(samples) / 3)
    frames, margin = int(wanted) // _FRAME + 1, MARGIN // _FRAME + 16
    starts = np.arange(margin, max(len(powers) - frames - margin, margin + 1))
    shares = (spoken[np.minimum(starts + frames, len(powers))] - spoken[starts]) / frames
    start = chance.choice(starts[shares >= min(0.6, shares.max())])
    reach = chance.choice([0, 6, 15, 15])
    start, end = (
        _FRAME * (mark - reach + int(powers[mark - reach : mark + reach + 1].argmin()))
        + chance.integers(_FRAME)
        for mark in (start, min(start + frames, len(powers) - margin))
    )
    return slice(start, start + length if length else max(end, start + RATE // 8))


def widened(samples: np.ndarray, span: slice) -> np.ndarray:
    return np.pad(samples, (0, 2 * MARGIN))[span.start - MARGIN : span.stop + MARGIN]


def put(samples: np.ndarray, span: slice, piece: np.ndarray, chance: np.random.Generator) -> Finished:
    """The `piece`, which has its margins, in place of the `span`. With no piece, the span is deleted."""
    parts = [samples[: span.start + MARGIN], *([piece] if len(piece) else []), samples[span.stop - MARGIN :]]
    half, power = int(chance.choice([0, 16, 40, 80, 80, 160, 200, 320])), chance.choice([0.5, 1])
    rise = np.linspace(0, 1, 2 * half, dtype=np.float32) ** np.float32(power)
    take = parts[0]
    for part in parts[1:]:
        end = len(take) - MARGIN
        blend = take[end - half : end + half] * rise[::-1] + part[MARGIN - half : MARGIN + half] * rise
        take = np.concatenate([take[: end - half], blend, part[MARGIN + half :]])
    return edited(take, span.start, max(len(piece) - 2 * MARGIN, 0))


def matched(piece: np.ndarray, to: np.ndarray) -> np.ndarray:
    return piece * np.float32(level(to, RATE) / max(level(piece, RATE), 1e-6))


def donor(own: Sequence[Recording], host: Recording, chance: np.random.Generator) -> Recording:
    """Mostly a neighbouring file, which tends to be of the same sitting."""
    index = next(number for number, recording in enumerate(own) if recording is host)
    return own[(index + chance.choice([-2, -1, -1, 1, 1, 2, 3])) % len(own)]


TREATMENTS: dict[Treatment, float] = {
    vocoders.from_mel: 0.3,
    vocoders.source_filter: 0.15,
    vocoders.rephase: 0.25,
    vocoders.blur: 0.15,
    vocoders.dry: 0.15,
}
KINDS = {
    "none": 0.22,
    "deleted": 0.08,
    "pasted": 0.22,
    "remade": 0.22,
    "pasted and remade": 0.22,
    "blurred": 0.04,
}


def scene(own: Sequence[Recording], surroundings: Surroundings, chance: np.random.Generator) -> Finished:
    """One of a speaker's recordings, perhaps edited. Whatever is done to a word is also done to whole takes,
    so that only a difference from both sides gives an edit away.
    """
    host = own[chance.integers(len(own))]
    other = donor(own, host, chance)
    speed = round(float(np.exp(chance.uniform(-0.2, 0.2))), 2) if chance.random() < 0.8 else 1
    kind, channel = chance.choice(list(KINDS), p=list(KINDS.values())), chance.integers(2**32)
    neural = host.coded is not None
    all_coded, by_codec, treated = chance.random(3) < (0.3 * neural, 0.8 * neural, 0.25)
    sent, roomy, noisy, produced = (chance.random(4) < (0.3, 0.15, 0.15, 0.5)) & (not neural)

    def heard(recording: Recording, coded: bool) -> np.ndarray:
        samples = recording.coded if coded else recording.samples
        start = chance.integers(max(len(samples) - 7 * RATE, 0) + 1)
        samples = change_speed(samples[start : start + 7 * RATE], speed)
        samples = surroundings.room(samples, np.random.default_rng(channel)) if roomy else samples
        samples = transmit(samples, channel, chance) if sent else samples
        return produce(samples, channel) if produced else samples

    samples = heard(host, all_coded)
    samples = surroundings.sound(samples, chance) if noisy else samples
    take = unedited(samples)
    if kind != "none" and len(samples) > RATE:
        span = word(samples, chance)
        by_codec &= "remade" in kind
        if kind == "deleted":
            take = put(samples, span, samples[:0], chance)
        elif kind == "blurred":
            take = edited(vocoders.from_mel(samples, chance, span), span.start, span.stop - span.start)
        else:
            if "pasted" in kind:
                source = heard(other, all_coded or by_codec)
                piece = widened(source, word(source, chance))
                piece = piece * np.float32(level(samples, RATE) / max(level(source, RATE), 1e-6))
                piece = colour(piece, chance, chance.uniform(0, 2.5)) if chance.random() < 0.3 else piece
            else:
                piece = widened(heard(host, True) if by_codec else samples, span)
            if "remade" in kind and (treated or all_coded or not by_codec):
                treatment = chance.choice(list(TREATMENTS), p=list(TREATMENTS.values()))
                piece = matched(treatment(piece, chance), piece)
            take = put(samples, span, piece * np.float32(10 ** chance.normal(0, 0.04)), chance)
    return replace(take, samples=finish(take.samples, surroundings, chance, kind != "blurred"))


def finish(
    samples: np.ndarray, surroundings: Surroundings, chance: np.random.Generator, remade: bool = True
) -> np.ndarray:
    """What may happen to a whole take after its edit."""
    if remade and chance.random() < 0.12:
        samples = chance.choice(list(TREATMENTS), p=list(TREATMENTS.values()))(samples, chance)
    samples = master(samples, chance) if chance.random() < 0.7 else samples * chance.choice([-1, 1])
    samples = surroundings.sound(samples, chance) if chance.random() < 0.06 else samples
    samples = samples * np.float32(10 ** chance.uniform(-0.8, 0) / max(peak(samples), 1e-6))
    return to_float(to_int16(codec(samples, chance) if chance.random() < 0.03 else samples))
