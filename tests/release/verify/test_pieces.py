"""A large table is read in pieces, of which few are kept. Here the pieces are tiny instead."""

import json
import tarfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import seamline
from seamline.release.parsing import table as lazy
from seamline.release.parsing.parquet import Parquet
from seamline.release.verify import labels, tars
from tampering import KEPT, edit_rows, problems, rehash, replace_text, set_values, uids

TABLES = ("manifest.parquet", "candidates.parquet", "labels.parquet")
WHOLE = pa.table({"uid": [f"u{n}" for n in range(23)], "n": [None if n % 5 else n for n in range(23)]})


def in_pieces(release, monkeypatch):
    for name in TABLES:
        pq.write_table(pq.read_table(release / name), release / name, row_group_size=2)
    rehash(release)
    monkeypatch.setattr(lazy, "PIECE_ROWS", 2)
    monkeypatch.setattr(lazy, "KEPT_BYTES", 1)
    monkeypatch.setattr(labels, "PIECE_ROWS", 2)


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    pq.write_table(WHOLE, path := tmp_path_factory.mktemp("pieces") / "table.parquet", row_group_size=3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(lazy, "PIECE_ROWS", 7)
        return lazy.LazyTable(Parquet(path), WHOLE.schema, kept_bytes=200)


@settings(max_examples=15)
@given(st.lists(st.integers(0, 22), max_size=30))
def test_it_reads_like_the_table_in_memory(table, positions):
    rows = WHOLE.to_pylist()
    assert [len(piece) for piece in table.pieces()] == [6, 6, 6, 5]
    assert table.take(positions).to_pylist() == [table.row(at) for at in positions]
    assert table.take(positions).to_pylist() == [rows[at] for at in positions]
    mask = pa.array([at in positions for at in range(23)])
    assert table.filter(mask).equals(WHOLE.filter(mask))
    assert table["n"].equals(WHOLE["n"])


def test_a_whole_release_passes_and_reads_the_same(kept, monkeypatch):
    rows = pq.read_table(kept / "manifest.parquet").to_pylist()
    in_pieces(kept, monkeypatch)
    assert seamline.verify(kept, deep=True).samples == len(rows)
    opened = seamline.open_release(kept)
    assert list(opened) == rows
    assert [opened[row["uid"]] for row in rows[::-1]] == rows[::-1]
    assert seamline.diff(KEPT / kept.name, kept).unchanged == len(rows)


def test_the_same_problems_are_found(kept, monkeypatch):
    first, *_, last = uids(kept)
    set_values(kept / "manifest.parquet", first, {"shard_row": 3, "durA": -1.0})
    set_values(kept / "manifest.parquet", last, {"score": 0.25, "file_sha256B": "0" * 64, "split": "other"})
    set_values(kept / "candidates.parquet", last, {"task": "elsewhere"})
    edit_rows(kept / "labels.parquet", lambda rows: rows.append(rows[-1] | {"rater": "nobody"}))
    rehash(kept)
    whole = problems(kept)
    for words in ("shard_row or", "is at least 0", "by its ratings", "pinned", "elsewhere", "lacks the"):
        assert any(words in problem for problem in whole), words
    in_pieces(kept, monkeypatch)
    assert sorted(problems(kept)) == sorted(whole)


def test_a_manifest_replaced_under_its_reader_is_named(kept, monkeypatch):
    in_pieces(kept, monkeypatch)
    opened = seamline.open_release(kept)
    assert len(opened) == 5
    edit_rows(kept / "manifest.parquet", list.reverse)
    with pytest.raises(seamline.CheckFailed, match="changed while it was being read"):
        list(opened)


def test_pins_in_another_spelling_are_read_and_the_last_counts(kept):
    row, pins = pq.read_table(kept / "manifest.parquet").to_pylist()[0], kept / "inputs/sources.jsonl"
    replace_text(pins, '{"file":', '{ "file" : ')
    wrong, text = json.dumps({"sha256": "1" * 64, "file": row["fileA"]}) + "\n", pins.read_text()
    pins.write_text(wrong + text)
    rehash(kept)
    assert seamline.verify(kept).samples == 5
    pins.write_text(text + wrong)
    rehash(kept)
    [found] = problems(kept)
    assert f"{row['uid']}: the hash of its source {row['fileA']} is not" in found


@given(st.sampled_from(["0", "u-1.partA.flac", "x" * 100]), st.integers(0, 8**11 - 1), st.data())
def test_a_plain_header_is_what_tarfile_reads_and_a_changed_one_is_not_plain(name, size, data):
    info = tarfile.TarInfo(name)
    info.size = size
    block = bytearray(info.tobuf(tarfile.PAX_FORMAT))
    assert tars._plain_header(bytes(block)) == (name, size)
    block[data.draw(st.integers(0, 511))] ^= data.draw(st.integers(1, 255))
    assert tars._plain_header(bytes(block)) is None
