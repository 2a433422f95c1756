"""Files behind an fsspec URL. A download resumes, and no message holds a credential."""

import html
import os
import posixpath
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO, TypeVar
from urllib.parse import quote, unquote, urljoin, urlsplit

from seamline.errors import InputError, SeamlineError, ServiceError, require
from seamline.io import progress
from seamline.io.files import File, FileTree
from seamline.io.files.archives import is_archive
from seamline.io.files.listing import Listing, is_hidden, is_inside
from seamline.io.files.mirror import Copy, Mirror, digest
from seamline.services.redaction import redact
from seamline.services.retry import RETRIES, CallFailed, retried, retry_after

T = TypeVar("T")
State = tuple[str, int | None]  # a file's version, which is empty if the server gives none, and its size

RANGE_BYTES = 16 << 20
_DEEPEST = 32
_VERSIONS = (
    "ETag",
    "etag",
    "generation",
    "Last-Modified",
    "LastModified",
    "last_modified",
    "mtime",
    "created",
)
_HREF = re.compile(r"""<a\s[^>]*?\bhref\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))""", re.I)
# A password may hold a slash. After a host's name, only a port's digits may follow a colon.
_USER = re.compile(r"(?<=://)(?:[^/?#]*|[^/?#:\[]*:(?!\d*(?:[/?#]|$)).*)@")


class NotFound(InputError):
    """The server has nothing at that address."""


def public_url(url: str) -> str:
    """The URL without its user, its password and its query, which may be a signature."""
    return re.split(r"[?#]", _USER.sub("", url, count=1))[0]


class Server:
    """Any file system that fsspec knows. Names are relative to `folder`."""

    access = "Check the credentials that fsspec has for it."

    def __init__(self, url: str) -> None:
        self.url, self.location = url, public_url(url).rstrip("/")
        try:
            self.fs, self.folder = self.connect(url)
        except SeamlineError:
            raise
        except Exception as error:
            raise InputError(f"Cannot open {self.location}: {redact(str(error))}") from None
        self._turn: AbstractContextManager[Any] = nullcontext() if self.fs.async_impl else threading.Lock()

    def connect(self, url: str, **options: Any) -> tuple[Any, str]:
        from fsspec.core import url_to_fs

        # A file system that fsspec kept would answer with an earlier build's listing and credentials.
        fs, path = url_to_fs(url, skip_instance_cache=True, use_listings_cache=False, **options)
        return fs, path.rstrip("/")

    def climb(self) -> str:
        """Take the folder that holds the file which the URL names, and return that file's name."""
        self.folder, _, name = self.folder.rpartition("/")
        self.location = self.location.rpartition("/")[0]
        return name

    @property
    def key(self) -> str:
        return f"{self.location}?{self.url.partition('?')[2]}"

    def address(self, name: str) -> str:
        return f"{self.folder}/{name}" if name else self.folder

    def is_folder(self) -> bool:
        return self.url.endswith("/") or self.info("")["type"] == "directory"

    def info(self, name: str) -> dict[str, Any]:
        return self.call(name, lambda: dict(self.fs.info(self.address(name))))

    def files(self) -> dict[str, State | None]:
        found = self.call("", lambda: self.fs.find(self.folder, detail=True))
        states = {path.removeprefix(f"{self.folder}/"): state_of(info) for path, info in found.items()}
        # Some programs store an empty object for each folder.
        folders = {name[: slash.start()] for name in states for slash in re.finditer("/", name)}
        return {
            name: state
            for name, state in states.items()
            if state[1] or not (name in folders or name in ("", self.folder) or name.endswith("/"))
        }

    def chunks(self, name: str, start: int, size: int | None) -> Iterator[tuple[int, bytes]]:
        """The bytes from `start` on, each piece with its position."""
        for position in range(start, size, RANGE_BYTES) if size is not None else [0]:
            end = None if size is None else min(size, position + RANGE_BYTES)
            with self.explained(name):
                chunk = self.fs.cat_file(self.address(name), start=position, end=end)
            yield position, chunk

    def describe(self, name: str) -> str:
        return f"{self.location}/{name}" if name else self.location

    def call(self, name: str, request: Callable[[], T]) -> T:
        return self.retried(name, self.explained(name)(request))

    def retried(self, name: str, attempt: Callable[[], T]) -> T:
        def sleep(seconds: float) -> None:
            progress.log.info("Could not read %s. Trying again in %.0f s.", self.describe(name), seconds)
            time.sleep(seconds)

        try:
            return retried(attempt, RETRIES, sleep)
        except CallFailed as failure:
            said = f"Cannot read {self.describe(name)} ({failure.message}). Run it again to resume."
            raise ServiceError(said) from None

    @contextmanager
    def explained(self, name: str) -> Iterator[None]:
        """The clients' own errors quote whole URLs, so none is passed on or chained."""
        try:
            with self._turn:
                yield
        except Exception as error:
            raise self._failure(self.describe(name), error) from None

    def _failure(self, what: str, error: BaseException) -> Exception:
        # fsspec says "not found" for whatever went wrong, and keeps the true error as its cause.
        cause = error.__cause__ or error
        reply = getattr(cause, "response", None)
        status = getattr(cause, "status", None) or (
            reply.get("ResponseMetadata", {}).get("HTTPStatusCode") if isinstance(reply, dict) else None
        )
        said = f"HTTP {status}" if status else redact(str(cause)) or type(cause).__name__
        if status in (404, 410) or isinstance(cause, FileNotFoundError):
            return NotFound(f"{what} does not exist.")
        if status in (401, 403) or (isinstance(error, PermissionError) and not error.errno):
            return InputError(f"Access to {what} was refused. {self.access}")
        misuse = isinstance(cause, ValueError | TypeError) or type(cause).__name__ == "ParamValidationError"
        if misuse or (status and 300 <= status < 500 and status not in (408, 429)):
            return InputError(f"Cannot read {what} ({said}). Check the address.")
        return CallFailed("transient", said, retry_after(getattr(cause, "headers", None) or {}))


