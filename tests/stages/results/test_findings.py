import pytest

from seamline.stages.results.findings import with_findings

ABOVE = {"value": 0.73, "low": 0.51, "high": 0.95}
ACROSS = {"value": 0.73, "low": 0.44, "high": 1.0}
NEAR = {"value": 0.55, "low": 0.52, "high": 0.58}
NO_GAIN = {"value": 0, "low": -0.1, "high": 0.1}


def findings(model=ABOVE, feature=ABOVE, shortcut=NEAR, top=None, others=()):
    def rows(first):
        return [{"name": "spk_sim", "figure": first}, {"name": "proxy", "figure": NEAR}]

    def best(figure):
        return {"chosen": {"spk_sim": 2, "proxy": 1}, "figure": figure}

    return with_findings(
        {
            "metric": "auc",
            "chance": 0.5,
            "models": [*others, {"name": "all" if others else "sensors", "figure": model, "gain": NO_GAIN}],
            "best_feature": best(feature),
            "features": rows(top or feature),
            "hypothesis": {"figure": None},
            "shortcuts": {"figure": NEAR, "best_feature": best(shortcut), "features": rows(top or shortcut)},
        }
    )


@pytest.mark.parametrize(
    ("model", "feature", "opening"),
    [
        (ABOVE, ACROSS, "Predictable without listening. The sensor model reaches AUC 0.73 (0.51 to 0.95)"),
        (ACROSS, ABOVE, "The best single feature beats chance, but the model is not shown to."),
        (ACROSS, ACROSS, "Not shown to be predictable"),
    ],
)
def test_the_words_follow_the_intervals(model, feature, opening):
    assert findings(model, feature)["statement"].startswith(opening)


@pytest.mark.parametrize(
    ("figure", "verdict"), [(NEAR, "near_chance"), (ACROSS, "unclear"), (ABOVE, "found")]
)
def test_one_cue_alone_can_be_a_shortcut(figure, verdict):
    assert findings(shortcut=figure)["shortcuts"]["verdict"] == verdict


def test_a_figure_of_several_features_has_no_name_and_hindsight_is_explained_in_place():
    found = findings(feature=NEAR, top=ABOVE)
    for statement in (found["statement"], found["shortcuts"]["statement"]):
        before, after = statement.split(" With hindsight, ")
        assert "(picked afresh for each fold)" in before and "0.55 (0.52 to 0.58)" in before
        assert "spk_sim" not in before
        assert after.startswith(
            "spk_sim gives 0.73 (0.51 to 0.95). But the highest of 2 figures is partly luck"
        )
    assert found["shortcuts"]["statement"].startswith("The shortcut check is near chance.")
    assert "hindsight" not in findings()["statement"]


def test_the_words_do_not_clash_with_the_figures_beside_them():
    low = findings(shortcut={"value": 0.21, "low": 0.0, "high": 0.5})["shortcuts"]
    assert low["verdict"] == "near_chance"
    assert low["statement"].startswith("The shortcut check is no better than chance.")
    assert "below chance means no signal" in low["statement"]
    narrow = findings(model=ABOVE | {"low": 0.503})["statement"]
    assert narrow.startswith("Predictable without listening, but only just. ") and "(0.50 to 0.95)" in narrow


def test_a_high_figure_under_not_shown_is_explained_in_place():
    others = [{"name": "sensors", "figure": ACROSS}, {"name": "derived", "figure": ABOVE}]
    assert findings(ACROSS, ACROSS, others=others)["statement"].startswith(
        "Not shown to be predictable without listening. The full model reaches AUC 0.73 (0.44 to 1.00), but "
        "that interval is not above chance (0.5). The derived features alone give 0.73 (0.51 to 0.95), but "
        "the verdict rests on the full model"
    )
    assert "alone give" not in findings(ACROSS, ACROSS, others=others[:1])["statement"]
    assert "alone give" not in findings(others=others)["statement"]
