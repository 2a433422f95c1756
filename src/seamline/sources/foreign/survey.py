"""Which of a dataset's files hold its samples, in which split, and which tables describe them."""

import json
import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from seamline.audio.decode import SUFFIXES
from seamline.errors import InputError, refuse_newer
from seamline.io.files import File, FileTree
from seamline.release.names import FORMAT_VERSION, LABELS, MANIFEST, PROVENANCE
from seamline.release.parsing import card as cards
from seamline.release.parsing.card import Card, matches
from seamline.sources.foreign.loose import Cut, Loose, read_loose
from seamline.sources.foreign.tars import SHARD_SUFFIXES
from seamline.sources.layouts.splits import split_in

KINDS = {
    "tar": SHARD_SUFFIXES,
    "parquet": (".parquet",),
    "arrow": (".arrow",),
    "audio": tuple(sorted(SUFFIXES)),
}
METADATA = ("metadata.csv", "metadata.tsv", "metadata.jsonl", "metadata.parquet")
# "TTS" alone proves nothing: many recorded corpora are meant for training it.
_SYNTHETIC = (
    r"\bsynthetic\b|\bsynthesi[sz]ed\b|\b(ai|machine|tts)-generated (audio|speech|voice)"
    r"|\b(audio|speech|voices?|clips?|utterances?|recordings?)\b.{0,30}\bgenerated (by|with|using)\b"
)
_DENIED = r"\b(no|not|non|never|nothing|none|without)\b[^.,;]{0,25}\b(synthe|generated)"


def kind_of(name: str) -> str | None:
    return next((kind for kind, suffixes in KINDS.items() if name.lower().endswith(suffixes)), None)


@dataclass(frozen=True)
class Shard:
    """A file of samples. A loose audio file is a shard of one."""

    name: str
    file: File
    sha256: str
    split: str | None
    cuts: tuple[Cut, ...] = ()  # of a loose file, where it is not one sample
    row: int | None = None  # of a loose file, its number in `ListingBuilder.kept`


@dataclass(frozen=True)
class Survey:
    tree: FileTree
    card: Card
    config: str | None
    shards: list[Shard]
    tables: list[str]  # further columns of the samples, outside the shards
    release: dict[str, Any] | None  # the provenance, where Seamline built the dataset
    whole: bool  # false where the user chose some of the files
    loose: Loose | None = None  # what describes loose audio files

    def only(self, shards: Mapping[int, Shard]) -> "Survey":
        """The survey narrowed to these loose files, by number, and the tables that describe them."""
        assert self.loose
        loose = self.loose.only({shard.name for shard in shards.values()})
        numbered = [replace(shard, row=number) for number, shard in shards.items()]
        return replace(self, shards=numbered, tables=loose.tables(), loose=loose)

    def pins(self) -> dict[str, str]:
        """The SHA-256 of every file that the samples, their splits and their labels come from."""
        others = [*self.tables, cards.NAME, *([LABELS, PROVENANCE] if self.release else [])]
        pins = {name: self.tree[name].sha256() for name in others if name in self.tree}
        return dict(sorted((pins | {shard.name: shard.sha256 for shard in self.shards}).items()))

    @property
    def release_sources(self) -> list[dict[str, Any]]:
        sources = (self.release or {}).get("sources")
        return [source for source in sources if isinstance(source, dict)] if isinstance(sources, list) else []

    def synthetic_signs(self) -> list[str]:
        """Where the dataset says that its audio is synthetic."""
        made = [
            source
            for source in self.release_sources
            if source.get("kind") == "generate" or source.get("synthetic")
        ]
        if made:
            return [f"{PROVENANCE} has a source of synthetic speech"]
        tags = [f"{cards.NAME} has the tag {tag}" for tag in self.card.values("tags") if "synthetic" in tag]
        said = [line for line in self.card.sentences(_SYNTHETIC) if not re.search(_DENIED, line, re.I)]
        return tags + [f'{cards.NAME} says "{line}"' for line in said]


