"""Find known audio in other files: after a change of rate or format, a trim, or inside a longer recording."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audio import landmarks
from seamline.audio.copies import HOP_S
from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Ref, Store
from seamline.errors import CheckFailed
from seamline.pipeline.samples import FINGERPRINT, Samples, Working, rows_in
from seamline.release.shard_audio import parts_at
from seamline.release.verify.opening import Opened, open_candidates
from seamline.versions.identity import ALL_CHANNELS, KNOWN, STRETCH, WHOLE_S, Parts, as_cut, merged, parts_in

Fingerprints = Mapping[tuple[int, int], Ref]  # by recording and channel
AROUND_S = 2
_LONGEST_S = 200 * 3600  # of a recording: a forged start must not fill the memory


def fingerprints_of(samples: Samples, parts: Parts, column: Working = FINGERPRINT) -> Fingerprints:
    return {
        (recording, channel): ref
        for side, stretches in parts.items()
        if column.of(side).name in samples.table.column_names
        for recording, channel, ref in rows_in(
            stretches["recording"], stretches["channel"], samples.arrow(column.of(side))
        )
        if recording and ref
    }


def _with_landmarks(known: pa.Table, found: Mapping[int, bytes]) -> pa.Table:
    column = [found.get(position, stored) for position, stored in enumerate(known["landmarks"].to_pylist())]
    return known.set_column(len(KNOWN) - 1, KNOWN.field("landmarks"), pa.array(column, pa.binary()))


def _lacking(known: pa.Table, wanted: Any) -> np.ndarray:
    return np.flatnonzero((np.asarray(pc.binary_length(known["landmarks"])) == 0) & wanted)


def _filled(
    known: pa.Table,
    lacking: np.ndarray,
    recordings: Mapping[tuple[int, int], Any],
    load: Callable[[Any], np.ndarray],
    coarse: bool,
) -> pa.Table:
    """A stretch with no `pcm` stands for a place in its recording, so the audio around it is used too."""
    any_channel, found = {recording: own for (recording, _), own in sorted(recordings.items())}, {}
    rows = rows_in(*known.select(STRETCH.names).columns, at=lacking)
    for position, (recording, channel, start_s, end_s, pcm) in zip(lacking.tolist(), rows, strict=True):
        if own := recordings.get((recording, channel)) or (
            channel == ALL_CHANNELS and any_channel.get(recording)
        ):
            found[position] = landmarks.of_stretch(load(own), start_s, end_s, coarse, 0 if pcm else AROUND_S)
    return _with_landmarks(known, found)


def landmarks_from_sources(
    known: pa.Table, fingerprints: Fingerprints, store: Store, coarse: bool, wanted: Any = True
) -> pa.Table:
    """Give landmarks to the `wanted` stretches that have none, where the build has their recording."""
    return _filled(known, _lacking(known, wanted), fingerprints, lru_cache(1)(store.get_array), coarse)


def released_parts(release: Opened) -> Parts:
    return parts_in(release.manifest.table, release.provenance.sample_type, release.provenance.as_json())


def candidates_of(release: Opened) -> tuple[Any, Parts]:
    """A release's candidates and their audio. Only the selected have a hash of their samples."""
    manifest, candidates, provenance = release.manifest.table, open_candidates(release), release.provenance
    if candidates is None or release.inventory.problems:
        raise CheckFailed(f"The release {release.inventory.title} is damaged:", release.inventory.problems)
    released, parts = (
        parts_in(table, provenance.sample_type, provenance.as_json()) for table in (manifest, candidates)
    )
    selected = pc.index_in(candidates["uid"], manifest["uid"].combine_chunks())
    return candidates, {
        side: own.set_column(len(STRETCH) - 1, "pcm", released[side]["pcm"].take(selected).fill_null(0))
        for side, own in parts.items()
    }


def candidate_cuts(release: Opened) -> tuple[Any, Parts]:
    """The same, with the silence that `normalize` trimmed."""
    table, parts = candidates_of(release)
    ours = set(table.column_names) - set(release.provenance.passed_through)
    return table, as_cut(parts, lambda name: table[name] if name in ours else pa.nulls(len(table)))


def released_fingerprints(release: Opened, recordings: Any = None) -> Iterator[tuple[int, int, np.ndarray]]:
    """Of these recordings, or of all, with each one's channel: as far as the release holds their audio.

    It reads only the shards that hold them.
    """
    provenance, places = release.provenance, dict[tuple[Any, ...], tuple[int, str]]()
    for side, stretches in released_parts(release).items():
        wanted = np.flatnonzero(
            np.isin(stretches["recording"], stretches["recording"] if recordings is None else recordings)
        )
        rows = rows_in(*stretches.select(["recording", "channel", "start_s", "end_s"]).columns, at=wanted)
        places |= {stretch: (position, side) for position, stretch in zip(wanted.tolist(), rows, strict=True)}
    stretch_at = {place: stretch for stretch, place in places.items()}
    left, held = Counter(stretch[:2] for stretch in places), defaultdict(list)
    with refuse_unreadable(release):
        for place, samples in parts_at(release, list(stretch_at)):
            key, start_s = stretch_at[place][:2], min(max(stretch_at[place][2], 0), _LONGEST_S)
            held[key].append((start_s, landmarks.of_recording([(samples, provenance.sample_rate)])))
            if len(held[key]) == left[key]:
                yield key[0], key[1], landmarks.laid_out(held.pop(key))


