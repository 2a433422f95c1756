"""The `pairs` source: a table says which two files each sample joins."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Literal

import pydantic

from seamline.engine.runner import Engine
from seamline.errors import InputError
from seamline.fields import Row
from seamline.io.canonical import to_json_lines
from seamline.io.tables.reader import Renames, Table, read_table
from seamline.pipeline.record import Record
from seamline.sample_types import TRANSITIONS
from seamline.sources.files import FileSource, relative_names
from seamline.sources.proposal import SOURCES, SampleSpec, SourceFile, SourceListing, Span, derived_uid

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


def _as_sample(row: Row) -> Row:
    uid = row.get("uid") or derived_uid(tuple(Span(SourceListing.absent(row[part])) for part in PARTS))
    return row | {"uid": uid, "fileA": row["partA"], "fileB": row["partB"]}


def _proposals(table: Table, files: Mapping[str, SourceFile], extra: list[str]) -> Iterator[SampleSpec]:
    for index, row in enumerate(table.rows):
        spans = tuple(Span(files.get(row[part]) or SourceListing.absent(row[part])) for part in PARTS)
        own = {name: row[name] for name in OWN if name in row}
        yield SampleSpec(spans, own, {name: row[name] for name in extra}, table.place(index))


@SOURCES.register("pairs")
class Pairs(FileSource):
    kind: Literal["pairs"] = "pairs"
    columns: dict[Column, str | None] = pydantic.Field(default_factory=dict)

    def offer(self, record: Record, engine: Engine, audio_folder: Path | None) -> SourceListing:
        if record.sample_type != TRANSITIONS:
            raise InputError(
                "A table of pairs makes transitions. For clips, use the source kind `recordings`."
            )
        table = read_pairs(self.path, {str(ours): theirs for ours, theirs in self.columns.items()})
        record.notes += table.notes
        typed = (row[part] for row in table.rows for part in PARTS)
        folder, names = relative_names(record.notes, audio_folder or self.path.parent, typed)
        offer = SourceListing(
            [], extra_fields=[each for each in table.fields if each.name not in (*PARTS, *OWN)]
        )
        for row in table.rows:
            row.update((part, names[row[part]]) for part in PARTS)
        del names
        if record.exclusions:
            kept = record.exclusions.keep(range(len(table.rows)), map(_as_sample, table.rows))
            table = replace(
                table, rows=[table.rows[n] for n in kept], positions=[table.positions[n] for n in kept]
            )
        files = self.hashed(
            record, engine.store, offer, folder, (row[p] for row in table.rows for p in PARTS)
        )
        offer.streamed = _proposals(table, files, [each.name for each in offer.extra_fields])

        record.inputs["pairs.jsonl"] = to_json_lines(table.rows)
        self.describe(record, "pairs", path="inputs/pairs.jsonl")
        record.method.append(
            "**Parts.** A table, kept as `inputs/pairs.jsonl`, names the two files of each pair."
        )
        return offer
