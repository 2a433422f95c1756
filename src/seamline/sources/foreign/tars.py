"""Stream a WebDataset tar. Nothing is extracted, and no pickle or array in it is ever loaded."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from enum import Enum, auto
from itertools import groupby
from pathlib import Path

from seamline.audio.decode import SUFFIXES
from seamline.io.files import FileTree, is_audio
from seamline.io.files.listing import is_hidden
from seamline.io.files.tar import DamagedArchive, tar_members
from seamline.sources.foreign.records import Audio, DamagedShard, Record

KEY = "__key__"
MAX_MEMBER_BYTES = 1 << 30
SHARD_SUFFIXES = (".tar", ".tar.gz", ".tgz")
_ENOUGH = 256  # members, to tell a shard from a packed corpus
_PAPERWORK = re.compile(r"readme|licen[cs]e|copying", re.I)
SUBTITLES = ("srt", "vtt", "textgrid", "ass", "ssa", "eaf", "stm", "rttm")
_TEXT_SUFFIXES = ("txt", "text", "transcript", "cls", "id", "lab")
# The webdataset library writes these back in lower case.
_SPELLING = {"parta": "partA", "partb": "partB"}


class TarKind(Enum):
    SHARD = auto()  # WebDataset's: fields, arrays or more audio lie next to a sample's audio
    EITHER = auto()  # both the reader of shards and the layouts understand it
    FOLDER = auto()  # audio and its texts, packed with their folders
    CORPUS = auto()  # it has tables, lists or subtitles, which only a layout reads


def tar_kind(tree: FileTree, name: str, to_the_end: bool = True) -> TarKind:
    """Classify a tar by its first members' names or, with `to_the_end`, by as many as it takes."""
    if not name.lower().endswith(SHARD_SUFFIXES):
        return TarKind.CORPUS
    files: list[tuple[str, str]] = []
    has_folders = False
    with suppress(DamagedArchive):  # whichever reads it says so
        for member, _ in tar_members(tree.path(name)):
            has_folders |= member.isdir()
            base = member.name.rpartition("/")[2]
            if member.size > MAX_MEMBER_BYTES:
                break
            if not member.isreg() or is_hidden(member.name.removeprefix("./")) or _PAPERWORK.match(base):
                continue
            suffix = base.partition(".")[2]
            files.append((member.name.removesuffix(suffix), suffix.lower()))
            is_due = len(files) >= _ENOUGH and len(files).bit_count() == 1
            if is_due and (has_folders or not to_the_end or _kind(files, False) is not TarKind.EITHER):
                break
    return _kind(files, has_folders)


def _kind(files: list[tuple[str, str]], has_folders: bool) -> TarKind:
    """`files` are each member's key and suffix."""
    takes = Counter(key for key, suffix in files if is_audio(f"_.{suffix}"))
    others = [(key, suffix) for key, suffix in files if not is_audio(f"_.{suffix}")]
    beside = {suffix for key, suffix in others if key in takes}
    # One stray text is a sample that lacks its audio.
    if [suffix for _, suffix in others if suffix not in beside] not in ([], ["txt"]):
        return TarKind.CORPUS
    keys = [key for key, _ in groupby(key for key, _ in files)]
    if has_folders and len(keys) > len(set(keys)):  # a shard keeps a sample's files together
        return TarKind.CORPUS
    extensions = {suffix.rpartition(".")[2] for suffix in beside}
    fields = extensions - {"txt", "lab", *SUBTITLES}
    if max(takes.values(), default=1) > 1 or fields - ({"json"} if has_folders else set()):
        return TarKind.SHARD
    if not fields and extensions.intersection(SUBTITLES):
        return TarKind.CORPUS
    return TarKind.FOLDER if has_folders and not fields else TarKind.EITHER


def tar_records(path: Path) -> Iterator[Record]:
    record = None
    seen: set[str] = set()
    suffixes: set[str] = set()
    for name, data in _members(path):
        folder, slash, base = name.rpartition("/")
        stem, _, suffix = base.partition(".")
        key = folder + slash + stem
        if record is None or key != record.key:
            if record:
                yield record
            if key in seen:
                raise DamagedShard(f"the key {key} comes twice, or its files are not next to each other")
            record, suffixes = Record(key, {KEY: key}), set()
            seen.add(key)
        if suffix in suffixes:
            raise DamagedShard(f"it holds {name} twice")
        suffixes.add(suffix)
        _add(record, name, suffix, data)
    if record:
        yield record


def _members(path: Path) -> Iterator[tuple[str, bytes]]:
    try:
        for member, chunks in tar_members(path):
            name = member.name.encode(errors="replace").decode().removeprefix("./")
            base = name.rpartition("/")[2]
            if not member.isreg() or base.startswith(".") or "." not in base or "__MACOSX/" in name:
                continue
            if member.size > MAX_MEMBER_BYTES:
                raise DamagedShard(f"{name} declares an absurd size ({member.size:,} bytes)")
            yield name, b"".join(chunks)
    except DamagedArchive as error:
        raise DamagedShard(str(error)) from None


def _add(record: Record, name: str, suffix: str, data: bytes) -> None:
    column, _, extension = suffix.rpartition(".")
    extension = extension.lower()
    try:
        if f".{extension}" in SUFFIXES:
            column = _SPELLING.get(column.lower(), column) or "audio"
            record.audio[suffix if column in record.audio else column] = Audio(name, data)
        elif extension == "json":
            content = json.loads(data)
            for key, value in content.items() if isinstance(content, dict) else [(suffix, content)]:
                record.add(key, value)
        elif extension in _TEXT_SUFFIXES:
            record.add(column or extension, data.decode("utf-8-sig"))
        else:
            record.left_out.add(suffix)
    except (ValueError, RecursionError):
        raise DamagedShard(f"{name} is not {'JSON' if extension == 'json' else 'UTF-8 text'}") from None
