"""The `pairs` source: a table says which two files each sample joins."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import pydantic

from seamline.engine.runner import Engine
from seamline.engine.store import Store
from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.canonical import to_json_lines
from seamline.io.files import FileTree, is_release
from seamline.io.tables.reader import Renames, Table, read_table
from seamline.sample_types import TRANSITIONS
from seamline.services.locations import Location, open_tree
from seamline.sources.files import FileSource, relative_names
from seamline.sources.layouts.splits import UNASSIGNED, check_split_names, split_name
from seamline.sources.source import SOURCES, Estimate
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceFile, SourceListing, Span

PARTS = ("partA", "partB")
OWN = ("uid", "task", "arm", "textA", "textB")
Column = Literal["partA", "partB", "uid", "split", "task", "arm", "textA", "textB", "speakerA", "speakerB"]


def read_pairs(path: Path, renames: Renames | None = None) -> Table:
    table = read_table(
        path, required=PARTS, text=(*PARTS, *OWN, "split", "speakerA", "speakerB"), renames=renames
    )
    empty = [
        f"{table.place(index)}: {part} is empty"
        for index, row in enumerate(table.rows)
        for part in PARTS
        if row[part] is None
    ]
    if empty:
        raise InputError(f"Every row of {path} must name two files:", empty)
    return table


def _specs(
    table: Table, rows: Mapping[int, Row], files: Mapping[str, SourceFile], extra: list[str], has_splits: bool
) -> Iterator[SampleSpec]:
    for number, row in rows.items():
        spans = tuple(
            Span(files.get(row[part]) or SourceFile.absent(row[part]), row=number) for part in PARTS
        )
        own = {name: row[name] for name in OWN if name in row}
        own |= {"split": split_name(row["split"] or UNASSIGNED)} if has_splits else {}
        yield SampleSpec(spans, own, {name: row[name] for name in extra}, table.place(number))


@SOURCES.register("pairs")
class Pairs(FileSource):
    kind: Literal["pairs"] = "pairs"
    columns: dict[Column, str | None] = pydantic.Field(default_factory=dict)
    """Maps Seamline's column names to the table's. `split: null` ignores the table's splits."""

    def locations(self, out: ListingBuilder) -> list[Location]:
        return [self.path, *super().locations(out)]

    def _table(self, out: ListingBuilder, store: Store) -> tuple[FileTree, Table]:
        if out.sample_type != TRANSITIONS:
            raise InputError(
                "A table of pairs makes transitions. For clips, use the source kind `recordings`."
            )
        tree = open_tree(self.path, store)
        if not tree.chosen:
            raise InputError(f"{tree.location} is a folder. Write the path of the table of pairs in it.")
        table = read_pairs(
            tree.path(tree.chosen), {str(ours): theirs for ours, theirs in self.columns.items()}
        )
        out.summary.notes += table.notes
        if out.context.audio_folder:
            tree = self.open_folder(out.context.audio_folder, store)
        typed = (row[part] for row in table.rows for part in PARTS)
        tree, names = relative_names(out.summary.notes, tree, typed)
        for row in table.rows:
            row.update((part, names[row[part]]) for part in PARTS)
        return tree, table

    def named_files(self, out: ListingBuilder, store: Store) -> tuple[FileTree, list[str]]:
        tree, table = self._table(out, store)
        return tree, [row[part] for row in table.rows for part in PARTS]

    def estimate(self, out: ListingBuilder, store: Store) -> Estimate | None:
        """Two files make one pair here, where each recording would make three."""
        size = super().estimate(out, store)
        return size and Estimate(max(1, size.candidates // 6), 2 * size.seconds_each)

    def _has_splits(self, out: ListingBuilder, table: Table) -> bool:
        """A release's recipe names the column exactly when its build took the splits from it."""
        splits = [row.get("split") for row in table.rows]
        if not any(splits) or (is_release(table.path.parent.parent) and "split" not in self.columns):
            return False
        check_split_names(filter(None, splits))
        if lacking := splits.count(None):
            out.summary.notes.append(f"Rows in no split go to `{UNASSIGNED}`: {lacking}.")
        return True

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        tree, table = self._table(out, engine.store)
        dropped = out.drop_from(table.rows, needed=PARTS)
        has_splits = self._has_splits(out, table)
        used = (*PARTS, *OWN, *dropped, *["split"] * has_splits)
        out.extra_fields = [field for field in table.fields if field.name not in used]
        rows = out.kept(table.rows)
        files = self.hashed(out, engine, tree, (row[p] for row in rows.values() for p in PARTS))
        out.contents.inputs["pairs.jsonl"] = to_json_lines(rows.values())
        resolved = {"columns": {"split": "split"}} if has_splits else {}
        self.describe(out, "pairs", path="inputs/pairs.jsonl", **resolved)
        out.card.method.append(
            "**Parts.** A table, kept as `inputs/pairs.jsonl`, names the two files of each pair."
        )
        return out.finish(_specs(table, rows, files, [field.name for field in out.extra_fields], has_splits))
