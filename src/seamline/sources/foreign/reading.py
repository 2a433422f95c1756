"""Read every shard once, through the step cache. Fields stay in memory, and audio never does."""

import json
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from seamline.engine.runner import Engine
from seamline.engine.step import Result, Step
from seamline.engine.store import Store
from seamline.errors import InputError, ServiceError
from seamline.fields import Row
from seamline.io.canonical import to_json
from seamline.sample_types import TRANSITIONS
from seamline.sources.foreign.loose import Loose, cut_of, key_of, loose_records
from seamline.sources.foreign.records import Audio, DamagedShard, Record
from seamline.sources.foreign.survey import Shard, Survey, kind_of
from seamline.sources.foreign.tars import KEY, SUBTITLES, TarKind, tar_kind, tar_records
from seamline.sources.layouts.corpus import TIMES, some
from seamline.sources.layouts.splits import UNASSIGNED

_LFS_POINTER = b"version https://git-lfs"


def records(shard: Shard) -> Iterator[Record]:
    from seamline.sources.foreign.columnar import columnar_records

    path, kind = shard.file.fetch(), kind_of(shard.name)
    with path.open("rb") as file:
        if file.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise DamagedShard("is a Git LFS pointer, not the file: run `git lfs pull`")
    if kind == "audio":
        yield from loose_records(path, shard.cuts)
    else:
        yield from tar_records(path) if kind == "tar" else columnar_records(path, str(kind))


class ShardStep(Step[Shard]):
    """Passes each piece of audio to `take`. A damaged shard gives the samples before the damage."""

    batch = 16

    def inputs(self, item: Shard) -> Any:
        return [kind_of(item.name), item.sha256, *item.cuts]

    @abstractmethod
    def take(self, store: Store, column: str, audio: Audio) -> Any: ...

    def run(self, store: Store, item: Shard) -> Result:
        rows, audio, damage = [], [], None
        left_out: set[str] = set()
        classes: set[str] = set()
        try:
            for record in records(item):
                taken = {name: [a.name, self.take(store, name, a)] for name, a in record.audio.items()}
                rows.append([record.key, list(record.values.items())])
                audio.append(taken)
                left_out |= record.left_out
                classes |= record.classes
        except DamagedShard as error:
            damage = str(error)
        if item.file.sha256() != item.sha256:
            raise ServiceError(f"{item.name} changed while it was read. Run it again.")
        # In a blob of their own, since the cache would take a field that reads "blob:..." for a reference.
        fields = store.put(to_json({"rows": rows, "left_out": sorted(left_out), "classes": sorted(classes)}))
        return {"fields": fields, "audio": audio, "damage": damage}


@dataclass(slots=True)
class Item:
    """A sample. `audio` maps a column to the name of its file and to what the step made of it."""

    shard: Shard
    key: str
    split: str
    values: Row
    audio: dict[str, tuple[str, Any]]

    @property
    def name(self) -> str:
        return f"{self.shard.name}/{self.key}" if self.key else self.shard.name

    @property
    def own_audio(self) -> dict[str, tuple[str, Any]]:
        """The item's audio, leaving out a join that only repeats its parts."""
        joined = self.audio.keys() >= TRANSITIONS.members.keys()
        return {name: made for name, made in self.audio.items() if not (joined and name == TRANSITIONS.whole)}


@dataclass
class Contents:
    items: list[Item] = field(default_factory=list)
    damaged: dict[str, str] = field(default_factory=dict)  # shard -> what is wrong with it
    tables: list[str] = field(default_factory=list)  # shards with no audio at all, such as a list of speakers
    absent: list[str] = field(default_factory=list)  # samples that a table lists and no shard holds
    repeated: list[str] = field(default_factory=list)  # rows that list a sample a second time
    left_out: set[str] = field(default_factory=set)
    classes: set[str] = field(default_factory=set)

    @property
    def columns(self) -> list[str]:
        return list(dict.fromkeys(name for item in self.items for name in item.values))

    @property
    def audio_columns(self) -> list[str]:
        return list(dict.fromkeys(name for item in self.items for name in item.audio))


