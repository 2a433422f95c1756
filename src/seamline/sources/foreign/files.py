"""Open a dataset's files. Unlike in the user's own corpus, nothing outside it is followed."""

from dataclasses import replace

from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.io.files.listing import walk
from seamline.services.hub.remote import COMMIT
from seamline.services.locations import Location, Missing, name_of, open_tree
from seamline.sources.foreign.tars import TarKind, tar_kind


def open_dataset(
    location: Location, store: Store, revision: str | None = None, expected: str | None = None
) -> FileTree:
    """A folder, an archive or one shard. `expected` is a file that a recipe pins."""

    def is_shard(tree: FileTree) -> bool:
        return not expected and tar_kind(tree, str(tree.chosen)) in (TarKind.SHARD, TarKind.EITHER)

    try:
        tree = open_tree(location, store, expected, revision, is_shard)
    except Missing as error:
        raise InputError(
            f"{error.message} For a dataset on the Hub, write hf://datasets/owner/name."
        ) from None
    if shard := tree.chosen:
        return replace(tree, location=shard, listing=lambda: ([shard], {}))
    names, passed = walk(tree.root) if tree.root else tree.listing()
    passed = passed | {name: "has a backslash in its name" for name in names if "\\" in name}
    passed |= {name: "is a link to nothing" for name in names if tree.root and not tree.path(name).is_file()}
    names = [name for name in names if name not in passed]
    tree = replace(
        tree, location=tree.location if tree.repo else name_of(location), listing=lambda: (names, passed)
    )
    if (root := tree.root) and root.parent.name == "snapshots" and COMMIT.fullmatch(root.name):
        tree.location = root.parents[1].name.removeprefix("datasets--").replace("--", "/")
        tree.revision = tree.commit = root.name
    return tree
