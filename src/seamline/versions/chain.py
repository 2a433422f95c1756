"""`verify --previous`: a release follows another, keeps its splits, and keeps what nobody touched."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from seamline.fields import Row
from seamline.pipeline.findings import TOLERANCE, disagreements, listing, same
from seamline.pipeline.stage import ComponentClass
from seamline.release import names
from seamline.release.parsing.documents import yaml_document
from seamline.release.parsing.table import PIECE_ROWS, as_rows
from seamline.release.ratings import SCORE_FIELDS, SEAM_FIELDS
from seamline.release.verify.manifest import places, unequal
from seamline.release.verify.opening import Opened
from seamline.versions import storage
from seamline.versions.changes import counted, sample_changes, totals
from seamline.versions.identity import merged, with_label
from seamline.versions.inherited_state import inherited_state
from seamline.versions.moves import moves, returned
from seamline.versions.previous import Previous

# What a maintainer gives a sample, beside its audio and the source's own columns.
_GIVEN = ("task", "arm", "text", "speaker", "license", "file", "file_sha256", "start", "end")
_ORIGINS = ("text_source", "speaker_source")  # the first correction may add these columns
_RATED = ("human_", "judge_", "label_", *(field.name for field in (*SCORE_FIELDS, *SEAM_FIELDS)))
# The parts of a recipe that change no measured value.
_HARMLESS = {
    "name",
    "license",
    "previous",
    "exclude",
    "source",
    "card",
    "labels",
    "judge",
    "skip_bad",
    "corrections",
}
_WHERE = "in the previous release"


def follows(old: Opened, new: Opened, components: Sequence[ComponentClass]) -> list[str]:
    """Report the problems to the new release's inventory, and return what holds if there are none."""
    inventory = new.inventory
    if (named := new.provenance.previous) != old.digest:
        said = f"follows the release {named}" if named else "names no previous release"
        inventory.report(names.PROVENANCE, f"{said}, and {old.inventory.title} has the digest {old.digest}")
    inventory.report(names.MANIFEST, *(f"changed split: {move}" for move in moves(old, new)))
    back = (f"{uid}: is back, although it is excluded {_WHERE}" for uid in returned(old, new))
    inventory.report(f"{names.INPUTS}/{storage.EXCLUDED}", *back)
    if named != old.digest:
        return []
    inherited = storage.read_previous(inventory.read)
    due = inherited and inherited_state(old, components, inherited.refit)
    inventory.report(f"{names.INPUTS}/{storage.EXCLUDED}", *lost_exclusions(old, new))
    recipes = [release.inventory.read(names.RECIPE, yaml_document) for release in (old, new)]
    inventory.report(old.inventory.title, *old.inventory.problems)
    if not (due and inherited and all(isinstance(recipe, dict) for recipe in recipes)):
        return []
    if wrong := _not_inherited(due, inherited):
        inventory.report(
            f"{names.INPUTS}/{storage.PREVIOUS}", f"did not inherit its {listing(wrong)} correctly"
        )

    now = zip(new.manifest.uids, *map(new.manifest.column, ("split", "json_sha256")), strict=True)
    counts = totals(
        counted(sample_changes(((uid, split, row or "", 0) for uid, split, row in now), due, None))
    )
    del counts["withdrawn"]  # none, with no exclusions given: they count as removed
    inventory.report(names.PROVENANCE, *_miscounted(new, counts))
    later = places(old.manifest.keys, new.manifest.keys)  # each old sample's place in the new manifest
    shared, kept = np.flatnonzero(later >= 0), later >= 0
    before, after = (release.manifest.table["json_sha256"] for release in (old, new))
    changed = shared[unequal(before.take(shared), after.take(later[shared]))]
    kept[changed] = False
    shown = [
        f"It follows the release {old.digest} and keeps all that it should inherit. Nothing changed split.",
        f"Samples: {listing(f'{count} {what}' for what, count in counts.items())}.",
    ]
    if reasons := ["`refit`"] if inherited.refit else _other_methods(old, new, *recipes):
        return [*shown, f"Untouched rows and shards were free to change, because of {listing(reasons)}."]
    inventory.report(names.MANIFEST, *_drifted(old, new, changed, later[changed]))
    whole = [
        shard for shard in old.provenance.shards if kept[old.manifest.by_shard.get(shard.home, [])].all()
    ]
    for name in (name for shard in whole for name in (shard.tar, shard.scalars, shard.parquet) if name):
        if inventory.listed.get(name) != old.inventory.listed.get(name):
            inventory.report(name, f"none of its samples changed, but it is not the file {_WHERE}")
    rows = "No row changed unless its audio, words, labels or source did"
    intact = "1 shard keeps its" if len(whole) == 1 else f"{len(whole)} shards keep their"
    return [*shown, f"{rows}, and {intact} bytes."]