class _S3(Server):
    access = (
        "Set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. "
        "For the role of an EC2 instance, set AWS_EC2_METADATA_DISABLED=false."
    )

    def connect(self, url: str, **options: Any) -> tuple[Any, str]:
        require("s3fs", "s3", "An s3:// address")
        from botocore.session import Session
        from fsspec.config import conf

        if _USER.search(url):
            raise InputError(f"The address of {self.location} cannot hold its keys. {self.access}")
        given = conf.get("s3", {})
        options["config_kwargs"] = {"retries": {"total_max_attempts": 2}} | given.get("config_kwargs", {})
        # With no key the client would ask the metadata address, and would not read a public bucket.
        if os.environ.get("AWS_EC2_METADATA_DISABLED", "").lower() != "false" and not (
            given.get("key") or given.get("client_kwargs", {}).get("aws_access_key_id")
        ):
            session = Session(profile=given.get("profile"))
            session.get_component("credential_provider").remove("iam-role")
            if session.get_credentials() is None:
                options["anon"] = True
        return super().connect(url, **options)


class _Http(Server):
    """A folder is a page of links, as web servers make them."""

    access = "Check its password or signature, which may have expired."

    def connect(self, url: str, **options: Any) -> tuple[Any, str]:
        import aiohttp
        from fsspec.implementations.http import HTTPFileSystem

        if (user := _USER.search(url)) and re.search("[/?#]", user[0]):
            raise InputError(f"In the password for {self.location}, write / as %2F, ? as %3F and # as %23.")
        parts = urlsplit(url)
        self._query = f"?{parts.query}" if parts.query else ""
        self._user = user[0] if user else ""
        # The client's default would end any download after five minutes.
        client = {"timeout": aiohttp.ClientTimeout(sock_connect=30, sock_read=120), "trust_env": True}
        fs = HTTPFileSystem(client_kwargs=client, encoded=True, skip_instance_cache=True)
        self._typed = f"{parts.scheme.lower()}://{self._user}{parts.netloc.rpartition('@')[2]}"
        return fs, unquote(parts.path, errors="surrogateescape").rstrip("/")

    def address(self, name: str) -> str:
        path = quote(super().address(name), safe="/!$&'()*+,;=:@", errors="surrogateescape")
        typed = urlsplit(self.url).path  # a signature covers the path as it was spelled
        return f"{self._typed}{typed if unquote(typed) == unquote(path) else path}{self._query}"

    def is_folder(self) -> bool:
        if urlsplit(self.url).path.endswith("/"):
            return True
        return self.info("").get("mimetype") == "text/html" and not is_archive(self.folder)

    def files(self, below: str = "") -> dict[str, State | None]:
        if below.count("/") > _DEEPEST:
            raise InputError(f"The folders of {self.location} are more than {_DEEPEST} deep: is one a loop?")
        url = f"{self._typed}{quote(f'{self.folder}/{below}', errors='surrogateescape')}"
        page = self.call(below, lambda: self.fs.cat_file(url + self._query)).decode(errors="replace")
        here, found = urlsplit(public_url(url)), set()
        for match in _HREF.findall(page):
            link = urlsplit(urljoin(here.geturl(), html.unescape("".join(match))))
            path, start = unquote(link.path, errors="surrogateescape"), f"{self.folder}/{below}"
            # Links to other hosts, to the folder above and to other orders of this page name no file.
            if link.netloc == here.netloc and path.startswith(start) and path != start:
                found.add(below + path.removeprefix(start))
        files: dict[str, State | None] = {}
        for name in sorted(found):
            if not name.endswith("/"):
                files[name] = None
            elif is_inside(name[:-1]) and not is_hidden(name):
                files |= self.files(name)
        return files

    def chunks(self, name: str, start: int, size: int | None) -> Iterator[tuple[int, bytes]]:
        headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
        with (
            self.explained(name),
            self.fs.open(self.address(name), block_size=0, size=size or 1, headers=headers) as stream,
        ):
            position = start if stream.r.status == 206 else 0  # some servers can only start again
            while chunk := stream.read(1 << 20):
                yield position, chunk
                position += len(chunk)


