"""The `pairs` source: a table says which two files each sample joins."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Literal

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.canonical import to_json_lines
from seamline.io.tables.reader import Renames, Table, read_table
from seamline.sample_types import TRANSITIONS
from seamline.sources.files import FileSource, relative_names
from seamline.sources.source import SOURCES
from seamline.sources.specs import ListingBuilder, SampleSpec, SourceFile, SourceListing, Span

PARTS = ("partA", "partB")
OWN = ("uid", "task", "arm", "textA", "textB")
Column = Literal["partA", "partB", "uid", "task", "arm", "textA", "textB", "speakerA", "speakerB"]


def read_pairs(path: Path, renames: Renames | None = None) -> Table:
    table = read_table(path, required=PARTS, text=(*PARTS, *OWN, "speakerA", "speakerB"), renames=renames)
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
    table: Table, rows: Mapping[int, Row], files: Mapping[str, SourceFile], extra: list[str]
) -> Iterator[SampleSpec]:
    for number, row in rows.items():
        spans = tuple(
            Span(files.get(row[part]) or SourceFile.absent(row[part]), row=number) for part in PARTS
        )
        own = {name: row[name] for name in OWN if name in row}
        yield SampleSpec(spans, own, {name: row[name] for name in extra}, table.place(number))


@SOURCES.register("pairs")
class Pairs(FileSource):
    kind: Literal["pairs"] = "pairs"
    columns: dict[Column, str | None] = pydantic.Field(default_factory=dict)

    def read(self, out: ListingBuilder, engine: Engine) -> SourceListing:
        if out.sample_type != TRANSITIONS:
            raise InputError(
                "A table of pairs makes transitions. For clips, use the source kind `recordings`."
            )
        table = read_pairs(self.path, {str(ours): theirs for ours, theirs in self.columns.items()})
        out.summary.notes += table.notes
        typed = (row[part] for row in table.rows for part in PARTS)
        folder, names = relative_names(out.summary.notes, out.context.audio_folder or self.path.parent, typed)
        out.extra_fields = [each for each in table.fields if each.name not in (*PARTS, *OWN)]
        for row in table.rows:
            row.update((part, names[row[part]]) for part in PARTS)
        del names
        rows = out.kept(table.rows)
        files = self.hashed(out, engine.store, folder, (row[p] for row in rows.values() for p in PARTS))
        out.contents.inputs["pairs.jsonl"] = to_json_lines(rows.values())
        self.describe(out, "pairs", path="inputs/pairs.jsonl")
        out.card.method.append(
            "**Parts.** A table, kept as `inputs/pairs.jsonl`, names the two files of each pair."
        )
        return out.finish(_specs(table, rows, files, [field.name for field in out.extra_fields]))
