import numpy as np
import pytest

import seamline
from seamline.audio.pcm import resample
from seamline.builders.recipe import load_recipe
from seamline.sources.long_clips import LongClips
from support import RATE, ROOT, cli, write_audio, write_csv
from talk import chords, clip, joined, recipe, run


def test_a_release_says_where_each_clip_came_from_and_what_was_left_out(tmp_path, data):
    quiet = np.zeros(3 * RATE, np.float32)
    wave, _ = joined(
        clip(data, 121, 0, 3),
        chords(4),
        quiet,
        clip(data, 260, 0, 0.5),
        quiet,
        clip(data, 260, 1, 3),
        pause=0.5,
    )
    write_audio(tmp_path / "raw/talk.wav", resample(wave, RATE, 22_050), 22_050)
    write_audio(tmp_path / "raw/nothing.wav", 0.01 * np.random.default_rng(0).standard_normal(RATE))
    path = recipe(tmp_path, segment=None, language="EN")
    summary = seamline.build(path, output=tmp_path / "out", workers=1)

    release = seamline.open_release(tmp_path / "out")
    source = seamline.audio.decode.decode(tmp_path / "raw/talk.wav")[0]
    assert len(list(release)) == 2
    for row in release:
        assert np.array_equal(release.audio(row["uid"])[0], source[row["start"] : row["end"]])
    rows = release.table("candidates").to_pylist()
    assert sorted((row["file"], row["rejection"].split(":")[0]) for row in rows if row["rejection"]) == [
        ("nothing.wav", "not speech"),
        ("talk.wav", "not speech"),
        ("talk.wav", "too short"),
    ]
    assert any("2 clips" in note and "4 s of music" in note for note in summary["notes"])
    assert "language:\n- en\n" in (tmp_path / "out/README.md").read_text()
    assert cli("verify", tmp_path / "out", "--deep", "--sources", tmp_path / "raw").code == 0

    again = seamline.build(
        tmp_path / "out/recipe.yaml", output=tmp_path / "again", sources=tmp_path / "raw", workers=1
    )
    assert again["steps"]["segments"] == {"computed": 0, "cached": 2}
    assert (tmp_path / "again/SHA256SUMS").read_text() == (tmp_path / "out/SHA256SUMS").read_text()


@pytest.fixture
def with_texts(tmp_path, data):
    long = joined(clip(data, 121, 0, 3), clip(data, 121, 1, 3), pause=0.8)[0]
    for name, wave in {"told": long, "untold": long, "brief": clip(data, 121, 0, 3)}.items():
        write_audio(tmp_path / f"raw/{name}.wav", wave)
    texts = {"told": "all of it", "untold": "", "brief": "a line"}
    rows = [
        {"file_name": f"{name}.wav", "uid": name, "text": text, "room": "attic"}
        for name, text in texts.items()
    ]
    write_csv(tmp_path / "raw/metadata.csv", rows)
    return tmp_path


def test_a_text_is_never_put_on_a_piece_of_its_recording(with_texts):
    rows, record, _ = run(with_texts, LongClips, segment={"max_s": 5})
    kept = {"brief": "a line", "untold-0000": None, "untold-0001": None}
    assert {row["uid"]: row["text"] for row in rows} == kept | {"told": "all of it"}
    assert {row["room"] for row in rows} == {"attic"}
    assert any("told.wav, 8 s" in note and "with_text: cut" in note for note in record.summary.notes)

    path = recipe(with_texts, segment={"max_s": 5, "with_text": "cut"})
    notes = seamline.build(path, output=with_texts / "out", workers=1)["notes"]
    texts = {row["uid"]: row["text"] for row in seamline.open_release(with_texts / "out")}
    assert texts == kept | {"told-0000": None, "told-0001": None}
    assert any("1 recording had a text" in note for note in notes)
    assert cli("verify", with_texts / "out", "--deep").code == 0


def test_a_segment_of_the_source_stays_where_it_fits_and_is_cut_within_its_bounds_where_not(tmp_path, data):
    wave, times = joined(*(clip(data, 121, number, 3) for number in range(4)), pause=0.8)
    write_audio(tmp_path / "raw/a.wav", wave)
    bounds = [(0.5, 1.5), (times[1][0], times[2][1])]
    write_csv(
        tmp_path / "raw/metadata.csv", [{"file_name": "a.wav", "start_s": a, "end_s": b} for a, b in bounds]
    )
    rows = run(tmp_path, LongClips, segment={"max_s": 5})[0]
    found = [(row["start"] / RATE, row["end"] / RATE) for row in rows]
    assert found[0] == (0.5, 1.5) and np.allclose(found[1:], times[1:3], atol=0.25)
    assert found[1][0] >= bounds[1][0] - 1e-4 and found[2][1] <= bounds[1][1] + 1e-4


