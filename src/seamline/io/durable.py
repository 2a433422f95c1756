"""Flush files and folders to the disk, so that they survive a power cut."""

import errno
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO


def flush(path: Path) -> None:
    """Flush a file's bytes, or a folder's list of names."""
    if os.name != "posix" and path.is_dir():  # Windows cannot open a folder
        return
    try:
        descriptor = os.open(path, os.O_RDONLY if os.name == "posix" else os.O_RDWR)
    except PermissionError:  # a folder that may be written to but not listed
        return
    try:
        os.fsync(descriptor)
    except OSError as error:
        if error.errno not in (errno.EINVAL, errno.ENOTSUP):  # some network file systems cannot
            raise
    finally:
        os.close(descriptor)


def start_flush(file: BinaryIO) -> None:
    """Have the disk begin to write a file now, so that `flush` waits less for it later."""
    file.flush()
    with suppress(AttributeError, OSError):  # only a hint, which some systems lack
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def flush_tree(folder: Path) -> None:
    for path in [*folder.rglob("*"), folder]:
        flush(path)
