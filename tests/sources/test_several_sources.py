"""A recipe with a list of sources, from `init` to a second version and an export."""

import json
import shutil

import numpy as np
import pytest
import yaml

import corpora
import seamline
from fakes.file_servers import KEY, SECRET, s3_server
from fakes.speech_server import SpeechServer
from seamline.errors import InputError
from seamline.io.files import FileTree
from seamline.release.licensing import sample_license
from seamline.sources.corpora import corpora_in
from support import RATE, cli, speech, write_audio, write_csv, write_pairs, write_recordings
from talk import clip, joined


def source(name, **keys):
    return {"name": name, "kind": "recordings", "path": f"in/{name}", "license": "cc0-1.0"} | keys


def built(folder, sources, output="out", **keys):
    recipe = {"name": "mix", "builder": "clips", "license": "cc-by-4.0", "source": sources} | keys
    (folder / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    return seamline.build(folder / "recipe.yaml", output=folder / output, workers=1)


def rows_of(release):
    return {row["uid"]: row for row in seamline.open_release(release)}


def checked(release, *sources, previous=None):
    """Its rows, once it verifies against its sources and builds again to the same bytes."""
    seamline.verify(release, deep=True, sources=sources, previous=previous)
    again = seamline.build(release / "recipe.yaml", output=f"{release}-again", sources=sources, workers=1)
    assert again["digest"] == seamline.open_release(release).digest
    return rows_of(release)


def corpus(folder, name, seed, speakers=2, takes=2, **columns):
    """Every such corpus has the same file names and speakers."""
    rows = write_recordings(folder / "in" / name, speakers, takes, seconds=0.7, seed=seed)
    rows = [
        row | {key: cells[at % len(cells)] for key, cells in columns.items()} for at, row in enumerate(rows)
    ]
    write_csv(folder / "in" / name / "metadata.csv", rows)
    return rows


def test_three_corpora_from_init_to_a_second_version(tmp_path, monkeypatch):
    home = tmp_path / "in"
    for take in range(3):
        write_audio(home / f"LJSpeech-1.1/wavs/LJ001-{take}.wav", speech(1, take, voice=7))
    corpora.write(home / "LJSpeech-1.1/metadata.csv", *(f"LJ001-{n}|Page {n}.|Page {n}." for n in range(3)))
    corpora.librispeech(home / "LibriSpeech")
    for name, kind in (("LJSpeech-1.1", "zip"), ("LibriSpeech", "gztar")):
        shutil.make_archive(home / name, kind, home, name)
        shutil.rmtree(home / name)
    call = np.zeros((5 * RATE, 2), np.float32)
    call[RATE : 3 * RATE, 0], call[3 * RATE :, 1] = speech(2, 1, voice=1), speech(2, 2, voice=2, syllables=3)
    write_audio(home / "calls/1.wav", call)
    corpora.write(home / "README.md", "Three corpora.")

    path = tmp_path / "recipe.yaml"
    run = cli("init", home, "--builder", "clips", "--models", "none", "--license", "cc-by-4.0", "-o", path)
    recipe = yaml.safe_load(path.read_text())
    assert "3 sources" in run.out and recipe["audio"] == {"channel": "each"}
    books, libri, _ = recipe["source"]
    assert [own["name"] for own in recipe["source"]] == ["ljspeech-1-1", "librispeech", "calls"]
    books |= {"license": "public-domain", "credit": "The reader", "name": "books"}
    with s3_server(monkeypatch) as s3:
        remote = cli("init", s3.upload(home, "all"), "--license", "mit", "-o", tmp_path / "remote.yaml")
        assert "3 sources" in remote.out
        url = libri["path"] = s3.upload(home / "LibriSpeech.tar.gz", "LibriSpeech.tar.gz")
        path.write_text(yaml.safe_dump(recipe))
        assert seamline.build(path, dry_run=True, workers=1)["candidates"] > 5 and not s3.downloads()
        seamline.build(path, output=tmp_path / "v1", workers=1)
        run = cli("verify", tmp_path / "v1", "--deep", "--sources", home, "--sources", f"librispeech={url}")
        assert run.code == 0 and "13 parts replay" in run.out, run.err
        write_csv(tmp_path / "gone.csv", [{"speaker": "librispeech/19"}])
        path.write_text(yaml.safe_dump(recipe | {"previous": "v1", "exclude": "gone.csv"}))
        seamline.build(path, output=tmp_path / "v2", workers=1)
    first, second = checked(tmp_path / "v1", home), checked(tmp_path / "v2", home, previous=tmp_path / "v1")
    assert {(row["source"], row["license"]) for row in first.values()} == {
        ("books", "public-domain"),
        ("librispeech", "cc-by-4.0"),
        ("calls", "cc-by-4.0"),
    }
    assert (first["LJ001-1"]["text"], first["LJ001-1"]["file"]) == ("Page 1.", "books/wavs/LJ001-1.wav")
    assert {row["speaker"] for uid, row in first.items() if uid not in second} == {"librispeech/19"}
    assert all(
        first[uid] == row | {key: first[uid][key] for key in ("offset", "shard_row")}
        for uid, row in second.items()
    )
    assert (
        "| books | public-domain | 3 | 3.0 seconds | not known | The reader |"
        in (tmp_path / "v1/README.md").read_text()
    )
    stored = b"".join(file.read_bytes() for file in (tmp_path / "v2").rglob("*") if file.is_file())
    assert not any(word.encode() in stored for word in (KEY, SECRET, "s3://", "19-7-000"))


def test_sources_with_the_same_names_and_columns_of_other_types(tmp_path):
    corpus(tmp_path, "a", 0, age=[30, 41], score=[1], uid=["x1", "x2", "x3", "x4"], source=["radio"])
    corpus(tmp_path, "b", 10, Age=["teens"], score=[2.5], uid=["x1", "y2", "y3", "y4"])
    corpus(tmp_path, "c", 20)
    corpus(tmp_path, "d", 30)
    built(tmp_path, [source(name) for name in "abcd"], split={"by": "source", "test": 0.25})
    rows = checked(tmp_path / "out", tmp_path / "in")
    assert len(rows) == 16 and len({row["speaker"] for row in rows.values()}) == 8
    cells = [
        [rows[uid][key] for key in ("speaker", "age", "source_score", "source_source")]
        for uid in ("x1", "b-x1")
    ]
    assert cells == [["a/s0", "30", 1.0, "radio"], ["b/s0", "teens", 2.5, None]]

    shutil.copy(tmp_path / "in/a/s0/0.wav", tmp_path / "in/b/s0/0.wav")
    shutil.rmtree(tmp_path / "in/d")
    run = cli("verify", tmp_path / "out", "--sources", tmp_path / "in")
    assert run.code == 1 and "b/s0/0.wav: has changed" in run.err and "such as d/s0/0.wav" in run.err


@pytest.mark.parametrize("builder", ["clips", "transitions"])
def test_one_source_becomes_a_list(tmp_path, builder):
    rows = corpus(tmp_path, "old", 0, speakers=5)
    keys = {"builder": builder, "split": {"by": "speaker" if builder == "clips" else "task", "test": 0.4}}
    write_csv(tmp_path / "gone.csv", [{"speaker": "s0"}])
    alone = {key: value for key, value in source("old").items() if key != "name"}
    built(tmp_path, alone, "v1", exclude="gone.csv", **keys)
    # The withdrawn speaker comes back with other audio, and another corpus has someone else of that name.
    for row in rows[:2]:
        write_audio(tmp_path / "in/old" / row["file_name"], speech(1.1, 77 + len(row["file_name"]), voice=0))
    corpus(tmp_path, "new", 50)
    built(tmp_path, [source("new"), source("old")], "v2", previous="v1", **keys)
    corpus(tmp_path, "later", 70)
    built(tmp_path, [source("later"), source("new"), source("old")], "v3", previous="v2", **keys)
    first, second = rows_of(tmp_path / "v1"), rows_of(tmp_path / "v2")
    seamline.verify(tmp_path / "v2", deep=True, previous=tmp_path / "v1")
    third = checked(tmp_path / "v3", tmp_path / "in", previous=tmp_path / "v2")
    for before, after in ((first, second), (second, third)):
        assert all(after[uid]["split"] == row["split"] for uid, row in before.items())
        speakers = {row.get("speaker") or row["speakerA"] for row in after.values()}
        assert "new/s0" in speakers and "old/s0" not in speakers
    assert {second[uid]["source"] for uid in first} == {"old"}


def test_a_speaker_whose_audio_is_all_new_keeps_the_side(tmp_path):
    corpus(tmp_path, "old", 0, speakers=6, takes=1)
    split = {"by": "speaker", "test": 0.5}
    built(tmp_path, source("old"), "v1", split=split)
    corpus(tmp_path, "old", 900, speakers=6, takes=1)
    built(tmp_path, [source("old")], "v2", split=split, previous="v1")
    first, second = ({r["speaker"]: r["split"] for r in rows_of(tmp_path / v).values()} for v in ("v1", "v2"))
    assert second == {f"old/{speaker}": side for speaker, side in first.items()}
    seamline.verify(tmp_path / "v2", deep=True, previous=tmp_path / "v1")


def test_a_withdrawal_stays_in_its_source_and_may_take_all_of_it(tmp_path):
    for seed, name in enumerate("abc"):
        corpus(tmp_path, name, 10 * seed)
    sources = [source(name) for name in "abc"]
    write_csv(tmp_path / "gone.csv", [{"source": "a"}, {"file": "c/s1/0.wav"}])
    built(tmp_path, sources, exclude="gone.csv")
    files = {row["file"] for row in checked(tmp_path / "out", tmp_path / "in").values()}
    assert len(files) == 7 and "b/s1/0.wav" in files and not any(file.startswith("a/") for file in files)
    assert not list((tmp_path / "out/inputs").glob("a.*"))
    write_csv(tmp_path / "gone.csv", [{"speaker": "s1"}])
    with pytest.raises(InputError, match="starts with its source's name"):
        built(tmp_path, sources, "other", exclude="gone.csv")
    with pytest.raises(InputError, match="whole name"):
        built(tmp_path, sources, "other", filter={"speaker": {"not_in": ["s1"]}})


def test_pairs_a_dataset_and_recordings_together(tmp_path):
    write_pairs(tmp_path / "in/listed", 2)
    corpus(tmp_path, "read", 40)
    built(tmp_path, source("read"), "in/earlier", builder="transitions")
    corpus(tmp_path, "read", 60)
    sources = [
        source("listed", kind="pairs", path="in/listed/pairs.csv"),
        source("earlier", kind="dataset"),
        source("read"),
    ]
    built(tmp_path, sources, builder="transitions")
    rows = checked(tmp_path / "out", tmp_path / "in").values()
    truths = {(row["source"], row["true_continuous"]) for row in rows}
    assert truths == {
        ("listed", None),
        *((name, truth) for name in ("earlier", "read") for truth in (True, False)),
    }
    assert all(row[f"speaker{side}"].startswith(f"{row['source']}/") for row in rows for side in "AB")


def test_generated_and_recorded_speech_together(tmp_path, monkeypatch):
    corpus(tmp_path, "read", 0, speakers=1)
    (tmp_path / "plans.yaml").write_text(json.dumps([{"id": "one", "parts": [{"text": "Call Ann."}]}]))
    monkeypatch.setenv("OPENAI_API_KEY", "test-key")
    with SpeechServer() as server:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)
        tts = {"kind": "openai", "model": "speech-1", "server": "openai", "voices": ["ash"]}
        built(tmp_path, [source("made", kind="generate", path="plans.yaml", tts=tts), source("read")])
        rows = checked(tmp_path / "out", tmp_path / "in").values()
    assert {(row["speaker"], row["tts_model"]) for row in rows} == {
        ("made/ash", "speech-1"),
        ("read/s0", None),
    }


