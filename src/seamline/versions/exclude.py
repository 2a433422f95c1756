"""The recipe's `exclude`: read it with what was inherited, and take what it reaches out of the build."""

from collections.abc import Iterator
from itertools import compress
from pathlib import Path
from typing import Annotated, Self

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import CheckFailed, InputError
from seamline.io.canonical import to_readable_json
from seamline.io.tables import workbook
from seamline.io.tables.reader import NoRows, find_header, read_table
from seamline.pipeline.checks import CustomCheck, Evidence
from seamline.pipeline.samples import Samples
from seamline.pipeline.stage import Output, Stage
from seamline.release import names
from seamline.settings import RecipePath, Settings, suggestion
from seamline.sources.proposal import Propose
from seamline.versions import storage
from seamline.versions.exclusions import Exclusions, Rule, column_name, rows_of, rule_hash
from seamline.versions.inherit import read_beside, shorthand

_STORED = f"{names.INPUTS}/{storage.EXCLUDED}"
_NAMING = ("uid", "file", "speaker")


class ExcludeSettings(Settings):
    path: RecipePath | None = None
    lift: RecipePath | None = None

    @pydantic.model_validator(mode="after")
    def _names_a_table(self) -> Self:
        if not (self.path or self.lift):
            raise ValueError("should name a table, or one to `lift`")
        return self


def _rules(path: Path, notes: list[str]) -> Iterator[tuple[str, str, str]]:
    """Each row's hash, column and place. A row goes by its uid, file or speaker, else by its first cell."""
    if path.suffix.lower() in workbook.SUFFIXES and len(sheets := workbook.sheets(path)) > 1:
        raise InputError(
            f"{path} has several sheets, and no withdrawal may go unread. Put them on one:", sheets
        )
    required = [name for name in find_header(path, (*_NAMING, "file_name")) if column_name(name) in _NAMING]
    try:
        header = [each.name for each in read_table(path, required=required).fields]
    except NoRows:
        if not required:
            raise InputError(
                f"{path} has one line, which names no column. Put uid, file or speaker above it."
            ) from None
        notes.append(f"{path.name} has no rows.")
        return
    table, used = read_table(path, required=required, text=header), set()
    notes += table.notes
    for index, row in enumerate(table.rows):
        cells = {column_name(name): cell for name, cell in row.items() if cell is not None}
        named = [name for name in _NAMING if name in cells]
        if len(named) > 1 and "speaker" in named:
            raise InputError(
                f"{table.place(index)} has both a speaker and a {named[0]}. For all of that speaker, empty "
                f"the {named[0]}. For that {named[0]} alone, empty the speaker."
            )
        for column in (named or list(cells))[:1]:
            used.add(column)
            yield rule_hash(column, cells[column]), column, f"{table.place(index)}: {column} {cells[column]}"
    if used and (others := [name for name in header if column_name(name) not in used]):
        notes.append(f"{path.name} is matched on {', '.join(sorted(used))}, not on {', '.join(others)}.")


class Exclude(Stage[ExcludeSettings]):
    """Sources leave out what these rules reach before they read any audio. `Withdraw` finds the rest."""

    key, section, on, always = "exclude", Annotated[ExcludeSettings, shorthand("path")], "found", True
    verified = ()  # with `Withdraw`

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, exclusions = self.output(), Exclusions()
        path, lift = (self.settings.path, self.settings.lift) if self.settings else (None, None)
        opened = samples.record.previous and samples.record.previous.release
        if path and path.name == storage.EXCLUDED:
            exclusions, path = storage.read_exclusions(read_beside(path)) or exclusions, None
        elif opened and opened.inventory.has(_STORED):
            if (
                inherited := storage.read_exclusions(opened.inventory.read)
            ) is None or opened.inventory.problems:
                raise CheckFailed("The previous release is damaged:", opened.inventory.problems)
            exclusions = inherited
            exclusions.lifted = exclusions.lifted if lift else []
        if lift:
            lifted = {each: place for each, _, place in _rules(lift, out.notes)}
            if unknown := [
                lifted[each] for each in lifted if each not in (*exclusions.rules, *exclusions.lifted)
            ]:
                raise InputError("exclude.lift: no earlier version excluded these, in this way:", unknown)
            exclusions.lifted = sorted(lifted)
            exclusions.rules = {each: rule for each, rule in exclusions.rules.items() if each not in lifted}
        for each, column, place in _rules(path, out.notes) if path else ():
            if lift and each in exclusions.lifted:
                raise InputError(f"{place} is both excluded and lifted. Take it out of one of the tables.")
            if each not in exclusions.rules:
                exclusions.rules[each], exclusions.typed[each] = Rule(column=column), place
        if opened and exclusions.rules:  # their files may be gone from the source already
            exclusions.sift(rows_of(opened.manifest.table), others=True)
        if exclusions.rules or exclusions.lifted:
            out.exclusions = exclusions
        return out


def _check(evidence: Evidence) -> Iterator[str]:
    exclusions = evidence.exclusions or Exclusions()
    if evidence.provenance.get("excluded", 0) != len(exclusions.uids()):
        yield f"{names.PROVENANCE}: `excluded` is not the count of {_STORED}"
    if exclusions.rules:
        for uid in compress(evidence.candidates["uid"].to_pylist(), exclusions.excluded(evidence.candidates)):
            yield f"{names.CANDIDATES}: {uid}: it is excluded by {_STORED}"


class Withdraw(Stage[None]):
    on = "found"
    verified = CustomCheck(_check, "No sample is one that inputs/ excludes.")

    def reads(self) -> None:
        return None

    def run(self, samples: Samples, engine: Engine) -> Output:
        out, exclusions = self.output(), samples.record.exclusions
        if not exclusions:
            return out
        known = exclusions.uids(), exclusions.files()
        kept = set(exclusions.keep(range(len(samples)), (each.row for each in samples)))
        if known != (exclusions.uids(), exclusions.files()):
            out.again_from = Propose  # so that the source leaves them out of inputs/ too
            return out
        self._refuse_idle(exclusions, samples)

        count, out.removed = len(exclusions.uids()), [at for at in range(len(samples)) if at not in kept]
        out.recipe["exclude"] = _STORED
        out.inputs[storage.EXCLUDED] = to_readable_json(exclusions.model_dump(mode="json"))
        out.facts["excluded"] = out.summary["excluded"] = count
        if exclusions.rules:
            files = len(exclusions.files())
            gone = f"{count} sample{'s' * (count != 1)} and {files} source file{'s' * (files != 1)}"
            out.notes.append(f"{gone} are excluded, by this version or an earlier one.")
            out.method.append(f"**Exclusions.** {gone} are excluded. `{_STORED}` has only their hashes.")
        if exclusions.rules and self.build.recipe.source.kind == "generate":
            out.notes.append(
                "The plans in inputs/ still hold the words of excluded takes. Edit them to drop those."
            )
        return out

    def _refuse_idle(self, exclusions: Exclusions, samples: Samples) -> None:
        """A misspelt name must not pass for a withdrawal."""
        columns = sorted({column_name(name) for name in samples.fields})
        problems = []
        for each, place in exclusions.typed.items():
            column = exclusions.rules[each].column
            absent = not {column, f"{column}a"} & set(columns)
            problems.append(
                place
                + (f" (its header names no such column; {suggestion(column, columns)})" if absent else "")
            )
        if problems:
            raise InputError(
                "These exclusions reach no sample, in the source or in the previous release. "
                "Correct them, or remove the rows:",
                problems,
            )
