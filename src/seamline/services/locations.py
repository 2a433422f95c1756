"""Open a source wherever it lies: in a folder, in an archive, at a URL or on the Hub."""

import os
import posixpath
import re
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote, unquote

from pydantic import BeforeValidator, ValidationInfo

from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io.files import File, FileTree, LocalFile
from seamline.io.files.archives import Archive, is_archive
from seamline.io.files.listing import filter_names
from seamline.io.files.tree import absolute
from seamline.services.hub.remote import hub_tree, is_address, parse_address
from seamline.services.remote_files import public_url, remote_tree
from seamline.settings import Need, beside_recipe

Location = Path | str  # a URL is a string, since a path would lose one of its slashes
_SCHEME = re.compile(r"[a-z][a-z0-9+.-]+://", re.I)


class Missing(InputError):
    """No such path on this machine."""


def as_location(given: str | os.PathLike[str]) -> Location:
    if not (isinstance(given, str) and _SCHEME.match(url := given.strip())):
        return Path(given)
    return Path(unquote(url[7:].removeprefix("localhost"))) if url.lower().startswith("file://") else url


def _in_recipe(value: Any, info: ValidationInfo) -> Location:
    location = as_location(value) if isinstance(value, str) and "://" in value else value
    if not (isinstance(location, str) and _SCHEME.match(location)):
        return beside_recipe(location, info)
    try:
        if is_address(location):
            parse_address(location)
    except InputError as error:
        raise ValueError(error.message) from None
    return location


RecipeLocation = Annotated[Location, BeforeValidator(_in_recipe)]


def shown(location: Location) -> str:
    """A location without credentials, for messages."""
    return public_url(location) if isinstance(location, str) else str(location)


def name_of(location: Location) -> str:
    return (
        absolute(location).name
        if isinstance(location, Path)
        else posixpath.basename(unquote(shown(location)).rstrip("/"))
    )


def _path_and_query(url: str) -> tuple[str, str]:
    path, mark, query = url.partition("?")
    return (path, mark + query) if url.lower().startswith("http") else (url, "")


def below(location: Location, name: str) -> Location:
    """The location of a file or folder inside this one."""
    if isinstance(location, Path):
        return location / name
    path, query = _path_and_query(location)
    return f"{path.rstrip('/')}/{quote(name) if path.lower().startswith('http') else name}{query}"


def above(location: Location) -> Location:
    if isinstance(location, Path):
        return location.parent
    path, query = _path_and_query(location)
    return f"{path.rstrip('/').rpartition('/')[0]}/{query}"


def needs_of(location: Location) -> list[Need]:
    if isinstance(location, Path):
        return []
    if is_address(location):
        return [Need("service", f"the Hub, for {location}")]
    extras = [Need("extra", "s3")] if location.lower().startswith("s3") else []
    return [*extras, Need("service", f"the server of {shown(location)}")]


def _split(location: Location) -> tuple[Location, str] | None:
    """The archive that a location leads through, and the path inside it."""
    path, query = (location.as_posix(), "") if isinstance(location, Path) else _path_and_query(location)
    pieces = path.split("/")
    for end in range(1 if isinstance(location, Path) else 4, len(pieces)):
        outer, inner = "/".join(pieces[:end]), "/".join(pieces[end:]).strip("/")
        if is_archive(outer) and isinstance(location, str):
            return outer + query, unquote(inner) if path.lower().startswith("http") else inner
        if is_archive(outer) and Path(outer).is_file():
            return Path(outer), inner
    return None


def reach(location: Location, store: Store, revision: str | None = None) -> tuple[FileTree, str]:
    """Open no archive: give the folder, with the file that is named as `chosen`, and the path inside that."""
    if isinstance(location, str) and is_address(location):
        tree = hub_tree(location, revision, store)
        return replace(tree, listing=lambda: filter_names(tree)), ""
    try:
        if isinstance(location, str):
            return remote_tree(location, store.mirrors), ""
        if not os.path.exists(location):  # noqa: PTH110 (Path raises on a long name)
            raise Missing(f"{location} does not exist.")
        return FileTree.of(location) if location.is_dir() else FileTree.of(location.parent, location), ""
    except InputError:
        if not (found := _split(location)) or not (tree := reach(found[0], store)[0]).chosen:
            raise
        return tree, found[1]


def is_packed(tree: FileTree) -> bool:
    """Whether the file that was reached may be an archive. A download's address often has no suffix."""
    unnamed = not tree.root and posixpath.splitext(tree.chosen or "")[1] in ("", ".php")
    return bool(tree.chosen and (is_archive(tree.chosen) or unnamed))


def open_tree(
    location: Location,
    store: Store,
    expected: str | None = None,
    revision: str | None = None,
    is_shard: Callable[[FileTree], bool] = lambda tree: False,
) -> FileTree:
    """The files of a folder or an archive. For any other file, those around it, with that one `chosen`.

    In an archive, names start inside the folder that was packed, or else where the name `expected` is found.
    """
    tree, inner = reach(location, store, revision)
    if not (tree.chosen and is_packed(tree)) or (not inner and (expected == tree.chosen or is_shard(tree))):
        return tree
    name = str(Path(tree.location, tree.chosen)) if tree.root else f"{tree.location}/{tree.chosen}"
    archive = Archive(tree[tree.chosen], name, store.mirrors)
    top = archive.top()
    if inner:
        for path in (inner, top + inner):
            if path in archive.members:
                folder, slash, file = path.rpartition("/")
                return replace(archive.tree(folder + slash), chosen=file)
            if any(name.startswith(f"{path}/") for name in archive.members):
                return archive.tree(f"{path}/")
        raise InputError(f"{name} holds no {inner}.")
    if expected and top + expected not in archive.members:
        found = (
            name.removesuffix(expected) for name in archive.members if f"/{name}".endswith(f"/{expected}")
        )
        top = min(found, key=len, default=top)
    return archive.tree(top)


def with_table(tree: FileTree, table: Location, store: Store) -> FileTree:
    """The tree, with a table `chosen` that may lie anywhere."""
    if isinstance(table, str) or _split(table):
        home = open_tree(table, store)
        if not home.chosen:
            raise InputError(f"{shown(table)} is a folder, not a table.")
        whole = f"{home.location}/{home.chosen}"
        if (name := whole.removeprefix(f"{tree.location}/")) != whole and not tree.root:
            return replace(tree, chosen=name)
        table = home.path(home.chosen)
    if tree.root:
        return FileTree.of(tree.root, table)

    def file(name: str) -> File:
        return LocalFile(Path(name)) if Path(name).is_absolute() else tree[name]

    return replace(tree, file=file, chosen=absolute(table).as_posix())
