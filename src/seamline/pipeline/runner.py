"""Run a builder's stages in order, and hold each to what it declared."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import reduce
from itertools import takewhile
from typing import Any

import pyarrow as pa

from seamline.engine.runner import Engine
from seamline.errors import InputError, SeamlineError
from seamline.fields import UID, Field
from seamline.pipeline.record import Record
from seamline.pipeline.samples import REJECTION, Samples
from seamline.pipeline.stage import Build, Output, Stage

StageClass = type[Stage[Any]]


def section_of(recipe: Any, key: str | None) -> Any:
    return key and reduce(lambda section, name: getattr(section, name, None), key.split("."), recipe)


def _with_sides(stage: Stage[Any], names: Iterable[str]) -> set[str]:
    return {name + side for name in names for side in ("", *stage.sample_type.parts)}


def apply(stage: Stage[Any], samples: Samples, engine: Engine) -> Samples:
    """All the samples, with what the stage gave."""
    return _merge(stage, samples, _call(stage, samples, engine))


def _call(stage: Stage[Any], samples: Samples, engine: Engine) -> Output:
    reads = stage.reads()
    readable = None if reads is None else frozenset({UID.name, *_with_sides(stage, reads)})
    return stage.run(replace(samples.within(stage.on), readable=readable), engine)


def _merge(stage: Stage[Any], samples: Samples, out: Output) -> Samples:
    given = samples.within(stage.on)
    if stage.version > 1:
        out.facts["stages"] = {stage.called(): stage.version}
    new = {each.name for each in out.columns if isinstance(each, Field)}
    if not stage.open_ended and (undeclared := new - {each.name for each in stage.writes()}):
        raise ValueError(f"the stage {stage.title} does not declare that it writes {sorted(undeclared)}")
    claimed = {name.lower() for name in new - _with_sides(stage, stage.fills)}
    for each in given.having("source"):
        if each.name.lower() in claimed:
            given = given.renamed({each.name: (moved := given.free_name(each.name, new))})
            out.notes.append(f"The source's column {each.name} is now {moved}, beside ours of that name.")
    late = given.late | (new - given.fields.keys() if stage.on == "selected" else set())
    given = given.plus(out.columns)
    if out.rejections:
        given = given.rejecting(out.rejections)
        if not given.table[REJECTION.name].null_count:
            kinds = Counter(given.within("found")[REJECTION]).most_common()
            raise InputError("Every candidate was rejected:", (f"{n} x {why}" for why, n in kinds))
    given = given.without(out.removed) if out.removed else given
    return replace(given, record=samples.record.plus(out), late=late, rows=None)


class Pipeline:
    """One run of a builder. `samples` is what its stages have made so far."""

    def __init__(self, classes: Sequence[StageClass], build: Build, record: Record) -> None:
        self.classes, self.build = list(classes), build
        self.stages = [
            stage for each in classes for stage in each.instances(section_of(build.recipe, each.key), build)
        ]
        for stage in takewhile(lambda stage: not stage.alters_audio, self.stages):
            build.early_steps.extend(stage.early_steps())
        reserved = frozenset(name.lower() for each in classes for name in each.reserved(build.sample_type))
        self.samples, self._done = Samples(record, reserved=reserved), 0
        self._before: dict[StageClass, tuple[int, Samples]] = {}

    def prepare(self) -> None:
        """Fail on every missing extra, model, key and table at once."""
        errors: dict[str, SeamlineError] = {}
        for check in dict.fromkeys(check for stage in self.stages for check in stage.checks()):
            try:
                check()
            except SeamlineError as error:
                errors[str(error)] = error
        if len(errors) == 1:
            raise next(iter(errors.values()))
        if errors:
            worst = min(errors.values(), key=lambda error: error.exit_code)
            kind = InputError if isinstance(worst, InputError) else type(worst)
            raise kind("The build cannot start:", (text.replace("\n", "\n  ") for text in errors))
        self.check_order()

    def check_order(self) -> None:
        """No stage reads a column of ours before it is written, and no two declare the same one."""
        off = [each for each in self.classes if not any(isinstance(s, each) for s in self.stages)]
        reasons = {
            name: f"which needs `{each.key}` in the recipe"
            for each in off
            for name in each.reserved(self.build.sample_type)
        }
        writers: dict[str, Stage[Any]] = {}
        problems = []
        for stage in self.stages:
            for name in (each.name for each in stage.writes()):
                reasons[name] = f"which `{stage.title}` only writes after it"
                first = writers.setdefault(name.lower(), stage)
                if first is not stage and name not in _with_sides(stage, stage.fills):
                    problems.append(f"{stage.title} and {first.title} both write {name}")
                elif (
                    not (stage.fields(stage.sample_type) or stage.fills)
                    and name.lower() in self.samples.reserved
                ):
                    problems.append(f"{stage.title} writes {name}, which is a name of Seamline's own")
        for stage in self.stages:
            for each in stage.writes():
                reasons.pop(each.name, None)
            problems += [
                f"{stage.title} reads {n}, {reasons[n]}" for n in stage.reads() or () if n in reasons
            ]
        if problems:
            raise InputError("The recipe's steps do not fit together:", problems)

    def run(self, engine: Engine, through: StageClass | None = None) -> Samples:
        """Go on to the end, or to a stage's place in the builder."""
        wanted = self.classes[: self.classes.index(through) + 1] if through else self.classes
        while self._done < len(self.stages) and type(self.stages[self._done]) in wanted:
            stage = self.stages[self._done]
            if not self.samples.fields:  # later tables would be too large to keep
                self._before[type(stage)] = self._done, self.samples
            if (out := _call(stage, self.samples, engine)).again_from:
                self._done, self.samples = self._before[out.again_from]
            else:
                self._done, self.samples = self._done + 1, _merge(stage, self.samples, out)
            if len(self.samples.table) > 50_000:  # Arrow would keep what a stage has freed
                pa.default_memory_pool().release_unused()
        return self.samples
