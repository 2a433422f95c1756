"""A withdrawal follows the audio, whatever becomes of its names."""

import shutil
import tarfile
from dataclasses import replace

import pytest

import seamline
from corpus_of_takes import File, traces
from support import RATE, build, write_audio, write_csv
from talk import clip, joined

BOTH = pytest.mark.parametrize("builder", ["clips", "transitions"])


def test_a_rejected_copy_goes_with_the_clip_that_was_kept(corpus):
    corpus.add("ann", 2)
    corpus.files["bob/copy.mp3"] = File(0, "bob", rate=22_050, trimmed_s=0.3)
    first = corpus.build(dedupe={})
    assert first.summary["rejected"] == {"duplicate": 1}
    second = corpus.build(dedupe={}, exclude=corpus.exclude({"uid": first.uid_of(0)}))
    assert second.splits().keys() == {1} and traces(second.folder, "bob", "take0x") == []
    assert (second.summary["changes"]["added"], second.summary["changes"]["withdrawn"]) == (0, 1)


@BOTH
@pytest.mark.parametrize("row", [{"speaker": "ann"}, {"file": "ann/0000.wav"}])
def test_a_renamed_and_resampled_file_stays_out(corpus, builder, row):
    corpus.keys["builder"] = builder
    corpus.add("ann")
    corpus.add("bob", 2)
    corpus.build(exclude=corpus.exclude(row))
    corpus.files["carl/other.flac"] = replace(corpus.files.pop("ann/0000.wav"), speaker="carl", rate=11_025)
    second = corpus.build()
    assert second.splits().keys() == {1, 2} and traces(second.folder, "carl", "take0x") == []
    corpus.check_last()


def test_a_new_recording_in_a_withdrawn_speakers_renamed_folder_stays_out_too(corpus):
    corpus.add("ann", 2)
    corpus.add("bob")
    corpus.build()
    corpus.build(exclude=corpus.exclude({"speaker": "ann"}))
    corpus.rename_speaker("ann", "anna")
    corpus.rename_speaker("bob", "ann")  # the old name is now someone else's
    corpus.add("anna")
    assert corpus.build(exclude="withdrawn.csv").splits().keys() == {2}
    corpus.check_last()


def test_audio_that_left_the_source_is_known_from_the_previous_release(corpus):
    corpus.add("ann", 2)
    first = corpus.build(release={"audio": "parquet"})
    del corpus.files["ann/0000.wav"]
    corpus.build(exclude=corpus.exclude({"uid": first.uid_of(0)}))
    corpus.files["found.wav"] = File(0, "bob", rate=22_050, trimmed_s=0.7)
    assert corpus.build().splits().keys() == {1}


@pytest.mark.parametrize("row", [{"speaker": "ann"}, {"file": "0006.wav"}])
def test_another_recording_that_takes_a_withdrawn_files_name_is_kept(corpus, row):
    corpus.add("ann", name="0006.wav")
    corpus.add("bob")
    corpus.build()
    corpus.build(exclude=corpus.exclude(row))
    corpus.add("carl", name="0006.wav")
    third = corpus.build(exclude="withdrawn.csv")
    assert third.splits().keys() == {1, 2}
    corpus.check_last()
    if "file" in row:
        assert "list the name a second time" in third.notes
        assert corpus.build(exclude=corpus.exclude(row, row)).splits().keys() == {1}


def test_a_withdrawn_file_may_be_deleted_while_its_row_stays(corpus):
    corpus.add("ann", 2)
    corpus.build(exclude=corpus.exclude({"file": "ann/0000.wav"}))
    (corpus.folder / "audio/ann/0000.wav").unlink()
    assert traces(corpus.build().folder, "0000.wav", "take0x") == []


def test_a_segment_that_was_never_released_is_on_record(corpus):
    corpus.add("host", cuts=[(0, 1.2), (2.2, 3)], name="talk.wav")
    corpus.add("host")
    corpus.files["again/talk.wav"] = File(0, "guest", cuts=[(1, 2.2)])
    first = corpus.build(exclude=corpus.exclude({"speaker": "guest"}))
    assert [part.start_s for row in first.rows for part in first.parts(row) if not part.take] == [2.2]
    del corpus.files["again/talk.wav"]
    corpus.files["talk.wav"] = File(0, "host", cuts=[(0, 1), (1, 1.6), (1.6, 2.1), (2.1, 3)], rate=22_050)
    second = corpus.build()
    assert [part.start_s for row in second.rows for part in second.parts(row) if not part.take] == [0]
    corpus.check_last()


