import numpy as np
import pytest
from sklearn.linear_model import Ridge
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from seamline.stages.results import ridge
from seamline.stages.results.metrics import Labels

TASKS = np.arange(120) % 6
FOLDS = np.array([0, 1, 2, 3, 0, 1])
WIDTH = 20


def made():
    random = np.random.default_rng(0)
    inputs = random.normal(size=(120, WIDTH)) * random.uniform(0.001, 50, WIDTH) + TASKS[:, None]
    return inputs, inputs[:, 0] / inputs[:, 0].std() + random.normal(size=120) + 3 * TASKS


def fit(inputs, values):
    labels, families = Labels(values, TASKS, binary=False), np.array(["f"] * WIDTH)
    return ridge.out_of_fold(inputs.__getitem__, families, {"m": ["f"]}, labels, FOLDS, seed=0)["m"]


def test_it_is_scikit_learns_nested_search():
    inputs, values = made()
    fitted = fit(inputs, values)
    x, y = (
        matrix - np.array([matrix[task == TASKS].mean(axis=0) for task in TASKS])
        for matrix in (inputs, values)
    )

    class PerSample(Ridge):
        def fit(self, x, y):
            self.coef_, self.intercept_ = Ridge(self.alpha * WIDTH * len(x)).fit(x, y).coef_, 0
            return self

    for fold in range(4):
        train = FOLDS[TASKS] != fold
        search = GridSearchCV(
            make_pipeline(StandardScaler(with_mean=False), PerSample()),
            {"persample__alpha": ridge.PENALTIES},
            scoring=lambda model, x, y: -mean_squared_error(y, model.predict(x)) * len(y),
            cv=LeaveOneGroupOut(),
        ).fit(x[train], y[train], groups=FOLDS[TASKS][train])
        assert fitted.penalties[fold] == search.best_params_["persample__alpha"]
        assert fitted.predictions[~train] == pytest.approx(search.predict(inputs[~train]), abs=1e-6)


def test_a_folds_own_labels_never_reach_its_predictions():
    inputs, values = made()
    held_out = FOLDS[TASKS] == 2
    before, after = fit(inputs, values), fit(inputs, np.where(held_out, -10 * values, values))
    assert (before.predictions[held_out] == after.predictions[held_out]).all()
    assert (before.predictions[~held_out] != after.predictions[~held_out]).all()


def test_a_null_takes_its_own_tasks_mean():
    values, tasks = np.array([1, np.nan, 3, 10, np.nan, np.nan]), np.array([0, 0, 0, 1, 1, 2])
    assert ridge.filled(values, tasks).tolist() == [1, 2, 3, 10, 10, 0]
