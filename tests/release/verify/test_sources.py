"""An auditor with the source audio: `verify --sources`, and building the release again."""

import os
import shutil

import pytest

import seamline
import support
from support import cli
from tampering import assert_named, flip, problems, rehash


@pytest.fixture
def sources(built, tmp_path):
    return shutil.copytree(built.parent / "audio", tmp_path / "elsewhere" / "audio").parent


def test_changed_and_missing_sources_are_named_with_their_samples(built, sources):
    assert "All 24 source files" in cli("verify", built, "--sources", sources).out
    flip(sources / "audio/003A.wav", 500)
    (sources / "audio/010B.wav").unlink()
    changed, missing = problems(built, sources=sources)
    assert_named([changed], "source audio/003A.wav: has changed", "(used by u003)")
    assert missing == "source audio/010B.wav: is missing (used by u010)"


def test_the_wrong_folder_takes_one_line(built, sources):
    (found,) = problems(built, sources=sources / "audio")
    assert "none of the 24 source files, such as audio/000A.wav" in found
    assert cli("verify", built, "--sources", sources / "absent").code == 2


@pytest.mark.parametrize("name", ["../notes.txt", "{}/other.wav"])
def test_a_release_cannot_have_other_files_hashed(release, sources, tmp_path, name):
    for private in ("notes.txt", "other.wav"):
        (tmp_path / private).write_text("private")
    with (release / "inputs/sources.jsonl").open("a") as pins:
        pins.write(f'{{"file": "{name.format(tmp_path)}", "sha256": "{"0" * 64}"}}\n')
    rehash(release)
    (found,) = problems(release, sources=sources)
    assert "outside the sources, and was not followed" in found


def test_a_source_that_is_no_regular_file_is_not_opened(built, sources):
    (sources / "audio/000A.wav").unlink()
    os.mkfifo(sources / "audio/000A.wav")
    assert problems(built, sources=sources) == ["source audio/000A.wav: is missing (used by u000)"]


def pairs_beside_their_table(folder):
    rows = support.write_pairs(folder, 6, seconds=0.4)
    moved = [row | {part: "../" + row[part] for part in ("partA", "partB")} for row in rows]
    support.write_csv(folder / "tables/pairs.csv", moved)
    support.write_csv(folder / "scores.csv", [{"uid": row["uid"], "score": 3} for row in rows])
    (folder / "audio/004A.wav").unlink()
    (folder / "audio/005B.wav").write_text("not audio")
    keys = {"source": {"path": "tables/pairs.csv"}, "labels": [{"path": "scores.csv"}], "skip_bad": True}
    return keys | {"select": {"count": 3}}, "tables", "audio/001A.wav"


def recordings(folder):
    support.write_recordings(folder / "audio", speakers=4, takes=2, seconds=0.7)
    keys = {"source": {"kind": "recordings", "path": "audio"}, "split": {"by": "speaker", "test": 0.5}}
    return keys | {"select": {"count": 6}}, "audio", "audio/s1/0.wav"


def clips_in_speakers_folders(folder):
    support.write_recordings(folder / "audio", speakers=2, takes=2, seconds=0.7)
    (folder / "audio/metadata.csv").unlink()
    return {"builder": "clips", "source": {"kind": "recordings", "path": "audio"}}, "audio", "audio/s1/0.wav"


@pytest.mark.parametrize("write", [pairs_beside_their_table, recordings, clips_in_speakers_folders])
def test_an_auditor_rebuilds_the_same_digest_and_is_told_of_a_changed_source(tmp_path, write):
    keys, folder, victim = write(tmp_path / "maker")
    digest = support.build(tmp_path / "maker", **keys)["digest"]
    auditor = (tmp_path / "maker").rename(tmp_path / "auditor")
    for table in auditor.rglob("*.csv"):
        table.unlink()
    release, sources = auditor / "out", auditor / folder
    assert seamline.verify(release, sources=sources, deep=True).digest == digest

    again = ["build", release / "recipe.yaml", "--sources", sources, "-o", tmp_path / "again"]
    again += ["--cache", tmp_path / "cache", "--workers", 1, "--json"]
    assert cli(*again).json["digest"] == digest

    flip(auditor / victim, 500)
    name = victim.removeprefix("audio/")
    refused = cli(*again)
    assert refused.code == 2
    assert_named(refused.json["problems"], name, "changed")
    assert_named(problems(release, sources=sources), name, "has changed")
