import csv
import io
import json
import shutil
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import pytest
import soundfile
import yaml

import seamline
from seamline.errors import InputError
from seamline.pages.rating.items import Study
from seamline.pages.rating.sheet import Sheet
from support import build, cli, write_csv, write_recipe


def send(url, path, body=None, **headers):
    connection = HTTPConnection(urlsplit(url).netloc)
    data = None if body is None else json.dumps(body)
    connection.request("POST" if data else "GET", path, data, {"Content-Type": "application/json"} | headers)
    response = connection.getresponse()
    return response.status, response.read()


def rows_of(path):
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"), newline="")))


def test_the_order_is_seeded_and_differs_between_raters(built):
    def order(seed, rater):
        return [item.uid for item in Study(seamline.open_release(built), None, seed).order(rater)]

    assert order(0, "Ann") == order(0, "Ann") and sorted(order(0, "Ann")) == [f"u{n:03d}" for n in range(12)]
    assert len({tuple(order(*arguments)) for arguments in [(0, "Ann"), (1, "Ann"), (0, "Bo")]}) == 3


def test_the_command_serves_on_loopback_and_a_kill_loses_nothing(four, tmp_path):
    command = [sys.executable, "-m", "seamline", "rate", four]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            assert f" {tmp_path / 'out-ratings.csv'}. " in process.stdout.readline()  # its whole path
            code = json.loads(send(url, "/ratings?rater=Ann")[1])["items"][0]["code"]
            assert send(url, "/ratings", {"rater": "Ann", "code": code, "answers": {"score": 2}})[0] == 200
        finally:
            process.send_signal(signal.SIGKILL)
    assert url.startswith("http://127.0.0.1:")
    (row,) = rows_of(tmp_path / "out-ratings.csv")
    assert (row["rater"], row["score"], row["format_version"]) == ("Ann", "2", "1")
    assert row["concat_pcm_sha256"] == seamline.open_release(four)[row["uid"]]["concat_pcm_sha256"]


def test_each_track_is_the_samples_own_audio(serve, study):
    url, item = serve().url, study.order("")[0]
    for track, column in {"A": "partA", "B": "partB", "join": "concat"}.items():
        wav = send(url, f"/audio/{item.code}.{track}.wav")[1]
        assert np.array_equal(soundfile.read(io.BytesIO(wav))[0], study.release.audio(item.uid, column)[0])
    assert send(url, f"/audio/{item.code}.join.wav", Range="bytes=100-199") == (206, wav[100:200])


def test_the_server_takes_only_good_ratings_from_its_own_page(serve, study, tmp_path):
    url = serve().url
    good = {"rater": "Ann", "code": study.order("")[0].code, "answers": {"score": 2}}
    bad = [
        {"answers": {"score": 6}},
        {"answers": {"arm": "x"}},
        {"answers": []},
        {"code": "u000"},
        {"rater": "=x"},
    ]
    assert [send(url, "/ratings", good | change)[0] for change in bad] == [400] * 5
    assert send(url, "/ratings", good, Origin="http://127.0.0.1:1")[0] == 403
    assert send(url, "/", Host="elsewhere.invalid")[0] == 403
    assert send(url, "/manifest.parquet")[0] == 404
    assert not (tmp_path / "ratings.csv").exists()


def test_two_servers_share_a_file_and_lose_no_rating(serve, study, tmp_path):
    urls = [serve().url, serve().url]
    work = [(url, f"r{n}", code) for code in study.items for n, url in enumerate(urls * 2)]
    with ThreadPoolExecutor(4) as pool:
        for url, rater, code in work:
            pool.submit(send, url, "/ratings", {"rater": rater, "code": code, "answers": {"score": 1}})
    assert Sheet(tmp_path / "ratings.csv", study).raters() == {f"r{n}": 4 for n in range(4)}


