import json

import numpy as np
import pyarrow.parquet as pq
import pytest

import seamline
from corpus_of_takes import File, traces
from support import RATE, write_audio, write_csv
from talk import clip, recipe
from tampering import assert_named, edit_json, forge, problems, rehash


def fixes(corpus, *rows):
    return write_csv(corpus.folder / "fixes.csv", rows).name


def by_take(version, column):
    return {next(version.parts(row)).take: row[column] for row in version.rows}


def test_a_version_has_exactly_its_corrections_and_passes_them_on(corpus):
    corpus.keys |= {"filter": {"duration_s": {"min": 2}}, "normalize": {}}
    for speaker in ("ann", "bob", "cy"):
        corpus.add(speaker, 2, columns={"normalized_text": "as spelt out"})
    corpus.add("cy", cuts=((0, 1.5),))
    first = corpus.build()
    (short,) = (row["uid"] for row in first.candidates if row["rejection"])
    table = fixes(
        corpus,
        {"uid": first.uid_of(0), "text": "The right words."},
        {"speaker": "bob", "new_speaker": "cy"},
        {"speaker": "cy", "new_speaker": "host"},
        {"uid": first.uid_of(5), "drop": "yes"},
        {"uid": short, "keep": "yes"},
    )
    second = corpus.build(corrections=table)
    assert by_take(second, "speaker") == {0: "ann", 1: "ann", 2: "host", 3: "host", 4: "host", 6: "host"}
    assert by_take(second, "text_source") == {0: "corrected"} | dict.fromkeys((1, 2, 3, 4, 6), "given")
    assert (by_take(second, "text")[0], by_take(second, "normalized_text")[0]) == ("The right words.", None)
    assert by_take(second, "speaker_source")[1] == "given"
    assert "corrected 1 text and the speaker of 4 clips, dropped 1 sample, and exempted 1" in second.card
    found = seamline.diff(first.folder, second.folder)
    assert (found.added, found.removed) == ([short], [first.uid_of(5)])
    assert found.changed[first.uid_of(0)]["text"]["new"] == "The right words."
    assert found.pins["corrections.dropped"] == {"old": None, "new": 1}
    assert "No row changed unless" in seamline.verify(second.folder, previous=first.folder).shown[-1]
    corpus.check_last()

    for keys in ({"corrections": table}, {}):  # twice, and then inherited alone
        assert corpus.build(**keys).summary["changes"]["unchanged"] == 6
    corpus.add("bob")
    undone = fixes(corpus, {"uid": first.uid_of(5), "drop": "no"}, {"speaker": "host", "new_speaker": "Hal"})
    assert by_take(corpus.build(corrections=undone), "speaker") == {0: "ann", 1: "ann"} | dict.fromkeys(
        range(2, 8), "Hal"
    )
    corpus.check_last()
    own = corpus.build(
        corrections={"path": fixes(corpus, {"speaker": "ann", "drop": "yes"}), "inherit": False}
    )
    assert by_take(own, "speaker") == {2: "bob", 3: "bob", 4: "cy", 5: "cy", 7: "bob"}


def test_a_correction_follows_its_audio_and_never_the_name(corpus):
    corpus.add("ann", 3)
    corpus.add("bob", 2)
    first, name = corpus.build(), corpus.name_of(0)
    table = fixes(
        corpus,
        {"uid": first.uid_of(0), "text": "Mine."},
        {"uid": first.uid_of(1), "drop": "yes"},
        {"speaker": "bob", "new_speaker": "Robert"},
    )
    corpus.files["ann/moved.flac"] = corpus.files.pop(name)
    corpus.files["ann/moved.flac"].rate = 22_050
    corpus.files["ann/copy.flac"] = File(1, "ann", rate=11_025)
    second = corpus.build(corrections=table)
    assert (by_take(second, "text")[0], sorted(by_take(second, "text"))) == ("Mine.", [0, 2, 3, 4])
    corpus.check_last()

    corpus.rename_speaker("bob", "b2")
    corpus.add("ann", name=name)  # other audio takes the old uid
    corpus.add("bob")  # and another person the old name
    third = corpus.build(corrections=table)
    assert by_take(third, "text")[5] == "words of take5x" and by_take(third, "text")[0] == "Mine."
    assert [by_take(third, "speaker")[take] for take in (3, 4, 6)] == ["Robert", "Robert", "bob"]
    corpus.check_last()


