"""The `seamline` command. A command's module is imported only when it runs, so that `--help` is quick."""

import errno
import io
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from seamline.cli.help import App
from seamline.cli.output import say, say_json, warn
from seamline.errors import InputError, SeamlineError, ServiceError

JOBS = {
    "Make a dataset": {
        "init": "Look at a folder or table, and write a recipe for it.",
        "build": "Build a release from a recipe. An interrupted run resumes when repeated.",
        "review": "Hear the clips in a browser, and correct their words and speakers.",
        "export": "Convert a release to the format of a training toolkit.",
    },
    "Publish it, and its next version": {
        "diff": "Compare two releases.",
        "sign": "Sign a release with an SSH key.",
        "publish": "Put a release on the Hugging Face Hub, in one commit.",
    },
    "Check someone else's": {
        "verify": "Check a release, in a folder or on the Hub.",
        "audit": "Assess any speech dataset: its licence, audio and splits.",
    },
    "Find and fix seams": {
        "scan": "Find the edits in finished audio.",
        "score": "Say how likely it is that a join is an edit.",
        "stitch": "Pick the best chain of many takes, and join it.",
        "join": "Join audio files, with matched levels and a crossfade.",
    },
    "Label and study": {
        "rate": "Rate a release blind, in a browser.",
        "judge": "Test a listening model before paying for its labels.",
        "heads": "Train small models on a release's embeddings.",
        "probe": "Test whether a language model uses how a line was spoken.",
    },
    "Free disk space": {"cache": "Show and prune the step cache."},
}

app = App(
    "Build speech datasets that anyone can load and check.",
    "`seamline COMMAND --help` lists a command's options.\n\n"
    "Exit codes: 0 done; 1 a check failed; 2 bad usage or input; 3 stopped from outside, so run it again.",
)


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        say(version("seamline"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _hand_over(context: typer.Context) -> None:
    command = typer.main.get_command(import_module(f"seamline.cli.{context.info_name}").app)
    command.main(context.args, prog_name=f"seamline {context.info_name}")


for _job, _commands in JOBS.items():
    for _name, _summary in _commands.items():
        app.command(
            _name,
            job=_job,
            help=_summary,
            add_help_option=False,
            context_settings={"allow_extra_args": True, "ignore_unknown_options": True},
        )(_hand_over)


class _Log(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        warn(record.getMessage())


def _from_system(error: OSError | MemoryError) -> SeamlineError:
    if isinstance(error, MemoryError):
        return ServiceError("Out of memory. Run it again with fewer --workers, or on a larger machine.")
    where = f"{error.filename}: " if error.filename else ""
    if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return ServiceError(f"{where}{error.strerror}. Free some space and run it again to resume.")
    return InputError(f"{where}{error.strerror or error}.")


def _repeat_lost_interrupt(ignored: "sys.UnraisableHookArgs") -> None:
    """Python ignores a Ctrl-C that lands in a destructor or a weak reference's callback."""
    if isinstance(ignored.exc_value, KeyboardInterrupt):
        # Sent at once, it would land in this hook and be ignored again.
        threading.Timer(0.01, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(ignored)


def main(arguments: Sequence[str] | None = None) -> None:
    if arguments is None:  # the process is ours
        sys.unraisablehook = _repeat_lost_interrupt
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("seamline")
    log.handlers, log.propagate = [_Log()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="seamline")
    except SystemExit as stop:
        if stop.code == InputError.exit_code and "--json" in arguments:  # the parser has explained it
            say_json({"error": "Bad usage: standard error has the details.", "problems": []})
        raise
    except (SeamlineError, OSError, MemoryError) as caught:
        error = caught if isinstance(caught, SeamlineError) else _from_system(caught)
        warn(f"error: {error}")
        if "--json" in arguments:
            say_json({"error": error.message, "problems": error.problems})
        sys.exit(error.exit_code)
