"""Check each stage of a release's builder in the way that the stage names, and say what was left out."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import pydantic

from seamline.pipeline.checks import (
    ByVerifier,
    CannotCheck,
    CustomCheck,
    Evidence,
    NotRepeated,
    Recompute,
    Verified,
)
from seamline.pipeline.findings import listing
from seamline.pipeline.runner import StageClass
from seamline.pipeline.stage import Build
from seamline.release import names
from seamline.release.format import Provenance
from seamline.release.parsing import Damage
from seamline.release.verify.rerun import Rerun, changed_steps

Builders = Mapping[str, Sequence[StageClass]]


class _Sections:
    """The release's recipe, as stages read it. Only what is asked for is validated."""

    def __init__(self, recipe: dict[str, Any], builders: Builders) -> None:
        self._recipe = recipe
        self._stages = {stage.key: stage for stages in builders.values() for stage in stages if stage.key}

    def written(self, key: str) -> Any:
        found: Any = self._recipe
        for name in key.split("."):
            found = found.get(name) if isinstance(found, dict) else None
        return found

    def __getattr__(self, key: str) -> Any:
        if (stage := self._stages.get(key)) is None:
            return self.written(key)
        value = stage.default if self.written(key) is None else self.written(key)
        # A model's folder is looked for where the user is, never inside the release.
        adapter = pydantic.TypeAdapter(stage.section)
        context = {"folder": Path.cwd(), "released": True}
        return None if value is None else adapter.validate_python(value, context=context)


def _runs_code(section: Any) -> bool:
    if isinstance(section, dict):
        flags = [value for key, value in section.items() if "trust" in str(key).lower()]
        return any(flags) or _runs_code(list(section.values()))
    return isinstance(section, list) and any(map(_runs_code, section))


class StageChecks:
    """`reruns` are for the caller to run, and `outdated` names the verifier's own checks that must not."""

    def __init__(
        self, builders: Builders, provenance: Provenance, evidence: Evidence, remeasure: bool
    ) -> None:
        self._provenance, self._evidence, self._remeasure = provenance, evidence, remeasure
        self._sections = _Sections(evidence.recipe, builders)
        self._build = Build(provenance.sample_type, self._sections, int(evidence.recipe["seed"]))
        self.reruns: list[Rerun] = []
        self.outdated: set[str] = set()
        self.problems: list[str] = []
        self.shown: list[str] = []
        self.not_repeated: list[str] = []
        stages = builders[provenance.builder]
        on = [each for each in stages if not each.key or self._is_named(each)]
        self.problems += self._unexplained([each for each in stages if each not in on], on)
        for at, stage in enumerate(on):
            altering = next((each.called() for each in on[at + 1 :] if each.alters_audio), None)
            for how in stage.verified if isinstance(stage.verified, tuple) else (stage.verified,):
                if reason := self._check(stage, how, altering):
                    self.not_repeated.append(f"{stage.called()}: {reason}")
                    self.outdated |= {how.name} if isinstance(how, ByVerifier) else set()

    def _is_named(self, stage: StageClass) -> bool:
        written = self._sections.written(str(stage.key))
        return written not in (None, []) or bool(stage.instances(stage.default, self._build))

    def _unexplained(self, off: Sequence[StageClass], on: Sequence[StageClass]) -> Iterator[str]:
        """Taking a stage out of the recipe must not put its columns beyond checking."""
        sample_type = self._provenance.sample_type
        ours = set(self._evidence.manifest.column_names) - set(self._provenance.passed_through)
        ours -= {each.name for stage in on for each in stage.fields(sample_type)}
        for stage in off:
            filled = {name + side for name in stage.fills for side in ("", *sample_type.parts)}
            left = [each.name for each in stage.fields(sample_type) if each.name in ours - filled]
            # An unreserved name may be a user's step's or a head's.
            if left and (
                stage.reserves or not (self._sections.written("steps") or self._sections.written("heads"))
            ):
                yield f"{names.RECIPE}: has no `{stage.key}`, but the samples have its {listing(left)}"

    def _check(self, stage: StageClass, how: Verified, altering: str | None) -> str | None:
        """Why it is not repeated, if it is not."""
        if isinstance(how, NotRepeated):
            return how.reason
        made = self._provenance.stages.get(stage.called(), 1)
        if made != stage.version and not (isinstance(how, ByVerifier) and made in how.earlier):
            return f"version {made} of this stage made it, and this is {stage.version}"
        if isinstance(how, ByVerifier):
            return changed_steps(self._provenance, {each.name: each.version for each in how.steps})
        if isinstance(how, CustomCheck):
            self._own(stage, how)
            return None
        if how.audio and altering:
            return f"it measured the audio before `{altering}` changed it"
        try:
            return self._again(stage, how)
        except pydantic.ValidationError as error:
            return f"this Seamline does not take its settings ({error.errors()[0]['msg']})"

    def _own(self, stage: StageClass, how: CustomCheck) -> None:
        try:
            self.problems += how.check(self._evidence)
        except CannotCheck as reason:
            self.not_repeated.append(f"{stage.called()}: {reason}")
        except (Damage, LookupError, TypeError, ValueError, AttributeError, ArithmeticError) as error:
            self.problems.append(
                f"{names.RECIPE}: the release does not fit its `{stage.called()}` ({error!r:.200})"
            )
        else:
            self.shown.append(how.shows)

    def _again(self, stage: StageClass, how: Recompute) -> str | None:
        settings = getattr(self._sections, stage.key) if stage.key else None
        taken = []
        for models in (False, True):
            part = how.narrowed(settings, models) if how.narrowed else settings
            if part in taken or (how.narrowed and not part):
                continue
            for instance in stage.instances(part, self._build):
                needs = {each.kind for each in instance.needs()}
                if needs and not models:
                    break
                if needs - {"model", "extra", "hardware"}:
                    return "it would call a service"
                if needs and _runs_code(self._sections.written(str(stage.key))):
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