@contextmanager
def refuse_unreadable(release: Opened) -> Iterator[None]:
    """Reading a shard only reports damage to the inventory. This raises it."""
    known_before = len(release.inventory.problems)
    yield
    if problems := release.inventory.problems[known_before:]:
        raise CheckFailed(f"The audio of {release.inventory.title} cannot be read:", problems)


def landmarks_from_release(known: pa.Table, release: Opened | None, wanted: Any = True) -> pa.Table:
    """The same, for audio that has left the source and that this release holds."""
    lacking = _lacking(known, wanted)
    if not (release and len(lacking)):
        return known
    found = released_fingerprints(release, np.asarray(known["recording"])[lacking])
    whole = {(recording, channel): fingerprint for recording, channel, fingerprint in found}
    return _filled(known, lacking, {key: key for key in whole}, whole.__getitem__, coarse=True)


@lru_cache(1)
def _index(cache: Path, sizes: Ref, content: Ref, coarse: bool) -> landmarks.LandmarkIndex:
    store = Store(cache)
    data, ends = store.get(content), store.get_array(sizes).cumsum().tolist()
    return landmarks.LandmarkIndex(
        [data[start:end] for start, end in zip([0, *ends], ends, strict=False)], coarse
    )


@dataclass(frozen=True)
class FindLandmarks(Step[Ref]):
    """Where some stretches lie in a fingerprinted recording."""

    name, title, recorded, batch = "landmarks", "Recognising audio", False, 512
    sizes: Ref
    content: Ref
    coarse: bool

    def settings(self) -> Any:
        return self.sizes, self.content, self.coarse

    def run(self, store: Store, item: Ref) -> Result:
        index = _index(store.root, self.sizes, self.content, self.coarse)
        return {"matches": index.find(store.get_array(item))}


def copies_of(known: pa.Table, found: Iterable[tuple[int, int, Sequence[Any]]]) -> pa.Table:
    """Known stretches as they lie in other recordings. `found` has a recording, a channel and its matches."""
    row: Callable[[int], dict[str, Any]] = lru_cache(1024)(lambda at: known.slice(at, 1).to_pylist()[0])
    copies = []
    for recording, channel, matches in found:
        for position, offset_s in matches:
            stretch = row(position)
            if stretch["recording"] == recording:  # itself, or its echo on another channel
                continue
            length_s = stretch["end_s"] - stretch["start_s"]
            if stretch["end_s"] >= WHOLE_S:
                length_s = np.frombuffer(stretch["landmarks"], landmarks.LANDMARK)["frame"][-1] * HOP_S + 0.5
            where = {"start_s": max(0.0, offset_s), "end_s": offset_s + length_s}
            copies.append(
                stretch | where | {"recording": recording, "channel": channel, "pcm": 0, "landmarks": b""}
            )
    return merged([pa.Table.from_pylist(copies, KNOWN)])


def find_copies(known: pa.Table, fingerprints: Fingerprints, engine: Engine, coarse: bool) -> pa.Table:
    """Of the known stretches that have landmarks, in these recordings."""
    stored = known["landmarks"].to_pylist()
    if not (fingerprints and any(stored)):
        return KNOWN.empty_table()
    sizes = engine.store.put_array(np.array(list(map(len, stored))))
    results = engine.stream(
        FindLandmarks(sizes, engine.store.put(b"".join(stored)), coarse), fingerprints.values()
    )
    return copies_of(
        known, ((*key, result["matches"]) for key, result in zip(fingerprints, results, strict=True))
    )


def find_shifts(known: pa.Table, fingerprints: Fingerprints, engine: Engine) -> pa.Table:
    """Where the recordings of the known stretches lie in these, and by how many seconds later."""
    numbers = pa.array(map(str, range(len(known))), pa.string())
    numbered = known.set_column(KNOWN.names.index("label"), "label", numbers)
    copies = find_copies(numbered, fingerprints, engine, coarse=True)
    found = known.take(copies["label"].cast(pa.int64()))
    shift_s = pc.subtract(copies["end_s"], found["end_s"])
    # The stretches of one recording give nearly the same shift, and one is enough.
    keys = {name: found[name] for name in ("recording", "channel")} | {"second": pc.round(shift_s)}
    keys |= {"to_recording": copies["recording"], "to_channel": copies["channel"]}
    shifts = pa.table(keys | {"shift_s": shift_s}).filter(pc.less(found["end_s"], WHOLE_S))
    return shifts.group_by(list(keys), use_threads=False).aggregate([("shift_s", "mean")])


def shifted(stretches: pa.Table, shifts: pa.Table) -> pa.Table:
    """The stretches as they lie in the other recordings, with their further columns."""
    moved = stretches.join(shifts, ["recording", "channel"], join_type="inner", use_threads=False)
    columns = {name: moved[name] for name in stretches.column_names}
    columns |= {name: moved[f"to_{name}"] for name in ("recording", "channel")}
    columns |= {name: pc.add(moved[name], moved["shift_s_mean"]) for name in ("start_s", "end_s")}
    return pa.table(columns, schema=stretches.schema)
