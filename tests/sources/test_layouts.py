"""Each layout, as a user meets it."""

import numpy as np
import pytest
import yaml

import corpora
import seamline
from corpora import LAYOUTS, SAID, write
from seamline.sources import layouts
from seamline.sources.layouts.corpus import READERS
from seamline.sources.listing import list_folder
from support import RATE, build, cli, speech, write_audio, write_csv, write_recipe, write_recordings

SOURCE = {"kind": "recordings", "path": "speech"}


def started(folder, builder="clips", source="speech"):
    options = ["--license", "cc0-1.0", "--models", "none", "--builder", builder, "--json"]
    run = cli("init", folder / source, "-o", folder / "recipe.yaml", *options)
    assert run.code == 0, run.err
    return run.json, yaml.safe_load((folder / "recipe.yaml").read_text("utf-8"))["source"]


def built(folder, output="out", **options):
    summary = seamline.build(folder / "recipe.yaml", output=folder / output, workers=1, **options)
    return summary, seamline.open_release(folder / output)


def clips(folder, source=(), **keys):
    summary = build(folder, builder="clips", source=SOURCE | dict(source), **keys)
    return " ".join(summary["notes"]), list(seamline.open_release(folder / "out"))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_init_finds_the_texts_speakers_and_splits(tmp_path, layout):
    LAYOUTS[layout][0](tmp_path / "speech")
    source = started(tmp_path)[1]
    listing = list_folder(tmp_path / "speech", layout=source["layout"], speakers=source.get("speakers"))
    rows = [entry.row for entry in listing.entries]
    assert (source["layout"], listing.unlisted) == (layout, [])
    assert all((tmp_path / "speech" / row["file_name"]).is_file() for row in rows)
    found = [(row["text"], row.get("speaker"), row.get("split", "train")) for row in rows]
    assert sorted(found) == corpora.expected(layout)


# From the listing on, layouts differ only in whether their rows are files or segments.
@pytest.mark.parametrize("layout", ["librispeech", "lhotse", "stm"])
def test_from_init_to_verify(tmp_path, layout):
    LAYOUTS[layout][0](tmp_path / "speech")
    started(tmp_path)
    release = built(tmp_path)[1]
    assert sorted((row["text"], row.get("speaker"), row["split"]) for row in release) == corpora.expected(
        layout
    )
    said = {utterance.text: utterance.samples for utterance in SAID}
    for row in release:
        assert np.allclose(release.audio(row["uid"], "audio")[0], said[row["text"]], atol=1e-4)
    assert cli("verify", tmp_path / "out", "--deep", "--sources", tmp_path / "speech").code == 0


@pytest.mark.parametrize("layout", ["commonvoice", "nemo", "json"])
def test_audit_sees_the_same_samples(tmp_path, layout):
    LAYOUTS[layout][0](tmp_path)
    audit = seamline.audit_dataset(tmp_path, workers=1)
    levels = {finding.check: finding.level for finding in audit.findings}
    assert audit.samples == {"train": 4, "validation": 4}
    assert {levels[check] for check in ("layout", "shards", "audio", "split_speakers")} == {"ok"}


def test_segments_are_cut_and_paired_inside_their_splits_and_build_again(tmp_path):
    corpora.kaldi(tmp_path / "speech")
    started(tmp_path, "transitions")
    summary, release = built(tmp_path)
    rows, starts = (
        list(release),
        {utterance.text: (index % 4 + 0.25) * RATE for index, utterance in enumerate(SAID)},
    )
    assert len(rows) == 24
    for row in rows:
        assert row["true_same_speaker"] == (row["speakerA"] == row["speakerB"])
        assert {row["speakerA"], row["speakerB"]} <= set(corpora.SPLITS[row["split"]])
        assert row["startA"] == starts[row["source_textA"]]
        assert row["endB"] == starts[row["source_textB"]] + corpora.SECONDS * RATE
    assert cli("verify", tmp_path / "out", "--deep").code == 0
    assert "is assumed" not in (tmp_path / "out/README.md").read_text()
    options = {"output": tmp_path / "again", "sources": tmp_path / "speech", "workers": 1}
    assert seamline.build(tmp_path / "out/recipe.yaml", **options)["digest"] == summary["digest"]


