import hashlib
import io
import json
import shutil
from functools import partial

import numpy as np
import pytest
import soundfile

import seamline
from fakes import foreign
from fakes.hub_server import Hub
from support import build, cli, small_release, write_audio, write_csv, write_recipe, write_recordings

SHARD = "data/transitions-0000.tar"


def source(path="theirs", **keys):
    return {"kind": "dataset", "path": str(path), **keys}


def built_from(folder, builder="transitions", path="theirs", **keys):
    summary = build(folder, builder=builder, source=source(path, **keys))
    return seamline.open_release(folder / "out"), summary


def refusal(folder, builder="clips", **keys):
    recipe = write_recipe(folder, builder=builder, source=source(**keys))
    run = cli("build", recipe, "-o", folder / "refused", "--workers", 1)
    assert run.code == 2 and not (folder / "refused").exists()
    return run.err


def test_the_source_cards_layout_comes_with_its_labels(tmp_path):
    rows = foreign.write_acting_transitions(tmp_path / "theirs")
    release, summary = built_from(tmp_path, license="cc-by-4.0")
    for theirs in rows:
        ours = release[theirs["uid"]]
        kept = ("task", "arm", "textA", "textB", "score", "same_speaker", "discontinuity", "why", "rnd")
        assert {name: ours[name] for name in kept} == {name: theirs[name] for name in kept}
        assert (ours["judge_raw"], ours["judge_score"]) == (theirs["gemini_raw"], theirs["score"])
        assert (ours["label_source"], ours["label_rater"], ours["human_score"]) == (
            "model",
            "gemini-3.6-flash",
            None,
        )
        assert (ours["source_spk_sim"], ours["adaptersA"]) == (theirs["spk_sim"], '{"anger": 0.5}')
        assert ours["fileA"] == f"{SHARD}/{theirs['uid']}.partA.flac"
        assert not {"gemini_raw", "source_score", "clap_embeddings"} & ours.keys()
    part = foreign.encoded(foreign.voice(3))
    assert release["run1_p1"]["file_sha256B"] == hashlib.sha256(part).hexdigest()
    assert np.array_equal(release.audio("run1_p1", "partB")[0], soundfile.read(io.BytesIO(part))[0])
    assert len(release.table("labels")) == 5 * len(rows)
    assert any("clap_embeddings" in note for note in summary["notes"])
    assert "describes its audio as synthetic" in (release.folder / "README.md").read_text()
    seamline.verify(release.folder, deep=True, sources=tmp_path / "theirs")


def test_a_release_is_rebuilt_from_its_recipe_and_names_a_changed_shard(tmp_path):
    foreign.write_acting_transitions(tmp_path / "theirs", 2)
    release, _ = built_from(tmp_path)
    moved = (tmp_path / "theirs").rename(tmp_path / "moved")
    again = ["build", release.folder / "recipe.yaml", "-o", tmp_path / "again", "--workers", 1]
    assert (
        cli(*again, "--sources", moved, "--cache", tmp_path / "fresh", "--json").json["digest"]
        == release.digest
    )
    assert "--sources" in cli(*again).err
    (moved / SHARD).write_bytes((moved / SHARD).read_bytes().replace(b"Stay.", b"Stop."))
    run = cli(*again, "--sources", moved)
    assert run.code == 2 and f"{SHARD}: changed" in run.err


def test_a_rating_of_a_join_goes_with_the_whole_take_and_never_with_a_part(tmp_path):
    foreign.write_acting_transitions(tmp_path / "theirs", 2)
    whole, _ = built_from(tmp_path, "clips")
    assert [(row["score"], len(whole.audio(row["uid"])[0])) for row in whole] == [(1, 25_600), (2, 25_600)]
    part, _ = built_from(tmp_path, "clips", columns={"audio": "partA", "text": "textA"})
    assert [(row["score"], row["source_score"], row["text"]) for row in part] == [
        (None, n, "Stay.") for n in (1, 2)
    ]


@pytest.mark.parametrize("audio", ["tar", "parquet"])
def test_our_own_release_keeps_its_audio_splits_and_single_ratings(tmp_path, audio):
    ratings = [
        {"uid": "u001", "rater": rater, "score": score, "warmth": 2} for rater, score in (("a", 2), ("b", 5))
    ]
    write_csv(tmp_path / "first/ratings.csv", ratings)
    settings = {"labels": [{"path": "ratings.csv", "by": "human"}], "split": {"test": 0.3}}
    first = seamline.open_release(small_release(tmp_path / "first", 3, release={"audio": audio}, **settings))
    second, _ = built_from(tmp_path, path=first.folder)
    same = (
        "uid",
        "split",
        "task",
        "textB",
        "speakerA",
        "concat_pcm_sha256",
        "score",
        "human_warmth",
        "label_rater",
    )
    assert [[row[name] for name in same] for row in second] == [[row[name] for name in same] for row in first]
    assert (second["u001"]["human_score"], second["u001"]["source_fileA"]) == (3.5, "audio/001A.wav")
    assert sorted(second.table("labels")["value"].to_pylist()) == [2, 2, 2, 5]
    seamline.verify(second.folder, deep=True)


