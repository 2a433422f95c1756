"""From a dataset's samples to what a build takes: its pairs, its clips, or its clips cut and paired."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from seamline.engine.runner import Engine
from seamline.engine.store import Store, ref_sha256
from seamline.errors import InputError
from seamline.fields import TRUE_CONTINUOUS, TRUE_SAME_SPEAKER, Field, Row
from seamline.io.canonical import fingerprint
from seamline.io.tables.columns import from_values, is_identifier
from seamline.sample_types import CLIPS
from seamline.sources.arms import Recording, cut_and_pair, state_assumption
from seamline.sources.foreign import labels
from seamline.sources.foreign.columns import AUDIO_ROLES, Role, assign
from seamline.sources.foreign.labels import ImportedLabels
from seamline.sources.foreign.reading import Contents, Item, ShardStep, unused
from seamline.sources.foreign.records import Audio
from seamline.sources.foreign.survey import Survey
from seamline.sources.foreign.tars import KEY
from seamline.sources.layouts.splits import split_name
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceFile, Span

_UID = re.compile(r"[A-Za-z0-9_-]{1,200}")


@dataclass(frozen=True)
class Unpack(ShardStep):
    name = "unpack-dataset"
    title = "Unpacking shards"

    def take(self, store: Store, column: str, audio: Audio) -> str:
        return store.put(audio.data)


def sample_specs(
    out: ListingBuilder,
    engine: Engine,
    found: Survey,
    contents: Contents,
    chosen: Mapping[Role, str],
    given_labels: ImportedLabels | None,
) -> tuple[list[SampleSpec], dict[str, Any]]:
    """The specs, and the settings that were resolved on the way."""
    out.bad = contents.damaged | dict.fromkeys(contents.absent, "missing: it is in no shard")
    specs: list[SampleSpec] = []
    out.unlisted = found.loose.unlisted if found.loose else []
    out.summary.notes += unused(found, contents)
    if not contents.items:
        raise InputError(f"No shard of {found.tree.location} can be read:", map(": ".join, out.bad.items()))
    dropped = out.drop_from([item.values for item in contents.items])
    roles = assign(contents, chosen, found.tree.location)
    pairs = out.sample_type != CLIPS and {"partA", "partB"} <= roles.keys() and "audio" not in chosen
    if not pairs and "audio" not in roles:
        wanted = "{audio: NAME}" + ("" if out.sample_type == CLIPS else " or {partA: NAME, partB: NAME}")
        dots = " In a tar, all after a name's first dot is the column." if KEY in contents.columns else ""
        raise InputError(
            f"Say which audio to use, with `columns: {wanted}`.{dots} There is:", contents.audio_columns[:20]
        )
    sides = ("A", "B") if pairs else ("",)
    audio = [roles[f"part{side}" if side else "audio"] for side in sides]
    spans = [
        tuple(Span(_file(engine.store, out, item, name), row=item.shard.row) for name in audio)
        for item in contents.items
    ]
    own = [role for role in ("uid", "task", "arm", *(f"text{side}" for side in sides)) if role in roles]
    if "uid" in own and "uid" not in chosen and not _are_uids(contents.items, roles["uid"]):
        out.summary.notes.append("The source's uids repeat or are not plain names, so new ones were derived.")
        own.remove("uid")
    renamed = {roles[role]: role for role in (*own, "speaker") if role in roles}
    _note_unused(out, contents, audio if not pairs else [*audio, "concat"])

    imported = None
    if pairs or out.sample_type == CLIPS:
        fields, rows = _typed(contents, renamed)
        ours = [field for field in (TRUE_CONTINUOUS, TRUE_SAME_SPEAKER) if pairs and found.release]
        out.fields = [
            field for field in ours if (field.name, field.type) in {(f.name, f.type) for f in fields}
        ]
        for item, row, its_spans in zip(contents.items, rows, spans, strict=True):
            taken = {name: row.pop(name) for name in (*own, *(field.name for field in out.fields))}
            specs.append(SampleSpec(its_spans, taken | {"split": split_name(item.split)}, row, item.name))
        _derive_uids(specs)
        replaced: set[str] = set()
        # A rating of a join says nothing of one of its parts.
        if pairs or audio[0] not in ("partA", "partB"):
            imported, replaced = _import_labels(out, specs, found, contents, roles, given_labels)
        gone = {*own, *replaced, *(field.name for field in out.fields)}
        out.extra_fields = [field for field in fields if field.name not in gone]
        for spec in specs:
            spec.extra = {field.name: spec.extra[field.name] for field in out.extra_fields}
    else:
        if given_labels:
            raise InputError("`source.labels` rate whole recordings, and this build cuts and joins them.")
        specs = _cut_and_pair(out, engine, contents, renamed, [own[0] for own in spans])

    used = {*own, "speaker", *(role for role in AUDIO_ROLES if (role == "audio") != pairs)}
    columns = {role: name for role, name in roles.items() if role in used or role in chosen}
    return specs, {
        "drop": sorted(dropped),
        "columns": columns,
        "labels": imported and imported.model_dump(exclude_none=True),
    }


def _file(store: Store, out: ListingBuilder, item: Item, column: str) -> SourceFile:
    if column not in item.audio:
        out.bad[f"{item.name}.{column}"] = f"missing: the sample has no {column}"
        return SourceFile.absent(f"{item.name}.{column}")
    name, ref = item.audio[column]
    return SourceFile(name, str(store.path(ref)), ref_sha256(ref))


def _are_uids(items: Sequence[Item], column: str) -> bool:
    uids = [str(item.values[column]) for item in items if item.values.get(column) is not None]
    return len(set(uids)) == len(uids) and all(map(_UID.fullmatch, uids))


def _derive_uids(specs: Sequence[SampleSpec]) -> None:
    """Derive uids from the audio, since a row's position may change in the next revision."""
    seen: Counter[str] = Counter()
    for spec in (spec for spec in specs if not spec.row.get("uid")):
        uid = fingerprint([(s.file.sha256 or s.file.name, s.start, s.end) for s in spec.spans])[:16]
        seen[uid] += 1
        spec.row["uid"] = uid if seen[uid] == 1 else f"{uid}-{seen[uid]}"