def _not_inherited(due: Previous, inherited: Previous) -> list[str]:
    wrong = [
        name
        for name in ("digest", "version", "samples", "split_by")
        if not _alike(vars(due)[name], vars(inherited)[name])
    ]
    choices, frozen = due.choices, due.frozen
    if inherited.audio is None:  # format 1 kept fewer choices, and dropped the statistics of a changed step
        choices = {
            key: value
            for key, value in choices.items()
            if key in inherited.choices or key.startswith("split:")
        }
        frozen = {key: value for key, value in frozen.items() if inherited.frozen.get(key)}
    elif due.audio is not None and _lacks(inherited.audio, due.audio):
        wrong.append("audio")
    if not (inherited.refit or _alike(choices, inherited.choices)):
        wrong.append("choices")
    return wrong if inherited.refit or _alike(frozen, inherited.frozen) else [*wrong, "frozen"]


def _lacks(stored: pa.Table, due: pa.Table) -> bool:
    """Whether some of the stretches, or their landmarks, were not kept."""
    return not merged([stored, due]).equals(merged([stored]))


def _alike(one: Any, other: Any) -> bool:
    if one == other:
        return True
    if isinstance(one, dict) and isinstance(other, dict):
        return all(_alike(one.get(key) or None, other.get(key) or None) for key in one | other)
    if isinstance(one, list | tuple) and isinstance(other, list | tuple):
        return len(one) == len(other) and all(map(_alike, one, other))
    return same(one, other, TOLERANCE)


def _miscounted(new: Opened, counts: dict[str, int]) -> list[str]:
    found = totals(new.provenance.changes)
    found["removed"] += found.pop("withdrawn")
    return [f"in `changes`, {phrase}" for phrase in disagreements(found, counts, "between the two manifests")]


def lost_exclusions(old: Opened, new: Opened) -> Iterator[str]:
    before, after = storage.exclusions_of(old), storage.exclusions_of(new)
    if lost := before.rules.keys() - after.rules.keys() - after.lifted:
        yield f"{len(lost)} exclusions {_WHERE} are neither kept nor lifted"
    elif _lacks(after.audio, with_label(before.audio, *after.rules)):
        yield f"some of the audio that is excluded {_WHERE} is no longer on record"


def _other_methods(old: Opened, new: Opened, *recipes: Any) -> list[str]:
    """What was done otherwise, and so may change any row."""
    sides, sizes = [], dict.fromkeys(("count", "hours", "speaker_hours"))
    for release, recipe in zip((old, new), recipes, strict=True):
        facts = release.provenance
        select = recipe.get("select")
        settings = recipe | {"select": select | sizes if isinstance(select, dict) else select}
        sides.append(
            {f"`{key}` in the recipe": value for key, value in settings.items() if key not in _HARMLESS}
            | {f"the step {name}": step.version for name, step in facts.steps.items() if step.version > 1}
            | {f"the stage {name}": version for name, version in facts.stages.items() if version > 1}
            | {
                "the columns": [
                    (f.name, f.type) for f in release.manifest.fields if not f.name.startswith(_ORIGINS)
                ]
            }
        )
    return [name for name in sides[0] | sides[1] if sides[0].get(name) != sides[1].get(name)]


def _drifted(old: Opened, new: Opened, before: np.ndarray, after: np.ndarray) -> Iterator[str]:
    """Of the samples at these positions, those whose measured values differ although their inputs do not."""
    sample_type, columns = new.provenance.sample_type, [field.name for field in new.manifest.fields]
    given = {name + side for name in _GIVEN for side in sample_type.parts} | {"task", "arm", "license"}
    given |= {
        *new.provenance.passed_through,
        *(f"{member}_pcm_sha256" for member in sample_type.parts.values()),
    }
    origins = [name for name in columns if name.startswith(_ORIGINS)]
    measured = [name for name in columns if name not in given and not name.startswith((*_RATED, *_ORIGINS))]

    def rows(release: Opened, positions: np.ndarray) -> Iterator[Row]:
        own = [name for name in columns if name in release.manifest.table.column_names]
        for start in range(0, len(positions), PIECE_ROWS):
            yield from as_rows(release.manifest.table.take(positions[start : start + PIECE_ROWS], own))

    for was, now in zip(rows(old, before), rows(new, after), strict=True):
        untouched = all(was.get(name) == now.get(name) for name in given)
        untouched &= all(was.get(name, "given") == now[name] or now[name] is None for name in origins)
        if untouched and (phrases := disagreements(now, {n: was[n] for n in measured}, _WHERE, TOLERANCE)):
            yield f"{now['uid']}: nothing that it is made from changed, yet {'; '.join(phrases)}"
