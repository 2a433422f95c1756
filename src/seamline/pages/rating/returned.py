"""Importing the sheets that raters send back from an export."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from seamline.errors import InputError
from seamline.io.tables.reader import Table, read_table
from seamline.pages.rating.items import Item
from seamline.pages.rating.key import Key
from seamline.pages.rating.sheet import Answers, Sheet, answers_in, rater_name
from seamline.stages.label.rubric import Rubric

# The page marks a rating that was taken back, since a row that is merely empty was skipped.
_OUTCOME, _CLEARED = "outcome", "cleared"
_OTHER_RUBRIC = "If the export had a rubric of its own, import with that --rubric."


def _unasked(table: Table, rubric: Rubric, key: Key) -> Iterator[str]:
    """A note on columns that are not imported. With a key that has no rubric, they may show a wrong one."""
    asked = {dimension.name for dimension in rubric.dimensions}
    held = [field.name for field in table.fields]
    further = [name for name in held if name not in {*asked, "item", "rater", _OUTCOME}]
    if filled := [name for name in further if any(row[name] is not None for row in table.rows)]:
        fault = f"{table.path.name} answers {', '.join(filled)}, which the rubric {rubric.name} does not ask"
        if not key.rubric and not asked <= set(held):
            raise InputError(f"Nothing was imported: {fault}. {_OTHER_RUBRIC} Else delete those columns.")
        yield f"{fault}, so that was left out." + f" {_OTHER_RUBRIC}" * (not key.rubric)


def import_sheets(sheet: Sheet, returned: Sequence[Path], key: Key, rater: str | None) -> dict[str, Any]:
    """Add every rating or none, and say what that changed."""
    rubric = sheet.study.rubric
    ratings: dict[tuple[str, Item], Answers] = {}
    skipped: set[tuple[str, Item]] = set()
    spellings = {name.casefold(): name for name in sheet.raters()}
    problems: list[str] = []
    notes: list[str] = []
    for path in returned:
        asked = [dimension.name for dimension in rubric.dimensions]
        table = read_table(
            path, required=["item", *rubric.required], text=["item", "rater", _OUTCOME, *asked]
        )
        notes += _unasked(table, rubric, key)
        named = {row["rater"] for row in table.rows if row.get("rater")}
        # People write their name once, in the first row.
        usual = next(iter(named)) if len(named) == 1 else rater
        if rater and named and rater.casefold() not in {name.casefold() for name in named}:
            notes.append(f"{path.name} names {', '.join(sorted(named))}, and --rater replaces no name.")
        for index, row in enumerate(table.rows):
            place, name = table.place(index), row.get("rater") or usual
            answers = answers_in(row, rubric.dimensions, problems, place)
            item = key.items.get(str(row["item"]).lower())
            if name:
                name = spellings.setdefault(rater_name(name).casefold(), rater_name(name))
            if not answers and row.get(_OUTCOME) != _CLEARED:
                skipped |= {(name, item)} if name and item else set()
            elif not name:
                raise InputError(f"{place} names no rater. Fill in the column `rater`, or give --rater.")
            elif item is None:
                problems.append(f"{place}: the item {row['item']!r} is not in {key.path.name}")
            elif ratings.setdefault((name, item), answers) != answers:
                problems.append(f"{place}: {name} has rated {row['item']} before, differently")
        if not any(row.get(name) for row in table.rows for name in (*asked, _OUTCOME)):
            problems.append(f"{path.name} holds no ratings")
    if problems:
        raise InputError("Nothing was imported:", problems)

    replaced = sheet.save(ratings)
    earlier = {name: sheet.answers_of(name) for name in {name for name, _ in skipped}}
    if kept := sum(item.uid in earlier[name] for name, item in skipped - ratings.keys()):
        notes.append(
            f"Earlier ratings stay for {kept} of the empty rows. "
            f"To remove one, write {_CLEARED} in a column called {_OUTCOME}."
        )
    return {"imported": sum(map(bool, ratings.values())), "replaced": replaced, "notes": notes}