def test_a_recipe_from_init_builds_once_its_open_questions_are_answered(tmp_path):
    for seed, name in enumerate(["train/a_mic1", "train/a_mic2", "train_dev/b_mic1"]):
        write_audio(tmp_path / f"speech/{name}.wav", speech(seed=seed))
    for name in ("train/a", "train_dev/b"):
        write(
            tmp_path / f"speech/{name}.rttm", f"SPEAKER {name[-1]} 1 0.25 0.5 <NA> <NA> SPEAKER_00 <NA> <NA>"
        )
    write(tmp_path / "speech/train/a.eaf", "<xml/>")
    assert "The build will stop" in started(tmp_path)[0]["notes"][-1]
    recipe = tmp_path / "recipe.yaml"
    for cause, old, new in (("a.eaf", "# ignore", "ignore"), ("train_dev", ": null", ": validation")):
        run = cli("build", recipe, "-o", tmp_path / "out", "--skip-bad")
        assert run.code == 2 and cause in run.err
        recipe.write_text(recipe.read_text().replace(old, new))
    summary, release = built(tmp_path)
    assert sorted((row["speaker"], row["split"]) for row in release) == [
        ("train/a_mic1/SPEAKER_00", "train"),
        ("train_dev/b_mic1/SPEAKER_00", "validation"),
    ]
    options = {"output": tmp_path / "again", "sources": tmp_path / "speech", "workers": 1}
    assert seamline.build(tmp_path / "out/recipe.yaml", **options)["digest"] == summary["digest"]


def test_a_bad_segment_is_named_and_skipped_alone(tmp_path):
    write_audio(tmp_path / "speech/a.wav", np.r_[speech(1), np.zeros(RATE), speech(1, 1)])
    write(
        tmp_path / "speech/metadata.csv",
        "file_name,start_s,end_s",
        *(f"a.wav,{t}" for t in ("0,1", "1,2", "2,3.2", "2,9")),
    )
    with pytest.raises(seamline.InputError) as caught:
        clips(tmp_path)
    assert [problem.split(": ")[:2] for problem in caught.value.problems] == [
        ["a.wav from 1 s to 2 s (metadata.csv line 3)", "silent"],
        ["a.wav from 2 s to 9 s (metadata.csv line 5)", "too short"],
    ]
    rows = clips(tmp_path, skip_bad=True)[1]
    assert sorted((row["start"], row["end"]) for row in rows) == [(0, RATE), (2 * RATE, 3 * RATE)]


def test_clips_that_were_cut_already_stay_whole(tmp_path):
    write_audio(tmp_path / "speech/a.wav", speech(1))
    write(tmp_path / "speech/metadata.csv", "file_name,start_s,end_s,split", "a.wav,0.25,1.25,test")
    notes, (row,) = clips(tmp_path)
    assert (row["start"], row["end"], row["start_s"]) == (0, RATE, 0.25) and "cut already" in notes


@pytest.mark.parametrize(("columns", "split"), [({}, "test"), ({"split": None}, "train")])
def test_a_tables_split_counts_unless_the_recipe_turns_it_off(tmp_path, columns, split):
    write_audio(tmp_path / "speech/dev/a.wav", speech())
    write(tmp_path / "speech/metadata.csv", "file_name,split", "dev/a.wav,test")
    assert [row["split"] for row in clips(tmp_path, {"columns": columns})[1]] == [split]
    options = {"output": tmp_path / "again", "sources": tmp_path / "speech", "workers": 1}
    rebuilt = seamline.build(tmp_path / "out/recipe.yaml", **options)
    assert rebuilt["digest"] == seamline.open_release(tmp_path / "out").digest


def test_a_release_that_ignored_its_tables_split_is_listed_as_it_was_built(tmp_path):
    """Up to `48a69c1`, such a release kept the column in its table, and named no layout."""
    write(tmp_path / "speech/a.wav")
    table = write(tmp_path / "old/inputs/metadata.jsonl", {"file_name": "a.wav", "split": "test"})
    assert list_folder(tmp_path / "speech", table).has_splits
    for name in ("provenance.json", "SHA256SUMS"):
        write(tmp_path / "old" / name)
    assert not list_folder(tmp_path / "speech", table).has_splits


NEW_LAYOUT = """
from seamline.sources.layouts.corpus import READERS, Entry, Reader

@READERS.register("diary")
class Diary(Reader):
    title = "a spoken diary"

    def find(self):
        return [name for name in self.tree.candidates() if name == "diary.index"]

    def entries(self, names):
        self.used.update(names)
        return (Entry({"file_name": name, "text": "Dear diary"}) for name in self.tree.audio)
"""


