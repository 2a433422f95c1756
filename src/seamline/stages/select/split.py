"""Splits that never put one group, such as a task or a speaker, on two sides."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Self

import numpy as np
import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import SPLIT, Field
from seamline.io.markup import code
from seamline.pipeline.checks import ByVerifier
from seamline.pipeline.samples import Samples, rows_in
from seamline.pipeline.stage import Output, Stage
from seamline.settings import Settings, suggestion
from seamline.stages.select.group_split import afresh, extended

SPLITS = ("train", "validation", "test")
Share = Annotated[float, pydantic.Field(ge=0, lt=1)]


class SplitSettings(Settings):
    by: str = "task"
    test: Share = 0.2
    validation: Share = 0

    @pydantic.model_validator(mode="after")
    def _leaves_some_to_train(self) -> Self:
        if self.test + self.validation >= 1:
            raise ValueError("test and validation must add up to less than 1")
        return self

    def shares(self) -> dict[str, float]:
        shares = {"train": 1 - self.test - self.validation, "validation": self.validation, "test": self.test}
        return {name: share for name, share in shares.items() if share}


def _columns(samples: Samples, by: str) -> list[str]:
    """`speaker` means the column of that name and both parts' columns, as far as they exist."""
    sided = [by + side for side in samples.record.sample_type.parts if side]
    columns = [name for name in (by, *sided) if name in samples.fields]
    if by not in columns and (not sided or columns != sided):
        names = sorted({name.removesuffix("A") for name in samples.fields if not name.endswith("B")})
        both = f", nor both {' and '.join(sided)}" if sided else ""
        raise InputError(f"split.by: there is no column {by!r}{both}; {suggestion(by, names)}")
    return columns


class Split(Stage[SplitSettings]):
    """It comes before the proxy, since it may have to reject pairs that link two splits."""

    key, section, fills, always = "split", SplitSettings, ("split",), True
    verified = ByVerifier("split")

    def writes(self) -> list[Field]:
        return [SPLIT]

    def reads(self) -> Iterable[str]:
        return ("split", self.settings.by if self.settings else "split")

    def _as_given(self, samples: Samples) -> Output:
        """The source's splits, but for a sample that the previous version had in another."""
        out, previous = self.output(), samples.record.previous
        if previous:
            given = samples["split"]
            kept = [previous.home(uid) or split for uid, split in zip(samples["uid"], given, strict=True)]
            out.columns = {SPLIT: kept}
            if moved := sum(map(str.__ne__, kept, given)):
                out.notes.append(
                    f"The source moves {moved} samples to other splits. They keep their earlier ones."
                )
        return out

    def run(self, samples: Samples, engine: Engine) -> Output:
        settings, seed = self.settings, self.build.seed
        if not settings:
            return self._as_given(samples)
        columns, shares = _columns(samples, settings.by), settings.shares()
        values = list(zip(*map(samples.__getitem__, columns), strict=True))
        if unknown := [uid for uid, each in zip(samples["uid"], values, strict=True) if None in each]:
            raise InputError(f"split.by: these samples have no {' or no '.join(columns)}:", unknown)
        memberships = [list(map(str, each)) for each in values]

        previous = samples.record.previous
        homes = list(map(previous.home, samples["uid"])) if previous else []
        side = (
            extended(memberships, homes, previous, shares, seed)
            if previous
            else afresh(memberships, shares, seed)
        )

        out = self.output({SPLIT: [side[groups[0]] for groups in memberships]}, settings.model_dump())
        out.rejections = {
            place: f"links two splits: its parts' {settings.by} values lie on different sides"
            for place, groups in enumerate(memberships)
            if len({side[group] for group in groups}) > 1
        }
        straddling = len(out.rejections)
        moving = {
            place: f"would change split: it was in {home}, where its {settings.by} is not"
            for place, home in enumerate(homes)
            if home not in (None, side[memberships[place][0]])
        }
        if moving and previous and not previous.split_by:
            raise InputError(
                f"The previous release has one {settings.by} in several splits, and those cannot change. "
                "Drop `split`, or start afresh without `previous`:",
                [
                    f"{uid}: {why}"
                    for uid, why in zip(samples.take(list(moving))["uid"], moving.values(), strict=True)
                ],
            )
        if moving:
            out.notes.append(
                f"{len(moving)} earlier samples now have a {settings.by} of another split, so they "
                "were rejected: see candidates.parquet."
            )
        out.rejections |= moving
        out.facts["split"] = {
            "columns": columns,
            "groups": dict(Counter(side.values())),
            "straddling": straddling,
        }
        dropped = f" {straddling} candidates that linked two splits were rejected." if straddling else ""
        out.method.append(
            f"**Splits.** No value of {' or '.join(map(code, columns))} is in two splits.{dropped}"
        )
        return out


class CheckSplits(Stage[None]):
    """Every split that the recipe asks for holds a sample. One recording may still lie on two sides."""

    on = "selected"
    verified = ()

    def reads(self) -> Iterable[str]:
        return ("split", "file_sha256")

    def run(self, samples: Samples, engine: Engine) -> Output:
        splits, asked, out = samples.arrow("split"), self.build.recipe.split, self.output()
        present = splits.unique().to_pylist()
        if asked and (empty := [name for name in asked.shares() if name not in present]):
            groups = sum(samples.record.facts["split"]["groups"].values())
            raise InputError(
                f"The {' and '.join(empty)} split would be empty: "
                f"there are {groups} distinct values of {asked.by} "
                f"and {len(samples)} selected samples. Split by another column, select more, "
                "or drop `split`."
                + (" The previous version's groups cannot move." if samples.record.previous else "")
            )
        shared = self._shared_files(samples) if len(present) > 1 else 0
        if shared:
            leak = f"{shared} source files are in more than one split, so held-out figures will flatter."
            out.caveats.append(leak)
            out.notes.append(f"{leak} Split by a column that keeps each file on one side, such as speaker.")
        return out

    def _shared_files(self, samples: Samples) -> int:
        hashes = (samples.arrow(f"file_sha256{side}") for side in self.sample_type.parts)
        files = np.fromiter(
            (int(each[:16], 16) for column in hashes for (each,) in rows_in(column)), np.uint64
        )
        splits = np.tile(
            samples.arrow("split").combine_chunks().dictionary_encode().indices, len(self.sample_type.parts)
        )
        order = np.argsort(files)
        files, splits = files[order], splits[order]
        return len(np.unique(files[1:][(files[1:] == files[:-1]) & (splits[1:] != splits[:-1])]))
