"""Forgeries that agree in every copy and hash, which only running a stage's own check can show."""

import shutil

import numpy as np
import pytest

import seamline
import support
from seamline.builders.recipe import BUILDERS
from seamline.pipeline.checks import UNDECLARED
from seamline.stages.measure.prosody import MeasureProsody, Prosody
from tampering import NPZ, assert_named, edit_json, forge, kept_copy, problems, rehash, replace_text, uids


@pytest.fixture
def clips(tmp_path):
    return kept_copy(tmp_path, "clips")


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    folder = tmp_path_factory.mktemp("cut")
    rows = support.write_recordings(folder, 2, 2)
    support.write_csv(folder / "m.csv", [{"uid": row["file_name"], "arm": "x"} | row for row in rows])
    source = {"kind": "recordings", "path": ".", "metadata": "m.csv"}
    support.build(folder, source=source)
    first = seamline.open_release(folder / "out").table()["uid"][0].as_py()
    support.write_csv(folder / "labels.csv", [{"uid": first, "score": 3}])
    support.build(folder, source=source, labels={"path": "labels.csv", "by": "model"})
    return folder / "out"


def only_deep(release):
    seamline.verify(release)
    return problems(release, deep=True)


def test_every_stage_says_how_it_is_checked():
    assert not [
        part for builder in BUILDERS.values() for part in builder.components if part.verified is UNDECLARED
    ]


def test_a_clips_values(tmp_path):
    support.write_recordings(tmp_path / "audio", 1, 3)
    support.build(tmp_path, builder="clips", source={"kind": "recordings", "path": "audio"})
    clips = tmp_path / "out"
    first, second, third = uids(clips)
    forge(clips, first, {"duration_s": 99.0, "license": "cc-by-nc-4.0", "text_group": "0" * 12})
    forge(clips, second, {"rms_db": -1.0, "words_per_min": 7.0, "speaker": "nobody"})
    forge(clips, third, {"cues": "calm", "text": "other words", "filler_rate": 0.5})
    found = only_deep(clips)
    for uid, fields in {
        first: ("duration_s is 99", "license is", "text_group is"),
        second: ("rms_db is -1", "words_per_min is 7", "speaker is 'nobody'"),
        third: ("cues is 'calm'", "text is 'other words'", "filler_rate is 0.5"),
    }.items():
        for words in fields:
            assert_named(found, uid, words)


def test_a_pairs_values(kept, uid):
    forge(kept, uid, {"speakerB": "nobody", "textA": "no words", "spk_sim": -0.5})
    found = only_deep(kept)
    assert_named(found, uid, "speakerB is 'nobody'", "textA is 'no words'", "inputs/pairs.jsonl")
    assert_named(found, uid, "spk_sim is -0.5")


def test_a_truth_and_the_words_of_the_card(cut, tmp_path):
    report = seamline.verify(cut, deep=True)
    assert any("spk_sim" in line for line in report.shown)
    assert [line.partition(":")[0] for line in report.not_repeated] == ["analyse", "report"]

    release = shutil.copytree(cut, tmp_path / "release")
    one, other, *_ = (row["uid"] for row in seamline.open_release(cut) if row["arm"] == "other_speaker")
    replace_text(release / "README.md", "model judgements", "human ratings", -1)
    forge(release, one, {"true_continuous": True})
    forge(release, other, {"true_same_speaker": True, "arm": "same_speaker"})
    found = only_deep(release)
    assert_named(found, one, "true_continuous is True, but False in the arm other_speaker")
    assert_named(found, other, "true_same_speaker is True, but False by its cuts and speakers")
    assert_named(found, "README.md", "does not say that it holds model judgements")


def test_the_card_the_recipe_and_a_file_of_no_use(kept):
    replace_text(kept / "README.md", " minutes in all", " hours in all")
    replace_text(kept / "README.md", "| `other` | ", "| `other` | 1")
    replace_text(kept / "recipe.yaml", "by: task", "by: speaker")
    replace_text(kept / "recipe.yaml", "labels:\n- path: inputs/labels-1.jsonl\n  by: unknown\n", "")
    replace_text(kept / "recipe.yaml", "\nembed:", "\nunused:")
    for name in ("x.py", "inputs/x.py", "report/x.py"):
        (kept / name).write_text("print()")
    rehash(kept)
    found = only_deep(kept)
    for words in ("the length", "the arms", "split.by is 'speaker'", "ratings from inputs/", "no `embed`"):
        assert_named(found, words)
    assert sum("x.py: is no file of the format" in problem for problem in found) == 3


def test_other_shares_of_the_splits(kept):
    replace_text(kept / "recipe.yaml", "test: 0.3", "test: 0.6")
    rehash(kept)
    (found,) = only_deep(kept)
    assert "is not the one that `split` and `seed`" in found


def test_an_agreement(kept):
    edit_json(
        kept / "provenance.json", lambda facts: facts.update(agreement=[{"dimension": "score", "n": 9}])
    )
    rehash(kept)
    assert_named(only_deep(kept), "provenance.json", "agreement on score")


@pytest.mark.parametrize("changed", [MeasureProsody, Prosody])
def test_what_an_older_version_made_passes_and_is_named(clips, monkeypatch, changed):
    monkeypatch.setattr(MeasureProsody, "version", 1)  # as in the kept release
    monkeypatch.setattr(changed, "version", 2)
    monkeypatch.setattr("seamline.stages.measure.prosody.prosody", lambda *_: {"speech_s": 1.0})
    run = support.cli("verify", clips, "--deep")
    assert run.code == 0 and "Not repeated:\n" in run.out and "- prosody: version 1 of" in run.out
    assert "rms_db" not in run.out


def test_remeasuring_shows_a_replaced_embedding(clips, monkeypatch):
    monkeypatch.setattr(Prosody, "verified", ())  # to save its time
    first, second, _ = uids(clips)
    report = seamline.verify(clips, remeasure=2)
    assert "Measured again, on 2 samples: whisper_embeddings." in report.shown
    forge(clips, first, vectors=np.load(clips / NPZ)[second])
    assert "--remeasure" in " ".join(seamline.verify(clips, deep=True).not_repeated)
    (found,) = problems(clips, remeasure=3)
    assert first in found and "from those that the model gives" in found
    assert support.cli("verify", clips, "--remeasure", 0).code == 2


def test_remeasuring_runs_no_code_that_a_release_asks_for(kept):
    replace_text(kept / "recipe.yaml", "  layer: 2\n", "  layer: 2\n  trust_remote_code: true\n")
    rehash(kept)
    assert any("never runs" in line for line in seamline.verify(kept, remeasure=1).not_repeated)