def test_a_file_kept_from_format_1_is_continued_and_keeps_what_is_not_ours(study, tmp_path):
    path = Path(shutil.copy(Path(__file__).parent / "kept/ratings-1.csv", tmp_path))
    before, sheet = rows_of(path), Sheet(path, study)
    assert sheet.answers_of("Ann") == {
        "u000": {"score": 4, "same_speaker": True, "discontinuity": "mild", "why": "- a click"}
    }
    sheet.save({("Bo", study.order("")[0]): {"score": 1}})
    assert rows_of(path)[:2] == before and len(rows_of(path)) == 3


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"concat_pcm_sha256": "a" * 64}, "other audio"),
        ({"format_version": 2}, "upgrade"),
        ({"score": 9}, "line 2: score"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(study, tmp_path, row, cause):
    path = write_csv(tmp_path / "ratings.csv", [{"uid": "u000", "rater": "Ann", "score": 1} | row])
    with pytest.raises(InputError, match=cause):
        Sheet(path, study)


def test_a_negative_rating_stays_a_number_across_restarts(four, tmp_path):
    (tmp_path / "own.yaml").write_text(
        "{instructions: Go, dimensions: [{name: v, question: Q, scale: {-3: a, 3: b}}]}"
    )
    study = Study(seamline.open_release(four), tmp_path / "own.yaml", 0)
    for item in study.order("")[:2]:
        Sheet(tmp_path / "ratings.csv", study).save({("Ann", item): {"v": -3}})
    assert [row["v"] for row in rows_of(tmp_path / "ratings.csv")] == ["-3", "-3"]


def test_an_export_gives_nothing_away(four, study, tmp_path):
    seamline.rate(four, export=tmp_path / "pack")
    files = [path for path in (tmp_path / "pack").rglob("*") if path.is_file()]
    assert len(files) == 3 + 4 * 3
    secrets = [secret for item in study.items.values() for secret in (item.uid, item.pcm_sha256)] + ["task0"]
    assert not any(
        secret.encode() in path.name.encode() + path.read_bytes() for path in files for secret in secrets
    )
    for row in rows_of(tmp_path / "pack-key.csv"):
        heard, _ = soundfile.read(tmp_path / f"pack/audio/{row['item']}.join.wav")
        assert np.array_equal(heard, study.release.audio(row["uid"])[0])


def test_nothing_is_written_where_it_would_do_harm(release, tmp_path):
    (tmp_path / "mine.csv").write_text("mine")
    for flags, cause in [
        (["-o", release / "ratings.csv"], "lies in the release"),
        (["--export", release / "pack"], "lies in the release"),
        (["--export", tmp_path / "pack", "--key", tmp_path / "pack/key.csv"], "goes to the raters"),
        (["--export", tmp_path / "pack", "--key", tmp_path / "mine.csv"], "not this export's key"),
        (["--export", tmp_path], "Choose a new folder"),
        (["--import", tmp_path / "mine.csv"], "--key"),
    ]:
        done = cli("rate", release, *flags)
        assert done.code == 2 and cause in done.err
    assert (tmp_path / "mine.csv").read_text() == "mine" and not (tmp_path / "pack").exists()


@pytest.fixture
def bring_back(four, study, tmp_path):
    """Import a sheet whose text has {0} to {3} for the items."""
    key = seamline.rate(four, export=tmp_path / "pack")["key"]

    def run(text, encoding="utf-8"):
        (tmp_path / "back.csv").write_bytes(text.format(*study.items).encode(encoding))
        return cli("rate", four, "--import", tmp_path / "back.csv", "--key", key, "-o", tmp_path / "all.csv")

    return run


def test_a_sheet_as_a_spreadsheet_saves_it_is_imported_once(bring_back, study, tmp_path):
    text = "Item;Rater;Score;Same speaker;Discontinuity;Why\r\n"
    text += "{0};José;4,0;Yes;None;très bien\r\n{1};;0;FALSE;severe;\r\n{2};;;;;\r\n"
    assert [bring_back(text, encoding).code for encoding in ("utf-8-sig", "utf-16")] == [0, 0]
    assert Sheet(tmp_path / "all.csv", study).answers_of("José") == {
        "u000": {"score": 4, "same_speaker": True, "discontinuity": "none", "why": "très bien"},
        "u001": {"score": 0, "same_speaker": False, "discontinuity": "severe"},
    }
    assert len(rows_of(tmp_path / "all.csv")) == 2


def test_a_faulty_sheet_imports_nothing_and_names_every_fault(bring_back, tmp_path):
    header = "item,rater,score,same_speaker,discontinuity\n"
    done = bring_back(header + "{0},A,4,y,none\n{1},A,3.5,maybe,none\nsnope,A,1,n,mild\n{0},A,2,y,none\n")
    faults = ["line 3: score", "line 3: same_speaker", "line 4: the item 'snope'", "line 5: A has rated"]
    assert done.code == 2 and all(fault in done.err for fault in faults)
    assert "names no rater" in bring_back(header + "{0},,4,y,none\n").err
    assert "holds no ratings" in bring_back(header + "{0},,,,\n").err
    assert not (tmp_path / "all.csv").exists()


def test_an_export_fills_an_empty_folder_and_does_not_replace_it(four, tmp_path):
    (pack := tmp_path / "pack").mkdir(0o700)
    before = pack.stat()
    seamline.rate(four, export=pack)
    assert (pack.stat().st_ino, pack.stat().st_mode) == (before.st_ino, before.st_mode)
    assert sorted(path.name for path in pack.iterdir()) == ["README.txt", "audio", "index.html", "sheet.csv"]


KEPT = Path(__file__).parent / "kept"
KEPT_RELEASE = Path(__file__).parents[2] / "release/kept/format-1/transitions"
OWN = """
instructions: Go
dimensions:
  - {name: score, question: Q, scale: {0: a, 5: b}}
  - {name: warmth, question: W, scale: {0: a, 10: b}}
"""


def test_a_key_and_a_sheet_kept_from_format_1_are_imported_and_the_key_serves_again(tmp_path):
    key = Path(shutil.copy(KEPT / "key-1.csv", tmp_path))
    done = seamline.rate(KEPT_RELEASE, sheets=[KEPT / "sheet-1.csv"], key=key, output=tmp_path / "all.csv")
    assert (done["imported"], done["raters"], done["notes"]) == (2, {"مهر\u200cناز": 2}, [])
    assert [(row["uid"], row["score"], row["why"]) for row in rows_of(tmp_path / "all.csv")] == [
        ("u006", "4", "'=a click"),
        ("u001", "1", ""),
    ]
    seamline.rate(KEPT_RELEASE, export=tmp_path / "pack", key=key)
    assert key.read_bytes() == (KEPT / "key-1.csv").read_bytes()


def test_a_key_kept_from_format_2_brings_its_rubric(tmp_path):
    sheet = write_csv(
        tmp_path / "back.csv", [{"item": "s0047f605af", "rater": "A", "score": 1, "warmth": 10}]
    )
    seamline.rate(KEPT_RELEASE, sheets=[sheet], key=KEPT / "key-2.csv", output=tmp_path / "all.csv")
    assert [(row["uid"], row["warmth"], row["rubric"]) for row in rows_of(tmp_path / "all.csv")] == [
        ("u006", "10", "own")
    ]


def test_a_rubric_that_is_not_the_exports_is_refused(four, study, tmp_path):
    (own := tmp_path / "own.yaml").write_text(OWN)
    key = Path(seamline.rate(four, export=tmp_path / "pack")["key"])
    sheet = write_csv(tmp_path / "back.csv", [{"item": next(iter(study.items)), "rater": "A", "score": 1}])
    with pytest.raises(InputError, match="other questions"):
        seamline.rate(four, sheets=[sheet], key=key, rubric=own, output=tmp_path / "all.csv")
    with pytest.raises(InputError, match="not this export's key"):
        seamline.rate(four, export=tmp_path / "second", key=key, rubric=own)
    write_csv(key, [row | {"rubric": row["rubric"][:200]} for row in rows_of(key)])
    with pytest.raises(InputError, match="missing or cut"):
        seamline.rate(four, sheets=[sheet], key=key, output=tmp_path / "all.csv")


def test_an_old_key_drops_no_answer_and_the_right_rubric_replaces_a_wrong_import(tmp_path):
    (own := tmp_path / "own.yaml").write_text(OWN)
    answers = [{"item": "s0047f605af", "rater": name, "score": 4, "warmth": 7} for name in ("Ann", "Bo")]
    words = ["rate", KEPT_RELEASE, "--import", write_csv(tmp_path / "back.csv", answers)]
    words += ["--key", KEPT / "key-1.csv", "-o", tmp_path / "all.csv"]
    done = cli(*words)
    assert done.code == 2 and "answers warmth" in done.err and "--rubric" in done.err

    # Ann's row is of a wrong import. Bo rated by that rubric in earnest, and gave one score again by chance.
    earlier = [("Ann", "u006", 4), ("Bo", "u006", 4), ("Bo", "u001", 2)]
    rows = [{"uid": u, "rater": r, "score": s, "rubric": "seamline-transitions-1"} for r, u, s in earlier]
    write_csv(tmp_path / "all.csv", rows)
    assert "Ann, u006: no answer -> warmth 7" in cli(*words, "--rubric", own).out
    assert [(row["rater"], row["rubric"] == "own") for row in rows_of(tmp_path / "all.csv")] == [
        ("Bo", False),
        ("Bo", False),
        ("Ann", True),
        ("Bo", True),
    ]


def test_a_build_counts_a_sheet_once_that_was_imported_under_two_rubrics(four, tmp_path):
    shutil.copytree(four.parent, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    given = [("u000", "Ann", "a", 4, None), ("u000", "Ann", "b", 4, 7), ("u000", "Bo", "b", 0, 1)]
    given += [("u001", "Cy", "a", 1, None), ("u001", "Cy", "b", 2, None)]
    names = ("uid", "rater", "rubric", "score", "warmth")
    write_csv(tmp_path / "all.csv", [dict(zip(names, values, strict=True)) for values in given])
    done = cli(
        "build", write_recipe(tmp_path, labels=[{"path": "all.csv", "by": "human"}]), "-o", tmp_path / "out"
    )
    first = seamline.open_release(tmp_path / "out")["u000"]
    assert (first["score"], first["human_warmth"]) == (2, 4)
    assert "count once" in done.out + done.err and "Cy answered one question" in done.out + done.err
    assert cli("verify", tmp_path / "out").code == 0


def test_an_import_names_what_it_left_out_and_what_it_kept(bring_back):
    assert "answers notes" in bring_back("item,rater,score,notes\n{0},A,4,hm\n{1},A,2,\n").out
    again = bring_back("item,rater,score\n{0},A,3\n{1},A,\n").out
    assert "A, u000: score 4 -> score 3" in again and "stay for 1 of the empty rows" in again


def test_rater_names_only_the_sheet_that_has_no_name(four, study, tmp_path):
    key, code = seamline.rate(four, export=tmp_path / "pack")["key"], next(iter(study.items))
    named = write_csv(tmp_path / "named.csv", [{"item": code, "rater": "Ann", "score": 4}])
    unnamed = write_csv(tmp_path / "unnamed.csv", [{"item": code, "rater": "", "score": 1}])
    done = seamline.rate(four, sheets=[named, unnamed], key=key, rater="Bo", output=tmp_path / "all.csv")
    assert [(row["rater"], row["score"]) for row in rows_of(tmp_path / "all.csv")] == [
        ("Ann", "4"),
        ("Bo", "1"),
    ]
    assert done["notes"] == ["named.csv names Ann, and --rater replaces no name."]


@pytest.mark.parametrize(
    "text",
    ["uid,text\nu000,Hi\n", "uid,score\nu000,4\n", "uid,rater,fee\nu000,Ann,20\n", "a,b\n1,2\n", "a,b\n"],
)
def test_an_unrelated_table_is_not_taken_for_the_ratings_file(bring_back, tmp_path, text):
    (tmp_path / "all.csv").write_text(text)
    done = bring_back("item,rater,score\n{0},A,4\n")
    assert done.code == 2 and "all.csv" in done.err
    assert (tmp_path / "all.csv").read_text() == text


def test_the_closing_advice_works_in_a_recipe_in_another_folder(four, study, tmp_path, monkeypatch):
    project = shutil.copytree(four.parent, tmp_path / "project", ignore=shutil.ignore_patterns("out"))
    key = seamline.rate(four, export=tmp_path / "pack")["key"]
    sheet = write_csv(
        tmp_path / "a, b: #1/back.csv", [{"item": next(iter(study.items)), "rater": "A", "score": 4}]
    )
    monkeypatch.chdir(sheet.parent)
    advice = cli("rate", four, "--import", sheet, "--key", key).out.partition("add to the recipe: ")[2]
    build(project, **yaml.safe_load(advice))
    assert seamline.open_release(project / "out")["u000"]["score"] == 4


def test_a_choice_that_reads_like_a_gap_is_kept_by_a_build(four, tmp_path):
    shutil.copytree(four.parent, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    choices = {"clicks": "none", "hum": "NA", "echo": "-", "hiss": "n/a"}
    asked = [{"name": name, "question": "Q", "choices": [word, "1", "2"]} for name, word in choices.items()]
    asked.append({"name": "warmth", "question": "Q", "scale": {0: "cold", 9: "warm"}})
    (tmp_path / "own.yaml").write_text(yaml.safe_dump({"instructions": "Go", "dimensions": asked}))
    study, path = Study(seamline.open_release(four), tmp_path / "own.yaml", 0), tmp_path / "all.csv"
    first, second, *_ = study.items.values()
    Sheet(path, study).save({("Ann", first): choices})
    Sheet(path, study).save({("Ann", second): dict.fromkeys(choices, "2") | {"warmth": 7}})
    assert Sheet(path, study).answers_of("Ann")[first.uid] == choices
    write_csv(path, [row | {"warmth": row["warmth"] or "NA"} for row in rows_of(path)])  # as R saves a gap
    build(tmp_path, labels=[{"path": "all.csv", "by": "human"}])
    release = seamline.open_release(tmp_path / "out")
    assert {name: release[first.uid][f"human_{name}"] for name in choices} == choices
    assert [release[item.uid]["human_warmth"] for item in (first, second)] == [None, 7]
    assert cli("verify", tmp_path / "out", "--deep").code == 0
    build(
        tmp_path,
        labels=[{"path": str(shutil.copy(tmp_path / "out/inputs/labels-1.jsonl", tmp_path)), "by": "human"}],
    )
    assert seamline.open_release(tmp_path / "out")[first.uid]["human_hum"] == "NA"
