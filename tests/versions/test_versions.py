import random
import shutil
from collections import Counter, defaultdict
from pathlib import Path

import pytest

import seamline
import tampering
from seamline.stages.select.strata import buckets_for, choose
from seamline.versions.previous import Previous, PreviousSample, hashed_id
from support import build, write_csv, write_pairs

KEPT = tampering.KEPT / "transitions"
SPLIT = {"by": "speaker", "test": 0.3}


def shards(version):
    """Each shard's rows, and the bytes of its three files."""
    held = defaultdict(list)
    for row in version["rows"].values():
        held[row["shard"]].append(row["json_sha256"])
    found = {}
    for tar, rows in held.items():
        split = next(row["split"] for row in version["rows"].values() if row["shard"] == tar)
        names = (tar, tar.replace(".tar", ".parquet"), f"parquet/{split}-{tar[-8:-4]}.parquet")
        found[tar] = sorted(rows), [(version["folder"] / name).read_bytes() for name in names]
    return found


@pytest.mark.parametrize(("builder", "seed"), [("clips", 0), ("transitions", 1)])
def test_five_versions_of_random_changes_move_no_sample_and_no_untouched_byte(dataset, builder, seed):
    dice, withdrawn, homes = random.Random(seed), [], {}
    keys = {"builder": builder, "seed": seed, "split": SPLIT, "release": {"shard_mb": 0.12}}
    for speaker in range(6):
        dataset.add(speaker, 5 if builder == "clips" and not speaker else 2)
    before, still = dataset.build(**keys), 0
    for _ in range(4):
        homes |= {key: row["split"] for uid, row in before["rows"].items() for key in (uid, speaker_of(row))}
        dataset.add(dice.randrange(9), dice.randint(1, 2))
        edited = dice.choice(dataset.rows)
        edited["text"] += " again"
        gone = dice.choice([row for row in dataset.rows if {"file": row["file_name"]} not in withdrawn])
        withdrawn.append({"file": gone["file_name"]})
        write_csv(dataset.folder / "withdrawn.csv", withdrawn[-1:])  # the earlier ones are inherited
        after = dataset.build(**keys, previous=before["folder"].name, exclude="withdrawn.csv")

        for uid, row in after["rows"].items():
            assert {homes.get(uid, row["split"]), homes.get(speaker_of(row), row["split"])} == {row["split"]}
            assert not files_of(row) & {rule["file"] for rule in withdrawn}
        for uid, row in before["rows"].items():
            if not files_of(row) & {edited["file_name"], gone["file_name"]}:
                assert after["rows"][uid]["json_sha256"] == row["json_sha256"]
                assert after["rows"][uid]["shard"] == row["shard"]
        old, new = shards(before), shards(after)
        untouched = [name for name in old if name in new and old[name][0] == new[name][0]]
        assert all(old[name] == new[name] for name in untouched)
        still += len(untouched)
        assert all(row["shard"] not in old for uid, row in after["rows"].items() if uid not in before["rows"])
        assert after["previous"] == before["digest"]
        assert after["changes"]["added"] == len(after["rows"].keys() - before["rows"].keys())
        assert after["changes"]["withdrawn"] == len(before["rows"].keys() - after["rows"].keys())
        shutil.rmtree(before["folder"])
        assert dataset.again(after) == after["digest"]
        before = after
    assert still > 8
    assert seamline.verify(after["folder"], deep=True).digest == after["digest"]
    assert "This is version 5." in (after["folder"] / "README.md").read_text()


def speaker_of(row):
    return row.get("speaker") or row["speakerA"]


def files_of(row):
    return {row.get(name) for name in ("file", "fileA", "fileB")}


def test_the_output_folder_can_be_its_own_previous_version(tmp_path):
    rows = write_pairs(tmp_path, 4)
    first = build(tmp_path, previous="out")
    assert "first version" in first["notes"][0]
    assert build(tmp_path, previous="out")["digest"] == first["digest"]
    write_csv(tmp_path / "pairs.csv", rows[:3])
    second, same = build(tmp_path, previous="out"), build(tmp_path, previous="out")
    assert (second["changes"]["removed"], second["changes"]["unchanged"]) == (1, 3)
    assert (same["digest"], same["written"], same["previous"]) == (second["digest"], False, first["digest"])


def test_a_release_of_format_1_can_be_the_previous_one(tmp_path):
    old = {row["uid"]: row for row in seamline.open_release(KEPT)}
    recipe = seamline.open_release(KEPT).recipe
    rows = write_pairs(tmp_path, len(old))
    for row, (uid, earlier) in zip(rows, old.items(), strict=True):
        row |= {"uid": uid, recipe["split"]["by"]: earlier[recipe["split"]["by"]]}
    write_csv(tmp_path / "pairs.csv", rows)
    summary = build(tmp_path, previous=str(KEPT), split=recipe["split"], seed=99)
    assert summary["changes"]["changed"] == len(old)
    new = {row["uid"]: row for row in seamline.open_release(tmp_path / "out")}
    assert all(
        (new[uid]["split"], new[uid]["shard"]) == (row["split"], row["shard"]) for uid, row in old.items()
    )


