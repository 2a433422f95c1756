"""Give audio to the withdrawals of format 1, which knew only hashed file names and frames."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.pipeline.samples import SOURCE_ROW, Samples, rows_in
from seamline.sample_types import CLIPS
from seamline.versions.exclusions import REUSABLE, Exclusions
from seamline.versions.identity import (
    ALL_CHANNELS,
    KNOWN,
    SLACK_S,
    WHOLE_S,
    Parts,
    merged,
    short_hashes,
)
from seamline.versions.previous import hashed_id
from seamline.versions.recognition import Fingerprints, find_shifts, landmarks_from_release

_TAIL_S = 1  # by which another version of the cutter may end a recording's last clip earlier

Files = dict[tuple[str, str], set[tuple[int, int, int]]]  # by name and hash: each part's start, end and rate


def from_format_1(
    found: Exclusions,
    samples: Samples,
    table: pa.Table,
    parts: Parts,
    fingerprints: Fingerprints,
    engine: Engine,
) -> Exclusions:
    """Turn the file names and frames of format 1 into audio, where the source still has those files."""
    if not any(rule.files or rule.stretches for rule in found.rules.values()):
        return found
    files: dict[str, tuple[int, int]] = {}
    present: set[str] = set()
    for side, stretches in parts.items():
        own = np.ones(len(samples), bool)
        names = table[f"file{side}"].filter(table[f"file_sha256{side}"].is_valid()).unique().to_pylist()
        present |= {hashed_id("file", name) for name in names}
        # In a table of pairs, format 1 listed an innocent partner's file too.
        if samples.sample_type != CLIPS:
            row_a, row_b = (samples.numbers(SOURCE_ROW.of(part)) for part in parts)
            own = (row_a != row_b) | np.asarray(pc.equal(table["fileA"], table["fileB"]))
        named = rows_in(
            table[f"file{side}"], table[f"file_rate{side}"], stretches["recording"], at=np.flatnonzero(own)
        )
        files |= {hashed_id("file", name): (rate, recording) for name, rate, recording in named if recording}
    shifts = _checked(found, samples, _files(table, parts), fingerprints, engine)
    rows: list[tuple[object, ...]] = []
    for key, rule in found.rules.items():
        listed = rule.file_names()
        recordings = {files[name][1] for name in listed & files.keys()}
        unusable = len(rule.files & present - files.keys())  # `exclude.earlier` counted these too
        rule.recordings = max(rule.recordings - unusable, len(recordings) + len(listed - present))
        for name, start, end in (*rule.stretches, *((name, 0, np.inf) for name in rule.files)):
            if name in files:
                (rate, shift_s), recording = shifts.get(name, (files[name][0], 0)), files[name][1]
                times = (min(max(frame / rate + shift_s, 0), WHOLE_S) for frame in (start, end))
                rows.append((recording, ALL_CHANNELS, *times, 0, key, b""))
                rule.values = set() if rule.column in REUSABLE else rule.values
        rule.files, rule.stretches = set(), {stretch for stretch in rule.stretches if stretch[0] not in files}
    audio = pa.Table.from_pylist([dict(zip(KNOWN.names, row, strict=True)) for row in rows], KNOWN)
    return replace(found, audio=merged([found.audio, audio]))


def _checked(
    found: Exclusions, samples: Samples, now: Files, fingerprints: Fingerprints, engine: Engine
) -> dict[str, tuple[int, float]]:
    """Refuse the withdrawn names that seem to hold other audio now.

    Returns, for each file that was edited or resampled in place, its old rate and how far its audio moved.
    """
    previous = samples.context.previous
    if not (previous and previous.release and previous.audio is not None):
        return {}
    before = _files(previous.release.manifest.table, samples.sample_type.parts)
    withdrawn = defaultdict[str, set[tuple[int, int]]](set)
    for rule in found.rules.values():
        for name in rule.files:
            withdrawn.setdefault(name, set())
        for name, start, end in rule.stretches:
            withdrawn[name].add((start, end))
    moved, earlier = {sha256 for _, sha256 in before.keys() - now.keys()}, dict(before.keys())
    rates = {rate for cuts in (*before.values(), *now.values()) for _, _, rate in cuts}
    trimmed = "trimmed_end" in previous.release.manifest.table.column_names
    shifts, doubtful = {}, []
    for (name, sha256), cuts in now.items():
        if (hashed := hashed_id("file", name)) not in withdrawn or (name, sha256) in before:
            continue
        if name in earlier:  # the release has other clips of it, which say where the withdrawn ones lie now
            old, new = short_hashes(pa.array([earlier[name], sha256])).tolist()
            own = previous.audio.filter(pc.equal(previous.audio["recording"], old))
            within = {key: ref for key, ref in fingerprints.items() if key[0] == new}
            by = find_shifts(landmarks_from_release(own, previous.release), within, engine)["shift_s_mean"]
            sure = len(by) and np.ptp(by) <= SLACK_S
            shifts[hashed] = min(before[name, earlier[name]])[2], round(float(np.mean(by)), 2) if sure else 0
        else:
            sure = sha256 not in moved and _as_long(withdrawn[hashed], cuts, rates, trimmed)
        doubtful += [] if sure else [name]
    if doubtful and not found.allow_unchecked:
        raise InputError(
            "An older Seamline withdrew these files by name, and they seem to hold other audio now. Name a "
            "release that holds the withdrawn audio as `exclude.earlier`, or restore the old files. To "
            "withdraw whatever has these names, set `exclude.allow_unchecked: true`:",
            sorted(doubtful),
        )
    return shifts


def _as_long(
    was: set[tuple[int, int]], cuts: set[tuple[int, int, int]], rates: set[int], trimmed: bool
) -> bool:
    """Whether a file's length fits its withdrawn frames, whose rate format 1 did not record."""
    if not was:
        return True
    last, end_s = max(end for _, end in was), max(end / rate for _, end, rate in cuts)
    if not trimmed and len(was) == len(cuts) == 1 and min(was)[0] == min(cuts)[0] == 0:
        return any(abs(last / rate - end_s) <= SLACK_S for rate in rates)
    return last / max(rates) <= end_s + _TAIL_S


def _files(table: Any, sides: Iterable[str]) -> Files:
    found = defaultdict(set)
    for side in sides:
        columns = (table[name + side] for name in ("file", "file_sha256", "start", "end", "file_rate"))
        for name, sha256, start, end, rate in rows_in(*columns):
            if rate:
                found[name, sha256].add((start, end, rate))
    return found
