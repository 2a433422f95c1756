"""What each adapter is taught. No clip of a held-out speaker comes near it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import count, cycle, islice
from typing import Any

from seamline.errors import InputError
from seamline.io.canonical import fingerprint
from seamline.models.chat.lessons import GRPO, WARM_START, Example, Lessons
from seamline.studies.probe.clips import Clip, sample, some_speakers
from seamline.studies.probe.conditions import GOLD, HEAD
from seamline.studies.probe.study import Study, Trial

STEPS = 96
_WARM_SHARE = 0.75
_CLIPS_A_STEP = 4
_VALIDATION_SPEAKERS = 3  # they choose the phase that is kept, and accuracy on one voice swings widely
_MOST_VALIDATED = 100  # clips; on a large release, the checks would take far longer than the training
# In each round of the warm start, two steps teach the question's other forms. Without `gold`, the control
# could not show that it is able to answer.
_ROUND, _ASIDES = 9, {3: GOLD, 7: HEAD}


@dataclass(frozen=True)
class Curriculum:
    study: Study
    taught: Sequence[Clip]
    validation: Sequence[Clip]
    steps: dict[str, int]  # of each phase that has any

    @property
    def record(self) -> dict[str, Any]:
        return {
            "steps": self.steps,
            "clips_a_step": _CLIPS_A_STEP,
            "labels_not_taught": sorted({*self.study.wording.choices} - {clip.label for clip in self.taught}),
            **{
                name: {"clips": len(clips), "speakers": sorted({str(clip.speaker) for clip in clips})}
                for name, clips in (("taught", self.taught), ("validation", self.validation))
            },
        }

    @property
    def plan(self) -> dict[str, Any]:
        return self.study.record | {"training": self.record}

    def lessons(self, condition: str) -> Lessons:
        """The two adapters get the same clips in the same order, and differ only in whose cues they see."""
        phases = {WARM_START: self._warm_start(condition), GRPO: self._grpo(condition)}
        return Lessons(
            self.study.wording.choices,
            {phase: list(islice(phases[phase], steps)) for phase, steps in self.steps.items()},
            [*map(_example, self.study.trials_of(self.validation, condition, range(1)))],
        )

    def _pass(self, condition: str, seed: int) -> list[Trial]:
        """Each pass has its own order of clips and, for the control, its own derangement."""
        trials = self.study.trials_of(self.taught, condition, range(seed, seed + 1))
        return sorted(trials, key=lambda lesson: fingerprint("taught", seed, lesson.clip.uid))

    def _warm_start(self, condition: str) -> Iterator[list[Example]]:
        """A batch takes the labels in turn, with one text where it can, so that it differs in the cues alone.

        In a batch drawn at random, which labels it happens to hold drowns what the cues say.
        """
        waiting: dict[str | None, list[Trial]] = {clip.label: [] for clip in self.taught}
        labels, passes = cycle(sorted(waiting, key=str)), count()
        asides = {at: name for at, name in _ASIDES.items() if name in self.study.conditions}
        for step in count():
            batch: list[Trial] = []
            for label in islice(labels, _CLIPS_A_STEP):
                if not (left := waiting[label]):
                    left += (
                        lesson for lesson in self._pass(condition, next(passes)) if lesson.clip.label == label
                    )
                alike = (
                    at for at, lesson in enumerate(left) if batch and lesson.clip.flat == batch[0].clip.flat
                )
                batch.append(left.pop(next(alike, 0)))
            form, prompt = asides.get(step % _ROUND, condition), self.study.wording.prompt
            yield [
                Example(
                    prompt(form, lesson.clip, lesson.donor, step), str(lesson.clip.label), form != condition
                )
                for lesson in batch
            ]

    def _grpo(self, condition: str) -> Iterator[list[Example]]:
        trials = (lesson for seed in count() for lesson in self._pass(condition, seed))
        while True:
            yield [*map(_example, islice(trials, _CLIPS_A_STEP))]


def _example(trial: Trial) -> Example:
    return Example(trial.prompt, str(trial.clip.label))


def make_curriculum(study: Study, steps: int | None, warm_steps: int | None) -> Curriculum:
    steps = STEPS if steps is None else steps
    warm = int(_WARM_SHARE * steps) if warm_steps is None else warm_steps
    if steps < 1 or not 0 <= warm <= steps:
        raise InputError(f"--steps must be at least 1, and --warm-steps from 0 to --steps, which is {steps}.")
    checked = some_speakers(study.training, _VALIDATION_SPEAKERS)
    taught = [clip for clip in study.training if clip.speaker not in checked]
    validation = sample([clip for clip in study.training if clip.speaker in checked], _MOST_VALIDATED)
    if min(len(taught), len(validation)) < 2:
        raise InputError(
            "--train needs speakers to learn from, others to validate on and others to test on, with at "
            f"least two clips on each side. Those not held out give {len(taught)} clips to learn from and "
            f"{len(validation)} to validate on. Add speakers, or hold out fewer."
        )
    if len({clip.label for clip in taught}) < 2:
        raise InputError(
            f"Every clip that is left to learn from has the label {taught[0].label!r}, so there is nothing "
            "to tell apart. Add speakers who have another, or hold out fewer."
        )
    phases = {WARM_START: warm, GRPO: steps - warm}
    return Curriculum(
        study, taught, validation, {name: batches for name, batches in phases.items() if batches}
    )
