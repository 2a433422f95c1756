"""Choose the cuts: the division of the pieces into clips that costs least, by dynamic programming."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from seamline.sources.segment.frames import PER_S
from seamline.sources.segment.voices import Evidence

LONGEST_PAUSE = 2 * PER_S  # inside a clip
_PAD, _WIDEST_PAD = 20, 50  # frames of the pause that a clip keeps at each end
# Costs are in nats. A cut's falls with its pause: the closure of a stop, inside a word, lasts up to 0.12 s.
_CUT_COSTS = {0: 45, 5: 36, 12: 18, 20: 6, 30: 2, 50: -1, 100: -3, LONGEST_PAUSE: -8}
# A second of silence often parts two turns. Where clips get a speaker, a lost "Yes" beats a second voice.
_TURN_COSTS = {0: 45, 5: 36, 12: 18, 20: 6, 30: 2, 50: -1, 90: -4, 120: -16, LONGEST_PAUSE: -30}
_BREVITY = 6  # divided by a clip's seconds
_LOSS, _LOSS_PER_S = 8, 4  # of a group too short to keep


@dataclass(frozen=True)
class Group:
    """Pieces `first` up to `last`, and their frames with some of the pause on each side."""

    first: int
    last: int
    start: int
    end: int


def pause_costs(pieces: np.ndarray, by_speaker: bool = False) -> np.ndarray:
    """The cost of a cut in each pause, from its length."""
    table = _TURN_COSTS if by_speaker else _CUT_COSTS
    return np.asarray(np.interp(pieces[1:, 0] - pieces[:-1, 1], list(table), list(table.values())))


def plan(
    pieces: np.ndarray,
    bounds: tuple[int, int],
    voices: Sequence[Evidence],
    offset: int,
    shortest: int,
    longest: int,
    cut_costs: np.ndarray | None = None,
) -> list[Group]:
    """Every piece is in one group. A group may come out shorter than `shortest` frames, and never longer
    than `longest`. `offset` is the first piece's place in `voices`, and no group reaches beyond `bounds`.
    `cut_costs` gives the cost of a cut in each pause, where more than its length is known.
    """
    starts, ends = pieces[:, 0], pieces[:, 1]
    pauses = starts[1:] - ends[:-1]
    before = np.r_[starts[0] - bounds[0], pauses - pauses // 2].clip(0, _WIDEST_PAD)
    after = np.r_[pauses // 2, bounds[1] - ends[-1]].clip(0, _WIDEST_PAD)
    cut = np.r_[0, pause_costs(pieces) if cut_costs is None else cut_costs]
    costs, choices = np.zeros(len(pieces) + 1), np.zeros(len(pieces) + 1, int)
    for last in range(len(pieces)):
        earliest = min(last, int(np.searchsorted(starts, ends[last] - longest)))
        firsts = np.arange(earliest, last + 1)
        spoken = ends[last] - starts[firsts]
        padded = spoken + np.minimum(before[firsts], _PAD) + min(after[last], _PAD)
        lost = spoken + before[firsts] + after[last] < shortest
        own = np.where(
            lost, _LOSS + _LOSS_PER_S * spoken / PER_S, _BREVITY * PER_S / np.maximum(padded, shortest)
        )
        own += (padded > longest) * 3  # it would lose some of its padding
        total = costs[firsts] + cut[firsts] + own
        for evidence in voices:
            total -= evidence.one_voice(firsts + offset, last + 1 + offset)
        costs[last + 1], choices[last + 1] = total.min(), firsts[total.argmin()]

    groups, end = [], len(pieces)
    while end:
        first, last = int(choices[end]), end - 1
        spoken = int(ends[last] - starts[first])
        room = int(before[first]), int(after[last])
        wanted = min(room[0], _PAD) + min(room[1], _PAD)
        if spoken + sum(room) >= shortest:
            wanted = max(wanted, shortest - spoken)
        wanted = max(0, min(wanted, longest - spoken))
        lead = min(room[0], max(wanted // 2, wanted - room[1]))
        groups.append(Group(first, end, int(starts[first]) - lead, int(ends[last]) + wanted - lead))
        end = first
    return groups[::-1]
