"""Whole builds of examples/audiobook, with real models. They share the session's cache."""

import csv
import json
import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest
import soundfile
import yaml

import seamline
from seamline.builders.init import init
from seamline.errors import InputError
from support import ROOT, cli, speech, write_audio, write_csv
from tampering import rehash

EXAMPLE = ROOT / "examples/audiobook"
SENTENCES = [
    "The mill beside the weir was built in 1846, and it has leaked ever since.",
    "Mr. Hale kept 12 geese in the yard behind it.",
    "“Who has left the gate open again?” he shouted.",
    "The geese were already walking down the narrow lane.",
]
TINY = "openai/whisper-tiny"
BOOK = {"text": "book.txt", "second_model": TINY}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "raw").mkdir()
    shutil.copy(EXAMPLE / "chapter-1.flac", tmp_path / "raw")
    shutil.copy(EXAMPLE / "book.txt", tmp_path)
    return tmp_path


def build(folder, dry_run=False, **keys):
    source = {"kind": "recordings", "path": "raw", "license": "cc0-1.0"}
    recipe = {"name": "book", "builder": "clips", "license": "cc0-1.0", "source": source} | keys
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return seamline.build(folder / "recipe.yaml", output=folder / "out", workers=1, dry_run=dry_run)


def clips(folder):
    return sorted(seamline.open_release(folder / "out"), key=lambda row: row["start"])


def rebuilt(folder):
    recipe, output = folder / "out/recipe.yaml", folder / "again"
    return seamline.build(recipe, sources=folder / "raw", output=output, workers=1)


def kept_text(folder):
    return "".join(path.read_text("utf-8", "replace") for path in (folder / "out/inputs").iterdir())


def test_a_chapter_becomes_its_sentences_and_the_release_holds_no_more_of_the_book(folder):
    done = build(folder, align=BOOK, normalize={"trim": True, "margin_s": 0})
    rows = clips(folder)
    assert [row["text"] for row in rows] == SENTENCES
    assert rows[1]["normalized_text"] == "Mister Hale kept twelve geese in the yard behind it."
    assert [row["align_score"] > 0.75 for row in rows] == [True, True, True, False]
    assert [(at["text"], at["heard"]) for at in json.loads(rows[3]["align_departures"])] == [
        ("walking", "running")
    ]
    for row in rows:
        words = json.loads(row["words"])
        assert [word["text"] for word in words] == row["text"].split()
        assert (
            words[0]["start_s"] < 0.1 and row["duration_s"] - 0.15 < words[-1]["end_s"] <= row["duration_s"]
        )
    assert done["rejected"] == {"not in the text": 1}
    assert done["align"]["words"] == {"text": 64, "aligned": 43, "kept": 43}
    assert done["funnel"][0]["hours"] * 3600 == pytest.approx(
        soundfile.info(EXAMPLE / "chapter-1.flac").duration, 0.01
    )
    assert any("align_score" in note and "drops" in note for note in done["notes"])
    assert done["align"]["book"]["sha256"] in (folder / "out/README.md").read_text("utf-8")
    assert (
        "geese" in kept_text(folder)
        and "roof" not in kept_text(folder)
        and "village" not in kept_text(folder)
    )

    (folder / "book.txt").unlink()
    again = rebuilt(folder)
    assert again["digest"] == done["digest"] and "align-ctc" not in again["steps"]
    seamline.export(folder / "out", "ljspeech", folder / "voice")
    with (folder / "voice/metadata.csv").open(encoding="utf-8") as file:
        fields = {row[1]: row[2] for row in csv.reader(file, delimiter="|")}
    assert fields == {row["text"]: row["normalized_text"] for row in rows}

    assert cli("verify", folder / "out", "--deep").code == 0
    passages = folder / "out/inputs/passages.jsonl"
    passages.write_text(passages.read_text("utf-8").replace("12 geese", "13 geese"), "utf-8")
    rehash(folder / "out")
    run = cli("verify", folder / "out", "--deep")
    assert run.code == 1 and f"{rows[1]['uid']}: differs from its passage" in run.out + run.err


