import pytest

from seamline.errors import InputError
from seamline.versions.corrections.table import Correction, read_corrections, write_corrections

ROWS = [
    Correction(uid="007", text="Yes, 1,5 é"),
    Correction(speaker="19", new_speaker="0042"),
    Correction(uid="1e5", drop=True),
]
CLEAN = 'uid,speaker,text,new_speaker,drop\n007,,"Yes, 1,5 é",,\n,19,,0042,\n1e5,,,,yes\n'


@pytest.mark.parametrize(
    "saved",
    [
        CLEAN.encode(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        "UID;Speaker;Text;New speaker;Drop\n007;;Yes, 1,5 é;;\n\n;19;;0042;\n1e5;;;;TRUE\n;;;;\n".encode(),
        ("My fixes\n\n" + CLEAN.replace("yes\n", " X \n")).encode(),
        "uid\tspeaker\ttext\tnew_speaker\tdrop\n007\t\tYes, 1,5 é\n\t19\t\t0042\n1e5\t\t\t\t1\n".encode(
            "utf-16"
        ),
    ],
)
def test_a_table_reads_the_same_however_it_was_saved(tmp_path, saved):
    (tmp_path / "fixes.csv").write_bytes(saved)
    assert read_corrections(tmp_path / "fixes.csv") == ROWS


def test_what_is_written_reads_back_with_the_users_columns(tmp_path):
    rows = [
        Correction(uid="a", text="=1+1", other={"note": "007"}),
        Correction(uid="b", text="NA", keep=False, audio="sha-00000000000000ff:-1:0.000-1.500"),
    ]
    write_corrections(path := tmp_path / "fixes.csv", rows)
    assert "'=1+1" in path.read_text()
    assert read_corrections(path) == rows and read_corrections(path)[0].other == {"note": "007"}
    write_corrections(path, [])
    assert read_corrections(path) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("uid,transcript\na,words\n", "needs a column text"),
        ("file,text\na.wav,words\n", "uid"),
        ("uid,speaker,text\na,ann,words\n", "line 2: it has both a uid and a speaker"),
        ("speaker,text\nann,words\n", "needs a uid"),
        ("uid,drop\na,maybe\n", "must be yes, no or empty"),
        ("uid,drop,keep\na,yes,yes\n", "both drop and keep"),
        ("uid,text\n,words\n", "names no uid"),
    ],
)
def test_an_unclear_table_is_refused_with_the_cause(tmp_path, text, cause):
    (tmp_path / "fixes.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_corrections(tmp_path / "fixes.csv")
