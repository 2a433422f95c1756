"""Splits that never put one group, such as a task, a speaker or a sentence, on two sides."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Self

import numpy as np
import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import SOURCE, SPLIT, Field
from seamline.io.markup import code, plural
from seamline.pipeline.checks import CustomCheck, DeepEvidence, Evidence, rows_of
from seamline.pipeline.context import Context
from seamline.pipeline.findings import listing, show
from seamline.pipeline.samples import Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.release.format import SplitBy
from seamline.sample_types import SampleType
from seamline.settings import Settings, suggestion
from seamline.stages.select.group_split import (
    assign_further_column,
    extend_assignment,
    new_assignment,
    whole_components,
)
from seamline.stages.transcribe.words import words
from seamline.versions.homes import HOME, SEVERAL, homes
from seamline.versions.identity import parts_in
from seamline.versions.previous import Previous, choice_key

Share = Annotated[float, pydantic.Field(ge=0, lt=1)]
# A stage that guesses speakers may write these two, and a split by speaker then honours them.
VOICE_GROUP = Field(
    "voice_group",
    "string",
    "A group of guessed speakers who sound alike, and so are kept in one split.",
    role="provenance",
)
SPEAKER_CERTAIN = Field(
    "speaker_certain",
    "boolean",
    "Whether `speaker` is certain enough for a test or validation split.",
    role="provenance",
)
MOVED = Working("moved", "boolean")  # a new sample that the source lists in another split than its audio's
LINKS, CHANGES, UNSURE = "links two splits", "would change split", "unsure speaker"


class SplitSettings(Settings):
    by: str | Annotated[list[str], pydantic.Field(min_length=1)] = "task"
    """The column or columns to group by, such as `speaker`. Each value is in only one split."""
    test: Share = 0.2
    """The fraction of the data to put in the test split."""
    validation: Share = 0
    """The fraction of the data to put in the validation split."""
    min_groups: Annotated[int, pydantic.Field(ge=2)] | None = None
    """If `by` has fewer distinct values than this, every sample goes to train. Setting it also allows
    empty splits."""

    @pydantic.field_validator("by")
    @classmethod
    def _each_once(cls, by: str | list[str]) -> str | list[str]:
        distinct = list(dict.fromkeys(_listed(by)))
        return distinct[0] if len(distinct) == 1 else distinct

    @pydantic.model_validator(mode="after")
    def _leaves_some_to_train(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation must add up to less than 1")
        return self

    def shares(self) -> dict[str, float]:
        return SplitBy(by=self.by, test=self.test, validation=self.validation).shares()


def _listed(by: str | list[str]) -> list[str]:
    return [by] if isinstance(by, str) else by


def _columns(present: Collection[str], sample_type: SampleType, by: str) -> list[str]:
    """`speaker` means the column of that name and both parts' columns, as far as they exist."""
    sided = [by + side for side in sample_type.parts if side]
    columns = [name for name in (by, *sided) if name in present]
    if by not in columns and (not sided or columns != sided):
        known = sorted({name.removesuffix("A") for name in present if not name.endswith("B")})
        both = f", nor both {' and '.join(sided)}" if sided else ""
        raise InputError(f"split.by: there is no column {by!r}{both}; {suggestion(by, known)}")
    return columns


def _uncut_texts(sample_type: SampleType, by: str) -> list[str]:
    """A part that was cut from a recording has no text of its own, so that recording's stands for it."""
    return [f"source_text{side}" for side in sample_type.parts if side and by == "text"]


def _further_groups(columns: Sequence[str], values: Sequence[Any]) -> list[str]:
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
            [_further_groups(own, values) for values in zip(*map(self.read, own), strict=True)]
            for own in self.columns[1:]
        ]
        if self.context.previous or not others:
            return self._with(self._sides(first, self.shares), first, others)
        linked = [
            [*groups, *(group for values in own for group in values)]
            for groups, *own in zip(self._linked(first), *others, strict=True)
        ]
        side, close = whole_components(linked, self.shares, self.context.seed)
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
            return extend_assignment(
                linked, [None if home == SEVERAL else home for home in self.homes], previous, shares, seed
            )
        if linked == first:
            return new_assignment(first, shares, seed)
        return whole_components(linked, shares, seed, self._sure(first))[0]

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


def _groupings(release: Evidence) -> list[list[str]]:
    facts = release.provenance.get("split")
    return [facts["columns"], *facts.get("further", [])] if facts else []


