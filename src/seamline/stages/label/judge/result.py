"""The result of `judge check`, as it is stored, shown and quoted by a card."""

import json
from typing import Any, Literal, Self

from pydantic import ConfigDict, ValidationError, model_validator

from seamline.errors import CheckFailed, InputError, refuse_newer
from seamline.io import markup
from seamline.io.canonical import to_readable_json
from seamline.settings import Settings
from seamline.stages.label.judge.question import Prompt
from seamline.stages.label.judge.settings import JudgeSettings

FORMAT_VERSION = 1
INPUT_NAME = "judge-check.json"  # under a release's inputs/
Status = Literal["passed", "failed", "reported", "not_run"]


class Gate(Settings):
    """`reported` is a figure with no threshold. `not_run` has its reason in `finding`."""

    name: str
    binding: bool
    status: Status
    rule: str
    finding: str
    value: float | None = None
    n: int = 0


class CheckResult(Settings):
    model_config = ConfigDict(extra="ignore")

    format_version: int = FORMAT_VERSION
    passed: bool
    judge: dict[str, Any]
    rubric: str
    prompt_sha256: str
    gates: list[Gate]
    trials: list[dict[str, Any]]

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        # A stored result may call itself passed with a gate not run.
        if not self.gates or (self.failures if self.passed else not (self.failures or self.skipped)):
            raise ValueError("`passed` does not follow from the gates")
        return self

    @property
    def failures(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.binding and gate.status == "failed"]

    @property
    def skipped(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.binding and gate.status == "not_run"]

    def to_json(self) -> bytes:
        return to_readable_json(self.model_dump())

    def headline(self) -> str:
        if self.failures:
            return f"The judge failed these binding gates: {', '.join(gate.name for gate in self.failures)}."
        if self.skipped:
            names = ", ".join(gate.name for gate in self.skipped)
            return f"The check is incomplete. No gate failed, but these could not be run: {names}."
        return "The judge passed every binding gate."

    def to_markdown(self) -> str:
        rows = [
            (
                markup.code(gate.name),
                "binding" if gate.binding else "advisory",
                markup.markdown(gate.rule),
                "**failed**" if gate.status == "failed" else gate.status.replace("_", " "),
                markup.markdown(gate.finding),
            )
            for gate in self.gates
        ]
        header = ("Gate", "Kind", "Rule", "Result", "Finding")
        return f"{markup.markdown(self.headline())}\n\n{markup.table(header, rows)}"


def load_passed_check(settings: JudgeSettings, prompt: Prompt) -> CheckResult | None:
    """The result that the recipe names. It must have failed no gate, with this very judge and prompt."""
    path = settings.check
    if path is None:
        return None
    again = "Run `seamline judge check` on this recipe."
    try:
        data = json.loads(path.read_bytes())
        refuse_newer(path, data["format_version"], FORMAT_VERSION)
        checked = CheckResult.model_validate(data)
    except FileNotFoundError:
        raise InputError(f"judge.check names {path}, which does not exist. {again}") from None
    except (ValidationError, ValueError, LookupError, TypeError):
        raise InputError(
            f"judge.check names {path}, which is not the JSON result of a check. {again}"
        ) from None

    changed = [
        f"{name} was {checked.judge.get(name)} and is now {value}"
        for name, value in settings.identity().items()
        if checked.judge.get(name) != value
    ]
    if checked.prompt_sha256 != prompt.sha256:
        changed.append("the rubric has changed")
    if changed:
        raise InputError(f"{path} is the check of another judge. {again}", changed)
    if checked.failures:
        problems = [f"{gate.name}: {gate.finding}" for gate in checked.failures]
        raise CheckFailed(
            f"{path} says that this judge failed its check, so it is not paid for labels.", problems
        )
    return checked
