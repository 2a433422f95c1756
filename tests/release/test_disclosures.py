"""What a card must say of its audio: upsampling and synthetic speech."""

import pytest

import seamline
from support import build, speech, write_audio, write_csv

CLIPS = {"builder": "clips", "source": {"kind": "recordings", "path": "in"}}


@pytest.mark.parametrize("segments", [False, True])
def test_the_rate_goes_by_duration_and_the_card_says_what_was_upsampled(tmp_path, segments):
    takes = {"a": (0.5, 48_000), "b": (0.5, 48_000), "c": (0.5, 48_000), "d": (3, 16_000), "e": (1.5, 8_000)}
    for seed, (name, (seconds, rate)) in enumerate(takes.items()):
        write_audio(tmp_path / f"in/{name}.wav", speech(3 if segments else seconds, seed, rate=rate), rate)
    if segments:
        rows = [{"file_name": f"{name}.wav", "start_s": 0, "end_s": take[0]} for name, take in takes.items()]
        write_csv(tmp_path / "in/metadata.csv", rows)
    notes = build(tmp_path, **CLIPS)["notes"]
    assert seamline.open_release(tmp_path / "out").provenance["sample_rate"] == 16_000
    said = "25 % of the audio was upsampled to 16000 Hz"
    assert said in (card := (tmp_path / "out/README.md").read_text()) and said in " ".join(notes)
    assert "1.5 seconds from 8000 Hz" in card


@pytest.mark.parametrize(
    ("column", "cells", "said"),
    [
        ("tts_model", ["piper", "piper"], "in all samples"),
        ("TTS Engine", ["xtts", "Ground truth"], "in 1 of the 2 samples"),
        ("is_synthetic", ["true", "false"], "in 1 of the 2 samples"),
        ("tts_model", ["", "none"], None),
        ("generation", ["second", "first"], None),
    ],
)
def test_a_table_that_names_a_synthesiser_gives_a_caveat(tmp_path, column, cells, said):
    for seed in range(2):
        write_audio(tmp_path / f"in/{seed}.wav", speech(0.5, seed))
    write_csv(tmp_path / "in/metadata.csv", [{"file_name": f"{n}.wav", column: cells[n]} for n in range(2)])
    build(tmp_path, **CLIPS)
    card = (tmp_path / "out/README.md").read_text()
    assert f"**The speech is synthetic** {said}" in card if said else "is synthetic" not in card
    assert "upsampled" not in card
