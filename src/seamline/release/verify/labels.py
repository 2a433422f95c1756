"""Each sample's label fields against its single ratings, and those against the tables that they came from."""

from collections.abc import Iterator, Sequence
from functools import lru_cache, partial
from itertools import compress, islice
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from seamline.fields import arrow_schema
from seamline.pipeline.findings import disagreements, listing, same, show
from seamline.release import names
from seamline.release.format import LabelTable, Provenance, Recipe
from seamline.release.parsing import Damage
from seamline.release.parsing.documents import json_lines, utf8
from seamline.release.parsing.table import PIECE_ROWS
from seamline.release.ratings import (
    RATING_FIELDS,
    SCORE_FIELDS,
    SEAM_FIELDS,
    STANDARD_DIMENSIONS,
    rating,
    sample_labels,
)
from seamline.release.verify.inventory import Inventory
from seamline.release.verify.manifest import Manifest, Report, open_table, places
from seamline.release.verify.schema import value_problems

_ROUNDING = 1e-9  # a mean's last bits
_OF_A_RATING = [field.name for field in RATING_FIELDS if field.name != "uid"]
_OF_AN_ANSWER = ["uid", "rater", "rubric", "dimension", "value", "text"]


class _BySample:
    """Finds the rows of `table` that rate the samples at some positions of the manifest."""

    def __init__(self, table: pa.Table, manifest: Manifest) -> None:
        self.table, self.positions = table, places(table["uid"], manifest.keys)
        self._order = self.positions.argsort(kind="stable")
        self._starts = self.positions[self._order].searchsorted(np.arange(len(manifest) + 1))
        self.counts = np.diff(self._starts)

    def rows(self, positions: np.ndarray) -> np.ndarray:
        counts = self.counts[positions]
        firsts = np.repeat(self._starts[positions] - (counts.cumsum() - counts), counts)
        return np.asarray(self._order[firsts + np.arange(len(firsts))])


def _tuples(table: pa.Table, columns: Sequence[str], rows: np.ndarray) -> Iterator[tuple[Any, ...]]:
    return zip(*(table[name].take(rows).to_pylist() for name in columns), strict=True)


def check_labels(
    inventory: Inventory, manifest: Manifest, provenance: Provenance, recipe: Recipe | None
) -> pa.Table | None:
    """Return the ratings."""
    ratings = None
    if inventory.has(names.LABELS):
        ratings = inventory.read(names.LABELS, partial(_read, report=partial(inventory.report, names.LABELS)))
        if ratings is None:
            return None
    found = _BySample(ratings or arrow_schema(RATING_FIELDS).empty_table(), manifest)
    if unknown := sorted(set(found.table["uid"].filter(found.positions < 0).to_pylist())):
        inventory.report(names.LABELS, f"rates samples that the release does not hold: {listing(unknown)}")
    for table in recipe.labels if recipe and ratings else []:
        check = partial(_against_table, ratings=found, table=table, manifest=manifest)
        inventory.report(table.path, *inventory.read(table.path, check) or [])
    inventory.report(names.MANIFEST, *_against_ratings(manifest, provenance, found))
    return ratings


def _read(path: Path, report: Report) -> pa.Table:
    table = pa.concat_tables(open_table(path, RATING_FIELDS, report).pieces()).combine_chunks()
    if problems := list(value_problems(table, RATING_FIELDS)):
        for problem in problems:
            report(problem)
        raise Damage("was not compared with the samples' labels")
    return table


def _label_columns(ratings: pa.Table) -> set[str]:
    named = {field.name for field in (*SCORE_FIELDS, *SEAM_FIELDS)}
    given = ratings.select(["source", "dimension"]).filter(pc.equal(ratings["outcome"], "ok"))
    for source in given["source"].unique().to_pylist():
        for dimension in given["dimension"].filter(pc.equal(given["source"], source)).unique().to_pylist():
            if dimension not in STANDARD_DIMENSIONS:
                named.update(sample_labels([rating("", dimension, "", source=source, origin="")]))
    return named


