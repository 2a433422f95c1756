"""Features of the path that a join traces through embedding space. They need the nine vectors and numpy."""

from itertools import pairwise

import numpy as np

from seamline.fields import Field, Row, in_role

ROWS = ("w0", "w1", "w2", "w3", "w4", "w5", "e_A", "e_B", "e_boundary")


def _cosine(name: str, first: str, second: str) -> Field:
    return Field(name, "number", f"Cosine of the embeddings {first} and {second}.", None, -1, 1)


FIELDS = in_role(
    "derived",
    _cosine("cos_AB", "e_A", "e_B"),
    _cosine("cos_w0_w5", "w0", "w5"),
    _cosine("cos_bound_A", "e_boundary", "e_A"),
    _cosine("cos_bound_B", "e_boundary", "e_B"),
    Field("bound_off_mid", "number", "1 minus the cosine between e_boundary and (e_A + e_B).", None, 0, 2),
    *(Field(f"step{k}", "number", f"1 minus the cosine of w{k} and w{k + 1}.", None, 0, 2) for k in range(5)),
    Field("step_max", "number", "The largest of step0 to step4.", None, 0, 2),
    Field("step_mean", "number", "The mean of step0 to step4.", None, 0, 2),
    Field("step_std", "number", "The population standard deviation of step0 to step4.", None, 0, 1),
    Field("step_range", "number", "The largest of step0 to step4 minus the smallest.", None, 0, 2),
    Field("step_concentration", "number", "step_max divided by traj_total; null if that is 0.", None, 0, 1),
    Field(
        "curvature",
        "number",
        "The mean angle by which the path of embeddings from w0 to w5 turns at each step.",
        "rad",
        0,
        3.1416,
    ),
    Field("traj_total", "number", "The sum of step0 to step4.", None, 0, 10),
)


def _length(vector: np.ndarray) -> float:
    return float(np.sqrt(np.square(vector).sum()))


def _distance(first: np.ndarray, second: np.ndarray) -> float:
    """1 minus the cosine, as half the squared chord: exactly 0 for equal vectors, precise for near ones."""
    return min(2.0, float(np.square(first / _length(first) - second / _length(second)).sum()) / 2)


def cosine(first: np.ndarray, second: np.ndarray) -> float | None:
    """None where a vector has no direction."""
    if not (first.any() and second.any()):
        return None
    return 1 - _distance(first.astype(np.float64), second.astype(np.float64))


def _angle(first: np.ndarray, second: np.ndarray) -> float:
    return float(2 * np.arcsin(np.sqrt(_distance(first, second) / 2)))


def derived_features(nine: np.ndarray) -> Row:
    """Compute the features from the stored float32 vectors, so that an auditor gets the same."""
    *windows, a, b, boundary = nine.astype(np.float64)
    steps = [_distance(first, second) for first, second in pairwise(windows)]
    moves = [second - first for first, second in pairwise(windows)]
    angles = [_angle(first, second) for first, second in pairwise(moves) if first.any() and second.any()]
    total = sum(steps)
    return {
        "cos_AB": cosine(a, b),
        "cos_w0_w5": cosine(windows[0], windows[5]),
        "cos_bound_A": cosine(boundary, a),
        "cos_bound_B": cosine(boundary, b),
        "bound_off_mid": _distance(boundary, a + b) if (a + b).any() else None,
        **{f"step{k}": step for k, step in enumerate(steps)},
        "step_max": max(steps),
        "step_mean": total / len(steps),
        "step_std": float(np.std(steps)),
        "step_range": max(steps) - min(steps),
        "step_concentration": max(steps) / total if total else None,
        "curvature": float(np.mean(angles)) if angles else None,
        "traj_total": total,
    }