def test_audio_that_is_cut_differently_is_refused_by_name(corpus):
    corpus.add("ann", 2, cuts=((0, 1.5), (1.5, 3)))
    uid = corpus.build().rows[0]["uid"]
    corpus.build(corrections=fixes(corpus, {"uid": uid, "text": "Mine."}))
    for file in corpus.files.values():
        file.cuts = ((0, 1.2), (1.2, 3))
    with pytest.raises(seamline.InputError, match=f"(?s)cut differently.*from version 2: uid {uid}"):
        corpus.build()


def test_without_a_previous_version_a_uid_means_what_the_last_build_showed(corpus):
    corpus.add("ann", 2, columns={"uid": None})
    for take, file in enumerate(corpus.files.values()):
        file.columns = {"uid": f"clip{take}"}
    corpus.build()
    table, digests = fixes(corpus, {"uid": "clip0", "text": "Mine."}), set()
    for take, file in enumerate(corpus.files.values()):
        file.columns = {"uid": f"clip{1 - take}"}
    for _ in range(2):
        corpus.versions.clear()  # so that it builds into the same folder
        version = corpus.build(corrections=table)
        assert by_take(version, "text") == {0: "Mine.", 1: "words of take1x"}
        digests.add(version.summary["digest"])
    assert len(digests) == 1


def test_a_withdrawal_takes_the_corrected_words_and_names_with_it(corpus):
    corpus.add("ann", 2)
    corpus.add("bob", 2)
    rows = {"uid": corpus.build().uid_of(2), "text": "A secret."}, {"speaker": "bob", "new_speaker": "Robert"}
    table = fixes(corpus, *rows)
    assert traces(corpus.build(corrections=table).folder, "A secret", "Robert")
    for _ in range(2):
        version = corpus.build(corrections=table, exclude=corpus.exclude({"speaker": "Robert"}))
        assert by_take(version, "speaker") == {0: "ann", 1: "ann"}
        assert not traces(version.folder, "A secret", "Robert", "bob")
    corpus.check_last()


def test_a_withdrawal_names_the_speaker_as_the_corrections_left_them(corpus):
    for speaker in ("ann", "bob", "cy"):
        corpus.add(speaker)
    table = fixes(corpus, {"speaker": "ann", "new_speaker": "bob"}, {"speaker": "bob", "new_speaker": "ann"})
    corpus.build(corrections=table)
    version = corpus.build(corrections=table, exclude=corpus.exclude({"speaker": "ann"}))
    assert by_take(version, "speaker") == {0: "bob", 2: "cy"}
    corpus.check_last()


def test_a_speakers_correction_follows_resampled_audio_and_an_overruled_text_is_forgotten(corpus):
    corpus.add("ann", 2)
    uid = corpus.build().uid_of(0)
    corpus.build(
        corrections=fixes(corpus, {"speaker": "ann", "new_speaker": "Host"}, {"uid": uid, "text": "Oops"})
    )
    corpus.rename_speaker("ann", "s01")
    for file in corpus.files.values():
        file.rate = 22_050
    corpus.add("ann")
    version = corpus.build(corrections=fixes(corpus, {"uid": uid, "text": "Right"}))
    assert by_take(version, "speaker") == {0: "Host", 1: "Host", 2: "ann"}
    assert by_take(version, "text")[0] == "Right" and not traces(version.folder, "Oops")
    corpus.check_last()


def test_rows_that_cannot_be_right_are_refused(corpus):
    corpus.add("ann", 2, columns={"consent": "yes"})
    corpus.add("bob", columns={"consent": "no"})
    first = corpus.build()
    one, private = first.uid_of(0), first.uid_of(2)
    corpus.versions.clear()
    first.folder.rename(corpus.folder / "elsewhere")
    for rows, keys, cause in (
        ([{"uid": "nope", "text": "a"}], {}, "(?s)name no sample.*line 2: uid nope"),
        ([{"speaker": "Ann", "drop": "yes"}], {}, "line 2: speaker Ann"),
        ([{"uid": one, "text": "a"}, {"uid": one, "text": "b"}], {}, "line 2 and fixes.csv line 3"),
        ([{"uid": one, "textA": "a"}], {}, "a clip has no textA"),
        ([{"uid": private, "keep": "yes"}], {"filter": {"consent": {"in": ["yes"]}}}, "cannot be corrected"),
        ([{"speaker": "bob", "new_speaker": "B"}], {"filter": {"speaker": {"not_in": ["B"]}}}, "`exclude`"),
        ([{"speaker": "bob", "new_speaker": "B"}], {"filter": {"speaker": {"not_in": ["bob"]}}}, "renames"),
    ):
        with pytest.raises(seamline.InputError, match=cause):
            corpus.build(corrections=fixes(corpus, *rows), **keys)
    with pytest.raises(seamline.InputError, match="name the table under `corrections`"):
        corpus.build(labels={"path": fixes(corpus, {"uid": one, "text": "a"})})


