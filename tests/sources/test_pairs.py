"""The splits that a table of pairs gives."""

import pytest
import yaml

import seamline
from support import build, write_csv, write_pairs


def splits_of(release, column="split"):
    return [row[column] for row in sorted(seamline.open_release(release), key=lambda row: row["uid"])]


@pytest.fixture
def table(tmp_path):
    rows = write_pairs(tmp_path, 3, seconds=0.5)
    cells = ("Train", "test", "")
    write_csv(tmp_path / "pairs.csv", [row | {"Split": cell} for row, cell in zip(rows, cells, strict=True)])


def test_a_tables_splits_are_kept_and_build_again(tmp_path, table):
    digest, out = build(tmp_path)["digest"], tmp_path / "out"
    assert splits_of(out) == ["train", "test", "unassigned"]
    seamline.verify(out, deep=True, sources=tmp_path)
    options = {"output": tmp_path / "again", "sources": tmp_path, "workers": 1}
    assert seamline.build(out / "recipe.yaml", **options)["digest"] == digest
    # The recipe of a release that ignored the column does not name it.
    recipe = yaml.safe_load((out / "recipe.yaml").read_text())
    del recipe["source"]["columns"]
    (out / "recipe.yaml").write_text(yaml.safe_dump(recipe))
    seamline.build(out / "recipe.yaml", **options)
    assert splits_of(tmp_path / "again") == ["train"] * 3


def test_the_recipe_can_turn_them_off(tmp_path, table):
    build(tmp_path, source={"columns": {"split": None}})
    assert splits_of(tmp_path / "out") == ["train"] * 3
    assert splits_of(tmp_path / "out", "source_Split") == ["Train", "test", None]
