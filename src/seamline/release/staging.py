"""The one writer of output folders: releases, exports, heads, probes and rating packs.

The new files are written to a staging folder, flushed to the disk, and only then swapped in.
"""

import ctypes
import glob
import os
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from operator import eq
from pathlib import Path

from filelock import FileLock, Timeout

from seamline.engine.hashes import file_hashes
from seamline.engine.store import Store, default_cache
from seamline.errors import InputError
from seamline.io.canonical import file_sha256, sha256
from seamline.io.durable import flush, flush_tree
from seamline.io.progress import log
from seamline.release import in_place, names
from seamline.release.files import check_unicode
from seamline.release.sums import parse_sums

# A folder's own files, each with the hash that it was written with, or None if it may be replaced regardless.
OwnFiles = Mapping[str, str | None]


@dataclass(frozen=True)
class Product:
    """A kind of folder that we write. `own_files` gives None for a folder of any other kind."""

    noun: str
    own_files: Callable[[Path], OwnFiles | None]
    shared: bool = False  # the user may keep other files in it, so it is filled and never swapped
    option: str = "-o"
    advice: str = ""  # for a user who edited one of its files


def _listed(folder: Path) -> dict[str, str]:
    return parse_sums((folder / names.SUMS).read_bytes())


def summed_files(marker: str, folder: Path, remade: tuple[str, ...] = ()) -> OwnFiles | None:
    """The files that SHA256SUMS lists, if the file `marker` is ours.

    A changed file counts as someone's work, unless its suffix is in `remade`: then it counts as damage.
    """
    ours = (folder / marker).is_file() and b'"seamline"' in (folder / marker).read_bytes()
    if not (ours and (folder / names.SUMS).is_file()):
        return None
    files = {name: None if name.endswith(remade) else hashed for name, hashed in _listed(folder).items()}
    return {names.SIGNATURE: None, names.SUMS: None, **files}


RELEASE = Product(
    "a release",
    partial(summed_files, names.PROVENANCE, remade=(".tar", ".parquet", ".npz", ".flac", ".wav", ".png")),
    advice=f" Prose of your own for {names.CARD} belongs in a file that the recipe names with `card:`.",
)


def check_replaceable(output: Path, product: Product = RELEASE) -> list[str]:
    """Refuse a folder in which the product would erase someone's work. Return the files that it replaces."""
    option = product.option
    check_unicode(output, f"Give {option} another folder")
    if not output.exists() or in_place.is_interrupted(output):
        return []
    if not output.is_dir():
        raise InputError(f"{output} is a file. Give {option} a new or empty folder.")
    try:
        present = [name for name in names.hashed_files(output) if not name.startswith(in_place.PREFIX)]
    except PermissionError as error:  # such as a volume's lost+found
        raise InputError(
            f"{error.filename} cannot be read. Give {option} a new folder, such as {output}/new."
        ) from None
    found = {*present, *(name for name in (names.SIGNATURE, names.SUMS) if (output / name).exists())}
    if (own := product.own_files(output)) is None:
        if found:
            raise InputError(
                f"{output} is not empty and is not {product.noun}. Give {option} a new or empty folder."
            )
        return []
    if not product.shared and (foreign := sorted(found - own.keys())):
        raise InputError(f"Replacing {output} would delete files that are no part of it. Move them:", foreign)
    if edited := [name for name in present if own.get(name) and file_sha256(output / name) != own[name]]:
        raise InputError(
            f"Replacing {output} would erase changes made since it was written.{product.advice} "
            f"Move or delete these files, or give {option} another folder:",
            edited,
        )
    return [name for name in own if name in found]


def check_outside(output: Path, release: Path) -> None:
    if output.resolve().is_relative_to(release.resolve()):
        raise InputError(f"{output} lies in the release, which would no longer verify. Choose another place.")


def check_cache_outside(output: Path, cache: Path | None) -> None:
    if (root := (cache or default_cache()).resolve()).is_relative_to(output):
        raise InputError(
            f"The cache {root} lies inside the output {output}, which may hold nothing else. "
            "Give --cache and -o separate folders."
        )


def check_writable(output: Path) -> None:
    nearest = next(folder for folder in (output, *output.parents) if folder.exists())
    if not nearest.is_dir():
        raise InputError(f"{output} cannot be made, because {nearest} is a file.")
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise InputError(f"{nearest} is read-only. Give -o a folder that you may write to.")


def write_files(folder: Path, files: Iterable[tuple[str, bytes]]) -> None:
    for name, data in files:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


def write_sums(folder: Path, known: Mapping[str, str] | None = None) -> str:
    """Return the digest. Files whose hashes are `known` are not read again."""
    hashes = known or {}
    sums = "".join(
        f"{hashes.get(name) or file_sha256(folder / name)}  {name}\n"
        for name in sorted(names.hashed_files(folder))
    ).encode()
    (folder / names.SUMS).write_bytes(sums)
    return sha256(sums)


