"""Training and its figures, on vectors whose truth is known."""

import numpy as np
import pytest

from seamline.fields import Field
from seamline.studies.heads.evaluation import evaluate, figures, fit_head, interval, remarks
from seamline.studies.heads.examples import Examples, connected


def examples(vectors, targets, groups, classes=None, ordered=False):
    field = Field("y", "number", "")
    return Examples(
        field, "y", "g", "part", vectors, targets, groups, classes, ordered, 0, np.zeros(len(targets), bool)
    )


def test_a_head_learns_what_no_linear_model_can_in_the_targets_own_units():
    vectors = np.random.default_rng(0).standard_normal((240, 3))
    targets = 500 + 100 * np.abs(vectors[:, 0])
    result = evaluate(examples(0.3 + vectors / 1000, targets, np.arange(240) % 3), 0)
    assert result["pearson"] > 0.95 and result["mae"] < 20
    assert result["baselines"]["linear"]["mae"] > 40 < result["baselines"]["constant"]["mae"]
    assert result["interval_95"][0] <= result["mae"] <= result["interval_95"][1]


def test_a_label_that_only_the_group_gives_away_is_not_learnt():
    groups = np.arange(60) % 3
    result = evaluate(examples(np.eye(3)[groups], groups, groups, ["a", "b", "c"]), 0)
    assert result["accuracy"] == result["baselines"]["linear"]["accuracy"] == 0
    assert "It does not beat the constant baseline." in remarks(result)


def test_on_noise_the_best_checkpoint_has_not_memorised_and_the_seed_repeats_it():
    random = np.random.default_rng(1)
    noise = examples(random.standard_normal((60, 100)), random.standard_normal(60), np.arange(60) % 3)
    head = fit_head(noise, slice(None), 5)
    assert np.abs(head(noise.vectors)[:, 0] - noise.targets).mean() > 0.5
    again = fit_head(noise, slice(None), 5)
    assert all(np.array_equal(value, again.tensors[name]) for name, value in head.tensors.items())


def test_figures():
    truth, predicted = np.array([0, 1, 2, 3]), np.array([0, 2, 0, 3])
    assert figures(examples(None, truth, None, [0, 1, 2, 3], True), predicted) == {
        "accuracy": 0.5,
        "within_1": 0.75,
    }
    pearson = 3.5 / (5 * 6.75) ** 0.5
    assert figures(examples(None, truth, None), predicted) == pytest.approx({"mae": 0.75, "pearson": pearson})


@pytest.mark.parametrize("count", [3, 4, 6, 20])
@pytest.mark.parametrize("classes", [["a", "b"], None])
def test_the_interval_covers_the_figure_of_new_groups_19_times_in_20(count, classes):
    random, covered = np.random.default_rng(count), []
    for _ in range(400):
        groups = np.repeat(np.arange(count), random.integers(15, 60, count))
        if classes:  # groups' accuracies around 0.8
            errors, truth = random.random(len(groups)) > random.beta(16, 4, count)[groups], 0.8
        else:
            errors, truth = random.exponential(random.gamma(16, 1 / 16, count)[groups]), 1
        low, high = interval(examples(None, np.zeros(len(groups)), groups, classes), errors)
        covered.append(low <= truth <= high)
    assert 0.92 <= np.mean(covered) <= 0.99


def test_a_perfect_score_is_not_certainty():
    right = np.zeros(60)
    assert interval(examples(None, right, np.arange(60) % 3, ["a", "b"]), right) == pytest.approx(
        [0.951, 1], abs=1e-3
    )


def test_groups_that_share_an_example_are_one():
    assert connected([{"a", "b"}, {"c", "d"}, {"e"}, {"b", "c"}, {"d"}, {"e", "f"}]) == [0, 0, 1, 0, 0, 1]
