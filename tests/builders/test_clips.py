import json
import tarfile

import numpy as np
import pyarrow.parquet as pq
import pytest

import seamline
from seamline.builders.recipe import load_recipe
from support import ROOT, build, cli, write_audio, write_csv, write_recipe

RECORDINGS = {"kind": "recordings", "path": "."}


def write_clips(folder, column="Mood"):
    """Three speakers say two texts calmly, and an octave higher. Speaker s2's second pair does not differ."""
    rows = []
    for speaker in range(3):
        for at, text in enumerate(("One, two three.", "Four five six")):
            for mood, factor in (("calm", 1), ("excited", 1 if (speaker, at) == (2, 1) else 2)):
                uid, hz = f"s{speaker}-{at}-{mood}", (100 + 20 * speaker + 10 * at) * factor
                wave = 0.2 * np.sin(2 * np.pi * hz * np.arange(4000) / 8000 + len(mood))
                write_audio(folder / f"{uid}.wav", np.pad(wave, 800), 8000)
                said = text.upper() if mood == "excited" else text
                rows.append({"file_name": f"{uid}.wav", "uid": uid, "speaker": f"s{speaker}", "text": said})
                rows[-1] |= {column: mood, "duration_s": "theirs"}
    write_csv(folder / "metadata.csv", rows)


def test_from_a_folder_to_a_release_that_verifies_and_rebuilds(tmp_path):
    write_clips(tmp_path / "audio", "delivery")
    recipe, out = tmp_path / "recipe.yaml", tmp_path / "out"
    cli(
        "init",
        tmp_path / "audio",
        "--license",
        "cc0-1.0",
        "--builder",
        "clips",
        "--models",
        "none",
        "-o",
        recipe,
    )
    built = cli("build", recipe, "-o", out, "--workers", 1, "--json").json
    assert built["samples"] == 12
    with tarfile.open(out / "data/clips-0000.tar") as tar:
        assert {name.partition(".")[2] for name in tar.getnames()} == {"flac", "json"}
        row = json.load(tar.extractfile("s0-0-excited.json"))
    assert "audio" in pq.read_schema(out / "parquet/train-0000.parquet").names
    assert (row["duration_s"], row["source_duration_s"], row["words_per_min"]) == (0.7, "theirs", 360)
    assert row["f0_median_hz"] == pytest.approx(200, rel=0.02)
    assert (row["delivery"], row["cues_reference"]) == ("excited", "dataset")
    assert len({row["text_group"] for row in seamline.open_release(out)}) == 2

    assert cli("verify", out, "--deep", "--sources", tmp_path / "audio").code == 0
    again = seamline.build(
        out / "recipe.yaml", output=tmp_path / "again", sources=tmp_path / "audio", workers=1
    )
    assert again["digest"] == built["digest"]


def test_gate_selection_and_split_together(tmp_path):
    write_clips(tmp_path)
    built = build(
        tmp_path,
        builder="clips",
        source=RECORDINGS,
        delivery="mood",
        gates={"separation": {"expect": {"excited": {"f0_median_hz": "higher"}}}},
        select={"by": "f0_median_hz", "buckets": 2, "count": 8},
        split={"by": "speaker", "test": 0.3},
    )
    release = seamline.open_release(tmp_path / "out")
    rejected = {row["uid"]: row for row in release.table("candidates").to_pylist() if row["rejection"]}
    assert sorted(rejected) == ["s2-1-calm", "s2-1-excited"]
    assert "f0_median_hz +0.0 semitones (needs +1.5)" in rejected["s2-1-excited"]["rejection"]
    assert (
        sorted((row["bucket"], row["delivery"]) for row in release)
        == [(0, "calm")] * 4 + [(1, "excited")] * 4
    )
    assert len({(row["speaker"], row["split"]) for row in release}) == 3
    assert cli("verify", tmp_path / "out", "--deep").code == 0
    again = seamline.build(
        tmp_path / "out/recipe.yaml", output=tmp_path / "again", sources=tmp_path, workers=1
    )
    assert again["digest"] == built["digest"]


@pytest.mark.parametrize(
    ("keys", "code", "message"),
    [
        ({"delivery": "mod"}, 2, "did you mean mood?"),
        (
            {"delivery": "Mood", "gates": {"separation": {"expect": {"excited": {"f0_median_hz": "lower"}}}}},
            1,
            "12 of 12",
        ),
        (
            {"delivery": "Mood", "gates": {"separation": {"max_rejected": 0.1}}},
            1,
            "s2-1-calm (s2-1-calm.wav)",
        ),
    ],
)
def test_a_failed_build_says_why_and_writes_nothing(tmp_path, keys, code, message):
    write_clips(tmp_path)
    recipe = write_recipe(tmp_path, builder="clips", source=RECORDINGS, **keys)
    done = cli("build", recipe, "-o", tmp_path / "out", "--workers", 1)
    assert (done.code, message in done.err, (tmp_path / "out").exists()) == (code, True, False), done.err


def test_the_study_is_a_whole_recipe():
    recipe = load_recipe(ROOT / "builders/cue-study.yaml")
    assert recipe.card.is_file()
    assert recipe.gates.fidelity.revision and recipe.gates.separation
    assert (
        cli("build", ROOT / "builders/cue-study.yaml", "--dry-run", "--json").json["candidates"] == 8 * 4 * 3
    )
