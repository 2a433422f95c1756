"""`init`: look at a folder or a table, and write a short recipe that builds as it is."""

import json
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import chain, count
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from seamline.builders import curation
from seamline.engine.store import Store, default_cache
from seamline.errors import InputError, is_installed
from seamline.io.files import FileTree, is_audio
from seamline.io.files.archives import SUFFIX, is_archive
from seamline.io.files.tree import absolute
from seamline.io.markup import terminal
from seamline.licenses import license_id
from seamline.models.asr import Language
from seamline.sample_types import SAMPLE_TYPES
from seamline.services.hub.remote import is_address, parse_address
from seamline.services.locations import (
    Location,
    Missing,
    above,
    as_location,
    below,
    name_of,
    open_tree,
    shown,
)
from seamline.services.source_copies import source_name
from seamline.sources.advice import Advice, advise, lists_recordings
from seamline.sources.align.book import read_book
from seamline.sources.corpora import corpora_in
from seamline.sources.foreign.survey import kind_of
from seamline.sources.foreign.tars import TarKind, tar_kind
from seamline.sources.layouts.audiofolder import is_table
from seamline.sources.layouts.corpus import is_documentation, some
from seamline.sources.mustard import find_annotations
from seamline.sources.pairs import read_pairs

Sources = dict[str, tuple[str, Advice]]  # by name: the kind, and its keys with what was found
_STARTING_COUNT = 200
_GUESSED = "Naming the speakers is optional: the recipe has `diarize`, which guesses them from the voices."
_SHARDS = ("tar", "parquet", "arrow")
# For each choice: the speaker sensor, the encoder, and the library of each extra.
_MODELS = {
    "standard": ("ecapa", "clap", {"models": "transformers", "ecapa": "speechbrain"}),
    "whisper": ("spectral", "whisper", {"models": "transformers"}),
    "none": ("spectral", None, {}),
}


def _text(value: str) -> str:
    plain = re.fullmatch(r"[A-Za-z./][\w./-]*", value) and value.lower() not in ("true", "false", "null")
    return value if plain else json.dumps(value, ensure_ascii=False)


def _value(value: Any, home: Path) -> str:
    if value is None:
        return "null"
    if isinstance(value, dict):
        return (
            "{" + ", ".join(f"{_value(key, home)}: {_value(item, home)}" for key, item in value.items()) + "}"
        )
    if isinstance(value, list):
        return "[" + ", ".join(_value(item, home) for item in value) + "]"
    text = value if isinstance(value, str) else Path(os.path.relpath(value, home)).as_posix()
    if terminal(text) != text:
        raise InputError(
            f"The name {terminal(text)} is not plain Unicode text, so no recipe can hold it. Rename it."
        )
    return _text(text)


def _source_lines(kind: str, advice: Advice, license: str, home: Path) -> Iterator[str]:
    yield f"  kind: {kind}"
    for mark, keys in (("", advice.keys), ("# ", advice.offers)):
        for key, value in keys.items():
            remark = f"  # {advice.remarks[key]}" if key in advice.remarks else ""
            yield f"  {mark}{key}: {_value(value, home)}{remark}"
    yield f"  license: {license}"
    yield "  # credit: who made the audio, for the card"


def _list_lines(sources: Sources, license: str, home: Path) -> Iterator[str]:
    for name, (kind, advice) in sources.items():
        yield f"  - name: {_text(name)}  # {terminal(advice.found)}"
        yield from (f"  {line}" for line in _source_lines(kind, advice, license, home))


def _holds_shards(tree: FileTree) -> bool:
    if tree.chosen:
        return kind_of(tree.chosen) in ("tar", "arrow")
    if tree.is_release or tree.audio:
        return tree.is_release
    shards, archives = [name for name in tree if kind_of(name) in _SHARDS], list(filter(is_archive, tree))
    tars = [name for name in shards if is_archive(name) and not tree[name].needs_download]
    if archives and (not shards or (tars and tar_kind(tree, tars[0]) is TarKind.CORPUS)):
        raise InputError(f"{tree.location} holds archives, and no audio. Give one of them:", archives)
    return bool(shards)


def _open(source: Location) -> FileTree:
    def is_shard(tree: FileTree) -> bool:
        return tar_kind(tree, str(tree.chosen), to_the_end=False) is TarKind.SHARD

    try:
        return open_tree(source, Store(default_cache()), is_shard=is_shard)
    except Missing as error:
        raise InputError(f"{error.message} Give a folder of audio, or a table of pairs.") from None