def test_a_pair_is_corrected_part_by_part_and_its_truth_must_still_hold(corpus):
    corpus.keys["builder"] = "transitions"
    for speaker in ("ann", "bob"):
        corpus.add(speaker, 2)
    first = corpus.build()
    pair, gone = (row for row in first.rows if row["arm"] == "continuous" and row["speakerA"] == "ann")
    with pytest.raises(seamline.InputError, match="Use the column textA or textB"):
        corpus.build(corrections=fixes(corpus, {"uid": pair["uid"], "text": "Which?"}))
    table = fixes(
        corpus,
        {"uid": pair["uid"], "textB": "Mine."},
        {"uid": gone["uid"], "drop": "yes"},
        {"speaker": "bob", "new_speaker": "ann"},
    )
    second = corpus.build(corrections=table)
    due = {row["uid"] for row in first.rows if row["true_same_speaker"]} - {gone["uid"]}
    assert {row["uid"] for row in second.rows} == due
    for row in second.rows:
        same_part = all(row[name] == pair[name] for name in ("fileB", "startB", "endB"))
        assert (row["textB"] == "Mine.") == same_part and row["speakerA"] == row["speakerB"] == "ann"
    corpus.check_last()


def test_verify_finds_a_value_that_the_corrections_do_not_give(corpus):
    corpus.add("ann", 3)
    first = corpus.build()
    corrected, other = first.uid_of(0), first.uid_of(1)
    release = corpus.build(corrections=fixes(corpus, {"uid": corrected, "text": "Mine."})).folder
    edit_json(release / "inputs/corrections.json", lambda stored: stored["edits"][0].update(text="Other."))
    rehash(release)
    assert_named(problems(release, deep=True), corrected, "not as inputs/corrections.json corrects it")
    forge(release, other, {"text": "Forged.", "text_source": "corrected"})
    assert_named(problems(release, deep=True), other, "does not correct it")


def test_a_models_words_and_voices_are_corrected(tmp_path, data):
    for name, said in {"a": (260, 0), "b": (1284, 0), "c": (1284, 1)}.items():
        write_audio(tmp_path / f"raw/{name}.wav", clip(data, *said, 2.5))
    write_audio(tmp_path / "raw/noise.wav", 0.02 * np.random.default_rng(0).standard_normal(2 * RATE))

    def version(name, **keys):
        keys |= {"diarize": {"kind": "ge2e", "speakers": 3}, "language": "en"}
        path = recipe(tmp_path, transcribe={"model": "openai/whisper-tiny", "words": True}, **keys)
        seamline.build(path, output=tmp_path / name, workers=1)
        return sorted(seamline.open_release(tmp_path / name), key=lambda row: (row["file"], row["start"]))

    one, two, three = version("v1")
    rows = {"uid": one["uid"], "text": "Also a popular"}, {"speaker": two["speaker"], "new_speaker": "host"}
    candidates = pq.read_table(tmp_path / "v1/candidates.parquet").to_pylist()
    rows += tuple({"uid": row["uid"], "text": "Shh"} for row in candidates if row["rejection"])
    now = version("v2", previous="v1", corrections=write_csv(tmp_path / "fixes.csv", rows).name)
    assert [(row["text_source"], row["speaker_source"]) for row in now] == [
        ("corrected", "model"),
        *[("model", "corrected")] * 2,
        ("corrected", "model"),  # which `transcribe` had rejected
    ]
    assert [word["text"] for word in json.loads(now[0]["words"])] == ["Also", "a", "popular"]
    assert now[0]["text_language"] == "en" and now[2]["text"] == three["text"]
    seamline.verify(tmp_path / "v2", deep=True, previous=tmp_path / "v1", remeasure=3)
