"""A version that follows one whose pitch came from another tracker."""

import pytest

import seamline
from seamline.audio import pitch
from seamline.stages.measure.prosody import MeasureProsody

KEYS = {"builder": "clips", "select": {"by": "f0_median_hz", "buckets": 2}}


def told(version):
    return "another pitch tracker" in (version["folder"] / "README.md").read_text(encoding="utf-8")


def pitched(rows):
    return {row["uid"]: (row["f0_median_hz"], row["cues"], row["bucket"]) for row in rows}


def test_no_figure_of_the_old_tracker_reaches_the_next_version(dataset):
    for speaker in (0, 1):
        dataset.add(speaker, 3)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(MeasureProsody, "version", 1)
        patch.setattr(pitch, "track", lambda *given, track=pitch.track: 2 * track(*given))
        first = dataset.build(**KEYS)
        old_second = dataset.build(previous="v1", **KEYS)
    afresh = pitched(dataset.build(**KEYS)["rows"].values())
    assert afresh != pitched(first["rows"].values()) and not told(old_second)

    second = dataset.build(previous="v1", **KEYS)
    assert pitched(second["rows"].values()) == afresh and told(second)
    assert dataset.again(second) == second["digest"]
    dataset.again(old_second)  # its inputs/ hold the old tracker's statistics
    assert pitched(seamline.open_release(dataset.folder / "again")) == afresh
    for release in (old_second, second):
        assert seamline.verify(release["folder"], deep=True, previous=first["folder"]).samples == 6

    dataset.add(2, 3)
    third = dataset.build(previous=second["folder"].name, **KEYS)
    assert pitched(third["rows"].values()).items() > afresh.items() and not told(third)
    assert seamline.verify(third["folder"], previous=second["folder"]).samples == 9
