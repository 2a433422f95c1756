"""Which columns are targets, and which may predict them.

Features are taken by their role, so a label, a truth column or a column of the user's is never one.
"""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from seamline.fields import TRUE_CONTINUOUS, TRUE_SAME_SPEAKER
from seamline.pipeline.samples import Samples

MIN_SAMPLES = 30
MIN_TASKS = 3  # one to test on, one to tune on, one to fit on
MIN_EACH_ANSWER = 10


@dataclass(frozen=True)
class Target:
    """A higher value is always the better join. `among` keeps the samples with a given value in a column."""

    name: str
    title: str
    column: str
    binary: bool = False
    among: tuple[str, object] | None = None

    def values(self, samples: Samples) -> np.ndarray:
        values = samples.numbers(self.column)
        if self.among:
            values[[value != self.among[1] for value in samples[self.among[0]]]] = np.nan
        return values


TARGETS = (
    Target("human_score", "Human score", "human_score"),
    Target("judge_score", "Judge score", "judge_score"),
    Target("imported_score", "Imported score", "score", among=("label_source", "unknown")),
    Target("true_continuous", "One continuous take", TRUE_CONTINUOUS.name, binary=True),
    Target("true_same_speaker", "Same speaker", TRUE_SAME_SPEAKER.name, binary=True),
)
# Another speaker is easy to hear, and flatters the figure for `true_continuous`.
RETAKE = Target(
    "true_continuous_same_speaker",
    "One continuous take, against retakes only",
    TRUE_CONTINUOUS.name,
    binary=True,
    among=(TRUE_SAME_SPEAKER.name, True),
)


@dataclass(frozen=True)
class Feature:
    column: str
    family: str  # "sensors", "derived" or "shortcuts"
    absolute: bool = False

    @property
    def name(self) -> str:
        return f"|{self.column}|" if self.absolute else self.column

    def values(self, samples: Samples) -> np.ndarray:
        values = samples.numbers(self.column)
        return np.abs(values) if self.absolute else values


def targets(samples: Samples) -> list[Target]:
    types = {field.name: field.type for field in samples.having("label", "truth")}
    found = [
        target
        for target in TARGETS
        if types.get(target.column) == ("boolean" if target.binary else "number")
        and not np.isnan(target.values(samples)).all()
    ]
    if (
        sum(target.binary for target in found) == 2
        and {0, 1} <= set(RETAKE.values(samples))
        and 0 in samples.numbers(TRUE_SAME_SPEAKER.name)
    ):
        found.append(RETAKE)
    return found


def features(samples: Samples) -> list[Feature]:
    return [
        Feature(field.name, "sensors" if field.role == "sensor" else "derived", absolute)
        for field in samples.having("sensor", "derived")
        for absolute in ((False, True) if field.difference else (False,))
    ]


def comparable(values: np.ndarray, tasks: np.ndarray) -> np.ndarray:
    """The labelled samples whose task holds more than one value: the others can be ranked against nothing."""
    seen = defaultdict(set)
    labelled = ~np.isnan(values)
    for task, value in zip(tasks[labelled].tolist(), values[labelled].tolist(), strict=True):
        seen[task].add(value)
    varied = [task for task, distinct in seen.items() if len(distinct) > 1]
    return np.asarray(labelled & np.isin(tasks, varied))


def shortage(target: Target, values: np.ndarray, tasks: np.ndarray) -> str | None:
    """Why no figure can be given, if none can."""
    labelled, kept = ~np.isnan(values), comparable(values, tasks)
    varied = len(np.unique(tasks[kept]))
    if labelled.sum() < MIN_SAMPLES:
        return f"Too few samples: {labelled.sum()} with a value, and the analysis needs {MIN_SAMPLES}."
    if np.ptp(values[labelled]) == 0:
        return "Every sample has the same value, so there is nothing to predict."
    if (count := len(np.unique(tasks[labelled]))) < MIN_TASKS:
        return (
            f"Too few groups: the samples with a value lie in {count} task{'s' * (count > 1)}, and holding "
            f"tasks out needs {MIN_TASKS}. Give the samples a task for each scene or group of speakers."
        )
    if varied < MIN_TASKS:
        return (
            f"Too few groups: the value varies within {varied} of the {count} tasks, and the analysis needs "
            f"{MIN_TASKS}. A value that only follows the task says nothing about joins."
        )
    if kept.sum() < MIN_SAMPLES:
        return (
            f"Too few samples: {kept.sum()} in tasks where the value varies, "
            f"and the analysis needs {MIN_SAMPLES}."
        )
    if target.binary and (rarer := int(min(values[kept].sum(), (1 - values[kept]).sum()))) < MIN_EACH_ANSWER:
        return f"Too few samples: {rarer} with the rarer answer, and the analysis needs {MIN_EACH_ANSWER}."
    return None
