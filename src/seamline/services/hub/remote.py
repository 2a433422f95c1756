"""A dataset repository on the Hub: its address, its files and their hashes."""

import hashlib
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from seamline.engine.store import Store
from seamline.errors import CheckFailed, InputError
from seamline.io.canonical import file_sha256, fingerprint
from seamline.io.files import File, FileTree
from seamline.services.hub.calls import client_bars, hub_call

COMMIT = re.compile(r"[0-9a-f]{40}")
_WORTH_A_BAR = 20_000_000
_PREFIXES = ("hf://", "https://huggingface.co/", "https://hf.co/")
_NAME = r"\w(?:[\w.-]{0,94}\w)?"
_ADDRESS = re.compile(rf"(?P<repo>{_NAME}/{_NAME})(?:(?:@|/tree/)(?P<revision>\S+?))?/?", re.ASCII)


class WrongBytes(CheckFailed):
    """What the Hub sent is not what it lists."""


def is_address(text: str) -> bool:
    return text.strip().startswith(_PREFIXES) and "/resolve/" not in text  # which is one file's URL


def parse_address(text: str) -> tuple[str, str | None]:
    """The repository and the revision, from `hf://datasets/owner/name@revision`, its page or `owner/name`."""
    rest = text.strip()
    for prefix in _PREFIXES:
        rest = rest.removeprefix(prefix + "datasets/")
    match = _ADDRESS.fullmatch(rest)
    if not match or ".." in rest or "--" in match["repo"]:
        raise InputError(f"{text!r} does not name a Hub dataset. Write hf://datasets/owner/name.")
    return match["repo"], match["revision"] and unquote(match["revision"])


@dataclass(frozen=True)
class Listed:
    """A file as the Hub lists it. It gives the SHA-256 of large files only."""

    size: int
    git_id: str
    sha256: str | None

    def describes(self, path: Path, sha256: str | None = None) -> bool:
        """Pass the file's `sha256` where it is known, to save reading it."""
        if path.stat().st_size != self.size:
            return False
        if self.sha256:
            return self.sha256 == (sha256 or file_sha256(path))
        header = hashlib.new("sha1" if len(self.git_id) == 40 else "sha256", b"blob %d\0" % self.size)
        with path.open("rb") as file:
            return hashlib.file_digest(file, lambda: header).hexdigest() == self.git_id


def _endpoint() -> str:
    from huggingface_hub import constants

    return constants.ENDPOINT


@dataclass(frozen=True)
class HubRepo:
    name: str
    endpoint: str = field(default_factory=_endpoint)  # held, so that a worker asks the same Hub

    @property
    def api(self) -> Any:
        from huggingface_hub import HfApi

        return HfApi(endpoint=self.endpoint, library_name="seamline")

    def info(self, revision: str | None = None) -> Any:
        what = f"find {self.name}{f'@{revision}' if revision else ''} on the Hub"
        return hub_call(what, lambda: self.api.dataset_info(self.name, revision=revision, timeout=60))

    def commit(self, revision: str | None = None) -> str:
        return str(self.info(revision).sha)

    def files(self, commit: str) -> dict[str, Listed]:
        def listing() -> dict[str, Listed]:
            tree = self.api.list_repo_tree(self.name, recursive=True, revision=commit, repo_type="dataset")
            return {
                entry.path: Listed(entry.size, entry.blob_id, entry.lfs and entry.lfs.sha256)
                for entry in tree
                if hasattr(entry, "blob_id")
            }

        return hub_call(f"list the files of {self.name}", listing)

    def download(self, commit: str, name: str, listed: Listed) -> Path:
        """Into the client's cache, and checked: the client accepts any content of the right size."""

        def fetch(again: bool) -> Path:
            options = {"repo_type": "dataset", "revision": commit, "force_download": again}
            what = f"download {name} from {self.name}"
            with client_bars(listed.size > _WORTH_A_BAR):
                return Path(hub_call(what, lambda: self.api.hf_hub_download(self.name, name, **options)))

        if listed.describes(path := fetch(False)) or listed.describes(path := fetch(True)):
            return path
        raise WrongBytes(f"{name}: twice, what the Hub sent did not match the hash that it lists.")

    def sha256(self, commit: str, name: str) -> str:
        """Hash the bytes that a reader gets. They are streamed, and never stored."""
        from huggingface_hub import get_session, hf_hub_url
        from huggingface_hub.utils import build_hf_headers, hf_raise_for_status  # type: ignore[attr-defined]

        def stream() -> str:
            url = hf_hub_url(self.name, name, repo_type="dataset", revision=commit, endpoint=self.endpoint)
            digest = hashlib.sha256()
            with get_session().stream("GET", url, headers=build_hf_headers(), timeout=60) as response:
                hf_raise_for_status(response)
                for chunk in response.iter_bytes(1 << 20):
                    digest.update(chunk)
            return digest.hexdigest()

        return hub_call(f"read {name} from {self.name}", stream)


@dataclass(frozen=True)
class HubFile(File):
    name: str
    repo: HubRepo
    commit: str
    listed: Listed

    @property
    def size(self) -> int:
        return self.listed.size

    @property
    def needs_download(self) -> bool:
        return True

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
        """The hash that the Hub lists for a large file, which `fetch` checks. Others are downloaded."""
        return self.listed.sha256 or super().sha256()


def hub_tree(address: str, revision: str | None = None, store: Store | None = None) -> FileTree:
    """Every file at one commit, so that a branch that moves cannot mix two versions.

    A store remembers the listing, so that a pinned dataset is built again with no network.
    """
    name, inline = parse_address(address)
    repo, revision = HubRepo(name), revision or inline
    commit = revision if store and revision and COMMIT.fullmatch(revision) else repo.commit(revision)
    key = fingerprint(repo.endpoint, name, commit)
    if store and (known := store.recall("dataset-files", key)):
        files = {path: Listed(**listed) for path, listed in known.items()}
    else:
        files = repo.files(commit)
        if store:
            store.remember("dataset-files", key, {path: asdict(listed) for path, listed in files.items()})
    return FileTree(
        f"hf://datasets/{name}",
        lambda path: HubFile(path, repo, commit, files[path]),
        lambda: (sorted(files), {}),
        repo=name,
        revision=revision,
        commit=commit,
    )
