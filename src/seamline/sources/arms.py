"""Cut recordings in two, and pair the halves into arms of known truth."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.fields import SOURCE, TRUE_CONTINUOUS, TRUE_SAME_SPEAKER, Field, Row
from seamline.pipeline.checks import Evidence, rows_of
from seamline.pipeline.samples import PLACEHOLDER, Samples, rows_in
from seamline.sample_types import CLIPS
from seamline.sources.cutting import FindCuts
from seamline.sources.ingest import Ingest
from seamline.sources.layouts.corpus import some
from seamline.sources.pairing import GROUP_PREFIX, Take, pair, part_key, speaker_groups
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceFile, Span
from seamline.versions.identity import parts_of
from seamline.versions.previous import Previous, choice_key, hashed_id
from seamline.versions.renames import EarlierCandidates

_LOCATING = ("file", "file_sha256", "file_channel", "start")
_ARMS = {
    "continuous": "its own tail",
    "same_speaker": "the tail of another take by its speaker",
    "other_speaker": "another speaker's tail",
    "other_recording": "the tail of another recording, where the speakers are not known",
}


@dataclass(frozen=True, slots=True)
class Recording:
    """A file or a segment of one, by one speaker."""

    span: Span
    row: Row
    split: str
    place: str | None = None  # where the user listed it


def _earlier_tasks(recordings: Sequence[Recording], prefix: str, previous: Previous) -> dict[str, str]:
    """A speaker keeps the task of their name, unless their files show that it is now another person's."""
    votes: dict[str, Counter[str]] = defaultdict(Counter)
    for recording in recordings:
        if speaker := recording.row.get("speaker"):
            votes[speaker].update(filter(None, [previous.choice("task", prefix, recording.span.file.sha256)]))
    named = {speaker: previous.choice("task", prefix, speaker) for speaker in votes}
    return {
        speaker: task
        for speaker, tasks in votes.items()
        if (
            task := max(sorted(tasks), key=tasks.__getitem__)
            if tasks and named[speaker] not in tasks
            else named[speaker]
        )
    }


def _choices(rows: Iterable[Row], listed: bool, refit: bool) -> dict[str, str]:
    """Each speaker's and each file's task, and each head's partners. A refit chooses partners afresh."""
    choices = {}
    for row in rows:
        scope = [{"source": row[SOURCE.name]}] if listed else []
        for name in ("speakerA", "fileA", "fileB") if listed else ():  # a source pairs by its own names
            row[name] = row.get(name) and row[name].partition("/")[2]
        prefix, group, number = row["task"].rpartition(GROUP_PREFIX)
        if group and number.isdigit():
            for subject in {row.get("speakerA"), row["file_sha256A"]} - {None}:
                choices[choice_key("task", prefix, subject, *scope)] = group + number
        if row["startB"] is not None and not refit:
            head, tail = (
                part_key(row[f"file{side}"], row[f"start{side}"], row.get(f"file_channel{side}"))
                for side in "AB"
            )
            choices[choice_key("partner", row["arm"], *head, *scope)] = hashed_id(*tail)
    return choices


def inherit(release: Evidence, state: Previous) -> Previous:
    kept = {
        key: value for key, value in state.choices.items() if not (state.refit and key.startswith("partner:"))
    }
    located = (name + side for name in _LOCATING for side in "AB")
    rows = rows_of(release.candidates, ("task", "arm", "speakerA", SOURCE.name, *located))
    found = {} if release.sample_type == CLIPS else _choices(rows, release.lists_sources, state.refit)
    return replace(state, choices=kept | found)


def followed_choices(earlier: EarlierCandidates, samples: Samples, refit: bool) -> dict[str, str]:
    """The choices of the earlier pairs whose files have another name or hash now, under those."""
    if samples.sample_type == CLIPS:
        return {}

    def files(table: Any, side: str) -> pa.Array:
        names, hashes = table[f"file{side}"], table[f"file_sha256{side}"]
        return pc.binary_join_element_wise(names, hashes, "").combine_chunks()

    stayed = [pc.is_in(files(earlier.table, side), files(samples.table, side)) for side in "AB"]
    if not len(moved := np.flatnonzero(~np.all(stayed, axis=0))):
        return {}
    listed, columns = samples.fields.get(SOURCE.name) == SOURCE, dict[str, Any]()
    for side, present in parts_of(samples).items():
        heirs = earlier.heirs(side, present)[moved]
        names = [name + side for name in _LOCATING] + [SOURCE.name] * (side == "A")
        columns |= {name: samples.arrow(name).take(pa.array(heirs, mask=heirs < 0)) for name in names}
    columns |= {name: earlier.table[name].take(moved) for name in ("task", "arm")}
    rows = (dict(zip(columns, values, strict=True)) for values in rows_in(*columns.values()))
    return _choices((row for row in rows if row["fileA"]), listed, refit)


def _tasks(recordings: Sequence[Recording], out: ListingBuilder) -> list[str]:
    """Every task lies inside one split, so no pair links two."""
    speakers: dict[str, set[str]] = defaultdict(set)
    for recording in recordings:
        speakers[recording.split].update(filter(None, [recording.row.get("speaker")]))
    prefixes, groups = {split: f"{split}-" if len(speakers) > 1 else "" for split in speakers}, {}
    for split, names in speakers.items():
        own = [recording for recording in recordings if recording.split == split]
        earlier = _earlier_tasks(own, prefixes[split], out.context.previous) if out.context.previous else {}
        groups[split] = speaker_groups(names, out.context.seed, earlier)
    return [
        prefixes[recording.split]
        + (
            recording.row.get("task")
            or groups[recording.split].get(recording.row.get("speaker") or "", f"{GROUP_PREFIX}unknown")
        )
        for recording in recordings
    ]


