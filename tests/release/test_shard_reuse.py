"""A rebuild writes only the shards that changed, and gives what a cold build would."""

import os
import shutil
from dataclasses import replace

import numpy as np
import pytest

import seamline
from seamline.release import placing, sharding, shards, writer
from support import write_pairs, write_recipe


class Project:
    def __init__(self, folder):
        self.folder, self.out = folder, folder / "out"

    def label(self, score):
        (self.folder / "labels.csv").write_text(f"uid,score\n{UID},{score}\n")

    def build(self, output="out", cache="cache"):
        where = {"output": self.folder / output, "cache": self.folder / cache}
        self.result = seamline.build(self.folder / "recipe.yaml", workers=1, **where)
        return self.result["steps"].get("shards", {"computed": 0})["computed"]

    def is_as_if_cold(self):
        digest = self.result["digest"]
        seamline.verify(self.out)
        self.build("fresh")
        assert self.result["steps"]["shards"]["cached"] == 0
        return digest == self.result["digest"]

    def large_files(self, output="out"):
        return sorted(
            path for name in ("data", "parquet") for path in (self.folder / output / name).iterdir()
        )


UID = "u015"
# The default proxy is scaled by all the samples, so that one more or fewer would change every row.
KEYS = {
    "release": {"shard_mb": 0.3},
    "labels": [{"path": "labels.csv"}],
    "select": {"weights": {"file_gainA": 1}, "buckets": 1},
}


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("reuse"))
    write_pairs(project.folder, 16)
    write_recipe(project.folder, **KEYS)
    project.label(3)
    assert project.build() > 4
    return project


@pytest.fixture
def project(first, tmp_path):
    return Project(shutil.copytree(first.folder, tmp_path / "copy"))


def test_one_label_writes_one_shard_and_the_others_keep_their_files(project):
    before = {path: path.stat().st_ino for path in project.large_files()}
    project.label(4)
    assert project.build() == 1
    assert sum(path.stat().st_ino != inode for path, inode in before.items()) == 3
    assert {path.stat().st_nlink for path in project.large_files()} == {1}
    assert not list(project.folder.glob("cache/shards/*"))
    assert project.is_as_if_cold()


def test_shards_that_only_change_their_number_are_not_written_again(project):
    shards_before, lines = (
        len(project.large_files()) // 3,
        (project.folder / "pairs.csv").read_text().splitlines(),
    )
    in_first = seamline.open_release(project.out).provenance["shards"][0]["samples"]
    (project.folder / "pairs.csv").write_text("\n".join([lines[0], *lines[1 + in_first :]]))
    assert project.build() == 0 and len(project.large_files()) // 3 == shards_before - 1
    assert project.is_as_if_cold()


def test_a_snapshot_made_of_links_is_never_linked_into_the_next_release(project):
    shutil.copytree(project.out, project.folder / "snapshot", copy_function=os.link)
    project.label(4)
    assert project.build() == 1
    assert {path.stat().st_nlink for path in project.large_files()} == {1}
    seamline.verify(project.folder / "snapshot")


def test_a_next_version_copies_the_shards_of_the_one_before(project):
    write_recipe(project.folder, **KEYS, previous="out")
    project.label(4)
    assert project.build("second") == 1
    assert {path.stat().st_nlink for path in project.large_files("second")} == {1}
    seamline.verify(project.folder / "second")


def test_a_damaged_shard_is_not_reused_though_its_size_and_time_are_as_before(project):
    project.build()
    state, data = (tar := project.large_files()[-1]).stat(), tar.read_bytes()
    tar.write_bytes(data[:900] + bytes([data[900] ^ 1]) + data[901:])
    os.utime(tar, ns=(state.st_atime_ns, state.st_mtime_ns))
    assert project.build() == 1 and tar.read_bytes() == data


def test_a_write_to_the_old_release_during_the_build_stops_it(project, monkeypatch):
    def meddle(*_):
        project.large_files()[0].write_bytes(b"mine")

    project.label(4)
    monkeypatch.setattr(writer, "_check", meddle)
    with pytest.raises(seamline.InputError, match="changed during the build"):
        project.build()


@pytest.mark.parametrize("output", ["out", "second"], ids=["linked", "copied"])
def test_a_write_to_an_old_shard_just_after_it_was_hashed_stops_the_build(project, monkeypatch, output):
    def hash_then_meddle(store, paths, real=placing.file_hashes):
        hashes = list(real(store, paths))
        with project.large_files()[1].open("r+b") as file:
            file.write(b"mine")
        return hashes

    write_recipe(project.folder, **KEYS, **({} if output == "out" else {"previous": "out"}))
    project.label(4)
    monkeypatch.setattr(placing, "file_hashes", hash_then_meddle)
    with pytest.raises(seamline.InputError, match="changed during the build"):
        project.build(output)


def test_a_late_worker_of_a_build_with_other_settings_replaces_no_shard(project, monkeypatch):
    def run_then_the_late_one(step, store, item, real=shards.WriteShard.run):
        result = real(step, store, item)
        real(replace(step, form=replace(step.form, audio_in_parquet=False)), store, item)
        return result

    project.label(4)
    monkeypatch.setattr(shards.WriteShard, "run", run_then_the_late_one)
    assert project.build() == 1
    seamline.verify(project.out)


@pytest.mark.parametrize(("same_disk", "saved"), [(True, 3), (False, 0)])
def test_a_stopped_build_goes_on_from_the_shards_that_it_had_written(project, monkeypatch, same_disk, saved):
    total, run, calls = len(project.large_files()) // 3, shards.WriteShard.run, []

    def stop_at_the_fourth(*arguments):
        calls.append(1)
        if len(calls) == 4:
            raise KeyboardInterrupt
        return run(*arguments)

    shutil.rmtree(project.out)
    monkeypatch.setattr(placing, "_can_move_between", lambda *_: same_disk)
    monkeypatch.setattr(shards.WriteShard, "run", stop_at_the_fourth)
    with pytest.raises(KeyboardInterrupt):
        project.build()
    assert project.build() == total - saved
    seamline.verify(project.out)


def test_runs_are_bounded_and_an_insertion_changes_few():
    def cut(sizes, ranks):
        runs = list(sharding.runs(sizes, ranks, 5_000, 0.5))
        assert np.array_equal(np.concatenate([ranks[run] for run in runs]), ranks)
        assert all(2_500 <= sizes[run].sum() <= 5_000 for run in runs[:-1])
        return {tuple(ranks[run]) for run in runs}

    rng, changed = np.random.default_rng(0), []
    sizes, ranks = rng.integers(20, 80, 5_000), rng.permutation(5_000) * 2
    before = cut(sizes, ranks)
    for at, rank in rng.integers(0, 5_000, (100, 2)):
        changed.append(len(cut(np.insert(sizes, at, 50), np.insert(ranks, at, 2 * rank + 1)) - before))
    assert len(before) > 60 and np.median(changed) == 1 and np.mean(changed) < 1.5


def test_the_shard_key_is_the_one_that_released_versions_store():
    recipe = {"release": {"audio": "both", "row_group_mb": 50, "shard_mb": 500}}
    assert (
        sharding.shard_key(["a" * 64], [["uid", "string"]], recipe)
        == "2c09785b668175870dc67540985eeea272916d44d3d00d968e094bd2219faac4"
    )


def test_a_raised_version_writes_every_shard_again(project, monkeypatch):
    assert project.build() == 0
    monkeypatch.setattr(shards.WriteShard, "version", shards.WriteShard.version + 1)
    assert project.build() == len(project.large_files()) // 3
