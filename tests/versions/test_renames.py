import shutil
from dataclasses import replace

import pytest
import soxr
import yaml

import seamline
from corpus_of_takes import File, takes
from support import RATE, write_audio, write_csv, write_recipe


def test_the_selection_and_the_voices_follow_renamed_files(corpus):
    corpus.keys |= {"select": {"count": 4}, "diarize": {"kind": "spectral"}}
    for number in range(8):
        corpus.add(None, name=f"a{number}.wav")

    def voices(version):
        columns = ("speaker", "speaker_confidence", "voice_group")
        return {next(version.parts(row)).take: list(map(row.get, columns)) for row in version.rows}

    first = voices(corpus.build())
    corpus.add(None, name="0.wav")
    assert corpus.build().summary["changes"]["unchanged"] == 4
    corpus.check_last()
    corpus.files = {f"a{(file.take + 3) % 12}.wav": file for file in corpus.files.values()}
    assert voices(corpus.build()) == first
    corpus.check_last()


def test_a_rating_never_passes_to_other_audio(corpus):
    corpus.add("ann", 2, columns={"consent": "yes"})
    first, (one, other) = corpus.build(), corpus.files
    labels = {"path": write_csv(corpus.folder / "ratings.csv", [{"uid": first.uid_of(0), "score": 5}]).name}
    corpus.build(labels=labels)
    corpus.files = {one: corpus.files[other], other: corpus.files[one]}
    with pytest.raises(seamline.InputError, match="was other audio when it got this rating"):
        corpus.build(labels=labels)
    corpus.files = {one: corpus.files[other], other: corpus.files[one]}
    corpus.files[one].columns = {"consent": "no"}
    assert "were left out" in corpus.build(labels=labels, filter={"consent": {"in": ["yes"]}}).notes


def test_a_speaker_who_has_left_the_source_can_still_withdraw(corpus):
    corpus.add("ann")
    corpus.add("bob", name="b.wav")
    corpus.build()
    file = corpus.files.pop("b.wav")
    corpus.build()
    assert "by name alone" in corpus.build(exclude=corpus.exclude({"speaker": "bob"})).notes
    corpus.files["b.wav"] = file
    assert [row["speaker"] for row in corpus.build().rows] == ["ann"]


def test_a_speaker_who_left_before_withdrawing_does_not_return_under_another_name(corpus):
    corpus.add("ann")
    corpus.add("bob", name="b.wav")
    corpus.build()
    file = corpus.files.pop("b.wav")
    corpus.build()
    corpus.build(exclude=corpus.exclude({"speaker": "bob"}))
    corpus.files["c.flac"] = replace(file, speaker="carl", rate=22_050)
    corpus.add("dora")
    with pytest.raises(seamline.InputError, match=r"(?s)cannot be checked.*exclude\.earlier.*c\.flac"):
        corpus.build()
    assert corpus.build(exclude={"earlier": "v1"}).splits().keys() == {0, 2}
    corpus.check_last()
    corpus.add("dora")
    assert corpus.build().splits().keys() == {0, 2, 3}


def test_the_selection_follows_files_that_were_renamed_and_encoded_again(corpus):
    corpus.keys |= {"select": {"count": 4}}
    corpus.add("ann", 10)
    first = corpus.build().splits()
    corpus.files = {f"{9 - file.take}.flac": replace(file, rate=22_050) for file in corpus.files.values()}
    assert corpus.build().splits() == first
    corpus.check_last()


@pytest.mark.parametrize("rate", [RATE, 22_050])
def test_pairs_keep_their_partners_and_tasks_under_new_names(corpus, rate):
    corpus.keys |= {"builder": "transitions", "split": {"by": "task", "test": 0.3}}
    for number in range(4):
        corpus.add(f"s{number}", 3)

    def pairs(version):
        return {
            (*(part.take for part in version.parts(row)), row["arm"], row["task"], row["split"])
            for row in version.rows
        }

    first = pairs(corpus.build())
    corpus.files = {
        f"{20 - file.take}.flac": replace(file, speaker=f"x{file.take // 3 * 7}", rate=rate)
        for file in corpus.files.values()
    }
    assert pairs(corpus.build()) == first and len(first) == 36
    corpus.check_last()
    assert corpus.build().summary["changes"]["unchanged"] == 36


def test_a_rating_stays_with_audio_that_was_replaced_or_renamed(corpus):
    corpus.add("ann", name="a.wav")
    rated = corpus.build().uid_of(0)
    labels = {"path": write_csv(corpus.folder / "ratings.csv", [{"uid": rated, "score": 5}]).name}
    corpus.build(labels=labels)
    corpus.add("bob", name="a.wav")
    with pytest.raises(seamline.InputError, match="was other audio when it got this rating"):
        corpus.build(labels=labels)
    corpus.files = {"b.wav": File(0, "ann")}
    with pytest.raises(seamline.InputError, match=r"its audio has the uid \w{16} now"):
        corpus.build(labels=labels)


def test_selected_pairs_stay_where_a_codec_moves_their_cuts(corpus):
    corpus.keys |= {"builder": "transitions", "select": {"count": 6, "buckets": 2}}
    for number in range(3):
        corpus.add(f"s{number}", 2)

    def pairs(version):
        return {tuple(part.take for part in version.parts(row)) for row in version.rows}

    first = pairs(corpus.build())
    corpus.files = {f"{file.take}.mp3": replace(file, trimmed_s=0.2) for file in corpus.files.values()}
    assert pairs(corpus.build()) == first
    corpus.check_last()


def test_sources_whose_files_take_the_same_names_rebuild_alike(tmp_path, data):
    def build(output, names, rate, **keys):
        for folder, name, sound in zip("xy", names, takes(data), strict=False):
            shutil.rmtree(tmp_path / folder, ignore_errors=True)
            own = rate if folder == "x" else RATE
            write_audio(tmp_path / folder / name, soxr.resample(sound, RATE, own), own)
        source = [{"name": name, "kind": "recordings", "path": name, "license": "cc0-1.0"} for name in "xy"]
        recipe = write_recipe(tmp_path, builder="clips", **keys)
        recipe.write_text(yaml.safe_dump(yaml.safe_load(recipe.read_text()) | {"source": source}))
        return seamline.build(recipe, output=tmp_path / output, workers=1)["digest"]

    build("v1", ["a.wav", "b.wav"], RATE)
    digest = build("v2", ["0.wav", "0.wav"], 24_000, previous="v1")
    options = {
        "sources": {name: tmp_path / name for name in "xy"},
        "output": tmp_path / "again",
        "workers": 1,
    }
    assert seamline.build(tmp_path / "v2/recipe.yaml", **options)["digest"] == digest


def test_other_audio_under_a_withdrawn_uid_can_be_rated_by_its_hash(corpus):
    corpus.add("ann", name="a.wav")
    corpus.add("bob")
    old = next(row for row in corpus.build().rows if row["speaker"] == "ann")
    corpus.build(exclude=corpus.exclude({"file": "a.wav"}))
    corpus.add("carl", name="a.wav")
    new = next(row for row in corpus.build().rows if row["speaker"] == "carl")
    rows = [{key: row[key] for key in ("uid", "audio_pcm_sha256")} for row in (old, new)]
    table = write_csv(
        corpus.folder / "ratings.csv",
        [row | {"rater": n, "score": n} for row, n in zip(rows, (1, 4), strict=True)],
    )
    scores = {row["speaker"]: row["score"] for row in corpus.build(labels={"path": table.name}).rows}
    assert old["uid"] == new["uid"] and scores == {"bob": None, "carl": 4}