def _row_groups(row: Mapping[str, Any], groupings: list[list[str]]) -> Iterator[tuple[list[str], str]]:
    for number, columns in enumerate(groupings):
        values = [row.get(name) for name in columns]
        yield from (
            (columns, group) for group in (_further_groups(columns, values) if number else map(str, values))
        )


def _check(release: DeepEvidence) -> Iterator[str]:
    settings = SplitBy.model_validate(release.recipe["split"]) if release.recipe.get("split") else None
    groupings, wanted = _groupings(release), _listed(settings.by) if settings else []
    suffixes = ("", *release.sample_type.parts)
    meant = [{*(by + side for side in suffixes), *_uncut_texts(release.sample_type, by)} for by in wanted]
    if len(groupings) != len(meant) or not all(
        own and names.issuperset(own) for names, own in zip(meant, groupings, strict=True)
    ):
        used = listing(name for columns in groupings for name in columns) or "no column"
        yield (
            f"{names.RECIPE}: split.by is {show(settings and settings.by)}, but the release was split "
            f"by {used}"
        )
    columns = [name for own in groupings for name in own]
    if absent := [name for name in columns if name not in release.candidates.column_names]:
        yield f"{names.CANDIDATES}: lacks the columns {listing(absent)}, by which the release was split"
        return
    sides: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
    for row in release.rows("split", *columns) if columns else ():
        for own, group in _row_groups(row, groupings):
            sides[" or ".join(own), group.rpartition("\0")[2]].setdefault(row["split"], row["uid"])
    for (by, group), splits in sides.items():
        if len(splits) > 1:
            where = listing(f"{split} ({uid})" for split, uid in splits.items())
            yield f"{names.MANIFEST}: the {by} {show(group)} is in several splits: {where}"
    if settings and columns:
        yield from _reassigned(release, groupings, settings.shares())


def _reassigned(
    release: DeepEvidence, groupings: list[list[str]], shares: Mapping[str, float]
) -> Iterator[str]:
    table, previous = release.candidates, release.context.previous
    # The first release format ran its gates after the split.
    reached = release.reached(release.later_kinds) | np.asarray(table["bucket"].is_valid())
    ours = set(table.column_names) - (
        {VOICE_GROUP.name, SPEAKER_CERTAIN.name} & {*release.provenance["passed_through"]}
    )

    def read(name: str) -> list[Any]:
        return list(table[name].filter(reached).to_pylist()) if name in ours else [None] * int(reached.sum())

    if not (uids := read("uid")):
        return
    found: list[str | None] = [None] * len(uids)
    if previous:
        parts = parts_in(table, release.sample_type, release.provenance)
        found = homes(previous, uids, {side: own.filter(reached) for side, own in parts.items()})
    least = release.recipe["split"].get("min_groups")
    again = Splitter(groupings, read, found, shares, release.context, least).assign()
    rows = enumerate(zip(uids, again.splits, read("split"), read("selected"), strict=True))
    if wrong := [
        uid
        for at, (uid, split, stored, selected) in rows
        if split != stored or (selected and at in again.rejections)
    ]:
        yield (
            f"{names.CANDIDATES}: the split of {listing(wrong)} is not the one that `split` and "
            f"`seed` in {names.RECIPE} give"
        )


