"""A speaker whom `diarize` guessed stays out after their own recordings are deleted."""

import pytest

import seamline
from corpus_of_takes import traces
from support import write_audio, write_csv, write_recipe
from talk import clip

ANN, BOB, CARL = 121, 1188, 260


def test_a_voice_that_stays_in_the_source_is_enough_however_often_it_is_encoded(corpus):
    corpus.keys["diarize"] = {"kind": "spectral"}
    corpus.add(None, 3)
    first = corpus.build()
    gone = next(row for row in first.rows if row["uid"] == first.uid_of(0))["speaker"]
    corpus.build(exclude=corpus.exclude({"speaker": gone}))
    for rate in (22_050, 24_000):
        corpus.files[corpus.name_of(0)].rate = rate
        corpus.add(None)
        assert 0 not in corpus.build().splits()


def test_a_deleted_voice_is_known_from_an_older_release_and_no_one_else_is_lost(tmp_path, data):
    def add(name, speaker, number):
        write_audio(tmp_path / f"raw/{name}.wav", clip(data, speaker, number, 4))

    def build(number, **keys):
        keys |= {"source": {"kind": "recordings", "path": "raw"}, "diarize": {"kind": "ge2e"}}
        keys |= {"previous": f"v{number - 1}"} if number > 1 else {}
        output = tmp_path / f"v{number}"
        seamline.build(write_recipe(tmp_path, builder="clips", **keys), output=output, workers=1)
        return {row["file"].removesuffix(".wav"): row["speaker"] for row in seamline.open_release(output)}

    for number in range(3):
        add(f"a{number}", ANN, number)
        add(f"b{number}", BOB, number)
    first = build(1)
    write_csv(tmp_path / "gone.csv", [{"speaker": first["a0"]}])
    for number in range(3):
        (tmp_path / f"raw/a{number}.wav").unlink()
    add("a0", CARL, 0)  # another person takes her file's name, and so its uid
    add("hers", ANN, 3)
    second = build(2, exclude="gone.csv")
    assert second.keys() == {"a0", "b0", "b1", "b2"} and second["a0"] not in first.values()
    assert traces(tmp_path / "v2", "hers.wav") == []
    options = {"sources": tmp_path / "raw", "output": tmp_path / "again", "workers": 1}
    again = seamline.build(tmp_path / "v2/recipe.yaml", **options)
    assert again["digest"] == seamline.verify(tmp_path / "v2", previous=tmp_path / "v1").digest

    assert build(3) == second  # nothing is new. One short clip of hers is too little to know her by
    add("b3", BOB, 3)
    with pytest.raises(seamline.InputError, match=r"(?s)cannot be checked.*b3\.wav"):
        build(4)
    (tmp_path / "raw/hers.wav").unlink()
    add("hers-too", ANN, 4)
    with pytest.raises(seamline.InputError, match=r"(?s)cannot be checked.*b3\.wav.*hers-too\.wav"):
        build(4)
    assert "hers-too" in build(4, exclude={"allow_unchecked": True})
    assert build(4, exclude={"earlier": "v1"}) == second | {"b3": first["b0"]}
