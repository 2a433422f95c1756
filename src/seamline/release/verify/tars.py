"""Walk a tar as its readers do, but notice what they pass over in silence."""

import hashlib
import io
import os
import re
import tarfile
from collections.abc import Callable, Iterator
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

from seamline.pipeline.findings import show
from seamline.release import names
from seamline.release.parsing import Damage

BLOCK = tarfile.BLOCKSIZE
_MAX_HEADER_BYTES = 16 * BLOCK
_CHUNK = 1 << 20

# A header as the writer makes it: all but the name, the size and the checksum are those of an empty one.
_EMPTY = tarfile.TarInfo("").tobuf(tarfile.PAX_FORMAT)
_PLAIN = re.compile(
    rb"(?s)(.{100})%b([0-7]{11})\x00%b([0-7]{6})\x00 %b"
    % tuple(re.escape(padding) for padding in (_EMPTY[100:124], _EMPTY[136:148], _EMPTY[156:]))
)
_PLAIN_NAME = re.compile(rb"[\w-][\w.-]*")
_CONSTANT_SUM = int(_EMPTY[148:154], 8) - sum(_EMPTY[124:135])


class _Headers(io.FileIO):
    """The file as `tarfile` sees it, which allocates whatever an extended header declares."""

    def __init__(self, path: Path, start: int) -> None:
        super().__init__(path)
        self.seek(start)

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= _MAX_HEADER_BYTES:
            raise Damage(f"the header before byte {self.tell():,} declares an absurd size ({size} bytes)")
        return super().read(size)


class Member(NamedTuple):
    """`<key>.<suffix>`, whose first header is at `offset` and whose data are at `start`."""

    key: str
    suffix: str
    offset: int
    start: int
    size: int
    file: BinaryIO

    def read(self) -> bytes:
        self.file.seek(self.start)
        return self.file.read(self.size)

    def sha256(self) -> str:
        digest = hashlib.sha256()
        self.file.seek(self.start)
        for done in range(0, self.size, _CHUNK):
            digest.update(self.file.read(min(_CHUNK, self.size - done)))
        return digest.hexdigest()


def tar_samples(path: Path, report: Callable[[str], None]) -> Iterator[tuple[str, list[Member]]]:
    """Each run of members with one key, as WebDataset groups them."""
    with path.open("rb") as file:
        for key, members in groupby(_members(path, file, report), lambda member: member.key):
            yield key, list(members)


def _plain_header(block: bytes) -> tuple[str, int] | None:
    """The name and size that `tarfile` would read, in a tenth of its time."""
    if not ((match := _PLAIN.fullmatch(block)) and _PLAIN_NAME.fullmatch(name := match[1].rstrip(b"\0"))):
        return None
    is_whole = _CONSTANT_SUM + sum(name) + sum(match[2]) == int(match[3], 8)
    return (name.decode(), int(match[2], 8)) if is_whole else None


def _members(path: Path, file: BinaryIO, report: Callable[[str], None]) -> Iterator[Member]:
    length, end, last = os.fstat(file.fileno()).st_size, 0, "the start"
    while (header := _plain_header(file.read(BLOCK))) and header[1] <= length - end - BLOCK:
        last, size = header
        key, _, suffix = last.partition(".")
        yield Member(key, suffix, end, end + BLOCK, size, file)
        end = file.seek(end + BLOCK + size + -size % BLOCK)
    try:
        # `ignore_zeros` carries on past a bad header, so the samples after it are checked too.
        with (
            _Headers(path, end) as headers,
            tarfile.open(fileobj=headers, mode="r:", ignore_zeros=True) as tar,
        ):
            for info in tar:
                if info.offset != end:
                    report(
                        f"a damaged header at byte {end:,}, after {last}, ends the tar early for its readers"
                    )
                if not 0 <= info.size <= length - info.offset_data:
                    report(
                        f"is cut short inside {info.name}, or declares an absurd size for it: "
                        f"{info.size:,} bytes, where {length - info.offset_data:,} remain"
                    )
                    return
                end, last = tar.offset, info.name
                if not names.is_inside(info.name):
                    report(f"the member {show(info.name)} is a path outside the release")
                elif not info.isreg() or info.issparse():
                    report(f"the member {show(info.name)} is not a regular file")
                else:
                    key, _, suffix = info.name.partition(".")
                    yield Member(key, suffix, info.offset, info.offset_data, info.size, file)
    except Damage as damage:
        report(str(damage))
        return
    except (tarfile.TarError, ValueError, IndexError, OverflowError, RecursionError) as error:
        report(f"is cut short or damaged after {last} ({error})")
        return
    file.seek(end)
    if length - end < 2 * BLOCK:
        report(f"is cut short after {last}: it lacks the two empty blocks that end a tar")
    elif any(chunk.strip(b"\0") for chunk in iter(lambda: file.read(_CHUNK), b"")):
        report(f"a damaged header or stray data follows {last}, from byte {end:,}")
