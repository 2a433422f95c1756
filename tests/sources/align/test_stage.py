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
    """All that a reader can find in the release."""
    return "".join(
        str(pq.read_table(path).to_pylist())
        if path.suffix == ".parquet"
        else path.read_text("utf-8", "replace")
        for path in (folder / "out").rglob("*.*")
    )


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
    assert done["align"]["books"][0]["sha256"] in (folder / "out/README.md").read_text("utf-8")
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
    original = passages.read_text("utf-8")
    for true, false, problem in [
        ("12 geese", "13 geese", f"{rows[1]['uid']}: differs from its passage"),
        ('\\"Hale\\"', '\\"Dale\\"', f"{rows[1]['uid']}: its words are not those of its passage"),
        (done["align"]["books"][0]["sha256"], "0" * 64, "pins another book"),
    ]:
        passages.write_text(original.replace(true, false), "utf-8")
        rehash(folder / "out")
        run = cli("verify", folder / "out", "--deep")
        assert run.code == 1 and problem in run.out + run.err


@pytest.mark.parametrize("own_text", [True, False])
def test_a_version_that_withdraws_a_clip_leaves_none_of_its_words(folder, own_text):
    align = {"second_model": TINY} if own_text else BOOK
    if own_text:
        shutil.move(folder / "book.txt", folder / "raw/chapter-1.txt")
    build(folder, align=align)
    rows = clips(folder)
    assert [row["text"] for row in rows] == SENTENCES
    assert "roof" not in kept_text(folder)
    (folder / "out").rename(folder / "first")
    write_csv(folder / "exclude.csv", [{"uid": rows[1]["uid"]}])
    done = build(folder, align=align, exclude="exclude.csv", previous="first")
    assert [row["uid"] for row in clips(folder)] == [row["uid"] for row in rows if row is not rows[1]]
    left = kept_text(folder)
    assert "shouted" in left and "Hale" not in left and "twelve geese" not in left
    assert rebuilt(folder)["digest"] == done["digest"]
    assert cli("verify", folder / "out", "--deep", "--previous", folder / "first").code == 0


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
            "do not say their text.*\n.*chapter-1.flac: 0 of .* in book.txt",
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
    for dry_run in (True, False):
        with pytest.raises(InputError, match=r"too long for one clip.*align.*\n.*chapter.wav: 45 s"):
            build(tmp_path, dry_run, **({"segment": {}} if text else {}))
    done = build(tmp_path, long_clips="keep")
    assert done["samples"] == 1 and rebuilt(tmp_path)["digest"] == done["digest"]
    recipe = tmp_path / "out/recipe.yaml"  # as a release from before the limit has it
    recipe.write_text(recipe.read_text("utf-8").replace("long_clips: keep\n", ""), "utf-8")
    assert "long_clips" not in recipe.read_text("utf-8") and rebuilt(tmp_path)["samples"] == 1

    for curate in (True, False):
        path = tmp_path / f"{curate}.yaml"
        init(tmp_path / "raw", license="cc0-1.0", builder="clips", curate=curate, output=path)
        written = yaml.safe_load(path.read_text("utf-8"))
        assert written.get("align") == ({} if text else None)
        assert ("align_score" in written.get("filter", {})) == bool(text)
        assert ("segment" in written) == (curate or not text)


def test_a_filter_on_the_length_removes_a_chapter_without_a_refusal(tmp_path):
    write_audio(tmp_path / "raw/chapter.wav", np.tile(speech(1), 45))
    write_audio(tmp_path / "raw/sentence.wav", speech(3))
    assert build(tmp_path, filter={"duration_s": {"max": 30}})["samples"] == 1


def test_each_channel_is_aligned_on_its_own(folder):
    shutil.move(folder / "book.txt", folder / "raw/chapter-1.txt")
    wave, rate = soundfile.read(folder / "raw/chapter-1.flac")
    quiet = np.zeros_like(wave)
    sides = np.column_stack([np.r_[wave, quiet], np.r_[quiet, wave]])
    soundfile.write(folder / "raw/chapter-1.flac", sides, rate)
    done = build(folder, align={"second_model": TINY}, audio={"channel": "each"})
    assert [(row["file_channel"], row["text"]) for row in clips(folder)] == [
        (channel, text) for channel in (0, 1) for text in SENTENCES
    ]
    assert rebuilt(folder)["digest"] == done["digest"]
    assert cli("verify", folder / "out", "--deep", "--sources", folder / "raw").code == 0


def test_only_the_named_sources_are_aligned_and_any_of_the_books_may_hold_the_passage(folder):
    write_audio(folder / "calls/chapter-1.flac", speech(3))
    write_csv(folder / "calls/metadata.csv", [{"file_name": "chapter-1.flac", "text": "Good morning."}])
    write_csv(folder / "raw/metadata.csv", [{"file_name": "chapter-1.flac", "keywords": "mills"}])
    (folder / "other.txt").write_text("It was the best of days, and the kettle sang to the cat.", "utf-8")
    sources = [
        {"name": name, "kind": "recordings", "path": name, "license": "cc0-1.0"} for name in ("raw", "calls")
    ]
    align = BOOK | {"text": ["other.txt", "book.txt"]}
    with pytest.raises(InputError, match=r"align.sources.*\n.*books"):
        build(folder, source=sources, align=align | {"sources": "books"})
    done = build(folder, source=sources, align=align | {"sources": "raw"})
    assert [(row["source"], row["text"], row["keywords"]) for row in clips(folder)] == [
        ("calls", "Good morning.", None),
        *(("raw", text, "mills") for text in SENTENCES),
    ]
    assert [book["name"] for book in done["align"]["books"]] == ["other.txt", "book.txt"]
    again = seamline.build(folder / "out/recipe.yaml", sources=folder, output=folder / "again", workers=1)
    assert again["digest"] == done["digest"]
    assert cli("verify", folder / "out", "--deep").code == 0


def test_init_aligns_only_the_sources_that_have_long_recordings(tmp_path):
    for name, seconds in (("weir", 45), ("harbour", 1)):
        write_audio(tmp_path / f"raw/{name}/a.wav", np.tile(speech(1), seconds))
        (tmp_path / f"raw/{name}/README.md").write_text("A corpus.")
        write_csv(
            tmp_path / f"raw/{name}/metadata.csv", [{"file_name": "a.wav", "text": "All that was said."}]
        )
    init(tmp_path / "raw", license="cc0-1.0", curate=True, output=tmp_path / "new.yaml")
    assert yaml.safe_load((tmp_path / "new.yaml").read_text("utf-8"))["align"] == {"sources": ["weir"]}
