"""Compare two sides. Each cue is a table with a row per band, and a few figures for the whole spectrum.

Nothing here reads a duration or a phase, and a gain on both parts changes nothing.
"""

from dataclasses import replace

import numpy as np

from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.spectra import BANDS, CEPSTRUM, gap, likeness
from seamline.seams.detector.v1.profile import Profile, distances

_POSITION = np.linspace(-1, 1, BANDS)


def compare(a: Profile, b: Profile) -> dict[str, CueFeatures]:
    return {name: cue(a, b) for name, cue in CUES.items()}


def _seam(a: Profile, b: Profile) -> CueFeatures:
    """Does the sound at the end of A run on into B: envelope, decay, harmonics?"""
    floor = np.minimum(a.floor, b.floor)
    middle = (a.seam[2] + b.seam[2]) / 2
    step = b.seam[[0, 2, 5]] - a.seam[[0, 2, 5]]
    mean_step = step.mean(axis=1, keepdims=True)
    alike = [likeness(*pair) for pair in zip(a.side.seam_details, b.side.seam_details, strict=True)]
    # A room keeps ringing with what came a little earlier.
    echo = likeness(a.side.seam_details[2][1:], b.side.seam_details[2][:1])
    depth = middle - (a.level + b.level) / 2
    rows = [a.seam - middle, b.seam - middle, a.nearby - middle, b.nearby - middle, np.abs(step)]
    rows += [step - mean_step, np.diff(step[1:], prepend=step[1:, :1]), *alike, echo]
    rows += [middle - floor, depth, np.gradient(middle), np.broadcast_to(mean_step, step.shape)]
    rows += [np.full(BANDS, (middle - floor).mean()), likeness(a.side.hum_detail, b.side.hum_detail)]
    voicing = a.side.voicing[0], b.side.voicing[0]
    jump = abs(a.side.octaves[0] - b.side.octaves[0])
    whole = [*voicing, min(jump, 0.5), min(voicing) * np.exp(-jump / 0.1), *step.std(axis=1), *_gain(a, b)]
    # Any two parts that are padded with digital silence match there.
    return replace(_cue(rows, whole), blank=np.array([a.side.silent[0] and b.side.silent[0]]))


def _noise_floor(a: Profile, b: Profile) -> CueFeatures:
    """Is the same noise behind both: its level and colour, hum, bandwidth and DC offset?"""
    floor, level = (a.floor + b.floor) / 2, (a.level + b.level) / 2
    step = np.vstack([b.floor - a.floor, b.quietest - a.quietest, b.ranks[:3] - a.ranks[:3]])
    # The step's sign says nothing; whether the other statistics step the same way does.
    sign = np.sign(step[0])
    rows = [step * sign, (step[:2] - step[:2].mean(axis=1, keepdims=True)) * sign, floor - level]
    rows += [np.abs(np.gradient(step[0])), np.full(BANDS, step[0].mean()) * sign]
    for one, other in ((a.floor_spread, b.floor_spread), (a.ranks[2] - a.ranks[0], b.ranks[2] - b.ranks[0])):
        rows += [(one + other) / 2, (other - one) * sign]
    rows += [
        likeness(a.side.quiet_detail, b.side.quiet_detail),
        likeness(a.side.hum_detail, b.side.hum_detail),
    ]
    rows += [gap(a.side.quiet_detail, b.side.quiet_detail), gap(a.side.hum_detail, b.side.hum_detail)]
    rumble = 10 ** ((a.ranks[3, 0] + b.ranks[3, 0]) / 4)
    offsets = np.array([b.side.offset - a.side.offset, (b.side.offset + a.side.offset) / 2])
    return _cue(rows, [*np.log10(np.abs(offsets) / rumble + 0.03), *step[:2].std(axis=1), _gain(a, b)[1]])


