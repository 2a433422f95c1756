"""Which of several dips holds the edit? The cues that read whole seconds rise at every dip near one."""

import numpy as np
from scipy.ndimage import maximum_filter1d

from seamline.seams.detector import cues, dips
from seamline.seams.detector.network import CueFeatures
from seamline.seams.detector.spectra import BANDS, RATE
from seamline.seams.detector.track import HOP, Sums, Track

# A dip is weighed against so many before and after it, which take the place of a cue's bands.
_AROUND = np.r_[-BANDS // 2 : 0, 1 : BANDS // 2 + 1]
REACH_S = 5
# In frames: how far the sieve looks to each side.
_SPANS = np.array([25, 80, 250])


def setting(track: Track, found: dips.Dips) -> np.ndarray:
    """For each dip: the seconds of speech before and after it, then how deep and how wide it is."""
    at, last = found.points // HOP, len(track.dip) - 1
    spoken = track.spoken[at]
    offsets = np.arange(1, 8)
    before, after = found.starts[:, None] // HOP - offsets, found.ends[:, None] // HOP + offsets
    sides = np.sort([track.dip[times.clip(0, last)].mean(axis=1) for times in (before, after)], axis=0)
    # A noise gate leaves digital silence too, so it counts as no deeper than the sound beside it.
    hollow = found.ends > found.starts
    depth = np.where(hollow, sides[1], track.dip[at])
    pause = np.searchsorted(track.spoken, spoken), np.searchsorted(track.spoken, spoken, "right") - 1
    widths = np.sort([np.log1p(np.abs(edge - at)) for edge in pause], axis=0)
    seconds = np.abs(track.spoken[(found.bounds // HOP).clip(0, last + 1)] - spoken[:, None]) * HOP / RATE
    return np.column_stack([seconds, np.column_stack([depth, *sides]).clip(0, 6), *widths.clip(0, 4), hollow])


def outline(track: Track, found: dips.Dips) -> CueFeatures:
    """For the sieve: the shape of each dip, and how the running means step across it."""
    count, settings = len(track.frames), setting(track, found)
    first = (found.starts // HOP - 1).clip(1, count)[:, None]
    last = (found.ends // HOP + 1).clip(0, count - 1)[:, None]

    def step(sums: Sums) -> np.ndarray:
        after = sums.mean(last, (last + _SPANS).clip(0, count))
        return np.asarray(after - sums.mean(first, (first - _SPANS).clip(0)))

    speech, noise = step(track.speech)[..., :BANDS], step(track.quiet)
    timbre = speech - speech.mean(axis=2, keepdims=True)
    at = (found.points // HOP).clip(0, count - 1)
    deeper = [(maximum_filter1d(track.dip, width)[at] - track.dip[at]).clip(0, 3) for width in (9, 31, 101)]
    whole = [found.glances.clip(-6, 8), np.log(settings[:, :2].clip(0.1, 4)), settings[:, 2:], *deeper]
    whole += [timbre.std(axis=2), np.abs(noise).mean(axis=2), np.abs(step(track.melody)[..., 0])]
    return cues.cue([np.abs(timbre), np.abs(np.gradient(timbre, axis=2)), np.abs(noise)], whole)


def among(found: dips.Dips, terms: np.ndarray, settings: np.ndarray) -> CueFeatures:
    """Each dip's own figures, and a row for each neighbour: its figures, and how they compare."""
    count = len(terms)
    total = 3 * np.arcsinh(terms.sum(axis=1, keepdims=True) / 3)
    figures = np.hstack([total, np.arcsinh(terms), found.glances.clip(-6, 8)[:, None] / 2, settings[:, 2:]])
    places = np.arange(count)[:, None] + _AROUND
    rows, present = places.clip(0, count - 1), (places >= 0) & (places < count)
    apart_s = np.abs(found.points[rows] - found.points[:, None]) / RATE
    present &= (apart_s <= REACH_S) & (found.bounds[rows] == found.bounds[:, None]).all(axis=2)
    spoken_s = np.abs(settings[rows, 0] - settings[:, :1])
    nearness = [np.exp(-apart_s / 0.3), np.exp(-apart_s / 2), np.exp(-spoken_s / 0.1), np.exp(-spoken_s / 1)]
    table = np.dstack([figures[rows] - figures[:, None], total[rows], *nearness]) * present[..., None]

    whole = [figures, np.log(settings[:, :2].clip(0.1, 4))]
    lead, depth = table[..., 0], settings[rows, 2] - settings[:, 2:3]
    for reach_s in (0.3, 0.7, 1.5, 3, REACH_S):
        near = present & (apart_s <= reach_s)
        whole += [np.where(near, cue, -3).max(axis=1).clip(-3) for cue in (lead, depth)]
    whole.append(table[..., 0].sum(axis=1) / (present.sum(axis=1) + 1))
    return cues.cue([table.transpose(0, 2, 1), present[:, None]], whole)
