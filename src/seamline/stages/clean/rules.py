"""A filter's rule for one column, and which values fail it."""

from collections.abc import Collection, Iterator, Sequence
from typing import Annotated, Any, Literal, Self

import pydantic

from seamline.fields import Field, FieldType
from seamline.io.markup import plural
from seamline.settings import Settings
from seamline.versions.previous import hashed_id

Value = bool | int | float | str
_WITHHELD, _ANSWERS = "withheld:", ("yes", "no", "y", "n", "true", "false")
_TYPES: dict[FieldType, type] = {"boolean": bool, "integer": int, "number": float}


def _listed(values: Any) -> Any:
    """One value may stand without brackets."""
    values = values if values is None or isinstance(values, list) else [values]
    if values is not None and not all(isinstance(value, Value) for value in values):
        raise ValueError("should list texts, numbers, true or false; for nulls, there is `nulls`")
    return values


Values = Annotated[list[Any] | None, pydantic.BeforeValidator(_listed)]


class Rule(Settings):
    min: float | None = None
    """The lowest value that passes."""
    max: float | None = None
    """The highest value that passes."""
    among: Annotated[Values, pydantic.Field(alias="in")] = None
    """Only these values pass. Text is compared exactly."""
    not_in: Values = None
    """Samples with any of these values are rejected."""
    nulls: Literal["reject", "keep"] = "reject"
    """What happens to a sample that has no value."""

    @pydantic.model_validator(mode="after")
    def _can_pass_and_fail(self) -> Self:
        if not self.bounds and self.among is None and self.not_in is None:
            if self.nulls == "keep" or "nulls" not in self.model_fields_set:
                raise ValueError("needs `min`, `max`, `in`, `not_in` or `nulls: reject`")
        elif self.among == [] or (self.min is not None and self.max is not None and self.min > self.max):
            raise ValueError("lets no value through")
        return self

    @property
    def bounds(self) -> list[float]:
        return [bound for bound in (self.min, self.max) if bound is not None]

    def resolved(self) -> dict[str, Any]:
        return self.model_dump(by_alias=True, exclude_none=True)

    def fitted(self, field: Field) -> Self:
        """The rule with its values cast to the column's type. Raises ValueError if they cannot be."""
        if self.bounds and field.type not in ("number", "integer"):
            held = "text" if field.type == "string" else "true or false"
            raise ValueError(f"`min` and `max` need numbers, and {field.name} holds {held}")
        lists = {"among": self.among, "not_in": self.not_in}
        return self.model_copy(
            update={
                key: [_typed(value, field) for value in values] for key, values in lists.items() if values
            }
        )

    def faults(self, values: Sequence[Any]) -> Iterator[tuple[int, str]]:
        """The position of each value that fails, and what follows its column's name in the reason."""
        among, barred = None if self.among is None else set(self.among), set(self.not_in or ())
        hashed = any(map(is_withheld, barred))
        for place, value in enumerate(values):
            if value is None or value != value:
                if self.nulls == "reject":
                    yield place, "is null"
            elif self.min is not None and value < self.min:
                yield place, f"is {shown(value)}, under the minimum of {shown(self.min)}"
            elif self.max is not None and value > self.max:
                yield place, f"is {shown(value)}, over the maximum of {shown(self.max)}"
            elif (
                value in barred
                or (hashed and _withheld(value) in barred)
                or (among is not None and value not in among)
            ):
                yield place, f"is {shown(value)}, which is not allowed"

    def withholding(self, present: Collection[Any]) -> Self:
        """The rule for a release's recipe, without values that only the removed samples had."""
        among = self.among and [value for value in self.among if value in present or not _may_identify(value)]
        not_in = self.not_in and [
            _withheld(value) if _may_identify(value) else value for value in self.not_in
        ]
        return self.model_copy(update={"among": among or self.among, "not_in": not_in})

    def described(self, column: str) -> str:
        """What a sample must meet, as plain text."""
        tests = [f"{sign} {shown(at)}" for sign, at in (("≥", self.min), ("≤", self.max)) if at is not None]
        for words, values in (("in", self.among), ("not in", self.not_in)):
            if values and any(map(is_withheld, values)):
                tests.append(f"{words} {plural(len(values), 'withheld value')}")
            elif values:
                more = f" and {len(values) - 3} more" * (len(values) > 3)
                tests.append(f"{words} {', '.join(map(shown, values[:3]))}{more}")
        return f"{column} {' and '.join(tests) or 'is not null'}" + ", or null" * (self.nulls == "keep")


def _withheld(value: Any) -> str:
    return _WITHHELD + hashed_id("filter", value)


def is_withheld(value: Any) -> bool:
    return isinstance(value, str) and value.startswith(_WITHHELD)


def _may_identify(value: Any) -> bool:
    """Whether a value could be a name or an address."""
    return isinstance(value, str) and not is_withheld(value) and value.casefold() not in _ANSWERS


def shown(value: Any) -> str:
    if isinstance(value, str):
        return repr(value if len(value) <= 40 else value[:39] + "…")
    return f"{value:.10g}" if isinstance(value, float) else str(value).lower()


def _typed(value: Value, field: Field) -> Any:
    if field.type == "string":
        return value if isinstance(value, str) else str(value).lower()
    try:
        return pydantic.TypeAdapter(_TYPES[field.type]).validate_python(value)
    except pydantic.ValidationError:
        raise ValueError(f"{field.name} is of the type {field.type}, and {shown(value)} is not") from None
