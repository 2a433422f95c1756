"""The recipe on disk during a review: it must name the table, and the user may edit it meanwhile."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from seamline.builders.recipe import Recipe, load_recipe
from seamline.engine.store import write_atomically
from seamline.errors import InputError
from seamline.io.tables.yaml_file import add_key, read_yaml
from seamline.pages.review.server import Outdated
from seamline.pages.review.table import revision_of
from seamline.release import names
from seamline.versions.corrections.table import write_corrections

_KEY = "corrections"
_log = logging.getLogger(__name__)


class RecipeFile:
    def __init__(self, path: Path) -> None:
        self.path, self.loaded = path, load_recipe(path)
        if (path.parent / names.SUMS).exists():
            raise InputError(
                f"{path} is part of a release, which cannot change. Review the recipe that built it."
            )
        exclude = self.loaded.exclude
        self._withdrawals = [table for table in (exclude.path, exclude.lift) if table] if exclude else []
        self._state = self._read()
        self.table = self._table(self.loaded).resolve()

    def _table(self, loaded: Recipe) -> Path:
        if loaded.corrections:
            table: Path = loaded.corrections.path
            if not table.parent.is_dir():
                raise InputError(f"{_KEY}: the folder {table.parent} does not exist.")
            if table.suffix.lower() != ".csv":
                raise InputError(f"The page writes CSV. Save {table} as a .csv, and name that in the recipe.")
            if not table.exists():
                _log.info(f"{table} did not exist, so it starts empty.")
                write_corrections(table, [])
            return table
        table = self.path.with_name(f"{self.path.stem}-{_KEY}.csv")
        if table.exists():
            raise InputError(
                f"{table} exists, and {self.path} does not use it. Add `{_KEY}: {table.name}`, or move it."
            )
        if not os.access(self.path, os.W_OK):
            raise InputError(
                f"{self.path} is read-only, and needs a line that names the table of corrections."
            )
        add_key(self.path, _KEY, table.name)  # which fails now if it would fail at the first edit
        return table

    def name_table(self) -> None:
        """Make sure that a build of the recipe applies the table."""
        if (named := load_recipe(self.path).corrections) and named.path.resolve() != self.table:
            raise InputError(f"{self.path} now names {named.path}, and this server saves to {self.table}.")
        if not named:
            if not self.table.exists():
                write_corrections(self.table, [])
            real, name = self.path.resolve(), os.path.relpath(self.table, self.path.parent.resolve())
            mode = real.stat().st_mode
            write_atomically(real, add_key(real, _KEY, name), durable=True)
            real.chmod(mode)

    def _read(self) -> tuple[Any, Any]:
        """What decides which audio is withdrawn, and the rest."""
        keys = {}
        with suppress(InputError, AttributeError):  # it is half edited
            keys = {str(key).lower(): value for key, value in read_yaml(self.path).items()}
        keys.pop(_KEY, None)
        withdrawals = [keys.pop(key, None) for key in ("exclude", "previous")]
        return [*withdrawals, *map(revision_of, self._withdrawals)], keys

    def outdated(self) -> Outdated | None:
        withdrawals, rest = self._read()
        if withdrawals != self._state[0]:
            return Outdated(
                "The withdrawals may have changed, so nothing plays. Start seamline review again.", True
            )
        if rest != self._state[1]:
            return Outdated(
                f"{self.path.name} has changed. Start seamline review again to see its effect.", False
            )
        return None