def _timbre(a: Profile, b: Profile) -> CueFeatures:
    """Is it the same voice at the same microphone, allowing for the different words?"""
    apart = distances(a.shapes, b.shapes)
    to_b, to_a = apart.argmin(axis=1), apart.argmin(axis=0)
    pairs = np.r_[np.arange(len(to_b)), to_a], np.r_[to_b, np.arange(len(to_a))]
    nearest = apart[pairs]
    order = np.argsort(nearest, kind="stable")
    best = order[: len(order) // 2 + 1]
    # Like sounds from both parts differ by the voice and the channel, and less by what is said.
    residual = b.speech[pairs[1][best]] - a.speech[pairs[0][best]]
    residual -= residual.mean(axis=1, keepdims=True)
    shift = (b.mean - a.mean) @ CEPSTRUM
    pooled = (a.covariance + b.covariance) / 2
    whitened = np.linalg.solve(pooled, shift)
    step = np.vstack([b.mean - a.mean, b.vowels - a.vowels, b.ranks[3:] - a.ranks[3:]])
    step = np.vstack([residual.mean(axis=0), step - step.mean(axis=1, keepdims=True)])
    sign = np.sign(step[0] + step[1])
    rows = [step * sign, CEPSTRUM @ whitened * sign / 4, np.abs(np.gradient(step[:2], axis=1))]
    rows += [residual.std(axis=0), (a.spread + b.spread) / 2, np.abs(a.spread - b.spread)]
    rows += [np.hypot(a.drift, b.drift), (a.mean + b.mean) / 2]
    rows += [likeness(a.side.loud_detail, b.side.loud_detail), gap(a.side.loud_detail, b.side.loud_detail)]
    rows += [likeness(a.side.room_detail, b.side.room_detail)]
    formants = a.side.formant_detail, b.side.formant_detail
    rows += [likeness(*formants), gap(*formants)]
    drifts = np.stack([a.drift, b.drift], axis=1).T @ CEPSTRUM
    own = (drifts.T * np.linalg.solve(pooled, drifts.T)).sum()
    volumes = np.linalg.slogdet(np.stack([pooled, a.covariance, b.covariance]))[1]
    whole = [shift @ whitened, own, volumes[0] - volumes[1:].mean()]
    whole += [*nearest[order[[0, len(order) // 10, len(order) // 2]]]]
    whole += [*np.minimum(a.own_match, b.own_match), *np.maximum(a.own_match, b.own_match)]
    return _cue(rows, [*np.log(np.array(whole) + 0.01), abs(a.periodicity - b.periodicity)])


def _pitch(a: Profile, b: Profile) -> CueFeatures:
    """Does the melody carry on, in the same register?"""
    step = b.pitch - a.pitch
    near = np.subtract(b.near_pitch, a.near_pitch)
    whole = [*np.abs(step), step[2], *near, *np.abs(near), a.pitch_delay + b.pitch_delay]
    whole += [a.pitch[3] - a.pitch[1], b.pitch[3] - b.pitch[1], min(a.periodicity, b.periodicity)]
    return _cue([], [*whole, a.near_pitch[0] - a.pitch[2], b.near_pitch[0] - b.pitch[2]])


def _pace(a: Profile, b: Profile) -> CueFeatures:
    """Does the speech move as fast?"""
    return _cue([], [*np.abs(b.pace - a.pace), *(b.pace - a.pace)])


def _level(a: Profile, b: Profile) -> CueFeatures:
    """Is it as loud, overall and at its peaks?"""
    peaks = b.peaks - a.peaks
    return _cue([], [*_gain(a, b), abs(b.level - a.level), peaks, abs(peaks)])


CUES = {
    "seam": _seam,
    "noise_floor": _noise_floor,
    "timbre": _timbre,
    "pitch": _pitch,
    "pace": _pace,
    "level": _level,
}


def _gain(a: Profile, b: Profile) -> list[float]:
    """Levels that agree too well have been matched, which moves the noise with them."""
    return [b.level - a.level, np.exp(-abs(b.level - a.level) / 0.02)]


def _cue(rows: list[np.ndarray], whole: list[float]) -> CueFeatures:
    bands = np.vstack([*rows, _POSITION], dtype=np.float32).T if rows else np.empty((BANDS, 0), np.float32)
    return CueFeatures(bands[None], np.array([whole], np.float32), np.array([False]))