def read(found: Survey, step: ShardStep, engine: Engine) -> Contents:
    contents = Contents()
    for shard, result in zip(found.shards, engine.stream(step, found.shards), strict=True):
        fields = json.loads(engine.store.get(result["fields"]))
        contents.left_out.update(fields["left_out"])
        contents.classes.update(fields["classes"])
        if result["damage"]:
            contents.damaged[shard.name] = result["damage"]
        if not any(result["audio"]):
            contents.tables += [] if result["damage"] else [shard.name]
            continue
        for (key, values), taken in zip(fields["rows"], result["audio"], strict=True):
            audio = {c: (f"{shard.name}/{n}" if n else shard.name, made) for c, (n, made) in taken.items()}
            contents.items.append(Item(shard, key, shard.split or "train", dict(values), audio))
    _refuse_packed_corpora(found, contents)
    if not contents.items and not contents.damaged:
        raise InputError(
            f"The shards of {found.tree.location} hold no audio; a column of paths is not followed. "
            "Choose other shards with `files` or `config`."
        )
    if found.loose:
        _join_entries(found.loose, contents)
        contents.absent += found.loose.absent if found.whole else []
    else:
        _join_tables(found, contents)
    if len({shard.split for shard in found.shards}) == 1:
        for item in contents.items:
            if isinstance(split := item.values.get("split"), str) and split.strip():
                item.split = split.strip()
    return contents


def _refuse_packed_corpora(found: Survey, contents: Contents) -> None:
    """Read as a shard, a corpus in a tar would lose its tables and transcripts."""
    silent = {item.shard.name for item in contents.items if not item.audio}
    if any(name.lower().endswith(SUBTITLES) for name in contents.left_out):
        silent.add(found.shards[0].name)
    tars = sorted(name for name in silent if kind_of(name) == "tar")
    if tars and tar_kind(found.tree, tars[0]) is TarKind.CORPUS:
        raise InputError(
            f"{tars[0]} is a packed corpus, not a shard of samples. Give that archive itself as the path, "
            "and leave out any `hashes` that pin it as a shard."
        )


def _join_entries(loose: Loose, contents: Contents) -> None:
    """One item for each entry. A file that two splits list is in both, for the audit to find."""
    held = {(item.shard.name, item.key): item for item in contents.items}
    # An AudioFolder's splits are its folders', as on the Hub. A manifest's are its own.
    own_splits = loose.corpus.layout != "audiofolder" and any(
        entry.row.get("split") for entry in loose.entries
    )
    items: dict[Any, Item] = {}
    for entry in loose.entries:
        name = entry.row["file_name"]
        cut = cut_of(entry)
        keys = (key_of(cut), *([] if cut[2] else [key_of((*cut[:2], None)), ""]))  # channel 0 of mono is all
        if item := next((held[name, key] for key in keys if (name, key) in held), None):
            used = {"file_name", *(TIMES if item.key else ()), *(["split"] if own_splits else [])}
            if loose.corpus.folders_may_be_speakers and entry.row.get("speaker") is None:
                used.add("speaker")
            values = {column: cell for column, cell in entry.row.items() if column not in used}
            split = (entry.row.get("split") or UNASSIGNED) if own_splits else item.split
            key = (item.name, entry.row.get("split"), item.key and values.get("uid"))
            if key in items:
                contents.repeated.append(f"{item.name} ({entry.place})")
            items.setdefault(key, replace(item, values=values, split=split))
    order = {key: index for index, key in enumerate(held)}
    contents.items = sorted(items.values(), key=lambda item: order[item.shard.name, item.key])


def _join_tables(found: Survey, contents: Contents) -> None:
    """Add the columns of the tables outside the shards: on the uid."""
    by_key = {str(item.values.get("uid", item.values.get(KEY, item.name))): item for item in contents.items}
    for name in found.tables:
        for key, record in _table_records(found, name):
            if item := by_key.get(key):
                item.values = record.values | item.values
                contents.left_out |= record.left_out
            elif found.whole:
                contents.absent.append(f"{key} (listed in {name})")


def _table_records(found: Survey, name: str) -> Iterator[tuple[str, Record]]:
    from seamline.sources.foreign.columnar import columnar_records

    path = found.tree.path(name)
    try:
        for record in columnar_records(path, "parquet"):
            if key := record.values.get("uid", record.values.get(KEY)):
                yield str(key), record
    except DamagedShard as error:
        raise InputError(f"{name} of {found.tree.location} {error}.") from None


def unused(found: Survey, contents: Contents) -> list[str]:
    """What a dataset offers beside its samples, in sentences."""
    notes = [f"{name} {reason}, and was left out." for name, reason in found.tree.passed.items()]
    if contents.repeated:
        notes.append(f"These are listed twice, and only their first row counts: {some(contents.repeated)}.")
    return [*notes, *(found.loose.corpus.notes if found.loose else ())]
