import numpy as np
import pytest
from scipy.signal import lfilter

import planted
from planted import RATE, analyse
from seamline.engine.runner import Engine
from seamline.fields import TRUE_CONTINUOUS
from seamline.stages.results import shortcuts


def hum(random, frames):
    """Noise smooth enough that a sample tells the next, and forgetful enough that 10 ms tell nothing."""
    sound = lfilter([1], [1, -1.6, 0.64], random.normal(size=frames + 100))[100:]
    return 0.1 * sound / sound.std()


def with_parts(samples, engine, pairs):
    rows = [planted.parts(engine.store, a, b) for a, b in pairs]
    for column in rows[0]:
        samples = planted.fill(samples, column, [row[column] for row in rows])
    return samples


def checked(tmp_path, cut):
    """The shortcut check on pairs that `cut(random, continuous)` makes."""
    engine, random = Engine(tmp_path, workers=1), np.random.default_rng(0)
    continuous = [index >= 80 for index in range(160)]
    samples = planted.fill(planted.joins(engine.store, 160), TRUE_CONTINUOUS, continuous)
    samples = with_parts(samples, engine, [cut(random, truth) for truth in continuous])
    return analyse(samples, engine)["targets"][0]["shortcuts"]


def with_gap(gap):
    def cut(random, continuous):
        take = hum(random, 1600 + gap)
        return take[:800], take[800 + gap :] if continuous else hum(random, 800)

    return cut


def test_adjacent_samples_give_a_take_away(tmp_path):
    check = checked(tmp_path, with_gap(0))
    assert check["verdict"] == "found"
    assert {feature["name"] for feature in check["features"][:2]} == {"sample_residual", "sample_jump"}
    assert check["figure"]["value"] > 0.85


def test_ten_dropped_milliseconds_do_not(tmp_path):
    assert checked(tmp_path, with_gap(RATE // 100))["verdict"] == "near_chance"


def test_matching_lengths_give_a_take_away(tmp_path):
    def cut(random, continuous):
        a, b = random.integers(400, 1600, size=2)
        return hum(random, a), hum(random, a if continuous else b)

    check = checked(tmp_path, cut)
    assert (check["verdict"], check["best_feature"]["chosen"]) == ("found", {"duration_mismatch": 5})


def test_silence_is_measured_from_the_cut_on_each_side(tmp_path):
    engine = Engine(tmp_path, workers=1)
    tone = 0.2 * np.sin(np.arange(RATE))
    a, b = np.r_[np.zeros(80), tone, np.zeros(RATE // 5)], np.r_[np.zeros(RATE), tone]
    samples = with_parts(planted.joins(engine.store, 1), engine, [(a, b)])
    found = {name: values[0] for name, values in shortcuts.measure(samples, engine).items()}
    assert found == pytest.approx(
        {
            "duration_A": 1.21,
            "duration_B": 2,
            "duration_total": 3.21,
            "duration_mismatch": 0.502527,
            "window_length": 1.21,
            "silence_A": 0.2,
            "silence_B": 0.5,
            "silence_total": 0.7,
            "silence_mismatch": 0.3,
            "sample_jump": 0.5,
            "sample_residual": 0.5,
        }
    )
    assert found.keys() == shortcuts.MEANINGS.keys()


def test_the_shortest_part_that_a_release_can_hold_is_measured():
    a, b = np.random.default_rng(0).normal(size=(2, 80))  # 20 ms at 4 kHz
    assert all(0 <= rank <= 1 for rank in shortcuts.continuity(a, b))
