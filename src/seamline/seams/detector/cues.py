"""Compare the two sides of each of many seams. A gain on both sides changes nothing."""

import numpy as np

from seamline.seams.detector import grain
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.sides import Context, Edge, distances
from seamline.seams.detector.spectra import BANDS, CEPSTRUM, gap, likeness

NAMES = ("seam", "noise_floor", "timbre", "pitch", "pace", "level")
_POSITION = np.linspace(-1, 1, BANDS, dtype=np.float32)


def seam(a: Edge, b: Edge) -> CueFeatures:
    """Does the sound at the end of A run on into B: envelope, decay, harmonics?"""
    middle = (a.bands[:, 2:3] + b.bands[:, 2:3]) / 2
    step = b.bands[:, [0, 2, 5]] - a.bands[:, [0, 2, 5]]
    mean_step = step.mean(axis=2, keepdims=True)
    floor = np.minimum(a.floor, b.floor)[:, None]
    rows = [a.bands - middle, b.bands - middle, a.nearby - middle, b.nearby - middle]
    rows += [np.abs(step), step - mean_step, np.abs(np.gradient(step[:, 1:], axis=2)), mean_step]
    rows += [likeness(a.short_detail, b.short_detail), likeness(a.detail, b.detail)]
    # A room keeps ringing with what came a little earlier.
    rows += [likeness(a.long_detail, b.long_detail), likeness(a.detail[:, 1:], b.detail[:, :1])]
    rows += [likeness(side.detail[:, :1], side.detail[:, 2:]) for side in (a, b)]
    depth = middle - ((a.level + b.level) / 2)[:, None, None]
    rows += [middle - floor, (middle - floor).mean(axis=2, keepdims=True), depth, np.gradient(middle, axis=2)]
    rows += [(b.floor - a.floor)[:, None]]
    jump, rumble = np.abs(a.octaves - b.octaves), 10 ** (middle[:, 0, 0] / 2)
    whole = [
        a.voicing,
        b.voicing,
        np.minimum(jump, 0.5),
        np.minimum(a.voicing, b.voicing) * np.exp(-jump / 0.1),
    ]
    return cue(rows, [*whole, step.std(axis=2), np.log10(np.abs(b.offset - a.offset) / rumble + 0.03)])


def beyond(a: Context, b: Context) -> dict[str, CueFeatures]:
    """The cues that read the seconds on each side."""
    # How much there is to go by.
    heard = [np.minimum(a.heard, b.heard), np.maximum(a.heard, b.heard)]
    return {
        "noise_floor": _noise_floor(a, b, heard),
        "timbre": _timbre(a, b, heard),
        "pitch": _pitch(a, b, heard),
        "pace": cue([], [np.abs(b.pace - a.pace), b.pace - a.pace, *heard]),
        "level": _level(a, b, heard),
    }


def with_grain(timbre: CueFeatures, a: Context, b: Context) -> CueFeatures:
    """What format 3 added. It comes last, and the figures before it must not change."""
    more = cue(*grain.compare(a.grain, b.grain))
    # The bands' position is there already.
    return CueFeatures(
        np.dstack([timbre.bands, more.bands[..., :-1]]), np.hstack([timbre.whole, more.whole]), more.blank
    )


def _noise_floor(a: Context, b: Context, heard: list[np.ndarray]) -> CueFeatures:
    """Is the same noise behind both: its level and colour, hum and bandwidth?"""
    step = np.hstack([b.floor - a.floor, b.least - a.least])
    # The step's sign says nothing; whether the other statistics step the same way does.
    sign, mean_step = np.sign(step[:, 2:3] + step[:, 5:6]), step.mean(axis=2, keepdims=True)
    floor = (a.floor + b.floor) / 2
    level = (a.level[:, -1] + b.level[:, -1])[:, None, None] / 2
    rows = [step * sign, mean_step[:, [1, 3, 6]] * sign, floor[:, -1:] - level, floor[:, :3] - floor[:, -1:]]
    rows += [np.abs(np.gradient(step[:, 2:4], axis=2)), (a.least + b.least)[:, -1:] / 2 - floor[:, -1:]]
    for one, other in ((a.quiet_detail, b.quiet_detail), (a.hum_detail, b.hum_detail)):
        rows += [likeness(one, other), gap(one[:, 1:], other[:, 1:])]
    whole = [
        step.std(axis=2),
        np.abs(mean_step),
        np.minimum(a.hollow, b.hollow),
        np.maximum(a.hollow, b.hollow),
    ]
    return cue(rows, [*whole, *heard])


