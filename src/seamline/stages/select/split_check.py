"""`verify --deep`: no group is in two splits, and the recipe gives the same splits again."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from seamline.pipeline.checks import DeepEvidence, Evidence
from seamline.pipeline.findings import listing, show
from seamline.release import names
from seamline.release.format import SplitBy
from seamline.stages.select.splitter import (
    SPEAKER_CERTAIN,
    VOICE_GROUP,
    VOICE_ISOLATION,
    Splitter,
    further_groups,
    listed,
    uncut_texts,
)
from seamline.versions.homes import homes
from seamline.versions.identity import parts_in


def groupings_of(release: Evidence) -> list[list[str]]:
    facts = release.provenance.get("split")
    return [facts["columns"], *facts.get("further", [])] if facts else []


def row_groups(row: Mapping[str, Any], groupings: list[list[str]]) -> Iterator[tuple[list[str], str]]:
    for number, columns in enumerate(groupings):
        values = [row.get(name) for name in columns]
        yield from (
            (columns, group) for group in (further_groups(columns, values) if number else map(str, values))
        )


def check_split(release: DeepEvidence) -> Iterator[str]:
    settings = SplitBy.model_validate(release.recipe["split"]) if release.recipe.get("split") else None
    groupings, wanted = groupings_of(release), listed(settings.by) if settings else []
    suffixes = ("", *release.sample_type.parts)
    meant = [{*(by + side for side in suffixes), *uncut_texts(release.sample_type, by)} for by in wanted]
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
        for own, group in row_groups(row, groupings):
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
        {VOICE_GROUP.name, VOICE_ISOLATION.name, SPEAKER_CERTAIN.name}
        & {*release.provenance["passed_through"]}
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
