"""Find a model on the Hub or in a folder, and pin it: by its commit, or by the hashes of its files."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ValidationInfo

from seamline.errors import ServiceError
from seamline.io.canonical import file_sha256
from seamline.io.markup import code
from seamline.settings import recipe_folder

_HUB_ID = re.compile(r"(\w[\w.-]*/)?\w[\w.-]*", re.ASCII)
_COMMIT = re.compile(r"[0-9a-f]{40}")
# All but the weights of a transformers model: settings, vocabularies, chat templates and its own code.
_SMALL_FILES = ("*.json", "*.txt", "*.model", "*.jinja", "*.py")


def _hub_id_or_folder(value: str, info: ValidationInfo) -> str:
    if not value.strip() or "\0" in value:
        raise ValueError("should be a Hub id such as openai/whisper-tiny, or a folder")
    name = value.strip().replace("\\", "/")
    folder = recipe_folder(info) / Path(name).expanduser()
    if _HUB_ID.fullmatch(name) and not os.path.isdir(folder):  # noqa: PTH112 (Path raises on a long name)
        return name
    return os.path.abspath(folder)  # noqa: PTH100 (a link keeps the name that the user gave it)


def _revision(value: Any) -> Any:
    if not isinstance(value, str):
        raise ValueError("should be a commit, a branch or a tag, in quotes where it looks like a number")
    return value.strip().lower() if is_commit(value.strip().lower()) else value.strip()


# A Hub id stays as it is, and a folder becomes its absolute path. For a release, use `public_name`.
ModelName = Annotated[str, AfterValidator(_hub_id_or_folder)]
Revision = Annotated[str, BeforeValidator(_revision)]


def is_folder(model: str) -> bool:
    return Path(model).is_absolute()


def is_commit(revision: str | None) -> bool:
    return bool(revision and _COMMIT.fullmatch(revision))


def public_name(model: str) -> str:
    """What a release may say: the Hub id, or `./` and the folder's own name."""
    return f"./{Path(model).name}" if is_folder(model) else model


@dataclass(frozen=True)
class Located:
    """A model whose bytes are fixed. Small, hashable, and safe to send to a worker on another machine."""

    model: str
    patterns: tuple[str, ...]
    commit: str | None = None  # of a Hub model
    files: tuple[tuple[str, str], ...] = ()  # of a folder: each file's name and SHA-256

    @property
    def name(self) -> str:
        return public_name(self.model)

    @property
    def folder(self) -> Path:
        """Where the files lie on this machine. A worker that lacks a Hub model downloads the same commit."""
        if self.commit:
            return _snapshot(self.model, self.commit, self.patterns)
        if _hashes(Path(self.model), self.patterns) != self.files:
            raise ServiceError(
                f"The model in {self.model} changed during the build, or a worker cannot see it. "
                "Keep it on a file system that all workers share, and run the build again."
            )
        return Path(self.model)

    def pin(self) -> dict[str, Any]:
        """The model's name and commit or hashes, for the provenance and cache keys. It has no path."""
        if self.commit:
            return {"model": self.name, "revision": self.commit}
        return {"model": self.name, "files": dict(self.files)}

    def described(self) -> str:
        """Markdown, for a card."""
        return code(self.name) + (
            f" at `{self.commit[:12]}`" if self.commit else ", a folder pinned by its hashes"
        )

    def resolved(self) -> dict[str, str]:
        """The `model` and `revision` keys of a release's recipe."""
        return {"model": self.name, "revision": self.commit} if self.commit else {"model": self.name}


def locate(
    model: str, revision: str | None, patterns: Sequence[str] = ("*",), *, alternatives: str = ""
) -> Located:
    """Download or hash the files that match `patterns`. One with no wildcard names a file that must exist.

    A commit that is already downloaded needs no network. A folder is pinned by its hashes, whatever
    `revision` says. `alternatives` is a sentence that ends the error: what the recipe could say instead.
    """
    patterns = tuple(patterns)
    try:
        if is_folder(model):
            if not Path(model).is_dir():
                raise ServiceError(f"Cannot load the model {model}: there is no such folder.")
            folder = Path(model)
            found = Located(model, patterns, files=_hashes(folder, patterns))
        else:
            folder = _snapshot(model, revision, patterns)
            found = Located(model, patterns, commit=folder.name)
        if absent := _absent(folder, patterns):
            raise ServiceError(f"Cannot load the model {model}: it has no {', '.join(absent)}.")
    except ServiceError as error:
        raise ServiceError(f"{error.message} {alternatives}".strip()) from error
    return found


def locate_transformers(model: str, revision: str | None, *, alternatives: str = "") -> Located:
    """A model in the layout of transformers, with one copy of its weights: safetensors where it has them."""
    for weights in ("*.safetensors", "pytorch_model*.bin"):
        found = locate(model, revision, ("config.json", *_SMALL_FILES, weights), alternatives=alternatives)
        if _matching(found.folder, [weights]):
            return found
        revision = found.commit
    raise ServiceError(f"Cannot load the model {model}: it has no weights. {alternatives}".strip())


def downloaded_commit(located: Located) -> str | None:
    """The commit that a folder came from, where the Hub's client left a trace: in its name, or beside it."""
    folder = Path(located.model)
    trace = folder / ".cache/huggingface/download/config.json.metadata"
    commit = trace.read_text(errors="replace")[:40] if trace.is_file() else folder.name
    return commit if is_commit(commit) else None


def _matching(folder: Path, patterns: Sequence[str]) -> list[str]:
    """Hidden files, such as git's, and Python's own caches are no part of a model."""
    names = []
    for root, folders, files in os.walk(folder):
        folders[:] = [folder for folder in folders if not folder.startswith(".") and folder != "__pycache__"]
        names += [Path(root, file).relative_to(folder).as_posix() for file in files if file[0] != "."]
    return sorted(name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns))


def _absent(folder: Path, patterns: Sequence[str]) -> list[str]:
    return [
        pattern for pattern in patterns if not set(pattern) & set("*?[") and not (folder / pattern).is_file()
    ]


def _hashes(folder: Path, patterns: Sequence[str]) -> tuple[tuple[str, str], ...]:
    states = {name: (folder / name).stat() for name in _matching(folder, patterns)}
    return tuple(
        (name, _hash(folder / name, state.st_size, state.st_mtime_ns, state.st_ctime_ns))
        for name, state in states.items()
    )


@cache
def _hash(path: Path, *_state: int) -> str:
    return file_sha256(path)


@cache
def _snapshot(model: str, revision: str | None, patterns: tuple[str, ...]) -> Path:
    """Asked once in a process, so that a branch cannot move between two steps of a build."""
    from huggingface_hub import snapshot_download

    def download(offline: bool) -> Path:
        wanted = list(patterns)
        return Path(
            snapshot_download(model, revision=revision, allow_patterns=wanted, local_files_only=offline)
        )

    try:
        if is_commit(revision):
            try:
                folder = download(offline=True)
                # The last pattern is checked too: another program may have fetched only the small files.
                if not _absent(folder, patterns) and _matching(folder, patterns[-1:]):
                    return folder
            except FileNotFoundError:
                pass
        return download(offline=False)
    except Exception as error:  # the client raises its HTTP library's errors as well as its own
        cause = str(error).strip().splitlines()[0].rstrip(".") if str(error).strip() else type(error).__name__
        raise ServiceError(
            f"Cannot get the model {model}{f' at {revision}' if revision else ''} from the Hub ({cause}). "
            "Check its name, the network and your access to it, or set `model` to a folder that holds it."
        ) from error
