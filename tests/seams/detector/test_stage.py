import json

import pytest

import seamline
from seamline.seams.detector import model
from seamline.seams.detector.stage import Detect
from support import build, cli, write_pairs


def test_p_edit_is_in_the_release_the_card_and_the_report_and_steers_nothing(tmp_path):
    write_pairs(tmp_path, 9)
    build(tmp_path, select={"count": 6})
    without = list(seamline.open_release(tmp_path / "out"))
    build(tmp_path, select={"count": 6}, detector={})
    release = seamline.open_release(tmp_path / "out")
    assert [(row["uid"], row["proxy"]) for row in release] == [(row["uid"], row["proxy"]) for row in without]
    assert "p_edit" not in without[0]
    for row in release:
        parts = (release.audio(row["uid"], column) for column in ("partA", "partB"))
        assert row["p_edit"] == pytest.approx(seamline.score(*parts)["p_edit"], abs=1e-4)
    assert "It was fitted on " in (tmp_path / "out/README.md").read_text("utf-8")
    assert '"p_edit"' in (tmp_path / "out/report/index.html").read_text("utf-8")
    assert "p_edit" not in json.loads((tmp_path / "out/provenance.json").read_bytes())["selected_on"]
    assert cli("verify", tmp_path / "out", "--deep").code == 0


def test_selection_cannot_be_told_to_use_it(tmp_path):
    write_pairs(tmp_path, 4)
    with pytest.raises(seamline.InputError, match="p_edit"):
        build(tmp_path, detector={}, select={"count": 2, "weights": {"p_edit": 1}})


def test_other_weights_are_another_version_of_the_stage():
    # Otherwise `verify --deep` would hold today's scores against an older release.
    assert {2: "f2f3139b6833c16e"}[Detect.version] == model.version()
