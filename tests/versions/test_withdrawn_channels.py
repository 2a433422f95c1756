"""Withdrawing from files whose channels hold different people."""

import numpy as np
import pytest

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
