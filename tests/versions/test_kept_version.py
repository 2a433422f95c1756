"""kept/corrected has inherited state 2, exclusions 2, corrections 1 and a benchmark. Never make it again."""

from pathlib import Path

import seamline
from support import speech, write_audio, write_csv, write_recipe

KEPT = Path(__file__).with_name("kept") / "corrected"


def write_source(folder, prefix):
    """Four voices. The kept release withdrew number 0, corrected the text of 1, and holds out 2."""
    rows = [
        {"file_name": f"{prefix}{n}.wav", "speaker": f"{prefix}{n}", "text": f"line {n}"} for n in range(4)
    ]
    for number, row in enumerate(rows):
        write_audio(folder / "audio" / row["file_name"], speech(1.2, number, voice=number, rate=8000), 8000)
    write_csv(folder / "audio/metadata.csv", rows)
    return {"builder": "clips", "source": {"kind": "recordings", "path": "audio"}}


def test_it_verifies_and_its_next_version_follows_the_audio_under_other_names(tmp_path):
    assert seamline.verify(KEPT, deep=True).samples == 2
    recipe = write_recipe(tmp_path, **write_source(tmp_path, "other"), previous=str(KEPT))
    seamline.build(recipe, output=tmp_path / "next", workers=1)
    texts = {row["speaker"]: row["text"] for row in seamline.open_release(tmp_path / "next")}
    assert texts == {"other1": "Line one.", "other3": "line 3"}
    seamline.verify(tmp_path / "next", deep=True, previous=KEPT)
