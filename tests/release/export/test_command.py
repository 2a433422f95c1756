import hashlib
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile

import seamline
from support import ROOT, build, cli, small_release, speech, write_audio, write_csv


def manifest(folder, split="train"):
    lines = (folder / f"{split}_manifest.json").read_text().splitlines()
    return {entry["uid"]: entry for entry in map(json.loads, lines)}


def test_the_record_names_the_digest_and_an_export_repeats_exactly(clips, tmp_path):
    for name in ("x", "y"):
        options = ["--format", "lhotse", "--split", "test", "--relative-paths", "--json"]
        run = cli("export", clips.folder, "-o", tmp_path / name, *options)
    record = json.loads((tmp_path / "y/seamline-export.json").read_text())
    assert run.json == record | {"output": str(tmp_path / "y")}
    assert record["digest"] == hashlib.sha256((clips.folder / "SHA256SUMS").read_bytes()).hexdigest()
    assert record["format_version"] == 1
    assert record["splits"] == {"test": sum(row["split"] == "test" for row in clips)}
    assert (tmp_path / "x/SHA256SUMS").read_bytes() == (tmp_path / "y/SHA256SUMS").read_bytes()


def test_a_transition_is_its_whole_take_or_one_part(built, tmp_path):
    release = seamline.open_release(built)
    seamline.export(built, "nemo", tmp_path / "whole")
    seamline.export(built, "nemo", tmp_path / "b", audio="partB")
    whole, second = manifest(tmp_path / "whole"), manifest(tmp_path / "b")
    assert (whole["u000"]["text"], whole["u000"]["speaker"]) == ("line number 0 um, line number 1", "s0")
    assert "speaker" not in whole["u003"]  # s0, then s1
    assert (second["u003"]["text"], second["u003"]["speaker"]) == ("um, line number 7", "s1")
    for name, column in (("whole", "concat"), ("b", "partB")):
        samples, _ = soundfile.read(tmp_path / name / "wavs/u003.wav")
        assert np.array_equal(samples, release.audio("u003", column)[0])


@pytest.mark.parametrize("builder", ["clips", "transitions"])
@pytest.mark.parametrize("kind", ["audiofolder", "kaldi", "lhotse", "ljspeech", "nemo"])
def test_releases_of_format_1_export(builder, kind, tmp_path):
    folder = ROOT / "tests/release/kept/format-1" / builder
    done = seamline.export(folder, kind, tmp_path / "x")
    files = [path for path in (tmp_path / "x").rglob("*") if path.suffix in (".wav", ".flac")]
    assert {path.stem for path in files} == {row["uid"] for row in seamline.open_release(folder)}
    assert done["duration_s"] == pytest.approx(sum(soundfile.info(path).duration for path in files))


def test_resampling_never_clips_and_no_text_is_invented(tmp_path):
    write_audio(tmp_path / "a.wav", np.sign(speech(0.5)) * 0.999)
    write_csv(tmp_path / "pairs.csv", [{"uid": "loud", "partA": "a.wav", "partB": "a.wav"}])
    build(tmp_path, release={"audio": "parquet"})
    done = seamline.export(tmp_path / "out", "kaldi", tmp_path / "x", sample_rate=24_000, audio="partA")
    samples, rate = soundfile.read(tmp_path / "x/wavs/loud.wav", dtype="int16")
    assert (len(samples), rate) == (12_000, 24_000)
    assert done["gains"]["loud"] < 0.9 and np.sum(np.abs(samples.astype(int)) >= 32_767) == 1
    assert not (tmp_path / "x/train/text").exists()
    assert (tmp_path / "x/train/utt2spk").read_text() == "loud loud\n"
    run = cli("export", tmp_path / "out", "--format", "ljspeech", "-o", tmp_path / "y")
    assert run.code == 2 and "No sample has a text" in run.err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--format", "espnet"], "choose from audiofolder, kaldi, lhotse, ljspeech, nemo"),
        (["--split", "dev"], "no split 'dev'; choose from train"),
        (["--sample-rate", "16"], "from 8000 to 192000"),
        (["--audio", "left"], "partA, partB, concat"),
    ],
)
def test_bad_options_write_nothing(built, tmp_path, options, message):
    run = cli("export", built, "--format", "nemo", "-o", tmp_path / "x", *options)
    assert run.code == 2 and message in run.err and not list(tmp_path.iterdir())


def test_only_an_untouched_export_is_replaced(release, tmp_path):
    def export(kind, output):
        return cli("export", release, "--format", kind, "-o", output)

    folder = tmp_path / "x"
    assert export("nemo", folder).code == export("ljspeech", folder).code == 0
    assert not (folder / "train_manifest.json").exists()
    (folder / "metadata.csv").write_text("my corrections")
    run = export("nemo", folder)
    assert run.code == 2 and "metadata.csv" in run.err
    assert (folder / "metadata.csv").read_text() == "my corrections"
    assert "lies in the release" in export("nemo", release / "x").err
    assert "is not an export" in export("nemo", shutil.copytree(release, tmp_path / "copy")).err


@pytest.mark.parametrize("name", ["manifest.parquet", "data/transitions-0000.tar"])
def test_a_damaged_release_is_not_passed_off_under_its_digest(release, tmp_path, name):
    data = bytearray((release / name).read_bytes())
    data[len(data) // 2 if "manifest" in name else data.rindex(b"fLaC") + 200] ^= 1
    (release / name).write_bytes(data)
    assert cli("export", release, "--format", "nemo", "-o", tmp_path / "x").code == 1
    assert not [path for path in tmp_path.glob("*x*") if path.is_dir()]


def test_a_release_without_tars_is_read_one_row_group_at_a_time(built, tmp_path, monkeypatch):
    release = small_release(tmp_path, release={"audio": "parquet", "shard_mb": 0.5, "row_group_mb": 0.25})
    groups = sum(pq.read_metadata(path).num_row_groups for path in release.glob("parquet/*"))
    read, calls = pq.ParquetFile.read_row_group, []

    def counted(file, group, columns, **options):
        calls.extend(columns)
        return read(file, group, columns, **options)

    monkeypatch.setattr(pq.ParquetFile, "read_row_group", counted)
    seamline.export(release, "audiofolder", tmp_path / "x")
    assert 2 < calls.count("concat") == groups < 12
    from_tars = seamline.open_release(built)
    for row in from_tars:
        assert (tmp_path / f"x/train/{row['uid']}.flac").read_bytes() == from_tars.flac(row["uid"])


def test_clips_too_long_to_train_on_are_named(tmp_path):
    for uid, seconds in {"long": 31, "fits": 30}.items():
        write_audio(tmp_path / f"{uid}.wav", np.tile(speech(seed=seconds, rate=8000), seconds), 8000)
    write_csv(
        tmp_path / "metadata.csv", [{"file_name": f"{uid}.wav", "uid": uid} for uid in ("long", "fits")]
    )
    build(tmp_path, builder="clips", source={"kind": "recordings", "path": "."})
    run = cli("export", tmp_path / "out", "--format", "nemo", "-o", tmp_path / "nemo")
    assert "longer than 30 s" in run.out and "out: long." in " ".join(run.out.split())
    assert json.loads((tmp_path / "nemo/seamline-export.json").read_text())["too_long"] == {"long": 31}
