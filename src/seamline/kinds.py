"""The registry of kinds: which class a recipe's `kind`, or a command's `--format`, stands for."""

import pkgutil
from collections.abc import Callable
from functools import reduce
from importlib import import_module
from operator import or_
from typing import Any, Generic, TypeVar

from pydantic import GetPydanticSchema, TypeAdapter, ValidationInfo
from pydantic_core import core_schema

from seamline.settings import suggestion

Base = TypeVar("Base")
Registered = TypeVar("Registered", bound=type)


class Kinds(Generic[Base]):
    """One family, such as the sources. A new kind is a new module in `package` that registers its class.

    Any module there may be imported to find one, so none imports a heavy library at its top. Where a
    module has its kind's name, no other is imported.
    """

    def __init__(self, package: str) -> None:
        self.package = package
        self._classes: dict[str, type[Base]] = {}

    def register(self, name: str) -> Callable[[Registered], Registered]:
        def add(found: Registered) -> Registered:
            if name in self._classes:
                raise ValueError(f"two classes of {self.package} claim the kind {name!r}")
            self._classes[name] = found
            return found

        return add

    def _modules(self) -> list[str]:
        return [module.name for module in pkgutil.iter_modules(import_module(self.package).__path__)]

    def all(self) -> dict[str, type[Base]]:
        for module in self._modules():
            import_module(f"{self.package}.{module}")
        return dict(sorted(self._classes.items()))

    def __getitem__(self, typed: str) -> type[Base]:
        """Look up a kind in any letter case. The ValueError for an unknown one lists the known."""
        name = typed.lower()
        if name not in self._classes and name in self._modules():
            import_module(f"{self.package}.{name}")
        if name not in self._classes and name not in self.all():
            problem = f"there is no kind {typed!r}" if typed else "it needs a `kind`"
            raise ValueError(f"{problem}; {suggestion(name, list(self.all()))}")
        return self._classes[name]

    def section(self, default: str = "", key: str = "kind") -> GetPydanticSchema:
        """A pydantic annotation that validates a recipe section with the class that its `key` names."""

        def validate(value: Any, info: ValidationInfo) -> Any:
            if isinstance(value, tuple(self._classes.values())):
                return value
            if not isinstance(value, dict):
                raise ValueError(f"should be keys and values, such as {{{key}: {next(iter(self.all()))}}}")
            typed = next((str(given) for name, given in value.items() if str(name).lower() == key), default)
            found: Any = self[typed]
            return found.model_validate(value, context=info.context)

        return GetPydanticSchema(
            lambda *_: core_schema.with_info_plain_validator_function(validate),
            lambda _, handler: handler(TypeAdapter[Any](reduce(or_, self.all().values())).core_schema),
        )