def _detect_source(
    source: Location,
    tree: FileTree,
    builder: str | None,
    language: str | None,
    book: Path | None,
    others: Sequence[str] = (),
) -> tuple[str, str, Advice]:
    """The builder, the source's kind, and its keys with what was found."""
    if builder != "transitions" and (annotations := find_annotations(tree)):
        path = annotations if tree.root else source
        return "clips", "mustard", Advice({"path": path}, "annotations in MUStARD's layout")
    builder = builder or "transitions"
    if _holds_shards(tree):
        return builder, "dataset", Advice({"path": source}, "a dataset in shards")
    if tree.chosen and is_audio(tree.chosen):
        raise InputError(f"{shown(source)} is one audio file. Give the folder that holds your recordings.")
    folder = above(source) if tree.chosen else source
    top = [] if tree.chosen else [name for name in tree.others if "/" not in name]
    if builder != "clips" and "pairs.csv" in top and not any(map(is_table, top)):
        tree = replace(tree, chosen="pairs.csv")
    table = tree.chosen
    if table and builder != "clips" and Path(table).stem.lower() != "metadata" and not lists_recordings(tree):
        pairs = f"{len(read_pairs(tree.path(table)).rows)} pairs"
        return builder, "pairs", Advice({"path": below(folder, table)}, pairs)
    return builder, "recordings", advise(tree, folder, language, builder == "clips", book, others)


def _look_at_each(
    home: Location, tree: FileTree, builder: str, language: str | None, book: Path | None
) -> tuple[Sources, list[str]]:
    """The corpora in a folder of several, and notes on what is none."""
    sources: Sources = {}
    notes, children = [], corpora_in(tree, language)
    for child in children:
        location, others = (below(home, child), []) if child else (home, children[1:])
        try:
            own = _open(location) if child else tree
            if is_archive(child) and not (own.chosen or own.audio or _holds_shards(own)):
                raise InputError("It holds no audio.")
        except InputError as error:
            notes.append(f"{child} was left out. {error.message}")
            continue
        try:
            _, kind, advice = _detect_source(location, own, builder, language, book, others)
        except InputError as error:
            error.message = f"In {child or tree.location}: {error.message}"
            raise
        stem = source_name(name_of(location)) or "source"
        names = chain([stem], (f"{stem}-{number}" for number in count(2)))
        sources[next(name for name in names if name not in sources)] = kind, advice
    inside = tuple(f"{child}/" for child in children)
    rest = [
        name for name in tree if not (name in children or name.startswith(inside) or is_documentation(name))
    ]
    if rest and "" not in children:
        notes.append(f"These files are part of no source, and were not read: {some(rest, 5)}.")
    notes += [
        f"{name} {reason}, and was left out."
        for name, reason in tree.passed.items()
        if not name.startswith(inside)
    ]
    return sources if len(sources) > 1 else {}, notes


def _of_all(sources: Sources, notes: list[str], license: str) -> Advice:
    """What the recipe and its user need to know of the sources together."""
    advices = {name: advice for name, (_, advice) in sources.items()}
    notes = [f"{name}: {note}" for name, advice in advices.items() for note in advice.notes] + notes
    notes.append(f"Every source was given the licence {license}. Correct those that have another.")
    names = Counter(speaker for advice in advices.values() for speaker in advice.speakers)
    if shared := sorted(speaker for speaker, times in names.items() if times > 1):
        notes.append(
            f"Several sources have speakers called {some(shared, 3)}, and each counts as another person. "
            "If they are the same people, read those corpora as one source, or a split by speaker will leak."
        )
    return Advice(
        {},
        f"{len(sources)} sources: {', '.join(sources)}",
        notes,
        [f"{name}/{file}" for name, advice in advices.items() for file in advice.unread],
        speakers=frozenset(f"{name}/{who}" for name, advice in advices.items() for who in advice.speakers),
        unsplit=all(advice.unsplit for advice in advices.values()),
        nameless=any(advice.nameless for advice in advices.values()),
        audio={key: value for advice in advices.values() for key, value in advice.audio.items()},
        cutters=sorted({cutter for advice in advices.values() for cutter in advice.cutters}),
    )


