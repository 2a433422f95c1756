"""A user's text file, as a string."""

import gzip
import json
import os
import zlib
from pathlib import Path

from seamline.errors import InputError

_HEAD_BYTES = 2**18


def _bytes(path: Path, count: int) -> bytearray:
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            # In pieces, since one read of `count` bytes would reserve them all.
            data = bytearray()
            while piece := file.read(min(2**24, count - len(data))):
                data += piece
            return data
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {path}: {getattr(error, 'strerror', None) or error}.") from None


def _one_line_end(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_text(path: Path, max_bytes: int = 2**31) -> str:
    """UTF-8 or UTF-16, with or without a byte-order mark. Every line ends in a plain newline."""
    known_too_large = os.path.isfile(path) and path.stat().st_size > max_bytes  # noqa: PTH113
    if known_too_large or len(data := _bytes(path, max_bytes + 1)) > max_bytes:
        raise InputError(f"{path} is larger than the limit of {max_bytes / 2**20:g} MB.")
    try:
        return _one_line_end(data.decode(json.detect_encoding(data)))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(
            f"{path} line {line} is not UTF-8 text. Save it as UTF-8 (in Excel: CSV UTF-8)."
        ) from None


def read_head(path: Path) -> str:
    """Enough of a file to tell what it is. Whatever is wrong with it is left for `read_text` to say."""
    try:
        data = _bytes(path, _HEAD_BYTES)
    except InputError:
        return ""
    return _one_line_end(data.decode(json.detect_encoding(data), "replace"))
