"""What the detector is tested on: whole recordings, cut as a `recordings` source cuts them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from scripts.tools.detector_fit.channel import codec, in_hall
from scripts.tools.detector_fit.corpora import Recording, by_speaker
from scripts.tools.detector_fit.finished import Finished, assemble
from scripts.tools.detector_fit.joins import CONTINUOUS, OTHER_SPEAKER, SAME_SPEAKER, Joins, paired, pairs
from seamline.audio.cut import envelope, halves
from seamline.seams.detector.parts import TRIM_DB, Side, side
from seamline.seams.detector.spectra import RATE


@dataclass(frozen=True)
class Trial:
    """The two halves of each cut, and which head is tried with which tail."""

    heads: list[np.ndarray]
    tails: list[np.ndarray]
    speakers: np.ndarray
    pairs: list[tuple[int, int]]

    def joins(self, trim_db: float = TRIM_DB) -> Joins:
        heads = Side.together([side(head[::-1], RATE, RATE, trim_db) for head in self.heads])
        tails = Side.together([side(tail, RATE, RATE, trim_db) for tail in self.tails])
        return paired(heads, tails, self.speakers, self.pairs)


def cut(recording: Recording, count: int) -> list[np.ndarray]:
    """Between its sentences where they are known, and otherwise in so many parts, at quiet points."""
    samples = recording.samples
    sound, step = envelope([(samples, RATE)]), len(samples) // count
    spans = recording.gaps or [(index * step, (index + 2) * step) for index in range(count - 1)]
    if count > 2 and not recording.gaps:  # narrower, so that no two cuts meet
        spans = [(start + step // 4, end - step // 4) for start, end in spans]
    edges = [0, *(edge for span in spans for edge in halves(sound, *span)), len(samples)]
    return [samples[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True)]


def halved(recordings: Sequence[Recording], partners: int = 4, *, reach: float = math.inf) -> Trial:
    """Each head with its own tail, and with `partners` tails each by the same speaker and by others.

    With a `reach` of 1, a speaker's other take is the next or the previous file: mostly the same sitting.
    """
    cuts = [
        (take, recording.speaker, pair)
        for take, recording in enumerate(recordings)
        for pair in pairwise(cut(recording, 2))
    ]
    takes, speakers = (np.array([cut[column] for cut in cuts]) for column in (0, 1))
    chosen = pairs(speakers, takes, np.random.default_rng(0), (partners, partners), reach=reach)
    return Trial([cut[2][0] for cut in cuts], [cut[2][1] for cut in cuts], speakers, list(chosen))


def altered(trial: Trial, change: Callable[[np.ndarray], np.ndarray]) -> Trial:
    return replace(trial, heads=list(map(change, trial.heads)), tails=list(map(change, trial.tails)))


def edited(
    recordings: Sequence[Recording], assembler: str = "our crossfade", coded: bool = False, seed: int = 0
) -> Iterator[Finished]:
    """The head of each recording, the middle of another and the tail of a third, at one level."""
    chance, speakers = np.random.default_rng(seed), by_speaker(recordings)
    for recording in recordings:
        chain, arms = [recording], []
        for _ in range(2):
            others = [name for name in speakers if name != chain[-1].speaker]
            changes = bool(others) and chance.random() < 1 / 3
            pool = speakers[chance.choice(others) if changes else chain[-1].speaker]
            pool = [recording for recording in pool if not any(recording is used for used in chain)]
            chain.append(pool[chance.integers(len(pool))])
            arms.append(OTHER_SPEAKER if changes else SAME_SPEAKER)
        parts = [cut(recording, 3)[index] for index, recording in enumerate(chain)]
        samples, seams = assemble(parts, assembler, True, chance)
        yield Finished(codec(samples, chance) if coded else samples, seams, np.array(arms), recording.speaker)


def untouched(recordings: Sequence[Recording]) -> Iterator[Finished]:
    return (
        Finished(recording.samples, np.empty(0, int), np.empty(0, int), recording.speaker)
        for recording in recordings
    )


def reverberant(recordings: Sequence[Recording]) -> Iterator[Finished]:
    """Each five recordings of one speaker in another hall, as they are and joined."""
    for start in range(0, len(recordings) - 4, 5):
        takes = [
            replace(recording, samples=in_hall(recording.samples, np.random.default_rng(start)))
            for recording in recordings[start : start + 5]
        ]
        if len(by_speaker(takes)) == 1:
            yield from (*untouched(takes), *edited(takes))


def rejoined(recordings: Sequence[Recording], assembler: str = "our crossfade") -> Iterator[Finished]:
    """Each recording cut and put together again: the assembler's trace, and no other take."""
    chance = np.random.default_rng(0)
    for recording in recordings:
        samples, seams = assemble(cut(recording, 3), assembler, True, chance)
        yield Finished(samples, seams, np.full(len(seams), CONTINUOUS), recording.speaker)


def sentences(recordings: Sequence[Recording]) -> Iterator[tuple[str, Finished]]:
    """Each pair of sentences as it was spoken, put together again, and with the second from another take.

    A held-out voice speaks every scene twice, so that take has the same words.
    """
    chance = np.random.default_rng(0)
    for name, own in by_speaker(recordings).items():
        takes = [cut(recording, 2) for recording in own]
        for number, parts in enumerate(takes):
            for index in range(1, len(parts)):
                other = takes[(number + len(takes) // 2) % len(takes)]
                for arm, tail in (
                    ("rejoined", parts[index]),
                    ("second", other[min(index, len(other) - 1)]),
                ):
                    samples, seams = assemble([parts[index - 1], tail], "our crossfade", True, chance)
                    take = Finished(samples, seams, np.array([CONTINUOUS]), name)
                    yield arm, replace(take, arms=take.arms + (arm == "second"))
                start = sum(map(len, parts[: index - 1])) + 160 * (index - 1)
                seam = len(parts[index - 1]) + 80
                spoken = own[number].samples[start : start + seam + 80 + len(parts[index])]
                yield "spoken", replace(take, samples=spoken, seams=np.array([seam]))