def init(
    source: str | os.PathLike[str],
    *,
    license: str,
    output: str | os.PathLike[str] | None = None,
    builder: str | None = None,
    models: str = "standard",
    curate: bool = False,
    language: str | None = None,
    text: str | os.PathLike[str] | None = None,
) -> dict[str, Any]:
    """Write a recipe to `output` (by default `<name>.yaml`), and return what `init --json` prints."""
    if models not in _MODELS or builder not in (None, *SAMPLE_TYPES):
        raise InputError(
            f"--models is one of {', '.join(_MODELS)}, and --builder one of {', '.join(SAMPLE_TYPES)}."
        )
    try:
        license = license_id(license)
    except ValueError as error:
        raise InputError(f"--license: {error}.") from None
    if text:
        if models == "none":
            raise InputError("--text needs a speech recogniser. Leave out --models none.")
        curate = True
        read_book(book := Path(os.path.abspath(text)))  # noqa: PTH100
    if curate and (builder := builder or "clips") != "clips":
        raise InputError("--curate makes clips. Leave out --builder, or say --builder clips.")
    try:
        language = language and TypeAdapter(Language).validate_python(language)
    except ValueError:
        raise InputError(f"--language is a code such as en or de, not {language!r}.") from None
    origin = as_location(source)
    origin = absolute(origin) if isinstance(origin, Path) else origin
    several: Sources = {}
    if is_address(str(source)):
        stem = parse_address(str(source))[0].split("/")[-1]
        builder, kind, advice = (
            builder or "transitions",
            "dataset",
            Advice({"path": str(source)}, "a Hub address"),
        )
    else:
        tree, spoken = _open(origin), (language, book if text else None)
        several, notes = _look_at_each(origin, tree, builder or "transitions", *spoken)
        if several:
            builder, kind, advice = builder or "transitions", "recordings", _of_all(several, notes, license)
        else:
            builder, kind, advice = _detect_source(origin, tree, builder, *spoken)
        stem = SUFFIX.sub("", name_of(above(origin) if tree.chosen and kind != "pairs" else origin))
        stem = Path(stem).stem if kind == "pairs" else stem
    name = "-".join(filter(None, [re.sub(r"[^a-z0-9]+", "-", stem.lower()).strip("-")[:80], builder]))
    recipe = Path(output or f"{name}.yaml")
    speaker, encoder, extras = _MODELS[models]
    extras = {
        extra: module for extra, module in extras.items() if builder == "transitions" or extra != "ecapa"
    }
    if curate and encoder:
        extras = curation.EXTRAS
    home = recipe.resolve().parent
    without_language = "without it, Whisper guesses" if curate else "for the card"
    if text or "align" in advice.cutters:
        without_language = "without it, the text must be English"

    lines = [
        f"# For {terminal(advice.found)}. Paths are relative to this file.",
        *([f"# It needs the extras: {', '.join(extras)}."] if extras else []),
        f"name: {_text(name)}",
        f"builder: {builder}",
        f"license: {license}",
        f"language: {json.dumps(language)}" if language else f"# language: en  # {without_language}",
        "seed: 0",
        "source:",
        *(_list_lines(several, license, home) if several else _source_lines(kind, advice, license, home)),
    ]
    if advice.audio:
        lines.append(f"audio: {_value(advice.audio, home)}  # `mix` would average the channels")
    if builder == "transitions":
        # Three arms per recording soon add up, and an encoder takes its time over each.
        limited = encoder and kind == "recordings"
        lines.append(f"speaker: {{kind: {speaker}}}")
        lines.append(
            f"{'' if limited else '# '}select: {{count: {_STARTING_COUNT}}}  # without it, all are kept"
        )
    read_aloud = [name for name, (_, own) in several.items() if "align" in own.cutters]
    align = f"text: {_value(book, home)}" if text else f"sources: {_value(read_aloud, home)}" * bool(several)
    if curate:
        lines += curation.lines(bool(encoder), align, advice.cutters)
    else:
        lines += curation.cutting_lines(bool(encoder), align, advice.cutters)
        if encoder:
            lines.append(f"embed: {{kind: {encoder}}}")
    offer = f"# split: {{by: {'task' if kind == 'pairs' else 'speaker'}, test: 0.2}}"
    lines.append((curate and curation.split_line(advice, bool(encoder))) or offer)
    lines.append("# labels: [{path: ratings.csv, by: human}]")
    lines.append("# citation: {authors: [Your Name], year: 2026}  # for the card")
    content = "\n".join([*lines, ""]).encode()

    if recipe.exists() and (recipe.is_dir() or recipe.read_bytes() != content):
        raise InputError(f"{recipe} exists already. Remove it, or choose another name with -o.")
    home.mkdir(parents=True, exist_ok=True)
    if shown(origin) != str(origin):  # the URL has a password or a signature
        recipe.touch(0o600)
    recipe.write_bytes(content)
    missing = [extra for extra, module in extras.items() if not is_installed(module)]
    return {
        "recipe": str(recipe),
        "name": name,
        "found": advice.found,
        "notes": [*advice.notes, *([_GUESSED] if curate and encoder and advice.nameless else [])],
        "unread": advice.unread,
        "extras": list(extras),
        "missing_extras": missing,
    }