def test_a_recording_has_its_own_text_and_a_withdrawn_clip_leaves_none_of_its_words(folder):
    shutil.move(folder / "book.txt", folder / "raw/chapter-1.txt")
    align = {"second_model": TINY}
    build(folder, align=align)
    rows = clips(folder)
    assert [row["text"] for row in rows] == SENTENCES
    write_csv(folder / "exclude.csv", [{"uid": rows[1]["uid"]}])
    done = build(folder, align=align, exclude="exclude.csv")
    assert [row["uid"] for row in clips(folder)] == [row["uid"] for row in rows if row is not rows[1]]
    assert (
        "shouted" in kept_text(folder) and "Hale" not in kept_text(folder) and "roof" not in kept_text(folder)
    )
    assert "Hale" not in str(pq.read_table(folder / "out/candidates.parquet").to_pylist())
    assert rebuilt(folder)["digest"] == done["digest"]
    assert cli("verify", folder / "out", "--deep").code == 0


def test_whisper_aligns_too(folder):
    build(folder, align={"text": "book.txt", "model": TINY}, language="en")
    rows = clips(folder)
    assert [row["text"] for row in rows] == SENTENCES
    assert "eighteen forty-six" in rows[0]["normalized_text"]


@pytest.mark.parametrize(
    ("text", "refusal"),
    [
        (
            "It was the best of days, and the kettle sang to the cat. " * 9,
            "book.txt is not what.*\n.*chapter-1.flac",
        ),
        ("Es war einmal eine Mühle am Wehr, deren Dach niemals dicht hielt. " * 9, "`language`"),
    ],
    ids=["another book", "another language"],
)
def test_a_text_that_is_not_the_recordings_is_refused(folder, text, refusal):
    (folder / "book.txt").write_text(text, "utf-8")
    with pytest.raises(InputError, match=refusal):
        build(folder, align=BOOK)


def test_a_dry_run_reads_the_book_and_loads_no_model(folder):
    found = build(folder, dry_run=True, align=BOOK | {"model": "./no-such-model"})
    assert 3 <= found["candidates"] <= 6 and any("no-such-model" in need["what"] for need in found["needs"])


@pytest.mark.parametrize("text", ["", "All that was said."])
def test_a_chapter_is_never_one_clip_unless_the_recipe_says_so(tmp_path, text):
    write_audio(tmp_path / "raw/chapter.wav", np.tile(speech(1), 45))
    write_csv(tmp_path / "raw/metadata.csv", [{"file_name": "chapter.wav", "text": text}])
    with pytest.raises(InputError, match=r"too long for one clip.*align.*\n.*chapter.wav: 45 s"):
        build(tmp_path, **({"segment": {}} if text else {}))
    done = build(tmp_path, long_clips="keep")
    assert done["samples"] == 1 and rebuilt(tmp_path)["digest"] == done["digest"]

    init(tmp_path / "raw", license="cc0-1.0", curate=True, output=tmp_path / "new.yaml")
    recipe = yaml.safe_load((tmp_path / "new.yaml").read_text("utf-8"))
    assert recipe.get("align") == ({} if text else None)
    assert ("align_score" in recipe["filter"]) == bool(text)


def test_each_channel_is_aligned_on_its_own(folder):
    wave, rate = soundfile.read(folder / "raw/chapter-1.flac")
    quiet = np.zeros_like(wave)
    sides = np.column_stack([np.r_[wave, quiet], np.r_[quiet, wave]])
    soundfile.write(folder / "raw/chapter-1.flac", sides, rate)
    done = build(folder, align=BOOK, audio={"channel": "each"})
    assert [(row["file_channel"], row["text"]) for row in clips(folder)] == [
        (channel, text) for channel in (0, 1) for text in SENTENCES
    ]
    assert rebuilt(folder)["digest"] == done["digest"]
    assert cli("verify", folder / "out", "--deep", "--sources", folder / "raw").code == 0
