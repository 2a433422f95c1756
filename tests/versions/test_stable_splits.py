"""Audio never changes split, and is never on two sides of one."""

from dataclasses import replace

import pytest

import seamline
from corpus_of_takes import File

SPLIT = {"by": "speaker", "test": 0.3}


@pytest.fixture
def speakers(corpus):
    """The first version's test speaker, a train speaker, and a take of the former."""
    corpus.keys["split"] = SPLIT
    for speaker in ("s1", "s2", "s3"):
        corpus.add(speaker, 2)
    rows = corpus.build().rows
    test, train = (
        next(row["speaker"] for row in rows if row["split"] == split) for split in ("test", "train")
    )
    return test, train, next(file.take for file in corpus.files.values() if file.speaker == test)


def test_the_only_test_speaker_can_withdraw_and_comes_back_to_test(corpus, speakers):
    second = corpus.build(exclude=corpus.exclude({"speaker": speakers[0]}))
    assert second.summary["splits"] == {"train": 4}
    assert "The test split is empty" in second.notes and "The test split is empty" in second.card
    corpus.rename_speaker(speakers[0], "s9")
    for file in corpus.files.values():
        file.rate = 22_050
    assert corpus.build(exclude={"lift": "withdrawn.csv"}, seed=4).splits() == corpus.versions[0].splits()


@pytest.mark.parametrize("rate", [16_000, 22_050])
def test_splits_follow_the_audio_when_speakers_swap_names(corpus, speakers, rate):
    test, train, _ = speakers
    for old, new in ((test, "x"), (train, test), ("x", train)):
        corpus.rename_speaker(old, new)
    for file in corpus.files.values():
        file.rate = rate
    first, second = corpus.versions[0], corpus.build()
    assert second.splits() == first.splits()
    corpus.check_last()
    fresh = corpus.build(follows=False)
    with pytest.raises(
        seamline.CheckFailed, match=f"changed split: {fresh.uid_of(speakers[2])}: test -> train"
    ):
        seamline.verify(fresh.folder, previous=first.folder)


def test_renamed_speakers_keep_their_tasks_and_so_their_pairs(corpus):
    corpus.keys |= {"builder": "transitions", "split": {"test": 0.3}}
    for number in range(6):
        corpus.add(f"s{number}")
    first = corpus.build()
    for number in range(6):
        corpus.rename_speaker(f"s{number}", f"voice{number * 5 % 7}")
    second = corpus.build()
    assert second.splits() == first.splits() and len(second.rows) == len(first.rows)


@pytest.mark.parametrize("dedupe", [{}, False])
def test_the_test_side_keeps_its_own_against_a_longer_copy_in_train(corpus, speakers, dedupe):
    test, train, take = speakers
    name = corpus.name_of(take)
    corpus.files[name] = File(take, test, cuts=[(0.5, 1.7), (1.7, 3)], trimmed_s=0.5)
    corpus.files["a/longer.wav"] = File(take, train, rate=22_050)
    second = corpus.build(dedupe=dedupe)
    assert [row["split"] for row in second.rows if row["file"] == name] == ["test", "test"]
    assert second.splits() == corpus.versions[0].splits()
    corpus.check_last()


@pytest.mark.parametrize("dedupe", [{}, False])
def test_a_benchmark_keeps_its_audio_and_the_shared_speakers_are_stated(corpus, dedupe):
    corpus.add("ann", 2, columns={"split": "train"})
    corpus.files["z.flac"] = File(0, "ann", rate=22_050, trimmed_s=0.4, columns={"split": "test"})
    first = corpus.build(dedupe=dedupe)
    assert first.splits() == {0: {"test"}, 1: {"train"}}
    assert all(
        "The source's own splits are kept, and they share 1 speaker" in text
        for text in (first.notes, first.card)
    )
    assert [row["file"] for row in corpus.build(dedupe=dedupe).rows if row["split"] == "test"] == ["z.flac"]
    corpus.check_last()


def test_one_recording_in_two_formats_is_never_on_two_sides(corpus):
    corpus.add("s1", 2)
    corpus.add("s2", 2)
    corpus.files["s2/same.flac"] = replace(corpus.files["s1/0000.wav"], speaker="s2")
    version = corpus.build(split={"by": "speaker", "test": 0.5})
    assert version.splits()[0] == {"test"} and version.summary["rejected"] == {
        "same audio in another split": 1
    }
    corpus.check_last()


def test_neither_a_speaker_nor_a_sentence_is_on_two_sides(corpus):
    def read_by(speaker):
        for number in range(4):
            corpus.add(
                speaker, columns={"text": f"Sentence {number}." if speaker < "s2" else f"SENTENCE {number}"}
            )

    def sides(version, key):
        return [{key(row) for row in version.rows if row["split"] == split} for split in ("train", "test")]

    for number in range(4):
        read_by(f"s{number}")
    corpus.keys["split"] = {"by": ["speaker", "text"], "test": 0.1}
    first = corpus.build()
    assert first.summary["splits"] == {"train": 9, "test": 1} and first.summary["rejected"] == {
        "links two splits": 6
    }
    read_by("s4")
    second = corpus.build()
    assert second.splits().items() > first.splits().items()
    for version in (first, second):
        for key in (lambda row: row["speaker"], lambda row: row["text"].lower().strip(".")):
            train, test = sides(version, key)
            assert train and test and not train & test
    corpus.check_last()