class Split(Stage[SplitSettings | None]):
    """Assigns splits. It precedes the proxy, since it may reject samples that link two splits."""

    key, section, fills, always = "split", SplitSettings, ("split",), True
    purpose = "Make train, validation and test splits. By default, the source's splits are kept."
    rejects = (LINKS, CHANGES, UNSURE)
    verified = CustomCheck(
        _check,
        "The groups are dealt to the same splits again.",
        applies=lambda release: release.recipe.get("split") or release.provenance.get("split"),
    )

    def __init__(self, settings: SplitSettings | None, context: Context) -> None:
        super().__init__(settings, context)
        if (before := context.previous and context.previous.split_by) and before != (
            settings and settings.by
        ):
            typed = before if isinstance(before, str) else f"[{', '.join(before)}]"
            raise InputError(
                f"The previous release is split by {typed}, and a version keeps its splits. "
                f"Set `split: {{by: {typed}}}`, or start afresh without `previous`."
            )

    def writes(self) -> list[Field]:
        return [SPLIT]

    def reads(self) -> list[str]:
        return ["split", *(_listed(self.settings.by) if self.settings else [])]

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        """The side of every candidate's groups, selected or not."""
        groupings = _groupings(release)
        rows = rows_of(
            release.candidates, ("split", "rejection", *(name for own in groupings for name in own))
        )
        usable = (row for row in (rows if groupings else ()) if row["rejection"] is None)
        return state.choosing(
            {
                choice_key("split", group): row["split"]
                for row in usable
                for _, group in _row_groups(row, groupings)
            }
        )

    def _as_given(self, samples: Samples) -> Output:
        """The source's splits, but for audio that an earlier version had in another."""
        out, previous = self.output(), self.context.previous
        if not previous:
            return out
        given, found = samples["split"], samples[HOME]
        kept = [split if home in (None, SEVERAL) else home for split, home in zip(given, found, strict=True)]
        rows = zip(samples["uid"], kept, given, strict=True)
        out.columns = {
            SPLIT: kept,
            MOVED: [now != listed and not previous.sample(uid) for uid, now, listed in rows],
        }
        out.rejections = {
            at: f"{CHANGES}: its audio was in {SEVERAL}" for at, home in enumerate(found) if home == SEVERAL
        }
        if moved := sum(map(str.__ne__, kept, given)):
            out.summary.notes.append(
                f"The source lists {plural(moved, 'sample')} in another split than before. Their "
                "audio keeps its split."
            )
        return out

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, previous = self.settings, self.context.previous
        if not settings:
            return self._as_given(samples)
        columns = [_columns(samples.fields, self.sample_type, by) for by in _listed(settings.by)]
        for own, by in zip(columns[1:], _listed(settings.by)[1:], strict=True):
            own += [name for name in _uncut_texts(self.sample_type, by) if name in samples.fields]
        values = zip(samples["uid"], *map(samples.__getitem__, columns[0]), strict=True)
        if unknown := [row[0] for row in values if None in row]:
            raise InputError(f"split.by: these samples have no {' or no '.join(columns[0])}:", unknown)
        read = samples.unrestricted().__getitem__
        found = Splitter(
            columns, read, samples[HOME], settings.shares(), self.context, settings.min_groups
        ).assign()

        out = self.output({SPLIT: found.splits}, settings.model_dump(exclude_none=True))
        out.rejections, by = found.rejections, _listed(settings.by)[0]
        moving = {at: why for at, why in found.rejections.items() if why.startswith(CHANGES)}
        uids = samples.take(list(moving))["uid"]
        if previous and not previous.split_by and any(map(previous.sample, uids)):
            raise InputError(
                f"The previous release has one {by} in several splits, and those cannot change. "
                "Drop `split`, or start afresh without `previous`:",
                [f"{uid}: {why}" for uid, why in zip(uids, moving.values(), strict=True)],
            )
        if moving:
            out.summary.notes.append(
                f"{plural(len(moving), 'sample')} had to be rejected: the audio was released in one split, "
                f"and its {by} belongs to another. See candidates.parquet."
            )
        straddling = sum(why.startswith(LINKS) for why in found.rejections.values())
        out.provenance.facts["split"] = {
            "columns": columns[0],
            "groups": dict(Counter(found.groups.values())),
            "straddling": straddling,
        } | ({"further": columns[1:]} if columns[1:] else {})
        named = " or ".join(code(name) for own in columns for name in own)
        dropped = (
            f" {plural(straddling, 'candidate')} would have linked two splits, and had to be rejected."
            * bool(straddling)
        )
        if unsure := sum(why.startswith(UNSURE) for why in found.rejections.values()):
            dropped += (
                f" {plural(unsure, 'candidate')} of held-out speakers sounded too like someone on another "
                "side, or too unlike their own speaker, and had to be rejected."
            )
        out.card.method.append(f"**Splits.** No value of {named} is in two splits.{dropped}")
        return out


def precedence(samples: Samples) -> list[tuple[int, int]]:
    """Where copies compete, the lowest is kept: released audio under its own group, then held-out audio."""
    previous, settings = samples.context.previous, samples.context.settings(Split)
    given = samples["split"] if not settings else ["train"] * len(samples)
    if not previous:
        return [(0, rank(split)) for split in given]
    expected = given
    if settings:
        column = _columns(samples.fields, samples.sample_type, _listed(settings.by)[0])[0]
        expected = [previous.choice("split", str(value)) for value in samples[column]]
    found = []
    for uid, home, side, split in zip(samples["uid"], samples[HOME], expected, given, strict=True):
        if home is None:
            found.append((3, rank(split)))
        elif side not in (None, home) and (settings or not previous.sample(uid)):
            found.append((4, rank(home)))
        else:
            found.append((0 if previous.sample(uid) else 1 if side else 2, rank(home)))
    return found


def rank(split: str) -> int:
    """Test comes first, and train last."""
    return {"test": 0, "validation": 1, "train": 3}.get(split, 2)
