import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from seamline.stages.measure.derived import FIELDS, derived_features


def on_circle(*degrees):
    return np.array(
        [[math.cos(math.radians(angle)), math.sin(math.radians(angle))] for angle in degrees], "f4"
    )


def cos(degrees):
    return math.cos(math.radians(degrees))


def test_every_feature_of_a_path_on_a_circle():
    steps = [1 - cos(angle) for angle in (10, 10, 60, 10, 30)]
    mean = sum(steps) / 5
    assert derived_features(on_circle(0, 10, 20, 80, 90, 120, 0, 90, 75)) == pytest.approx(
        {
            "cos_AB": 0,
            "cos_w0_w5": -0.5,
            "cos_bound_A": cos(75),
            "cos_bound_B": cos(15),
            "bound_off_mid": 1 - cos(30),
            **{f"step{k}": step for k, step in enumerate(steps)},
            "step_max": 0.5,
            "step_mean": mean,
            "step_std": math.sqrt(sum((step - mean) ** 2 for step in steps) / 5),
            "step_range": 0.5 - steps[0],
            "step_concentration": 0.5 / sum(steps),
            "curvature": math.radians((10 + 35 + 35 + 20) / 4),  # two chords turn by half their two arcs
            "traj_total": sum(steps),
        },
        abs=1e-6,
    )


def test_a_cut_has_all_its_movement_in_one_step():
    row = derived_features(on_circle(7, 7, 7, 50, 50, 50, 7, 50, 20))
    assert (row["step_concentration"], row["step0"], row["curvature"]) == (1, 0, None)


def test_no_movement_has_no_concentration_and_opposite_parts_no_middle():
    nine = on_circle(*[33] * 9)
    nine[7] *= -1
    row = derived_features(nine)
    assert (row["traj_total"], row["step_concentration"], row["bound_off_mid"]) == (0, None, None)


def test_a_tiny_step_keeps_its_digits():
    step = derived_features(on_circle(40, 40.05, 41, 42, 43, 44, 0, 1, 2))["step0"]
    assert step == pytest.approx(1 - cos(0.05), rel=1e-3)


@given(st.integers(0, 2**32), st.integers(1, 20))
def test_features_stay_in_their_declared_ranges(seed, width):
    nine = np.random.default_rng(seed).standard_normal((9, width))
    row = derived_features((nine / np.linalg.norm(nine, axis=1, keepdims=True)).astype("f4"))
    assert list(row) == [field.name for field in FIELDS]
    assert all(row[f.name] is None or f.minimum <= row[f.name] <= f.maximum for f in FIELDS)
