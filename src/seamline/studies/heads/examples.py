"""What a head learns from: a release's vectors, a column to predict, and the groups to hold out."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from seamline.errors import CheckFailed, InputError
from seamline.fields import Field, Row
from seamline.io.canonical import file_sha256
from seamline.io.markup import plural
from seamline.models.heads.small import pair_vector
from seamline.release import names
from seamline.release.ratings import DISCONTINUITIES
from seamline.release.reader import Release
from seamline.release.sums import parse_sums
from seamline.settings import suggestion

FEWEST_GROUPS = 3  # one to test on, one to validate on, one to learn from
_MOST_CLASSES = 200
_PART_ROWS = {"": 0, "A": 6, "B": 7}


@dataclass(frozen=True)
class Examples:
    field: Field
    name: str
    group: str
    reads: Literal["part", "pair"]
    vectors: np.ndarray
    targets: np.ndarray  # numbers, or indices into `classes`
    groups: np.ndarray
    classes: list[Any] | None
    ordered: bool
    unlabelled: int
    held_out: np.ndarray  # whether an example lies outside the release's `train` split, if it has one


def read_examples(
    release: Release, target: str, group: str, levels: Sequence[str | float] | None
) -> Examples:
    """A column of parts (`emotionA`, or `emotion` for both) is learnt from each distinct part, once."""
    _check_hashes(release)
    fields, clips = release._fields, release.provenance["builder"] == "clips"
    columns = _columns(fields, target, "--target", clips)
    pair = not clips and "" in columns
    group_columns = _columns(fields, group, "--group", clips)
    if not pair and group in fields and "" not in group_columns and len(columns) == 1:
        group_columns = {"": group}  # one named column of groups, whichever part it is of
    elif not pair and len(group_columns) < len(columns) and "" not in group_columns:
        raise InputError(
            f"--group {group} is of one part, and {target} is of both. Use --group {group[:-1]}."
        )

    found: dict[tuple[Any, ...], tuple[str, str, set[Any]]] = {}
    missing, splits = set(), {}
    for row in release:
        splits[row["uid"]] = row["split"]
        for side, column in columns.items():
            audio = "audio" if clips else f"part{side}" if side else "concat"
            keys = _groups_of(row, group_columns, side)
            if row[column] is None or None in keys:
                missing.add(row[f"{audio}_pcm_sha256"])
            else:
                found.setdefault((row[f"{audio}_pcm_sha256"], row[column]), (row["uid"], side, set()))[
                    2
                ].update(keys)
    if not found:
        raise InputError(f"No sample of {release.folder} has both a {target} and a {group}.")
    groups = connected(keys for _, _, keys in found.values())
    check_groups(len(set(groups)), group)

    held_out = np.array([splits[uid] != "train" for uid, _, _ in found.values()])
    held_out &= "train" in splits.values()
    if len(set(np.array(groups)[~held_out])) < FEWEST_GROUPS - 1:
        raise InputError(
            f"A head learns from the `train` split alone, which needs {target} for two separate values of "
            f"{group}. Build the release with a smaller test split, or with none."
        )

    field = fields[next(iter(columns.values()))]
    values = [value for _, value in found]
    classes, ordered = _classes(field, values, levels)
    places = {value: place for place, value in enumerate(classes or ())}
    stem = target[:-1] if target in fields and "" not in columns else target
    return Examples(
        field,
        re.sub(r"[^A-Za-z0-9]+", "_", stem).strip("_")[:64] or "target",
        group,
        "pair" if pair else "part",
        np.array([_vector(release.embeddings(uid), side, pair) for uid, side, _ in found.values()]),
        np.array([places[value] for value in values]) if classes else np.array(values, np.float64),
        np.array(groups),
        classes,
        ordered,
        len(missing - {audio for audio, _ in found}),
        held_out,
    )


def check_groups(count: int, group: str) -> None:
    if count < FEWEST_GROUPS:
        raise InputError(
            f"--group {group} gives {count} separate group{'s' * (count != 1)}, and an honest figure needs "
            f"{FEWEST_GROUPS}. Choose a column with more values. Groups that share audio count as one."
        )


def connected(memberships: Iterable[set[Any]]) -> list[int]:
    """Number the examples so that two with any group in common, even through others, share a number."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    members = list(memberships)
    first: dict[Any, int] = {}
    links = [(index, first.setdefault(key, index)) for index, keys in enumerate(members) for key in keys]
    graph = coo_array((np.ones(len(links)), np.transpose(links)), shape=(len(members), len(members)))
    return list(connected_components(graph, directed=False)[1].tolist())


