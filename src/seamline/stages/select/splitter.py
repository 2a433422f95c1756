"""Decide the splits, so that no group, such as a task, a speaker or a sentence, is on two sides."""

import math
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from seamline.fields import SOURCE, Field
from seamline.pipeline.context import Context
from seamline.sample_types import SampleType
from seamline.stages.select.group_split import (
    assign_further_column,
    extend_assignment,
    new_assignment,
    whole_components,
)
from seamline.stages.transcribe.words import words
from seamline.versions.homes import SEVERAL
from seamline.versions.previous import Previous, choice_key

# A stage that guesses speakers may write these three, and a split by speaker then honours them.
VOICE_GROUP = Field(
    "voice_group",
    "string",
    "A group of guessed speakers who sound alike, and so are kept in one split.",
    role="provenance",
)
VOICE_ISOLATION = Field(
    "voice_isolation",
    "number",
    "1 minus the highest cosine similarity between a speaker in the `voice_group` and one outside "
    "it. Groups with the highest values are held out first.",
    minimum=0,
    maximum=1,
    role="provenance",
)
SPEAKER_CERTAIN = Field(
    "speaker_certain",
    "boolean",
    "Whether the guessed `speaker` is certain enough for a test or validation split: "
    "`speaker_confidence` is at least 0.8, and that speaker's clips total at least 10 s.",
    role="provenance",
)
LINKS, CHANGES, UNSURE = "links two splits", "would change split", "unsure speaker"


def listed(by: str | list[str]) -> list[str]:
    return [by] if isinstance(by, str) else by


def uncut_texts(sample_type: SampleType, by: str) -> list[str]:
    """A part that was cut from a recording has no text of its own, so that recording's stands for it."""
    return [f"source_text{side}" for side in sample_type.parts if side and by == "text"]


def further_groups(columns: Sequence[str], values: Sequence[Any]) -> list[str]:
    """A null is in no group. Texts are one group whatever their case and punctuation."""
    spelled = (
        " ".join(words(value)) if "text" in columns[0] and isinstance(value, str) else value
        for value in values
    )
    return [f"{columns[0]}\0{value}" for value in spelled if value not in (None, "")]


