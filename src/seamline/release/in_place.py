"""Fill a folder that cannot be swapped for another, such as a container's volume.

The new files are written inside it and then moved up. SHA256SUMS leaves first and arrives last, so the folder
never passes for whole in between, and the next run finishes a move that was killed.
"""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from seamline.io.progress import log
from seamline.release import names
from seamline.release.sums import parse_sums

PREFIX = ".seamline-"
_READY, _OLD_SUMS = f"{PREFIX}ready", f"{PREFIX}previous"


def is_needed(output: Path) -> bool:
    if os.name != "posix" or not output.is_dir():
        return False
    # is_mount() misses a folder that is bound from the same file system.
    mounted = output.is_mount() or any(
        str(output) == each.mountpoint for each in psutil.disk_partitions(True)
    )
    # A swap would leave the user's shell in a deleted folder.
    return mounted or not os.access(output.parent, os.W_OK) or output.samefile(".")


def is_interrupted(output: Path) -> bool:
    return (output / _READY).is_dir()


@contextmanager
def locked(output: Path) -> Iterator[None]:
    """The folder is its own lock: a lock file would be a foreign file in it."""
    import fcntl

    descriptor = os.open(output, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            log.info("Waiting for another build that is writing %s", output)
            fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


def move_in(folder: Path, output: Path) -> None:
    folder.rename(output / _READY)
    _finish(output)


def tidy(output: Path) -> None:
    if is_interrupted(output):
        _finish(output)
    for folder in output.glob(f"{PREFIX}staging-{'?' * 32}"):
        shutil.rmtree(folder, ignore_errors=True)


def _finish(output: Path) -> None:
    """Every step can be repeated."""
    ready, old = output / _READY, output / _OLD_SUMS
    if (ready / names.SUMS).exists():
        if (output / names.SUMS).exists():
            (output / names.SIGNATURE).unlink(missing_ok=True)
            (output / names.SUMS).replace(old)
        if old.exists():
            for name in parse_sums(old.read_bytes()).keys() & set(names.hashed_files(output)):
                (output / name).unlink()
                for parent in Path(name).parents[:-1]:
                    with suppress(OSError):  # not empty yet
                        (output / parent).rmdir()
            old.unlink()
        for name in [*names.hashed_files(ready), names.SIGNATURE, names.SUMS]:
            if (ready / name).exists():
                (output / name).parent.mkdir(parents=True, exist_ok=True)
                (ready / name).replace(output / name)
    shutil.rmtree(ready)
