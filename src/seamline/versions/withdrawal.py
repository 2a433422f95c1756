"""Find the withdrawn samples of a build, by their labels and their audio, and take them out."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.audio import landmarks
from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import SOURCE
from seamline.pipeline.samples import BY_CHANNEL, PLACEHOLDER, REJECTION, SOURCE_ROW, Samples, rows_in
from seamline.versions.exclusions import Exclusions, Rule, column_name, rule_hash
from seamline.versions.format_1 import from_format_1
from seamline.versions.identity import (
    KNOWN,
    MIXTURE,
    WHOLE_S,
    Parts,
    merged,
    parts_of,
    same_audio,
    without_pcm,
)
from seamline.versions.previous import hashed_id
from seamline.versions.recognition import (
    AROUND_S,
    Fingerprints,
    find_copies,
    find_shifts,
    fingerprints_of,
    landmarks_from_release,
    landmarks_from_sources,
    shifted,
)

_FEW_LANDMARKS = 16  # twice what a match needs
Marks = Mapping[str, np.ndarray]  # by side, for each sample: a rule's key or a filter's column, or None


def withdraw(samples: Samples, engine: Engine, private: Marks, rejected_only: bool = False) -> Samples:
    """Without the withdrawn samples, and the `private` ones that a filter removes without a trace.

    Their context has what was found. Where that changes the source's table, the build must start again.
    """
    before = samples.context.exclusions or Exclusions()
    if not (before.rules or private):
        return samples
    table, parts = samples.table.select(list(samples.fields)), parts_of(samples)
    if rejected_only and samples.context.corrections:
        table = _without_speakers(table, samples)
    found, withdrawn = _search(before, samples, table, parts, engine) if before.rules else (before, {})
    scope = np.asarray(samples.arrow(REJECTION).is_valid()) if rejected_only else np.ones(len(samples), bool)
    marks = {
        side: _first(len(samples), withdrawn.get(side), private.get(side)).astype(bool) & scope
        for side in parts
    }
    removed = np.any(list(marks.values()), axis=0)
    if removed.all():
        raise InputError("Every sample is excluded or filtered out, so there is nothing to build.")

    omitted, redacted = _rows(samples, marks)
    real = removed & ~np.asarray(samples.arrow(PLACEHOLDER).is_valid())
    keys, columns = (_first(len(samples), *by_side.values()) for by_side in (withdrawn, private))
    gained = found.new | set(_gained(before, found))
    gained |= {key for key, rule in found.rules.items() if not rule.samples}  # a lifted rule had them
    excluded = np.flatnonzero(real & keys.astype(bool))
    for key, uid in zip(keys[excluded], samples.take(excluded)["uid"], strict=True):
        if key in gained:
            found.rules[key].samples.add(hashed_id(uid))

    restart = not (omitted <= before.omitted_rows and redacted <= before.redacted_rows)
    # Where the build starts again, the clips of a row that stays are met and counted then.
    counted = real & _in_rows(samples, omitted) if restart else real
    filtered = _counts(samples, columns, counted & ~keys.astype(bool))
    found = replace(
        found,
        omitted_rows=before.omitted_rows | omitted,
        redacted_rows=before.redacted_rows | redacted,
        left_out=before.left_out + int((counted & keys.astype(bool)).sum()),
        filtered=_added(before.filtered, filtered if restart else {}),
        filtered_clips={} if restart else _added(before.filtered_clips, filtered),
    )
    return replace(
        samples.without(np.flatnonzero(removed)), context=replace(samples.context, exclusions=found)
    )


def _without_speakers(table: pa.Table, samples: Samples) -> pa.Table:
    """A rule names a speaker as the corrections will leave them. Only the rejected are judged before that."""
    rejected = samples.arrow(REJECTION).is_valid()
    for name in {"speaker", "speakerA", "speakerB"}.intersection(table.column_names):
        own = pc.if_else(rejected, table[name], pa.scalar(None, table[name].type))
        table = table.set_column(table.column_names.index(name), name, own)
    return table


def _first(count: int, *marks: np.ndarray | None) -> np.ndarray:
    found = np.full(count, None)
    for values in marks:
        found = found if values is None else np.where(found.astype(bool), found, values)
    return found


def _search(
    exclusions: Exclusions, samples: Samples, table: pa.Table, parts: Parts, engine: Engine
) -> tuple[Exclusions, Marks]:
    fingerprints = fingerprints_of(samples, parts)
    found = from_format_1(exclusions.copy(), samples, table, parts, fingerprints, engine)
    _follow_into_list(found, samples, parts)
    if not (found.frozen or found.omitted_rows) and any(
        rule.column == "speaker" for rule in found.rules.values()
    ):
        found, heard = _by_audio(found, samples, parts, fingerprints, engine)
        _follow_renamed_speakers(found, samples, table, parts, heard)
    found, marks = _by_audio(found.bound(table, parts, last=True), samples, parts, fingerprints, engine)
    for hits in found.named(table, parts):
        marks[hits.side][hits.positions] = hits.keys
    met: Counter[str] = Counter()
    for side, own in parts.items():
        at = np.flatnonzero(marks[side].astype(bool))
        for key, (start_s, end_s) in zip(
            marks[side][at], rows_in(own["start_s"], own["end_s"], at=at), strict=True
        ):
            met[key] += end_s - start_s
    found = replace(found, in_source=met | Counter(found.in_source))
    # A withdrawn file may be gone while its row stays. With no audio to go by, the label that it had holds.
    unread = np.flatnonzero(np.any([np.asarray(own["recording"]) == 0 for own in parts.values()], axis=0))
    as_typed = Exclusions({key: Rule(column=rule.column, values={key}) for key, rule in found.rules.items()})
    for hits in as_typed.named(table.take(unread), parts) if len(unread) else ():
        marks[hits.side][unread[hits.positions]] = hits.keys
    return found, marks


def _by_audio(
    exclusions: Exclusions, samples: Samples, parts: Parts, fingerprints: Fingerprints, engine: Engine
) -> tuple[Exclusions, Marks]:
    audio = landmarks_from_sources(exclusions.audio, fingerprints, engine.store, coarse=True)
    audio = _with_other_channels(audio, fingerprints_of(samples, parts, BY_CHANNEL), engine.store)
    for release in exclusions.releases:
        audio = landmarks_from_release(audio, release)
    known = pa.concat_tables([audio, find_copies(audio, fingerprints, engine, coarse=True)])
    # A stretch that is too quiet to fingerprint, or was deleted first, goes with the rest of its recording.
    few = np.asarray(pc.binary_length(audio["landmarks"])) < _FEW_LANDMARKS * landmarks.LANDMARK.itemsize
    faint = few & (np.asarray(audio["end_s"]) < WHOLE_S) & (np.asarray(audio["channel"]) != MIXTURE)
    if faint.any():
        moved = shifted(without_pcm(audio.filter(faint)), find_shifts(audio, fingerprints, engine))
        known = pa.concat_tables([known, moved])
    keys = np.array([*known["label"].to_pylist(), None], object)
    return replace(exclusions, audio=audio), {
        side: keys[same_audio(known, own)] for side, own in parts.items()
    }


def _with_other_channels(audio: pa.Table, by_channel: Fingerprints, store: Store) -> pa.Table:
    """With the landmarks of each place in a mono mix of its file, and of each channel of a whole file."""
    refs = {recording: ref for (recording, _), ref in by_channel.items()}
    places = np.isin(audio["recording"], list(refs)) & (np.asarray(audio["pcm"]) == 0)
    load, rows = lru_cache(1)(store.get_array), []
    for row in audio.filter(places).to_pylist():
        mixture, *channels = load(refs[row["recording"]])
        views = {MIXTURE: mixture} | (dict(enumerate(channels)) if row["end_s"] >= WHOLE_S else {})
        for channel, words in views.items():
            if found := landmarks.of_stretch(words, row["start_s"], row["end_s"], True, AROUND_S):
                rows.append(row | {"channel": channel, "landmarks": found})
    return merged([audio, pa.Table.from_pylist(rows, KNOWN)]) if rows else audio


def _gained(before: Exclusions, after: Exclusions) -> list[str]:
    """The rules that have reached more audio."""
    was, now = (Counter(exclusions.audio["label"].to_pylist()) for exclusions in (before, after))
    return list(now - was)


def _follow_into_list(found: Exclusions, samples: Samples, parts: Parts) -> None:
    """Where one source became a list, its withdrawn `ann` is `name/ann`, also in audio that is new.

    It is the source that has the earlier recordings. If none has, it may be any.
    """
    previous = samples.context.previous
    if (
        not (previous and previous.release and samples.fields.get(SOURCE.name) == SOURCE)
        or found.omitted_rows
    ):
        return
    if not previous.release.provenance.sources[0].prefix:
        known = [audio["recording"] for audio in (previous.audio, found.audio) if audio is not None]
        earlier = np.isin(next(iter(parts.values()))["recording"], np.concatenate(known))
        names = samples.arrow(SOURCE.name)
        heirs = set((names.filter(earlier) if earlier.any() else names).unique().to_pylist())
        for rule in found.rules.values():
            rule.sources = heirs if rule.column == "speaker" else set()


def _follow_renamed_speakers(
    found: Exclusions, samples: Samples, table: pa.Table, parts: Parts, heard: Marks
) -> None:
    """A withdrawn speaker has a new name if their audio has left the old one, and most of it has the new one,
    or most of the new name's audio is theirs.

    A name that holds someone else's released audio is never theirs.
    """
    previous = samples.context.previous
    released = previous.audio if previous and previous.audio is not None else KNOWN.empty_table()
    seconds: dict[str, Counter[str]] = defaultdict(Counter)  # rule -> name -> seconds of its audio
    spoken: Counter[str] = Counter()
    others: set[str] = set()
    for side, stretches in parts.items():
        for name in (name for name in table.column_names if column_name(name) == f"speaker{side.lower()}"):
            known = same_audio(released, stretches) >= 0
            rows = rows_in(table[name], pc.subtract(stretches["end_s"], stretches["start_s"]))
            for (speaker, length_s), key, was_released in zip(rows, heard[side], known, strict=True):
                if speaker is not None:
                    spoken[rule_hash("speaker", speaker)] += length_s
                if speaker is not None and key:
                    seconds[key][rule_hash("speaker", speaker)] += length_s
                elif speaker is not None and was_released:
                    others.add(rule_hash("speaker", speaker))
    totals: Counter[str] = Counter()
    for key, start_s, end_s in set(rows_in(*found.audio.select(["label", "start_s", "end_s"]).columns)):
        totals[key] += end_s - start_s if end_s < WHOLE_S else 0
    for key, names in seconds.items():
        rule, (name, length_s) = found.rules[key], names.most_common(1)[0]
        moved = rule.column == "speaker" and not rule.values & names.keys()
        if moved and name not in others and length_s > min(totals[key], spoken[name]) / 2:
            rule.values = rule.values - others | {name}


def _rows(samples: Samples, marks: Marks) -> tuple[frozenset[int], frozenset[int]]:
    """The source's rows of which every part is removed, and those of which only some are."""
    rows = {side: samples.numbers(SOURCE_ROW.of(side)) for side in marks}
    gone, staying = set(), set()
    for own in rows.values():
        # One row of a table of pairs names both parts, and is of no use with one.
        alone = np.any([marks[other] & (rows[other] == own) for other in rows], axis=0)
        gone |= set(own[alone & ~np.isnan(own)].astype(int).tolist())
        staying |= set(own[~alone & ~np.isnan(own)].astype(int).tolist())
    return frozenset(gone - staying), frozenset(gone & staying)


