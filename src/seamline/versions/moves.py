"""What a release breaks of an earlier one's promises: audio that changed split, and audio that is back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audio.landmarks import LandmarkIndex
from seamline.pipeline.samples import rows_in
from seamline.release.verify.opening import Opened
from seamline.versions import storage
from seamline.versions.exclusions import Exclusions
from seamline.versions.identity import KNOWN, any_same_audio, merged, with_label
from seamline.versions.inherited_state import released_audio
from seamline.versions.recognition import (
    copies_of,
    landmarks_from_release,
    released_fingerprints,
    released_parts,
)


@dataclass(frozen=True)
class Move:
    """`column` is `uid` for a sample. For a group it is what the release was split by, such as `speaker`."""

    column: str
    value: str
    old: str
    new: str

    def __str__(self) -> str:
        return f"{'' if self.column == 'uid' else self.column + ' '}{self.value}: {self.old} -> {self.new}"


def _with_copies(known: pa.Table, release: Opened) -> pa.Table:
    """With the places where the release's audio holds those that have landmarks. That reads its shards."""
    stored = known["landmarks"].to_pylist()
    if not any(stored):
        return known
    index = LandmarkIndex(stored, coarse=True)
    found = (
        (recording, channel, index.find(whole))
        for recording, channel, whole in released_fingerprints(release)
    )
    return pa.concat_tables([known, copies_of(known, found)])


def excluded_in(release: Opened, exclusions: Exclusions, listen: bool = True) -> list[str]:
    """The uids of the samples that these exclusions reach. Without `listen`, only by labels and hashes."""
    if not exclusions.rules:
        return []
    parts, table = released_parts(release), release.manifest.table
    if listen:
        exclusions = replace(exclusions, audio=_with_copies(exclusions.audio, release))
    return list(table["uid"].filter(exclusions.reached(table, parts)).to_pylist())


def returned(old: Opened, new: Opened) -> list[str]:
    """The uids of the new release's samples that the old one excludes, and that were not lifted."""
    before, after = storage.exclusions_of(old), storage.exclusions_of(new)
    followed = set(after.audio["label"].to_pylist())
    # The new release may have followed a rule's audio to another label, or given up a label for the audio.
    rules = {
        key: rule.model_copy(update={"values": after.rules[key].values, "files": set(), "stretches": set()})
        if key in followed
        else rule
        for key, rule in before.rules.items()
        if key not in after.lifted
    }
    audio = merged([before.audio, after.audio])
    return excluded_in(new, Exclusions(rules, audio=with_label(audio, *rules)))


def moves(old: Opened, new: Opened) -> list[Move]:
    """The groups that either release was split by, then the samples. A group can move with no sample."""
    earlier = storage.read_previous(old.inventory.read) if old.provenance.previous else None
    before = earlier.audio if earlier and earlier.audio is not None else KNOWN.empty_table()
    audio, parts, splits = (
        merged([released_audio(old), before]),
        released_parts(new),
        new.manifest.table["split"],
    )
    labels = sorted(audio["label"].unique().to_pylist())
    now = pa.concat_tables(parts.values())
    unknown = ~(np.isin(now["recording"], audio["recording"]) | np.isin(now["pcm"], audio["pcm"]))
    if unknown.any() and len({*labels, *splits.unique().to_pylist()}) > 1:
        gone = ~(np.isin(audio["recording"], now["recording"]) | np.isin(audio["pcm"], now["pcm"]))
        audio = _with_copies(landmarks_from_release(audio, old, wanted=gone), new)
    held = {label: any_same_audio(with_label(audio, label), parts) >= 0 for label in labels}
    at_home = np.any([own & np.asarray(pc.equal(splits, label)) for label, own in held.items()], axis=0)
    moved = np.flatnonzero(np.any(list(held.values()), axis=0) & ~at_home)
    samples = [
        Move("uid", uid, " and ".join(label for label in labels if held[label][position]), split)
        for position, (uid, split) in zip(
            moved, rows_in(new.manifest.table["uid"], splits, at=moved), strict=True
        )
    ]
    groupings = [
        tuple(release.provenance.split.columns) for release in (new, old) if release.provenance.split
    ]
    groups = (
        move for columns in dict.fromkeys(groupings) for move in _moved_groups(old, new, columns, at_home)
    )
    return [*groups, *sorted(samples, key=lambda move: move.value)]


def _moved_groups(old: Opened, new: Opened, columns: Sequence[str], at_home: np.ndarray) -> Iterator[Move]:
    """A name that has passed to audio of another split, as when folders are renumbered, is no move."""
    was, now = _memberships(old, columns), _memberships(new, columns)
    renamed = now["value"].filter(at_home[np.asarray(now["position"], np.int64)])
    arrived = now["value"].filter(pc.invert(pc.is_in(now["both"], was["both"])))
    moved = arrived.filter(pc.and_not(pc.is_in(arrived, was["value"]), pc.is_in(arrived, renamed)))
    before, after = _splits(was, moved), _splits(now, moved)
    name = columns[0].removesuffix("A") if len(columns) > 1 else columns[0]
    for value in sorted(after):
        yield Move(name, value, " and ".join(sorted(before[value])), " and ".join(sorted(after[value])))


def _memberships(release: Opened, columns: Sequence[str]) -> pa.Table:
    """Each value of these columns, as text, with its sample's split and position."""
    table = release.manifest.table
    values: list[pa.Array | list[str]] = []
    positions = [np.empty(0, np.int64)]
    for name in sorted(set(columns) & set(table.column_names)):
        known = (column := table[name]).is_valid()
        column = column.filter(known)
        values += column.chunks if column.type == pa.string() else [list(map(str, column.to_pylist()))]
        positions.append(np.flatnonzero(known))
    value, position = pa.chunked_array(values, pa.string()), np.concatenate(positions)
    split = table["split"].take(position)
    both = pc.binary_join_element_wise(split, value, "\0")
    return pa.table({"value": value, "split": split, "position": position, "both": both})


def _splits(memberships: pa.Table, values: pa.ChunkedArray) -> dict[str, set[str]]:
    found, rows = defaultdict(set), memberships.filter(pc.is_in(memberships["value"], values))
    for value, split in zip(rows["value"].to_pylist(), rows["split"].to_pylist(), strict=True):
        found[value].add(split)
    return found
