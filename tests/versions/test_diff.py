import shutil

import numpy as np
import pytest

import seamline
import support
from support import cli
from tampering import KEPT, NPZ, forge, kept_copy, set_values, sha256, uids


@pytest.fixture
def folder(built, tmp_path):
    return shutil.copytree(built.parent, tmp_path / "second", ignore=shutil.ignore_patterns("out", ".*"))


def test_a_copy_is_identical(built, release):
    run = cli("diff", built, release)
    assert (run.code, run.out.startswith("The releases are identical: 12 samples")) == (0, True)


def test_samples_added_removed_and_changed(built, folder):
    rows = support.write_pairs(folder, 13)
    rows[4]["arm"] = "renamed"
    support.write_csv(folder / "pairs.csv", [row | {"mood": "calm"} for row in rows[1:]])
    before = sha256((folder / "audio/007B.wav").read_bytes())
    after = sha256(support.write_audio(folder / "audio/007B.wav", support.speech(0.7, 99)).read_bytes())
    support.build(folder)

    found = cli("diff", built, folder / "out", "--json").json
    assert (found["identical"], found["added"], found["removed"]) == (False, ["u012"], ["u000"])
    assert (found["fields_added"], found["fields_removed"], found["settings"]) == (["mood"], [], {})
    assert found["changed"]["u004"]["arm"] == {"old": "other", "new": "renamed"}
    assert [uid for uid, fields in found["changed"].items() if "concat_pcm_sha256" in fields] == ["u007"]
    assert "partA_pcm_sha256" not in found["changed"]["u007"]
    assert found["pins"]["source audio/007B.wav"] == {"old": before, "new": after}
    assert found["files"]["inputs/pairs.jsonl"] == "changed"

    text = cli("diff", built, folder / "out").out
    assert "1 added, 1 removed" in text
    assert "arm: 'other' -> 'renamed'" in text


def test_a_setting_and_what_it_changed(built, folder):
    support.build(folder, join={"crossfade_ms": 50})
    found = seamline.diff(built, folder / "out")
    assert found.settings == {"join.crossfade_ms": {"old": 25, "new": 50}}
    moved = {frozenset(fields) for fields in found.changed.values()}
    assert moved == {frozenset({"durCat", "seam_sample", "seam_s", "concat_pcm_sha256"})}
    assert (len(found.changed), found.unchanged) == (12, 0)


def test_moving_to_other_shards_changes_no_sample(built, folder):
    support.build(folder, release={"shard_mb": 0.3, "audio": "parquet"})
    found = seamline.diff(built, folder / "out")
    assert (found.identical, found.changed, found.unchanged) == (False, {}, 12)
    assert found.files["data/transitions-0000.tar"] == "removed"
    assert found.files["parquet/train-0001.parquet"] == "added"


def test_a_label_and_an_embedding(tmp_path):
    new = kept_copy(tmp_path)
    first, second = uids(new)[:2]
    forge(new, first, {"score": 4.0})
    forge(new, second, vectors=-np.load(new / NPZ)[second])
    found = seamline.diff(KEPT / "transitions", new)
    assert found.changed[first] == {"score": {"old": 2.5, "new": 4.0}}
    assert (list(found.changed[second]), found.unchanged) == (["whisper_embeddings"], 3)


def test_model_pins_and_different_layouts(built):
    found = seamline.diff(built, KEPT / "clips")
    assert found.pins["models.embed.model"] == {"old": None, "new": "openai/whisper-tiny"}
    assert (len(found.added), len(found.removed)) == (3, 12)


def test_an_edit_that_kept_the_digest_is_shown_with_a_warning(built, release):
    set_values(release / "manifest.parquet", "u002", {"arm": "edited"})
    run = cli("diff", built, release)
    assert "u002  arm: 'same' -> 'edited'" in run.out
    assert "does not verify: manifest.parquet: has changed" in run.err


def test_what_cannot_be_compared(built, release, tmp_path):
    (release / "manifest.parquet").write_bytes(b"")
    assert [cli("diff", built, other).code for other in (release, tmp_path / "absent")] == [1, 2]


def test_moves_come_first_and_samples_are_named_with_their_old_and_new_words(tmp_path):
    def version(name, seed, edits):
        rows = support.write_recordings(tmp_path / name, 3, 1, seconds=0.5)
        support.write_csv(
            tmp_path / name / "metadata.csv", [row | edits.get(row["speaker"], {}) for row in rows]
        )
        source = {"kind": "recordings", "path": "."}
        support.build(tmp_path / name, builder="clips", source=source, seed=seed, split={"by": "speaker"})
        return tmp_path / name / "out"

    long = "word " * 100
    old = version("old", 0, {"s2": {"text": long + "cat"}})
    new = version("new", 1, {"s1": {"text": "sentence number nought"}, "s2": {"text": long + "dog"}})
    (was,), (now,) = (
        [row for row in seamline.open_release(release) if row["split"] == "test"] for release in (old, new)
    )
    assert was["speaker"] != now["speaker"]

    found = cli("diff", old, new, "--json").json
    assert {"column": "speaker", "value": was["speaker"], "old": "test", "new": "train"} in found["moved"]
    assert len(found["moved"]) == 4 and found["about"][now["uid"]]["file"] == now["file"]
    text = cli("diff", old, new).out
    assert text.split("\n\n")[1].startswith("Groups moved between splits")
    assert f"{now['uid']}: train -> test  ({now['file']}, speaker {now['speaker']})" in text
    assert "text was: sentence number 0\n      text now: sentence number nought" in text
    assert "word cat\n" in text and "word dog\n" in text
