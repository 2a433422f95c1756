"""One spelling for everything that is hashed: JSON, files and seeds."""

import hashlib
import json
from collections.abc import Iterable, Iterator
from json.encoder import c_make_encoder, encode_basestring  # type: ignore[attr-defined]
from pathlib import Path
from typing import Any

# `json.dumps` makes this anew for each value, which takes longer than encoding a short one.
_compact = c_make_encoder(
    None, json.JSONEncoder().default, encode_basestring, None, ":", ",", True, False, False
)


def to_json(value: Any) -> bytes:
    """With sorted keys, no spaces, no NaN, and text as UTF-8."""
    return "".join(_compact(value, 0)).encode()


def to_readable_json(value: Any) -> bytes:
    return json.dumps(value, sort_keys=True, ensure_ascii=False, allow_nan=False, indent=2).encode() + b"\n"


def to_json_lines(rows: Iterable[Any]) -> bytes:
    """Sorted, so that the order of a user's rows leaves no trace."""
    return b"".join(sorted(to_json(row) + b"\n" for row in rows))


def strings_in(value: Any) -> Iterator[str]:
    """Every string in a JSON value, at any depth, apart from the keys."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from strings_in(item)


def sha256(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


def file_sha256(path: Path | str) -> str:
    digest = hashlib.sha256()  # `file_digest` clears a large buffer for each file, however small
    with open(path, "rb", buffering=0) as file:  # noqa: PTH123
        while block := file.read(2**16):
            digest.update(block)
    return digest.hexdigest()


def fingerprint(*values: Any) -> str:
    """The hash of JSON values. As a sort key with a seed in it, it is a shuffle that ignores row order."""
    return sha256(to_json(values))


def derive_seed(*values: Any) -> int:
    """A 31-bit seed, which every library and server takes."""
    return int(fingerprint(*values)[:8], 16) >> 1
