"""Find the previous release's candidates in this build, after files were renamed or encoded again."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.pipeline.samples import Samples, Working
from seamline.versions.identity import (
    SLACK_S,
    STRETCH,
    Parts,
    any_same_audio,
    cuts_of,
    same_audio,
    same_cuts,
    without_pcm,
)
from seamline.versions.previous import Previous
from seamline.versions.recognition import (
    candidate_cuts,
    find_shifts,
    fingerprints_of,
    landmarks_from_release,
    shifted,
)

NEW = Working("new", "boolean")  # no earlier version had one of its parts, cut as it is now


@dataclass(frozen=True)
class EarlierCandidates:
    table: Any
    parts: Parts  # where each may lie now, with its `position` in the table. One may have several rows
    encoded_again: bool  # whether any recording was found by its fingerprint

    def heirs(self, side: str, present: pa.Table) -> np.ndarray:
        """For each candidate, the position of a present part that holds the core of its own, or -1."""
        own, found = self.parts[side], np.full(len(self.table), -1)
        np.maximum.at(found, np.asarray(own["position"]), same_audio(present, _cores(own, side)))
        return found


def _cores(stretches: pa.Table, side: str) -> pa.Table:
    """A moment of each part, far enough from its pair's cut to stay in the part if that cut moves."""
    start, end = np.asarray(stretches["start_s"]), np.asarray(stretches["end_s"])
    moment = start + (end - start) * (0.25 if side == "A" else 0.75)
    own = {name: stretches[name] for name in STRETCH.names}
    return pa.table(own | {"start_s": moment - SLACK_S, "end_s": moment + SLACK_S})


def with_renames(samples: Samples, engine: Engine) -> tuple[Samples, EarlierCandidates | None]:
    """Mark the samples that are `NEW`, and note in the context the uid that each of the others had."""
    previous = samples.context.previous
    if not (previous and previous.release):
        return samples, None
    (candidates, before), now = candidate_cuts(previous.release), cuts_of(samples)
    previous, shifts = _encoded_again(previous, before, samples, now, engine)
    parts = {side: _numbered(own, shifts) for side, own in before.items()}
    earlier = EarlierCandidates(candidates, parts, shifts is not None)

    assert previous.audio is not None
    known = pa.concat_tables(own.select(STRETCH.names) for own in (previous.audio, *earlier.parts.values()))
    seen = [np.isin(np.arange(len(own)), same_cuts(known, own)[1]) for own in now.values()]
    new = ~np.all(seen, axis=0)
    samples = samples.plus({NEW: new})
    # A voice's id must not pass to a new recording that takes an old one's name.
    other = samples.arrow("uid").filter(new & (any_same_audio(known, now) < 0)).to_pylist()
    reused = {uid: "" for uid in other if previous.choice("speaker", uid)}
    previous = replace(previous, renamed=reused | _renamed(earlier, samples, now))
    return replace(samples, context=replace(samples.context, previous=previous)), earlier


def _encoded_again(
    previous: Previous, before: Parts, samples: Samples, now: Parts, engine: Engine
) -> tuple[Previous, pa.Table | None]:
    """Where the recordings that have left the source lie in new ones. `previous` gains their landmarks."""
    assert previous.audio is not None
    audio, (earlier, present) = previous.audio, (pa.concat_tables(own.values()) for own in (before, now))
    gone = np.isin(audio["recording"], np.setdiff1d(earlier["recording"], present["recording"]))
    gone &= (np.asarray(audio["pcm"]) != 0) & ~np.isin(audio["pcm"], present["pcm"])
    unknown = set(np.setdiff1d(present["recording"], earlier["recording"]).tolist()) if gone.any() else ()
    if not unknown:
        return previous, None
    audio = landmarks_from_release(audio, previous.release, wanted=gone)
    new = {key: ref for key, ref in fingerprints_of(samples, now).items() if key[0] in unknown}
    return replace(previous, audio=audio), find_shifts(audio.filter(gone), new, engine)


def _numbered(stretches: pa.Table, shifts: pa.Table | None) -> pa.Table:
    """With their positions, and once more for each new recording that holds theirs."""
    own = stretches.append_column("position", pa.array(np.arange(len(stretches))))
    return own if shifts is None else pa.concat_tables([own, shifted(own, shifts)])


def _recut_pairs(earlier: EarlierCandidates, now: Parts) -> np.ndarray:
    """Two rows of positions, earlier and present. A codec can move the quietest point, and so the cut."""
    theirs, ours = [], []
    for side, present in now.items():
        same = same_audio(
            present, without_pcm(_cores(present, side))
        )  # one number for a part, in all its pairs
        theirs.append(np.append(same, -2)[earlier.heirs(side, present)].tolist())
        ours.append(same.tolist())
    places = {parts: position for position, parts in enumerate(zip(*ours, strict=True))}
    found = [(was, places[parts]) for was, parts in enumerate(zip(*theirs, strict=True)) if parts in places]
    return np.array(found, np.int64).reshape(-1, 2).T


def _renamed(earlier: EarlierCandidates, samples: Samples, now: Parts) -> dict[str, str]:
    """The earlier uid of each sample that has another now, and "" for other audio under one of those."""
    matches, count, uids = [], len(samples), samples.arrow("uid")
    for side, own in now.items():
        rows, positions = same_cuts(earlier.parts[side], own)
        matches.append(np.asarray(earlier.parts[side]["position"])[rows] * count + positions)
    was, at = np.divmod(np.intersect1d(matches[0], matches[-1]), count)  # in a pair, both parts must match
    if len(now) > 1 and earlier.encoded_again:
        was, at = np.hstack([(was, at), _recut_pairs(earlier, now)])
    old, new = earlier.table["uid"].take(was), uids.take(at)
    stayed = old.filter(pc.equal(old, new)).combine_chunks()
    moved = pc.invert(pc.or_(pc.is_in(old, stayed), pc.is_in(new, stayed)))
    renamed, taken = dict[str, str](), set[str]()
    for former, uid in zip(old.filter(moved).to_pylist(), new.filter(moved).to_pylist(), strict=True):
        if former not in taken and uid not in renamed:  # of several copies, the first is the heir
            renamed[uid] = former
            taken.add(former)
    reused = uids.filter(pc.is_in(uids, pa.array(taken, pa.string()))).to_pylist()
    return dict.fromkeys(reused, "") | renamed