def _typed(contents: Contents, renamed: dict[str, str]) -> tuple[list[Field], list[Row]]:
    """One type for each column, from all shards. A column that plays a role takes that role's name."""
    columns: dict[str, list[Any]] = {}
    fields = []
    for source in sorted(contents.columns, key=lambda name: (name not in renamed, name)):
        values = [item.values.get(source) for item in contents.items]
        name = renamed.get(source) or ("key" if source == KEY else source.strip() or "column")
        if name == "split" and values == [item.split for item in contents.items]:
            continue
        while name in columns:
            name = f"source_{name}"
        as_text = source in renamed or (is_identifier(source) and source != TRUE_SAME_SPEAKER.name)
        kind, columns[name] = from_values(values, as_text)
        fields.append(Field(name, kind, "From the source dataset."))
    return fields, [{name: columns[name][row] for name in columns} for row in range(len(contents.items))]


def _note_unused(out: ListingBuilder, contents: Contents, used: list[str]) -> None:
    if names := sorted(contents.left_out | (set(contents.audio_columns) - set(used))):
        out.summary.notes.append(
            f"These columns of the source are not scalars, and were left out: {', '.join(names)}."
        )
    if contents.tables:
        out.summary.notes.append(
            f"These shards hold no audio, and were not used: {', '.join(contents.tables)}."
        )


def _import_labels(
    out: ListingBuilder,
    specs: Sequence[SampleSpec],
    found: Survey,
    contents: Contents,
    roles: dict[str, str],
    given: ImportedLabels | None,
) -> tuple[ImportedLabels | None, set[str]]:
    rated = [(spec.row["uid"], item) for spec, item in zip(specs, contents.items, strict=True)]
    before = len(out.contents.ratings)
    if found.release and given:
        raise InputError("A Seamline release says who gave each of its labels: remove `source.labels`.")
    if found.release:
        settings, replaced = None, labels.from_release(out, rated, found)
    else:
        settings = given or labels.detect(found, contents.columns, roles)
        replaced = labels.from_columns(out, rated, roles, settings) if settings else set()
    if len(out.contents.ratings) == before:
        if given:
            raise InputError("The source has no labels. Name their column with `columns: {score: NAME}`.")
        return None, replaced
    heard = (
        "its audio" if out.sample_type == CLIPS else "its own joins, and this release joins the parts again"
    )
    out.card.caveats.append(
        f"Ratings whose origin is `{labels.ORIGIN}` came with the source dataset. Its raters heard {heard}."
    )
    return settings, replaced


def _cut_and_pair(
    out: ListingBuilder,
    engine: Engine,
    contents: Contents,
    renamed: dict[str, str],
    spans: list[Span],
) -> list[SampleSpec]:
    fields, rows = _typed(contents, renamed)
    splits = [split_name(item.split) for item in contents.items]
    recordings = list(map(Recording, spans, rows, splits))
    specs = cut_and_pair(out, engine, fields, recordings)
    state_assumption(out, recordings)
    _derive_uids(specs)
    return specs