def test_a_hub_corpus_is_pinned_to_its_commit_and_rebuilt_with_no_network(tmp_path):
    corpus = foreign.write_corpus(tmp_path / "theirs", license="cc-by-4.0")
    with Hub() as hub, hub.connected(tmp_path):
        commit = hub.put_folder("them/corpus", corpus)
        recipe = write_recipe(tmp_path, builder="clips", source=source("hf://datasets/them/corpus"))
        assert cli("build", recipe, "--dry-run", "--json").json["candidates"] >= 2
        assert hub.count(r"resolve.*\.parquet") == 0
        release, summary = built_from(tmp_path, "clips", "hf://datasets/them/corpus")
        hub.commit("them/corpus", {"data/test-00000-of-00001.parquet": None})
        hub.requests.clear()
        pinned = release.folder / "recipe.yaml"
        assert seamline.build(pinned, output=tmp_path / "again", workers=1)["digest"] == release.digest
        local = seamline.build(pinned, output=tmp_path / "local", workers=1, sources=corpus)
        assert (local["digest"], hub.requests) == (release.digest, [])
        assert "has a card that declares cc-by-4.0" in cli("publish", release.folder, "me/clips").err
    assert release.recipe["source"]["revision"] == commit
    assert summary["splits"] == {"train": 4, "test": 2}
    assert sorted((row["text"], row["speaker"]) for row in release) == [
        (f"line {n}", str(n // 2)) for n in range(6)
    ]
    pins = [json.loads(line) for line in (release.folder / "inputs/sources.jsonl").read_text().splitlines()]
    assert len(pins) == 3
    assert all(
        hashlib.sha256((corpus / pin["file"]).read_bytes()).hexdigest() == pin["sha256"] for pin in pins
    )


def test_single_utterances_are_cut_and_paired_inside_their_split(tmp_path):
    rows = [foreign.utterances(seeds, 1.6) for seeds in (range(4), range(4, 8))]
    foreign.write_corpus(tmp_path / "theirs", *rows)
    release, summary = built_from(tmp_path)
    assert summary["splits"] == {"train": 12, "test": 12}
    for row in release:
        assert all(row[f"file{side}"].startswith(f"data/{row['split']}-") for side in "AB")
        assert row["true_same_speaker"] == (row["speakerA"] == row["speakerB"])
        assert row["textA"] is None  # the whole sentence is not a part's text
    seamline.verify(release.folder, deep=True)


def test_a_uid_follows_its_audio_when_rows_move(tmp_path):
    rows = foreign.utterances(range(3))
    shard = tmp_path / "theirs/a.parquet"
    foreign.write_parquet(shard, [*rows, rows[2]])
    before = {row["uid"]: row["text"] for row in built_from(tmp_path, "clips", shard)[0]}
    foreign.write_parquet(shard, rows[:0:-1])
    release, _ = built_from(tmp_path, "clips", shard)
    after = {row["uid"]: row["text"] for row in release}
    assert len(before) == 4 and len(after) == 2 and after.items() <= before.items()
    again = seamline.build(
        release.folder / "recipe.yaml", output=tmp_path / "b", sources=shard.parent, workers=1
    )
    assert again["digest"] == release.digest


def test_a_score_is_a_label_only_when_the_recipe_says_so(tmp_path):
    rows = [
        row | {"mos": mos} for row, mos in zip(foreign.utterances(range(3)), (4.5, 80.0, None), strict=True)
    ]
    foreign.write_parquet(tmp_path / "theirs/a.parquet", rows)
    assert {row["score"] for row in built_from(tmp_path, "clips")[0]} == {None}
    release, summary = built_from(tmp_path, "clips", columns={"score": "mos"}, labels={"by": "human"})
    found = {row["text"]: (row["human_score"], row["mos"]) for row in release}
    assert found == {"line 0": (4.5, 4.5), "line 1": (None, 80), "line 2": (None, None)}
    assert any("such as 80.0" in note for note in summary["notes"])


def test_an_audio_folder_takes_its_columns_from_its_metadata(tmp_path):
    write_recordings(tmp_path / "theirs/train", 1, 2, seconds=0.6)
    write_recordings(tmp_path / "theirs/dev", 1, 2, seconds=0.6, seed=50)
    found = sorted((row["split"], row["file"], row["text"]) for row in built_from(tmp_path, "clips")[0])
    folders = {"train": "train", "validation": "dev"}
    assert found == [(s, f"{folders[s]}/s0/{n}.wav", f"sentence number {n}") for s in folders for n in (0, 1)]


def test_all_bad_input_is_named_at_once_and_can_be_skipped(tmp_path):
    good = [(f"{n}.flac", foreign.encoded(foreign.voice(n))) for n in range(4)]
    foreign.write_tar(tmp_path / "theirs/a.tar", [good[0], ("bad.flac", b"junk"), ("none.txt", "no audio")])
    cut = foreign.write_tar(tmp_path / "theirs/b.tar", good[1:])
    cut.write_bytes(cut.read_bytes()[: cut.read_bytes().index(b"3.flac")])
    message = refusal(tmp_path)
    assert all(
        words in message
        for words in ("a.tar/bad.flac: undec", "a.tar/none.audio: missing", "b.tar: cut short")
    )
    summary = build(tmp_path, builder="clips", source=source(), skip_bad=True)
    assert (summary["samples"], len(summary["skipped"])) == (2, 3)


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"path": "them/corpus"}, "For a dataset on the Hub, write hf://datasets/owner/name"),
        ({"path": "hf://them"}, "does not name a Hub dataset"),
        ({"revision": "v1"}, "`revision` is for a path such as"),
        ({"path": "hf://datasets/a/b@v1", "revision": "v2"}, "two revisions"),
        ({"files": "*.parquet"}, "No shard of theirs matches"),
        ({"config": "clean"}, "has no config 'clean'"),
        ({"columns": {"text": "words"}}, "no column 'words' among sentence, speaker_id"),
        ({"columns": {"txet": "sentence"}}, "txet"),
        ({"labels": {"by": "human"}}, "The source has no labels"),
        ({"hashes": {"README.md": "0" * 64, "gone.tar": "0" * 64}}, "gone.tar: missing"),
    ],
)
def test_a_recipe_that_does_not_fit_says_why(tmp_path, keys, said):
    foreign.write_corpus(tmp_path / "theirs")
    assert said in refusal(tmp_path, **keys)