def test_cut_and_corrected_clips_of_two_sources_check_out(tmp_path, data):
    corpus(tmp_path, "a", 0)
    write_audio(
        tmp_path / "in/b/long.wav", joined(clip(data, 121, 0, 3), clip(data, 121, 1, 3), pause=1.5)[0]
    )
    write_csv(tmp_path / "fixes.csv", [{"speaker": "a/s0", "new_speaker": "host"}])
    built(tmp_path, [source("a"), source("b")], segment={"min_s": 1, "max_s": 4}, corrections="fixes.csv")
    rows = checked(tmp_path / "out", tmp_path / "in").values()
    assert sorted(str(row["speaker"]) for row in rows) == ["None"] * 2 + ["a/s1"] * 2 + ["host"] * 2


@pytest.mark.parametrize(
    ("sources", "message"),
    [
        ([], "each has a `name`"),
        ([source("a"), source("a") | {"name": None}], "each has a `name`"),
        ([source("a"), source("A")], "several sources are called a"),
        ([source("a/b")], r"source\[0\].name: should be up to 60"),
        (
            [source("a"), source("b", licence="mit")],
            r"source\[1\].licence: unknown key; did you mean license",
        ),
        ([source("a")], "In the source a: .* does not exist"),
    ],
)
def test_a_faulty_list_is_refused(tmp_path, sources, message):
    with pytest.raises(InputError, match=message):
        built(tmp_path, sources)


