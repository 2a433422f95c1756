"""Find a dataset's files, in a folder or at one commit on the Hub."""

import os
import re
from dataclasses import asdict
from pathlib import Path

from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io.canonical import fingerprint
from seamline.release.places import File, HubFile, LocalFile, Place
from seamline.services.hub.remote import HubRepo, Listed, is_address, parse_address
from seamline.sources.layouts.tree import walk

COMMIT = re.compile(r"[0-9a-f]{40}")


def _listing(repo: HubRepo, commit: str, store: Store | None) -> dict[str, Listed]:
    """A commit never changes, so a pinned dataset is built again with no network.

    This is no step, since the provenance lists those, and a local copy must give the same release.
    """
    key = fingerprint(repo.endpoint, repo.name, commit)
    if store and (known := store.recall("dataset-files", key)):
        return {name: Listed(**each) for name, each in known.items()}
    listing = repo.files(commit)
    if store:
        store.remember("dataset-files", key, {name: asdict(each) for name, each in listing.items()})
    return listing


def _is_content(name: str) -> bool:
    pieces = name.split("/")
    return "\\" not in name and not any(not p or p.startswith(".") or p == "__MACOSX" for p in pieces)


def open_place(location: str, revision: str | None, store: Store | None) -> Place:
    if not is_address(location):
        return open_folder(Path(location))
    name, inline = parse_address(location)
    repo, revision = HubRepo(name), revision or inline
    commit = revision if revision and COMMIT.fullmatch(revision) else repo.commit(revision)
    listing = _listing(repo, commit, store)
    files: dict[str, File] = {
        path: HubFile(path, repo, commit, listing[path]) for path in sorted(listing) if _is_content(path)
    }
    return Place(f"hf://datasets/{name}", files, repo=name, revision=revision, commit=commit)


def open_folder(path: Path) -> Place:
    path = Path(os.path.abspath(path))  # noqa: PTH100 (a link keeps the name that the user gave it)
    if not os.path.exists(path):  # noqa: PTH110 (Path raises on a long name)
        raise InputError(f"{path} does not exist. For a dataset on the Hub, write hf://datasets/owner/name.")
    if not path.is_dir():
        return Place(path.name, {path.name: LocalFile(path.name, path)}, path.parent, path.name)
    names, passed = walk(path)
    passed |= {name: "has a backslash in its name" for name in names if not _is_content(name)}
    passed |= {name: "is a link to nothing" for name in names if not (path / name).is_file()}
    files: dict[str, File] = {name: LocalFile(name, path / name) for name in names if name not in passed}
    if path.parent.name == "snapshots" and COMMIT.fullmatch(path.name):
        repo = path.parents[1].name.removeprefix("datasets--").replace("--", "/")
        return Place(repo, files, path, revision=path.name, commit=path.name, refused=passed)
    return Place(path.name, files, path, refused=passed)
