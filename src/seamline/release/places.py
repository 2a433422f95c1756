"""Where a release or any other dataset lies. A folder and a commit on the Hub are read alike."""

import os
import stat
import tempfile
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from seamline.errors import InputError
from seamline.io.canonical import file_sha256
from seamline.release import names
from seamline.services.hub.calls import client_bars, hub_call
from seamline.services.hub.remote import HubRepo, Listed, is_address, parse_address

_UNHASHED = (names.SUMS, names.SIGNATURE)


@dataclass(frozen=True)
class LocalFile:
    name: str
    path: Path

    def borrow(self) -> AbstractContextManager[Path]:
        return nullcontext(self.path)

    @property
    def size(self) -> int:
        return self.path.stat().st_size

    def fetch(self) -> Path:
        return self.path

    def sha256(self) -> str:
        return file_sha256(self.path)


@dataclass(frozen=True)
class HubFile:
    name: str
    repo: HubRepo
    commit: str
    listed: Listed

    @property
    def size(self) -> int:
        return self.listed.size

    def fetch(self) -> Path:
        return self.repo.download(self.commit, self.name, self.listed)

    @contextmanager
    def borrow(self) -> Iterator[Path]:
        """Always from the Hub, never from the cache, and on the disk only while it is being read."""
        with tempfile.TemporaryDirectory(prefix="seamline-") as folder:
            # Without `cache_dir`, the client would copy what the user's cache holds.
            where = {"revision": self.commit, "local_dir": folder, "cache_dir": folder}
            download = partial(self.repo.api.hf_hub_download, self.repo.name, self.name, repo_type="dataset")
            with client_bars(wanted=False):
                path = hub_call(f"download {self.name} from {self.repo.name}", partial(download, **where))
            yield Path(path)

    def sha256(self) -> str:
        """With no download for a large file: `fetch` holds the bytes to this hash."""
        return self.listed.sha256 or file_sha256(self.fetch())


File = LocalFile | HubFile


@dataclass(frozen=True)
class Place:
    """`name` holds no absolute path. `only` is the one shard that the user pointed at, if they did."""

    name: str
    files: dict[str, File]
    folder: Path | None = None
    only: str | None = None
    repo: str | None = None
    revision: str | None = None  # as asked for
    commit: str | None = None
    refused: dict[str, str] = field(default_factory=dict)  # files that are not safe to open, and why


def check_unicode(folder: Path, remedy: str) -> None:
    """Arrow cannot open a path in a legacy encoding, and would blame the file."""
    if any("\ud800" <= each <= "\udfff" for each in str(folder.resolve())):
        raise InputError(f"The path {str(folder.resolve())!a} is not Unicode text. {remedy}.")


def locate(release: str | os.PathLike[str]) -> Place:
    """A release's files. A revision is resolved once, so a branch that moves cannot mix two releases."""
    if not (isinstance(release, str) and is_address(release)):
        return _folder(Path(release))
    name, revision = parse_address(release)
    commit = (repo := HubRepo(name)).commit(revision)
    place = Place(f"hf://datasets/{name}", {}, repo=name, revision=revision, commit=commit)
    for path, listed in repo.files(commit).items():
        if not names.is_inside(path):
            place.refused[path] = "is not a safe path, and was not fetched"
        elif path in _UNHASHED or not names.is_unhashed(path):
            place.files[path] = HubFile(path, repo, commit, listed)
    return place


def _folder(folder: Path) -> Place:
    if not folder.is_dir():
        raise InputError(
            f"{folder} is not a folder. Give a release's folder, or hf://datasets/owner/name@revision."
        )
    check_unicode(folder, "Rename it, or move the release")
    homes = [root := folder.resolve()]
    # A snapshot in the Hub's cache is made of links to its repository's blobs, or to shared ones.
    if root.parent.name == "snapshots" and root.parents[1].name.startswith("datasets--"):
        homes += [(each / "blobs").resolve() for each in root.parents[1:3]]
    try:
        found = [*names.hashed_files(root), *(each for each in _UNHASHED if os.path.lexists(root / each))]
    except RecursionError:
        raise InputError(f"{folder} is not a release: its folders are nested too deeply.") from None
    place = Place(root.name, {}, root)
    for name in found:
        if stat.S_ISREG((root / name).lstat().st_mode):  # no folder on the way is a link
            place.files[name] = LocalFile(name, root / name)
            continue
        target = Path(os.path.realpath(root / name))
        if not any(target.is_relative_to(home) for home in homes):
            place.refused[name] = "is a link to something outside the release, and was not followed"
        elif not target.exists():
            place.refused[name] = "is a link to nothing"
        elif not target.is_file():
            place.refused[name] = "is not a regular file, and was not opened"
        else:
            place.files[name] = LocalFile(name, root / name)
    return place