def test_a_samples_stricter_licence_is_never_relabelled(tmp_path):
    corpus(tmp_path, "a", 0, License=["CC BY-NC 4.0", "cc0-1.0", "", "All rights reserved"])
    summary = built(tmp_path, source("a", license="cc-by-4.0"))
    rows = checked(tmp_path / "out", tmp_path / "in/a")
    licenses = [row["license"] for row in sorted(rows.values(), key=lambda row: row["file"])]
    assert licenses == ["cc-by-nc-4.0", "cc-by-4.0", "cc-by-4.0", "other"]
    card = (tmp_path / "out/README.md").read_text()
    assert "cc-by-4.0 (2), cc-by-nc-4.0 (1), other (1)" in card
    assert all("1 sample is cc-by-nc-4.0" in text for text in (card, " ".join(summary["notes"])))
    with pytest.raises(InputError, match="has to stay"):
        built(tmp_path, source("a", drop=["license"]), "other")
    seamline.export(tmp_path / "out", "ljspeech", tmp_path / "export")
    listed = dict(line.split(",") for line in (tmp_path / "export/sample-licenses.csv").read_text().split())
    assert listed == {"uid": "license"} | {uid: row["license"] for uid, row in rows.items()}


@pytest.mark.parametrize(
    ("of_source", "cells", "expected"),
    [
        ("cc-by-4.0", ["https://creativecommons.org/licenses/by-nc-sa/4.0/deed.en"], "cc-by-nc-sa-4.0"),
        ("cc-by-4.0", ["http://creativecommons.org/publicdomain/zero/1.0/"], "cc-by-4.0"),
        ("cc0-1.0", ["mit", "https://example.org/terms"], "mit"),
        ("cc-by-nc-4.0", ["cc-by-4.0", None], "cc-by-nc-4.0"),
        ("cc0-1.0", ["cc-by-4.0", "cc-by-nc-4.0"], "cc-by-nc-4.0"),
        ("cc0-1.0", ["cc-by-sa-4.0", "cc-by-nc-4.0"], "other"),
        ("cc-by-4.0", ["unknown"], "unknown"),
        ("unknown", ["cc-by-4.0"], "cc-by-4.0"),
    ],
)
def test_a_sample_gets_a_licence_that_keeps_all_its_conditions(of_source, cells, expected):
    assert sample_license(of_source, cells) == expected


