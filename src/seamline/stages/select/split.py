"""The recipe's `split`, and which of several copies of some audio is kept."""

from collections import Counter
from collections.abc import Collection
from typing import Annotated, Self

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import SPLIT, Field
from seamline.io.markup import code, plural
from seamline.pipeline.checks import CustomCheck, Evidence, rows_of
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples, Working
from seamline.pipeline.stage import Output, Stage
from seamline.release.format import SplitBy
from seamline.sample_types import SampleType
from seamline.settings import Settings, suggestion
from seamline.stages.select.split_check import check_split, groupings_of, row_groups
from seamline.stages.select.splitter import CHANGES, LINKS, UNSURE, Splitter, listed, uncut_texts
from seamline.versions.homes import HOME, SEVERAL
from seamline.versions.previous import Previous, choice_key

Share = Annotated[float, pydantic.Field(ge=0, lt=1)]
MOVED = Working("moved", "boolean")  # a new sample that the source lists in another split than its audio's


class SplitSettings(Settings):
    by: str | Annotated[list[str], pydantic.Field(min_length=1)] = "task"
    """The column or columns to group by, such as `speaker`. Each value is in only one split."""
    test: Share = 0.2
    """The approximate fraction of the samples to put in the test split."""
    validation: Share = 0
    """The approximate fraction of the samples to put in the validation split."""
    min_groups: Annotated[int, pydantic.Field(ge=2)] | None = None
    """If `by` has fewer distinct values than this, every sample goes to train. With this key set, an empty
    split does not stop the build."""

    @pydantic.field_validator("by")
    @classmethod
    def _each_once(cls, by: str | list[str]) -> str | list[str]:
        distinct = list(dict.fromkeys(listed(by)))
        return distinct[0] if len(distinct) == 1 else distinct

    @pydantic.model_validator(mode="after")
    def _leaves_some_to_train(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation must add up to less than 1")
        return self

    def shares(self) -> dict[str, float]:
        return SplitBy(by=self.by, test=self.test, validation=self.validation).shares()


def _columns(present: Collection[str], sample_type: SampleType, by: str) -> list[str]:
    """`speaker` means the column of that name and both parts' columns, as far as they exist."""
    sided = [by + side for side in sample_type.parts if side]
    columns = [name for name in (by, *sided) if name in present]
    if by not in columns and (not sided or columns != sided):
        known = sorted({name.removesuffix("A") for name in present if not name.endswith("B")})
        both = f", nor both {' and '.join(sided)}" if sided else ""
        raise InputError(f"split.by: there is no column {by!r}{both}; {suggestion(by, known)}")
    return columns


class Split(Stage[SplitSettings | None]):
    """Assigns splits. It precedes the proxy, since it may reject samples that link two splits."""

    key, section, fills, always = "split", SplitSettings, ("split",), True
    purpose = "Make train, validation and test splits. Without this key, the source's splits are kept."
    rejects = (LINKS, CHANGES, UNSURE)
    verified = CustomCheck(
        check_split,
        "The recipe's `split` and `seed` give the same splits again.",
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
        return ["split", *(listed(self.settings.by) if self.settings else [])]

    @classmethod
    def inherit(cls, release: Evidence, state: Previous) -> Previous:
        """The side of every candidate's groups, selected or not."""
        groupings = groupings_of(release)
        rows = rows_of(
            release.candidates, ("split", "rejection", *(name for own in groupings for name in own))
        )
        usable = (row for row in (rows if groupings else ()) if row["rejection"] is None)
        return state.choosing(
            {
                choice_key("split", group): row["split"]
                for row in usable
                for _, group in row_groups(row, groupings)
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
            MOVED: [now != named and not previous.sample(uid) for uid, now, named in rows],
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
        columns = [_columns(samples.fields, self.sample_type, by) for by in listed(settings.by)]
        for own, by in zip(columns[1:], listed(settings.by)[1:], strict=True):
            own += [name for name in uncut_texts(self.sample_type, by) if name in samples.fields]
        values = zip(samples["uid"], *map(samples.__getitem__, columns[0]), strict=True)
        if unknown := [row[0] for row in values if None in row]:
            raise InputError(f"split.by: these samples have no {' or no '.join(columns[0])}:", unknown)
        read = samples.unrestricted().__getitem__
        found = Splitter(
            columns, read, samples[HOME], settings.shares(), self.context, settings.min_groups
        ).assign()

        out = self.output({SPLIT: found.splits}, settings.model_dump(exclude_none=True))
        out.rejections, by = found.rejections, listed(settings.by)[0]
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
                f" {plural(unsure, 'candidate')} of held-out speakers had to be rejected, since `diarize` "
                "was unsure who speaks."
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
        column = _columns(samples.fields, samples.sample_type, listed(settings.by)[0])[0]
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
