"""Every script starts and is cited, and those that need no download or peer run at a tiny size."""

import re
import runpy
import sys
from contextlib import chdir

import pytest

from scripts.harness import timing, workload
from support import ROOT, cli, speech, write_audio, write_csv

SCRIPTS = sorted(
    f"{path.parent.name}.{path.stem}"
    for folder in ("benchmarks", "evaluations", "tools")
    for path in (ROOT / "scripts" / folder).glob("[a-z]*.py")
)
# The arguments, and something that it prints late.
TINY = {
    "benchmarks.build": ("SPEECH --pairs 2 --rounds 1 --workers 1 --rivals", "| Cold, with `split` |"),
    "benchmarks.clips": ("SPEECH --clips 2 --runs 1 --workers 1", "| With `quality` and `normalize` |"),
    "benchmarks.scale": (
        "SPEECH --samples 6 --distinct 4 --workers 1 --runs 1 --only build verify",
        "cache/steps:",
    ),
    "benchmarks.verify": ("SPEECH --gigabytes 0.001 --runs 1", "| `verify --deep` |"),
    "benchmarks.prosody": ("", "80 tones"),
    "benchmarks.report": ("--samples 30 --workers 1", "page: arm"),
    "benchmarks.review": ("--clips 20 --corrections 2", "The server's peak"),
    "evaluations.cleaning": ("SPEECH", "removed, hum"),
    "evaluations.holdout": ("SPEECH --copies 1", "candidates took"),
    "evaluations.kills": ("SPEECH --kills 1 --pairs 2", "1 kills"),
    "evaluations.space": ("SPEECH --files 2", "| pairs of 0.25 s |"),
    "evaluations.versions": ("SPEECH --pairs 2", "v2:"),
    "evaluations.channels": ("--data DATA --trials 1", "real calls"),
    "evaluations.curation": (
        "speed DATA/speech/librispeech --hours 0.004 --through Segment",
        "through Segment",
    ),
}


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    folder, rows = tmp_path_factory.mktemp("speech"), []
    for number, voice in enumerate([0, 0, 1, 2, 3, 4, 5, 6]):
        write_audio(folder / f"{number}.flac", speech(2.5, number, voice=voice))
        rows.append({"file_name": f"{number}.flac", "speaker": f"s{voice}", "text": f"line {number}"})
    write_csv(folder / "metadata.csv", rows)
    return folder


@pytest.fixture
def _in_this_process(monkeypatch):
    """A new process for each build would take most of the time."""
    measure = timing.measure

    def measured(command, cwd=None):
        if list(command[:3]) != workload.SEAMLINE:
            return measure(command, cwd)
        run = cli(*command[3:], *["--workers", 1] * (command[3] == "build"))
        assert run.code == 0, run.err
        return timing.Measured(1, 1, 1, 1, run.out)

    monkeypatch.setattr(timing, "measure", measured)
    monkeypatch.setattr(workload, "compile_seamline", lambda: None)


def run_script(name, arguments, monkeypatch):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.delitem(sys.modules, f"scripts.{name}", raising=False)
    with chdir(ROOT):
        runpy.run_module(f"scripts.{name}", run_name="__main__")


@pytest.mark.usefixtures("_in_this_process")
@pytest.mark.parametrize("name", TINY)
def test_a_script_runs_to_its_end_at_a_tiny_size(name, corpus, request, monkeypatch, capsys):
    arguments, last = TINY[name]
    place, folder = ("DATA", request.getfixturevalue("data")) if "DATA" in arguments else ("SPEECH", corpus)
    run_script(name, [word.replace(place, str(folder)) for word in arguments.split()], monkeypatch)
    assert last in capsys.readouterr().out


@pytest.mark.parametrize("name", [name for name in SCRIPTS if name not in TINY])
def test_any_other_script_loads_and_reads_its_arguments(name, monkeypatch, capsys):
    if "parse_args" not in (text := script_text(name)) and "run_in_scratch" not in text:
        assert runpy.run_path(script_path(name))["__doc__"]
        return
    with pytest.raises(SystemExit, match="0"):
        run_script(name, ["--help"], monkeypatch)
    assert "usage:" in capsys.readouterr().out


def script_path(name):
    return ROOT / "scripts" / f"{name.replace('.', '/')}.py"


def script_text(name):
    return script_path(name).read_text("utf-8")


def test_every_script_is_cited_by_the_manual_or_used_by_another():
    pages = [
        ROOT / "Makefile",
        ROOT / "README.md",
        ROOT / "examples/README.md",
        *(ROOT / "docs").rglob("*.md"),
    ]
    manual = " ".join(page.read_text("utf-8") for page in pages)
    unused = [
        name
        for name in SCRIPTS
        if not re.search(rf"scripts.{name}\b", manual + " ".join(map(script_text, set(SCRIPTS) - {name})))
    ]
    assert unused == []


def test_a_measurement_tells_the_main_process_from_its_children():
    child = "import time\nheld = b'x' * 10**8\nwhile time.process_time() < 0.4: pass"
    parent = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}]); print('{{}}')"
    run = timing.measure([sys.executable, "-c", parent])
    assert run.cpu_seconds - run.main_seconds >= 0.35 and run.peak_mb >= 100 and run.result == {}