def test_exports_keep_the_sources_speakers_apart(tmp_path):
    corpus(tmp_path, "a", 0, takes=1)
    corpus(tmp_path, "b", 10, takes=1)
    built(tmp_path, [source("a", credit="Ann"), source("b", license="cc-by-4.0")])
    for kind in ("audiofolder", "kaldi", "lhotse", "ljspeech", "nemo"):
        record = seamline.export(tmp_path / "out", kind, tmp_path / kind)
        assert record["samples"] == 4 and record["sources"][0] == {
            "name": "a",
            "license": "cc0-1.0",
            "credit": "Ann",
        }
    assert len((tmp_path / "kaldi/train/spk2utt").read_text().splitlines()) == 4
    lines = (tmp_path / "nemo/train_manifest.json").read_text().splitlines()
    assert {json.loads(line)["speaker"] for line in lines} == {"a/s0", "a/s1", "b/s0", "b/s1"}


VCTK = {f"vctk/{kind}/p22{n}/p22{n}_1.{kind}": "Call Stella." for n in (5, 6) for kind in ("wav", "txt")}


def ljspeech(folder):
    return {f"{folder}/wavs/1.wav": "", f"{folder}/metadata.csv": "1|One and all.|One and all."}


def table(folder, speaker="ann"):
    return {f"{folder}/1.wav": "", f"{folder}/metadata.csv": ["file_name,speaker", f"1.wav,{speaker}"]}


@pytest.mark.parametrize(
    ("files", "found"),
    [
        (ljspeech("books") | table("radio"), ["books", "radio"]),
        (ljspeech("lj") | ljspeech("thorsten"), ["lj", "thorsten"]),
        (ljspeech("books") | {"raw/a.wav": "", "intro.wav": ""}, ["", "books", "raw"]),
        (table("north") | table("south") | {"north/LICENSE": "", "south/README.md": ""}, ["north", "south"]),
        ({"ann/1.wav": "", "bob/1.wav": "", "more.zip": ""}, ["", "more.zip"]),
        (ljspeech("books") | {"books.zip": ""}, []),
        (VCTK | {"raw/a.wav": ""}, ["raw", "vctk"]),
        (table("ann") | table("bob", "bob"), []),
        (table("ann") | table("bob") | table("cy") | {"di/1.wav": ""}, []),
        ({f"{name}/{file}": "" for name in ("ABA", "SKA") for file in ("wav/a1.wav", "README.md")}, []),
        (table("day1") | table("day2") | {"day1/README.md": "", "day2/README.md": ""}, []),
        (table("train") | {"test/1.wav": ""}, []),
        ({"ann/1.wav": "", "ann/1.txt": "Good morning.", "bob/1.wav": ""}, []),
        ({f"{n}/7/{n}-7{end}": f"{n}-7-1 HELLO" for n in (19, 26) for end in ("-1.flac", ".trans.txt")}, []),
        (ljspeech("books") | {"b/2.wav": "", "metadata.csv": ["file_name", "b/2.wav"]}, []),
    ],
)
def test_several_corpora_are_told_from_the_parts_of_one(tmp_path, files, found):
    assert corpora_in(FileTree.of(corpora.lay_out(tmp_path, files)), None) == found
