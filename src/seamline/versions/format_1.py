"""Give audio to the withdrawals of format 1, which knew only hashed file names and frames."""

from collections import defaultdict
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.errors import InputError
from seamline.pipeline.samples import SOURCE_ROW, Samples, rows_in
from seamline.sample_types import CLIPS
from seamline.versions.exclusions import Exclusions
from seamline.versions.identity import (
    KNOWN,
    SLACK_S,
    WHOLE_S,
    Parts,
    merged,
)
from seamline.versions.previous import hashed_id


def from_format_1(found: Exclusions, samples: Samples, table: pa.Table, parts: Parts) -> Exclusions:
    """Turn the file names and frames of format 1 into audio, where the source still has those files."""
    if not any(rule.files or rule.stretches for rule in found.rules.values()):
        return found
    _refuse_reused_names(found, samples, table, parts)
    rows: list[tuple[object, ...]] = []
    files: dict[str, tuple[int, int]] = {}
    readable: set[str] = set()
    for side, stretches in parts.items():
        own = np.ones(len(samples), bool)
        names = table[f"file{side}"].filter(pc.not_equal(stretches["recording"], 0)).unique().to_pylist()
        readable |= {hashed_id("file", name) for name in names}
        if (
            samples.sample_type != CLIPS
        ):  # in a table of pairs, format 1 listed an innocent partner's file too
            row_a, row_b = (samples.numbers(SOURCE_ROW.of(part)) for part in parts)
            own = (row_a != row_b) | np.asarray(pc.equal(table["fileA"], table["fileB"]))
        named = rows_in(
            table[f"file{side}"], table[f"file_rate{side}"], stretches["recording"], at=np.flatnonzero(own)
        )
        files |= {hashed_id("file", name): (rate, recording) for name, rate, recording in named if recording}
    for key, rule in found.rules.items():
        listed = rule.files | {name for name, _, _ in rule.stretches}
        recordings = {files[name][1] for name in listed & files.keys()}
        rule.recordings = max(rule.recordings, len(recordings) + len(listed - readable))
        for name, start, end in (*rule.stretches, *((name, 0, np.inf) for name in rule.files)):
            if name in files:
                rate, recording = files[name]
                rows.append((recording, -1, start / rate, min(end / rate, WHOLE_S), 0, key, b""))
                rule.values = set() if rule.column in ("uid", "file") else rule.values
        rule.files, rule.stretches = set(), {stretch for stretch in rule.stretches if stretch[0] not in files}
    audio = pa.Table.from_pylist([dict(zip(KNOWN.names, row, strict=True)) for row in rows], KNOWN)
    return replace(found, audio=merged([found.audio, audio]))


def _refuse_reused_names(found: Exclusions, samples: Samples, table: pa.Table, parts: Parts) -> None:
    """A withdrawn name may hold other audio now: a renamed file of the release, or one of another length."""
    previous = samples.context.previous
    if found.allow_unchecked or not (previous and previous.release):
        return
    before, now = _files(previous.release.manifest.table, parts), _files(table, parts)
    moved = {sha256 for name, sha256 in before.keys() - now.keys()}
    rates = {rate for cuts in (*before.values(), *now.values()) for _, _, rate in cuts}
    withdrawn: dict[str, set[tuple[int, int]]] = defaultdict(set)
    for rule in found.rules.values():
        for name, start, end in rule.stretches:
            withdrawn[name].add((start, end))
    named, doubtful = withdrawn.keys() | {name for rule in found.rules.values() for name in rule.files}, []
    for (name, sha256), cuts in now.items():
        if (hashed := hashed_id("file", name)) in named and (name, sha256) not in before:
            (start, end, rate), (first, last) = min(cuts), min(withdrawn[hashed], default=(1, 1))
            whole = len(cuts) == len(withdrawn[hashed]) == 1 and start == first == 0
            if sha256 in moved or (whole and all(abs(last / old - end / rate) > SLACK_S for old in rates)):
                doubtful.append(name)
    if doubtful:
        raise InputError(
            "An older Seamline withdrew these files by name, and they seem to hold other audio now. Name a "
            "release that holds the withdrawn audio as `exclude.earlier`, or restore the old files. To "
            "withdraw whatever has these names, set `exclude.allow_unchecked: true`:",
            sorted(doubtful),
        )


def _files(table: Any, sides: Parts) -> dict[tuple[str, str], set[tuple[int, int, int]]]:
    """By a readable file's name and hash: the start, the end and the rate of its parts."""
    found = defaultdict(set)
    for side in sides:
        columns = (table[name + side] for name in ("file", "file_sha256", "start", "end", "file_rate"))
        for name, sha256, start, end, rate in rows_in(*columns):
            if rate:
                found[name, sha256].add((start, end, rate))
    return found