@dataclass
class Assignment:
    splits: list[str]
    groups: Mapping[str, str]  # of the first column, with their sides
    rejections: dict[int, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Splitter:
    """The whole decision, from plain columns, so that `verify --deep` can make it again."""

    columns: list[list[str]]  # for each name in `split.by`
    read: Callable[[str], list[Any]]  # null throughout where there is no such column
    homes: list[str | None]
    shares: Mapping[str, float]
    context: Context
    min_groups: int | None = None

    def assign(self) -> Assignment:
        first = [list(map(str, values)) for values in zip(*map(self.read, self.columns[0]), strict=True)]
        if self.min_groups and len(self._sure(first)) < self.min_groups:
            return replace(self, shares={"train": 1}, min_groups=None).assign()
        others = [
            [further_groups(own, values) for values in zip(*map(self.read, own), strict=True)]
            for own in self.columns[1:]
        ]
        if self.context.previous or not others:
            return self._with(self._sides(first, self.shares), first, others)
        linked = [
            [*groups, *(group for values in own for group in values)]
            for groups, *own in zip(self._linked(first), *others, strict=True)
        ]
        side, close = whole_components(linked, self.shares, self.context.seed, None, self._isolation(first))
        if close:
            return self._with(side, first, others)
        # Where every speaker reads every text, the most is kept if both columns give up this share.
        roots = {name: math.sqrt(share) for name, share in self.shares.items()}
        balanced = {name: root / sum(roots.values()) for name, root in roots.items()}
        return min(
            (self._with(self._sides(first, shares), first, others) for shares in (self.shares, balanced)),
            key=self._cost,
        )

    def _cost(self, found: Assignment) -> float:
        kept = Counter(
            split for position, split in enumerate(found.splits) if position not in found.rejections
        )
        missed = sum(
            abs(kept[name] / max(1, kept.total()) / share - 1) for name, share in self.shares.items()
        )
        return missed + len(found.rejections) / len(found.splits)

    def _by_guessed_speaker(self, column: Field) -> list[Any]:
        return self.read(column.name) if self.columns[0] == ["speaker"] else [None] * len(self.homes)

    def _sure(self, first: list[list[str]]) -> set[str]:
        """The groups with a sample that may be held out."""
        rows = zip(first, self._by_guessed_speaker(SPEAKER_CERTAIN), strict=True)
        return {group for groups, certain in rows if certain is not False for group in groups}

    def _isolation(self, first: list[list[str]]) -> dict[str, float]:
        rows = zip(first, self._by_guessed_speaker(VOICE_ISOLATION), strict=True)
        return {group: value for groups, value in rows if value is not None for group in groups}

    def _linked(self, first: list[list[str]]) -> list[list[str]]:
        voices = self._by_guessed_speaker(VOICE_GROUP)
        return [
            groups if voice is None else [*groups, f"\0{voice}"]
            for groups, voice in zip(first, voices, strict=True)
        ]

    def _sides(self, first: list[list[str]], shares: Mapping[str, float]) -> dict[str, str]:
        linked, previous, seed = self._linked(first), self.context.previous, self.context.seed
        if previous:
            previous = previous.choosing(self._before_the_list(first, previous))
            homes = [None if home == SEVERAL else home for home in self.homes]
            return extend_assignment(linked, homes, previous, shares, seed, self._isolation(first))
        if linked == first:
            return new_assignment(first, shares, seed)
        return whole_components(linked, shares, seed, self._sure(first), self._isolation(first))[0]

    def _before_the_list(self, first: list[list[str]], previous: Previous) -> dict[str, str]:
        """`name/ann` keeps the side that `ann` had while the recipe had one source."""
        groups = {
            (group, group.removeprefix(f"{source}/"))
            for own, source in zip(first, self.read(SOURCE.name), strict=True)
            for group in own
            if source
        }
        return {
            choice_key("split", group): split
            for group, bare in groups
            if not previous.choice("split", group) and (split := previous.choice("split", bare))
        }

    def _with(
        self, side: Mapping[str, str], first: list[list[str]], others: list[list[list[str]]]
    ) -> Assignment:
        by, certain = self.columns[0][0].removesuffix("A"), self._by_guessed_speaker(SPEAKER_CERTAIN)
        found = Assignment(
            [side[groups[0]] for groups in first],
            {group: side[group] for groups in first for group in groups},
        )
        for position, (groups, split, home) in enumerate(zip(first, found.splits, self.homes, strict=True)):
            if home not in (None, split):
                found.rejections[position] = f"{CHANGES}: it was in {home}, where its {by} is not"
            elif any(side[group] != split for group in groups):
                found.rejections[position] = f"{LINKS}: its parts' {by} values lie on different sides"
            elif certain[position] is False and split != "train" and not home:
                found.rejections[position] = f"{UNSURE}: its voice may be that of a speaker outside {split}"
        for columns, values in zip(self.columns[1:], others, strict=True):
            self._separate(found, columns[0].removesuffix("A"), values)
        return found

    def _separate(self, found: Assignment, by: str, values: list[list[str]]) -> None:
        splits = [
            None if position in found.rejections else split for position, split in enumerate(found.splits)
        ]
        fixed = {
            value: home
            for own, home, split in zip(values, self.homes, splits, strict=True)
            for value in own
            if home and split
        }
        if previous := self.context.previous:
            fixed |= {
                value: split for own in values for value in own if (split := previous.choice("split", value))
            }
        side = assign_further_column(splits, values, fixed, self.shares, self.context.seed)
        for position, (split, own) in enumerate(zip(splits, values, strict=True)):
            if split and (other := next((side[value] for value in own if side[value] != split), None)):
                found.rejections[position] = f"{LINKS}: it is in {split}, and its {by} in {other}"
