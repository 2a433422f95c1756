import json
from pathlib import Path

import numpy as np
import pytest

import seamline
from seamline.seams.detector.model import SHIPPED, load

# Never regenerate them. Their networks are tiny and random, and they predict a rating.
KEPT = Path(__file__).with_name("kept") / "detector-v1.json"


def voice(hertz, seed):
    time = np.arange(24_000) / 16_000
    buzz = sum(np.sin(2 * np.pi * k * hertz * (time + 0.03 * time**2)) / k for k in range(1, 25))
    return 0.1 * buzz * np.sin(11 * time) ** 2 + np.random.RandomState(seed).normal(0, 0.002, len(time))


def score(model):
    return seamline.score(voice(120, 0), 0.6 * voice(170, 1), sample_rate=16_000, model=model)


@pytest.mark.parametrize("version", [1, 3])
def test_a_kept_detector_still_gives_its_scores(version):
    """If a change to a cue fails this, users' detectors would be wrong too: it needs a new format version."""
    result = score(KEPT.with_name(f"detector-v{version}.json"))
    expected = json.loads(KEPT.with_name(f"result-v{version}.json").read_bytes())
    for key in ("p_edit", "predicted", "cues"):
        assert result[key] == pytest.approx(expected[key], abs=0.01)


@pytest.mark.parametrize("path", [KEPT, SHIPPED])
def test_saving_loses_nothing(path):
    assert load(path).to_bytes() == path.read_bytes()


DAMAGE = {
    "no cue": lambda model: model["networks"].pop("pitch"),
    "other cues": lambda model: model["networks"]["seam"]["per_band"][0]["weights"].pop(),
    "layers that do not fit": lambda model: model["networks"]["pace"]["overall"][1]["weights"].pop(),
    "no layers": lambda model: model["networks"]["pace"]["overall"].clear(),
    "short calibration": lambda model: model["calibration"]["weights"].pop(),
    "NaN": lambda model: model["calibration"].update(bias=float("nan")),
    "text": lambda model: model["prediction"].update(limits="wide"),
    "another format": lambda model: model.update(format="heads"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_detector_is_refused_by_name(damage, tmp_path):
    model = json.loads(KEPT.read_bytes())
    DAMAGE[damage](model)
    (tmp_path / "mine.json").write_text(json.dumps(model))
    with pytest.raises(seamline.InputError, match=r"mine\.json is not a whole detector"):
        score(tmp_path / "mine.json")


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff\xfe\x00", KEPT.read_bytes()[:500]], ids=len)
def test_other_files_are_refused(content, tmp_path):
    (tmp_path / "mine.json").write_bytes(content)
    with pytest.raises(seamline.InputError, match="not a whole detector"):
        score(tmp_path / "mine.json")


@pytest.mark.parametrize(("version", "remedy"), [(4, "upgrade Seamline"), (2, "Fit the detector again")])
def test_an_unknown_format_names_the_remedy(tmp_path, version, remedy):
    (tmp_path / "mine.json").write_text(
        json.dumps({"format": "seamline-detector", "format_version": version})
    )
    with pytest.raises(seamline.InputError, match=rf"mine\.json has format version {version}.*{remedy}"):
        score(tmp_path / "mine.json")