def _check_hashes(release: Release) -> None:
    """The head's card names the release's digest, so what it learns from must be what that digest covers."""
    if not release.provenance.get("embedding"):
        raise InputError(f"{release.folder} has no embeddings. Add `embed: {{kind: whisper}}` to its recipe.")
    if release.provenance["models"]["embed"].get("padding"):
        raise InputError(
            f"{release.folder} has approximate embeddings, and a head would later read exact ones. "
            "Build it without `embed.padding`."
        )
    listed = parse_sums((release.folder / names.SUMS).read_bytes())
    vectors = f"{release.provenance['embedding']['name']}.npz"
    for name in (names.PROVENANCE, names.SCHEMA, names.MANIFEST, vectors):
        path = release.folder / name
        if not path.is_file() or file_sha256(path) != listed.get(name):
            raise CheckFailed(f"{release.folder}: {name} is missing or changed. `seamline verify` says more.")


def _columns(fields: dict[str, Field], name: str, option: str, clips: bool) -> dict[str, str]:
    """The columns that a name stands for, by side. A column of the whole sample has the empty side."""
    if name in fields:
        of_part = not clips and name[-1] in "AB" and {name[:-1] + "A", name[:-1] + "B"} <= set(fields)
        return {name[-1] if of_part and not name.startswith("cos_") else "": name}
    if not clips and {name + "A", name + "B"} <= set(fields):
        return {side: name + side for side in "AB"}
    raise InputError(f"{option}: the release has no column {name!r}; {suggestion(name, list(fields))}")


def _groups_of(row: Row, columns: dict[str, str], side: str) -> set[Any]:
    return {row[columns[side]]} if side and side in columns else {row[column] for column in columns.values()}


def _vector(stored: np.ndarray, side: str, pair: bool) -> np.ndarray:
    return pair_vector(stored[_PART_ROWS["A"]], stored[_PART_ROWS["B"]]) if pair else stored[_PART_ROWS[side]]


def _classes(
    field: Field, values: list[Any], levels: Sequence[str | float] | None
) -> tuple[list[Any] | None, bool]:
    present = sorted(set(values))
    if len(present) == 1:
        raise InputError(f"Every {field.name} is {present[0]!r}, so there is nothing to learn.")
    if levels is None and field.choices == DISCONTINUITIES:
        levels = DISCONTINUITIES
    if levels is None:
        if field.type in ("number", "integer"):
            return None, False
        if len(present) > min(_MOST_CLASSES, len(values) / 2):
            raise InputError(
                f"{field.name} is text with {len(present)} different values "
                f"in {plural(len(values), 'example')}: "
                "too many for categories. If they are numbers, correct the cells that are not."
            )
        return present, False
    try:
        typed = [str(level).strip() if field.type == "string" else float(level) for level in levels]
    except ValueError:
        raise InputError(
            f"--levels should be numbers, as {field.name} is, with commas between them."
        ) from None
    if len(set(typed)) < len(typed):
        raise InputError("--levels names a level twice.")
    if others := [value for value in present if value not in typed]:
        raise InputError(f"--levels leaves out these values of {field.name}:", map(str, others[:20]))
    return typed, True
