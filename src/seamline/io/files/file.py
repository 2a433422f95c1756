"""One file of a tree. It is small, so that it can be sent to a worker."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path

from seamline.io.canonical import file_sha256


class File(ABC):
    @abstractmethod
    def fetch(self) -> Path:
        """A local path with its bytes, which ends in its name."""

    @property
    def size(self) -> int:
        return self.fetch().stat().st_size

    @property
    def needs_download(self) -> bool:
        return False

    def borrow(self) -> AbstractContextManager[Path]:
        """Like `fetch`, for a file that need not stay on the disk."""
        return nullcontext(self.fetch())

    def sha256(self) -> str:
        return file_sha256(self.fetch())


@dataclass(frozen=True)
class LocalFile(File):
    path: Path

    def fetch(self) -> Path:
        return self.path
