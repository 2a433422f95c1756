"""A release's files, in a folder or on the Hub. Hidden files count, and no link may lead out."""

import os
import stat
from dataclasses import replace
from pathlib import Path

from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.release import names
from seamline.services.hub.remote import hub_tree, is_address

_UNHASHED = (names.SUMS, names.SIGNATURE)


def check_unicode(folder: Path, remedy: str) -> None:
    """Arrow cannot open a path in a legacy encoding, and would blame the file."""
    if any("\ud800" <= character <= "\udfff" for character in str(folder.resolve())):
        raise InputError(f"The path {str(folder.resolve())!a} is not Unicode text. {remedy}.")


def locate(release: str | os.PathLike[str]) -> FileTree:
    if isinstance(release, str) and is_address(release):
        tree = hub_tree(release)
        unsafe = {
            name: "is not a safe path, and was not fetched" for name in tree if not names.is_inside(name)
        }
        found = [name for name in tree if name in _UNHASHED or not names.is_unhashed(name)]
        return replace(tree, listing=lambda: ([name for name in found if name not in unsafe], unsafe))
    if not (folder := Path(release)).is_dir():
        raise InputError(
            f"{folder} is not a folder. Give a release's folder, or hf://datasets/owner/name@revision."
        )
    check_unicode(folder, "Rename it, or move the release")
    homes = [root := folder.resolve()]
    # A snapshot in the Hub's cache is made of links to its repository's blobs, or to shared ones.
    if root.parent.name == "snapshots" and root.parents[1].name.startswith("datasets--"):
        homes += [(parent / "blobs").resolve() for parent in root.parents[1:3]]
    try:
        found = [*names.hashed_files(root), *(name for name in _UNHASHED if os.path.lexists(root / name))]
    except RecursionError:
        raise InputError(f"{folder} is not a release: its folders are nested too deeply.") from None
    unsafe = {name: fault for name in found if (fault := _fault(root / name, homes))}
    return replace(FileTree.of(root), listing=lambda: (sorted(set(found) - unsafe.keys()), unsafe))


def _fault(path: Path, homes: list[Path]) -> str | None:
    if stat.S_ISREG(path.lstat().st_mode):  # no folder on the way is a link
        return None
    target = Path(os.path.realpath(path))
    if not any(target.is_relative_to(home) for home in homes):
        return "is a link to something outside the release, and was not followed"
    if not target.exists():
        return "is a link to nothing"
    return None if target.is_file() else "is not a regular file, and was not opened"