def test_a_new_layout_is_one_new_file(tmp_path, monkeypatch):
    write(tmp_path / "plugin/diary.py", NEW_LAYOUT)
    monkeypatch.setattr(READERS, "_classes", READERS.all())
    monkeypatch.setattr(layouts, "__path__", [*layouts.__path__, str(tmp_path / "plugin")])
    for name in ("diary.index", "a.txt"):  # `transcripts` would fit too
        write(tmp_path / "speech" / name, "Other words")
    write_audio(tmp_path / "speech/a.wav", speech())
    result, source = started(tmp_path)
    assert source["layout"] == "diary" and "as a spoken diary" in result["found"]
    assert [row["text"] for row in built(tmp_path)[1]] == ["Dear diary"]


def test_init_maps_the_columns_of_a_lone_table(tmp_path):
    write_audio(tmp_path / "speech/a.wav", speech(2))
    write(
        tmp_path / "speech/takes.tsv",
        "Path\tSentence\tSpeaker ID\tStart\tEnd",
        "a.wav\tOne\t07\t0\t0,5",
        "a.wav\tTwo\t8\t1\t2",
    )
    source = started(tmp_path)[1]
    assert source["metadata"] == "speech/takes.tsv"
    rows = sorted((row["text"], row["speaker"], row["start"], row["end"]) for row in built(tmp_path)[1])
    assert rows == [("One", "07", 0, RATE // 2), ("Two", "8", RATE, 2 * RATE)]


def test_unclear_folders_give_no_speakers_until_they_are_named(tmp_path):
    for seed, name in enumerate(["north/ann/1", "north/bob/1", "south/ann/1"]):
        write_audio(tmp_path / f"speech/{name}.wav", speech(seed=seed))
    write(tmp_path / "speech/north/ann/1.pitch", "<xml/>")
    result, _ = started(tmp_path, "transitions")
    assert result["unread"] == ["north/ann/1.pitch"] and "source.speakers" in " ".join(result["notes"])
    summary, release = built(tmp_path)
    assert {row["arm"] for row in release} == {"continuous", "other_recording"}
    for text in (" ".join(summary["notes"]), (tmp_path / "out/README.md").read_text()):
        assert "one speaker to a file is assumed" in text
    rows = clips(tmp_path, {"speakers": "*/{speaker}/"})[1]
    assert sorted(row["speaker"] for row in rows) == ["ann", "ann", "bob"]


def test_a_release_in_the_source_folder_is_no_source(tmp_path):
    write_recordings(tmp_path, 2, 1)
    (tmp_path / "metadata.csv").unlink()
    started(tmp_path, source=".")
    assert built(tmp_path, "shards/x")[0]["digest"] == built(tmp_path, "shards/x")[0]["digest"]
    (tmp_path / "recipe.yaml").unlink()
    assert started(tmp_path, source="shards/x")[1]["kind"] == "dataset"


def test_a_dataset_leaves_out_and_names_what_its_table_does_not_list(tmp_path):
    rows = write_recordings(tmp_path / "speech", 2, 1)
    write_csv(tmp_path / "speech/metadata.csv", rows[:1])
    notes, rows = clips(tmp_path, {"kind": "dataset"})
    assert [row["speaker"] for row in rows] == ["s0"] and "not used: s1/0.wav" in notes


@pytest.mark.parametrize("name", ["caf\udce9/a.wav", "a\\b.wav"])
def test_a_name_that_a_release_cannot_hold_is_refused(tmp_path, name):
    write_audio(tmp_path / "a.wav", speech())
    (tmp_path / "speech" / name).parent.mkdir(parents=True)
    (tmp_path / "a.wav").rename(tmp_path / "speech" / name)
    with pytest.raises(seamline.InputError, match="Rename them"):
        clips(tmp_path)


def test_an_output_in_a_latin_1_folder_is_refused_before_any_work(tmp_path):
    recipe = write_recipe(tmp_path, source=dict(SOURCE))
    run = cli("build", recipe, "-o", tmp_path / "caf\udce9/out")
    assert run.code == 2 and "is not Unicode text. Give -o another folder" in run.err
    (tmp_path / "caf\udce9").mkdir()
    assert "is not Unicode text. Rename it" in cli("verify", tmp_path / "caf\udce9").err
