"""Cut recordings in two, and pair the halves into arms of known truth."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from seamline.engine.runner import Engine
from seamline.fields import TRUE_CONTINUOUS, TRUE_SAME_SPEAKER, Field, Row
from seamline.pipeline.record import Record
from seamline.sample_types import CLIPS
from seamline.sources.cutting import FindCuts
from seamline.sources.pairing import Take, pair, speaker_groups
from seamline.sources.proposal import SampleSpec, SourceListing, Span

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


def _tasks(recordings: Sequence[Recording], record: Record) -> list[str]:
    """Every task lies inside one split, so no pair links two."""
    speakers: dict[str, set[str]] = defaultdict(set)
    for each in recordings:
        speakers[each.split].update(filter(None, [each.row.get("speaker")]))
    prefixes, groups = {split: f"{split}-" if len(speakers) > 1 else "" for split in speakers}, {}
    for split, names in speakers.items():
        earlier = (
            {name: record.previous.choice("task", prefixes[split], name) for name in names}
            if record.previous
            else {}
        )
        groups[split] = speaker_groups(
            names, record.seed, {name: task for name, task in earlier.items() if task}
        )
    return [
        prefixes[each.split]
        + (each.row.get("task") or groups[each.split].get(each.row.get("speaker") or "", "speakers-unknown"))
        for each in recordings
    ]


def _takes(
    record: Record, engine: Engine, offer: SourceListing, recordings: Sequence[Recording]
) -> list[Take]:
    tasks, takes, silent = _tasks(recordings, record), [], 0
    by_file = defaultdict(list)
    for index, each in enumerate(recordings):
        if each.span.file.sha256:
            by_file[each.span.file].append(index)
    items = [[recordings[index].span for index in indices] for indices in by_file.values()]
    for (file, indices), result in zip(
        by_file.items(), engine.stream(FindCuts(record.channel), items), strict=True
    ):
        if "bad" in result:
            offer.bad[file.name] = result["bad"]
        for index, found in zip(indices, result.get("spans", ()), strict=False):
            if "bad" in found:
                offer.bad[recordings[index].span.title or file.name] = found["bad"]
                continue
            silent += found["silent"]
            speaker, gain = recordings[index].row.get("speaker"), found["gain"]
            for start, head_end, tail_start, end in found["cuts"]:
                head, tail = Span(file, start, head_end, gain), Span(file, tail_start, end, gain)
                takes.append(
                    Take(head, tail, (end - tail_start) / found["rate"], speaker, tasks[index], index)
                )
    files = len({each.span.file.name for each in recordings})
    record.facts["recordings"] = {"files": files, "takes": len(takes), "silent_stretches": silent}
    if silent:
        record.notes.append(f"{silent} silent stretches of long recordings were left out.")
    return takes


def cut_and_pair(
    record: Record,
    engine: Engine,
    offer: SourceListing,
    fields: Sequence[Field],
    recordings: Sequence[Recording],
) -> None:
    takes = _takes(record, engine, offer, recordings)
    columns = [each for each in fields if each.name not in ("file_name", "task")]
    offer.fields = [TRUE_CONTINUOUS, TRUE_SAME_SPEAKER]
    offer.extra_fields = [
        replace(each, name=each.name + side, meaning=f"Of the whole recording that part {side} was cut from.")
        for each in columns
        for side in "AB"
    ]
    made: Counter[str] = Counter()
    lacking: Counter[str] = Counter()
    for arm, first, second in pair(takes, record.seed, record.previous):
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
            sides = {"A": recordings[first.recording].row, "B": recordings[second.recording].row}
            extra = {each.name + side: sides[side][each.name] for each in columns for side in sides}
            offer.proposals.append(SampleSpec((first.head, second.tail), row, extra))
    record.facts["recordings"]["without_partner"] = dict(lacking)
    record.notes += [f"{count} heads have no {arm} partner in their task." for arm, count in lacking.items()]

    arms = "; ".join(f"`{arm}`, {what}" for arm, what in _ARMS.items() if arm in made)
    record.method.append(
        "**Parts.** Each recording, split at pauses if it is longer than 25 s, is cut at the quietest point "
        "of its middle 40 %. At the cut 10 ms are dropped, so that adjacent samples cannot give a continuous "
        f"take away. Each head (part A) gets one tail (part B) per arm: {arms}. Partners come from the same "
        "task, by seeded hash among the three tails nearest in length to the head's own."
    )
    record.caveats.append(
        "The mix of arms is designed. It says nothing about how often real joins are edits, and "
        "`true_continuous` is a fact about the parts, not a rating of how the join sounds."
    )
    record.caveats.append("A part appears in several samples, so evaluate by task or speaker, never by row.")


def state_assumption(record: Record, recordings: Sequence[Recording], from_paths: bool = False) -> None:
    """No table vouches for a speaker that comes from a path, or for a cut that has none."""
    joins = record.sample_type != CLIPS
    doubted = [each for each in recordings if from_paths or (joins and not each.row.get("speaker"))]
    if not doubted:
        return
    unit = "segment" if all(each.span.title for each in doubted) else "file"
    which = "" if len(doubted) == len(recordings) else f" of {len(doubted)} recordings"
    if joins:
        effect = ". Where a cut falls on a change of speaker, `true_same_speaker` is wrong"
    else:
        effect = (
            ""
            if any(each.row.get("speaker") for each in doubted)
            else ", unless `diarize` tells voices apart"
        )
    assumption = f"No table names the speakers{which}, so one speaker to a {unit} is assumed{effect}."
    record.notes.append(assumption)
    record.caveats.append(assumption)
