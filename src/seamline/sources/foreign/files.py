"""Open a dataset's files. Unlike in the user's own corpus, nothing outside it is followed."""

import os
import re
from dataclasses import replace
from pathlib import Path

from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.io.files.listing import is_hidden, walk
from seamline.io.files.tree import absolute
from seamline.services.hub.remote import COMMIT, hub_tree, is_address


def open_dataset(location: str | Path, revision: str | None = None, store: Store | None = None) -> FileTree:
    if is_address(str(location)):
        tree = hub_tree(str(location), revision, store)
        return tree.subset(name for name in tree if not (is_hidden(name) or re.search(r"\\|^/|//", name)))
    path = absolute(location)
    if not os.path.exists(path):  # noqa: PTH110 (Path raises on a long name)
        raise InputError(f"{path} does not exist. For a dataset on the Hub, write hf://datasets/owner/name.")
    if not path.is_dir():
        return replace(FileTree.of(path.parent, path), location=path.name, listing=lambda: ([path.name], {}))
    names, passed = walk(path)
    passed |= {name: "has a backslash in its name" for name in names if "\\" in name}
    passed |= {name: "is a link to nothing" for name in names if not (path / name).is_file()}
    names = [name for name in names if name not in passed]
    tree = replace(FileTree.of(path), location=path.name, listing=lambda: (names, passed))
    if path.parent.name == "snapshots" and COMMIT.fullmatch(path.name):
        tree.location = path.parents[1].name.removeprefix("datasets--").replace("--", "/")
        tree.revision = tree.commit = path.name
    return tree
