"""A listing's columns as the release has them: with defaults filled in, and with no name used twice."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.engine.runner import Engine
from seamline.fields import SPLIT, TASK, UID, Field, Row
from seamline.io.canonical import fingerprint
from seamline.pipeline.record import Record
from seamline.pipeline.rowwise import map_rows
from seamline.sources import specs
from seamline.sources.specs import SourceListing

DEFAULT_TASK = "all"
_CUT = (specs.NAME, specs.START, specs.END, specs.CHANNEL)


def _uid(given: str | None, *cells: Any) -> Row:
    """By default from the `_CUT` of each part alone, so that other rows never affect it."""
    cuts = [cells[at : at + len(_CUT)] for at in range(0, len(cells), len(_CUT))]
    return {UID.name: given or fingerprint([cut[:-1] if cut[-1] is None else cut for cut in cuts])[:16]}


def own_columns(listing: SourceListing, engine: Engine) -> dict[str, Any]:
    """The listing's columns, plus a uid, a task and a split where the source gives none."""
    columns = dict(zip(listing.samples.column_names, listing.samples.columns, strict=True))
    for field, default in ((TASK, DEFAULT_TASK), (SPLIT, "train")):
        given = columns[field.name]
        columns[field.name] = pc.if_else(pc.equal(given.fill_null(""), ""), default, given)
    if np.any(pc.equal(columns[UID.name].fill_null(""), "")):
        sides = len(listing.sample_type.parts)
        # A source's name is no part of a uid, unless another source has the same names.
        plain = [
            s["prefix"] for s in listing.record.provenance.sources if "prefix" in s and "uid_prefix" not in s
        ]
        own = dict(zip(listing.spans.column_names, listing.spans.columns, strict=True))
        if plain:
            pattern = f"^({'|'.join(map(re.escape, plain))})(.*)"
            own[specs.NAME.name] = pc.replace_substring_regex(own[specs.NAME.name], pattern, r"\2")
        parts = (pa.arange(side, len(listing.spans), sides) for side in range(sides))
        cells = [own[column.name].take(rows) for rows in parts for column in _CUT]
        columns[UID.name] = map_rows(engine, _uid, [UID], columns[UID.name], *cells)[UID]
    return columns


def note_similar_names(out: Record, found: dict[str, Any]) -> None:
    """`Ann` and `ann.` are two groups to us, and could land on two sides of a split."""
    for columns in (["task"], ["arm"], ["speaker", "speakerA", "speakerB"]):
        spellings = defaultdict(list)
        for value in {
            value for name in found.keys() & columns for value in found[name].unique().to_pylist()
        } - {None}:
            spellings[unicodedata.normalize("NFKC", str(value)).casefold().rstrip(".")].append(repr(value))
        if twins := sorted(
            " and ".join(sorted(variants)) for variants in spellings.values() if len(variants) > 1
        ):
            out.summary.notes.append(
                f"These count as different {columns[0]}s; if they are one, spell them alike: "
                f"{'; '.join(twins[:5])}"
            )


def renamed_fields(out: Record, reserved: Iterable[str], fields: Sequence[Field]) -> dict[str, Field]:
    """The user's columns, by their own names. One whose name is taken gets `source_` in front."""
    taken, renamed = {name.lower() for name in reserved}, {}
    for field in sorted(fields, key=lambda field: (field.name.lower() in taken, field.name)):
        name = field.name
        while name.lower() in taken:
            name = f"source_{name}"
        renamed[field.name] = replace(field, name=name, role="source")
        taken.add(name.lower())
    if moved := {old: new.name for old, new in renamed.items() if old not in (new.name, "textA", "textB")}:
        names = ", ".join(f"{old} is now {new}" for old, new in moved.items())
        out.summary.notes.append(
            f"These columns have names of ours, so they are kept and steer nothing: {names}."
        )
    return renamed
