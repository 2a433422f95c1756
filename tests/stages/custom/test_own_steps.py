import re
import shutil
import subprocess
import sys

import numpy as np
import pytest

import seamline
from seamline.audio.pcm import pcm_sha256, to_int16
from support import ROOT, cli, write_pairs, write_recipe, write_recordings

GUIDE = (ROOT / "docs/extending.md").read_text("utf-8")
EXAMPLE = re.findall(r"```python\n(.*?)```", GUIDE, re.S)[0]


def step(body, field='"x", "number", "An x."', arguments="sample"):
    return (
        f"import seamline\n\n@seamline.step(fields=[seamline.Field({field})])\n"
        f"def mine({arguments}):\n    {body}\n"
    )


@pytest.fixture
def build(tmp_path):
    """Build four pairs with the step `mine` of this code."""
    write_pairs(tmp_path, 4)

    def run(code, *flags, **keys):
        (tmp_path / "my_steps.py").write_text(code)
        recipe = write_recipe(tmp_path, **{"steps": [{"use": "my_steps.py:mine"}]} | keys)
        where = ("-o", tmp_path / "out", "--cache", tmp_path / "cache")
        return cli("build", recipe, *where, "--workers", 1, "--json", *flags)

    return run


def rows(folder):
    return list(seamline.open_release(folder / "out"))


def test_the_guides_example_measures_clips_on_workers_and_steers_the_selection(tmp_path):
    write_recordings(tmp_path / "speech", 2, 2, seconds=0.5)
    (tmp_path / "my_steps.py").write_text(EXAMPLE)
    recipe = write_recipe(
        tmp_path,
        builder="clips",
        source={"kind": "recordings", "path": "speech"},
        steps=[{"use": "my_steps.py:brightness", "with": {"cutoff_hz": 2000}}],
        select={"by": "brightness", "buckets": 4},
    )
    seamline.build(recipe, output=tmp_path / "out", workers=2)
    release = seamline.open_release(tmp_path / "out")
    ranked = sorted(rows(tmp_path), key=lambda row: row["bucket"])
    for row in ranked:
        samples, rate = release.audio(row["uid"], "audio")
        power = np.abs(np.fft.fft(samples.astype(float))) ** 2
        above = np.abs(np.fft.fftfreq(len(samples), 1 / rate)) > 2000
        assert row["brightness"] == pytest.approx(power[above].sum() / power.sum(), rel=0.01)
    assert [row["brightness"] for row in ranked] == sorted(row["brightness"] for row in ranked)
    assert (tmp_path / "out/inputs/my_steps.py").read_text() == EXAMPLE
    assert "Share of the energy above the cutoff." in (tmp_path / "out/README.md").read_text()


def test_it_reads_columns_and_the_take_that_the_release_will_hold(build, tmp_path):
    body = (
        "from seamline.audio.pcm import pcm_sha256, to_int16; print('chatter'); "
        "return {'x': sample['textA'] + pcm_sha256(to_int16(sample.audio()[0]))}"
    )
    assert build(step(body, '"x", "string", "An x."')).json["samples"] == 4
    release = seamline.open_release(tmp_path / "out")
    for row in rows(tmp_path):
        assert row["x"] == row["textA"] + pcm_sha256(to_int16(release.audio(row["uid"], "concat")[0]))


def test_it_runs_again_only_for_other_code_or_settings(build):
    code = step("return {'x': gain}", arguments="sample, gain=1")
    louder = [{"use": "my_steps.py:mine", "with": {"gain": 2}}]
    runs = [build(code), build(code), build(code, steps=louder), build(code + "# a change\n")]
    assert [run.json["steps"]["own-step"]["computed"] for run in runs] == [4, 0, 4, 4]


@pytest.mark.parametrize(
    "reading",
    [
        "GAIN = int(open(NAME).read())\ngain = lambda: GAIN",
        "import functools\ngain = functools.cache(lambda: int(open(NAME).read()))",
        # Another program reads it, as a compiled library would, so only its name shows.
        "import subprocess\ngain = lambda: int(subprocess.check_output(['cat', 'gain.txt']))",
    ],
)
def test_it_runs_again_after_its_data_file_changes(build, tmp_path, monkeypatch, reading):
    monkeypatch.chdir(tmp_path)
    body = "sample.audio(); open('log.txt', 'a').write('called'); return {'x': gain()}"
    code = f"NAME = '.'.join(['gain', 'txt'])\n{reading}\n{step(body)}"
    for gain, computed in [(1, [4, 0]), (22, [4, 0])]:
        (tmp_path / "gain.txt").write_text(str(gain))
        assert [build(code).json["steps"]["own-step"]["computed"] for _ in computed] == computed
        assert {row["x"] for row in rows(tmp_path)} == {gain}


