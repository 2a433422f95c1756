import numpy as np
import pytest
from scipy.stats import spearmanr, t
from sklearn.metrics import roc_auc_score

from seamline.stages.results import metrics
from seamline.stages.results.metrics import Labels


def test_ranks_share_ties_and_put_nulls_in_the_middle():
    values = np.array([5, 1, 5, np.nan, 9, 7, np.nan])
    tasks = np.array([0, 0, 0, 0, 2, 2, 1])
    assert metrics.centred_ranks(values, tasks).tolist() == [0.5, -1, 0.5, 0, 0.5, -0.5, 0]


@pytest.mark.parametrize("binary", [True, False])
def test_each_tasks_figure_is_the_librarys(binary):
    random = np.random.default_rng(0)
    tasks = random.integers(4, size=200)
    values = random.integers(2 if binary else 6, size=200).astype(float)
    predictor = np.round(values + random.normal(0, 2, 200))
    labels = Labels(values, tasks, binary)
    measure = roc_auc_score if binary else lambda one, other: spearmanr(one, other).statistic
    expected = [measure(values[tasks == task], predictor[tasks == task]) for task in range(4)]
    assert labels.effects([predictor])[:, 0] + labels.chance == pytest.approx(expected)


def test_direction_and_best_feature_come_from_the_other_folds():
    # The first feature is splendid in one fold and a little wrong in the rest. The second is steady.
    shares = np.array([[[0.9, 0.1], [-0.05, 0.1], [-0.05, 0.1]]])
    assert metrics.directed(shares).sum(axis=1)[0] == pytest.approx([-1.0, 0.3])
    held_out, picks = metrics.best_single(shares)
    assert picks == [1, 0, 0]
    assert held_out[0] == pytest.approx(0.1 - 0.05 - 0.05)


def test_the_interval_of_a_mean_is_students():
    effects, weights = np.array([[0.1], [0.3], [0.2], [0.5], [0.15], [0.25]]), np.ones(6)
    draws = metrics.resampled(effects, weights, np.arange(6) % 3, seed=0).sum(axis=1)[:, 0]
    figure = metrics.figure(draws, weights, (-1, 1))
    low, high = t.interval(0.95, 5, 0.25, effects.std(ddof=1) / np.sqrt(6))
    assert figure == pytest.approx({"value": 0.25, "low": low, "high": high}, abs=0.01)


@pytest.mark.parametrize("tasks", [3, 5, 12])
def test_useless_features_rarely_clear_chance(tasks):
    effects, weights = np.random.default_rng(1).normal(0, 0.1, (tasks, 400)), np.ones(tasks)
    held_out = metrics.directed(metrics.resampled(effects, weights, np.arange(tasks) % 5, seed=0)).sum(axis=1)
    figures = [metrics.figure(draws, weights, (-1, 1)) for draws in held_out.T]
    assert np.mean([figure["low"] > 0 or figure["high"] < 0 for figure in figures]) <= 0.06
