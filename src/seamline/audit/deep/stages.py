"""Sort the checks that a builder's components name into those that can run, and say why the others cannot."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import pydantic

from seamline.audit.deep.rerun import Rerun, changed_steps
from seamline.builders.build import Builder
from seamline.pipeline.checks import (
    AudioCheck,
    CannotCheck,
    CustomCheck,
    DeepEvidence,
    NotRepeated,
    Recompute,
    Verified,
)
from seamline.pipeline.findings import listing
from seamline.pipeline.runner import declared_names
from seamline.pipeline.stage import ComponentClass, Stage
from seamline.release import names
from seamline.release.format import Provenance
from seamline.release.parsing import Damage
from seamline.stages.gates.intent import INTENT

_MISFIT = (Damage, LookupError, TypeError, ValueError, AttributeError, ArithmeticError)


def written(recipe: Any, key: str) -> Any:
    for name in key.split("."):
        recipe = recipe.get(name) if isinstance(recipe, dict) else None
    return recipe


def section_of(recipe: dict[str, Any], builder: Builder, key: str) -> Any:
    """Validate and return one section of a release's recipe."""
    owner = next((component for component in builder.components if component.key == key), None)
    if (
        owner is None
        or (value := owner.default if written(recipe, key) is None else written(recipe, key)) is None
    ):
        return None
    # A model's folder is looked for where the user is, never inside the release.
    return pydantic.TypeAdapter(owner.section).validate_python(value, context={"folder": Path.cwd()})


def _runs_code(section: Any) -> bool:
    if isinstance(section, dict):
        flags = [value for key, value in section.items() if "trust" in str(key).lower()]
        return any(flags) or _runs_code(list(section.values()))
    return isinstance(section, list) and any(map(_runs_code, section))


class StageChecks:
    """The caller runs `reruns` and `audio_checks` as it reads the shards, and then `run_custom`."""

    def __init__(
        self, builder: Builder, provenance: Provenance, evidence: DeepEvidence, remeasure: bool
    ) -> None:
        self._provenance, self._evidence, self._remeasure = provenance, evidence, remeasure
        self.reruns: list[Rerun] = []
        self.audio_checks: list[Callable[..., Iterable[str]]] = []
        self._custom: list[tuple[ComponentClass, CustomCheck, tuple[str, ...]]] = []
        self.shown: list[str] = []
        self.not_repeated: list[str] = []
        on = [component for component in builder.components if self._is_on(component)]
        self.problems = list(self._unexplained([own for own in builder.components if own not in on], on))
        for at, component in enumerate(on):
            for how in component.verified if isinstance(component.verified, tuple) else (component.verified,):
                if reason := self._plan(component, how, on[at + 1 :]):
                    self.not_repeated.append(f"{component.called()}: {reason}")

    def _is_on(self, component: ComponentClass) -> bool:
        unnamed = not component.key or component.always or component.default not in (None, ())
        return unnamed or written(self._evidence.recipe, str(component.key)) not in (None, [])

    def _unexplained(self, off: Sequence[ComponentClass], on: Sequence[ComponentClass]) -> Iterator[str]:
        """Taking a stage out of the recipe must not put its columns beyond checking."""
        sample_type, recipe = self._provenance.sample_type, self._evidence.recipe
        ours = set(self._evidence.manifest.column_names) - set(self._provenance.passed_through)
        ours -= {field.name for component in on for field in component.fields(sample_type)}
        if any(source.kind == "generate" for source in self._provenance.sources):
            ours.discard(INTENT.name)  # the plans give it
        # A user's step may be older than a stage that has since taken the name of its column.
        ours -= {
            name
            for step in self._evidence.provenance.get("own_steps", ())
            for name in step["fields"]
            if recipe.get("steps")
        }
        for component in off:
            if left := [name for name in declared_names([component], sample_type) if name in ours]:
                yield f"{names.RECIPE}: has no `{component.key}`, but the samples have its {listing(left)}"

    def _plan(self, component: ComponentClass, how: Verified, later: Sequence[ComponentClass]) -> str | None:
        """Schedule the check, or return the reason why it cannot run."""
        if isinstance(how, NotRepeated):
            return how.reason
        if isinstance(how, CustomCheck | AudioCheck) and not how.applies(self._evidence):
            return None
        made = self._provenance.stages.get(component.called(), 1)
        if made != component.version and not (isinstance(how, CustomCheck) and made in how.earlier):
            return f"version {made} of this stage made it, and this is {component.version}"
        if not isinstance(how, Recompute):
            if changed := changed_steps(self._provenance, {step.name: step.version for step in how.steps}):
                return changed
            if isinstance(how, AudioCheck):
                self.audio_checks.append(partial(how.check, how.prepare(self._evidence)))
                self.shown.append(how.shows)
            else:
                self._custom.append(
                    (component, how, tuple(kind for own in (component, *later) for kind in own.rejects))
                )
            return None
        if how.audio and (altering := next((own.called() for own in later if own.alters_audio), None)):
            return f"it measured the audio before `{altering}` changed it"
        try:
            assert issubclass(component, Stage)
            return self._plan_rerun(component, how)
        except pydantic.ValidationError as error:
            return f"this Seamline does not take its settings ({error.errors()[0]['msg']})"

    def run_custom(self) -> None:
        for component, how, later_kinds in self._custom:
            try:
                self.problems += how.check(replace(self._evidence, later_kinds=later_kinds))
            except CannotCheck as reason:
                self.not_repeated.append(f"{component.called()}: {reason}")
            except _MISFIT as error:
                self.problems.append(
                    f"{names.RECIPE}: the release does not fit its `{component.called()}` ({error!r:.200})"
                )
            else:
                self.shown.append(how.shows)

    def _plan_rerun(self, stage: type[Stage[Any]], how: Recompute) -> str | None:
        settings = self._evidence.context.settings(stage)
        taken = []
        for models in (False, True):
            part = how.narrowed(settings, models) if how.narrowed else settings
            if part in taken or (how.narrowed and not part):
                continue
            for instance in stage.instances(part, self._evidence.context):
                needs = {need.kind for need in instance.needs()}
                if needs and not models:
                    break
                if needs - {"model", "extra", "hardware"}:
                    return "it would call a service"
                if needs and _runs_code(written(self._evidence.recipe, str(stage.key))):
                    return "its model brings code of its own, which `verify` never runs"
                if needs and not self._remeasure:
                    return "its model was not run; --remeasure N runs it on N samples"
                for check in instance.checks():
                    check()
                self.reruns.append(Rerun(instance, how, bool(needs)))
            else:
                taken.append(part)
        return (
            None
            if settings in taken
            else "some of its values rest on candidates whose audio is not in the release"
        )
