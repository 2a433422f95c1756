"""Withdrawing from files whose channels hold different people."""

import numpy as np
import pytest
import soundfile

import seamline
from support import build, write_audio, write_csv
from talk import clip

KEYS = {"builder": "clips", "source": {"kind": "recordings", "path": "raw"}, "audio": {"channel": "each"}}


def released(tmp_path):
    return {row["speaker"]: row["uid"] for row in seamline.open_release(tmp_path / "out")}


@pytest.mark.parametrize("gain", [1, 0.4])
def test_the_other_channel_keeps_its_uid_and_a_mono_mix_of_both_stays_out(tmp_path, data, gain):
    ann, bob = gain * clip(data, 121, 0, 3.5), clip(data, 1188, 0, 3.5)
    write_audio(tmp_path / "raw/call.wav", np.stack([ann, bob], axis=1))
    whole = {"file_name": "call.wav", "start_s": 0, "end_s": 3.5}
    rows = [whole | {"channel": 0, "speaker": "ann"}, whole | {"channel": 1, "speaker": "bob"}]
    write_csv(tmp_path / "raw/metadata.csv", rows)
    build(tmp_path, **KEYS)
    first = released(tmp_path)
    write_csv(tmp_path / "gone.csv", [{"speaker": "ann"}])
    build(tmp_path, **KEYS, previous="out", exclude="gone.csv")
    assert released(tmp_path) == {"bob": first["bob"]}

    (tmp_path / "raw/call.wav").unlink()
    write_audio(tmp_path / "raw/mix.flac", (ann + bob) / 2)
    write_audio(tmp_path / "raw/bob.flac", bob)
    rows = [{"file_name": "mix.flac", "speaker": "both"}, {"file_name": "bob.flac", "speaker": "bob"}]
    write_csv(tmp_path / "raw/metadata.csv", rows)
    build(tmp_path, **KEYS, previous="out")
    assert released(tmp_path).keys() == {"bob"}


def test_a_withdrawn_file_takes_along_the_channel_that_was_never_read(tmp_path, data):
    ann, bob, keys = clip(data, 121, 0, 3), clip(data, 1188, 0, 3), KEYS | {"audio": {"channel": 0}}
    write_audio(tmp_path / "raw/call.wav", np.stack([ann, bob], axis=1))
    write_audio(tmp_path / "raw/carl.wav", clip(data, 260, 0, 3))
    write_csv(tmp_path / "gone.csv", [{"file": "call.wav"}])
    build(tmp_path, **keys, exclude="gone.csv")
    write_audio(tmp_path / "raw/right.wav", bob)
    build(tmp_path, **keys, previous="out")
    assert [row["file"] for row in seamline.open_release(tmp_path / "out")] == ["carl.wav"]


def test_a_stretch_too_quiet_to_fingerprint_stays_out_of_a_real_calls_mono_mix(tmp_path, data):
    call, rate = soundfile.read(data / "calls/010eaccb7a23436f.flac", 25 * 8000)
    write_audio(tmp_path / "raw/call.wav", call, rate)
    turns = [(0, "ann", 14.3, 17.8), (0, "ann", 18.2, 20.6), (1, "bob", 9, 13)]
    rows = [dict(zip(("channel", "speaker", "start_s", "end_s"), turn, strict=True)) for turn in turns]
    rows = [{"file_name": "call.wav"} | row for row in rows]
    write_csv(tmp_path / "gone.csv", [{"speaker": "ann"}])
    write_audio(tmp_path / "raw/mix.wav", call.mean(axis=1), rate)
    mixed = [("quiet", 18.5, 20.9), ("other", 9, 13)]
    rows += [{"file_name": "mix.wav", "speaker": who, "start_s": a, "end_s": b} for who, a, b in mixed]
    write_csv(tmp_path / "raw/metadata.csv", rows)
    build(tmp_path, **KEYS, exclude="gone.csv")
    assert released(tmp_path).keys() == {"bob", "other"}
