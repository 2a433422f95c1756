import json

import pytest

import planted
from seamline.builders.recipe import Recipe
from seamline.errors import CheckFailed, InputError
from seamline.pipeline.samples import REJECTION
from seamline.sample_types import CLIPS
from seamline.stages.gates.separation import SeparationGate, SeparationSettings, contrast

PLAIN = {
    "f0_median_hz": 100.0,
    "rms_db": -20.0,
    "words_per_min": 150.0,
    "pause_count": 0,
    "delivery": "plain",
}


def meant(intent, **figures):
    return PLAIN | figures | {"delivery": "other", "delivery_intent": json.dumps(intent)}


def clips_of(*rows):
    rows = [PLAIN | {"uid": f"u{at}", "text_group": "t", "speaker": "s"} | row for at, row in enumerate(rows)]
    return planted.table(CLIPS, rows)


@pytest.mark.parametrize(
    ("other", "margins"),
    [
        (meant({"f0_median_hz": "higher"}, f0_median_hz=200.0), 12 / 1.5),
        (meant({"f0_median_hz": "lower"}, f0_median_hz=200.0), -12 / 1.5),
        (meant({"words_per_min": "lower"}, words_per_min=100.0), 50 / 12),
        (meant({"rms_db": "higher", "pause_count": "higher"}, rms_db=-14.0), 0),  # each one must show
        (meant({"rms_db": "higher"}, f0_median_hz=300.0), 0),  # a difference, but not the intended one
        (meant({"f0_median_hz": "higher"}, f0_median_hz=None), 0),
        (meant({}, rms_db=-26.0), 2),
        (meant({}, pause_count=3), 0),
    ],
)
def test_contrast_in_margins_whichever_comes_first(other, margins):
    assert contrast(other, PLAIN, SeparationSettings())[0] == pytest.approx(margins)
    assert contrast(PLAIN, other, SeparationSettings())[0] == pytest.approx(margins)


def test_two_takes_of_the_same_settings_differ_only_by_chance():
    same = {"delivery_fingerprint": "abc"}
    assert contrast(meant({}, rms_db=-10.0) | same, PLAIN | same, SeparationSettings())[0] == 0


def test_only_one_speakers_deliveries_of_one_text_are_compared():
    loud = {"delivery": "loud", "rms_db": -14.0}
    samples = clips_of(
        {},
        {},
        loud,
        {"speaker": "z"},
        loud | {"speaker": "z", "rms_db": -19.0},
        loud | {"text_group": "alone"},
    )
    samples = planted.run(
        samples, SeparationGate, SeparationSettings(expect={"loud": {"rms_db": "higher"}}, max_rejected=0.4)
    )
    assert samples["separation"] == [2, 2, 2, 1 / 3, 1 / 3, None]
    assert samples.within("candidates")["uid"] == ["u0", "u1", "u2", "u5"]
    assert samples[REJECTION][4] == "separation: loud against plain (u3): rms_db +1.0 dB (needs +3)"
    assert samples.record.provenance.facts["gates"]["separation"] == {
        "checked": 5,
        "rejected": 2,
        "without_partner": 1,
    }


def test_a_margin_is_a_setting_and_losing_everything_fails_whatever_the_limit():
    rows = {}, {"delivery": "loud", "rms_db": -19.0}
    planted.run(clips_of(*rows), SeparationGate, SeparationSettings(margins={"rms_db": 1}))
    with pytest.raises(CheckFailed, match="2 of 2 samples, which leaves none"):
        planted.run(clips_of(*rows), SeparationGate, SeparationSettings(max_rejected=1))


@pytest.mark.parametrize(
    ("rows", "expect", "message"),
    [
        ([{"delivery": None}], {}, "delivery: emotion"),
        ([{}, {}], {}, "nothing to compare"),
        ([{}], {"plian": {"rms_db": "lower"}}, "There are: plain.\n  - plian"),
    ],
)
def test_a_gate_that_could_not_fail_is_refused(rows, expect, message):
    with pytest.raises(InputError, match=message):
        planted.run(clips_of(*rows), SeparationGate, SeparationSettings(expect=expect))


def test_a_gate_named_with_no_settings_is_on():
    source = {"kind": "recordings", "path": ".", "license": "mit"}
    recipe = {
        "name": "a",
        "builder": "clips",
        "license": "mit",
        "source": source,
        "gates": {"separation": None},
    }
    gates = Recipe.model_validate(recipe | {"gates": {"separation": None}}).gates
    assert (gates.separation, gates.fidelity) == (SeparationSettings(), None)