def test_a_pairs_uid_withdraws_both_of_its_parts_from_every_pair(corpus):
    corpus.keys["builder"] = "transitions"
    corpus.add("ann", 3)
    first = corpus.build()
    assert corpus.build(exclude=corpus.exclude({"uid": first.uid_of(1)})).splits().keys() == {0, 2}
    corpus.check_last()


@pytest.fixture
def talk(tmp_path, data):
    """Builds one long recording, cut from under its text. Returns the clips' uids and times."""
    write_audio(tmp_path / "raw/talk.wav", joined(*(clip(data, 121, n, 2.5) for n in range(4)), pause=0.6)[0])
    row = {
        "file_name": "talk.wav",
        "uid": "talk",
        "text": "a private remark",
        "normalized_text": "a private remark",
    }
    write_csv(tmp_path / "raw/metadata.csv", [row])

    def run(max_s, **keys):
        segment = {"min_s": 1, "max_s": max_s, "with_text": "cut"}
        build(
            tmp_path, builder="clips", source={"kind": "recordings", "path": "raw"}, segment=segment, **keys
        )
        return {
            row["uid"]: (row["start"] / RATE, row["end"] / RATE)
            for row in seamline.open_release(tmp_path / "out")
        }

    return run


@pytest.mark.parametrize("previous", [{}, {"previous": "out"}])
def test_a_uid_keeps_its_meaning_when_the_recording_is_cut_otherwise(talk, tmp_path, previous):
    first = talk(3.5)
    start, end = first["talk-0002"]
    write_csv(tmp_path / "gone.csv", [{"uid": "talk-0002"}])
    for _ in range(2):
        clips = talk(7, exclude="gone.csv", **previous)
        assert "talk-0002" in clips and all(
            min(end, last) - max(start, begin) <= 0.05 for begin, last in clips.values()
        )
    assert len(clips) == 2 and clips["talk-0002"] == first["talk-0003"]
    assert traces(tmp_path / "out", "private remark") == []
    options = {"sources": tmp_path / "raw", "output": tmp_path / "again", "workers": 1}
    again = seamline.build(tmp_path / "out/recipe.yaml", **options)
    assert again["digest"] == seamline.verify(tmp_path / "out", deep=True).digest


def test_a_withdrawn_voice_is_recognised_in_a_clip_that_names_no_speaker(tmp_path, data):
    rows = []
    for speaker, name in ((121, "ann"), (1188, "bob")):
        for number in range(3):
            write_audio(tmp_path / f"raw/{speaker}-{number}.wav", clip(data, speaker, number, 4))
            rows.append({"file_name": f"{speaker}-{number}.wav", "speaker": name if number < 2 else None})
    write_csv(tmp_path / "raw/metadata.csv", rows)
    write_csv(tmp_path / "gone.csv", [{"speaker": "ann"}])
    keys = {"builder": "clips", "source": {"kind": "recordings", "path": "raw"}, "diarize": {"kind": "ge2e"}}
    assert build(tmp_path, **keys, exclude="gone.csv")["excluded"] == 3
    assert [row["speaker"] for row in seamline.open_release(tmp_path / "out")] == ["bob"] * 3
    assert traces(tmp_path / "out", "121-") == []


def test_verify_names_withdrawn_audio_that_a_fresh_build_brings_back(corpus):
    corpus.add("ann")
    corpus.add("bob")
    first = corpus.build(exclude=corpus.exclude({"speaker": "ann"}))
    corpus.files["new.wav"] = replace(corpus.files.pop("ann/0000.wav"), speaker="carl", rate=22_050)
    fresh = corpus.build(follows=False)
    with pytest.raises(seamline.CheckFailed, match=f"{fresh.uid_of(0)}: is back"):
        seamline.verify(fresh.folder, previous=first.folder)


