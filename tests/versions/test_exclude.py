import json
from itertools import pairwise

import pytest

import seamline
from corpus_of_takes import traces
from support import build, write_csv, write_pairs


@pytest.mark.parametrize("builder", ["clips", "transitions"])
def test_a_withdrawn_speaker_leaves_no_trace_stays_out_and_can_come_back(dataset, builder):
    for speaker in range(3):
        dataset.add(speaker, 2)
    first = dataset.build(builder=builder)
    theirs = {uid: row for uid, row in first["rows"].items() if "voice1x" in row.values()}
    ratings = [{"uid": uid, "score": 3, "why": f"about {uid}"} for uid in first["rows"]]
    write_csv(dataset.folder / "ratings.csv", ratings)
    (dataset.folder / "withdrawn.csv").write_text("Withdrawals\n\nSpeaker;Reason\nVOICE1X ;asked by lawyer\n")
    keys = {"builder": builder, "labels": {"path": "ratings.csv"}}
    second = dataset.build(**keys, previous="v1", exclude="withdrawn.csv")
    audio = [row.get("audio_sha256") or row["concat_sha256"] for row in theirs.values()]
    secrets = ["voice1x", "take3x", "line 4x", "lawyer", *theirs, *(digest[:16] for digest in audio)]
    assert {secret for _, secret in traces(first["folder"], *secrets)} == set(secrets) - {"lawyer"}
    assert traces(second["folder"], *secrets) == []
    assert second["excluded"] == second["changes"]["withdrawn"] == len(theirs)
    assert json.loads((second["folder"] / "provenance.json").read_text())["excluded"] == len(theirs)

    third = dataset.build(**keys, previous="v2")
    assert third["rows"].keys() == second["rows"].keys() and traces(third["folder"], *secrets) == []
    lifted = dataset.build(builder=builder, previous="v3", exclude={"lift": "withdrawn.csv"})
    assert "voice1x" in str(lifted["rows"]) and lifted["excluded"] == 0


def test_a_uid_or_a_measured_column_reaches_the_inputs_of_a_first_version(dataset):
    dataset.add(0, 4)
    rows = sorted(dataset.build(builder="clips")["rows"].values(), key=lambda row: row["file"])
    cells = [{"uid": rows[0]["uid"], "duration_s": ""}, {"uid": "", "duration_s": rows[1]["duration_s"]}]
    write_csv(dataset.folder / "withdrawn.csv", cells)
    version = dataset.build(builder="clips", exclude="withdrawn.csv")
    assert version["excluded"] == len(version["rows"]) == 2
    assert traces(version["folder"], "take1x", "take2x", "line 1x", "line 2x", rows[0]["uid"]) == []
    assert dataset.again(version) == version["digest"]


def test_a_file_of_a_table_of_pairs_takes_its_partner_along(tmp_path):
    write_pairs(tmp_path, 3)
    (tmp_path / "audio/001B.wav").unlink()
    (tmp_path / "withdrawn.csv").write_text("file\naudio\\001B.wav\n")
    assert build(tmp_path, exclude="withdrawn.csv")["samples"] == 2
    assert traces(tmp_path / "out", "001A", "001B", "u001", "line number 2") == []


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ("speaker\nnobody\n", "line 2: speaker nobody"),
        ("s0\n", "one line, which names no column"),
        ("speeker\ns0\n", "no such column"),
        ("uid,speaker\nu000,s0\n", "has both a speaker and a uid"),
    ],
)
def test_a_withdrawal_that_might_miss_is_refused(tmp_path, table, words):
    write_pairs(tmp_path, 2)
    (tmp_path / "withdrawn.csv").write_text(table)
    with pytest.raises(seamline.InputError, match=words):
        build(tmp_path, exclude="withdrawn.csv")


def test_a_second_sheet_of_withdrawals_is_never_passed_over(tmp_path):
    import xlsxwriter

    write_pairs(tmp_path, 2)
    with xlsxwriter.Workbook(tmp_path / "withdrawn.xlsx") as book:
        book.add_worksheet("people").write_column(0, 0, ["speaker", "s0"])
        book.add_worksheet("files").write_column(0, 0, ["file", "audio/001A.wav"])
    with pytest.raises(seamline.InputError, match="several sheets"):
        build(tmp_path, exclude="withdrawn.xlsx")


def test_a_withdrawn_stretch_stays_out_when_a_later_version_cuts_otherwise(dataset):
    dataset.add(0, 1, seconds=4)
    (whole,) = dataset.rows

    def cut_at(*times):
        dataset.rows = [whole | {"start_s": start, "end_s": end} for start, end in pairwise(times)]

    def starts(version):
        return sorted(row["start"] / row["file_rate"] for row in version["rows"].values())

    cut_at(0, 1, 2, 3, 4)
    first = dataset.build(builder="clips")["rows"].values()
    write_csv(
        dataset.folder / "out.csv", [{"uid": row["uid"]} for row in first if row["start"] == row["file_rate"]]
    )
    assert starts(dataset.build(builder="clips", previous="v1", exclude="out.csv")) == [0, 2, 3]
    cut_at(0, 0.8, 1.5, 2.4, 4)
    third = dataset.build(builder="clips", previous="v2")
    assert starts(third) == [0, 2.4]
    assert dataset.again(third) == third["digest"]
    assert seamline.verify(third["folder"], deep=True, previous=dataset.folder / "v2").samples == 2
