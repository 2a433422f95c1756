import contextlib
import csv
import io
import json
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
from hypothesis import given
from hypothesis import strategies as st

from seamline.errors import InputError
from seamline.io.canonical import to_json_lines
from seamline.io.files import FileTree
from seamline.io.tables.reader import read_table

CLEAN = 'uid,partA,note,take,gain,good\n007,a.wav,"Grüße, ""Ann""",1,1.5,true\nNA,b.wav,,2,2,false\n'
ROWS = [
    {"uid": "007", "partA": "a.wav", "note": 'Grüße, "Ann"', "take": 1, "gain": 1.5, "good": True},
    {"uid": "NA", "partA": "b.wav", "note": None, "take": 2, "gain": 2.0, "good": False},
]


def separated(separator):
    buffer = io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows(csv.reader(io.StringIO(CLEAN)))
    return buffer.getvalue()


def read(tmp_path, content, name="table.csv"):
    (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(tmp_path / name, required=["partA"], text=["uid"])


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.encode("utf-8-sig"),
        separated("\t").encode("utf-16"),
        separated("|"),
        "sep=;\n" + separated(";").replace("1.5", "1,5"),
        CLEAN.replace("\n", "\r"),
        'Pairs, "second try\n,,,\n\n' + CLEAN.replace("\nNA", "\n,,,,,\n \nNA") + "\n\n",
        CLEAN.replace("uid,partA", " UID , Part A").replace("true", "TRUE").replace(",b.wav", ", b.wav "),
        CLEAN.replace("\n", ",,\n"),
        pytest.param("title\n" * 50 + CLEAN, id="50 title lines"),
        CLEAN.replace("\nNA", "\nuid,partA,note,take,gain,good\nNA"),
    ],
)
def test_every_way_of_saving_gives_the_same_rows(tmp_path, content):
    assert to_json_lines(read(tmp_path, content).rows) == to_json_lines(ROWS)


def test_json_lines_and_parquet_give_the_same_table(tmp_path):
    clean = read(tmp_path, CLEAN)
    pq.write_table(pa.Table.from_pylist(ROWS), tmp_path / "table.parquet")
    lines = read(tmp_path, "\n\n".join(map(json.dumps, ROWS)), "table.jsonl")
    for other in (lines, read_table(tmp_path / "table.parquet")):
        assert (other.rows, other.fields) == (clean.rows, clean.fields)


