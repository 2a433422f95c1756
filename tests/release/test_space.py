"""The dry run's sizes against real builds, and builds on disks that are too small."""

import os
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import seamline
import support

RECORDINGS = {"kind": "recordings", "path": "speech", "license": "cc0-1.0"}


def size(*folders):
    return sum(path.stat().st_size for folder in folders for path in folder.rglob("*") if path.is_file())


def run(folder, **options):
    places = {"output": folder / "out", "cache": folder / "cache", "workers": 1}
    return seamline.build(folder / "recipe.yaml", **places | options)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    """A folder that has been built, and what the dry run had said."""
    folder = tmp_path_factory.mktemp("space")
    support.write_recordings(folder / "speech", speakers=2, takes=2, seconds=4)
    support.write_recipe(folder, source=RECORDINGS)
    space = run(folder, dry_run=True)["space"]
    run(folder)
    return folder, space


@pytest.fixture
def unbuilt(whole, tmp_path):
    shutil.copytree(whole[0] / "speech", tmp_path / "speech")
    support.write_recipe(tmp_path, source=RECORDINGS)
    return tmp_path


@pytest.fixture
def disk(monkeypatch):
    def free(count, total=10**12):
        monkeypatch.setattr(
            shutil, "disk_usage", lambda path: SimpleNamespace(total=total, used=total - count, free=count)
        )

    return free


def test_the_dry_run_gives_both_sizes(whole):
    folder, space = whole
    assert space["release_bytes"] == pytest.approx(size(folder / "out"), rel=0.1)
    assert space["cache_bytes"] == pytest.approx(size(folder / "cache"), rel=0.1)
    said = support.cli(
        "build", folder / "recipe.yaml", "--dry-run", "--cache", folder / "cache", "--workers", 1
    )
    assert f"about {space['release_bytes'] / 1e6:.1f} MB for the release" in said.out


def shards_of(folder):
    return size(folder / "out/data", folder / "out/parquet")


def test_parts_that_cannot_fit_are_refused_before_any_is_stored(unbuilt, disk):
    disk(size(unbuilt / "speech") // 10)
    with pytest.raises(seamline.ServiceError, match=r"at least .* for the cache"):
        run(unbuilt)
    assert size(unbuilt / "cache") < 5_000


def test_parts_that_the_cache_holds_under_other_keys_need_no_room(whole, unbuilt, disk):
    shutil.copytree(whole[0] / "cache/blobs", unbuilt / "cache/blobs")
    disk(0)
    assert run(unbuilt, dry_run=True)["candidates"] == 12


def test_a_few_long_files_do_not_speak_for_many_short_ones(tmp_path, disk):
    for number in range(66):
        seconds = 0.2 if number % 3 else 3
        support.write_audio(tmp_path / f"speech/{number:02}.wav", support.speech(seconds, number))
    support.write_recipe(tmp_path, builder="clips", source=RECORDINGS)
    run(tmp_path, dry_run=True, cache=tmp_path / "first")
    disk(size(tmp_path / "first/blobs"))
    assert run(tmp_path, dry_run=True)["candidates"] == 66


def test_a_release_that_cannot_fit_is_foreseen_then_refused_and_resumes(whole, unbuilt, disk, caplog):
    disk(int(0.9 * shards_of(whole[0])))
    assert any("may not fit" in note for note in run(unbuilt, dry_run=True)["notes"])
    with pytest.raises(seamline.ServiceError, match=r"at least .* for the release") as refusal:
        run(unbuilt)
    assert "may not fit" in caplog.text
    assert any("audio: parquet" in problem for problem in refusal.value.problems)
    assert not (unbuilt / "out").exists()
    disk(shards_of(whole[0]))
    assert run(unbuilt)["digest"] == seamline.open_release(whole[0] / "out").digest


def test_what_a_stopped_build_left_counts_as_free(whole, unbuilt, monkeypatch):
    shutil.copytree(whole[0] / "out", left := unbuilt / f".out.seamline-staging-{'0' * 32}")
    free, usage = shards_of(whole[0]), SimpleNamespace
    monkeypatch.setattr(
        shutil, "disk_usage", lambda _: usage(total=free, used=size(left), free=max(0, free - size(left)))
    )
    shutil.copytree(whole[0] / "cache", unbuilt / "cache")
    assert run(unbuilt)["written"]


def test_two_disks_are_each_held_to_their_own_share(whole, unbuilt, disk, monkeypatch):
    (other := unbuilt / "other").mkdir()
    real = Path.stat

    def stat(path, **options):
        state = real(path, **options)
        return os.stat_result((*state[:2], state.st_dev + 1, *state[3:])) if path == other else state

    monkeypatch.setattr(Path, "stat", stat)
    disk(whole[1]["release_bytes"] + 1)
    assert any("may not fit" in note for note in run(unbuilt, dry_run=True)["notes"])
    assert not any(
        "may not fit" in note for note in run(unbuilt, dry_run=True, output=other / "out")["notes"]
    )


def test_a_rerun_needs_room_only_for_what_it_writes(whole, disk):
    folder = whole[0]
    disk(0)
    assert not run(folder)["written"]
    with pytest.raises(seamline.ServiceError, match="for the release"):
        run(folder, output=folder / "copy")
    recipe = folder / "recipe.yaml"
    before = recipe.read_text()
    try:
        support.write_recipe(folder, source=RECORDINGS, release={"row_group_mb": 1})  # other shards
        with pytest.raises(seamline.ServiceError, match="for the release"):
            run(folder)
    finally:
        recipe.write_text(before)
    assert seamline.verify(folder / "out").samples == 12


def test_a_disk_that_reports_no_size_is_not_taken_for_a_full_one(unbuilt, disk):
    disk(0, total=0)
    assert run(unbuilt)["written"]