def test_a_build_into_its_datasets_folder_does_not_read_its_own_release(tmp_path):
    foreign.write_parquet(tmp_path / "a.parquet", foreign.utterances([0]))
    first, second = (built_from(tmp_path, "clips", ".")[1] for _ in range(2))
    assert first["digest"] == second["digest"]


@pytest.mark.parametrize("builder", ["clips", "transitions"])
def test_a_withdrawn_loose_file_leaves_no_name_and_the_release_builds_again(tmp_path, builder):
    write_recordings(tmp_path / "theirs", 3, 2)
    write_csv(tmp_path / "gone.csv", [{"speaker": "s1"}])
    digest = build(tmp_path, builder=builder, source=source(), exclude="gone.csv")["digest"]
    pins = (tmp_path / "out/inputs/sources.jsonl").read_text()
    assert "s0/0.wav" in pins and "s1/" not in pins
    again = partial(seamline.build, tmp_path / "out/recipe.yaml", sources=tmp_path / "theirs", workers=1)
    assert again(output=tmp_path / "again")["digest"] == digest
    shutil.rmtree(tmp_path / "theirs/s1")
    assert again(output=tmp_path / "without")["digest"] == digest


def test_a_segment_of_a_loose_file_is_on_its_channel(tmp_path):
    voices = np.stack([foreign.voice(0, 1), foreign.voice(1, 1)], axis=1)
    write_audio(tmp_path / "theirs/call.wav", voices)
    segment = {"file_name": "call.wav", "start_s": 0.25, "end_s": 0.75}
    write_csv(tmp_path / "theirs/metadata.csv", [segment | {"channel": n, "text": n} for n in (0, 1)])
    release, _ = built_from(tmp_path, "clips")
    assert sorted(row["text"] for row in release) == ["0", "1"]
    for row in release:
        assert np.allclose(release.audio(row["uid"])[0], voices[4000:12_000, int(row["text"])], atol=1e-4)
    write_csv(tmp_path / "theirs/metadata.csv", [segment])
    build(tmp_path, builder="clips", source=source(), audio={"channel": 1})
    release = seamline.open_release(tmp_path / "out")
    (row,) = release
    assert row["file"] == "call.wav/0.25-0.75.wav"
    assert np.allclose(release.audio(row["uid"])[0], voices[4000:12_000, 1], atol=1e-4)


def test_a_transcript_that_is_not_read_stops_the_build(tmp_path):
    write_audio(tmp_path / "theirs/talk.wav", foreign.voice(0))
    (tmp_path / "theirs/talk.eaf").write_text("<ANNOTATION_DOCUMENT/>")
    assert "talk.eaf" in refusal(tmp_path)
    findings = seamline.audit_dataset(tmp_path / "theirs", workers=1).findings
    assert [finding.level for finding in findings if finding.check == "layout"] == ["caution"]
    assert len(built_from(tmp_path, "clips", layout="folders")[0]) == 1
    assert seamline.audit_dataset(tmp_path / "theirs/talk.wav", workers=1).samples == {"train": 1}
