"""Each export, read by its makers' loader or in the way that their source reads it."""

import csv
import json
from contextlib import ExitStack

import lhotse
import numpy as np
import pytest
import soundfile
from hypothesis import given, settings
from hypothesis import strategies as st
from lhotse.kaldi import load_kaldi_data_dir
from lhotse.recipes.utils import read_manifests_if_cached

import seamline
from seamline.release.export.utterances import Utterance
from seamline.release.export.writer import FORMATS, Job
from support import RATE, cli


def uids(release, split, with_text=False):
    return {row["uid"] for row in release if row["split"] == split and (row["text"] or not with_text)}


def test_lhotse_loads_its_export(clips, tmp_path):
    seamline.export(clips.folder, "lhotse", tmp_path / "x")
    found = read_manifests_if_cached(["train", "test"], tmp_path / "x")
    for split in ("train", "test"):
        lhotse.validate_recordings_and_supervisions(**found[split], read_data=True)
        cuts = lhotse.load_manifest(tmp_path / f"x/cuts_{split}.jsonl.gz")
        lhotse.validate(cuts, read_data=True)
        assert set(cuts.ids) == uids(clips, split)
        for cut in cuts:
            row, (said,) = clips[cut.id], cut.supervisions
            assert (said.text, said.speaker, said.rms_db) == (row["text"], row["speaker"], row["rms_db"])
            assert np.array_equal(cut.load_audio()[0], clips.audio(cut.id)[0])


def test_lhotse_loads_the_kaldi_export(clips, tmp_path):
    done = seamline.export(clips.folder, "kaldi", tmp_path / "with space")
    said = {}
    for split in ("train", "test"):
        recordings, supervisions, _ = load_kaldi_data_dir(tmp_path / "with space" / split, RATE)
        lhotse.validate_recordings_and_supervisions(recordings, supervisions, read_data=True)
        assert {supervision.id[-2:] for supervision in supervisions} == uids(clips, split, with_text=True)
        for supervision in supervisions:
            said[supervision.id[-2:]] = supervision.speaker, supervision.text
            assert np.array_equal(
                recordings[supervision.id].load_audio()[0], clips.audio(supervision.id[-2:])[0]
            )
    assert said == {
        "a1": ("007", "Plain words."),
        "a2": ("007", "left | right and below"),
        "z1": ("ann", '"Open, and never closed'),
        "b1": ("ann-b", "Grüße, 世界"),
        "c1": ("Ann_Lee", "no break # 0"),
    }
    assert done["renamed_speakers"] == {"Ann Lee": "Ann_Lee"} and list(done["left_out"]) == ["c2"]
    assert set(done["changed_texts"]) == {"a2", "c1"}


@settings(max_examples=30)
@given(
    st.dictionaries(
        st.text("ab-_", min_size=1, max_size=3),
        st.none() | st.text("ab-_ +é", min_size=1, max_size=3),
        min_size=1,
    )
)
def test_kaldi_tables_sort_alike_by_id_and_by_speaker(tmp_path_factory, speakers):
    folder = tmp_path_factory.mktemp("kaldi")
    job = Job(folder, None, RATE, "cc0-1.0", None, None, ["train"], set(speakers.values()) - {None})
    with ExitStack() as stack:
        writer = FORMATS["kaldi"](job, stack)
        for uid, speaker in speakers.items():
            writer.add(Utterance(uid, "train", "words", speaker, {}), RATE)
        writer.finish()
    table = {
        path.name: [line.split() for line in path.read_bytes().splitlines()]
        for path in folder.glob("train/*")
    }
    pairs = [tuple(line) for line in table["utt2spk"]]
    keys = [key for key, _ in pairs]
    assert keys == sorted(set(keys)) and len(keys) == len(speakers)
    assert pairs == sorted(pairs, key=lambda pair: pair[::-1])
    assert pairs == [(key, speaker) for speaker, *own in table["spk2utt"] for key in own]
    assert len(table["spk2utt"]) == len(job.speakers) + list(speakers.values()).count(None)
    assert all(
        [line[0] for line in table[name]] == keys for name in ("wav.scp", "text", "utt2dur", "reco2dur")
    )


