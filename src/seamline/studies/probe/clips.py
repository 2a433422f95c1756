"""Which clips a probe asks about: the held-out speakers, a seeded sample of them, and the pivot set."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from seamline.errors import InputError
from seamline.io.canonical import fingerprint
from seamline.release.reader import Release
from seamline.stages.transcribe.words import flat_text

_HELD_OUT_SHARE = 0.25


@dataclass(frozen=True)
class Clip:
    uid: str
    text: str
    flat: str
    cues: str
    speaker: str | None
    split: str
    label: str | None
    heard: str | None = None  # what a head on the audio embeddings makes of it


def spelled(value: object) -> str | None:
    """A label as a model would write it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    return None if value is None else " ".join(str(value).split()).lower() or None


def read_clips(release: Release, column: str | None) -> list[Clip]:
    """The clips that have words, and a value in `column` where one is named."""
    if release.provenance["builder"] != "clips":
        raise InputError(f"{release.folder} holds transitions. `probe` needs a release of `builder: clips`.")
    rows = list(release)
    if column is not None and column not in rows[0]:
        usable = [name for name in rows[0] if 2 <= len({row[name] for row in rows}) <= min(20, len(rows) - 1)]
        raise InputError(f"The release has no column {column!r}. These have few values: {', '.join(usable)}.")
    clips = [
        Clip(
            row["uid"],
            " ".join(row["text"].split()),
            flat,
            row["cues"],
            row.get("speaker"),
            row["split"],
            spelled(row[column]) if column else None,
        )
        for row in rows
        if (flat := flat_text(row.get("text") or ""))
    ]
    clips = [clip for clip in clips if column is None or clip.label is not None]
    if len(clips) < 2:
        wanted = f"a text and a value in {column!r}" if column else "a text"
        raise InputError(f"A probe needs at least two clips with {wanted}, and the release has {len(clips)}.")
    return sorted(clips, key=lambda clip: clip.uid)


def some_speakers(clips: Sequence[Clip], wanted: int = 1) -> set[str | None]:
    """A seeded quarter of them or, if that is fewer than `wanted`, up to half."""
    speakers = sorted({clip.speaker for clip in clips}, key=fingerprint)
    return set(speakers[: max(1, round(_HELD_OUT_SHARE * len(speakers)), min(wanted, len(speakers) // 2))])


def hold_out(clips: Sequence[Clip]) -> tuple[list[Clip], list[Clip], str]:
    """The training clips, the held-out ones, and whether the `release` or the `probe` divided them."""
    if unnamed := sum(clip.speaker is None for clip in clips):
        raise InputError(f"Holding out speakers needs each clip's `speaker`, and {unnamed} clips have none.")
    if len({clip.speaker for clip in clips}) < 2:
        raise InputError("Holding out speakers needs at least two of them, and the release has one.")
    held = {clip.speaker for clip in clips if clip.split != "train"}
    trained = {clip.speaker for clip in clips if clip.split == "train"}
    if shared := sorted(map(str, held & trained)):
        raise InputError(
            "These speakers are in `train` and in another split, so none of them is held out. "
            "Build the release with `split: {by: speaker}`, or with no split.",
            shared,
        )
    by = "release" if held and trained else "probe"
    if by == "probe":
        held = some_speakers(clips)
    return (
        [clip for clip in clips if clip.speaker not in held],
        [clip for clip in clips if clip.speaker in held],
        by,
    )


def sample(clips: Sequence[Clip], limit: int | None) -> list[Clip]:
    """A speaker's deliveries of one text stay together, so that a small sample still has pivots."""
    ordered = sorted(clips, key=lambda clip: (fingerprint(clip.speaker, clip.flat), clip.uid))
    return sorted(ordered[:limit], key=lambda clip: clip.uid)


def pivots(clips: Sequence[Clip]) -> list[Clip]:
    """The clips whose words also occur with another label. No answer of any model goes into this."""
    labels = defaultdict(set)
    for clip in clips:
        labels[clip.flat].add(clip.label)
    return [clip for clip in clips if len(labels[clip.flat]) > 1]