def _in_rows(samples: Samples, rows: frozenset[int]) -> np.ndarray:
    sides = (samples.numbers(SOURCE_ROW.of(side)) for side in samples.sample_type.parts)
    return np.asarray(np.any([np.isin(own, list(rows)) for own in sides], axis=0))


def _counts(samples: Samples, columns: np.ndarray, mask: np.ndarray) -> dict[str, tuple[int, float]]:
    seconds = np.nan_to_num(samples.seconds()) if mask.any() else np.zeros(len(samples))
    own = {column: mask & (columns == column) for column in set(columns[mask])}
    return {column: (int(rows.sum()), float(seconds[rows].sum())) for column, rows in own.items()}


def _added(*counts: Mapping[str, tuple[int, float]]) -> dict[str, tuple[int, float]]:
    found: dict[str, tuple[int, float]] = {}
    for column, (count, seconds) in sorted(item for some in counts for item in some.items()):
        earlier = found.get(column, (0, 0.0))
        found[column] = earlier[0] + count, round(earlier[1] + seconds, 3)
    return found


def filtered_out(exclusions: Exclusions | None) -> dict[str, tuple[int, float]]:
    """By a filter's column: the count and the seconds of the samples that it removed without a trace."""
    return _added(exclusions.filtered, exclusions.filtered_clips) if exclusions else {}
