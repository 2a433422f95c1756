import pytest

import seamline
from support import write_csv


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