def listed(folder: Path) -> dict[str, str]:
    """What a folder's SHA256SUMS says, where it has one. Nothing is checked."""
    return (
        {n: h for n, h in _listed(folder).items() if names.is_inside(n)}
        if (folder / names.SUMS).is_file()
        else {}
    )


def is_intact(store: Store, output: Path, digest: str) -> bool:
    if not (output / names.SUMS).is_file() or file_sha256(output / names.SUMS) != digest:
        return False
    files = _listed(output)
    return all(map(eq, file_hashes(store, (str(output / name) for name in files)), files.values()))


def _sibling(output: Path, what: str) -> Path:
    return output.with_name(f".{output.name}.seamline-{what}")


def _exchange(first: Path, second: Path) -> bool:
    """Swap two folders in one step, where the system and the file system can."""
    library = ctypes.CDLL(None) if os.name == "posix" else None
    one, other = os.fsencode(first), os.fsencode(second)
    if library and hasattr(library, "renameat2"):
        return bool(library.renameat2(-100, one, -100, other, 2) == 0)  # AT_FDCWD, RENAME_EXCHANGE
    if library and hasattr(library, "renamex_np"):
        return bool(library.renamex_np(one, other, 2) == 0)  # RENAME_SWAP
    return False


def leftovers(output: Path) -> list[Path]:
    """The folders that a stopped build may have left beside the output."""
    staged = output.parent.glob(glob.escape(_sibling(output, "staging").name) + "-" + "?" * 32)
    return [_sibling(output, "previous"), *staged]


def tidy(output: Path) -> None:
    """Finish or undo a swap, even a killed build's, and keep what git and the Hub's client own."""
    in_place.tidy(output)
    previous = _sibling(output, "previous")
    if previous.exists() and not output.exists():
        previous.rename(output)
    for folder in leftovers(output):
        for name in names.CHECKOUT:
            if (folder / name).exists() and not (output / name).exists():
                (output / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).rename(output / name)
        shutil.rmtree(folder, ignore_errors=True)


@contextmanager
def _locked_beside(output: Path) -> Iterator[None]:
    output.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(_sibling(output, "lock"))
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another build that is writing %s", output)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def locked(output: Path, product: Product = RELEASE) -> Iterator[None]:
    fixed = in_place.is_needed(output)
    with in_place.locked(output) if fixed else _locked_beside(output):
        try:
            tidy(output)
            check_replaceable(output, product)
            yield
        finally:
            tidy(output)


@contextmanager
def staged(output: Path, product: Product = RELEASE, *, adding: bool = False) -> Iterator[Path]:
    """Yield an empty folder, whose files then replace the earlier product's. Use it while `locked`.

    With `adding`, the earlier files of a shared product stay.
    """
    # The name is never reused, because a killed build's workers may write on for a moment.
    name = f"staging-{uuid.uuid4().hex}"
    inside = in_place.is_needed(output) or (product.shared and output.exists())
    folder = output / (in_place.PREFIX + name) if inside else _sibling(output, name)
    folder.mkdir()
    if output.exists():  # before any file is in it, so that private data is never open to others
        _copy_access(output, folder)
    yield folder
    earlier = check_replaceable(output, product)
    if (output / names.SIGNATURE).is_file() and not product.shared:
        _keep_signature(folder, output)
    if inside:
        new = set(names.hashed_files(folder)).difference(earlier)
        if taken := sorted(name for name in new if (output / name).is_file()):
            raise InputError(
                f"Writing {output} would overwrite files that are no part of it. Move them:", taken
            )
        in_place.move_in(folder, output, [] if adding else earlier)
    else:
        _swap_in(folder, output)
    tidy(output)


@contextmanager
def writing(output: Path, product: Product, *, adding: bool = False) -> Iterator[Path]:
    """`locked`, and then `staged`."""
    check_writable(output := output.resolve())
    with locked(output, product), staged(output, product, adding=adding) as folder:
        yield folder


def _copy_access(source: Path, target: Path) -> None:
    """Owner, group, mode and access lists, as far as this user and this file system can set them."""
    if hasattr(os, "chown"):
        for owner in ((-1, source.stat().st_gid), (source.stat().st_uid, -1)):
            with suppress(OSError):
                os.chown(target, *owner)
    with suppress(PermissionError):  # a file system without modes
        shutil.copystat(source, target)


def _keep_signature(folder: Path, output: Path) -> None:
    if listed(output) == listed(folder):
        shutil.copyfile(output / names.SIGNATURE, folder / names.SIGNATURE)
    else:
        log.info("The previous release's signature does not fit this one: sign it again.")


def _swap_in(folder: Path, output: Path) -> None:
    """The files reach the disk before the swap, and the swap before `tidy` deletes the earlier ones."""
    flush_tree(folder)
    if not output.exists():
        folder.rename(output)
    elif not _exchange(folder, output):
        output.rename(_sibling(output, "previous"))
        folder.rename(output)
    flush(output.parent)
