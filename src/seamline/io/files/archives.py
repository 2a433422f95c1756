"""A zip or a tar as a tree. A zip's members are unpacked as they are needed, and a tar's in one pass."""

import lzma
import posixpath
import re
import stat
import threading
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.io import progress
from seamline.io.files.file import File
from seamline.io.files.listing import is_hidden, is_inside
from seamline.io.files.mirror import Copy, Mirror, digest
from seamline.io.files.tar import CHUNK, DamagedArchive, looks_like_tar, tar_members
from seamline.io.files.tree import FileTree

SUFFIX = re.compile(r"\.(zip|tar(\.(gz|bz2|xz|zst))?|tgz|tbz2?|txz|tzst|7z|rar)$", re.I)
MOST_GROWTH, ALWAYS_ALLOWED = 100, 256 << 20
_MOST_LINKS = 40
# A folder with such a name says something about the corpus, so it is not just what was packed.
_MEANINGFUL = re.compile(
    r"(.*[-_. ])?(train(ing)?|dev|val|valid(ation)?|test(ing)?|eval(uation)?)([-_. \d].*)?|wavs?|audio|clips",
    re.I,
)


def is_archive(name: str) -> bool:
    return bool(SUFFIX.search(name))


class _Member(Copy):
    def __init__(
        self, mirror: Mirror, name: str, version: str, size: int, unpack: Callable[..., None]
    ) -> None:
        super().__init__(mirror, name)
        self.version, self._size, self._unpack = version, size, unpack

    def state(self) -> tuple[str, int]:
        return self.version, self._size

    def copy(self) -> None:
        self._unpack(self)


