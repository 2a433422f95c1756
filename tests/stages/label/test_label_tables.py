import pytest

import seamline
from support import build, write_csv, write_pairs


def labelled(folder, **tables):
    write_pairs(folder, 3)
    for by, rows in tables.items():
        write_csv(folder / f"{by}.csv", rows)
    build(folder, labels=[{"path": f"{by}.csv", "by": by} for by in tables])
    return seamline.open_release(folder / "out")


def test_people_come_before_models_and_nothing_is_invented(tmp_path):
    release = labelled(
        tmp_path,
        human=[
            {"uid": "u000", "rater": "r1", "score": "4,5", "same_speaker": "Yes"},
            {"uid": "u000", "rater": "r2", "score": 3, "same_speaker": "TRUE"},
        ],
        model=[{"uid": "u000", "score": 1}, {"uid": "u001", "score": 2, "discontinuity": "None"}],
    )
    names = ("score", "human_score", "judge_score", "label_source", "same_speaker", "discontinuity")
    assert [[row[name] for name in names] for row in release] == [
        [3.75, 3.75, 1, "human", True, None],
        [2, None, 2, "model", None, "none"],
        [None] * 6,
    ]
    assert release.table("labels").num_rows == 7
    assert "model judgements" in (release.folder / "README.md").read_text()


def test_a_dimension_never_overwrites_one_of_our_fields(tmp_path):
    row = labelled(tmp_path, unknown=[{"uid": "u000", "score": 2, "source": "a forum"}])["u000"]
    assert (row["label_source"], row["source_label_source"]) == ("unknown", "a forum")


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([{"uid": "u000", "score": 6}], "line 2: score is 6; it must be a number from 0 to 5"),
        ([{"uid": "u000", "score": "nan"}], "score is 'nan'"),
        ([{"uid": "other", "score": 1}], "no sample has the uid other"),
        ([{"uid": "u000", "score": 1}] * 2, "rate u000 twice"),
        ([{"uid": "u000", "score": 1, "concat_pcm_sha256": "0" * 64}], "rates other audio"),
        ([{"uid": "u000"}], "holds no labels"),
        ([{"uid": "u000", "dimension": "score", "value": 1}], "a row for each dimension"),
    ],
)
def test_bad_labels_are_refused(tmp_path, rows, message):
    with pytest.raises(seamline.InputError, match=message):
        labelled(tmp_path, human=rows)


def test_na_is_no_rating(tmp_path):
    write_pairs(tmp_path, 2)
    given = [("u000", 1), ("u000", 2), ("u000", 5), ("u001", "NA")]
    rows = [{"uid": uid, "rater": n, "warmth": cell, "score": cell} for n, (uid, cell) in enumerate(given)]
    write_csv(tmp_path / "labels.csv", rows)
    notes = build(tmp_path, labels=[{"path": "labels.csv", "by": "human"}])["notes"]
    found = [(row["human_warmth"], row["score"]) for row in seamline.open_release(tmp_path / "out")]
    assert found == [pytest.approx((8 / 3, 8 / 3)), (None, None)]
    assert "In warmth of labels.csv, cells such as NA count as no rating." in notes
