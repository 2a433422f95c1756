"""The `mustard` source: one JSON object of annotations keyed by id, and a video or audio file for each id."""

import json
import posixpath
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any, Literal

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import Field, Row
from seamline.io.canonical import to_readable_json
from seamline.io.files import FileTree
from seamline.io.tables.columns import from_values
from seamline.io.tables.text import read_text
from seamline.sample_types import CLIPS
from seamline.services.locations import Location, RecipeLocation, open_tree
from seamline.sources.files import FileSource
from seamline.sources.source import SOURCES
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceFile, SourceListing, Span

_ANNOTATIONS = "annotations.json"
_CLIP_FOLDER = "utterances_final"


@SOURCES.register("mustard")
class Mustard(FileSource):
    kind: Literal["mustard"] = "mustard"
    audio: RecipeLocation | None = None
    """The folder to search for the clips. By default, the folder of the annotations file."""

    def locations(self, out: ListingBuilder) -> list[Location]:
        return [self.path, out.context.audio_folder or self.audio or self.path]

    def _annotated(self, out: ListingBuilder, store: Store) -> tuple[Path, dict[str, Row], FileTree]:
        if out.sample_type != CLIPS:
            raise InputError("The source kind `mustard` holds single utterances. Set `builder: clips`.")
        tree = open_tree(self.path, store)
        path = tree.path(tree.chosen) if tree.chosen else find_annotations(tree)
        if path is None:
            raise InputError(
                f"{tree.location} holds no annotations in MUStARD's layout, such as sarcasm_data.json."
            )
        elsewhere = out.context.audio_folder or self.audio
        return path, read_annotations(path), self.open_folder(elsewhere, store) if elsewhere else tree

    def named_files(self, out: ListingBuilder, store: Store) -> tuple[FileTree, list[str]]:
        _, entries, tree = self._annotated(out, store)
        return tree, list(_clip_names(tree, list(entries)).values())

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        path, entries, tree = self._annotated(out, engine.store)
        names = _clip_names(tree, list(entries))
        out.drop_from(entries.values(), needed=["utterance"])
        numbers = {key: number for number, key in out.kept(list(entries)).items()}
        entries, names = {key: entries[key] for key in numbers}, {key: names[key] for key in numbers}
        out.places = {name: f"{path.name}, entry {key}" for key, name in names.items()}
        files = self.hashed(out, engine, tree, names.values())

        columns = {
            name: from_values([entry.get(name) for entry in entries.values()], text=name == "speaker")
            for name in sorted({name for entry in entries.values() for name in entry} - {"utterance"})
        }
        out.extra_fields = [Field(name, kind, "From the annotations.") for name, (kind, _) in columns.items()]
        specs = []
        for index, (key, entry) in enumerate(entries.items()):
            span = Span(files.get(names[key]) or SourceFile.absent(names[key]), row=numbers[key])
            extra = {name: values[index] for name, (_, values) in columns.items()}
            row = {"uid": key, "text": entry["utterance"].strip() or None}
            specs.append(SampleSpec((span,), row, extra, out.places[names[key]]))

        out.contents.inputs[_ANNOTATIONS] = to_readable_json(entries)
        self.describe(out, "mustard", path=f"inputs/{_ANNOTATIONS}")
        out.card.method.append(
            "**Clips.** Each annotated utterance is one clip: the whole sound track of its file."
        )
        out.summary.notes.append(
            "MUStARD's own licence covers its annotations, not the television footage. "
            "Check your right to the audio before you publish it."
        )
        return out.finish(specs)


def _parse(path: Path) -> Any:
    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if twice := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
            raise InputError(f"{path} has these keys twice in one object:", twice)
        return dict(pairs)

    try:
        # NaN is how pandas writes an empty cell.
        return json.loads(read_text(path), object_pairs_hook=once, parse_constant=lambda _: None)
    except json.JSONDecodeError as error:
        raise InputError(f"{path} line {error.lineno}: not valid JSON ({error.msg}).") from None
    except (RecursionError, ValueError) as error:
        raise InputError(f"{path} is not JSON that can be read: {error}") from None


def read_annotations(path: Path) -> dict[str, Row]:
    data = _parse(path)
    if not isinstance(data, dict) or not data:
        raise InputError(f'{path} should be one object keyed by id, as in {{"1_60": {{"utterance": ...}}}}.')
    if faulty := [key for key, entry in data.items() if not _is_entry(entry)]:
        raise InputError(f"These entries of {path} have no text under `utterance`:", faulty)
    try:
        # Read back from our own spelling, so that a rebuild from inputs/ sees just what this build does.
        return dict(json.loads(to_readable_json(data)))
    except ValueError:
        raise InputError(f"{path} holds an infinite number or an escape that is not Unicode text.") from None


def _is_entry(entry: Any) -> bool:
    return isinstance(entry, dict) and isinstance(entry.get("utterance"), str)


def find_annotations(tree: FileTree) -> Path | None:
    """The chosen file, or the one at the tree's top or in its `data/`, if it has MUStARD's layout."""
    found = []
    for name in [tree.chosen] if tree.chosen else tree.others:
        if not name.lower().endswith(".json") or posixpath.dirname(name) not in ("", "data"):
            continue
        try:
            data = _parse(path := tree.path(name))
        except InputError:
            if posixpath.basename(name) == "sarcasm_data.json":
                raise
            continue
        if isinstance(data, dict) and any(map(_is_entry, data.values())):
            found.append(path)
    if len(found) > 1:
        raise InputError(
            f"{tree.location} has several files of annotations. Name one of them:", map(str, found)
        )
    return found[0] if found else None


def _clip_names(tree: FileTree, ids: list[str]) -> dict[str, str]:
    """Each id's file, from the subfolder that has the most. A missing one gets its expected name."""
    wanted = set(ids)
    by_folder: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in tree.audio:
        if (stem := Path(name).stem) in wanted:
            by_folder[posixpath.dirname(name)][stem].append(name)
    if not by_folder:
        raise InputError(
            f"{tree.location} holds no clip named after an id, such as {_CLIP_FOLDER}/{ids[0]}.mp4. "
            "The clips come apart from the annotations: give their folder as `source.audio`, "
            "or with --sources."
        )
    rank = {name: (posixpath.basename(name) == _CLIP_FOLDER, len(clips)) for name, clips in by_folder.items()}
    best = [name for name in rank if rank[name] == max(rank.values())]
    if len(best) > 1:
        raise InputError(
            f"Several folders in {tree.location} hold the clips. Set `source.audio` to one of:", best
        )
    found = by_folder[best[0]]
    if twice := [" and ".join(names) for names in found.values() if len(names) > 1]:
        raise InputError("These ids have several files. Keep one of each:", twice)
    return {key: found[key][0] if key in found else posixpath.join(best[0], f"{key}.mp4") for key in ids}
