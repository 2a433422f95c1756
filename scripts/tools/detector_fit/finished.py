"""Finished takes whose edits are known, made as editors make them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from scripts.tools.detector_fit.channel import change_speed, codec, transmit
from scripts.tools.detector_fit.corpora import Recording, cast
from scripts.tools.detector_fit.joins import CONTINUOUS, OTHER_SPEAKER, SAME_SPEAKER, Joins, draw_speed
from seamline.audio.cut import envelope, halves
from seamline.audio.join import join
from seamline.audio.level import level, samples_in
from seamline.audio.pcm import peak, resample, to_float, to_int16
from seamline.seams.detector import dips
from seamline.seams.detector.spectra import RATE
from seamline.seams.detector.track import HOP, Track

# A find counts where it is this near to an edit.
TOLERANCE_S = 0.25
ASSEMBLERS = ("our crossfade", "hard cut", "linear fade", "inserted silence")


@dataclass(frozen=True)
class Finished:
    """`seams` are in samples. One whose arm is continuous was cut and put together again."""

    samples: np.ndarray
    seams: np.ndarray
    arms: np.ndarray
    speaker: str = ""
    # Of the stretch that was replaced from each seam on, if one was.
    length: int = 0


def assemble(
    parts: Sequence[np.ndarray], assembler: str, matched: bool, chance: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The take and its seams. With `matched`, each part is brought to the level of the first."""
    if len(parts) == 1:
        return parts[0], np.empty(0, int)
    if assembler == "our crossfade":
        joined = join(parts, RATE, max_gain_db=12 * matched)
        return to_float(to_int16(joined.samples)), np.array(joined.seam_samples)
    gains = [level(parts[0], RATE) / level(part, RATE) if matched else 1 for part in parts]
    take, seams = parts[0].copy(), []
    for part in (part * np.float32(gain) for part, gain in zip(parts[1:], gains[1:], strict=True)):
        fade = samples_in(chance.choice([0.003, 0.01, 0.02, 0.05]), RATE) * (assembler == "linear fade")
        silence = samples_in(chance.uniform(0.03, 0.6), RATE) * (assembler == "inserted silence")
        seams.append(len(take) + (silence - fade) // 2)
        take[len(take) - fade :] += np.linspace(0, 1, fade) * (part[:fade] - take[len(take) - fade :])
        take = np.concatenate([take, np.zeros(silence, np.float32), part[fade:]])
    return to_float(to_int16(take / max(1, peak(take)))), np.array(seams)


def scene(recordings: Sequence[Recording], seed: int) -> Finished:
    """Parts, mostly by one speaker, through one channel, one assembler and perhaps a codec.

    Some scenes are one recording, so that a long stretch with no edit is no reason to find one.
    """
    chance = np.random.default_rng([1, seed])
    voices = cast(recordings, chance)
    channel, speeds = chance.integers(2**32), [draw_speed(voice[0], chance) for voice in voices]
    untouched, matched, coded, narrow, whole = chance.random(5) < (0.62, 0.75, 0.07, 0.04, 0.15)
    assembler = _assembler(chance)
    takes = [int(chance.integers(len(voice))) for voice in voices]
    voice, parts, arms = 0, [], []
    count = chance.choice([1, 2, 2, 2, 3, 3, 3, 5, 8])
    while len(parts) < count:
        changes = bool(parts) and len(voices) > 1 and chance.random() < 0.25
        voice = (voice + changes) % len(voices)
        takes[voice] += chance.choice([1, 1, 1, 2, 3])
        recording = voices[voice][takes[voice] % len(voices[voice])]
        samples = change_speed(recording.samples, speeds[voice])
        cuts = _cuts(samples, np.array(recording.gaps) / speeds[voice], whole, chance)
        # The first part may start with its recording, and the last end with it.
        if not parts and (count == 1 or cuts[1] < 8 * RATE):
            cuts[0] = 0
        if len(parts) + 1 == count and (count == 1 or len(samples) - cuts[0] < 8 * RATE):
            cuts[-1] = len(samples)
        # Only what is used goes through the channel, with time for a room to start ringing.
        lead = max(cuts[0] - RATE // 2, 0)
        samples, cuts = samples[lead : cuts[-1] + RATE // 10], cuts - lead
        samples = samples if untouched else transmit(samples, channel, chance)
        part = samples[cuts[0] : cuts[1]]
        if len(part) > RATE // 4 and level(part, RATE) > level(samples, RATE) / 4:
            parts.append(part)
            arms.append(OTHER_SPEAKER if changes else SAME_SPEAKER)
    samples, seams = assemble(parts, assembler, matched, chance)
    samples = resample(resample(samples, RATE, 8000), 8000, RATE) if narrow else samples
    return Finished(codec(samples, chance) if coded else samples, seams, np.array(arms[1:], int))


def shuffles(recordings: Sequence[Recording], seed: int) -> Iterator[Finished]:
    """One speaker's takes, cut at many quiet points and shuffled: many seams for little work.

    Each point is an edit in some shuffles, and a pause in others.
    """
    chance = np.random.default_rng([2, seed])
    own, channel = cast(recordings, chance)[0], chance.integers(2**32)
    speed, untouched, takes = draw_speed(own[0], chance), chance.random() < 0.5, []
    for take in chance.integers(len(own)) + np.arange(3 if own[0].corpus != "emodb" else 6):
        samples = change_speed(own[take % len(own)].samples, speed)
        samples = samples if untouched else transmit(samples, channel, chance)
        sound, points = envelope([(samples, RATE)]), [0]
        while (reach := int(RATE * chance.uniform(0.6, 3))) + points[-1] + RATE < len(samples):
            start = points[-1] + RATE // 3 - 3 * reach // 4
            points.append(halves(sound, start, start + 5 * reach // 2)[0])
        takes.append((samples, [*points, len(samples)]))
    for _ in range(3):
        spans = []
        for samples, points in takes:
            kept = [0, *(point for point in points[1:-1] if chance.random() < 0.65), len(samples)]
            spans += [(samples, start, end) for start, end in pairwise(kept) if end - start > RATE // 4]
        order = chance.permutation(len(spans))
        # Two that follow each other in their take would be no edit.
        order = order[np.r_[True, np.diff(order) != 1]]
        # A whole take's level is matched, so the step is small even where a part holds one soft word.
        parts = [
            spans[row][0][slice(*spans[row][1:])] * np.float32(10 ** chance.normal(0, 0.07)) for row in order
        ]
        parts = [part for part in parts if level(part, RATE) > 1e-3]
        if len(parts) > 1:
            samples, seams = assemble(parts, _assembler(chance), False, chance)
            samples = codec(samples, chance) if chance.random() < 0.08 else samples
            yield Finished(samples, seams, np.full(len(seams), SAME_SPEAKER))


def _assembler(chance: np.random.Generator) -> str:
    return str(chance.choice(ASSEMBLERS, p=[0.45, 0.25, 0.22, 0.08]))


def _cuts(samples: np.ndarray, gaps: np.ndarray, whole: bool, chance: np.random.Generator) -> np.ndarray:
    """Where a part starts and ends."""
    sound, length = envelope([(samples, RATE)]), len(samples)
    if len(gaps) and chance.random() < 0.75:
        points = [0, *(sum(halves(sound, int(start), int(end))) // 2 for start, end in gaps), length]
        first = chance.integers(not whole, len(points) - 2)
        return np.array([points[first], chance.choice(points[first + 1 :])])
    if whole and length < 12 * RATE:
        return np.array([0, length])
    marks = np.array([0, min(RATE * np.exp(chance.uniform(np.log(0.9), np.log(8))), 0.75 * length)])
    marks += chance.uniform(0.1 * length, 0.9 * length - marks[-1])
    reach = min(np.diff(marks).min() * chance.uniform(0.3, 1), marks[0] * 4, (length - marks[-1]) * 4)
    quiet = [halves(sound, int(mark - 2 * reach), int(mark + 2 * reach))[0] for mark in marks]
    return np.sort(np.clip(quiet, 0, length))


def glances(take: Finished, seed: int) -> Joins:
    """For the screen: the frame of each edit, against a sample of the other quiet frames."""
    track = Track(take.samples)
    points = dips.quiet_points(track)
    apart = np.abs(points[:, None] - take.seams).min(axis=1, initial=RATE)
    on = apart <= HOP / 2
    rows = on | ((apart > 2 * HOP) & (np.random.default_rng(seed).random(len(points)) < 0.15))
    # It only has to find the point. Whether another take follows is for the cues to say.
    arms = np.where(on, SAME_SPEAKER, CONTINUOUS)
    return Joins({"glance": dips.glance(track, points[rows])}, arms[rows], np.full(rows.sum(), ""))
