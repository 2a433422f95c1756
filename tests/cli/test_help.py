import re
from importlib import import_module

import pytest
import typer

from seamline.cli.app import JOBS
from support import ROOT, cli

NAMES = [name for commands in JOBS.values() for name in commands]


def _walk(command, path):
    yield path, command
    for name, child in getattr(command, "commands", {}).items():
        yield from _walk(child, [*path, name])


def test_the_commands_are_listed_under_their_jobs():
    sections = re.findall(r"^(\S.*):\n((?:  .*\n)+)", cli("--help").out, re.M)
    listed = {title: re.findall(r"^  (\S+)", rows, re.M) for title, rows in sections}
    assert listed["Make a dataset"] == ["init", "build", "review", "export"]
    assert listed["Find and fix seams"] == ["scan", "score", "stitch", "join"]
    assert list(listed) == [*JOBS, "Options"]
    modules = (ROOT / "src/seamline/cli").glob("*.py")
    assert {path.stem for path in modules if "\napp = " in path.read_text()} == {*NAMES, "app"}


@pytest.mark.parametrize("name", NAMES)
def test_every_help_has_one_plain_style(name):
    for path, command in _walk(typer.main.get_command(import_module(f"seamline.cli.{name}").app), [name]):
        run = cli(*path, "--help")
        assert (run.code, run.err) == (0, "")
        assert re.match(rf"Usage: seamline {' '.join(path)} ([A-Z.\[\] ]+ )?\[OPTIONS\]\n\n  [A-Z]", run.out)
        assert run.out.isascii() and not re.search(r"[<>{}]|\[(default|required)", run.out), run.out
        for parameter in command.params:
            assert parameter.help.endswith("."), parameter.name
            if parameter.param_type_name == "option":
                assert all(flag in run.out for flag in parameter.opts)


def test_arguments_defaults_and_required_options():
    words = " ".join(cli("join", "--help").out.split())
    assert words.startswith("Usage: seamline join A B [C ...] [OPTIONS] ")
    assert "-o, --output FILE A .flac, .wav or .aiff file. Required." in words
    assert "The length of each crossfade. Default: 25. --keep-order" in words


def test_a_mistake_gets_the_same_usage_line():
    run = cli("build")
    assert run.code == 2 and run.err.startswith("Usage: seamline build RECIPE [OPTIONS]\n")
