import json
from pathlib import Path

import pytest

import seamline
import support
from seamline.release import format
from seamline.stages.join import JoinSettings
from seamline.stages.select.split import SplitSettings
from seamline.stages.select.stage import SelectSettings

KEPT = Path(__file__).with_name("kept") / "format-1"


def bounds(model, key):
    schema = model.model_json_schema()["properties"][key]
    number = next(
        (option for option in schema.get("anyOf", [schema]) if option["type"] in ("number", "integer")), {}
    )
    step = 1 if number.get("type") == "integer" else 1e-12
    low = number.get("minimum", number.get("exclusiveMinimum", -float("inf")) + step)
    return low, number.get("maximum", number.get("exclusiveMaximum", float("inf")) - step)


@pytest.mark.parametrize(
    ("settings", "record"),
    [(JoinSettings, format.Join), (SelectSettings, format.Select), (SplitSettings, format.SplitBy)],
)
def test_the_format_takes_every_number_that_a_recipe_may_give(settings, record):
    for key in record.model_fields:
        (low, high), (least, most) = bounds(settings, key), bounds(record, key)
        assert least <= low and high <= most, key


@pytest.mark.parametrize("builder", ["clips", "transitions"])
def test_the_provenance_is_written_as_it_is_read(builder):
    stored = json.loads((KEPT / builder / "provenance.json").read_bytes())
    assert format.Provenance(**stored).as_json() == stored


def test_the_most_buckets_verify(tmp_path):
    release = support.small_release(tmp_path, 2, select={"buckets": 101})
    assert seamline.verify(release, deep=True).samples == 2


def test_a_build_writes_nothing_that_verify_would_refuse(tmp_path, monkeypatch):
    monkeypatch.setattr("seamline.release.parsing.documents.MAX_TEXT_BYTES", 1_000)
    with pytest.raises(seamline.CheckFailed, match=r"(?s)would fail `seamline verify`.*absurd size"):
        support.small_release(tmp_path, 2)
    assert not (tmp_path / "out").exists()