def _timbre(a: Context, b: Context, heard: list[np.ndarray]) -> CueFeatures:
    """Is it the same voice at the same microphone, allowing for the different words?"""
    apart = distances(a.shapes, b.shapes)
    row_index = np.arange(len(apart))[:, None]
    to_b, to_a = apart.argmin(axis=2), apart.argmin(axis=1)
    nearest = np.hstack([apart.min(axis=2), apart.min(axis=1)]).clip(0)
    # Like sounds from both sides differ by the voice and the channel, and less by what is said.
    residual = np.hstack([b.speech[row_index, to_b] - a.speech, b.speech - a.speech[row_index, to_a]])
    residual += (b.mean - a.mean)[:, -1:]
    residual -= residual.mean(axis=2, keepdims=True)
    ranked = np.sort(nearest, axis=1)
    best = (nearest <= ranked[:, [ranked.shape[1] // 2]]).astype(np.float32)[:, None]
    best /= best.sum(axis=2, keepdims=True)
    matched = best @ residual
    scatter = np.sqrt(np.abs(best @ residual**2 - matched**2))

    centred = np.hstack([a.speech, b.speech]) @ CEPSTRUM
    pooled = centred.transpose(0, 2, 1) @ centred / centred.shape[1] + 0.01 * np.eye(
        BANDS - 1, dtype=np.float32
    )
    shifts = (b.mean - a.mean) @ CEPSTRUM
    drifts = np.hstack([side.mean[:, 1:3] - side.mean[:, -1:] for side in (a, b)]) @ CEPSTRUM
    whitened = np.linalg.solve(pooled, np.hstack([shifts, drifts]).transpose(0, 2, 1)).transpose(0, 2, 1)
    sizes = (whitened * np.hstack([shifts, drifts])).sum(axis=2)
    # Does the speech next to the seam belong with its own side? Beside a seam, it belongs with the other.
    centre = (a.mean + b.mean)[:, 2:3] / 2
    leaning = [
        (((side.mean[:, :2] - centre) @ CEPSTRUM) * whitened[:, 2:3]).sum(axis=2) / (sizes[:, 2:3] + 1)
        for side in (a, b)
    ]

    step = np.hstack([b.mean - a.mean, (b.vowels - a.vowels)[:, 1:]])
    step = np.hstack([matched, step - step.mean(axis=2, keepdims=True)])
    sign = np.sign(step[:, :1] + step[:, 3:4])
    rows = [
        step * sign,
        whitened[:, 2:4] @ CEPSTRUM.T * sign / 4,
        np.abs(np.gradient(step[:, [0, 4]], axis=2)),
    ]
    rows += [scatter, (a.spread + b.spread)[:, None] / 2, np.abs(a.spread - b.spread)[:, None]]
    rows += [(a.mean + b.mean)[:, -1:] / 2 - (a.level + b.level)[:, -1, None, None] / 2]
    rows += [likeness(a.loud_detail, b.loud_detail), gap(a.loud_detail[:, -1:], b.loud_detail[:, -1:])]
    rows += [likeness(a.room_detail, b.room_detail), likeness(a.formant_detail, b.formant_detail)]
    rows += [gap(a.formant_detail, b.formant_detail)]

    own = np.hstack([a.own_match, b.own_match]).clip(0, 4)
    closer = np.log((nearest + 0.01) / (own + 0.01)).clip(-1.5, 1.5).reshape(len(own), 2, -1)
    zones = [closer[..., start:end].mean(axis=2) for start, end in ((0, 5), (5, 14), (14, 40), (40, None))]
    quantiles = np.array([0, 0.1, 0.5])
    own = np.sort(own.reshape(len(own), 2, -1))[..., (quantiles[1:] * own.shape[1] / 2).astype(int)]
    lengths = [sizes, ranked[:, (quantiles * ranked.shape[1]).astype(int)], own.min(axis=1), own.max(axis=1)]
    return cue(rows, [np.log(np.hstack(lengths).clip(0) + 0.01), *leaning, *zones, *heard])


def _pitch(a: Context, b: Context, heard: list[np.ndarray]) -> CueFeatures:
    """Does the melody carry on, in the same register?"""
    one, other = register(a), register(b)
    step = b.pitch[..., 0] - a.pitch[..., 0]
    sign = np.sign(other - one)[:, 2:3]
    whole = [np.abs(other - one), (other - one)[:, 2], step[:, :2], np.abs(step)]
    for side, middle in ((a, one[:, 2:3]), (b, other[:, 2:3])):
        whole += [side.pitch[:, :2, 0] - middle, (side.pitch[:, :3, 0] - middle) * sign, side.pitch[:, 2, 1]]
    periodicity = a.pitch[:, -1, 2], b.pitch[:, -1, 2]
    return cue([], [*whole, np.minimum(*periodicity), np.abs(np.subtract(*periodicity)), *heard])


def register(side: Context) -> np.ndarray:
    """Five quantiles of the pitch, in octaves above 100 Hz."""
    voiced = np.isfinite(side.octaves).sum(axis=1, keepdims=True)
    places = (np.array([0.1, 0.25, 0.5, 0.75, 0.9]) * voiced).astype(int)
    return np.asarray(np.nan_to_num(np.take_along_axis(np.sort(side.octaves), places, axis=1)))


def _level(a: Context, b: Context, heard: list[np.ndarray]) -> CueFeatures:
    """Is it as loud, overall and at its peaks?"""
    steps = np.hstack([b.level - a.level, b.peaks - a.peaks])
    return cue([], [steps, np.abs(steps), *heard])


def cue(rows: list[np.ndarray], whole: list[np.ndarray]) -> CueFeatures:
    count = len(whole[0])
    rows = [np.broadcast_to(row, (count, row.shape[1], BANDS)) for row in (*rows, _POSITION[None, None])]
    bands = np.concatenate(rows, axis=1, dtype=np.float32)[:, : None if len(rows) > 1 else 0]
    figures = np.concatenate([cue.reshape(count, -1) for cue in whole], axis=1, dtype=np.float32)
    return CueFeatures(bands.transpose(0, 2, 1), figures, np.zeros(count, bool))