def test_a_sample_never_crosses_a_split_and_refit_keeps_only_the_splits(tmp_path):
    rows = write_pairs(tmp_path, 8, tasks=4)  # so that no two speakers share a synthetic voice
    for index, row in enumerate(rows):
        row["speakerA"] = row["speakerB"] = f"s{index % 4}"
    write_csv(tmp_path / "pairs.csv", rows)
    build(tmp_path, split=SPLIT)
    old = {row["uid"]: row for row in seamline.open_release(shutil.move(tmp_path / "out", tmp_path / "v1"))}
    train, test = (
        next(row for row in rows if old[row["uid"]]["split"] == split) for split in ("train", "test")
    )
    rows.append(train | {"uid": "bridge", "speakerB": test["speakerB"]})
    train |= {"speakerA": test["speakerA"], "speakerB": test["speakerB"]}
    write_csv(tmp_path / "pairs.csv", rows)
    summary = build(tmp_path, split=SPLIT, previous={"release": "v1", "refit": True}, seed=5)
    assert summary["rejected"] == {"links two splits": 1, "would change split": 1}
    new = list(seamline.open_release(tmp_path / "out"))
    assert all(row["split"] == old[row["uid"]]["split"] for row in new)
    assert sum(row["proxy"] for row in new) == pytest.approx(0, abs=1e-9)
    assert build(tmp_path, split=SPLIT, previous="out", seed=5)["written"] is False
    with pytest.raises(seamline.InputError, match="split by speaker, and a version keeps"):
        build(tmp_path, previous="v1")


def test_a_shard_keeps_its_bytes_though_the_writer_would_now_give_others(tmp_path, monkeypatch):
    from seamline.release import shards as writing

    rows = write_pairs(tmp_path, 3)
    write_csv(tmp_path / "pairs.csv", rows[:2])
    build(tmp_path)
    shutil.move(tmp_path / "out", tmp_path / "v1")
    write_csv(tmp_path / "pairs.csv", rows)
    real = writing.parquet_writer
    monkeypatch.setattr(
        writing,
        "parquet_writer",
        lambda path, schema, **more: real(path, schema, **more | {"compression": "gzip"}),
    )
    build(tmp_path, previous="v1")
    for name in ("data/transitions-0000.parquet", "parquet/train-0000.parquet"):
        assert (tmp_path / "out" / name).read_bytes() == (tmp_path / "v1" / name).read_bytes()
    assert seamline.verify(tmp_path / "out").samples == 3


def inherited(buckets, **more):
    kept = {hashed_id(uid): PreviousSample("train", 0, bucket, "", 1.0) for uid, bucket in buckets.items()}
    return Previous("", 1, 16000, None, samples=kept, **more)


def test_further_samples_go_to_the_cells_that_hold_the_fewest():
    tasks = ["a"] * 10 + ["b"] * 10 + ["c"] * 10
    uids = [f"u{index}" for index in range(30)]
    previous = inherited(dict.fromkeys(uids[:5] + uids[10:11], 0))
    chosen = choose(uids, tasks, [0] * 30, 11, 0, previous)
    assert chosen[:5] == [True] * 5 and chosen[10]
    assert Counter(task for task, taken in zip(tasks, chosen, strict=True) if taken) == {
        "a": 5,
        "b": 3,
        "c": 3,
    }
    assert sum(choose(uids, tasks, [0] * 30, 2, 0, previous)) == 6


def test_frozen_edges_place_new_values_and_leave_old_ties_where_they_were():
    setting = ["x", 2, {}]
    buckets, edges = buckets_for(list("abcd"), [1, 5, 5, 9], setting)
    assert (buckets, edges) == ([0, 0, 1, 1], [5])
    frozen = {"buckets": {"setting": setting, "edges": edges}}
    previous = inherited(dict(zip("abcd", buckets, strict=True)), frozen=frozen)
    assert buckets_for(list("abcdefg"), [1, 5, 5, 9, 6, 7, 4], setting, previous)[0] == [0, 0, 1, 1, 1, 1, 0]


def test_a_kept_second_version_verifies_and_hands_on_what_it_inherited(tmp_path):
    kept = Path(__file__).with_name("kept") / "version-2"
    assert seamline.verify(kept, deep=True).samples == 3
    write_pairs(tmp_path, 4, seconds=0.15)
    summary = build(tmp_path, previous=str(kept), split={"by": "task", "test": 0.4})
    assert (summary["samples"], summary["excluded"], summary["changes"]["added"]) == (3, 1, 0)
    assert "This is version 3." in (tmp_path / "out/README.md").read_text()
