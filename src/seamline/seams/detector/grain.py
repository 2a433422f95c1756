"""The fine pattern of the speech's spectrum, which shifts whenever a speaker moves before the microphone.

Words shift it too, so a step between two sides is measured against how much it varies within each.
"""

from functools import cache

import numpy as np
from scipy.ndimage import uniform_filter1d

from seamline.seams.detector.spectra import bank
from seamline.seams.detector.track import FRAME, GRAIN, paired

# The broad shape that is taken out, in steps of 62 Hz.
_WIDTHS = (3, 7, 17)
_ZONES = 4


@cache
def _tables() -> tuple[np.ndarray, np.ndarray]:
    identity, bands = np.eye(GRAIN, dtype=np.float32), paired(bank(FRAME, 2).T).T
    ripples = [identity - uniform_filter1d(identity, width, axis=1) for width in _WIDTHS]
    return np.hstack(ripples), bands / bands.sum(axis=0)


def compare(a: np.ndarray, b: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
    """Rows per band and whole figures, of the log spectra of each side's blocks of speech, nearest first."""
    ripples, bands = _tables()
    count, blocks, _ = a.shape
    means = a.mean(axis=1, keepdims=True), b.mean(axis=1, keepdims=True)
    within = np.hstack([a - means[0], b - means[1]])
    steps = [means[1] - means[0], (b - a)[:, : blocks // 4].mean(axis=1, keepdims=True)]
    steps += [within[:, start : start + blocks // 2].mean(axis=1, keepdims=True) for start in (0, blocks)]

    spectra = np.hstack([*steps, means[0] + means[1], within]).reshape(-1, GRAIN)
    squares = np.square(spectra @ ripples).reshape(count, -1, len(_WIDTHS), GRAIN)
    groups = [squares[:, rows].mean(axis=1) for rows in map(slice, (0, 1, 2, 4, 5), (1, 2, 4, 5, None))]
    powers = np.stack(groups, axis=1).reshape(-1, GRAIN) + np.float32(1e-5)
    rows = _against_last(np.log(powers @ bands).reshape(count, len(groups), -1))
    zoned = powers.reshape(count, len(groups), len(_WIDTHS) * _ZONES, -1).mean(axis=3)

    # Whitened by the two sides' own variation, zone by zone.
    spread, wanted = (
        values.reshape(count, -1, _ZONES, GRAIN // _ZONES).transpose(0, 2, 3, 1)
        for values in (within, np.hstack(steps))
    )
    pooled = spread @ spread.transpose(0, 1, 3, 2) / (2 * blocks)
    pooled += 0.03 * np.eye(GRAIN // _ZONES, dtype=np.float32)
    sizes = np.log((np.linalg.solve(pooled, wanted) * wanted).sum(axis=2) + 1e-3)
    whole = [_against_last(np.log(zoned)), sizes[..., :2], np.logaddexp(sizes[..., 2], sizes[..., 3])]
    return [rows.reshape(count, -1, bands.shape[1])], whole


def _against_last(logs: np.ndarray) -> np.ndarray:
    return np.hstack([logs[:, :-1] - logs[:, -1:], logs[:, -1:]])
