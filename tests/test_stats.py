import numpy as np
import pytest
from scipy.stats import ttest_1samp
from sklearn.model_selection import GroupKFold

from seamline.stats import alpha, group_folds, kappa, mean_margin, spearman


def test_spearman_averages_ties():
    # The ranks are 1.5, 1.5, 3 and 1, 2, 3.
    assert spearman([5, 5, 9], [1, 2, 30]) == pytest.approx(3**0.5 / 2)
    assert spearman([1, 2, 3], [4, 4, 4]) is None and spearman([1, 2], [1, 2]) is None


def test_kappa_of_a_known_table():
    # 20 and 15 agree, 5 and 10 differ: 0.7 observed against 0.5 by chance.
    assert kappa("y" * 25 + "n" * 25, "y" * 20 + "n" * 5 + "y" * 10 + "n" * 15) == pytest.approx(0.4)
    assert kappa("yy", "yy") is None


def test_alpha_of_krippendorffs_own_example():
    """From "Computing Krippendorff's Alpha-Reliability" (2011): four observers and twelve units."""
    units = ["111", "2232", "3333", "3333", "2222", "1234", "4444", "1121", "2222", "555", "11", "3"]
    assert alpha(units, numeric=False) == pytest.approx(0.743, abs=5e-4)
    assert alpha([list(map(int, unit)) for unit in units], numeric=True) == pytest.approx(0.849, abs=5e-4)
    assert alpha([[1, 1], [2]], numeric=True) is None


@pytest.mark.parametrize("count", [3, 5, 9, 40])
def test_the_folds_are_group_k_folds(count):
    groups = np.array([f"g{index % count}" for index in range(200)])
    splits = GroupKFold(min(count, 5), shuffle=True, random_state=7).split(groups, groups=groups)
    for fold, (_, held_out) in enumerate(splits):
        assert np.flatnonzero(group_folds(groups, 5, 7) == fold).tolist() == held_out.tolist()


def test_equal_groups_get_the_t_interval_of_their_means():
    values = np.random.default_rng(0).random((4, 10))
    low, high = ttest_1samp(values.mean(axis=1), 0).confidence_interval()
    assert mean_margin(values.ravel(), np.repeat(range(4), 10), shares=False) == pytest.approx(
        (high - low) / 2
    )


def test_one_large_group_among_small_ones_does_not_narrow_the_interval():
    random, groups = np.random.default_rng(0), np.repeat(range(8), [200, *[10] * 7])
    draws = [random.normal(size=8)[groups] + random.normal(size=len(groups)) for _ in range(400)]
    assert np.mean([abs(draw.mean()) <= mean_margin(draw, groups, shares=False) for draw in draws]) >= 0.93