def test_without_segment_long_clips_are_named(tmp_path):
    write_audio(tmp_path / "raw/long.wav", np.tile(chords(1), 31))
    assert any(
        "long.wav, 31 s" in note and "segment: {}" in note
        for note in run(tmp_path, LongClips)[1].summary.notes
    )


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"segment": {}}, "music.wav: not speech: music"),
        ({"segment": {"min_s": 9, "max_s": 5}}, "min_s (9) must be below max_s (5)"),
        ({"segment": {"kind": "sliero"}}, "did you mean silero?"),
        ({"segment": {}, "builder": "transitions"}, "only for `builder: clips`"),
        ({"diarize": {"kind": "spectral", "model": "a/b"}}, "the spectral sensor has no model"),
        ({"language": "english!"}, "language"),
    ],
)
def test_what_cannot_work_is_refused(tmp_path, keys, message):
    write_audio(tmp_path / "raw/music.wav", chords(3))
    result = cli("build", recipe(tmp_path, **keys), "-o", tmp_path / "out", "--workers", 1)
    assert result.code == 2 and message in " ".join(result.err.split())


def test_a_damaged_file_is_named_and_a_dry_run_loads_no_model(tmp_path, data):
    write_audio(tmp_path / "raw/good.wav", clip(data, 121, 0, 3))
    (tmp_path / "raw/bad.wav").write_text("no audio")
    path = recipe(tmp_path, segment={}, diarize={"model": "./absent"})
    result = cli("build", path, "--dry-run", "--workers", 1)
    assert result.code == 2 and "bad.wav: undecodable" in result.err
    assert seamline.build(path, dry_run=True, skip_bad=True, workers=1)["candidates"] == 1


def test_init_curate_names_only_what_the_chosen_models_can_run(tmp_path, data):
    write_audio(tmp_path / "raw/talk.wav", joined(clip(data, 121, 0, 3), clip(data, 260, 0, 3))[0])
    start = ["init", tmp_path / "raw", "--license", "cc-by-4.0", "--curate", "--json"]
    assert cli(*start, "-o", tmp_path / "full.yaml", "--language", "no").json["extras"] == ["models"]
    full = load_recipe(tmp_path / "full.yaml")
    assert (full.builder, full.language, full.diarize.kind, full.embed) == ("clips", "no", "ge2e", None)
    assert (full.split.by, full.split.min_groups) == ("speaker", 4)
    assert full.transcribe and cli(*start, "--builder", "transitions").code == 2

    assert cli(*start, "-o", tmp_path / "base.yaml", "--models", "none").json["extras"] == []
    summary = seamline.build(tmp_path / "base.yaml", output=tmp_path / "out", workers=1)
    assert summary["samples"] == 2 and not {"speaker", "transcribe"} & summary["steps"].keys()
    assert cli("verify", tmp_path / "out", "--deep", "--sources", tmp_path / "raw").code == 0


@pytest.mark.parametrize(("speakers", "splits", "by_speaker"), [(4, 0, True), (3, 0, False), (4, 1, False)])
def test_init_curate_splits_enough_speakers_who_have_no_splits(tmp_path, speakers, splits, by_speaker):
    rows = [
        {"file_name": f"{n}.wav", "speaker": f"s{n}"} | ({"split": "train"} if splits else {})
        for n in range(speakers)
    ]
    for row in rows:
        write_audio(tmp_path / "raw" / row["file_name"], chords(1))
    write_csv(tmp_path / "raw/metadata.csv", rows)
    cli(
        "init",
        tmp_path / "raw",
        "--license",
        "cc0-1.0",
        "--curate",
        "--models",
        "none",
        "-o",
        tmp_path / "r.yaml",
    )
    assert bool(load_recipe(tmp_path / "r.yaml").split) == by_speaker


def test_the_ready_recipe_takes_a_folder_and_says_what_it_needs(tmp_path, data):
    write_audio(tmp_path / "talk.wav", clip(data, 260, 0, 3))
    found = seamline.build(ROOT / "builders/raw-recordings.yaml", sources=tmp_path, dry_run=True, workers=1)
    assert found["candidates"] == 1
    assert {need["what"] for need in found["needs"] if need["kind"] == "extra"} == {"models"}