def test_a_data_file_counts_although_it_lies_under_pythons_prefix(tmp_path):
    """With a system's own Python, the prefix is /usr, which also holds /usr/src/app and /usr/share/dict."""
    (tmp_path / "words.txt").write_text("one")
    program = (
        "import os, sys; from pathlib import Path; import seamline.engine.hashes; "
        "sys.prefix = sys.base_prefix = os.getcwd(); "
        "from seamline.stages.custom.dependencies import named_files; "
        "print(*named_files(b'', ['words.txt'], Path.cwd()))"
    )
    run = subprocess.run([sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True)
    assert run.stdout.strip() == str(tmp_path / "words.txt"), run.stderr


def test_it_runs_again_after_a_library_is_upgraded(build, tmp_path, monkeypatch):
    (info := tmp_path / "site/scales-1.dist-info").mkdir(parents=True)
    (info / "top_level.txt").write_text("scales\n")
    (tmp_path / "site/scales.py").write_text("GAIN = 1")
    monkeypatch.syspath_prepend(tmp_path / "site")
    for version, computed in [(1, 4), (1, 0), (2, 4)]:
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: scales\nVersion: {version}\n")
        run = build(step("from scales import GAIN; return {'x': GAIN}"))
        assert run.json["steps"]["own-step"]["computed"] == computed


def test_an_exception_names_the_sample_and_the_line_and_loses_no_work(build, tmp_path):
    flag = tmp_path / "mended"
    code = step(
        f"return {{'x': 1 / (sample['uid'] != 'u002' or __import__('os').path.exists({str(flag)!r}))}}"
    )
    run = build(code)
    assert run.code == 2 and not (tmp_path / "out").exists()
    assert "u002 (audio/002A.wav, audio/002B.wav): ZeroDivisionError" in run.err
    assert "my_steps.py, line 5: return" in run.err
    flag.touch()
    assert build(code).json["steps"]["own-step"] == {"computed": 2, "cached": 2}


@pytest.mark.parametrize(
    ("code", "words"),
    [
        (step("return {'x': 2}", '"x", "number", "An x.", maximum=1'), "x: 2 is greater than the maximum"),
        (step("return {'x': 'high'}"), "x: 'high' is not of type"),
        (step("return {'x': True}"), "x: True is not of type"),
        (step("return {'x': float('nan')}"), "x: nan is not a finite number"),
        (step("return {'x': sample.audio('partA')[0]}"), "is a ndarray"),
        (step("return {'x': 1e30}", '"x", "integer", "An x."'), "too large"),
        (step("return {'y': 1}"), "y: it is not among the step's fields"),
        (step("return {}"), "x: it is missing"),
        (step("return 1"), "it returned 1, and not a dict of x"),
        (step("return sample['txetA']"), "no column txetA yet"),
        (step("raise SystemExit(0)"), "SystemExit"),
        (step("return {", arguments="sample"), "SyntaxError"),
        (step("pass", arguments="sample, gain"), "missing a required argument: 'gain'"),
        (step("pass", '"score", "number", "Mine."'), "both write score"),
        (step("pass", '"werA", "number", "Mine."'), "a name of Seamline's own"),
        (step("pass", '"x y", "float", "Mine."'), "its type must be one of"),
        ("def mine(sample): ...", "has no function mine under `@seamline.step`"),
        ("import helpers", "no file beside it"),
    ],
)
def test_a_fault_is_refused_by_name(build, code, words):
    run = build(code)
    assert (run.code, words in run.err) == (2, True), run.err


def test_a_releases_code_runs_only_with_consent(build, tmp_path):
    ran = tmp_path / "ran"
    digest = build(f"open({str(ran)!r}, 'w').close()\n" + step("return {'x': 1}")).json["digest"]
    # At another path, as for whoever downloads it: this process has loaded the first already.
    theirs = shutil.copytree(tmp_path / "out", tmp_path / "theirs")
    ran.unlink()
    again = ("build", theirs / "recipe.yaml", "--sources", tmp_path, "-o", tmp_path / "again", "--workers", 1)
    assert cli("verify", theirs, "--deep").code == cli("diff", theirs, tmp_path / "out").code == 0
    assert "needs --trust-code" in cli(*again, "--dry-run").out
    refused = cli(*again)
    assert refused.code == 2 and "--trust-code" in refused.err and not ran.exists()
    assert cli(*again, "--trust-code", "--json").json["digest"] == digest and ran.exists()
    (theirs / "inputs/my_steps.py").write_text(step("return {'x': 2}"))
    assert "differs from the code that the recipe pins" in cli(*again, "--trust-code").err


def test_an_entry_point_serves_as_a_step_and_a_later_step_reads_it(build, tmp_path, monkeypatch):
    (info := tmp_path / "site/lengths-1.2.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: lengths\nVersion: 1.2\n")
    (info / "entry_points.txt").write_text("[seamline.steps]\nletters = lengths_of_texts:mine\n")
    letters = step("return {'letters': len(sample['textA'])}", '"letters", "integer", "Letters."')
    (tmp_path / "site/lengths_of_texts.py").write_text(letters)
    monkeypatch.syspath_prepend(tmp_path / "site")
    steps = [{"use": "letters"}, {"use": "my_steps.py:mine"}]
    assert build(step("return {'x': sample['letters'] / 2}"), steps=steps).code == 0
    assert all(row["x"] == len(row["textA"]) / 2 for row in rows(tmp_path))
    assert "lengths 1.2" in (tmp_path / "out/provenance.json").read_text()
    assert "did you mean letters?" in build("", steps=[{"use": "leters"}]).err
