"""Read a tar, compressed or not, in one pass, and notice where it is cut short or damaged."""

import bz2
import gzip
import lzma
import tarfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

CHUNK = 1 << 20


class DamagedArchive(Exception):
    """The rest of it cannot be read. The message names no file: the caller knows which one it was."""


def _zstd(raw: Any) -> Any:
    import pyarrow as pa

    return pa.CompressedInputStream(raw, "zstd")


# tarfile's own gzip stream never checks the CRC.
_COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": _zstd,
}


def looks_like_tar(start: bytes) -> bool:
    return start[257:262] == b"ustar" or start.startswith(tuple(_COMPRESSIONS))


class _Header(tarfile.TarInfo):
    """tarfile takes a damaged or absent header for the archive's end, and the later members vanish."""

    @classmethod
    def fromtarfile(cls, tar: Any) -> Any:
        try:
            return super().fromtarfile(tar)
        except tarfile.HeaderError as error:
            if type(error).__name__ != "EOFHeaderError":
                raise DamagedArchive(f"cut short or damaged at byte {tar.offset:,} ({error})") from None
            if any(piece.strip(b"\0") for piece in iter(lambda: tar.fileobj.read(1 << 16), b"")):
                raise DamagedArchive(f"holds data after its end mark at byte {tar.offset:,}") from None
            raise


def _checked(read: Callable[[], Any]) -> Any:
    try:
        return read()
    except (
        tarfile.TarError,
        EOFError,
        zlib.error,
        lzma.LZMAError,
        OSError,
        ValueError,
        RecursionError,
    ) as error:
        if isinstance(error, OSError) and error.errno:  # the disk's fault, not the archive's
            raise
        raise DamagedArchive(f"cut short or damaged ({error})") from None


def _chunks(tar: tarfile.TarFile, member: tarfile.TarInfo) -> Iterator[bytes]:
    if file := tar.extractfile(member):
        yield from iter(partial(_checked, partial(file.read, CHUNK)), b"")


class _Watched:
    def __init__(self, raw: Any, watch: Callable[[int, int], None]) -> None:
        start, self.raw, self.watch, self.unpacked = raw.peek(512), raw, watch, 0
        found = (opener for magic, opener in _COMPRESSIONS.items() if start.startswith(magic))
        self.stream = raw if start[257:262] == b"ustar" else next(found, lambda raw: raw)(raw)

    def read(self, size: int) -> bytes:
        self.unpacked += len(data := self.stream.read(size))
        self.watch(self.raw.tell(), self.unpacked)
        return bytes(data)


def tar_members(
    path: Path, watch: Callable[[int, int], None] = lambda read, unpacked: None
) -> Iterator[tuple[tarfile.TarInfo, Iterator[bytes]]]:
    """Each member, with its bytes until the next one is asked for. `watch` is told how far the pass is."""
    with path.open("rb") as raw:
        stream: Any = _Watched(raw, watch)
        with _checked(
            lambda: tarfile.open(fileobj=stream, mode="r|", tarinfo=_Header, bufsize=1 << 16)
        ) as tar:
            while member := _checked(tar.next):
                yield member, _chunks(tar, member)
                tar.members.clear()  # it would keep millions
