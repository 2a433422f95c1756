"""Follow a guide as its reader does. As a program (`make guides`), it writes the output into each guide.

Every `sh` block is run, and the `text` block after it is what it prints. A command may fail only where the
next one shows its exit code. `publish` goes to the Hub on 127.0.0.1. `review` gets the keys of the
guide's table, in Chromium.
"""

import contextlib
import os
import re
import shlex
import subprocess
import sys
import tempfile
import threading
from pathlib import Path
from unittest import mock

from fakes.hub_server import Hub
from seamline.pages.common.server import LocalServer
from seamline.sources.align.settings import AlignSettings
from seamline.stages.measure.embed import EmbedSettings
from support import ROOT, chromium, cli

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
_BLOCK = re.compile(r"```sh\n(?!make |python3 )(.*?)```\n(?:\n```text\n.*?```\n)?", re.S)
_COMMAND = re.compile(r"^.*<<EOF\n(?:.*\n)*?EOF$|^.+$", re.M)
_PROGRESS = re.compile(r"^[A-Z][\w ,'-]+: \d+\n", re.M)


def _typing(guide):
    """Stands for the reader at the review page, who then presses Ctrl-C."""
    from playwright.sync_api import sync_playwright

    cells = re.findall(r"^\| (<kbd>.*?) \|", guide, re.M)

    def serve(server, on_ready):
        on_ready()
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        with server, sync_playwright() as playwright:
            page = chromium(playwright).new_page()
            page.goto(server.url)
            page.locator(".player").wait_for()
            for key, text in re.findall(r"<kbd>(.*?)</kbd>|`(.*?)`", " ".join(cells)):
                page.keyboard.press(key) if key else page.keyboard.type(text)
            page.get_by_text("Saved in").wait_for()
            server.shutdown()

    return mock.patch.object(LocalServer, "serve_until_interrupted", serve)


def _run(block):
    printed, code = "", 0
    for command in _COMMAND.findall(block):
        assert not code or "$?" in command, printed
        if command.startswith("seamline "):  # in this process, which saves a second each
            run = cli(*shlex.split(command, comments=True)[1:])
            code, printed = run.code, printed + _PROGRESS.sub("", run.err) + run.out
        else:
            run = subprocess.run(["sh", "-c", f"(exit {code}); {command}"], capture_output=True, text=True)
            code, printed = run.returncode, printed + run.stderr + run.stdout
    assert not code, printed
    return printed.replace(f"{Path.cwd()}/", "")


def follow(guide, folder):
    """The guide's text with the output that it gives now. `folder` stands for a fresh clone."""

    def again(block):
        printed = _run(block[1])
        return f"```sh\n{block[1]}```\n" + (f"\n```text\n{printed}```\n" if printed else "")

    if "--text" in guide.read_text("utf-8"):  # the Hub on 127.0.0.1 has no models, so they are found first
        assert all(settings.locate().folder for settings in (AlignSettings(), AlignSettings().second()))
    if "whisper-tiny" in guide.read_text("utf-8"):
        EmbedSettings(kind="whisper", model="openai/whisper-tiny").encoder()
    for name in ("examples", "tests"):
        (folder / name).symlink_to(ROOT / name)
    settings = {"LOKY_MAX_CPU_COUNT": "1", "SEAMLINE_CACHE": str(folder / ".cache")}
    with (
        contextlib.chdir(folder),
        Hub() as hub,
        hub.connected(folder),
        mock.patch.dict(os.environ, settings),
        _typing(text := guide.read_text("utf-8")),
    ):
        return _BLOCK.sub(again, text)


def steady(text):
    """Without what differs between machines and libraries: hashes, ports, sizes and measured values."""
    return re.sub(r"\b[0-9a-f]{12,64}\b|(?<=\.1:)\d+|\d+\.\d+|\d+ ?%", "#", text)


if __name__ == "__main__":
    for page in map(Path, sys.argv[1:]) if sys.argv[1:] else [ROOT / "README.md", *GUIDES]:
        with tempfile.TemporaryDirectory() as scratch:
            page.write_text(follow(page.resolve(), Path(scratch)), "utf-8")
