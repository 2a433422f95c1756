"""Foreseeable failures. Each kind has its own exit code, so a caller can tell tampering from misuse."""

from collections.abc import Iterable
from contextlib import suppress
from importlib.util import find_spec
from typing import Any


class SeamlineError(Exception):
    """A headline, and every offender that was found."""

    exit_code = 2

    def __init__(self, message: str, problems: Iterable[str] = ()) -> None:
        self.message = message
        self.problems = list(problems)
        super().__init__(message, self.problems)

    def __str__(self) -> str:
        return "\n".join([self.message, *(f"  - {problem}" for problem in self.problems)])


class CheckFailed(SeamlineError):
    """A check or a gate failed."""

    exit_code = 1


class InputError(SeamlineError):
    """Bad usage or bad input."""

    exit_code = 2


class ServiceError(SeamlineError):
    """An outside service, a budget or the machine stopped the run. Running it again resumes."""

    exit_code = 3


class BadAudio(InputError):
    """Audio that cannot be used. The message names no file: the caller knows which one it was."""


class NewerFormat(InputError):
    """A later Seamline wrote the file."""


def refuse_newer(what: object, version: Any, newest: int) -> None:
    """The check of every stored format. A version that is no number is left to the format's own parser."""
    with suppress(TypeError, ValueError, OverflowError):
        if float(version) > newest:
            raise NewerFormat(f"{what} has format version {version}: upgrade Seamline to read it.")


def install_hint(*extras: str) -> str:
    return f'run `pip install ".[{",".join(extras)}]"` in your clone of Seamline'


def is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ModuleNotFoundError:
        return False


def require(module: str, extra: str, purpose: str) -> None:
    """Fail in one line when an optional library is absent, without paying for its import."""
    if not is_installed(module):
        raise InputError(f"{purpose} needs the extra seamline[{extra}]: {install_hint(extra)}")
