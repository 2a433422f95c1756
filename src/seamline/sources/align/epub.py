"""The paragraphs of an EPUB, in reading order."""

import json
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote
from xml.etree import ElementTree

from seamline.errors import InputError

_BLOCKS = {"p", "div", "li", "dt", "dd", "tr", "td", "th", "blockquote", "section", "pre", "hr", "body"}
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_UNREAD_TAGS = {"head", "script", "style", "nav", "svg", "rt", "rp"}
# By `epub:type`, by ARIA role, or by the classes that Project Gutenberg uses.
_UNREAD_ROLES = {"noteref", "footnote", "endnote", "rearnote", "pagebreak", "pagenum", "fnanchor"}
_MARK = re.compile(r"\W?\d{1,4}\W?|[a-z*†‡]")


def is_epub(path: Path) -> bool:
    return path.suffix.lower() == ".epub" or zipfile.is_zipfile(path)


class _Paragraphs(HTMLParser):
    """A heading gives an empty paragraph."""

    def __init__(self) -> None:
        super().__init__()
        self.paragraphs: list[str] = []
        self._lines = [""]
        self._skipped: list[str] = []  # the tag being passed over, once for each level that is open
        self._open: set[str] = set()  # of `a` and `sup`

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        if self._skipped:
            self._skipped += [tag] * (tag == self._skipped[0])
            return
        if tag in _BLOCKS | _HEADINGS:
            self.end_paragraph()
        if tag in _HEADINGS:
            self.paragraphs.append("")
        roles = " ".join(value or "" for name, value in attrs if name in ("epub:type", "role", "class"))
        if tag in _HEADINGS | _UNREAD_TAGS or _UNREAD_ROLES & set(roles.replace("doc-", "").split()):
            self._skipped = [tag] if tag not in ("hr", "br", "img") else []
        elif tag == "br":
            self._lines.append("")
        elif tag == "sup" or (tag == "a" and "href" in dict(attrs)):
            self._open.add(tag)

    def handle_endtag(self, tag: str) -> None:
        if self._skipped:
            if tag == self._skipped[0]:
                self._skipped.pop()
        elif tag in _BLOCKS:
            self.end_paragraph()
        self._open.discard(tag)

    def handle_data(self, data: str) -> None:
        # EPUB 2 has no role for a note's mark. It is a linked number, raised or right after a word.
        attached = "sup" in self._open or self._lines[-1][-1:].strip()
        if not (self._skipped or ("a" in self._open and attached and _MARK.fullmatch(data))):
            self._lines[-1] += data

    def end_paragraph(self) -> None:
        if lines := [" ".join(line.split()) for line in self._lines if line.strip()]:
            self.paragraphs.append("\n".join(lines))
        self._lines = [""]


def read_epub(path: Path, max_bytes: int) -> Iterator[str]:
    try:
        with zipfile.ZipFile(path) as archive:
            for document in _documents(archive, path, max_bytes):
                parser = _Paragraphs()
                parser.feed(document.decode(json.detect_encoding(document)))
                parser.close()
                parser.end_paragraph()
                yield from parser.paragraphs
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
    except (zipfile.BadZipFile, zlib.error, LookupError, SyntaxError, ValueError, RuntimeError) as error:
        cause = str(error).strip('".')
        raise InputError(f"{path} is not a readable EPUB ({cause}). Save the book as plain text.") from None


def _documents(archive: zipfile.ZipFile, path: Path, max_bytes: int) -> Iterator[bytes]:
    left = max_bytes

    def read(name: str) -> bytes:
        nonlocal left
        if (left := left - archive.getinfo(name).file_size) < 0:
            raise InputError(f"The text of {path} is larger than the limit of {max_bytes / 2**20:g} MB.")
        return archive.read(name)

    def elements(name: str, tag: str) -> list[dict[str, str]]:
        return [found.attrib for found in ElementTree.fromstring(read(name)).iterfind(f".//{{*}}{tag}")]

    package, locks = elements("META-INF/container.xml", "rootfile")[0]["full-path"], "META-INF/encryption.xml"
    ciphers = elements(locks, "CipherReference") if locks in archive.namelist() else []
    encrypted = {unquote(cipher["URI"]) for cipher in ciphers}  # fonts often are, in a book that is open
    links = {item["id"]: unquote(item["href"]) for item in elements(package, "item")}
    for reference in elements(package, "itemref"):
        name = posixpath.normpath(posixpath.join(posixpath.dirname(package), links[reference["idref"]]))
        if name in encrypted:
            raise InputError(f"{path} is encrypted (DRM), so its text cannot be read. Use an open copy.")
        yield read(name)
