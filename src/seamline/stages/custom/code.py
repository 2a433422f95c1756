"""Find and load a user's function, and say where in their code a fault lies."""

import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import entry_points
from importlib.util import decode_source, find_spec
from pathlib import Path
from types import ModuleType
from typing import Any

from seamline.engine.store import DamagedCache
from seamline.errors import InputError
from seamline.io.canonical import sha256
from seamline.settings import suggestion
from seamline.stages.custom import MARK
from seamline.stages.custom.dependencies import Stamps, recording

GROUP = "seamline.steps"
_LOADING = threading.Lock()  # a Dask worker runs tasks in threads
_read_at_start: dict[tuple[str, str], Stamps] = {}
_KEPT_LOADED = 16


@dataclass(frozen=True)
class Code:
    """A user's function with its file's bytes, so that a worker runs exactly what was hashed."""

    name: str  # of the function in the file, or of the entry point
    path: str
    source: bytes
    package: str | None = None  # an entry point's distribution and version
    build: str = ""  # each build loads the file anew, in case its data has changed

    @classmethod
    def in_file(cls, path: Path, name: str, build: str) -> "Code":
        if not path.is_file():
            raise InputError(f"steps: there is no file {path}.")
        return cls(name, str(path), path.read_bytes(), build=build)

    @classmethod
    def installed(cls, name: str) -> "Code":
        known = entry_points(group=GROUP)
        if name not in known.names:
            advice = suggestion(name, sorted(known.names)) if known else "none is installed"
            raise InputError(
                f"steps: there is no entry point {name!r} in the group {GROUP}; {advice}. "
                "For a file, write `use: my_steps.py:function`."
            )
        point = known[name]
        with cls(name, point.module, b"").reporting_errors("cannot be found"):
            path = str(getattr(find_spec(point.module), "origin", point.module))
            source = Path(path).read_bytes()
        return cls(name, path, source, f"{point.dist.name} {point.dist.version}" if point.dist else name)

    def pin(self) -> dict[str, Any]:
        return {"name": self.name, "sha256": sha256(self.source), "package": self.package}

    def function(self) -> Callable[..., Any]:
        with _LOADING, recording(self.read_at_start):
            return _function(self)

    @property
    def read_at_start(self) -> Stamps:
        """What this process read to load the code and in its first call, which later calls may rely on."""
        return _read_at_start.setdefault((self.path, self.build), {})

    @contextmanager
    def reporting_errors(self, what: str) -> Iterator[None]:
        """Wrap the user's code: name the line that fails, and keep prints out of `--json`."""
        try:
            with redirect_stdout(sys.stderr):
                yield
        except (DamagedCache, MemoryError):
            raise
        except (Exception, SystemExit) as error:
            calls = traceback.walk_tb(error.__traceback__)
            numbers = [number for frame, number in calls if frame.f_code.co_filename == self.path]
            lines = decode_source(self.source).split("\n") if numbers else []
            where = [
                f"{Path(self.path).name}, line {n}: {lines[n - 1].strip()}" for n in dict.fromkeys(numbers)
            ]
            if isinstance(error, ModuleNotFoundError) and not self.package:
                where.append("A step's file can import installed packages, and no file beside it.")
            raise InputError(f"The step {self.name} {what}: {type(error).__name__}: {error}", where) from None


@lru_cache(_KEPT_LOADED)
def _module(path: str, source: bytes, build: str) -> ModuleType:
    module = ModuleType(f"seamline_step_{sha256(source)[:16]}")
    module.__file__, sys.modules[module.__name__] = path, module  # dataclasses look their module up
    exec(compile(source, path, "exec", dont_inherit=True), vars(module))
    return module


@lru_cache(_KEPT_LOADED)
def _function(code: Code) -> Callable[..., Any]:
    if code.package and Code.installed(code.name).pin() != code.pin():
        raise InputError(f"A worker has other code for the step {code.name}. Install {code.package} there.")
    with code.reporting_errors("cannot be loaded"):
        if code.package:
            found = {code.name: entry_points(group=GROUP)[code.name].load()}
        else:
            found = vars(_module(code.path, code.source, code.build))
    steps = {
        name: function for name, function in found.items() if callable(function) and hasattr(function, MARK)
    }
    if code.name not in steps:
        advice = suggestion(code.name, list(steps)) if steps else "there is none"
        raise InputError(
            f"{Path(code.path).name} has no function {code.name} under `@seamline.step`; {advice}"
        )
    function: Callable[..., Any] = steps[code.name]
    return function