def survey(
    tree: FileTree,
    config: str | None = None,
    patterns: Sequence[str] = (),
    layout: str | None = None,
    hashed: bool = True,
) -> Survey:
    """List a dataset's shards, splits and tables. Without `hashed`, no shard is fetched."""
    card = Card.parse(tree.path(cards.NAME).read_bytes()) if cards.NAME in tree else Card()
    release = _provenance(tree)
    if config and config not in card.configs:
        raise InputError(
            f"{tree.location} has no config {config!r}. It has: {', '.join(card.configs) or 'none'}."
        )
    config = config or card.default_config
    if config is None and card.configs and not patterns:
        raise InputError(f"{tree.location} has several configs. Choose one with `config`:", card.configs)

    # A release names each sample's split in its fields, and may keep its audio outside its default config.
    declared = [] if release or config is None else card.configs[config]
    candidates = [
        name for name in tree if kind_of(name) and (name == tree.chosen or not _is_table(name, tree))
    ]
    if release:
        candidates = [name for name in candidates if name.startswith(("data/", "parquet/"))]
    if patterns:
        chosen = [name for name in candidates if any(matches(name, glob) for glob in patterns)]
        if idle := [glob for glob in patterns if not any(matches(name, glob) for name in chosen)]:
            raise InputError(f"No shard of {tree.location} matches these patterns of `files`:", idle)
    else:
        listed = [name for name in tree if any(matches(name, pattern) for _, pattern in declared)]
        if declared and not listed:
            raise InputError(
                f"{tree.location} has none of the files of its config {config}:", [p for _, p in declared]
            )
        chosen = sorted(set(listed) & set(candidates)) or candidates
    # A dataset that holds its audio twice is read once.
    kind = next((kind for kind in KINDS if any(kind_of(name) == kind for name in chosen)), None)
    if kind is None:
        raise InputError(
            f"{tree.location} holds no WebDataset tars, Parquet or Arrow shards, or audio files. "
            "An archive is read only where `path` names it, and a loading script is never run."
        )
    chosen = [name for name in chosen if kind_of(name) == kind]
    whole = not patterns and not tree.chosen
    loose = read_loose(tree, chosen, layout) if kind == "audio" and not release else None
    cuts = loose.cuts() if loose else dict.fromkeys(chosen, ())
    if hashed and not tree.repo:  # the Hub lists its hashes, and the workers download from it
        tree.fetch(cuts)
    shards = [
        Shard(
            name,
            tree[name],
            tree[name].sha256() if hashed else "",
            None if release else _split(name, declared),
            cut,
        )
        for name, cut in cuts.items()
    ]
    tables = loose.tables() if loose else [] if release else _tables(chosen, kind, tree)
    return Survey(tree, card, config, shards, tables, release, whole, loose)


def _provenance(tree: FileTree) -> dict[str, Any] | None:
    if not {PROVENANCE, MANIFEST} <= tree.names:
        return None
    try:
        found = json.loads(tree.path(PROVENANCE).read_bytes())
    except (ValueError, RecursionError):
        return None
    if not isinstance(found, dict) or "builder" not in found or type(found.get("format_version")) is not int:
        return None
    refuse_newer(tree.location, found["format_version"], FORMAT_VERSION)
    return found


def _is_table(name: str, tree: FileTree) -> bool:
    beside_tar = name.endswith(".parquet") and name.removesuffix("parquet") + "tar" in tree
    return beside_tar or posixpath.basename(name) in (MANIFEST, *METADATA)


def _tables(chosen: list[str], kind: str, tree: FileTree) -> list[str]:
    if kind != "tar":
        return []
    beside = [name.removesuffix("tar") + "parquet" for name in chosen]
    return [name for name in beside if name in tree] or [MANIFEST] * (MANIFEST in tree)


def _split(name: str, declared: list[tuple[str | None, str]]) -> str | None:
    """The card's word for it, or else what the Hub reads in the name: the folders first."""
    if named := next((split for split, pattern in declared if split and matches(name, pattern)), None):
        return named
    return split_in(name)