def _takes(out: ListingBuilder, engine: Engine, recordings: Sequence[Recording]) -> list[Take]:
    tasks, takes, silent = _tasks(recordings, out), [], 0
    by_file, brief = defaultdict(list), []
    for index, recording in enumerate(recordings):
        if recording.span.file.sha256:
            by_file[recording.span.file, recording.span.channel].append(index)
    audio = out.context.settings(Ingest)
    items = [[recordings[index].span for index in indices] for indices in by_file.values()]
    for ((file, _), indices), result in zip(
        by_file.items(), engine.stream(FindCuts(audio.channel_number if audio else None), items), strict=True
    ):
        if "bad" in result:
            out.bad[file.name] = result["bad"]
        for index, found in zip(indices, result.get("spans", ()), strict=False):
            if "brief" in found and (title := recordings[index].span.title):
                brief.append(title)
                continue
            if "bad" in found:
                out.bad[recordings[index].span.title or file.name] = found["bad"]
                continue
            silent += found["silent"]
            speaker, gain = recordings[index].row.get("speaker"), found["gain"]
            for start, head_end, tail_start, end in found["cuts"]:
                whole = replace(recordings[index].span, gain=gain, title=None)
                head, tail = (
                    replace(whole, start=start, end=head_end),
                    replace(whole, start=tail_start, end=end),
                )
                takes.append(
                    Take(head, tail, (end - tail_start) / found["rate"], speaker, tasks[index], index)
                )
    files = len({recording.span.file.name for recording in recordings})
    out.provenance.facts["recordings"] = {"files": files, "takes": len(takes), "silent_stretches": silent}
    if brief:
        out.provenance.facts["recordings"]["brief_segments"] = len(brief)
        out.summary.notes.append(f"{len(brief)} segments are too short to cut in two: {some(brief, 3)}.")
    if silent:
        out.summary.notes.append(f"{silent} silent stretches of long recordings were left out.")
    return takes


def cut_and_pair(
    out: ListingBuilder,
    engine: Engine,
    fields: Sequence[Field],
    recordings: Sequence[Recording],
) -> list[SampleSpec]:
    takes = _takes(out, engine, recordings)
    columns = [field for field in fields if field.name not in ("file_name", "task")]
    out.fields = [TRUE_CONTINUOUS, TRUE_SAME_SPEAKER]
    out.extra_fields = [
        replace(
            column, name=column.name + side, meaning=f"Of the whole recording that part {side} was cut from."
        )
        for column in columns
        for side in "AB"
    ]

    def extra(*indices: int) -> Row:
        rows = zip("AB", (recordings[index].row for index in indices), strict=True)
        return {field.name + side: row[field.name] for side, row in rows for field in columns}

    specs = []
    made: Counter[str] = Counter()
    lacking: Counter[str] = Counter()
    for arm, first, second in pair(takes, out.context.seed, out.context.previous):
        (made if second else lacking)[arm] += 1
        if second:
            same = None if arm == "other_recording" else arm != "other_speaker"
            row = {
                "split": recordings[first.recording].split,
                "task": first.task,
                "arm": arm,
                "true_continuous": first is second,
                "true_same_speaker": same,
            }
            specs.append(SampleSpec((first.head, second.tail), row, extra(first.recording, second.recording)))
    # A withdrawal or a filter must reach the rows that gave no pair, too.
    for index in sorted(set(range(len(recordings))) - {take.recording for take in takes}):
        span = recordings[index].span
        unread = replace(span, file=SourceFile.absent(span.file.name))
        row = {"uid": f"unused-row-{index}", PLACEHOLDER.name: True}
        specs.append(SampleSpec((unread, unread), row, extra(index, index)))
    out.provenance.facts["recordings"]["without_partner"] = dict(lacking)
    out.summary.notes += [
        f"{count} heads have no {arm} partner in their task." for arm, count in lacking.items()
    ]

    arms = "; ".join(f"`{arm}`, {what}" for arm, what in _ARMS.items() if arm in made)
    out.card.method.append(
        "**Parts.** Each recording, split at pauses if it is longer than 25 s, is cut at the quietest point "
        "of its middle 40 %. At the cut 10 ms are dropped, so that adjacent samples cannot give a continuous "
        f"take away. Each head (part A) gets one tail (part B) per arm: {arms}. Partners come from the same "
        "task, by seeded hash among the three tails nearest in length to the head's own."
    )
    out.card.caveats.append(
        "The mix of arms is designed. It says nothing about how often real joins are edits, and "
        "`true_continuous` is a fact about the parts, not a rating of how the join sounds."
    )
    out.card.caveats.append(
        "A part appears in several samples, so evaluate by task or speaker, never by row."
    )
    return specs


def state_assumption(out: ListingBuilder, recordings: Iterable[Recording], from_paths: bool = False) -> None:
    """No table vouches for a speaker that comes from a path, or for a cut that has none."""
    joins = out.sample_type != CLIPS
    kinds = Counter(
        (bool(recording.row.get("speaker")), bool(recording.span.title))
        for recording in (recordings if from_paths or joins else ())
    )
    doubted = Counter({(named, cut): n for (named, cut), n in kinds.items() if from_paths or not named})
    if not doubted:
        return
    unit = "segment" if all(cut for _, cut in doubted) else "file"
    which = "" if doubted == kinds else f" of {doubted.total()} recordings"
    effect = ". Where a cut falls on a change of speaker, `true_same_speaker` is wrong" * joins
    assumption = f"No table names the speakers{which}, so one speaker to a {unit} is assumed{effect}."
    out.summary.notes.append(assumption)
    out.card.caveats.append(assumption)
