"""Deal groups to splits. A sample's memberships are its groups: one for a clip, up to three for a pair."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from itertools import chain

from seamline.io.canonical import fingerprint
from seamline.versions.previous import Previous

# Whole components are kept while each split gets at least this much of the share that it asked for.
_CLOSE_ENOUGH = 1 / 3


def _components(memberships: list[list[str]]) -> dict[str, str]:
    """For each group, the least of the groups that samples link it to."""
    parent: dict[str, str] = {}

    def root(group: str) -> str:
        while parent.setdefault(group, group) != group:
            parent[group] = parent[parent[group]]
            group = parent[group]
        return group

    for groups in memberships:
        for group in groups:
            low, high = sorted((root(groups[0]), root(group)))
            parent[high] = low
    return {group: root(group) for group in list(parent)}


def _least(values: Mapping[str, float], component: Mapping[str, str]) -> dict[str, float]:
    """For each component, the least value of its groups."""
    falling = sorted(values.keys() & component.keys(), key=values.__getitem__, reverse=True)
    return {component[group]: values[group] for group in falling}


def _assign_groups(
    sizes: Mapping[str, int], shares: Mapping[str, float], seed: int, isolation: Mapping[str, float]
) -> dict[str, str]:
    """A held-out split takes groups that bring it nearer its share, by isolation or in seeded order."""
    pool = sorted(sizes, key=lambda group: (-isolation.get(group, 0), fingerprint(seed, "split", group)))
    total, dealt = sum(sizes.values()), dict.fromkeys(pool, "train")
    held_out = [name for name in shares if name != "train"]
    for index, name in enumerate(held_out):
        lacking = shares[name] * total
        taken: set[str] = set()
        spare = len(pool) - (len(held_out) - index)  # one group stays for each split still to fill
        for group in pool:
            if len(taken) < spare and sizes[group] < 2 * lacking:
                taken.add(group)
                lacking -= sizes[group]
            elif isolation and 2 * lacking <= shares[name] * total:
                break  # half its share will do: the groups small enough to fill it up are more doubtful
        if not taken and spare > 0:
            taken = {min(pool, key=sizes.__getitem__)}
        dealt.update(dict.fromkeys(taken, name))
        pool = [group for group in pool if group not in taken]
    return dealt


def whole_components(
    memberships: list[list[str]],
    shares: Mapping[str, float],
    seed: int,
    fit: Collection[str] | None = None,
    isolation: Mapping[str, float] | None = None,
) -> tuple[dict[str, str], bool]:
    """Each group's side, with linked groups kept together, and whether that comes near the shares.

    With `fit`, only those groups and what is linked to them can be held out.
    """
    component = _components(memberships)
    roots = {component[group] for group in (component if fit is None else fit)}
    held = (root for groups in memberships if (root := component[groups[0]]) in roots)
    dealt = _assign_groups(Counter(held), shares, seed, _least(isolation or {}, component))
    side = {group: dealt.get(root, "train") for group, root in component.items()}
    sizes = Counter(side[groups[0]] for groups in memberships)
    return side, all(
        sizes[name] >= _CLOSE_ENOUGH * share * len(memberships) for name, share in shares.items()
    )


def new_assignment(memberships: list[list[str]], shares: Mapping[str, float], seed: int) -> dict[str, str]:
    side, close = whole_components(memberships, shares, seed)
    return side if close else _assign_groups(Counter(chain(*memberships)), shares, seed, {})


def _renamed(memberships: list[list[str]], homes: list[str | None], side: Mapping[str, str]) -> list[str]:
    """The names that have passed to another split's audio, as when folders are numbered anew."""
    held: dict[str, Counter[str | None]] = defaultdict(Counter)
    for groups, home in zip(memberships, homes, strict=True):
        for group in groups:
            held[group][home] += 1
    return [
        group
        for group, split in side.items()
        if not held[group][split] and 2 * held[group][None] <= held[group].total()
    ]


def extend_assignment(
    memberships: list[list[str]],
    homes: list[str | None],
    previous: Previous,
    shares: Mapping[str, float],
    seed: int,
    isolation: Mapping[str, float] | None = None,
) -> dict[str, str]:
    """Known groups stay. A new one follows its old samples, else its links, else the shares."""
    side = {group: split for group in set(chain(*memberships)) if (split := previous.choice("split", group))}
    for group in _renamed(memberships, homes, side) if previous.audio is not None else ():
        del side[group]
    component = _components([[group for group in groups if group not in side] for groups in memberships])
    old: dict[str, Counter[str]] = defaultdict(Counter)
    linked: dict[str, Counter[str]] = defaultdict(Counter)
    for groups, home in zip(memberships, homes, strict=True):
        for group in (group for group in groups if group in component):
            old[group].update(filter(None, [home]))
            linked[component[group]].update(filter(None, [home, *map(side.get, groups)]))
    for group, root in component.items():
        if votes := old[group] or linked[root]:
            side[group] = min(votes, key=lambda split: (-votes[split], split))

    sizes = Counter(side[groups[0]] for groups in memberships if groups[0] in side)
    free = Counter(component[groups[0]] for groups in memberships if groups[0] not in side)
    dealt, isolated = {}, _least(isolation or {}, component)
    # Train lacks the most and fills first, which leaves the most isolated groups to be held out.
    for root in sorted(free, key=lambda root: (isolated.get(root, 0), fingerprint(seed, "split", root))):
        dealt[root] = max(shares, key=lambda name: shares[name] * len(memberships) - sizes[name])
        sizes[dealt[root]] += free[root]
    return {group: dealt[root] for group, root in component.items() if group not in side} | side


def assign_further_column(
    splits: list[str | None],
    values: list[list[str]],
    fixed: Mapping[str, str],
    shares: Mapping[str, float],
    seed: int,
) -> dict[str, str]:
    """A side for each value of a further column, given the samples' splits. None is a sample that is lost.

    A value that several sides share goes to train, but for those that a held-out split needs for its share.
    """
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for split, own in zip(splits, values, strict=True):
        for value in own if split else ():
            counts[value][str(split)] += 1
    side = {
        value: fixed.get(value) or ("train" if "train" in held else max(sorted(held), key=held.__getitem__))
        for value, held in counts.items()
    }
    kept = Counter(
        split
        for split, own in zip(splits, values, strict=True)
        if split and all(side[value] == split for value in own)
    )
    for name in (name for name in shares if name != "train"):
        shared = [
            value
            for value, held in counts.items()
            if held[name] and side[value] == "train" and value not in fixed
        ]
        shared.sort(
            key=lambda value: (
                counts[value]["train"] / counts[value][name],
                fingerprint(seed, "split", value),
            )
        )
        for value in shared:
            gained, lost = counts[value][name], counts[value]["train"]
            before, after = (
                kept[name] / max(1, kept.total()),
                (kept[name] + gained) / max(1, kept.total() + gained - lost),
            )
            if lost >= kept["train"] or (
                kept[name] and abs(after - shares[name]) >= abs(before - shares[name])
            ):
                break
            side[value] = name
            kept.update({name: gained, "train": -lost})
    return side
