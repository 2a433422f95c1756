"""What was withdrawn, as hashes, and which rows that reaches."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Literal, TypeVar

import pydantic

from seamline.errors import InputError
from seamline.fields import Row
from seamline.versions.previous import hashed_id

Item = TypeVar("Item")
_SIDES = ("", "a", "b")
_SLACK_S = 0.05  # by which a corpus's neighbouring segments may overlap


def column_name(typed: str) -> str:
    name = typed.strip().lower().removeprefix("source_")
    return "file" if name in ("file_name", "file name") else name


def rule_hash(column: str, value: Any) -> str:
    """Spelling is folded, since missing a withdrawn speaker is the worse mistake."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value)
    text = unicodedata.normalize("NFKC", text).strip().casefold()
    return hashed_id(column, text.replace("\\", "/").removeprefix("./") if column == "file" else text)


class Rule(pydantic.BaseModel):
    """One value of one column, with the hidden uids, files and stretches that it has ever reached."""

    column: str
    samples: set[str] = set()
    files: set[str] = set()
    stretches: set[tuple[str, int, int]] = set()  # of its clips' files, which other cuts must not bring back

    @pydantic.field_serializer("samples", "files", "stretches")
    def _in_order(self, hashes: set[Any]) -> list[Any]:
        return sorted(hashes)


class Exclusions(pydantic.BaseModel):
    """inputs/excluded.json. A rule notes each sample that it reaches, so the object grows during a build."""

    format_version: Literal[1] = 1
    rules: dict[str, Rule] = {}  # by `rule_hash`
    lifted: list[str] = []  # inherited rules that this version gave up
    typed: dict[str, str] = pydantic.Field({}, exclude=True)  # where the user wrote each rule that is idle

    def uids(self) -> set[str]:
        return {each for rule in self.rules.values() for each in rule.samples}

    def files(self) -> set[str]:
        return {each for rule in self.rules.values() for each in rule.files}

    def _reach(self, rows: Iterable[Row]) -> Iterator[tuple[Row, list[Rule]]]:
        columns = {rule.column for rule in self.rules.values()}
        known = {each: rule for rule in self.rules.values() for each in (*rule.samples, *rule.files)}
        stretches = defaultdict(list)
        for rule in self.rules.values():
            for file, start, end in sorted(rule.stretches):
                stretches[file].append((start, end, rule))
        for row in rows:
            hashes = [
                rule_hash(column, value)
                for name, value in zip(map(column_name, row), row.values(), strict=True)
                for column in columns
                if value is not None and name.startswith(column) and name[len(column) :] in _SIDES
            ]
            for each in hashes:
                self.typed.pop(each, None)
            own = (hashed_id(row.get("uid")), hashed_id("file", row.get("file_name")))
            named = list(filter(None, map(self.rules.get, hashes)))
            rules = [*named, *filter(None, map(known.get, own))]
            if row.get("file_rate") and row.keys() >= {
                "file",
                "file_sha256",
                "start",
                "end",
            }:  # a stored clip
                file, slack = hashed_id("file", row["file"]), _SLACK_S * row["file_rate"]
                for rule in named:
                    rule.stretches.add((file, row["start"], row["end"]))
                for start, end, rule in stretches.get(file, ()):
                    if min(end, row["end"]) - max(start, row["start"]) > slack:
                        rules.append(rule)
            yield row, rules

    def sift(self, rows: Iterable[Row], *, others: bool = False) -> list[bool]:
        """Which rows are excluded, through either part. A row with `file_name` stands for a recording.

        The rules note those rows, and the files that no other row needs: unless the source has `others`.
        """
        lost: dict[str, list[Rule]] = {}
        excluded, needed = [], set()
        for row, rules in self._reach(rows):
            excluded.append(bool(rules))
            files = {row[name] for name in ("file_name", "file", "fileA", "fileB") if row.get(name)}
            if not rules:
                needed |= files
                continue
            lost |= dict.fromkeys(files, rules)
            for rule in rules if row.get("uid") else ():
                rule.samples.add(hashed_id(row["uid"]))
        for name in () if others else lost.keys() - needed:
            for rule in lost[name]:
                rule.files.add(hashed_id("file", name))
        return excluded

    def keep(self, items: Sequence[Item], rows: Iterable[Row]) -> list[Item]:
        """For a source: its items, without those whose rows are excluded."""
        kept = [item for item, gone in zip(items, self.sift(rows), strict=True) if not gone]
        if not kept:
            raise InputError("Every sample is excluded, so there is nothing to build.")
        return kept

    def excluded(self, table: Any) -> list[bool]:
        """For each row of a manifest. Nothing is noted."""
        return self.model_copy(deep=True).sift(rows_of(table))


def rows_of(table: Any) -> Iterator[Row]:
    return (row for batch in table.to_batches(2_048) for row in batch.to_pylist())
