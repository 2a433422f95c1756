import shutil

import pytest

import seamline
import support
from support import cli
from tampering import assert_named, edit_json, edit_rows, forge, problems, rehash

KEYS = {"split": {"by": "task", "test": 0.3}, "release": {"shard_mb": 0.25}}


@pytest.fixture(scope="module")
def versions(tmp_path_factory):
    """Both exclude u003. The second has u001's words changed and u006 added."""
    folder = tmp_path_factory.mktemp("chain")
    rows = support.write_pairs(folder, 7)
    support.write_csv(folder / "pairs.csv", rows[:6])
    support.write_csv(folder / "gone.csv", [{"uid": "u003"}])
    support.build(folder, **KEYS, exclude="gone.csv")
    old = (folder / "out").rename(folder / "old")
    rows[1]["textA"] = "um, um, other words"
    support.write_csv(folder / "pairs.csv", rows)
    support.build(folder, **KEYS, previous="old")
    return old, (folder / "out").rename(folder / "new")


@pytest.fixture
def copy(versions, tmp_path):
    return shutil.copytree(versions[1], tmp_path / "new")


def test_an_honest_version_follows_the_one_before_and_no_other(versions):
    old, new = versions
    run = cli("verify", new, "--previous", old, "--deep")
    assert run.code == 0 and "Samples: 4 unchanged, 1 changed, 1 added, 0 removed." in run.out
    assert "No row changed unless" in run.out and " 0 shards keep" not in run.out
    assert_named(problems(old, previous=new), "names no previous release")
    assert_named(problems(new, previous=new), "follows the release", seamline.open_release(old).digest)


def test_a_build_without_previous_has_its_moves_named(versions):
    old, _ = versions
    support.build(old.parent)
    assert_named(problems(old.parent / "out", previous=old), "changed split: task task", "test -> train")


def test_a_row_that_drifted_and_the_counts_that_hide_it(versions, copy):
    forge(copy, "u002", {"proxy": 0.125})
    found = problems(copy, previous=versions[0])
    assert_named(found, "u002: nothing that it is made from changed, yet proxy is 0.125")
    assert_named(found, "`changes`, changed is 1, but 2")


def test_an_untouched_shard_that_was_written_again(versions, copy):
    for path in copy.glob("parquet/*"):
        edit_rows(path, lambda rows: None)
    rehash(copy)
    assert_named(problems(copy, previous=versions[0]), "parquet/", "none of its samples changed")


def test_what_was_not_inherited(versions, copy):
    edit_json(copy / "inputs/previous.json", lambda facts: facts["frozen"]["buckets"]["edges"].pop())
    edit_json(copy / "inputs/excluded.json", lambda stored: stored["rules"].clear())
    rehash(copy)
    found = problems(copy, previous=versions[0])
    assert_named(found, "did not inherit its frozen")
    assert_named(found, "1 exclusions in the previous release are neither kept nor lifted")


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"previous": {"release": "old", "refit": True}}, "`refit`"),
        ({"previous": "old", "join": {"crossfade_ms": 40}}, "`join` in the recipe"),
    ],
)
def test_other_settings_free_the_rows_and_that_is_said(versions, keys, reason):
    old, _ = versions
    support.build(old.parent, **KEYS, **keys)
    assert seamline.verify(old.parent / "out", previous=old).shown[-1].endswith(f"because of {reason}.")
