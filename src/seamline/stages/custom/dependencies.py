"""The data files and libraries that a user's step depends on, so that a change to one runs it again."""

import ast
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from importlib.metadata import packages_distributions, version
from pathlib import Path
from typing import Any

from seamline.engine.hashes import file_stamp
from seamline.io.canonical import strings_in

Stamps = dict[str, int | None]  # by absolute path
_LIBRARIES = tuple(map(sysconfig.get_path, ("stdlib", "purelib", "platlib")))
_NOT_DATA = tuple(f"{folder}/" for folder in ("/proc", "/sys", "/dev", *_LIBRARIES))

_reads: ContextVar[Stamps | None] = ContextVar("reads", default=None)
_written: set[str] = set()  # a step's log or scratch file is no input


def _note_open(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and (reads := _reads.get()) is not None and not isinstance(arguments[0], int):
        path = str(Path(os.fsdecode(arguments[0])).absolute())
        if arguments[2] & (os.O_WRONLY | os.O_RDWR):
            _written.add(path)
        elif not (path.startswith(_NOT_DATA) or path.endswith((".py", ".pyc"))):
            reads.setdefault(path, file_stamp(path))


@cache
def _listen() -> None:
    sys.addaudithook(_note_open)


@contextmanager
def recording(reads: Stamps | None) -> Iterator[None]:
    """Add to `reads` the files that Python opens for reading in this thread. None pauses the recording."""
    _listen()
    token = _reads.set(reads)
    try:
        yield
    finally:
        _reads.reset(token)


def inputs_among(reads: Stamps) -> Stamps:
    return {path: seen for path, seen in reads.copy().items() if path not in _written and file_stamp(path)}


def named_files(source: bytes, options: Any, home: Path) -> Stamps:
    """Files named in the code or its options. A compiled library, such as ONNX Runtime, opens them unseen."""
    literals = [node.value for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Constant)]
    paths = (str(folder / name) for name in strings_in([literals, options]) for folder in (Path.cwd(), home))
    return inputs_among({path: file_stamp(path) for path in paths if not path.startswith(_NOT_DATA)})


def any_changed(recorded: Iterable[Stamps]) -> bool:
    distinct = {item for reads in recorded for item in reads.items()}
    return any(file_stamp(path) != seen for path, seen in distinct)


def imported_libraries(source: bytes) -> dict[str, str]:
    """The version of each installed distribution that the code imports."""
    modules = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            modules |= {alias.name.partition(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.add(node.module.partition(".")[0])
    modules -= {"seamline", *sys.stdlib_module_names}
    providers = packages_distributions() if modules else {}
    return {name: version(name) for module in modules for name in providers.get(module, ())}
