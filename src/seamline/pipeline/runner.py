"""Run a stage, and hold the parts of a builder to what they declare."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from seamline.engine.runner import Engine
from seamline.errors import InputError, SeamlineError
from seamline.fields import UID, Field
from seamline.pipeline.samples import REJECTION, Samples, release_memory
from seamline.pipeline.stage import Component, ComponentClass, Stage
from seamline.sample_types import SampleType


def with_sides(sample_type: SampleType, names: Iterable[str]) -> set[str]:
    return {name + side for name in names for side in ("", *sample_type.parts)}


def apply(stage: Stage[Any], samples: Samples, engine: Engine) -> Samples:
    """Run a stage, and return all samples with its columns, rejections and record added."""
    given, reads = samples.within(stage.on), stage.reads()
    readable = None if reads is None else frozenset({UID.name, *with_sides(stage.sample_type, reads)})
    out = stage.run(replace(given, readable=readable), engine)
    out.provenance.facts["stages"] = {stage.called(): stage.version}
    new = {column.name for column in out.columns if isinstance(column, Field)}
    if not stage.open_ended and (undeclared := new - {field.name for field in stage.writes()}):
        raise ValueError(f"the stage {stage.title} does not declare that it writes {sorted(undeclared)}")
    claimed = {name.lower() for name in new - with_sides(stage.sample_type, stage.fills)}
    if taken := [field.name for field in given.having("source") if field.name.lower() in claimed]:
        raise InputError(
            "This build writes columns of these names itself. Rename them in the source, or list them in "
            "`source.drop`:",
            taken,
        )
    late = given.late | (new - given.fields.keys() if stage.on == "selected" else set())
    given = given.plus(out.columns)
    if out.rejections:
        given = given.rejecting(out.rejections)
        if not given.table[REJECTION.name].null_count:
            kinds = Counter(given.within("found")[REJECTION]).most_common()
            raise InputError("Every candidate was rejected:", (f"{n} x {why}" for why, n in kinds))
    release_memory(len(given.table))
    return replace(given, record=samples.record.plus(out), late=late, rows=None)


def check_needs(components: Sequence[Component[Any]]) -> None:
    """Fail on every missing extra, model, key and table at once."""
    errors: dict[str, SeamlineError] = {}
    for check in dict.fromkeys(check for component in components for check in component.checks()):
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


def declared_names(classes: Sequence[ComponentClass], sample_type: SampleType) -> dict[str, ComponentClass]:
    """Each column that a builder can write, but for those that a source may give too, and who writes it."""
    return {
        field.name: owner
        for owner in classes
        for field in owner.fields(sample_type)
        if field.name not in with_sides(sample_type, owner.fills)
    }


def check_order(
    classes: Sequence[ComponentClass], running: Sequence[Component[Any]], reserved: Iterable[str]
) -> None:
    """No stage reads a column of ours before it is written, and no two declare the same one."""
    sample_type, reserved = running[0].sample_type, {name.lower() for name in reserved}
    off = [owner for owner in classes if not any(isinstance(component, owner) for component in running)]
    reasons = {
        name: f"it needs `{owner.key}` in the recipe. A source's own {name} is called source_{name}"
        for name, owner in declared_names(off, sample_type).items()
    }
    writers: dict[str, Component[Any]] = {}
    problems = []
    for component in running:
        for name in (field.name for field in component.writes()):
            source = f"comes from `{component.title}`, which runs" if component.key else "is only known"
            reasons[name] = (
                f"it {source} later in the build. Use a column of the source, or a measure of the audio"
            )
            first = writers.setdefault(name.lower(), component)
            if first is not component and name not in with_sides(sample_type, component.fills):
                problems.append(f"{component.title} and {first.title} both write {name}")
            elif not (component.fields(sample_type) or component.fills) and name.lower() in reserved:
                problems.append(f"{component.title} writes {name}, which is a name of Seamline's own")
    for component in running:
        for field in component.writes():
            reasons.pop(field.name, None)
        problems += [
            f"`{component.title}` cannot use {name}: {reasons[name]}"
            for name in component.reads() or ()
            if name in reasons
        ]
    if problems:
        raise InputError("The recipe's steps do not fit together:", problems)
