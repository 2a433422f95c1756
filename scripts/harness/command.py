"""A script's command line, and the folder that it works in."""

import argparse
import tempfile
from collections.abc import Callable
from pathlib import Path


def speech_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("speech", type=Path, help="a folder of 16 kHz FLAC clips, such as LibriSpeech's")
    return parser


def run_in_scratch(main: Callable[[argparse.Namespace, Path], None], parser: argparse.ArgumentParser) -> None:
    """The folder lies under $TMPDIR, and is removed afterwards."""
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        main(options, Path(scratch))
