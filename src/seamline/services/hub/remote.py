"""A dataset repository on the Hub: its address, its files and their hashes."""

import hashlib
import re
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from seamline.errors import CheckFailed, InputError
from seamline.io.canonical import file_sha256
from seamline.services.hub.calls import client_bars, hub_call

_WORTH_A_BAR = 20_000_000
_PREFIXES = ("hf://", "https://huggingface.co/", "https://hf.co/")
_NAME = r"\w(?:[\w.-]{0,94}\w)?"
_ADDRESS = re.compile(rf"(?P<repo>{_NAME}/{_NAME})(?:(?:@|/tree/)(?P<revision>\S+?))?/?", re.ASCII)


class WrongBytes(CheckFailed):
    """What the Hub sent is not what it lists."""


def is_address(text: str) -> bool:
    return text.strip().startswith(_PREFIXES)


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
                each.path: Listed(each.size, each.blob_id, each.lfs and each.lfs.sha256)
                for each in tree
                if hasattr(each, "blob_id")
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
        """Of the bytes that a reader gets. They are streamed, and never stored."""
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