def state_of(info: dict[str, Any]) -> State:
    return next((str(info[key]) for key in _VERSIONS if info.get(key)), ""), info.get("size")


class RemoteFile(Copy):
    def __init__(self, server: Server, mirror: Mirror, name: str, listed: State | None) -> None:
        super().__init__(mirror, name)
        self._server, self._listed, self._once = server, listed, ""

    def state(self) -> State:
        version, size = self._listed = self._listed or state_of(self._server.info(self.name))
        # With no version, nothing shows that an earlier run's copy is still right.
        self._once = self._once or version or os.urandom(16).hex()
        return self._once, size

    @property
    def needs_download(self) -> bool:
        return not self.is_copied

    def copy(self) -> None:
        from filelock import FileLock

        version, size = self.state()
        partial = self.mirror.scratch / digest(self.name, version, size)
        with FileLock(self.mirror.scratch / f"{partial.name[:2]}.lock"):
            if self.is_copied:  # by another build
                return
            with partial.open("ab") as file, self._bar(size) as advance:
                self._furthest, self._pieces = file.tell(), bool(file.tell()) or (size or 0) > RANGE_BYTES
                advance(file.tell() >> 20)
                self._server.retried(self.name, lambda: self._download(file, size, advance))
            # Pieces from several requests may be of two versions.
            changed = self._pieces and state_of(self._server.info(self.name)) != self._listed
            if changed or size not in (None, partial.stat().st_size):
                partial.unlink()
                raise ServiceError(
                    f"{self._server.describe(self.name)} changed while it was read. Run it again."
                )
            self.mirror.commit(partial, self.name, version)

    def _bar(self, size: int | None) -> AbstractContextManager[Callable[[int], None]]:
        if size and size > RANGE_BYTES and threading.current_thread() is threading.main_thread():
            return progress.bar("Downloading (MiB)", size >> 20)
        return nullcontext(lambda count: None)

    def _download(self, file: BinaryIO, size: int | None, advance: Callable[[int], None]) -> None:
        """A connection that breaks after it brought something new is opened again at once."""
        while file.tell() != size:
            try:
                for position, chunk in self._server.chunks(self.name, file.tell(), size):
                    before = file.tell()
                    if position < before:
                        file.truncate(position)
                    file.write(chunk)
                    advance((file.seek(0, os.SEEK_END) >> 20) - (before >> 20))
                    if position > before or (size is not None and file.tell() > size):
                        return  # with the wrong size
                if size is None:
                    return
                if file.tell() < size:
                    raise CallFailed("transient", "the connection closed early")
            except CallFailed:
                self._pieces = True
                if file.tell() <= self._furthest:
                    raise
                self._furthest = file.tell()


def remote_tree(url: str, cache_folder: Path) -> FileTree:
    """The folder at a URL or, where that names a file, the folder around it with the file `chosen`."""
    kinds = {"s3": _S3, "s3a": _S3, "http": _Http, "https": _Http}
    server = kinds.get(url.partition(":")[0].lower(), Server)(url)
    chosen = None if server.is_folder() else server.climb()
    if chosen is not None and not is_inside(chosen):
        raise InputError(f"{public_url(url)} names neither a file nor a folder.")
    mirror = Mirror(cache_folder, server.key, posixpath.basename(server.location).strip("."))
    files: dict[str, File] = {chosen: RemoteFile(server, mirror, chosen, None)} if chosen else {}

    @cache
    def listed() -> FileTree:
        found = {name: RemoteFile(server, mirror, name, state) for name, state in server.files().items()}
        if not found:
            pages = " A folder on a web server needs a page that links to its files." * isinstance(
                server, _Http
            )
            raise NotFound(f"{server.location} holds no files.{pages}")
        mirror.keep_only(found, server.location)
        return FileTree.listed(server.location, found | files)

    def listing() -> Listing:
        return listed().listing()

    return FileTree(
        server.location,
        lambda name: files.get(name) or listed()[name],
        listing,
        chosen=chosen,
        is_remote=True,
    )
