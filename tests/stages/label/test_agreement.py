import pytest

from seamline.pipeline.record import Record
from seamline.release.ratings import JUDGE, rating
from seamline.stages.label.agreement import agreement, describe_agreement, figures_of


def given(source, rater, dimension, answers):
    origin = JUDGE if source == "model" else "table"
    return [
        rating(f"u{index}", dimension, answer, source=source, origin=origin, rater=rater)
        for index, answer in enumerate(answers)
        if answer is not None
    ]


def test_the_model_is_compared_with_the_peoples_mean_on_shared_samples():
    rows = agreement(
        given("human", "Ann", "score", [1, 2, 4, 5, 3])
        + given("human", "Bo", "score", [1, 4, 4])
        + given("model", "m", "score", [2, 1, 4, 5, None, 0])
        + given("human", "Ann", "same_speaker", [True, False, True])
        + given("human", "Bo", "same_speaker", [True, False, False])
        + given("model", "m", "same_speaker", [True, True, True])
    )
    score, people, speaker, _ = rows
    # 1, 3, 4, 5 against 2, 1, 4, 5
    assert (score["n"], score["spearman"]) == (4, pytest.approx(0.8))
    assert (score["mean_absolute_difference"], score["mean_difference"]) == (0.75, -0.25)
    assert (people["first"], people["second"], people["n"]) == ("Ann", "Bo", 3)
    assert (speaker["n"], speaker["same"], speaker["kappa"]) == (2, 0.5, 0)  # the tie is left out


def described(ratings):
    describe_agreement(out := Record(), ratings, figures_of(ratings))
    return out


def test_the_card_keeps_names_as_text_and_admits_when_nothing_overlaps():
    out = described(given("human", "a", "score", [1]) + given("model", "<b>|", "score", [2]))
    assert "| &lt;b&gt;\\| | 1 | Spearman undefined" in out.card.sections["Agreement between raters"][1]
    out = described(given("human", "a", "score", [1]) + given("model", "m", "score", [None, 2]))
    assert not out.card.sections and "agreement is unknown" in out.card.caveats[0]


def test_many_raters_are_summed_up():
    crowd = [
        rating for n in range(800) for rating in given("human", f"r{n}", "score", [1, 5, 2 + 2 * (n % 2)])
    ]
    out = described(crowd)
    assert len(out.provenance.facts["agreement"]) == 45
    # The variance is 1 within one unit of three, and 3 in all.
    (overall,) = out.provenance.facts["reliability"]
    assert overall == {"dimension": "score", "raters": 800, "n": 3, "alpha": pytest.approx(8 / 9, abs=1e-3)}
    assert "| `score` | 800 | 3 | 0.89 |" in out.card.sections["Agreement between raters"][1]
