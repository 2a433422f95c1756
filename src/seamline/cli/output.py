"""What every command prints with, and the options that several share."""

import json
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from seamline.io.markup import terminal

Json = Annotated[bool, typer.Option("--json", help="Print JSON, and nothing else, on standard output.")]
Cache = Annotated[
    Path | None,
    typer.Option(
        metavar="DIR", help="The folder of cached audio and step results. Default: ~/.cache/seamline."
    ),
]
Workers = Annotated[
    int | None, typer.Option(metavar="N", help="The number of worker processes. Default: one per core.")
]


def say(*lines: object) -> None:
    for line in lines:
        print(terminal(line))


def warn(*lines: object) -> None:
    for line in lines:
        print(terminal(line), file=sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False, default=str))
