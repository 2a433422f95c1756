"""Withdrawals that format 1 recorded by name, where the source has changed under those names."""

import json

import pytest

import seamline
from seamline.io.canonical import to_readable_json
from seamline.versions.previous import hashed_id
from support import RATE, build, write_audio, write_csv
from talk import clip, joined

KEYS = {"builder": "clips", "source": {"kind": "recordings", "path": "raw"}, "skip_bad": True}


@pytest.fixture
def talk(tmp_path, data, monkeypatch):
    """Writes talk.wav and its rows. The first release has a withdrawal of its 6 s to 9 s, in format 1."""
    sound = joined(*(clip(data, 121, n, 3) for n in range(4)), pause=0)[0]

    def put(sound, *starts):
        write_audio(tmp_path / "raw/talk.wav", sound)
        write_audio(tmp_path / "raw/silent.wav", sound * 0)
        rows = [{"file_name": "talk.wav", "start_s": at, "end_s": at + 3} for at in starts]
        write_csv(tmp_path / "raw/metadata.csv", [*rows, {"file_name": "silent.wav"}])

    put(sound, 0, 3, 9)
    rules = {
        "a": {"column": "uid", "stretches": [[hashed_id("file", "talk.wav"), 6 * RATE, 9 * RATE]]},
        "b": {"column": "file", "files": [hashed_id("file", "silent.wav")]},
    }
    stored = {"excluded.json": to_readable_json({"format_version": 1, "rules": rules})}
    (tmp_path / "excluded.json").write_bytes(stored["excluded.json"])
    with monkeypatch.context() as patch:
        patch.setattr("seamline.versions.storage.exclusion_files", lambda _: stored)
        build(tmp_path, **KEYS, exclude="excluded.json")
    assert json.loads((tmp_path / "out/inputs/excluded.json").read_text())["format_version"] == 1
    return sound, put


def test_a_stretch_follows_its_file_when_the_start_is_cut_off(talk, tmp_path):
    sound, put = talk
    put(sound[2 * RATE :], 1, 4, 7)
    build(tmp_path, **KEYS, previous="out")
    assert sorted(row["start"] / RATE for row in seamline.open_release(tmp_path / "out")) == [1, 7]


def test_another_recording_under_its_name_is_refused(talk, tmp_path, data):
    talk[1](joined(*(clip(data, 1188, n, 3) for n in range(3)), pause=0)[0], 0, 6)
    with pytest.raises(seamline.InputError, match=r"(?s)seem to hold other audio.*talk\.wav"):
        build(tmp_path, **KEYS, previous="out")