class Archive:
    """No link is ever made on the disk: one to a file inside the archive becomes a copy of that file."""

    def __init__(self, file: File, location: str, cache: Path) -> None:
        self.file, self.path, self.location = file, file.fetch(), location
        state = self.path.stat()
        self.version = digest(state.st_size, state.st_mtime_ns, state.st_ctime_ns, state.st_ino)
        self.limit = max(ALWAYS_ALLOWED, MOST_GROWTH * state.st_size)
        self.mirror = Mirror(cache, str(self.path.resolve()), self.path.name)
        self.members: dict[str, File] = {}
        self.passed: dict[str, str] = {}
        self.has_root = False  # it lists `./`, so it was packed from inside its folder
        self._one_pass = threading.Lock()
        with self.path.open("rb") as raw, self._explained():
            start = raw.read(512)
            if not looks_like_tar(start) and (start[:2] == b"PK" or zipfile.is_zipfile(raw)):
                links = self._list_zip()
            elif looks_like_tar(start) or self.path.suffix.lower() == ".tar":
                links = self._list_tar()
            else:
                what = "a web page" if start.lstrip()[:1] == b"<" else "another kind of file"
                raise InputError(
                    f"{location} is not a folder, a zip or a tar, but {what}. "
                    "Unpack any other archive, and give its folder."
                )
        self._follow(links)
        self.mirror.keep_only(self.members, location)

    def tree(self, top: str) -> FileTree:
        """The tree of the folder `top`, which ends in a slash or is empty."""
        files = {name.removeprefix(top): file for name, file in self.members.items() if name.startswith(top)}
        passed = {name.removeprefix(top): why for name, why in self.passed.items() if name.startswith(top)}
        return FileTree.listed(f"{self.location}/{top}".rstrip("/"), files, passed)

    def top(self) -> str:
        """The folder that was packed, if all lies in one, with its slash."""
        tops = {"".join(name.partition("/")[:2]) for name in self.members if not is_hidden(name)}
        top = tops.pop() if len(tops) == 1 and not self.has_root else ""
        named_for_it = top[:-1].lower() == SUFFIX.sub("", self.path.name).lower()
        return top if top.endswith("/") and (named_for_it or not _MEANINGFUL.fullmatch(top[:-1])) else ""

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (
            DamagedArchive,
            zipfile.BadZipFile,
            zlib.error,
            lzma.LZMAError,
            EOFError,
            UnicodeError,
        ) as error:
            if isinstance(self.file, Copy):
                self.path.unlink(missing_ok=True)  # the next download may be whole
            raise InputError(
                f"{self.location} is damaged or incomplete: {error}. Get a new copy of it."
            ) from None
        except NotImplementedError as error:
            raise InputError(
                f"{self.location} cannot be read ({error}). Unpack it, and give its folder."
            ) from None
        except (FileExistsError, NotADirectoryError, IsADirectoryError):
            raise InputError(
                f"{self.location} uses one name for a file and a folder, or an earlier version did. "
                "Pack it again, or run `seamline cache --prune`."
            ) from None

    def _check_size(self, unpacked: int) -> None:
        if unpacked > self.limit:
            raise InputError(
                f"{self.location} unpacks to more than {self.limit / 2**20:,.0f} MiB. The limit is "
                f"{MOST_GROWTH} times an archive's size, or {ALWAYS_ALLOWED >> 20} MiB if that is more. "
                "If you trust it, unpack it and give its folder."
            )

    def _leaves(self, what: str) -> InputError:
        return InputError(
            f"{self.location} holds {what}, which leads out of the archive. Pack it without that."
        )

    def _name(self, stored: str) -> str:
        name = "/".join(piece for piece in stored.split("/") if piece not in ("", "."))
        if stored.startswith("/") or (name and not is_inside(name)):
            raise self._leaves(ascii(stored))
        return name

    def _list_zip(self) -> dict[str, str]:
        try:
            self._zip, links = zipfile.ZipFile(self.path), {}
        except (OSError, ValueError) as error:  # it seeks to wherever the damaged index says
            raise DamagedArchive(str(error)) from None
        # zipfile stops early at a damaged index, and the later members vanish.
        with self.path.open("rb") as raw:
            raw.seek(max(0, self.path.stat().st_size - (1 << 17)))
            declared = int.from_bytes(raw.read().rpartition(b"PK\5\6")[2][6:8], "little")
        if declared not in (0xFFFF, len(self._zip.infolist()) & 0xFFFF):
            raise DamagedArchive("its index lists fewer members than it declares")
        self._check_size(sum(info.file_size for info in self._zip.infolist()))
        for info in self._zip.infolist():
            stored = _zip_name(info)
            if not (name := self._name(stored)) or stored.endswith("/"):
                self.has_root |= not name
                continue
            if info.flag_bits & 1:
                raise InputError(f"{self.location} has a password. Unpack it, and give its folder.")
            if name in self.members or name in links:
                raise InputError(f"{self.location} holds {name} twice. Pack it again with one of them.")
            if stat.S_ISLNK(info.external_attr >> 16):
                links[name] = next(self._zip_chunks(info), b"")[:4096].decode(errors="replace")
            else:
                self.members[name] = _Member(
                    self.mirror, name, self.version, info.file_size, partial(self._unzip, info)
                )
        return links

    def _zip_chunks(self, info: zipfile.ZipInfo) -> Iterator[bytes]:
        try:
            with self._zip.open(info) as member:
                yield from iter(partial(member.read, CHUNK), b"")
        except (OSError, ValueError) as error:
            raise DamagedArchive(f"{info.filename}: {error}") from None

    def _unzip(self, info: zipfile.ZipInfo, member: _Member) -> None:
        with self._explained():
            self.mirror.write(member.name, member.version, self._zip_chunks(info))

    def _list_tar(self) -> dict[str, str]:
        index = self.mirror.recall("index.json", self.version) or self._untar()
        for name, (offset, size) in index["files"].items():
            self.members[name] = _Member(
                self.mirror, name, f"{self.version}{offset}", size, self._untar_again
            )
        self.passed, self.has_root = index["passed"], index["has_root"]
        return dict(index["links"])

    def _untar_again(self, lost: _Member) -> None:
        with self._one_pass, self._explained():
            if not lost.is_copied:
                self._untar()

    def _untar(self) -> dict[str, Any]:
        """What an interrupted pass unpacked is not written again. Of two with one name, the last counts."""
        index: dict[str, Any] = {"files": {}, "links": {}, "passed": {}, "has_root": False}
        total = done = 0
        with progress.bar("Unpacking (MiB)", -(-self.path.stat().st_size >> 20)) as advance:

            def watch(read: int, unpacked: int) -> None:
                nonlocal done
                self._check_size(unpacked)
                advance((read >> 20) - done)
                done = read >> 20

            for member, chunks in tar_members(self.path, watch):
                if not (name := self._name(member.name)) or member.isdir():
                    index["has_root"] |= not name
                    continue
                index["files"].pop(name, None)
                index["links"].pop(name, None)
                if member.isreg():
                    self._check_size(total := total + member.size)
                    index["files"][name] = member.offset, member.size
                    if not self.mirror.holds(name, version := f"{self.version}{member.offset}", member.size):
                        self.mirror.write(name, version, chunks)
                elif member.issym():
                    index["links"][name] = member.linkname
                elif member.islnk():  # whose target is named from the archive's top
                    if (target := self._name(member.linkname)) != name:
                        index["links"][name] = "../" * name.count("/") + target
                else:
                    index["passed"][name] = "is not a regular file"
        self.mirror.remember("index.json", self.version, index)
        return index

    def _follow(self, links: dict[str, str]) -> None:
        total, found = sum(member.size for member in self.members.values()), {}
        for name in (name for name in links if not is_hidden(name)):
            target = name
            for _ in range(_MOST_LINKS):
                if target in links:
                    target = posixpath.normpath(posixpath.join(posixpath.dirname(target), links[target]))
            if target != "." and not is_inside(target):
                raise self._leaves(f"the link {name!a}")
            if original := self.members.get(target):
                self._check_size(total := total + original.size)
                found[name] = _Member(
                    self.mirror, name, self.version, original.size, partial(self._copy, original)
                )
            else:
                self.passed[name] = "is a link to a folder or to nothing"
        self.members |= found

    def _copy(self, original: File, link: _Member) -> None:
        with original.fetch().open("rb") as file, self._explained():
            self.mirror.write(link.name, link.version, iter(partial(file.read, CHUNK), b""))


def _zip_name(info: zipfile.ZipInfo) -> str:
    """macOS writes UTF-8 without saying so, and PowerShell writes backslashes."""
    name = info.filename
    with suppress(UnicodeError):
        name = name if info.flag_bits & 0x800 else name.encode("cp437").decode()
    return name.replace("\\", "/")