def test_a_type_comes_from_the_whole_column(tmp_path):
    table = read(tmp_path, "partA,n,code,big,speaker_id\n" + "a,1,1,1,1\n" * 5000 + f"a,1.5,007,{10**20},2\n")
    assert table.rows[0] == {"partA": "a", "n": 1.0, "code": "1", "big": "1", "speaker_id": "1"}


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "is empty"),
        ("partA\n", "t.csv", "has no rows"),
        ("part1,b\n1,2\n", "t.csv", "no column partA. Its header seems to be: 'part1', 'b'"),
        ("partA,Part_A\n1,2\n", "t.csv", "more than one column called 'partA'"),
        ("partA,b\n1,2\n1,2,3\n", "t.csv", "line 3 has 3 cells under 2 columns"),
        ('partA,b\n1,"open\n2,3\n', "t.csv", "line 2: a quote is not closed"),
        ("partA;b\na;1,234\n", "t.csv", "line 2: '1,234' in the column b could have a decimal comma"),
        ("partA\nGrüße\n".encode("cp1252"), "t.csv", "line 2 is not UTF-8"),
        pytest.param("partA\n" + "x" * 200_000, "t.csv", "longer than the limit", id="long"),
        ("PK", "t.xlsx", "as a workbook"),
        ("partA;a;rate\nx;1,5;8\ny;2;16.000\n", "t.csv", "line 3: '16.000' in the column rate could have"),
        ("title\n" * 51 + "partA\n1\n", "t.csv", "no column partA"),
        ("nothing", "t.jsonl.gz", "Cannot read"),
        ('{"partA": 1}\n{"partA"\n', "t.jsonl", "line 2 is not one whole JSON value"),
        ('{"partA": "\\ud83d"}', "t.jsonl", "half of a Unicode character"),
        pytest.param("[" * 100_000, "t.jsonl", "not one whole JSON value", id="deep"),
        ("nothing", "t.parquet", "as Parquet"),
    ],
)
def test_faults_are_named(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        read(tmp_path, content, name)


@given(st.text('ab1,;\t"\n\r {}[]:\0é.-', max_size=60), st.sampled_from(["t.csv", "t.jsonl"]))
def test_any_text_is_a_table_or_a_clear_error(tmp_path, text, name):
    with contextlib.suppress(InputError):
        table = read(tmp_path, ("partA,b\n" if name == "t.csv" else '{"partA": 1}\n') + text, name)
        assert all(list(row) == [field.name for field in table.fields] for row in table.rows)


@given(st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0\r")), min_size=1, max_size=5))
def test_the_canonical_form_reads_back_as_itself(tmp_path, cells):
    buffer = io.StringIO()
    csv.writer(buffer).writerows([("partA", "cell"), *(("a", cell) for cell in cells)])
    canonical = to_json_lines(read(tmp_path, buffer.getvalue()).rows)
    assert to_json_lines(read(tmp_path, canonical, "t.jsonl").rows) == canonical


def test_paths_are_found_as_windows_would_unless_ambiguous(tmp_path):
    (tmp_path / "Audio").mkdir()
    for name in ("Caf\u00e9.wav", "x.wav", "X.wav"):
        (tmp_path / "Audio" / name).touch()
    assert FileTree.of(tmp_path).find(".\\audio\\CAFE\u0301.WAV") == "Audio/Caf\u00e9.wav"
    assert FileTree.of(tmp_path).find("audio/x.WAV") == "audio/x.WAV"


def write_workbook(path, **sheets):
    with xlsxwriter.Workbook(path) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for index, row in enumerate(rows):
                sheet.write_row(index + 1, 1, row)
    return path


def test_a_workbook_gives_the_rows_of_its_one_table(tmp_path):
    rows = [["Pairs"], [], list(ROWS[0]), *(list(row.values()) for row in ROWS)]
    table = read_table(write_workbook(tmp_path / "t.xlsx", about=[["hi"]], data=rows), required=["partA"])
    assert to_json_lines(table.rows) == to_json_lines(ROWS)
    assert (table.place(0), table.notes) == ("t.xlsx row 5", ["These sheets of t.xlsx were not read: about."])
    with pytest.raises(InputError, match="Several sheets"):
        read_table(write_workbook(tmp_path / "t.xlsx", one=rows, two=rows), required=["partA"])


@pytest.mark.filterwarnings("error::DeprecationWarning")
def test_a_cell_merged_downwards_is_in_each_of_its_rows(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "t.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write_column("A1", ["partA", "a", "b"])
        sheet.write("B1", "speaker")
        sheet.merge_range("B2:B3", 12)
    assert [row["speaker"] for row in read_table(tmp_path / "t.xlsx").rows] == ["12", "12"]


@pytest.mark.parametrize(
    ("content", "values"),
    [
        ("partA,v\na,1.1\nb,1.10\n", ["1.1", "1.10"]),
        ("partA\tv\na\t2,1\nb\t2,10\n", ["2,1", "2,10"]),
        ("partA,v\na,2\nb,2.0\nc,1.10\n", [2.0, 2.0, 1.1]),
    ],
)
def test_distinct_values_stay_distinct(tmp_path, content, values):
    table = read(tmp_path, content)
    assert [row["v"] for row in table.rows] == values
    assert bool(table.notes) == isinstance(values[0], str)


@pytest.mark.parametrize("separator", "\t|")
@pytest.mark.parametrize(
    "texts", [["one", '"Two, he said', "three", 'four."', "five"], ['"Hello," she said.', '"open', "x"]]
)
def test_quotation_marks_in_an_unquoted_table_are_text(tmp_path, separator, texts):
    lines = [("partA", "text", "speaker"), *((f"{n}.wav", text, f"s{n}") for n, text in enumerate(texts))]
    table = read(tmp_path, "\n".join(map(separator.join, lines)))
    assert [tuple(row.values()) for row in table.rows] == lines[1:]


def test_a_cell_of_several_lines_that_a_spreadsheet_quoted_is_one_cell(tmp_path):
    table = read(tmp_path, 'partA\ttext\tn\na\t"one\ntwo ""2"""\t1\nb\t"x, y"\t2\n')
    assert ([row["text"] for row in table.rows], table.notes) == (['one\ntwo "2"', "x, y"], [])
    assert "line 2: a quoted cell runs over" in read(tmp_path, 'partA,text\na,"one\nb,two"\n').notes[0]


def test_their_columns_take_our_names(tmp_path):
    (tmp_path / "t.csv").write_text("A title\nLeft Clip,text,words,n\n007,x,12,3\n")
    renames = {"partA": "left_clip", "text": "words", "n": None}
    table = read_table(tmp_path / "t.csv", required=["partA"], text=["partA", "text"], renames=renames)
    assert table.rows == [{"partA": "007", "source_text": "x", "text": "12", "source_n": 3}]
    with pytest.raises(InputError, match="no column sentence"):
        read_table(tmp_path / "t.csv", required=["partA"], renames=renames | {"text": "sentence"})


def test_too_large_a_table_is_refused_unread(tmp_path):
    with (tmp_path / "t.csv").open("wb") as file:
        file.truncate(2**31 + 1)
    tracemalloc.start()
    with pytest.raises(InputError, match="limit of 2048 MB"):
        read_table(tmp_path / "t.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**24
