"""Hold a release to the one that the repository serves: no withdrawn audio is back, and no split moves."""

from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from seamline.errors import CheckFailed
from seamline.io.markup import plural
from seamline.release import names
from seamline.release.verify.opening import Opened, open_small
from seamline.services.hub.remote import HubRepo
from seamline.versions import storage
from seamline.versions.chain import lost_exclusions
from seamline.versions.exclusions import REUSABLE
from seamline.versions.identity import merged, same_audio, with_label
from seamline.versions.inherited_state import released_audio
from seamline.versions.moves import Move, moves, returned
from seamline.versions.previous import Previous, hashed_id

_EXCLUSIONS = (storage.EXCLUDED, storage.EXCLUDED_AUDIO)
_RECORDS = {f"{names.INPUTS}/{name}" for name in (*_EXCLUSIONS, *storage.FILES)}
_COMPARED = {names.SUMS, names.PROVENANCE, names.SCHEMA, names.MANIFEST, *_RECORDS}
_USUAL = {names.SUMS, names.PROVENANCE, names.SCHEMA, names.MANIFEST, names.CANDIDATES, names.RECIPE}


@dataclass(frozen=True)
class Comparison:
    moved: list[Move] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def looks_like_release(files: set[str]) -> bool:
    """Whether these files are a release, even with some deleted. Other tools share a few names."""
    return bool(files & _RECORDS) or len(files & _USUAL) > 3


def address_of(repo: HubRepo, commit: str) -> str:
    return f"hf://datasets/{repo.name}@{commit}"


def open_published(repo: HubRepo, commit: str) -> Opened:
    """Open a published release with its history. An edited card or an extra file is ignored."""
    release = open_small(address_of(repo, commit))
    inventory = release.inventory
    if not storage.exclusions_of(release).rules and release.provenance.excluded:
        inventory.report(f"{names.INPUTS}/{storage.EXCLUDED}", "lacks the exclusions that the release counts")
    _inherited(release)
    inventory.problems[:] = [line for line in inventory.problems if line.partition(": ")[0] in _COMPARED]
    _require_intact(release)
    return release


def _require_intact(release: Opened) -> None:
    if release.inventory.problems:
        raise CheckFailed(f"{release.inventory.title} is damaged.", release.inventory.problems)


def _inherited(release: Opened) -> Previous | None:
    return storage.read_previous(release.inventory.read) if release.provenance.previous else None


def compare(new: Opened, repo: HubRepo, commit: str, allow_moved_splits: bool) -> Comparison:
    """Refuse a release that breaks a promise of the one at this commit, or leaves the next one free to."""
    try:
        old = open_published(repo, commit)
        back, dropped = returned(old, new), _dropped_exclusions(old, new)
        moved = [] if back or dropped else moves(old, new)
        forgotten = _forgotten(old, new)
        _require_intact(old)
    except CheckFailed as error:
        raise CheckFailed(
            f"The release in {repo.name} cannot be read, so nothing shows that this one keeps its "
            "withdrawals and splits. Restore it by publishing your copy of it again, or choose a new "
            "repository.",
            error.problems or [error.message],
        ) from None

    remedy = f"Build again with `previous: {address_of(repo, commit)}` in the recipe"
    if back or dropped:
        fault = (
            f"holds {plural(len(back), 'sample')} that {repo.name} has withdrawn"
            if back
            else f"drops withdrawals of {repo.name}, so its next version could bring that audio back"
        )
        raise CheckFailed(
            f"This release {fault}. {remedy}. To end a withdrawal, also list it in `exclude.lift`.",
            [*(f"{uid}: is withdrawn" for uid in back), *dropped],
        )
    if not (moved or forgotten):
        return Comparison()
    if moved:
        samples = sum(move.column == "uid" for move in moved)
        counts = {"sample": samples, "group": len(moved) - samples}
        what = " and ".join(plural(count, noun) for noun, count in counts.items() if count)
        fault = f"{what} would change split, so figures on the two versions would not compare."
    else:
        fault = (
            f"This release has no record of {plural(forgotten, 'clip')} that {repo.name} has released, so "
            "its next version could put that audio in another split."
        )
    # A dataset that has never had a second split has none to keep.
    has_splits = len({*_known_audio(old)["label"].unique().to_pylist(), *new.provenance.counts.splits}) > 1
    if (moved or has_splits) and not allow_moved_splits:
        raise CheckFailed(f"{fault} {remedy}, or add --allow-moved-splits.", map(str, moved))
    return Comparison(moved, [f"{fault} {remedy} to prevent that."])


def _dropped_exclusions(old: Opened, new: Opened) -> list[str]:
    problems = list(lost_exclusions(old, new))
    if problems or new.provenance.previous == old.digest:
        return problems
    # It was built on another version, or on none. Its `lift` may be older than the head's withdrawal.
    before, after = storage.exclusions_of(old).rules, storage.exclusions_of(new).rules
    if lifted := before.keys() - after.keys():
        return [f"it lifts {plural(len(lifted), 'exclusion')} of a release that it was not built on"]
    narrower = sum(
        not rule.samples <= after[key].samples
        or not (rule.column in REUSABLE or rule.values <= after[key].values)
        for key, rule in before.items()
    )
    return [f"it keeps only a part of {plural(narrower, 'exclusion')}"] if narrower else []


def _known_audio(release: Opened) -> pa.Table:
    """What it and its ancestors have released, labelled with the split."""
    earlier = _inherited(release)
    inherited = [] if earlier is None or earlier.audio is None else [earlier.audio]
    return merged([released_audio(release), *inherited])


def _known_by_uid(release: Opened) -> set[str]:
    """The hashed uids of absent samples, which is all that format 1 kept of them."""
    if not (earlier := _inherited(release)):
        return set()
    homes = {key.removeprefix("home:") for key in earlier.choices if key.startswith("home:")}
    return homes | (earlier.samples.keys() if earlier.audio is None else set())


def _forgotten(old: Opened, new: Opened) -> int:
    """How many stretches of the old release's audio, absent ones too, the new one neither holds nor lists."""
    if new.provenance.previous == old.digest:
        return 0
    was, now = _known_audio(old), _known_audio(new)
    lost = sum(
        np.count_nonzero(same_audio(with_label(now, split), with_label(was, split)) < 0)
        for split in was["label"].unique().to_pylist()
    )
    if absent := _known_by_uid(old) - _known_by_uid(new):
        absent -= {hashed_id(uid) for release in (old, new) for uid in release.manifest.uids}
    return int(lost) + len(absent)