def _against_ratings(manifest: Manifest, provenance: Provenance, ratings: _BySample) -> Iterator[str]:
    named = _label_columns(ratings.table.filter(ratings.positions >= 0)) - set(provenance.passed_through)
    columns = [name for name in manifest.table.column_names if name in named]
    where = f"by its ratings in {names.LABELS}" if ratings.table else f"with no {names.LABELS}"

    @lru_cache(4_096)  # most samples have the same few ratings
    def faults(given: tuple[tuple[Any, ...], ...], values: tuple[Any, ...]) -> list[str]:
        labels, found = {}, []
        try:
            labels = sample_labels(dict(zip(_OF_A_RATING, values, strict=True)) for values in given)
        except (TypeError, OverflowError):
            found.append(
                f"its ratings in {names.LABELS} cannot be combined: one has the wrong kind of answer"
            )
        expected = {name: labels.get(name) for name in columns}
        phrases = disagreements(dict(zip(columns, values, strict=True)), expected, where, _ROUNDING)
        return [*found, "; ".join(phrases)] if phrases else found

    start = 0
    for piece in manifest.table.pieces(["uid", *columns]):
        counts = ratings.counts[start : start + len(piece)]
        labelled = counts > 0
        for name in columns:
            labelled |= np.asarray(piece[name].is_valid())
        rows = np.flatnonzero(labelled)
        given = _tuples(ratings.table, _OF_A_RATING, ratings.rows(start + rows))
        for count, row in zip(counts[rows].tolist(), _tuples(piece, piece.column_names, rows), strict=True):
            for fault in faults(tuple(islice(given, count)), row[1:]):
                yield f"{row[0]}: {fault}"
        start += len(piece)


def _against_table(path: Path, ratings: _BySample, table: LabelTable, manifest: Manifest) -> list[str]:
    stored = ratings.table
    imported = np.asarray(pc.equal(stored["origin"].cast(pa.binary()), utf8(table.path)))
    others = np.flatnonzero(
        imported & np.asarray(pc.not_equal(stored["source"].cast(pa.binary()), utf8(table.by)))
    )
    problems = [
        f"{uid}: is by {table.by} raters, but {source} in {names.LABELS}"
        for uid, source in _tuples(stored, ["uid", "source"], others)
    ]
    dimensions = sorted(stored["dimension"].filter(imported).unique().to_pylist())
    unmatched, lines, keys = imported.copy(), json_lines(path), manifest.keys.cast(pa.binary())
    # Each search goes through all the uids, so their number is bounded.
    while batch := list(islice(lines, max(PIECE_ROWS, len(manifest) // 32))):
        uids = [str(row.get("uid")) for row in batch]
        positions = places(pa.array(list(map(utf8, uids)), pa.binary()), keys)
        rows = ratings.rows(np.unique(positions[positions >= 0]))
        rows = rows[unmatched[rows]]
        answers, order = {}, []
        for uid, rater, rubric, dimension, value, text in _tuples(stored, _OF_AN_ANSWER, rows):
            order.append(key := (uid, str(rater), str(rubric), dimension))
            answers[key] = text if value is None else value
        for row, uid in compress(zip(batch, uids, strict=True), (positions >= 0).tolist()):
            for dimension in dimensions:
                given = row.get(dimension)
                answer = answers.pop((uid, str(row.get("rater")), str(row.get("rubric")), dimension), None)
                if not same(int(given) if isinstance(given, bool) else given, answer):
                    problems.append(
                        f"{uid}: {dimension} is {show(given)}, but {show(answer)} in {names.LABELS}"
                    )
        unmatched[rows] = [key in answers for key in order]
    left = _tuples(stored, ["uid", "dimension"], np.flatnonzero(unmatched))
    problems += [f"{uid}: lacks the {dimension} that {names.LABELS} took from it" for uid, dimension in left]
    return list(dict.fromkeys(problems))
