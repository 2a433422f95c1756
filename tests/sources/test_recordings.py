from collections import Counter, defaultdict

import numpy as np
import pytest
import soundfile

import seamline
from support import RATE, build, speech, write_audio, write_csv, write_recordings

SOURCE = {"kind": "recordings", "path": "speech"}


def rows_of(folder, **keys):
    build(folder, source=dict(SOURCE), **keys)
    return list(seamline.open_release(folder / "out"))


def test_three_arms_of_known_truth(tmp_path):
    write_recordings(tmp_path / "speech")
    rows = rows_of(tmp_path, split={"by": "speaker", "test": 0.5})
    assert Counter(row["arm"] for row in rows) == {"continuous": 12, "same_speaker": 12, "other_speaker": 12}
    release, places = seamline.open_release(tmp_path / "out"), defaultdict(set)
    for row in rows:
        assert row["true_continuous"] == (row["fileA"] == row["fileB"]) == (row["arm"] == "continuous")
        assert (
            row["true_same_speaker"]
            == (row["speakerA"] == row["speakerB"])
            == (row["arm"] != "other_speaker")
        )
        assert row["textA"] is None and row["source_textA"].startswith("sentence")
        source = soundfile.read(tmp_path / "speech" / row["fileB"], dtype="float32")[0]
        assert np.array_equal(release.audio(row["uid"], "partB")[0], source[row["startB"] :])
        assert 0.3 <= (row["startB"] - 80) / len(source) <= 0.7
        assert not row["true_continuous"] or row["startB"] - row["endA"] == 160
        for side in "AB":
            places[row[f"speaker{side}"]].add((row["task"], row["split"]))
    assert [len(found) for found in places.values()] == [1, 1, 1, 1]
    assert {row["split"] for row in rows} == {"train", "test"}


def test_subfolders_are_speakers_and_hidden_files_are_not_audio(tmp_path):
    write_recordings(tmp_path / "speech/wav48", 2, 2)
    (tmp_path / "speech/wav48/metadata.csv").unlink()
    (tmp_path / "speech/wav48/s0/._0.wav").write_bytes(b"resource fork")
    assert {row["speakerA"] for row in rows_of(tmp_path)} == {"s0", "s1"}


def test_with_no_speakers_no_speaker_truth_is_invented(tmp_path):
    for seed in range(3):
        write_audio(tmp_path / f"speech/{seed}.WAV", speech(1.5, seed))
    truths = {(row["arm"], row["true_same_speaker"]) for row in rows_of(tmp_path)}
    assert truths == {("continuous", True), ("other_recording", None)}


def test_a_long_recording_is_split_at_its_pauses(tmp_path):
    sentence = np.r_[speech(7, syllables=3), np.zeros(RATE // 2)]
    write_audio(tmp_path / "speech/ann/long.flac", np.tile(sentence, 8))
    rows = rows_of(tmp_path)
    spans = sorted((row["startA"], row["endB"]) for row in rows if row["true_continuous"])
    assert [start for start, _ in spans] == [0, *(end for _, end in spans[:-1])]
    assert all(end - start <= 25 * RATE for start, end in spans)
    assert all(end % len(sentence) > 7 * RATE for _, end in spans[:-1])
    assert Counter(row["arm"] for row in rows) == {"continuous": len(spans), "same_speaker": len(spans)}


def test_copies_and_an_unread_transcript_column_are_pointed_out(tmp_path):
    for name in "ab":
        write_audio(tmp_path / f"speech/{name}.wav", speech())
    write_csv(
        tmp_path / "speech/metadata.csv", [{"file_name": f"{n}.wav", "transcription": "hi"} for n in "ab"]
    )
    notes = " ".join(build(tmp_path, source=dict(SOURCE))["notes"])
    assert "To use transcription, rename it" in notes and "such as a.wav and b.wav" in notes


def test_a_table_and_a_folder_that_disagree(tmp_path):
    for name in "ac":
        write_audio(tmp_path / f"speech/{name}.wav", speech())
    write_csv(tmp_path / "speech/metadata.csv", [{"file_name": "a.wav"}, {"file_name": "b.wav"}])
    with pytest.raises(seamline.InputError) as caught:
        rows_of(tmp_path)
    assert "b.wav (metadata.csv line 3): missing" in str(caught.value)
    assert "c.wav: unlisted" in str(caught.value)
