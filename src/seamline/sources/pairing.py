"""Pair each head with its own tail, another take's and another speaker's."""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from seamline.io.canonical import fingerprint
from seamline.sources.specs import Span
from seamline.versions.previous import Previous, hashed_id

MAX_TASKS = 9
GROUP_PREFIX = "speakers-"
_NEAREST = 3
_REACH = 200


@dataclass(frozen=True, slots=True)
class Take:
    """A stretch of a recording, cut in two."""

    head: Span
    tail: Span
    tail_s: float
    speaker: str | None
    task: str
    recording: int = 0  # its position among the recordings

    @property
    def key(self) -> tuple[str | int, ...]:
        return part_key(self.head.file.name, self.head.start, self.head.channel)


def part_key(file: str, start: int, channel: int | None) -> tuple[str | int, ...]:
    return (file, start) if channel is None else (file, start, channel)


def speaker_groups(speakers: set[str], seed: int, known: Mapping[str, str] | None = None) -> dict[str, str]:
    """A task for each speaker: up to nine disjoint groups, of two speakers or more. `known` ones stay."""
    count, groups = max(1, min(MAX_TASKS, len(speakers) // 2)), dict(known or {})
    ordered = sorted(speakers - groups.keys(), key=lambda speaker: fingerprint(seed, "task", speaker))
    sizes = Counter(groups.values())
    unused = [name for number in range(1, MAX_TASKS + 1) if (name := f"{GROUP_PREFIX}{number}") not in sizes]
    tasks = sorted([*sizes, *unused[: max(not sizes, min(count - len(sizes), len(ordered) // 2))]])
    for speaker in ordered:
        groups[speaker] = min(tasks, key=sizes.__getitem__)
        sizes[groups[speaker]] += 1
    return groups


Marks = tuple[Hashable, Hashable]


def _first_unlike(marks: Sequence[Marks], jumps: Sequence[list[int]], at: int, own: Marks) -> int:
    """The first place from `at` on whose marks both differ from `own`, or the end. See `_jumps`."""
    for side in (0, 1):
        if at < len(marks) and marks[at][side] == own[side]:
            there = jumps[side][at]
            is_barred = there < len(marks) and marks[there][1 - side] == own[1 - side]
            return jumps[2 + side][at] if is_barred else there
    return at


def _jumps(marks: Sequence[Marks]) -> list[list[int]]:
    """Four lists, with which a search takes two steps however many places it passes over.

    For each place and either mark: the next place where that mark differs, and the next where the other mark
    differs from that place's too.
    """
    end = len(marks)
    jumps = [[end] * end for _ in range(4)]
    for at in range(end - 2, -1, -1):
        for side in (0, 1):
            there = jumps[side][at] = (
                at + 1 if marks[at + 1][side] != marks[at][side] else jumps[side][at + 1]
            )
            if there < end:
                both = (marks[at][0], marks[there][1]) if side == 0 else (marks[there][0], marks[at][1])
                jumps[2 + side][at] = _first_unlike(marks, jumps, there, both)
    return jumps


class _PartnerPool:
    """The takes at some ranks of a pool. One fits a head where both of its marks differ from the head's."""

    def __init__(self, ranks: list[int], marks: list[Marks]) -> None:
        self._ranks = ranks
        self._ways = [(order, _jumps(order)) for order in (marks, marks[::-1])]

    def around(self, rank: int, own: Marks) -> Iterator[int]:
        """The ranks of the nearest few that fit, on either side."""
        last = len(self._ranks) - 1
        starts = bisect_right(self._ranks, rank), last + 1 - bisect_left(self._ranks, rank)
        for backwards, ((marks, jumps), at) in enumerate(zip(self._ways, starts, strict=True)):
            for _ in range(_NEAREST):
                if (at := _first_unlike(marks, jumps, at, own)) > last:
                    break
                yield self._ranks[last - at if backwards else at]
                at += 1


@dataclass(frozen=True)
class _Rule:
    """A lender differs from the head in both `marks`, and is in the same `group`. None is in no group."""

    marks: Callable[[Take], Marks]
    group: Callable[[Take], Hashable] = lambda take: True


_OTHER_RECORDING = _Rule(lambda take: (take.tail.file.sha256,) * 2)
# A speaker with one long recording has other takes only inside it, and so has one conversation.
_RULES = {
    "other_recording": [_OTHER_RECORDING],
    "same_speaker": [_OTHER_RECORDING, _Rule(lambda take: (take.tail.start,) * 2)],
    "other_speaker": [
        _Rule(
            lambda take: (take.speaker, take.tail.file.sha256), lambda take: take.speaker is not None or None
        ),
        _Rule(
            lambda take: (take.speaker,) * 2,
            lambda take: None if take.speaker is None else take.tail.file.name,
        ),
    ],
}


class _ByLength:
    """Takes in the order of their tails' lengths."""

    def __init__(self, takes: Sequence[Take]) -> None:
        self.takes = sorted(takes, key=lambda take: (take.tail_s, take.key))
        self.rank = {take.key: index for index, take in enumerate(self.takes)}
        self._lenders: dict[_Rule, dict[Hashable, _PartnerPool]] = {}

    def nearest(self, take: Take, rule: _Rule) -> list[Take]:
        """The takes that fit the rule and are nearest in tail length, preferring those within reach."""
        if rule not in self._lenders:
            groups = defaultdict(list)
            for rank, candidate in enumerate(self.takes):
                groups[rule.group(candidate)].append(rank)
            self._lenders[rule] = {
                group: _PartnerPool(ranks, [rule.marks(self.takes[rank]) for rank in ranks])
                for group, ranks in groups.items()
                if group is not None
            }
        at = self.rank[take.key]
        ranks = list(self._lenders[rule][rule.group(take)].around(at, rule.marks(take)))
        found = [self.takes[rank] for rank in [rank for rank in ranks if abs(rank - at) < _REACH] or ranks]
        return sorted(found, key=lambda other: (abs(other.tail_s - take.tail_s), other.key))[:_NEAREST]


def _partner(take: Take, pool: _ByLength, arm: str, seed: int) -> Take | None:
    """Pick a tail of similar length by seeded hash, so that length does not reveal the arm."""
    for rule in _RULES[arm]:
        if near := pool.nearest(take, rule):
            return min(near, key=lambda other: fingerprint(seed, arm, take.key, other.key))
    return None


def pair(
    takes: Sequence[Take], seed: int, previous: Previous | None = None
) -> Iterator[tuple[str, Take, Take | None]]:
    """Each arm of each take, with the take that lends the tail; None where its task has no such take."""
    groups: dict[tuple[str, ...], list[Take]] = defaultdict(list)
    for take in takes:
        groups[(take.task,)].append(take)
        groups[take.task, take.speaker or ""].append(take)
    pools = {key: _ByLength(members) for key, members in groups.items()}
    variety = {
        key[0]: len({take.speaker for take in members} - {None})
        for key, members in groups.items()
        if len(key) == 1
    }
    tails = (
        {
            hashed_id(*part_key(take.tail.file.name, take.tail.start, take.tail.channel)): take
            for take in takes
        }
        if previous
        else {}
    )

    def partner(take: Take, arm: str, pool: _ByLength | None) -> tuple[str, Take, Take | None]:
        """An earlier partner stays while the arm is still true of it."""
        old = previous and tails.get(previous.choice("partner", arm, *take.key) or "")
        if old and old is not take and old.task == take.task:
            same = old.speaker == take.speaker
            if {"same_speaker": same, "other_speaker": old.speaker is not None and not same}.get(arm, True):
                return arm, take, old
        return arm, take, _partner(take, pool, arm, seed) if pool else None

    for take in takes:
        task = pools[(take.task,)]
        yield "continuous", take, take
        if take.speaker is None:
            yield partner(take, "other_recording", task)
        else:
            yield partner(take, "same_speaker", pools[take.task, take.speaker])
            yield partner(take, "other_speaker", task if variety[take.task] > 1 else None)
