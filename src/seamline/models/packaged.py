"""A model that its makers ship inside their Python package. The package itself is never imported."""

from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path

from seamline.errors import InputError, ServiceError, install_hint
from seamline.io.canonical import file_sha256
from seamline.io.markup import code
from seamline.models.location import Located


@dataclass(frozen=True)
class Packaged(Located):
    """`model` is the package's name. It is pinned by its file's hash, and each worker finds its own."""

    inside: str = ""
    extra: str = ""

    @property
    def folder(self) -> Path:
        folder = _folder(self.model, self.inside, self.extra)
        if any(file_sha256(folder / name) != sha256 for name, sha256 in self.files):
            raise ServiceError(f"A worker has another version of {self.model}. Install the same one on all.")
        return folder

    def described(self) -> str:
        return f"from the package {code(self.model)}, pinned by its hash"

    def resolved(self) -> dict[str, str]:
        return {}


def _folder(package: str, inside: str, extra: str) -> Path:
    try:
        return Path(str(distribution(package).locate_file(inside)))
    except PackageNotFoundError:
        raise InputError(f"{package} comes with the extra seamline[{extra}]: {install_hint(extra)}") from None


def packaged(package: str, path: str, extra: str) -> Packaged:
    inside, _, name = path.rpartition("/")
    file = _folder(package, inside, extra) / name
    if not file.is_file():
        raise InputError(f"This version of {package} lacks {name}: {install_hint(extra)}")
    return Packaged(package, (name,), files=((name, file_sha256(file)),), inside=inside, extra=extra)
