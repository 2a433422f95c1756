"""Performance plans: who says what, and how. They come as YAML, or as a table with one plan in each row."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import pydantic
from pydantic import AfterValidator, BeforeValidator, StringConstraints

from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.canonical import fingerprint, to_json_lines
from seamline.io.tables.reader import read_table
from seamline.io.tables.yaml_file import read_yaml, to_yaml
from seamline.settings import Settings, validated

MAX_PARTS = 4
# A model's memory grows with the square of a text's length, and no take should near the limit on a part.
MAX_CHARACTERS = 1000
_SIDES = "ABCD"


def _speakable(text: str) -> str:
    text = " ".join(text.split())
    if not any(map(str.isalnum, text)):
        raise ValueError("has no words to speak")
    if len(text) > MAX_CHARACTERS:
        raise ValueError(f"is longer than the limit of {MAX_CHARACTERS} characters: split it")
    if any(char < " " for char in text):
        raise ValueError("holds a control character")
    return text


def _listed(value: Any) -> Any:
    return [item.strip() for item in value.split(",")] if isinstance(value, str) else value


Text = Annotated[str, AfterValidator(_speakable)]
Words = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
Names = Annotated[tuple[Words, ...], BeforeValidator(_listed)]
Level = Annotated[float, pydantic.Field(ge=0, le=6)]
Adapters = dict[
    Annotated[str, StringConstraints(pattern=r"^(\w[\w&.-]*/)*\w[\w&.-]*$")],
    Annotated[float, pydantic.Field(gt=0, le=4)],
]
Columns = dict[str, bool | int | pydantic.FiniteFloat | str | None]


class Part(Settings):
    text: Text  # the words alone
    caption: Words | None = None
    script: Words | None = None  # the words with cues among them, such as (sighs) or [pause]
    adapters: Adapters = pydantic.Field(default_factory=dict)
    targets: Names = ()
    tempo_target: Level | None = None
    chunk_target: Level | None = None
    prosody_turn: Words | None = None


class Plan(Settings):
    id: Words | None = None
    task: Words | None = None
    scene: Words | None = None
    character: Words | None = None  # one description for every part, since a reworded one recasts the voice
    voice: Words | None = None
    parts: tuple[Part, ...]
    columns: Columns = pydantic.Field(default_factory=dict)

    @property
    def run(self) -> str:
        """Seeds derive from it, so it does not move when other plans come or go."""
        return self.id or fingerprint(self.task, self.voice, [part.text for part in self.parts])[:12]


class _File(Settings):
    plans: tuple[Plan, ...]


@dataclass(frozen=True)
class Plans:
    """The plans in a fixed order."""

    plans: list[Plan]
    places: dict[str, str]  # run -> where the user wrote it, for messages
    rows: dict[str, Row] | None  # by run, where they came from a table

    def as_file(self) -> tuple[str, bytes]:
        """The name and the bytes that a release keeps, to build from them again."""
        if self.rows is not None:
            return "plans.jsonl", to_json_lines(self.rows[plan.run] for plan in self.plans)
        dumped = [plan.model_dump(mode="json", exclude_defaults=True) for plan in self.plans]
        return "plans.yaml", to_yaml({"plans": dumped})


def read_plans(path: Path, *, clips: bool) -> Plans:
    if path.suffix.lower() in (".yaml", ".yml"):
        data = read_yaml(path)
        plans = list(validated(_File, data if isinstance(data, dict) else {"plans": data or []}, path).plans)
        places = [f"plans[{index}]{f' ({plan.id})' if plan.id else ''}" for index, plan in enumerate(plans)]
        rows = None
    else:
        plans, places, rows = _from_table(path, clips)
    if not plans:
        raise InputError(f"{path} has no plans.")

    fewest, runs = 1 if clips else 2, Counter(plan.run for plan in plans)
    problems = []
    for plan, place in zip(plans, places, strict=True):
        if not fewest <= len(plan.parts) <= MAX_PARTS:
            problems.append(f"{place}: a plan has {fewest} to {MAX_PARTS} parts, not {len(plan.parts)}")
        if runs[plan.run] > 1:
            problems.append(
                f"{place}: another plan has the same {'id' if plan.id else 'texts'}; give each its own id"
            )
        if plan.task is None and any(other.task for other in plans):
            problems.append(f"{place}: it has no task, and other plans do")
    if problems:
        raise InputError(f"{path} is not valid:", problems)

    where = {plan.run: place for plan, place in zip(plans, places, strict=True)}
    by_run = None if rows is None else dict(zip(where, rows, strict=True))
    return Plans(sorted(plans, key=lambda plan: (plan.task or "", plan.run)), where, by_run)


def _from_table(path: Path, clips: bool) -> tuple[list[Plan], list[str], list[Row]]:
    sides = [""] if clips else list(_SIDES)
    of_plan = ("id", "task", "scene", "character", "voice")
    of_part = ("text", "caption", "script")
    ours = [*of_plan, *(name + side for side in sides for name in of_part)]
    table = read_table(path, required=[f"text{side}" for side in sides[:2]], text=ours)
    plans, problems = [], []
    for index, row in enumerate(table.rows):
        last = max(n for n, side in enumerate(sides) if n < 2 or row.get(f"text{side}"))
        parts = [{name: row.get(name + side) for name in of_part} for side in sides[: last + 1]]
        data = {name: row.get(name) for name in of_plan} | {
            "parts": [part | {"text": part["text"] or ""} for part in parts],
            "columns": {name: value for name, value in row.items() if name not in ours},
        }
        try:
            plans.append(validated(Plan, data, path))
        except InputError as error:
            for problem in error.problems:
                for number, side in enumerate(sides):
                    problem = problem.replace(f"parts[{number}].text", f"text{side}")
                problems.append(f"{table.place(index)}: {problem}")
    if problems:
        raise InputError(f"{path} is not valid:", problems)
    return plans, [table.place(index) for index in range(len(plans))], table.rows
