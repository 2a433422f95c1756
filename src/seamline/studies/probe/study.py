"""All that a probe will ask and how it will be scored, fixed before any model answers."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from seamline.errors import InputError
from seamline.io.canonical import fingerprint
from seamline.release.reader import Release
from seamline.studies.probe import conditions
from seamline.studies.probe.clips import Clip, hold_out, pivots, read_clips, sample
from seamline.studies.probe.conditions import (
    CONTRAST,
    FLAT,
    GOLD,
    HEAD,
    ORIGINAL,
    OWN,
    SHUFFLED,
    Donors,
    Wording,
)
from seamline.studies.probe.fitted import cue_word_scores, with_head
from seamline.studies.probe.paired import Scores

FORMAT_VERSION = 1
_MOST_CHOICES = 20
_SEEDS = 3

Key = tuple[str, str, int]  # uid, condition, seed


@dataclass(frozen=True)
class Trial:
    clip: Clip
    condition: str
    seed: int
    donor: Clip
    prompt: str

    @property
    def key(self) -> Key:
        return self.clip.uid, self.condition, self.seed


@dataclass(frozen=True)
class Study:
    digest: str
    wording: Wording
    conditions: tuple[str, ...]
    seeds: range
    asked: list[Clip]
    unusable: int
    # For a label only:
    training: Sequence[Clip] = ()
    held_out: Sequence[Clip] = ()
    held_out_by: str | None = None
    fitted: dict[str, Scores] = field(default_factory=dict)  # of the regressions

    def donors(self, clips: Sequence[Clip], condition: str, seeds: range) -> list[Donors]:
        """Whose cues each clip is shown with, for each seed."""
        if condition == SHUFFLED:
            return [conditions.derangement(clips, seed) for seed in seeds]
        fixed = (
            conditions.most_contrasting(clips)
            if condition == CONTRAST
            else {clip.uid: clip for clip in clips}
        )
        return [fixed] * len(seeds)

    def trials_of(self, clips: Sequence[Clip], condition: str, seeds: range) -> Iterator[Trial]:
        for seed, donors in zip(seeds, self.donors(clips, condition, seeds), strict=True):
            for clip in clips:
                donor = donors[clip.uid]
                yield Trial(clip, condition, seed, donor, self.wording.prompt(condition, clip, donor, seed))

    @cached_property
    def trials(self) -> list[Trial]:
        return [trial for name in self.conditions for trial in self.trials_of(self.asked, name, self.seeds)]

    @property
    def controls(self) -> list[str]:
        """What a clip's own cues are compared with. The first is the test."""
        return [name for name in (SHUFFLED, CONTRAST, FLAT, HEAD) if name in self.conditions]

    @cached_property
    def record(self) -> dict[str, Any]:
        record: dict[str, Any] = {
            "format_version": FORMAT_VERSION,
            "release": self.digest,
            "task": "label" if self.wording.choices else "replies",
            "gold_column": self.wording.column,
            "question": self.wording.question,
            "conditions": list(self.conditions),
            "seeds": len(self.seeds),
            "clips": [clip.uid for clip in self.asked],
            "unusable_clips": self.unusable,
            "prompts_sha256": fingerprint([(trial.key, trial.prompt) for trial in self.trials]),
            "overlap": {
                name: conditions.overlap(self.asked, self.donors(self.asked, name, self.seeds))
                for name in self.controls
                if name in (SHUFFLED, CONTRAST)
            },
        }
        if self.wording.choices:
            record |= {
                "choices": list(self.wording.choices),
                "held_out_speakers": sorted({str(clip.speaker) for clip in self.held_out}),
                "held_out_by": self.held_out_by,
                "pivots": [clip.uid for clip in pivots(self.asked)],
            }
        return record


def make_study(
    release: Release,
    *,
    label: str | None,
    gold: str | None,
    question: str | None,
    seeds: int | None,
    limit: int | None,
    contrast: bool,
) -> Study:
    column = label or gold or ("delivery" if any(row.get("delivery") for row in release) else None)
    clips = read_clips(release, column)
    names = (ORIGINAL, FLAT, OWN, SHUFFLED, *([CONTRAST] if contrast else []), *([GOLD] if column else []))
    unusable = len(release) - len(clips)
    if label is None:
        wording = Wording(question or conditions.REPLY_QUESTION, column)
        return Study(release.digest, wording, names, range(seeds or _SEEDS), sample(clips, limit), unusable)

    choices = tuple(sorted({str(clip.label) for clip in clips}))
    if not 2 <= len(choices) <= _MOST_CHOICES:
        raise InputError(f"A label needs 2 to {_MOST_CHOICES} values, and {label!r} has {len(choices)}.")
    training, held_out, by = hold_out(clips)
    if len(held_out) < 2:
        raise InputError(
            "The held-out speakers have one clip, and shuffling needs two. Hold out more of them."
        )
    wording = Wording(question or conditions.label_question(label, choices), label, choices)
    fitted = {"cue_words": cue_word_scores(training, held_out)}
    if release.provenance.get("embedding") and len({clip.speaker for clip in training}) > 1:
        training, held_out, fitted["head"] = with_head(release, training, held_out)
        names = (*names[:-1], HEAD, GOLD)
    turns = range(seeds or math.ceil(_SEEDS / len(choices)) * len(choices))
    asked = sample(held_out, limit)
    return Study(release.digest, wording, names, turns, asked, unusable, training, held_out, by, fitted)
