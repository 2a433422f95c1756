"""The .npz of embeddings, written and read without an object in memory for each of its entries.

`zipfile` keeps one. So the headers are packed here, to the same bytes. A file is read by position
where it is those very bytes, and any other is left to `zipfile`, as `numpy.load` would leave it.
"""

import io
import re
import struct
import zipfile
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import numpy as np

from seamline.release.parsing import Damage
from seamline.release.parsing.arrays import UNREADABLE, read_array

_LOCAL, _CENTRAL = struct.Struct("<4s5H3L2H"), struct.Struct("<4s6H3L5H2L")
_CRC_AT = 16  # in a central header
_DAY, _UNIX, _MODE = 33, 3 << 8, 0o644 << 16  # 1 January 1980: nothing of this machine is recorded
_PLAIN_NAMES = re.compile(r"[\w-]*", re.ASCII)


def _local(name: bytes, size: int, crc: int) -> bytes:
    return _LOCAL.pack(b"PK\3\4", 20, 0, 0, 0, _DAY, crc, size, size, len(name), 0) + name


def _central(name: bytes, size: int, crc: int, offset: int) -> bytes:
    version, extra = 20, b""
    if offset > zipfile.ZIP64_LIMIT:
        version, extra, offset = 45, struct.pack("<2HQ", 1, 8, offset), 0xFFFFFFFF
    sizes = (crc, size, size, len(name), len(extra))
    header = _CENTRAL.pack(b"PK\1\2", _UNIX | version, version, 0, 0, 0, _DAY, *sizes, 0, 0, 0, _MODE, offset)
    return header + name + extra


def _end(count: int, size: int, start: int) -> bytes:
    """What follows a directory of `size` bytes at `start`."""
    large = b""
    if count > zipfile.ZIP_FILECOUNT_LIMIT or max(size, start) > zipfile.ZIP64_LIMIT:
        large = struct.pack("<4sQ2H2L4Q", b"PK\6\6", 44, 45, 45, 0, 0, count, count, size, start)
        large += struct.pack("<4sLQL", b"PK\6\7", 0, start + size, 1)
    count, size, start = min(count, 0xFFFF), min(size, 0xFFFFFFFF), min(start, 0xFFFFFFFF)
    return large + struct.pack("<4s4H2LH", b"PK\5\6", 0, 0, count, count, size, start, 0)


def write_vectors(path: Path, arrays: Iterable[tuple[str, bytes]]) -> None:
    """`arrays` has each uid with its .npy file, in the manifest's order."""
    directory, count, offset = bytearray(), 0, 0
    with path.open("wb") as file:
        for uid, data in arrays:
            name, crc = f"{uid}.npy".encode("ascii"), zlib.crc32(data)
            directory += _central(name, len(data), crc, offset)
            offset += file.write(_local(name, len(data), crc)) + file.write(data)
            count += 1
        file.write(directory)
        file.write(_end(count, len(directory), offset))


class Vectors:
    """An .npz that nobody vouches for, which should hold an array of `shape` for each of `uids`."""

    def __init__(self, path: Path, shape: tuple[int, int], uids: Sequence[str]) -> None:
        self._path, self._shape, self._uids = path, shape, uids
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(header, {"descr": "<f4", "fortran_order": False, "shape": shape})
        self._header = header.getvalue()
        self._size = len(self._header) + 4 * shape[0] * shape[1]
        lengths = np.fromiter(map(len, uids), np.int64, len(uids)) + _LOCAL.size + len(".npy") + self._size
        self._offsets = np.concatenate([[0], lengths.cumsum()])
        self._crcs = self._directory() if _PLAIN_NAMES.fullmatch("".join(uids)) else None

    def _directory(self) -> np.ndarray | None:
        """Each entry's CRC, if the directory is the one that `write_vectors` gives."""
        crcs, start = np.zeros(len(self._uids), np.uint32), int(self._offsets[-1])
        with self._path.open("rb") as file:
            file.seek(start)
            for at, uid in enumerate(self._uids):
                found = file.read(_CENTRAL.size)
                crcs[at] = crc = int.from_bytes(found[_CRC_AT : _CRC_AT + 4], "little")
                expected = _central(f"{uid}.npy".encode(), self._size, crc, int(self._offsets[at]))
                if found + file.read(len(expected) - _CENTRAL.size) != expected:
                    return None
            end = _end(len(crcs), file.tell() - start, start)
            return crcs if file.read(len(end) + 1) == end else None

    @cached_property
    def _archive(self) -> zipfile.ZipFile:
        try:
            return zipfile.ZipFile(self._path)
        except UNREADABLE as error:
            raise Damage(f"is damaged: it cannot be read as a zip archive ({error})") from error

    def names(self) -> Iterator[tuple[str, int]] | None:
        """Each entry's name and how often it is stored. None where they are just the uids' own, once each."""
        return None if self._crcs is not None else iter(Counter(self._archive.namelist()).items())

    def read(self, uid: str, position: int | None) -> np.ndarray:
        """`position` is the uid's among `uids`, if it has one."""
        if self._crcs is not None and position is not None:
            crc = int(self._crcs[position])
            local = _local(f"{uid}.npy".encode(), self._size, crc)
            with self._path.open("rb", buffering=0) as file:
                file.seek(self._offsets[position])
                entry = file.read(len(local) + self._size)
            if entry.startswith(local + self._header) and zlib.crc32(entry[len(local) :]) == crc:
                return np.frombuffer(entry[len(local) + len(self._header) :], "<f4").reshape(self._shape)
        try:
            return read_array(self._archive, self._archive.getinfo(f"{uid}.npy"), self._shape)
        except KeyError:
            raise Damage("is missing") from None

    def close(self) -> None:
        if archive := vars(self).pop("_archive", None):
            archive.close()
