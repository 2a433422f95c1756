"""What one commit must add and remove to turn the repository's head into the release."""

from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from seamline.io.canonical import file_sha256, sha256
from seamline.release import names
from seamline.release.parsing import Damage
from seamline.release.parsing.card import Card, matches
from seamline.release.parsing.documents import json_object
from seamline.release.sums import parse_sums
from seamline.services.hub.remote import HubRepo, Listed
from seamline.versions.publish.head import looks_like_release


@dataclass(frozen=True)
class Payload:
    """A verified release, and the SHA-256 of every file of it that goes to the Hub."""

    folder: Path
    files: dict[str, str]

    @classmethod
    def of(cls, folder: Path, sums: bytes) -> "Payload":
        files = {**parse_sums(sums), names.SUMS: sha256(sums)}
        if (folder / names.SIGNATURE).is_file():
            files[names.SIGNATURE] = file_sha256(folder / names.SIGNATURE)
        return cls(folder, files)

    @property
    def digest(self) -> str:
        return self.files[names.SUMS]

    def missing_from(self, tree: dict[str, Listed]) -> list[str]:
        """The files that the tree lacks, or lists with other content."""
        return [
            name
            for name, digest in sorted(self.files.items())
            if name not in tree or not tree[name].describes(self.folder / name, digest)
        ]


@dataclass(frozen=True)
class Changes:
    add: list[str]
    remove: list[str] = field(default_factory=list)  # of the previous release
    foreign: list[str] = field(default_factory=list)  # of neither release: they stay
    overwritten: list[str] = field(default_factory=list)  # of neither release, at a path of the new one
    intruders: list[str] = field(default_factory=list)  # foreign files that the card's configs would load
    follows_release: bool = False  # whether the head is a release, perhaps a damaged one
    same_release: bool = False  # whether it is this one


def find_changes(payload: Payload, repo: HubRepo, head: str) -> Changes:
    tree = repo.files(head)
    add = payload.missing_from(tree)
    previous = _previous_release(repo, head, tree)

    def belongs(name: str) -> bool:
        """A file that someone has changed since the previous release is theirs now."""
        return name in previous and previous[name] == (tree[name].sha256 or repo.sha256(head, name))

    others = [name for name in sorted(tree) if name not in payload.files and not names.is_unhashed(name)]
    remove = [name for name in others if belongs(name)]
    foreign = sorted(set(others) - set(remove))
    # A signature of this very release stays, although the folder lacks it.
    if previous and names.SUMS in add and names.SIGNATURE in tree.keys() - payload.files.keys():
        remove.append(names.SIGNATURE)
    replaced = [name for name in add if name in tree and not (previous and names.is_unhashed(name))]
    configs = Card.parse((payload.folder / names.CARD).read_bytes()).configs
    patterns = [pattern for config in configs.values() for _, pattern in config]
    # Where the list of hashes is damaged or gone, the other files say which release the head is.
    same = names.SUMS not in add or (not remove and all(map(names.is_unhashed, add)))
    return Changes(
        add,
        sorted(remove),
        foreign,
        [name for name in replaced if not belongs(name)],
        [name for name in foreign if any(matches(name, pattern) for pattern in patterns)],
        bool(previous) or looks_like_release(set(tree)),
        same and not looks_like_release(set(foreign)),
    )


def _previous_release(repo: HubRepo, head: str, tree: dict[str, Listed]) -> dict[str, str]:
    """The published release's hashes. Another tool's SHA256SUMS gives no right to delete."""
    if names.SUMS not in tree or names.PROVENANCE not in tree:
        return {}
    with suppress(Damage):
        provenance = json_object(repo.download(head, names.PROVENANCE, tree[names.PROVENANCE]).read_bytes())
        if {"format_version", "builder"} <= provenance.keys():
            return parse_sums(repo.download(head, names.SUMS, tree[names.SUMS]).read_bytes())
    return {}
