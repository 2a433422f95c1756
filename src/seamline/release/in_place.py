"""Fill a folder that cannot be swapped for another, such as a container's volume or a probe's folder.

The new files are written inside it and then moved up. SHA256SUMS leaves first and arrives last, so the folder
never passes for whole in between, and the next run finishes a move that was killed.
"""

import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from seamline.io.durable import flush, flush_tree
from seamline.io.progress import log
from seamline.release import names

PREFIX = ".seamline-"
_READY, _REPLACED = f"{PREFIX}ready", f"{PREFIX}replaced"


def is_needed(output: Path) -> bool:
    if os.name != "posix" or not output.is_dir():
        return False
    # is_mount() misses a folder that is bound from the same file system.
    mounted = output.is_mount() or any(
        str(output) == partition.mountpoint for partition in psutil.disk_partitions(True)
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


def move_in(folder: Path, output: Path, replaced: Sequence[str]) -> None:
    """Delete the files `replaced` in their order, and move the staged ones up."""
    (folder / _REPLACED).write_text(json.dumps(replaced))
    flush_tree(folder)
    folder.rename(output / _READY)
    flush(output)
    _finish(output)


def tidy(output: Path) -> None:
    if is_interrupted(output):
        _finish(output)
    for folder in output.glob(f"{PREFIX}staging-{'?' * 32}"):
        shutil.rmtree(folder, ignore_errors=True)


def _flush_parents(output: Path, files: Sequence[str]) -> None:
    for folder in {output / parent for name in files for parent in Path(name).parents}:
        if folder.is_dir():
            flush(folder)


def _finish(output: Path) -> None:
    """Every step can be repeated."""
    ready = output / _READY
    if (ready / _REPLACED).exists():
        replaced = list(filter(names.is_inside, json.loads((ready / _REPLACED).read_bytes())))
        for name in replaced:
            (output / name).unlink(missing_ok=True)
            for parent in Path(name).parents[:-1]:
                with suppress(OSError):  # not empty yet
                    (output / parent).rmdir()
        _flush_parents(output, replaced)
        (ready / _REPLACED).unlink()
        flush(ready)  # or the next run would delete new files of the same names
    staged = [
        name for name in [*names.hashed_files(ready), names.SIGNATURE, names.SUMS] if (ready / name).exists()
    ]
    for name in staged:
        (output / name).parent.mkdir(parents=True, exist_ok=True)
        (ready / name).replace(output / name)
    _flush_parents(output, staged)
    shutil.rmtree(ready)