@BOTH
def test_a_filter_on_consent_leaves_only_a_count(corpus, builder):
    for speaker, consent in (("annabel", "yes"), ("bobbie", "no"), ("carlos", None), ("dorian", "yes")):
        corpus.add(speaker, columns={"consent": consent, "email": f"{speaker}@example.org"})
    corpus.keys["builder"] = builder
    rules = {"consent": {"in": ["yes"]}, "speaker": {"not_in": ["dorian"]}}
    version = corpus.build(filter=rules, source={"drop": ["Email"]})
    assert version.splits().keys() == {0}
    assert traces(version.folder, "bobbie", "carlos", "dorian", "take1x", "take3x", "example.org") == []
    assert builder != "clips" or "2 samples by `consent`; 1 sample by `speaker`" in version.card
    corpus.check_last()
    corpus.files[corpus.name_of(1)].columns["consent"] = "yes"
    assert corpus.build(filter=rules).splits().keys() == {0, 1}


def test_a_column_to_drop_must_exist(corpus):
    corpus.add("ann", columns={"email": "ann@example.org"})
    with pytest.raises(seamline.InputError, match=r"source\.drop: .*e-mail.*did you mean email"):
        corpus.build(source={"drop": "e-mail"})


def test_a_value_in_two_spellings_does_not_slip_past_a_filter(corpus):
    for consent in ("yes", "no", "No"):
        corpus.add("ann", columns={"consent": consent})
    with pytest.raises(seamline.InputError, match="'no' is 'No' there"):
        corpus.build(filter={"consent": {"not_in": ["no"]}})


def test_twenty_thousand_rules_are_lifted_together():
    from seamline.versions.exclude import _lifted, _typed
    from seamline.versions.exclusions import Exclusions

    rows = [(f"key{number}", "uid", f"line {number}") for number in range(20_000)]
    lifted = _lifted(_typed(Exclusions(), rows), {key: place for key, _, place in rows[1:]})
    assert list(_typed(lifted, rows[:1]).rules) == ["key0"] and len(lifted.lifted) == 19_999