@pytest.mark.parametrize("quoting", [csv.QUOTE_NONE, csv.QUOTE_MINIMAL], ids=["torchaudio", "piper"])
def test_ljspeech_keeps_three_fields_a_row(clips, tmp_path, quoting):
    def rows(name):
        with (tmp_path / "x" / name).open(encoding="utf-8", newline="") as file:
            return {
                uid: (middle, text) for uid, middle, text in csv.reader(file, delimiter="|", quoting=quoting)
            }

    done = seamline.export(clips.folder, "LJSpeech", tmp_path / "x")
    texts = {
        "a1": "Plain words.",
        "a2": "left right and below",
        "z1": ' "Open, and never closed',
        "b1": "Grüße, 世界",
        "c1": "<s> no\u00a0break #0",
    }
    assert rows("metadata.csv") | rows("metadata_test.csv") == {uid: (t, t) for uid, t in texts.items()}
    assert rows("piper.csv") | rows("piper_test.csv") == {
        uid: (clips[uid]["speaker"], text) for uid, text in texts.items()
    }
    assert rows("metadata.csv") == rows("metadata_train.csv")
    assert set(rows("metadata.csv")) == set(rows("piper.csv")) == uids(clips, "train", with_text=True)
    assert (
        set(rows("metadata_test.csv")) == set(rows("piper_test.csv")) == uids(clips, "test", with_text=True)
    )
    assert done["changed_texts"]["a2"] == {"from": "left | right\nand below", "to": texts["a2"]}
    assert {path.stem for path in (tmp_path / "x/wavs").iterdir()} == set(texts)
    assert all(part in " ".join(done["notes"]) for part in ("metadata_test.csv", "piper.csv", "c2", "z1"))


def test_ljspeech_of_the_test_split_alone_fills_its_main_table(clips, tmp_path):
    assert (
        cli("export", clips.folder, "--format", "ljspeech", "-o", tmp_path / "x", "--split", "test").code == 0
    )
    lines = (tmp_path / "x/metadata.csv").read_text("utf-8").splitlines()
    assert {line.split("|")[0] for line in lines} == uids(clips, "test", with_text=True)


def test_nemo_finds_audio_from_its_manifest(clips, tmp_path):
    seamline.export(clips.folder, "nemo", tmp_path / "x")
    (tmp_path / "x").rename(tmp_path / "moved")
    for split in ("train", "test"):
        lines = (tmp_path / f"moved/{split}_manifest.json").read_text("ascii").splitlines()
        entries = {entry["uid"]: entry for entry in map(json.loads, lines)}
        assert set(entries) == uids(clips, split, with_text=True)
        for uid, entry in entries.items():
            samples, rate = soundfile.read(tmp_path / "moved" / entry["audio_filepath"], dtype="float32")
            assert np.array_equal(samples, clips.audio(uid)[0]) and entry["duration"] == len(samples) / rate
            assert (entry["text"], entry["speaker"]) == (clips[uid]["text"], clips[uid]["speaker"])


@pytest.mark.parametrize("by_card", [True, False])
def test_datasets_loads_the_audiofolder(clips, tmp_path, by_card):
    import datasets

    folder = tmp_path / "x"
    seamline.export(clips.folder, "audiofolder", folder)
    where = {"path": str(folder)} if by_card else {"path": "audiofolder", "data_dir": str(folder)}
    loaded = datasets.load_dataset(**where, cache_dir=tmp_path / "cache")
    for split in ("train", "test"):
        rows = list(loaded[split])
        assert {row["uid"] for row in rows} == uids(clips, split)
        for row in rows:
            uid = row["uid"]
            assert all(row[name] == clips[uid][name] for name in ("text", "speaker", "rms_db", "score"))
            assert np.array_equal(row["audio"]["array"], clips.audio(uid)[0])
