"""An export is a corpus like any other, where it is named as the source."""

import pytest

import seamline
from support import build, cli, small_release, write_recordings


def heard(release):
    """Each sample by its audio."""
    return {row["audio_pcm_sha256"]: row for row in release}


@pytest.mark.parametrize("kind", ["audiofolder", "kaldi", "lhotse", "ljspeech", "nemo"])
def test_an_export_is_read_back_with_the_same_audio_words_speakers_and_splits(clips, kind, tmp_path):
    done = seamline.export(clips.folder, kind, tmp_path / "x")
    recipe = tmp_path / "recipe.yaml"
    run = cli(
        "init", tmp_path / "x", "--builder", "clips", "--license", "cc0-1.0", "--models", "none", "-o", recipe
    )
    assert run.code == 0, run.err
    seamline.build(recipe, output=tmp_path / "out", workers=1)
    again = heard(seamline.open_release(tmp_path / "out"))
    sent = {key: row for key, row in heard(clips).items() if row["uid"] not in done["left_out"]}
    assert again.keys() == sent.keys() and len(sent) >= 5
    for key, row in sent.items():
        text = done["changed_texts"].get(row["uid"], {"to": row["text"]})["to"]
        speaker = done["renamed_speakers"].get(row["speaker"], row["speaker"])
        back = again[key]
        assert (back["text"], back["speaker"], back["split"]) == (
            text and text.strip(),
            speaker,
            row["split"],
        )


def test_takes_with_two_speakers_come_back_from_ljspeech_with_no_false_speaker(tmp_path):
    built = small_release(tmp_path / "first", 4)
    seamline.export(built, "ljspeech", tmp_path / "x")
    assert len((tmp_path / "x/named_speakers.csv").read_text().splitlines()) == 3
    build(tmp_path, builder="clips", source={"kind": "recordings", "path": "x"})
    again = heard(seamline.open_release(tmp_path / "out"))
    for row in seamline.open_release(built):
        back = again[row["concat_pcm_sha256"]]
        assert (back["text"], back.get("speaker")) == (f"{row['textA']} {row['textB']}", None)


def test_an_export_below_a_source_is_not_read(built, tmp_path):
    write_recordings(tmp_path / "raw", 2, 2)
    (tmp_path / "raw/metadata.csv").unlink()
    source = {"kind": "recordings", "path": "raw"}
    before = build(tmp_path, source=source)["digest"]
    seamline.export(built, "ljspeech", tmp_path / "raw/for-training")
    after = build(tmp_path, source=source)
    assert after["digest"] == before and "for-training" in " ".join(after["notes"])