def test_exclusions_of_format_1_hold_and_gain_their_audio(tmp_path, data):
    kept = data / "kept/48a69c1"
    with tarfile.open(kept / "releases.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    second = next(tmp_path.rglob("second"))
    shutil.copytree(kept / "speech", tmp_path / "speech")
    before, recipe = seamline.open_release(second), seamline.open_release(second).recipe
    keys = {key: recipe[key] for key in ("builder", "split", "seed")} | {
        "source": {"kind": "recordings", "path": "speech"}
    }
    build(tmp_path, **keys, previous=str(second))
    third = (tmp_path / "out").rename(tmp_path / "third")
    seamline.verify(third, deep=True, previous=second)
    table = tmp_path / "speech/metadata.csv"
    lines = table.read_text().splitlines()
    for folder in [path for path in (tmp_path / "speech").iterdir() if path.is_dir()]:
        folder.rename(folder.with_name(f"new{folder.name}"))
    speaker = lines[0].split(",").index("speaker")
    cells = [line.split(",") for line in lines[1:]]
    rows = [
        ",".join(f"new{cell}" if at in (0, speaker) else cell for at, cell in enumerate(row)) for row in cells
    ]
    table.write_text("\n".join([lines[0], *rows]))
    build(tmp_path, **keys, previous="third")

    def held(release):
        return {(row["file_sha256"], row["split"]) for row in release}

    assert held(seamline.open_release(tmp_path / "out")) == held(before) and len(before) < len(rows)


def test_audio_that_format_1_knows_by_name_alone_does_not_return_under_another(tmp_path, data):
    kept = data / "kept/48a69c1"
    with tarfile.open(kept / "releases.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    shutil.copytree(kept / "speech", tmp_path / "speech")
    first, second = (seamline.open_release(tmp_path / name) for name in ("clips", "second"))
    (gone,) = {row["speaker"] for row in first} - {row["speaker"] for row in second}
    (tmp_path / "speech" / gone).rename(tmp_path / "speech/new")
    table = tmp_path / "speech/metadata.csv"
    table.write_text(table.read_text().replace(f"{gone}/", "new/").replace(f",{gone},", ",new,"))
    keys = {key: second.recipe[key] for key in ("builder", "split", "seed")}
    keys |= {"source": {"kind": "recordings", "path": "speech"}, "previous": "second"}
    with pytest.raises(seamline.InputError, match=r"(?s)cannot be checked.*new/0\.flac"):
        build(tmp_path, **keys)
    build(tmp_path, **keys, exclude={"earlier": "clips"})
    assert [row["uid"] for row in seamline.open_release(tmp_path / "out")] == [row["uid"] for row in second]
    seamline.verify(tmp_path / "out", deep=True, previous=tmp_path / "second")


def test_a_dropped_column_cannot_be_filtered_or_excluded_on(corpus):
    corpus.add("ann", 2, columns={"email": "ann@example.org"})
    rules = {"filter": {"email": {"in": ["x"]}}, "exclude": corpus.exclude({"Email": "ann@example.org"})}
    for key, rule in rules.items():
        with pytest.raises(seamline.InputError, match=r"source\.drop removes email before"):
            corpus.build(source={"drop": "email"}, **{key: rule})


def test_audio_that_was_deleted_before_it_was_ever_released_does_not_return_unchecked(corpus):
    corpus.keys["filter"] = {"duration_s": {"min": 1}}
    corpus.add("ann", name="brief.wav", cuts=[(0, 0.8)])
    corpus.add("bob")
    corpus.build()
    brief = corpus.files.pop("brief.wav")
    corpus.build(exclude=corpus.exclude({"speaker": "ann"}))
    corpus.files["other.flac"] = File(0, "carl", rate=22_050)
    with pytest.raises(seamline.InputError, match=r"(?s)cannot be checked.*other\.flac"):
        corpus.build()
    corpus.files["brief.wav"] = brief
    assert corpus.build().splits().keys() == {1}


def test_an_unreleased_stretch_of_a_deleted_recording_is_found_by_the_rest_of_it(tmp_path, data):
    sound = joined(*(clip(data, 121, n, 3) for n in range(4)), pause=0)[0]
    keys = {"builder": "clips", "source": {"kind": "recordings", "path": "raw"}}

    def put(name, sound, *rows):
        shutil.rmtree(tmp_path / "raw", ignore_errors=True)
        write_audio(tmp_path / "raw" / name, sound)
        write_audio(tmp_path / "raw/bob.wav", clip(data, 1188, 0, 3))
        rows = [
            {"file_name": name, "speaker": who, "start_s": start, "end_s": end} for who, start, end in rows
        ]
        write_csv(tmp_path / "raw/metadata.csv", [*rows, {"file_name": "bob.wav", "speaker": "bob"}])

    put("talk.wav", sound, ("ann", 0, 3), ("ann", 10, 11))
    build(tmp_path, **keys, filter={"duration_s": {"min": 2}})
    put("copy.flac", sound[RATE // 2 :], ("carl", 0, 2.5), ("dora", 4, 7), ("carl", 9, 11))
    write_csv(tmp_path / "gone.csv", [{"speaker": "ann"}])
    build(tmp_path, **keys, previous="out", exclude="gone.csv")
    assert sorted(row["speaker"] for row in seamline.open_release(tmp_path / "out")) == ["bob", "dora"]


def test_a_name_that_format_1_withdrew_does_not_take_a_released_file_along(tmp_path, data):
    kept = data / "kept/48a69c1"
    with tarfile.open(kept / "releases.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    speech = shutil.copytree(kept / "speech", tmp_path / "speech")
    first, second = (seamline.open_release(tmp_path / name) for name in ("clips", "second"))
    stays = next(iter(second))["file"]
    gone = min({row["file"] for row in first} - {row["file"] for row in second})
    shutil.copy(kept / "speech" / gone, speech / stays)
    shutil.copy(kept / "speech" / stays, speech / gone)
    keys = {key: second.recipe[key] for key in ("builder", "split", "seed")}
    with pytest.raises(seamline.InputError, match=f"(?s)seem to hold other audio.*{gone}"):
        build(tmp_path, **keys, source={"kind": "recordings", "path": "speech"}, previous="second")
