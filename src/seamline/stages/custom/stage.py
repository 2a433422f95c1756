"""An entry of a recipe's `steps`, as a stage."""

import inspect
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self
from uuid import uuid4

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import SHA256_PATTERN, Field
from seamline.io import markup
from seamline.io.canonical import sha256
from seamline.pipeline.checks import NotRepeated
from seamline.pipeline.context import Context
from seamline.pipeline.samples import Samples, tabulate
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.settings import Need, OneOrSeveral, Settings, beside_recipe, recipe_folder
from seamline.stages.custom import MARK
from seamline.stages.custom.call import READ, CallFunction
from seamline.stages.custom.code import Code
from seamline.stages.custom.dependencies import any_changed, imported_libraries, named_files
from seamline.stages.join import Join, JoinSettings
from seamline.stages.select.split import Split


class CustomStepSettings(Settings):
    use: Annotated[str, pydantic.Field(min_length=1)]
    """The function to run, as file.py:function, module:function or the name of an entry point."""
    options: Annotated[dict[str, pydantic.JsonValue] | None, pydantic.Field(alias="with")] = None
    """Keyword arguments for the function."""
    sha256: Annotated[str, pydantic.Field(pattern=SHA256_PATTERN)] | None = None
    """The hash of the step's Python file. You need not set `sha256`: a build adds it to the release's
    recipe.yaml."""
    _file: Path | None = None
    _home: Path = Path()

    @pydantic.model_validator(mode="after")
    def _find_file(self, info: pydantic.ValidationInfo) -> Self:
        file, colon, function = self.use.rpartition(":")
        if (colon and not function.strip().isidentifier()) or self.use.lower().endswith(".py"):
            raise ValueError("`use` should name the function too, as in my_steps.py:brightness")
        self._file, self._home = beside_recipe(file.strip(), info) if colon else None, recipe_folder(info)
        return self

    def code(self, build: str) -> Code:
        name = self.use.rpartition(":")[2].strip()
        return Code.in_file(self._file, name, build) if self._file else Code.installed(name)

    def from_a_release(self) -> bool:
        folders = [self._home, *(self._file.resolve().parents if self._file else ())]
        return bool(self.sha256) or any((folder / names.PROVENANCE).exists() for folder in folders[:3])


class CustomStep(Stage[CustomStepSettings]):
    key, section, default = "steps", Annotated[tuple[CustomStepSettings, ...], OneOrSeveral], ()
    purpose = "Your own Python functions, which add columns."
    verified = NotRepeated("`verify` never runs the maintainer's own code")
    _build = ""

    @classmethod
    def instances(cls, settings: Any, context: Context) -> Sequence[Self]:
        steps, build = [cls(step, context) for step in settings], uuid4().hex
        for step in steps:
            step._build = build
        return steps

    @property
    def title(self) -> str:
        return f"the step {self.settings.use}"

    @property
    def _trusted(self) -> bool:
        return self.context.trust_code or not self.settings.from_a_release()

    @cached_property
    def _code(self) -> Code:
        """Checked, and loaded."""
        settings = self.settings
        if not self._trusted:
            raise InputError(
                f"This recipe came with a release, and would run {settings.use} with all of your rights. "
                "Read that code, then run `seamline build` with --trust-code."
            )
        code = settings.code(self._build)
        if settings.sha256 not in (None, sha256(code.source)):
            raise InputError(
                f"{code.path} differs from the code that the recipe pins. "
                "Restore it, or remove the step's `sha256` to build a new release with it."
            )
        try:
            inspect.signature(code.function()).bind(None, **settings.options or {})
        except TypeError as error:
            raise InputError(
                f"`with` does not fit {self.title}, which takes the sample first: {error}."
            ) from None
        return code

    def needs(self) -> list[Need]:
        return [Need("code", self.settings.use + ("" if self._trusted else " (needs --trust-code)"))]

    def checks(self) -> list[Any]:
        return [lambda: self._code]

    def writes(self) -> list[Field]:
        return list(getattr(self._code.function(), MARK)) if self._trusted else []

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        code, fields, options = self._code, self.writes(), self.settings.options or {}
        ours = {name.lower() for name, field in samples.fields.items() if field.role != "source"}
        if taken := [field.name for field in fields if field.name.lower() in ours]:
            raise InputError(
                f"{', '.join(taken)}: {self.title} writes a column that the samples have already."
            )
        if self.context.settings(Split):  # it is dealt later
            samples = replace(samples, readable=frozenset(samples.fields) - {"split"})
        join = self.context.settings(Join) or JoinSettings()
        imports = imported_libraries(code.source)
        named = named_files(code.source, options, Path(code.path).parent)
        step = CallFunction(code, options, fields, self.sample_type, join.model_dump(), imports, named)
        items = list(samples)
        # All run again, since a file that one call read may have served the calls after it.
        stale = any_changed(result[READ] for result in engine.recalled(step, items) if result)
        out, pin = self.output(tabulate(fields, engine.stream(step, items, afresh=stale))), code.pin()

        use, where = code.name, f"the package {markup.markdown(code.package or '')}"
        if not code.package:
            kept = re.sub(r"[^A-Za-z0-9_-]", "_", Path(code.path).stem)[:100] + ".py"
            if samples.record.contents.inputs.get(kept, code.source) != code.source:
                kept = f"{pin['sha256'][:8]}-{kept}"
            out.contents.inputs[kept] = code.source
            use, where = f"{names.INPUTS}/{kept}:{code.name}", f"`{names.INPUTS}/{kept}`"
        out.provenance.recipe["steps"] = [{"use": use, "with": options, "sha256": pin["sha256"]}]
        out.provenance.facts["own_steps"] = [pin | {"use": use, "fields": [field.name for field in fields]}]
        columns = ", ".join(markup.code(field.name) for field in fields)
        out.card.method.append(
            f"**The maintainer's step.** {markup.code(code.name)}, from {where}, gave {columns}."
        )
        out.card.caveats.append("The maintainer's own steps are code, which `seamline verify` never runs.")
        return out
