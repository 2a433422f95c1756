"""What every section of a recipe shares. Each stage keeps its own settings beside it."""

import difflib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar, get_args, get_origin

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator

from seamline.errors import InputError

Model = TypeVar("Model", bound=BaseModel)
_UNION_MEMBER = re.compile(r"constrained-\w+|[a-z-]+\[.*\]|int|float|str|bool")


@dataclass(frozen=True)
class Need:
    """Something that a build takes, as `--dry-run` lists it."""

    kind: Literal["extra", "model", "hardware", "service", "money", "code"]
    what: str


@dataclass(frozen=True)
class _Unknown:
    """Stands in for the value of an unknown key, so that its error can name the keys that exist there."""

    choices: list[str]


def _spelled(typed: Any, choices: Any) -> Any:
    """The choice that differs from what was typed in letter case alone, if there is one."""
    if not isinstance(typed, str) or typed in choices:
        return typed
    return next(
        (choice for choice in choices if str(choice).lower() == typed.lower().replace("-", "_")), typed
    )


class Settings(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        defer_build=True,
        validate_default=True,  # so that a default and the same value typed out give one release
    )

    @model_validator(mode="before")
    @classmethod
    def _any_letter_case(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        fields = {field.alias or name: field for name, field in cls.model_fields.items()}
        result = {}
        for typed, value in data.items():
            key = _spelled(typed, fields)
            if key in result or (key != typed and key in data):
                raise ValueError(f"the key {key} is given twice")
            if key not in fields:
                value = _Unknown(list(fields)) if cls.model_config.get("extra") == "forbid" else value
            elif get_origin(fields[key].annotation) is Literal:
                value = _spelled(value, get_args(fields[key].annotation))
            result[str(key)] = value
        return result

    def needs(self) -> list[Need]:
        """What this section takes, found with no download and no call."""
        return []

    def prepare(self) -> None:
        """Fail now, before any work, on a missing extra, model or key. Imports nothing heavy."""


def sections_of(value: Any) -> Iterator[Settings]:
    """Every section in a value, outermost first."""
    if isinstance(value, Settings):
        yield value
        value = dict(value)
    if isinstance(value, dict | list | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            yield from sections_of(item)


# For a list, of which one entry may stand alone.
OneOrSeveral = BeforeValidator(lambda value: [value] if isinstance(value, dict | str) else value)


def recipe_folder(info: ValidationInfo) -> Path:
    return Path((info.context or {}).get("folder", "."))


def beside_recipe(value: Any, info: ValidationInfo) -> Path:
    if isinstance(value, bool) or not isinstance(value, str | int | Path) or "\0" in str(value):
        raise ValueError("should be a path")
    return recipe_folder(info) / Path(str(value).replace("\\", "/")).expanduser()


RecipePath = Annotated[Path, BeforeValidator(beside_recipe)]


def suggestion(typed: str, choices: list[str]) -> str:
    close = difflib.get_close_matches(typed.lower(), choices, 1)
    return f"did you mean {close[0]}?" if close else f"choose from {', '.join(choices)}"


def _problem(error: Any) -> str:
    # Pydantic puts the name of a union's member, such as `literal['a']`, among the keys.
    steps = [step for step in error["loc"] if not _UNION_MEMBER.fullmatch(str(step))]
    where = "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in steps)
    given, what = error["input"], error["msg"].removeprefix("Value error, ").removeprefix("Input ")
    if isinstance(given, _Unknown):
        what = f"unknown key; {suggestion(str(error['loc'][-1]), given.choices)}"
    elif error["type"] == "missing":
        what = "is required"
        if error["loc"][-1] == "license":
            what += ": give the licence's id, such as cc-by-4.0, or say `unknown`"
    elif error["type"] in ("model_type", "dict_type"):
        what = f"should be keys and values, such as {{key: value}}, not {given!r:.60}"
    elif error["type"] in ("tuple_type", "list_type"):
        what = f"should be a list, in square brackets, not {given!r:.60}"
    elif error["type"] != "value_error":
        what = f"{what[0].lower()}{what[1:]}, not {given!r:.60}"
        if isinstance(given, str) and re.fullmatch(r"-?\d+,\d+", given):
            what += "; write a decimal point"
    return f"{where.lstrip('.')}: {what}" if where else what


def validated(model: type[Model], data: Any, path: Path) -> Model:
    """Check the content of a file, and report all of its faults at once. Paths in it are relative to it."""
    try:
        return model.model_validate(data, context={"folder": path.absolute().parent})
    except ValidationError as error:
        raise InputError(f"{path} is not valid:", map(_problem, error.errors())) from None
